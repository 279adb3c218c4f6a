//! The state directory: one process at a time, one format, and never a fresh start over old data.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use redb::Database;
use redb::backends::FileBackend;

use super::{Identity, tables};
use crate::limits::DISK_CACHE_BYTES;
use crate::storage::file::{self, create_in, place};

const FORMAT: &str = "1";
/// Written last when a directory is set up, so that a log which is missing beside it was lost.
const FORMAT_FILE: &str = "FORMAT";
const LOG_FILE: &str = "raft.redb";

/// The database, and the lock that keeps other processes out for as long as it is held.
pub(super) fn open(directory: &Path) -> io::Result<(Database, File)> {
    fs::create_dir_all(directory)?;
    let lock = File::open(directory)?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => {
            io::Error::other("another process is using it; give each node a directory of its own")
        }
        TryLockError::Error(error) => error,
    })?;
    let (format_path, log_path) = (directory.join(FORMAT_FILE), directory.join(LOG_FILE));
    match fs::read_to_string(&format_path) {
        Ok(format) if format.trim() == FORMAT => {}
        Ok(format) => {
            return Err(io::Error::other(format!(
                "it is in storage format `{}` and this release reads format {FORMAT}; \
                 run the release that wrote it",
                format.trim()
            )));
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            if !log_path.try_exists()? {
                if holds_a_database(directory)? {
                    return Err(damaged("it is missing, though other state is there"));
                }
                place(&log_path, |file| {
                    let database = create_in(FileBackend::new(file), DISK_CACHE_BYTES)?;
                    tables::create(&database, Identity::random())
                })?;
            }
            place(&format_path, |mut file| writeln!(file, "{FORMAT}"))?;
        }
        Err(error) => return Err(error),
    }
    let database = file::open(&log_path, DISK_CACHE_BYTES).map_err(damaged)?;
    Ok((database, lock))
}

fn holds_a_database(directory: &Path) -> io::Result<bool> {
    let mut entries = fs::read_dir(directory)?.flatten();
    Ok(entries.any(|entry| entry.path().extension() == Path::new(LOG_FILE).extension()))
}

pub(super) fn damaged(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!(
        "{LOG_FILE} is damaged or cannot be read ({error}); restore it, or move the directory \
         aside to start as a new node"
    ))
}
