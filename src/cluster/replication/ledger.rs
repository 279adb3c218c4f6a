//! The outcomes of recent writes, which make a repeated write harmless.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Intent, NodeId, Receipt};
use crate::limits::{DEDUP_KEYED_BYTES, DEDUP_UNKEYED_BYTES, DEDUP_WINDOW};
use crate::model::{Problem, ProblemKind};

const WINDOW_MS: u64 = DEDUP_WINDOW.as_millis() as u64;
const EXPIRED: &str = "expired:";
/// What a record and its places in the two collections take besides its outcome's contents.
const RECORD_OVERHEAD_BYTES: usize = 256;

#[derive(Debug, Serialize, Deserialize)]
struct Record {
    id: u128,
    fingerprint: Option<u64>,
    origin: NodeId,
    accepted_ms: u64,
    recorded_ms: u64,
    bytes: usize,
    receipt: Receipt,
}

/// Records in the order they were made.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Shelf {
    records: VecDeque<Arc<Record>>,
    bytes: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Records {
    keyed: Shelf,
    unkeyed: Shelf,
    /// For each node, when it accepted the newest write whose record went before its time.
    evicted_ms: BTreeMap<NodeId, u64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Records")]
pub(super) struct Ledger {
    records: Records,
    by_id: foldhash::HashMap<u128, Arc<Record>>,
}

impl From<Records> for Ledger {
    fn from(records: Records) -> Self {
        let all = records.keyed.records.iter().chain(&records.unkeyed.records);
        Self { by_id: all.map(|record| (record.id, record.clone())).collect(), records }
    }
}

impl Serialize for Ledger {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.records.serialize(serializer)
    }
}

impl Ledger {
    /// The outcome of write `id` and the fingerprint of its request.
    pub fn find(&self, id: u128, now_ms: u64) -> Option<(&Receipt, Option<u64>)> {
        let record = self.by_id.get(&id).filter(|record| !is_past(record.recorded_ms, now_ms))?;
        Some((&record.receipt, record.fingerprint))
    }

    /// Whether `intent` is old enough to have been applied already and forgotten since.
    pub fn may_have_forgotten(&self, intent: &Intent, now_ms: u64) -> bool {
        let evicted_ms = self.records.evicted_ms.get(&intent.origin);
        is_past(intent.accepted_ms, now_ms)
            || evicted_ms.is_some_and(|ms| intent.accepted_ms <= *ms)
    }

    pub fn record(&mut self, intent: &Intent, receipt: &Receipt, now_ms: u64) {
        self.prune(now_ms);
        let outcome_bytes = serde_json::to_vec(&receipt.outcome).map_or(0, |json| json.len());
        let record = Arc::new(Record {
            id: intent.id,
            fingerprint: intent.fingerprint,
            origin: intent.origin,
            accepted_ms: intent.accepted_ms,
            recorded_ms: now_ms,
            bytes: RECORD_OVERHEAD_BYTES + outcome_bytes,
            receipt: receipt.clone(),
        });
        let Records { keyed, unkeyed, .. } = &mut self.records;
        let shelf = if intent.fingerprint.is_some() { keyed } else { unkeyed };
        shelf.bytes += record.bytes;
        shelf.records.push_back(record.clone());
        self.by_id.insert(record.id, record);
    }

    fn prune(&mut self, now_ms: u64) {
        let Records { keyed, unkeyed, evicted_ms } = &mut self.records;
        for (shelf, budget) in [(keyed, DEDUP_KEYED_BYTES), (unkeyed, DEDUP_UNKEYED_BYTES)] {
            while let Some(oldest) = shelf
                .records
                .pop_front_if(|oldest| shelf.bytes > budget || is_past(oldest.recorded_ms, now_ms))
            {
                shelf.bytes -= oldest.bytes;
                self.by_id.remove(&oldest.id);
                let newest_ms = evicted_ms.entry(oldest.origin).or_default();
                *newest_ms = oldest.accepted_ms.max(*newest_ms);
            }
        }
        evicted_ms.retain(|_, accepted_ms| !is_past(*accepted_ms, now_ms));
    }
}

fn is_past(then_ms: u64, now_ms: u64) -> bool {
    now_ms.saturating_sub(then_ms) >= WINDOW_MS
}

pub fn key_reused() -> Problem {
    let message = "this Idempotency-Key was used for a different request; send a new key";
    Problem::new(ProblemKind::KeyReused, message)
}

pub(super) fn expired() -> Problem {
    let message = format!(
        "{EXPIRED} this write was parked for longer than the fleet remembers outcomes, so it was \
         not replayed; send it again if it is still wanted"
    );
    Problem::new(ProblemKind::Conflict, message)
}

pub fn is_expired(problem: &Problem) -> bool {
    problem.kind == ProblemKind::Conflict && problem.message.starts_with(EXPIRED)
}
