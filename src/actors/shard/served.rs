//! An imposter as one shard serves it.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Ledger;
use crate::engine::Imposter;
use crate::engine::capacity::Capacity;
use crate::engine::journal::JournalTotals;

/// Requests count references to this rather than to the `Arc`, whose count all cores share.
pub struct Served {
    pub imposter: Arc<Imposter>,
    /// Kept across edits, until the imposter is deleted or replaced.
    pub ledger: Rc<RefCell<Ledger>>,
    pub(super) common: Arc<Common>,
}

impl Deref for Served {
    type Target = Imposter;

    fn deref(&self) -> &Imposter {
        &self.imposter
    }
}

impl Served {
    pub(super) fn written_at(&self, stub: Option<usize>) -> u64 {
        stub.map_or(0, |stub| self.config.stubs[stub].written_at)
    }
}

/// What the shards of a node share of one imposter at run time.
pub(super) struct Common {
    pub journal: Arc<JournalTotals>,
    pub places: Option<Places>,
}

/// The places in service under an imposter's `capacity`, and the queue for them.
pub(super) struct Places {
    free: Arc<Semaphore>,
    queued: AtomicUsize,
    max_queued: usize,
}

impl Places {
    pub fn new(capacity: &Capacity) -> Self {
        let free = Arc::new(Semaphore::new(capacity.concurrent));
        Self { free, queued: AtomicUsize::new(0), max_queued: capacity.queue }
    }

    /// A place that is free now, with nobody queued for it.
    pub fn take(&self) -> Option<OwnedSemaphorePermit> {
        self.free.clone().try_acquire_owned().ok()
    }

    /// A place, after a wait in the queue. `None` at once if the queue is full.
    pub async fn queue(&self) -> Option<OwnedSemaphorePermit> {
        struct InQueue<'a>(&'a AtomicUsize);
        impl Drop for InQueue<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Relaxed);
            }
        }

        let join = |queued: usize| (queued < self.max_queued).then_some(queued + 1);
        self.queued.fetch_update(Relaxed, Relaxed, join).ok()?;
        let _in_queue = InQueue(&self.queued);
        self.free.clone().acquire_owned().await.ok()
    }
}
