//! Everything that the log builds, equal on all nodes at the same index.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ledger::{self, Ledger};
use super::{Command, Receipt, Roster};
use crate::cluster::config::{Commit, ConfigState, Op};
use crate::model::Problem;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replica {
    pub config: ConfigState,
    pub roster: Arc<Roster>,
    ledger: Ledger,
    /// The latest time in the log, which a leader with a slow clock does not turn back.
    clock_ms: u64,
}

impl Replica {
    /// Judges the entry at `index`. `op` is its op, parsed by the caller on a thread of its choice.
    pub fn apply(&mut self, command: &Command, op: Result<&Op, &Problem>, index: u64) -> Receipt {
        let intent = &command.intent;
        self.clock_ms = self.clock_ms.max(command.stamped_ms);
        if let Some(receipt) = self.recall(intent.id, intent.fingerprint, self.clock_ms) {
            return receipt;
        }
        let commit = Commit {
            index,
            unix_ms: self.clock_ms,
            writer: intent.origin,
            parked_at: command.late.then_some(intent.seen),
        };
        let outcome = if command.late && self.ledger.may_have_forgotten(intent, self.clock_ms) {
            Err(ledger::expired())
        } else {
            op.map_err(Problem::clone).and_then(|op| self.config.apply(op, commit))
        };
        let receipt = Receipt { index, outcome, repeated: false };
        if intent.repeatable {
            self.ledger.record(intent, &receipt, self.clock_ms);
        }
        receipt
    }

    /// What a request that repeats write `id` is to be told, if that write is remembered.
    pub fn recall(&self, id: u128, fingerprint: Option<u64>, now_ms: u64) -> Option<Receipt> {
        let (receipt, recorded) = self.ledger.find(id, now_ms)?;
        // A client may retry under the id that was minted for it, whose request is not on record.
        let is_same = recorded.is_none() || recorded == fingerprint;
        let outcome = if is_same { receipt.outcome.clone() } else { Err(ledger::key_reused()) };
        Some(Receipt { index: receipt.index, outcome, repeated: is_same })
    }

    pub fn receipt(&self, id: u128, now_ms: u64) -> Option<&Receipt> {
        self.ledger.find(id, now_ms).map(|(receipt, _)| receipt)
    }
}
