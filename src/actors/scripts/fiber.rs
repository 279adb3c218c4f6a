//! Runs an engine on a stack of its own, so that it can wait in mid-script while its shard goes on.
#![allow(
    unsafe_code,
    reason = "an engine's callbacks can reach the yielder only through a pointer"
)]

use std::cell::{Cell, RefCell};
use std::io;
use std::ptr::NonNull;
use std::rc::Rc;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use futures_util::future::LocalBoxFuture;

use crate::limits::{SCRIPT_STACK_BYTES, SCRIPT_STACK_MARGIN_BYTES};

/// What the fiber asks its task to await before resuming it.
type Wait = LocalBoxFuture<'static, ()>;

/// Idle stacks. A thread has as many as it has ever had engines running or paused at once.
#[derive(Default)]
pub struct Stacks(RefCell<Vec<DefaultStack>>);

#[derive(Default)]
pub struct Fiber {
    /// Present exactly while this fiber's code is executing.
    yielder: Cell<Option<NonNull<Yielder<(), Wait>>>>,
    abandoned: Cell<bool>,
    /// The lowest address that scripts may use.
    floor: Cell<usize>,
}

impl Fiber {
    /// Runs `work`, which may call [`Fiber::wait`]. One fiber runs one `work` at a time.
    pub async fn run(&self, stacks: &Stacks, work: &mut dyn FnMut()) -> io::Result<()> {
        let idle = stacks.0.borrow_mut().pop();
        let stack = idle.map_or_else(
            || DefaultStack::new(SCRIPT_STACK_BYTES + SCRIPT_STACK_MARGIN_BYTES),
            Ok,
        )?;
        self.floor.set(stack.base().get() - SCRIPT_STACK_BYTES);
        self.abandoned.set(false);
        let body = |yielder: &Yielder<(), Wait>, ()| {
            self.yielder.set(Some(NonNull::from(yielder)));
            let _leave = Leave(self);
            work();
        };
        // SAFETY: the coroutine never leaves this future, so it is resumed only while the borrows
        // that it captures are alive.
        let coroutine = unsafe { Coroutine::with_stack_unchecked(stack, body) };
        let mut running = Running { coroutine: Some(coroutine), fiber: self, stacks };
        while let Some(wait) = running.resume() {
            wait.await;
        }
        Ok(())
    }

    /// Suspends the running `work` until `future` ends. `None` means that nobody wants the result
    /// of `work` any more, and that it must return soon.
    pub fn wait<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> Option<T> {
        if self.abandoned.get() {
            return None;
        }
        let yielder = self.yielder.take()?;
        let result = Rc::new(Cell::new(None));
        let slot = result.clone();
        // SAFETY: the pointer was present, so we are on the stack of the coroutine that owns it.
        unsafe { yielder.as_ref() }.suspend(Box::pin(async move { slot.set(Some(future.await)) }));
        self.yielder.set(Some(yielder));
        result.take()
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.get()
    }

    pub fn stack_is_low(&self) -> bool {
        let marker = 0_u8;
        (&raw const marker).addr() < self.floor.get()
    }
}

struct Leave<'a>(&'a Fiber);

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        self.0.yielder.set(None);
    }
}

struct Running<'a> {
    coroutine: Option<Coroutine<(), Wait, (), DefaultStack>>,
    fiber: &'a Fiber,
    stacks: &'a Stacks,
}

impl Running<'_> {
    fn resume(&mut self) -> Option<Wait> {
        let coroutine = self.coroutine.as_mut().filter(|coroutine| !coroutine.done())?;
        match coroutine.resume(()) {
            CoroutineResult::Yield(wait) => Some(wait),
            CoroutineResult::Return(()) => None,
        }
    }
}

impl Drop for Running<'_> {
    /// Unwinding through QuickJS's C frames is undefined, so a dropped run is made to return.
    fn drop(&mut self) {
        self.fiber.abandoned.set(true);
        while self.resume().is_some() {}
        self.stacks.0.borrow_mut().extend(self.coroutine.take().map(Coroutine::into_stack));
    }
}
