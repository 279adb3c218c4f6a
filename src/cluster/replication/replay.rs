//! The order in which a node's parked writes go to the leader.
//!
//! Every batch starts at the oldest unsettled write and one is in flight at a time. So however
//! attempts are lost, doubled or overtaken, each write first reaches the log after all older ones.

use std::collections::VecDeque;
use std::time::Instant;

use super::Intent;
use crate::limits::{LOG_BATCH_BYTES, LOG_BATCH_WRITES, PARKED_BYTES, PARKED_WRITES, REPLAY_RETRY};

#[derive(Debug)]
struct Parked {
    /// Its key on disk.
    slot: u64,
    intent: Intent,
    /// Until when its client is still waiting for it. It is late after that, or if this is absent.
    awaited_until: Option<Instant>,
}

/// A write as it is sent to the leader.
#[derive(Clone, Debug, PartialEq, Eq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Attempt {
    pub intent: Intent,
    pub late: bool,
}

#[derive(Debug, Default)]
pub struct Replay {
    queue: VecDeque<Parked>,
    /// The fingerprint of each write in the queue.
    fingerprints: foldhash::HashMap<u128, Option<u64>>,
    bytes: usize,
    /// How many writes at the front are on their way.
    in_flight: usize,
    retry_at: Option<Instant>,
}

impl Replay {
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.queue.len() >= PARKED_WRITES || self.bytes >= PARKED_BYTES
    }

    /// The fingerprint of the parked write `id`, if there is such a write.
    pub fn find(&self, id: u128) -> Option<Option<u64>> {
        self.fingerprints.get(&id).copied()
    }

    /// Queues a write that is on disk in `slot`.
    pub fn park(&mut self, slot: u64, intent: Intent, awaited_until: Option<Instant>) {
        self.bytes += intent.op.len();
        self.fingerprints.insert(intent.id, intent.fingerprint);
        self.queue.push_back(Parked { slot, intent, awaited_until });
    }

    /// Every client has been told to expect its write later.
    pub fn on_clients_dismissed(&mut self) {
        self.queue.iter_mut().for_each(|parked| parked.awaited_until = None);
    }

    /// The writes to send now. It must end in [`Self::on_settled`] or [`Self::on_failed`].
    pub fn take_batch(&mut self, now: Instant) -> Option<Vec<Attempt>> {
        if self.in_flight > 0 || self.queue.is_empty() || self.retry_at.is_some_and(|at| now < at) {
            return None;
        }
        self.retry_at = None;
        let mut batch = Vec::new();
        let mut bytes = 0;
        for parked in self.queue.iter().take(LOG_BATCH_WRITES) {
            bytes += parked.intent.op.len();
            if bytes > LOG_BATCH_BYTES && !batch.is_empty() {
                break;
            }
            let late = parked.awaited_until.is_none_or(|until| now >= until);
            batch.push(Attempt { intent: parked.intent.clone(), late });
        }
        self.in_flight = batch.len();
        Some(batch)
    }

    /// The log has judged the whole batch. Gives each write's slot and id, in order.
    pub fn on_settled(&mut self) -> Vec<(u64, u128)> {
        let settled = self.queue.drain(..std::mem::take(&mut self.in_flight));
        settled
            .map(|Parked { slot, intent, .. }| {
                self.bytes -= intent.op.len();
                self.fingerprints.remove(&intent.id);
                (slot, intent.id)
            })
            .collect()
    }

    pub fn on_failed(&mut self, now: Instant) {
        self.in_flight = 0;
        self.retry_at = Some(now + REPLAY_RETRY);
    }

    /// The attempt in flight, if any, is abandoned, and the next need not wait.
    pub fn on_new_leader(&mut self) {
        self.in_flight = 0;
        self.retry_at = None;
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }
}
