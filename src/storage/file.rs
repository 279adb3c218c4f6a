//! How every redb file is made, opened and committed to, so that none loses a commit in silence.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use redb::backends::FileBackend;
use redb::{Database, StorageBackend, WriteTransaction};

use super::header;

fn builder(cache_bytes: usize) -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(cache_bytes).set_check_integrity_on_open(true);
    builder
}

/// Opens a database that must exist, and checks all of it.
pub(super) fn open(path: &Path, cache_bytes: usize) -> Result<Database, redb::Error> {
    open_in(FileBackend::new(File::options().read(true).write(true).open(path)?), cache_bytes)
}

pub(super) fn open_in(
    file: impl StorageBackend,
    cache_bytes: usize,
) -> Result<Database, redb::Error> {
    header::prefer_newer_commit(&file)?;
    Ok(builder(cache_bytes).create_with_backend(file)?)
}

/// Returns once all that `fill` wrote is on disk. After a failure or a crash, all or none of it is.
pub(super) fn commit<T>(
    database: &Database,
    fill: impl FnOnce(&WriteTransaction) -> Result<T, redb::Error>,
) -> Result<T, redb::Error> {
    let mut transaction = database.begin_write()?;
    // With one phase, redb takes damage to the last commit for a torn write and silently goes
    // back to the one before, which would forget something that was acknowledged.
    transaction.set_two_phase_commit(true);
    let result = fill(&transaction)?;
    transaction.commit()?;
    Ok(result)
}

/// Makes a file that, whenever the power fails, is either whole or absent.
pub(super) fn place(path: &Path, fill: impl FnOnce(File) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_extension("new");
    let file = File::options().read(true).write(true).create(true).truncate(true).open(&draft)?;
    // Imposters hold private keys, and requests and flows hold tokens.
    file.set_permissions(PermissionsExt::from_mode(0o600))?;
    fill(file.try_clone()?)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    sync_name(path)
}

/// Makes it last that `path` was made or removed.
pub(super) fn sync_name(path: &Path) -> io::Result<()> {
    File::open(path.with_file_name("."))?.sync_all()
}

pub(super) fn create_in(file: impl StorageBackend, cache_bytes: usize) -> io::Result<Database> {
    builder(cache_bytes).create_with_backend(file).map_err(io::Error::other)
}

/// A database that outlives a full disk. redb refuses every write after a failed one, so the file
/// is closed then, and opened again for the next.
pub(super) struct Reopening {
    open: Box<dyn Fn() -> Result<Database, redb::Error> + Send>,
    database: Option<Database>,
}

impl Reopening {
    pub fn new(open: impl Fn() -> Result<Database, redb::Error> + Send + 'static) -> Self {
        Self { open: Box::new(open), database: None }
    }

    /// The file is made at first use if it is absent.
    pub fn at(path: PathBuf, cache_bytes: usize) -> Self {
        Self::new(move || {
            if !path.try_exists()? {
                place(&path, |file| create_in(FileBackend::new(file), cache_bytes).map(drop))?;
            }
            open(&path, cache_bytes)
        })
    }

    pub fn with<T>(
        &mut self,
        act: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T, redb::Error> {
        let database = self.database.take().map_or_else(&self.open, Ok)?;
        let result = act(&database)?;
        self.database = Some(database);
        Ok(result)
    }

    pub fn commit<T>(
        &mut self,
        fill: impl FnOnce(&WriteTransaction) -> Result<T, redb::Error>,
    ) -> Result<T, redb::Error> {
        self.with(|database| commit(database, fill))
    }
}
