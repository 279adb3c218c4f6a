//! The state directory: one process at a time, one format, and never a fresh start over old data.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use redb::Database;
use redb::backends::FileBackend;

use super::{Identity, tables};
use crate::limits::DISK_CACHE_BYTES;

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
                place(&log_path, &lock, |file| {
                    let backend = FileBackend::new(file);
                    let database =
                        builder().create_with_backend(backend).map_err(io::Error::other)?;
                    tables::create(&database, Identity::random())
                })?;
            }
            place(&format_path, &lock, |mut file| writeln!(file, "{FORMAT}"))?;
        }
        Err(error) => return Err(error),
    }
    let database = builder().open(&log_path).map_err(damaged)?;
    Ok((database, lock))
}

fn holds_a_database(directory: &Path) -> io::Result<bool> {
    let mut entries = fs::read_dir(directory)?.flatten();
    Ok(entries.any(|entry| entry.path().extension() == Path::new(LOG_FILE).extension()))
}

pub(super) fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(DISK_CACHE_BYTES).set_check_integrity_on_open(true);
    builder
}

/// Makes a file that, whenever the power fails, is either whole or absent.
fn place(
    path: &Path,
    directory: &File,
    fill: impl FnOnce(File) -> io::Result<()>,
) -> io::Result<()> {
    let draft = path.with_extension("new");
    let file = File::options().read(true).write(true).create(true).truncate(true).open(&draft)?;
    // The log holds private keys.
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    fill(file.try_clone()?)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    directory.sync_all()
}

pub(super) fn damaged(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!(
        "{LOG_FILE} is damaged or cannot be read ({error}); restore it, or move the directory \
         aside to start as a new node"
    ))
}
