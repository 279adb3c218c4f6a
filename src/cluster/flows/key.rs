//! The name under which a flow is stored and routed.

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::PartitionId;

/// Keeps the ids that clients choose apart from the server's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Named by a flow id.
    Flow = 0,
    /// The fleet-wide cursor of one stub, named by the stub's key.
    Cursor = 1,
    /// Something of the server's own, such as a claim to record or an imposter's script state.
    Subject = 2,
}

/// One life of an imposter. A later imposter on the same port has another creation index.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
pub struct Scope {
    pub created: u64,
    pub port: u16,
}

impl Scope {
    /// No imposter has port 0, so these flows belong to none.
    pub const FLEET: Self = Self { created: 0, port: 0 };
}

/// Ids up to the size of a long token are built without allocating.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlowKey(SmallVec<[u8; 256]>);

impl FlowKey {
    pub fn new(scope: Scope, kind: Kind, id: &[u8]) -> Self {
        let mut bytes = SmallVec::new();
        bytes.extend_from_slice(&scope.created.to_le_bytes());
        bytes.extend_from_slice(&scope.port.to_le_bytes());
        bytes.push(kind as u8);
        bytes.extend_from_slice(id);
        Self(bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

pub(super) fn partition_of(key: &[u8], partitions: usize) -> PartitionId {
    (xxh3_64(key) % partitions as u64) as PartitionId
}

/// A stored key, taken apart again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home<'a> {
    pub scope: Scope,
    pub kind: Kind,
    pub id: &'a [u8],
}

impl<'a> Home<'a> {
    pub(super) fn of(key: &'a [u8]) -> Option<Self> {
        let (created, rest) = key.split_first_chunk()?;
        let (port, rest) = rest.split_first_chunk()?;
        let (kind, id) = rest.split_first()?;
        let scope =
            Scope { created: u64::from_le_bytes(*created), port: u16::from_le_bytes(*port) };
        let kind = *[Kind::Flow, Kind::Cursor, Kind::Subject].get(usize::from(*kind))?;
        Some(Self { scope, kind, id })
    }
}
