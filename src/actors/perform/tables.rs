//! Lookup files: read and indexed once for the node, off the shards, and again when they change.
//!
//! Which files a stub may name is settled when it is written, where its origin is known.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use foldhash::fast::RandomState;
use parking_lot::Mutex;

use crate::engine::response::{Table, TableFault, TableShelf, TableSource};
use crate::limits::{MAX_TABLE_BYTES, TABLE_CHECK_INTERVAL, TABLE_SETTLE_TIME};
use crate::model::{Problem, ProblemKind};

/// The lookup files that some shard of this node is using.
#[derive(Clone, Default)]
pub struct Tables(Arc<Mutex<HashMap<TableSource, Weak<File>>>>);

/// The latest reading of a file. Holding the lock gives the turn to read it again.
type File = tokio::sync::Mutex<Option<Arc<Reading>>>;

struct Reading {
    table: Result<Option<Table>, Problem>,
    /// Absent if there was no file.
    stamp: Option<Stamp>,
    /// Whether any later change is sure to give another stamp.
    is_settled: bool,
    started: Instant,
}

#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    /// Unlike the time of modification, no program can set this one back.
    changed: SystemTime,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        let since_epoch =
            Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        Self {
            inode: metadata.ino(),
            bytes: metadata.len(),
            changed: SystemTime::UNIX_EPOCH + since_epoch,
        }
    }

    fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }
}

impl Reading {
    fn is_current(&self, source: &TableSource) -> bool {
        self.is_settled && self.stamp == Stamp::at(&source.path)
    }

    fn make(source: &TableSource) -> Self {
        let (started, stamp) = (Instant::now(), Stamp::at(&source.path));
        let is_settled = stamp.as_ref().is_none_or(|stamp| {
            stamp.changed.elapsed().unwrap_or_else(|ahead| ahead.duration()) > TABLE_SETTLE_TIME
        });
        let table = match read_table(source) {
            Ok(table) => Ok(Some(table)),
            Err(Lack::Tolerated(message)) => {
                tracing::warn!("{message}");
                Ok(None)
            }
            Err(Lack::Fatal(message)) => {
                tracing::error!("{message}");
                Err(Problem::new(ProblemKind::BehaviorError, message))
            }
        };
        let is_file = source.path.is_file();
        // An error such as a lack of descriptors can pass while the file stays the same.
        let may_pass = table.is_err() && is_file && fs::File::open(&source.path).is_err();
        Self { table, stamp, is_settled: is_settled && !may_pass, started }
    }
}

/// Why a file gives no table.
enum Lack {
    /// As in Mountebank, the request goes on with its tokens unfilled.
    Tolerated(String),
    Fatal(String),
}

/// What would keep a lookup in this file from ever finding a row.
pub fn table_fault(source: &TableSource) -> Option<String> {
    read_table(source).err().map(|(Lack::Tolerated(message) | Lack::Fatal(message))| message)
}

fn read_table(source: &TableSource) -> Result<Table, Lack> {
    let (path, column) = (source.path.display(), &source.key_column);
    let tolerated = |cause| Lack::Tolerated(format!("lookup fills nothing: {cause}"));
    let fatal = |cause| Lack::Fatal(format!("lookup cannot use {path}: {cause}"));
    let bytes = read_bounded(&source.path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => tolerated(format!("there is no file {path}")),
        _ => fatal(error.to_string()),
    })?;
    Table::parse(&bytes, source).map_err(|fault| match fault {
        TableFault::Unreadable(cause) => fatal(cause),
        TableFault::NoKeyColumn => tolerated(format!("{path} has no column named {column}")),
    })
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would block for good.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_TABLE_BYTES {
        return Err(io::Error::other(format!(
            "it must be a file of {MAX_TABLE_BYTES} bytes at most"
        )));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    fs::File::open(path)?.take(MAX_TABLE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Tables {
    fn file(&self, source: &TableSource) -> Arc<File> {
        let mut files = self.0.lock();
        files.get(source).and_then(Weak::upgrade).unwrap_or_else(|| {
            files.retain(|_, file| file.strong_count() > 0);
            let file = Arc::new(File::default());
            files.insert(source.clone(), Arc::downgrade(&file));
            file
        })
    }

    /// The file as it is now, or was at some time since this call.
    pub(super) async fn fetch(
        &self,
        source: &Arc<TableSource>,
        runtime: &tokio::runtime::Handle,
    ) -> Result<Shelved, Problem> {
        let (asked, file) = (Instant::now(), self.file(source));
        let mut turn = file.clone().lock_owned().await;
        let known = turn.clone().filter(|it| it.started >= asked || it.is_current(source));
        let reading = match known {
            Some(reading) => reading,
            None => {
                let source = source.clone();
                // The turn goes along, so the work is kept even if this request is dropped.
                let read = move || turn.insert(Arc::new(Reading::make(&source))).clone();
                runtime.spawn_blocking(read).await.map_err(super::interrupted)?
            }
        };
        Ok(Shelved { source: Arc::downgrade(source), _file: file, reading, checked: asked })
    }
}

/// One shard's hold on a file.
pub(super) struct Shelved {
    /// Dead once the stub is gone. Until it is dropped, no other source can have its address.
    source: Weak<TableSource>,
    /// Keeps the file listed for the other shards.
    _file: Arc<File>,
    reading: Arc<Reading>,
    checked: Instant,
}

/// The files that one shard has at hand, by the address of their source.
#[derive(Default)]
pub(super) struct Shelf(HashMap<*const TableSource, Shelved, RandomState>);

impl Shelf {
    /// Whether the file is at hand as it is on disk.
    pub(super) fn is_current(&mut self, source: &Arc<TableSource>) -> bool {
        let Some(shelved) = self.0.get_mut(&Arc::as_ptr(source)) else { return false };
        let now = Instant::now();
        if shelved.reading.table.is_err() {
            return false;
        } else if now - shelved.checked < TABLE_CHECK_INTERVAL {
            return true;
        }
        let is_current = shelved.reading.is_current(source);
        if is_current {
            shelved.checked = now;
        }
        is_current
    }

    /// A file that cannot be used is kept too, so that it is not read again for each request.
    pub(super) fn put(&mut self, shelved: Shelved) -> Result<(), Problem> {
        let outcome = shelved.reading.table.as_ref().map(drop).map_err(Problem::clone);
        self.0.insert(shelved.source.as_ptr(), shelved);
        outcome
    }

    pub(super) fn forget_unused(&mut self) {
        self.0.retain(|_, shelved| shelved.source.strong_count() > 0);
    }
}

impl TableShelf for Shelf {
    fn table(&self, source: &Arc<TableSource>) -> Option<&Table> {
        self.0.get(&Arc::as_ptr(source))?.reading.table.as_ref().ok()?.as_ref()
    }
}
