//! Who is in the fleet, as of the last committed change.

use std::collections::BTreeMap;

use crate::limits::ROSTER_HISTORY;

/// Random, and stored with the node's log, so that a wiped node cannot vote twice.
pub type NodeId = u64;

#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
pub struct Member {
    /// The `HOST:PORT` of its peer port. Empty for a lone node.
    pub address: String,
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Roster {
    /// The log index at which the voters last changed. Nodes that agree on it agree on them.
    pub index: u64,
    /// Ascending. Empty until this node has applied its first entry.
    pub voters: Vec<NodeId>,
    /// Voters and learners.
    pub members: BTreeMap<NodeId, Member>,
    /// The sets of voters before this one, each with its index, oldest first.
    pub earlier: Vec<(u64, Vec<NodeId>)>,
}

impl Roster {
    pub fn is_voter(&self, node: NodeId) -> bool {
        self.voters.contains(&node)
    }

    /// Takes in the membership entry at `index`.
    pub fn change(
        &mut self,
        index: u64,
        mut voters: Vec<NodeId>,
        members: BTreeMap<NodeId, Member>,
    ) {
        self.members = members;
        voters.sort_unstable();
        if voters == self.voters {
            return;
        }
        let before = (self.index, std::mem::replace(&mut self.voters, voters));
        self.index = index;
        if !before.1.is_empty() {
            self.earlier.push(before);
        }
        if self.earlier.len() > ROSTER_HISTORY {
            self.earlier.remove(0);
        }
    }
}
