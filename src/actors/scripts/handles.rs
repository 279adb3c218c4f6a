//! The timers, calls and sockets that one engine has open.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::pin::pin;
use std::rc::{Rc, Weak};
use std::time::Instant;

use foldhash::HashMap;
use futures_util::future::{AbortHandle, Abortable, LocalBoxFuture, select};
use tokio::sync::Notify;

use super::caller::Caller;
use super::outbound::{self, Outbox};
use super::worker::{Worker, Workshop};
use crate::limits::MAX_SCRIPT_HANDLES;
use crate::net::runtime;
use crate::script::{Event, Handle, Operation};

pub struct Handles {
    workshop: Rc<Workshop>,
    worker: Weak<Worker>,
    open: RefCell<HashMap<Handle, Open>>,
    /// One task fires all timers, so that those due together fire in the order they were set.
    timers: RefCell<BTreeSet<(Instant, Handle)>>,
    is_firing: Cell<bool>,
    timers_changed: Notify,
}

struct Open {
    caller: Rc<Caller>,
    due: Option<Instant>,
    task: Option<AbortHandle>,
    outbox: Option<Rc<Outbox>>,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.caller.open_handles.update(|open| open - 1);
    }
}

/// Takes a task's events to the engine.
pub struct Events {
    handles: Rc<Handles>,
    handle: Handle,
}

impl Events {
    /// Returns once the script has dealt with the event, which holds a fast sender back.
    pub async fn send(&self, event: Event) {
        // A task of its own, since the script may cancel the sender in mid-turn.
        let (done, wait) = tokio::sync::oneshot::channel::<()>();
        let (handles, handle) = (self.handles.clone(), self.handle);
        runtime::spawn(async move {
            handles.deliver(handle, event).await;
            drop(done);
        });
        let _ = wait.await;
    }
}

impl Handles {
    pub fn new(workshop: Rc<Workshop>, worker: Weak<Worker>) -> Self {
        Self {
            workshop,
            worker,
            open: RefCell::default(),
            timers: RefCell::default(),
            is_firing: Cell::default(),
            timers_changed: Notify::new(),
        }
    }

    pub fn perform(
        self: &Rc<Self>,
        caller: Rc<Caller>,
        handle: Handle,
        operation: Operation,
    ) -> Result<(), String> {
        let events = || Events { handles: self.clone(), handle };
        let upstreams = || self.workshop.upstreams.clone();
        let outbox = || self.open.borrow().get(&handle)?.outbox.clone();
        match operation {
            Operation::Timer(pause) => {
                let due = Instant::now() + pause;
                self.add(caller, handle, |open| open.due = Some(due))?;
                self.timers.borrow_mut().insert((due, handle));
                self.timers_changed.notify_one();
                if !self.is_firing.replace(true) {
                    runtime::spawn(self.clone().fire_timers());
                }
            }
            Operation::Http(call) => {
                self.start(
                    caller,
                    handle,
                    None,
                    Box::pin(outbound::http(upstreams(), *call, events())),
                )?;
            }
            Operation::Connect { host, port } => {
                let outbox = Rc::new(Outbox::default());
                let work = outbound::tcp(upstreams(), host, port, outbox.clone(), events());
                self.start(caller, handle, Some(outbox), Box::pin(work))?;
            }
            Operation::Write(data) => {
                outbox().ok_or("the socket is not connected")?.write(&data)?
            }
            Operation::End => outbox().iter().for_each(|outbox| outbox.end()),
            Operation::Cancel => self.close(handle),
        }
        Ok(())
    }

    pub fn clear(&self) {
        let handles: Vec<Handle> = self.open.borrow().keys().copied().collect();
        handles.into_iter().for_each(|handle| self.close(handle));
        self.timers_changed.notify_one();
    }

    fn add(
        &self,
        caller: Rc<Caller>,
        handle: Handle,
        fill: impl FnOnce(&mut Open),
    ) -> Result<(), String> {
        if self.open.borrow().len() >= MAX_SCRIPT_HANDLES {
            return Err(format!(
                "scripts have {MAX_SCRIPT_HANDLES} timers and sockets open; clear those no longer needed"
            ));
        }
        caller.open_handles.update(|open| open + 1);
        let mut open = Open { caller, due: None, task: None, outbox: None };
        fill(&mut open);
        self.open.borrow_mut().insert(handle, open);
        Ok(())
    }

    fn start(
        &self,
        caller: Rc<Caller>,
        handle: Handle,
        outbox: Option<Rc<Outbox>>,
        work: LocalBoxFuture<'static, ()>,
    ) -> Result<(), String> {
        let (task, registration) = AbortHandle::new_pair();
        self.add(caller, handle, |open| (open.task, open.outbox) = (Some(task), outbox))?;
        runtime::spawn(async move {
            let _ = Abortable::new(work, registration).await;
        });
        Ok(())
    }

    fn close(&self, handle: Handle) {
        let Some(open) = self.open.borrow_mut().remove(&handle) else { return };
        if let Some(due) = open.due {
            self.timers.borrow_mut().remove(&(due, handle));
        }
        open.task.iter().for_each(AbortHandle::abort);
    }

    async fn deliver(&self, handle: Handle, event: Event) {
        let caller = self.open.borrow().get(&handle).map(|open| open.caller.clone());
        let event = if caller.as_ref().is_some_and(|caller| caller.is_cancelled()) {
            Event::Cancelled
        } else {
            event
        };
        let is_last = !matches!(event, Event::Connected | Event::Data(_));
        if let (Some(caller), Some(worker)) = (caller, self.worker.upgrade()) {
            worker.deliver(&caller, handle, event).await;
        }
        if is_last {
            self.close(handle);
        }
    }

    async fn fire_timers(self: Rc<Self>) {
        let next = || self.timers.borrow().first().copied();
        while let Some((due, handle)) = next() {
            if due > Instant::now() {
                select(runtime::sleep_until(due), pin!(self.timers_changed.notified())).await;
                continue;
            }
            self.timers.borrow_mut().pop_first();
            self.deliver(handle, Event::Tick).await;
            // A chain of `setImmediate` calls must not keep the shard to itself.
            runtime::yield_now().await;
        }
        self.is_firing.set(false);
    }
}
