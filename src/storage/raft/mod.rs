//! The replicated log, its snapshots and the parked writes: mirrored in memory, and kept in one
//! redb file if the node has a state directory.

mod directory;
mod disk;
mod log;
mod machine;
pub mod records;
mod tables;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use serde::{Deserialize, Serialize};

pub use self::disk::Disk;
pub use self::log::Log;
pub use self::machine::{Image, Machine};
pub use self::tables::Change;
use self::tables::Contents;
use crate::cluster::replication::{Command, Intent, Member, NodeId, Receipt};
use crate::model::Dialect;

openraft::declare_raft_types!(
    /// Only entries that hold a command have a receipt.
    pub Types: D = Command, R = Option<Receipt>, Node = Member
);

pub type Entry = EntryOf<Types>;
pub type LogId = LogIdOf<Types>;
pub type Vote = VoteOf<Types>;

/// Whose state a directory holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub node: NodeId,
    /// Drawn by the founder, so that a log is never mixed with another fleet's.
    pub fleet: Option<u64>,
    /// The dialect of the fleet that this node is in. Absent on a lone node.
    pub fleet_dialect: Option<Dialect>,
}

impl Identity {
    fn random() -> Self {
        Self { node: rand::random_range(1..=u64::MAX), fleet: None, fleet_dialect: None }
    }
}

pub struct Store {
    pub identity: Identity,
    pub log: Log,
    pub machine: Machine,
    pub disk: Disk,
    /// Each parked write with its slot, oldest first.
    pub parked: Vec<(u64, Intent)>,
}

impl Store {
    pub fn in_memory() -> Self {
        let disk = Disk::absent();
        Self {
            identity: Identity::random(),
            log: Log::new(Default::default(), disk.clone()),
            machine: Machine::new(None, disk.clone()),
            disk,
            parked: Vec::new(),
        }
    }

    /// Opens the state in `directory`, or starts it if there has never been any. It blocks.
    pub fn open(directory: &Path) -> io::Result<Self> {
        let (database, lock) = directory::open(directory)?;
        Self::from_database(database, Some(lock)).map_err(directory::damaged)
    }

    fn from_database(database: redb::Database, lock: Option<std::fs::File>) -> io::Result<Self> {
        let Contents { identity, log, snapshot, parked } = tables::load(&database)?;
        let image = snapshot.map(Image::unpack).transpose()?;
        log.check(image.as_ref().and_then(Image::applied))?;
        let disk = Disk::start(database, lock)?;
        let (log, machine) = (Log::new(log, disk.clone()), Machine::new(image, disk.clone()));
        Ok(Self { identity, log, machine, disk, parked })
    }
}

/// Runs `work` on `bytes` of data: here if that is little, else where it delays no heartbeat.
pub async fn sized_work<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    if bytes <= crate::limits::INLINE_CODING_BYTES {
        return Ok(work());
    }
    Ok(tokio::task::spawn_blocking(work).await?)
}
