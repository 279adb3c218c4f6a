//! Flow state on disk: a log of updates to partitions, replayed in order at start.

use std::io;
use std::path::{Path, PathBuf};

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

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
    /// Closed after a failure, because redb refuses every write from then on.
    database: Option<Database>,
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
        let mut log =
            Self { path: folder.join(FILE_NAME), database: None, next_batch: 0, bytes: 0 };
        let start = log.with(|database| {
            let transaction = database.begin_write()?;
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
            drop(meta);
            transaction.commit()?;
            Ok(Start { boot, follows_crash, is_first: last_boot.is_none() })
        })?;
        Ok((log, start))
    }

    fn with<T>(
        &mut self,
        act: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T, FlowLogError> {
        let attempt = || {
            let database = match self.database.take() {
                Some(database) => database,
                None => {
                    Database::builder().set_cache_size(FLOW_LOG_CACHE_BYTES).create(&self.path)?
                }
            };
            let result = act(&database)?;
            self.database = Some(database);
            Ok(result)
        };
        attempt().map_err(|cause| FlowLogError { path: self.path.clone(), cause })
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
        self.with(|database| {
            let transaction = database.begin_write()?;
            transaction.open_table(BATCHES)?.insert(number, batch.as_slice())?;
            Ok(transaction.commit()?)
        })
    }

    /// Notes that the log holds every step that the node ever acknowledged.
    pub fn seal(mut self) -> Result<(), FlowLogError> {
        self.with(|database| {
            let transaction = database.begin_write()?;
            transaction.open_table(META)?.insert("sealed", 1)?;
            Ok(transaction.commit()?)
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
        self.with(|database| {
            let transaction = database.begin_write()?;
            transaction.open_table(BATCHES)?.retain_in(..mark.batch, |_, _| false)?;
            Ok(transaction.commit()?)
        })?;
        self.bytes -= mark.bytes;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seal_vouches_for_one_start_only_and_boot_numbers_never_fall() {
        let folder = tempfile::tempdir().unwrap();
        let (log, first) = FlowLog::open(folder.path(), 5_000).unwrap();
        log.seal().unwrap();
        let [second, third] = [0, 0].map(|clock| FlowLog::open(folder.path(), clock).unwrap().1);
        assert!(!second.follows_crash && third.follows_crash);
        assert!(first.boot < second.boot && second.boot < third.boot);
    }

    #[test]
    fn a_log_in_another_format_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (mut log, _) = FlowLog::open(folder.path(), 0).unwrap();
        log.with(|database| {
            let transaction = database.begin_write()?;
            transaction.open_table(META)?.insert("format", 2)?;
            Ok(transaction.commit()?)
        })
        .unwrap();
        drop(log);
        for _ in 0..2 {
            let message = FlowLog::open(folder.path(), 0).err().unwrap().to_string();
            assert!(message.contains("format 2") && message.contains(FILE_NAME), "{message}");
        }
    }
}
