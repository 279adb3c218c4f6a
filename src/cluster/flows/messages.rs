//! What nodes tell each other about their copies. Any of it may be lost, repeated or late.

use rkyv::{Archive, Deserialize, Serialize};

use super::{PartitionId, Rings};

/// One owner's time in charge of a partition. A ring names a single owner, and that node's boot
/// number grows with each start, so terms are never shared and later ones compare greater.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Archive, Serialize, Deserialize,
)]
pub struct Term {
    pub ring: u64,
    pub boot: u64,
}

/// The version of a whole partition. The default is that of an empty one.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Archive, Serialize, Deserialize,
)]
pub struct Stamp {
    pub term: Term,
    /// Starts at 1, which changes nothing and only marks the term's beginning.
    pub step: u64,
}

/// Brings one copy of a partition, in a peer's memory or on a disk, up to `stamp`.
#[derive(Clone, Debug, Archive, Serialize, Deserialize)]
pub struct Update {
    pub partition: PartitionId,
    pub stamp: Stamp,
    /// Present if `changes` is the whole partition: the last stamps of the terms it came through.
    pub whole: Option<Vec<Stamp>>,
    pub changes: Vec<u8>,
}

#[derive(Clone, Debug, Archive, Serialize, Deserialize)]
pub struct Push {
    pub update: Update,
    /// The stamp that the changes follow, unless they are the whole partition.
    pub after: Stamp,
    /// The successor's boot number. A whole partition sent before it restarted may be older than
    /// what it had acknowledged, so it takes none addressed to an earlier boot.
    pub boot: u64,
    /// The partition may hold keys that no disk has.
    pub has_volatile: bool,
}

#[derive(Clone, Debug, Archive, Serialize, Deserialize)]
pub struct Pushes {
    pub ring: u64,
    /// The reply must wait until the pushes are on disk.
    pub sync: bool,
    pub pushes: Vec<Push>,
}

#[derive(Clone, Copy, Debug, Archive, Serialize, Deserialize)]
pub struct Receipt {
    pub partition: PartitionId,
    pub stamp: Stamp,
    /// If not, the successor needs the whole partition.
    pub is_held: bool,
}

/// What one node has of one partition.
#[derive(Clone, Debug, Default, Archive, Serialize, Deserialize)]
pub struct Holding {
    pub stamp: Stamp,
    pub saved: Stamp,
    /// Read back from disk, so it lacks volatile keys.
    pub is_restored: bool,
    /// Restored after a crash, so it may also lack steps that the node had acknowledged.
    pub may_have_lost_steps: bool,
    /// Present if the node owns it and serves: the last stamps of the terms it came through.
    pub ancestry: Option<Vec<Stamp>>,
    /// The node owns it and all its successors have it on disk, so older copies may go.
    pub is_settled: bool,
}

#[derive(Clone, Debug, Archive, Serialize, Deserialize)]
pub enum Question {
    /// What do you hold? Asking also fences the other node, which adopts these rings first.
    Survey(Rings),
    /// Send these partitions, if yours are at least this new.
    Fetch {
        ring: u64,
        wanted: Vec<(PartitionId, Stamp)>,
    },
    Push(Pushes),
}

#[derive(Clone, Debug, Archive, Serialize, Deserialize)]
pub enum Reply {
    Surveyed {
        rings: Rings,
        holdings: Vec<Holding>,
    },
    Fetched {
        ring: u64,
        wholes: Vec<Update>,
    },
    Pushed {
        boot: u64,
        synced: bool,
        receipts: Vec<Receipt>,
    },
    /// The node is on another ring, or does not yet know that its ring is current.
    OutOfStep(Rings),
}
