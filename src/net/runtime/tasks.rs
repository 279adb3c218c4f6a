//! A shard's tasks. The executor queues and polls them; their wakers are ours, so that the shard
//! knows when it may block and hears at once of a wake from another thread.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use crossbeam_queue::SegQueue;
use futures_util::future::LocalBoxFuture;
use slab::Slab;

use super::{executor, try_with_reactor, with_reactor};

/// A group of tasks that end together, such as a listener and its connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope(pub(super) u64);

impl Scope {
    pub(super) const SHARD: Self = Self(0);
}

/// How other threads wake this shard's tasks.
pub(super) struct Doorbell {
    /// Holds each task at most once, so the number of tasks bounds it.
    woken: SegQueue<Arc<TaskWaker>>,
    rung: AtomicBool,
    bell: mio::Waker,
}

struct TaskWaker {
    /// The slot may since have gone to another task, for which the wake is merely spurious.
    slot: usize,
    queued_from_afar: AtomicBool,
    home: Arc<Doorbell>,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let at_home = try_with_reactor(|reactor| {
            Arc::ptr_eq(&reactor.tasks.doorbell, &self.home)
                .then(|| reactor.tasks.schedule(self.slot))
        });
        if at_home.flatten().is_none() && !self.queued_from_afar.swap(true, Ordering::AcqRel) {
            self.home.woken.push(self.clone());
            if !self.home.rung.swap(true, Ordering::AcqRel) {
                // Writing an eventfd that we hold open cannot fail.
                let _ = self.home.bell.wake();
            }
        }
    }
}

struct Slot {
    scope: Scope,
    /// The executor's own waker, from the first poll on.
    executor_waker: Option<Waker>,
    runnable: bool,
    cancelled: bool,
}

pub(super) struct Tasks {
    slots: RefCell<Slab<Slot>>,
    runnable: Cell<usize>,
    /// Runnable, but not yet in the executor's queue, which nothing can overtake.
    held: RefCell<VecDeque<usize>>,
    is_holding: Cell<bool>,
    doorbell: Arc<Doorbell>,
}

impl Tasks {
    pub(super) fn new(bell: mio::Waker) -> Self {
        let doorbell =
            Arc::new(Doorbell { woken: SegQueue::new(), rung: AtomicBool::new(false), bell });
        Self {
            slots: RefCell::default(),
            runnable: Cell::new(0),
            held: RefCell::default(),
            is_holding: Cell::new(false),
            doorbell,
        }
    }

    pub(super) fn any_runnable(&self) -> bool {
        self.runnable.get() > 0
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.borrow().is_empty()
    }

    fn schedule(&self, key: usize) {
        if let Some(slot) = self.slots.borrow_mut().get_mut(key) {
            self.make_runnable(key, slot);
        }
    }

    fn make_runnable(&self, key: usize, slot: &mut Slot) {
        if std::mem::replace(&mut slot.runnable, true) {
            return;
        }
        self.runnable.set(self.runnable.get() + 1);
        match self.is_holding.get() {
            true => self.held.borrow_mut().push_back(key),
            false => slot.executor_waker.iter().for_each(Waker::wake_by_ref),
        }
    }

    /// The tasks that `wake` wakes do not run until they are released.
    pub(super) fn hold(&self, wake: impl FnOnce()) {
        self.is_holding.set(true);
        wake();
        self.is_holding.set(false);
    }

    /// Queues up to `count` held tasks. Returns whether any are left.
    pub(super) fn release(&self, count: usize) -> bool {
        let (slots, mut held) = (self.slots.borrow(), self.held.borrow_mut());
        let count = count.min(held.len());
        let wakers = held.drain(..count).filter_map(|key| slots.get(key)?.executor_waker.as_ref());
        wakers.for_each(Waker::wake_by_ref);
        !held.is_empty()
    }

    pub(super) fn answer_doorbell(&self) {
        if !self.doorbell.rung.load(Ordering::Acquire) {
            return;
        }
        self.doorbell.rung.swap(false, Ordering::AcqRel);
        while let Some(task) = self.doorbell.woken.pop() {
            task.queued_from_afar.swap(false, Ordering::AcqRel);
            self.schedule(task.slot);
        }
    }

    /// Has the chosen tasks dropped at their next turn. Returns whether there are any.
    pub(super) fn cancel(&self, chosen: impl Fn(Scope) -> bool) -> bool {
        let mut any = false;
        for (key, slot) in self.slots.borrow_mut().iter_mut().filter(|(_, slot)| chosen(slot.scope))
        {
            slot.cancelled = true;
            self.make_runnable(key, slot);
            any = true;
        }
        any
    }

    /// Returns whether the task is to go on.
    fn begin_turn(&self, slot: usize, executor_waker: &Waker) -> bool {
        let slot = &mut self.slots.borrow_mut()[slot];
        slot.executor_waker.get_or_insert_with(|| executor_waker.clone());
        if std::mem::take(&mut slot.runnable) {
            self.runnable.set(self.runnable.get() - 1);
        }
        !slot.cancelled
    }

    fn finish(&self, slot: usize) {
        let finished = self.slots.borrow_mut().remove(slot);
        self.runnable.set(self.runnable.get() - usize::from(finished.runnable));
    }
}

pub(super) fn spawn(scope: Scope, task: LocalBoxFuture<'static, ()>) {
    let (kind, slot, home) = with_reactor(|reactor| {
        let tasks = &reactor.tasks;
        let slot = Slot { scope, executor_waker: None, runnable: true, cancelled: false };
        tasks.runnable.set(tasks.runnable.get() + 1);
        (reactor.kind, tasks.slots.borrow_mut().insert(slot), tasks.doorbell.clone())
    });
    let waker =
        Waker::from(Arc::new(TaskWaker { slot, queued_from_afar: AtomicBool::new(false), home }));
    let mut task = Some(task);
    let supervised = poll_fn(move |executor| {
        if with_reactor(|reactor| reactor.tasks.begin_turn(slot, executor.waker()))
            && let Some(task) = &mut task
        {
            // A panic ends this task alone; the panic hook has already reported it.
            let turn = catch_unwind(AssertUnwindSafe(|| {
                task.as_mut().poll(&mut Context::from_waker(&waker))
            }));
            if matches!(turn, Ok(Poll::Pending)) {
                return Poll::Pending;
            }
        }
        task = None;
        with_reactor(|reactor| reactor.tasks.finish(slot));
        Poll::Ready(())
    });
    executor::spawn(kind, supervised);
}
