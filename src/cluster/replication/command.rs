//! A write on its way through the log, and its outcome.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::Xxh3;

use super::NodeId;
use crate::cluster::config::{Applied, Op};
use crate::model::{Problem, ProblemKind};

/// A client's `Idempotency-Key`, with a digest of the request that it came with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestKey {
    pub op_id: Uuid,
    pub fingerprint: u64,
}

impl RequestKey {
    /// `request` is whatever makes two requests the same: method, target, conditions and body.
    pub fn new(key: &str, request: &[&[u8]]) -> Self {
        let op_id = Uuid::try_parse(key)
            .unwrap_or_else(|_| Uuid::new_v5(&Uuid::NAMESPACE_OID, key.as_bytes()));
        let mut digest = Xxh3::new();
        for part in request {
            digest.update(&(part.len() as u64).to_le_bytes());
            digest.update(part);
        }
        Self { op_id, fingerprint: digest.digest() }
    }
}

/// A write as the accepting node parks it.
#[derive(
    Clone, PartialEq, Eq, Serialize, Deserialize, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize,
)]
pub struct Intent {
    pub id: u128,
    /// Present when the client gave a key.
    pub fingerprint: Option<u64>,
    /// False only for a write that nobody can repeat: one without a key, on a lone node.
    pub repeatable: bool,
    pub origin: NodeId,
    /// The index that the origin had applied when it accepted the write.
    pub seen: u64,
    pub accepted_ms: u64,
    /// The op as JSON.
    pub op: Arc<str>,
}

impl Intent {
    pub fn parse_op(&self) -> Result<Op, Problem> {
        serde_json::from_str(&self.op).map_err(|error| {
            let message = format!("this release cannot read a write in the log ({error})");
            Problem::new(ProblemKind::Internal, message)
        })
    }
}

/// Leaves the op out, since it may hold keys.
impl fmt::Debug for Intent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "op {}", Uuid::from_u128(self.id))
    }
}

/// An entry of the log.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
pub struct Command {
    pub intent: Intent,
    /// Whether its client may have stopped waiting and gone on to write elsewhere.
    pub late: bool,
    /// The leader's clock. Every rule about time reads this, so all nodes decide alike.
    pub stamped_ms: u64,
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.intent, formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// Where in the log the write was judged.
    pub index: u64,
    pub outcome: Result<Applied, Problem>,
    /// Whether this is the remembered outcome of an earlier attempt.
    pub repeated: bool,
}
