//! Rendezvous hashing of partitions over the voters.

use std::cmp::Reverse;

use smallvec::SmallVec;
use xxhash_rust::xxh64::xxh64;

use super::{NodeId, PartitionId};

/// A partition's owner, then up to two successors.
pub type Holders = SmallVec<[NodeId; 3]>;

/// The voters from one log index on.
#[derive(Clone, Debug, PartialEq, Eq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Ring {
    pub index: u64,
    pub voters: Vec<NodeId>,
}

/// The latest committed rings, oldest first, with none left out in between.
pub type Rings = Vec<Ring>;

impl Ring {
    pub fn holders(&self, partition: PartitionId) -> Holders {
        let weigh = |node: NodeId| (Reverse(xxh64(&partition.to_le_bytes(), node)), node);
        let mut ranked: SmallVec<[_; 16]> = self.voters.iter().copied().map(weigh).collect();
        ranked.sort_unstable();
        ranked.iter().take(3).map(|(_, node)| *node).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::FLOW_PARTITIONS;

    fn owners(voters: impl Iterator<Item = NodeId>) -> Vec<NodeId> {
        let ring = Ring { index: 1, voters: voters.collect() };
        (0..FLOW_PARTITIONS as PartitionId).map(|partition| ring.holders(partition)[0]).collect()
    }

    #[test]
    fn a_joiner_takes_a_fair_share_and_nothing_else_moves() {
        for joiner in 2..=9 {
            let (before, after) = (owners(1..joiner), owners((1..=joiner).rev()));
            let moved: Vec<_> = before.iter().zip(&after).filter(|(old, new)| old != new).collect();
            assert!(moved.iter().all(|(_, new)| **new == joiner));
            let fair = FLOW_PARTITIONS / joiner as usize;
            assert!(moved.len().abs_diff(fair) < fair / 4, "{} of {fair}", moved.len());
        }
    }
}
