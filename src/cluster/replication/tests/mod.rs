mod barrier;
mod ledger;
mod membership;
mod replay;

use super::{Command, Intent, NodeId, Receipt, Replica};
use crate::cluster::config::Op;

fn intent(id: u128, origin: NodeId, op: &Op) -> Intent {
    let op = serde_json::to_string(op).unwrap().into();
    Intent { id, fingerprint: None, repeatable: true, origin, seen: 0, accepted_ms: 1, op }
}

/// A replica with the index of its last entry.
#[derive(Default)]
struct Log(Replica, u64);

impl Log {
    fn append(&mut self, intent: &Intent, late: bool, stamped_ms: u64) -> Receipt {
        self.1 += 1;
        let command = Command { intent: intent.clone(), late, stamped_ms };
        self.0.apply(&command, intent.parse_op().as_ref(), self.1)
    }
}
