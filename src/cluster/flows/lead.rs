//! What an owner knows about its successors' copies of one partition.

use smallvec::SmallVec;

use super::messages::Receipt;
use super::{NodeId, Stamp};

/// How far a term's steps must have spread before an answer may go out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    /// In a successor's memory.
    pub held: u64,
    /// On the disks of the owner and a successor.
    pub synced: u64,
}

impl Need {
    /// Nothing is answered in a term until its first step is on two disks.
    pub const TERM_START: Self = Self { held: 1, synced: 1 };
}

pub(super) struct Successor {
    pub node: NodeId,
    /// Known from its first receipt.
    pub boot: Option<u64>,
    /// The changes since `after`. `None` when only the whole partition will do.
    pub backlog: Option<Vec<u8>>,
    pub after: Stamp,
    /// The stamp of the latest push, and how much of the backlog it carried.
    pub sent: (Stamp, usize),
    pub has: Need,
    /// Push even if nothing is new, to find out whether it still has its copy.
    pub is_in_doubt: bool,
}

pub(super) struct Lead {
    pub successors: SmallVec<[Successor; 2]>,
    /// The latest steps that asked to be held or synced.
    pub due: Need,
    /// The furthest that any successor has vouched for.
    pub reached: Need,
}

impl Lead {
    pub fn new(successors: &[NodeId], base: Stamp) -> Self {
        let successor = |&node| Successor {
            node,
            boot: None,
            backlog: Some(Vec::new()),
            after: base,
            sent: (base, 0),
            has: Need { held: 0, synced: 0 },
            is_in_doubt: false,
        };
        let reached = if successors.is_empty() { u64::MAX } else { 0 };
        Self {
            successors: successors.iter().map(successor).collect(),
            due: Need::TERM_START,
            reached: Need { held: reached, synced: reached },
        }
    }

    pub fn successor(&mut self, node: NodeId) -> Option<&mut Successor> {
        self.successors.iter_mut().find(|successor| successor.node == node)
    }

    pub fn owe(&mut self, changes: &[u8], max_backlog: usize) {
        for successor in &mut self.successors {
            successor.backlog.take_if(|backlog| backlog.len() + changes.len() > max_backlog);
            if let Some(backlog) = &mut successor.backlog {
                backlog.extend_from_slice(changes);
            }
        }
    }

    pub fn note(&mut self, node: NodeId, boot: u64, receipt: Receipt, synced: bool) {
        let Some(successor) = self.successor(node).filter(|it| it.boot <= Some(boot)) else {
            return;
        };
        (successor.boot, successor.is_in_doubt) = (Some(boot), false);
        if !receipt.is_held {
            (successor.backlog, successor.has) = (None, Need { held: 0, synced: 0 });
            return;
        }
        if let (stamp, length) = successor.sent
            && let Some(backlog) = successor.backlog.as_mut().filter(|_| stamp == receipt.stamp)
        {
            // Splitting frees the sent part, so that a burst leaves no large buffer behind.
            *backlog = backlog.split_off(length);
            (successor.after, successor.sent) = (stamp, (stamp, 0));
        }
        let step = receipt.stamp.step;
        let vouched = Need { held: step, synced: if synced { step } else { 0 } };
        successor.has.raise(vouched);
        self.reached.raise(vouched);
    }
}

impl Need {
    fn raise(&mut self, other: Self) {
        (self.held, self.synced) = (self.held.max(other.held), self.synced.max(other.synced));
    }
}
