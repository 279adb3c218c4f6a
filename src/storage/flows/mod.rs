//! Flow state on disk: a log of updates to partitions, replayed in order at start.

#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};

use super::file::{self, Reopening};
use crate::cluster::flows::Update;
use crate::cluster::replication::wire;
use crate::limits::FLOW_LOG_CACHE_BYTES;

const FILE_NAME: &str = "flows.redb";
const FORMAT: u64 = 1;

const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
/// Batches of updates, numbered in the order written.
const BATCHES: TableDefinition<u64, &[u8]> = TableDefinition::new("batches");

#[derive(Debug, thiserror::Error)]
#[error("flow state in {}: {cause}", path.display())]
pub struct FlowLogError {
    path: PathBuf,
    cause: redb::Error,
}

pub struct FlowLog {
    path: PathBuf,
    file: Reopening,
    next_batch: u64,
    bytes: usize,
}

/// A place in the log.
#[derive(Clone, Copy)]
pub struct Mark {
    batch: u64,
    bytes: usize,
}

/// What the log says about this start of the node.
pub struct Start {
    /// Greater than at any start before, even if the clock stepped back or the file was deleted.
    pub boot: u64,
    /// The last run did not end with [`FlowLog::seal`].
    pub follows_crash: bool,
    pub is_first: bool,
}

impl FlowLog {
    pub fn open(folder: &Path, unix_ms: u64) -> Result<(Self, Start), FlowLogError> {
        let path = folder.join(FILE_NAME);
        let file = Reopening::at(path.clone(), FLOW_LOG_CACHE_BYTES);
        let mut log = Self { path, file, next_batch: 0, bytes: 0 };
        let start = log.note_start(unix_ms)?;
        Ok((log, start))
    }

    fn note_start(&mut self, unix_ms: u64) -> Result<Start, FlowLogError> {
        self.commit(|transaction| {
            transaction.open_table(BATCHES)?;
            let mut meta = transaction.open_table(META)?;
            let format = meta.insert("format", FORMAT)?.map_or(FORMAT, |format| format.value());
            if format != FORMAT {
                return Err(io::Error::other(format!(
                    "it is in format {format}, and this version reads only format {FORMAT}"
                ))
                .into());
            }
            let last_boot = meta.get("boot")?.map(|boot| boot.value());
            let boot = last_boot.unwrap_or(0).max(unix_ms) + 1;
            meta.insert("boot", boot)?;
            let follows_crash = meta.remove("sealed")?.is_none();
            Ok(Start { boot, follows_crash, is_first: last_boot.is_none() })
        })
    }

    fn with<T>(
        &mut self,
        act: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T, FlowLogError> {
        self.file.with(act).map_err(|cause| FlowLogError { path: self.path.clone(), cause })
    }

    fn commit<T>(
        &mut self,
        fill: impl FnOnce(&WriteTransaction) -> Result<T, redb::Error>,
    ) -> Result<T, FlowLogError> {
        self.with(|database| file::commit(database, fill))
    }

    /// Must come before the first append.
    pub fn replay(&mut self, mut apply: impl FnMut(&Update)) -> Result<(), FlowLogError> {
        (self.next_batch, self.bytes) = self.with(|database| {
            let (mut next_batch, mut bytes) = (0, 0);
            for row in database.begin_read()?.open_table(BATCHES)?.iter()? {
                let (number, batch) = row?;
                let updates: Vec<Update> = wire::decode(batch.value()).map_err(io::Error::from)?;
                updates.iter().for_each(&mut apply);
                (next_batch, bytes) = (number.value() + 1, bytes + batch.value().len());
            }
            Ok((next_batch, bytes))
        })?;
        Ok(())
    }

    /// Returns once the updates are synced. After an error they may or may not be in the log.
    pub fn append(&mut self, updates: &Vec<Update>) -> Result<(), FlowLogError> {
        let (number, batch) = (self.next_batch, wire::encode(updates));
        self.next_batch += 1;
        self.bytes += batch.len();
        self.commit(|transaction| {
            transaction.open_table(BATCHES)?.insert(number, batch.as_slice())?;
            Ok(())
        })
    }

    /// Notes that the log holds every step that the node ever acknowledged. Nothing may follow.
    pub fn seal(&mut self) -> Result<(), FlowLogError> {
        self.commit(|transaction| {
            transaction.open_table(META)?.insert("sealed", 1)?;
            Ok(())
        })
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn end(&self) -> Mark {
        Mark { batch: self.next_batch, bytes: self.bytes }
    }

    /// Every partition must have been written whole since the mark.
    pub fn drop_before(&mut self, mark: Mark) -> Result<(), FlowLogError> {
        self.commit(|transaction| {
            transaction.open_table(BATCHES)?.retain_in(..mark.batch, |_, _| false)?;
            Ok(())
        })?;
        self.bytes -= mark.bytes;
        Ok(())
    }
}
