//! Holds QuickJS to its time, heap and stack limits. All of this layer's `unsafe` is here.
#![allow(unsafe_code, reason = "QuickJS offers these controls only through its C interface")]

use std::cell::Cell;
use std::ptr::null_mut;
use std::rc::Rc;

use rquickjs::allocator::{Allocator, RustAllocator};
use rquickjs::{Context, Runtime, TypedArray, qjs};

use crate::limits::SCRIPT_STACK_BYTES;
use crate::script::Host;

/// Allocation between two questions to the host. QuickJS itself asks only every 10,000 calls or
/// loop turns, which is far too seldom when each turn parses or copies megabytes.
const BYTES_PER_CHECK: usize = 64 << 10;

/// What may be allocated after a refusal, so that the error and its line can be built.
const GRACE_BYTES: usize = 256 << 10;

/// Checks that a late script may pass before its allocations fail. An interrupt is the cleaner way
/// to stop it, so that gets its chance first.
const OVERDUE_CHECKS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Time,
    Memory,
}

pub struct Guard {
    pub host: Rc<dyn Host>,
    pub heap_limit_bytes: usize,
    heap_bytes: Cell<usize>,
    unchecked_bytes: Cell<usize>,
    grace_bytes: Cell<usize>,
    overdue_checks: Cell<u32>,
    stop: Cell<Option<Stop>>,
    interrupted: Cell<bool>,
}

impl Guard {
    /// A context in a runtime of its own, and the guard that watches it.
    pub fn new_context(
        host: Rc<dyn Host>,
        heap_limit_bytes: usize,
    ) -> rquickjs::Result<(Context, Rc<Self>)> {
        let guard = Rc::new(Self {
            host,
            heap_limit_bytes,
            heap_bytes: Cell::default(),
            unchecked_bytes: Cell::default(),
            grace_bytes: Cell::default(),
            overdue_checks: Cell::default(),
            stop: Cell::default(),
            interrupted: Cell::default(),
        });
        let runtime = Runtime::new_with_alloc(CountedHeap(guard.clone()))?;
        let context = Context::full(&runtime)?;
        let (watcher, raw) = (guard.clone(), context.get_runtime_ptr());
        runtime.set_interrupt_handler(Some(Box::new(move || {
            let stops = watcher.must_stop();
            if stops && watcher.interrupted.replace(true) {
                // A promise executor swallowed the first interrupt. With no stack, none can start.
                // SAFETY: only this runtime calls its handler, so it is alive and on this thread.
                unsafe { qjs::JS_SetMaxStackSize(raw, 1) };
            }
            stops
        })));
        guard.begin(&context);
        Ok((context, guard))
    }

    /// Starts a turn on the current stack, which need not be the stack of the turn before.
    pub fn begin(&self, context: &Context) {
        self.stop.set(None);
        self.interrupted.set(false);
        self.overdue_checks.set(0);
        self.grace_bytes.set(0);
        let runtime = context.get_runtime_ptr();
        // SAFETY: `context` keeps its runtime alive and is not `Send`. Both calls only set fields.
        unsafe {
            qjs::JS_UpdateStackTop(runtime);
            qjs::JS_SetMaxStackSize(runtime, SCRIPT_STACK_BYTES as _);
        }
    }

    pub fn must_stop(&self) -> bool {
        if self.stop.get().is_none() && self.host.must_stop() {
            self.stop.set(Some(Stop::Time));
        }
        self.stop.get().is_some()
    }

    pub fn stop(&self) -> Option<Stop> {
        self.stop.get()
    }

    pub fn heap_bytes(&self) -> usize {
        self.heap_bytes.get()
    }

    fn admits(&self, bytes: usize) -> bool {
        if let Some(left) = self.grace_bytes.get().checked_sub(bytes) {
            self.grace_bytes.set(left);
            if self.heap_bytes.get() < self.heap_limit_bytes + 4 * GRACE_BYTES {
                return true;
            }
        }
        let mut refused = self.heap_bytes.get().saturating_add(bytes) > self.heap_limit_bytes;
        if refused {
            self.stop.set(self.stop.get().or(Some(Stop::Memory)));
        } else if self.unchecked_bytes.replace(self.unchecked_bytes.get() + bytes) + bytes
            >= BYTES_PER_CHECK
        {
            self.unchecked_bytes.set(0);
            self.overdue_checks.update(|checks| checks + u32::from(self.must_stop()));
            refused = self.overdue_checks.get() > OVERDUE_CHECKS;
        }
        if refused {
            self.grace_bytes.set(GRACE_BYTES);
        }
        !refused
    }
}

/// The process's allocator, counted. The host may pause the engine inside it, which is harmless
/// because nothing else enters a paused engine.
struct CountedHeap(Rc<Guard>);

impl CountedHeap {
    /// Counts a block that `RustAllocator` has just returned in place of `freed` bytes.
    fn count(&self, block: *mut u8, freed: usize) -> *mut u8 {
        if !block.is_null() {
            // SAFETY: every caller passes a live block of `RustAllocator`.
            let size = unsafe { RustAllocator::usable_size(block) };
            self.0.heap_bytes.update(|bytes| bytes + size - freed);
        }
        block
    }
}

// SAFETY: every block comes from and returns to `RustAllocator`, which meets the trait's contract,
// and the contract allows a null pointer for a refusal. QuickJS never reallocates or frees null.
unsafe impl Allocator for CountedHeap {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        if self.0.admits(size) { self.count(RustAllocator.alloc(size), 0) } else { null_mut() }
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        if !self.0.admits(count.saturating_mul(size)) {
            return null_mut();
        }
        self.count(RustAllocator.calloc(count, size), 0)
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: the caller passes a live block of this allocator.
        unsafe {
            let size = RustAllocator::usable_size(block);
            self.0.heap_bytes.update(|bytes| bytes - size);
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, new_size: usize) -> *mut u8 {
        // SAFETY: the caller passes a live block of this allocator.
        unsafe {
            let size = RustAllocator::usable_size(block);
            if new_size > size && !self.0.admits(new_size - size) {
                return null_mut();
            }
            self.count(RustAllocator.realloc(block, new_size), size)
        }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: the caller passes a live block of this allocator.
        unsafe { RustAllocator::usable_size(block) }
    }
}

/// A copy of the array's bytes; none if its buffer is detached.
pub fn copy_bytes(array: &TypedArray<'_, u8>) -> Vec<u8> {
    // SAFETY: no JavaScript runs, so nothing can detach or resize the buffer, while it is copied.
    unsafe { array.as_bytes() }.unwrap_or_default().to_vec()
}
