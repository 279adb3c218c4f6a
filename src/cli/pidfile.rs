//! The pidfile. A running server holds a lock on it, which tells it from a stale one whose number
//! now belongs to some other process, and tells `stop` when the server has gone.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::files::{self, StagedFile};
use crate::limits;
use crate::model::Problem;

/// Removes the file when dropped.
pub(super) struct Pidfile {
    path: PathBuf,
    staged: StagedFile,
}

impl Pidfile {
    /// Proves that the file can be written, without yet letting anyone see it.
    pub fn prepare(path: &Path) -> Result<Self, Problem> {
        if let Ok(earlier) = File::open(path)
            && earlier.metadata().is_ok_and(|found| found.is_file())
            && matches!(earlier.try_lock_shared(), Err(TryLockError::WouldBlock))
        {
            tracing::warn!(
                "another server uses {}, and `stop` will no longer find it; give each its own --pidfile",
                path.display()
            );
        }
        let staged = StagedFile::write(path, &std::process::id().to_string())?;
        if staged.file.metadata().is_ok_and(|written| written.is_file()) {
            staged.file.try_lock().map_err(|error| files::failure("lock", path, error))?;
        }
        Ok(Self { path: path.to_owned(), staged })
    }

    pub fn publish(&mut self) -> Result<(), Problem> {
        self.staged.publish()
    }
}

impl Drop for Pidfile {
    fn drop(&mut self) {
        remove_if_same(&self.path, &self.staged.file);
    }
}

/// A later server may have put its own file at this path, and that one must stay.
fn remove_if_same(path: &Path, file: &File) {
    let identity = |found: fs::Metadata| found.is_file().then(|| (found.dev(), found.ino()));
    let named = path.symlink_metadata().ok().and_then(identity);
    if named.is_some() && named == file.metadata().ok().and_then(identity) {
        let _ = fs::remove_file(path);
    }
}

/// Stops the server that holds `path`, if there is one, and waits until it has closed its ports.
pub(super) fn stop(path: &Path) -> Result<(), Problem> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened.map_err(|error| files::failure("read", path, error))?,
    };
    match file.try_lock_shared() {
        Ok(()) => {
            if let Some(pid) = pid_in(&file).filter(|pid| test_kill_process(*pid).is_ok()) {
                // It may be Mountebank itself, whose own `stop` still needs the file.
                let (pid, path) = (pid.as_raw_nonzero(), path.display());
                eprintln!(
                    "warn: process {pid} in {path} is not a Fissure server; it is left running"
                );
                return Ok(());
            }
        }
        Err(TryLockError::WouldBlock) => {
            terminate(&file).map_err(|error| files::failure("stop the server in", path, error))?;
        }
        Err(TryLockError::Error(error)) => return Err(files::failure("lock", path, error)),
    }
    remove_if_same(path, &file);
    Ok(())
}

fn pid_in(file: &File) -> Option<Pid> {
    let number = files::text_from(file).ok()?.trim().parse().ok();
    Pid::from_raw(number.filter(|number| *number > 0)?)
}

fn terminate(file: &File) -> io::Result<()> {
    let pid = pid_in(file).ok_or_else(|| io::Error::other("it holds no process id"))?;
    kill_process(pid, Signal::TERM)?;

    // A lock cannot be waited for with a deadline, so a thread waits and this one times it.
    let (released, release) = flume::bounded(1);
    let file = file.try_clone()?;
    std::thread::spawn(move || released.send(file.lock_shared()));
    release.recv_timeout(limits::STOP_WAIT).unwrap_or_else(|_| {
        let (pid, seconds) = (pid.as_raw_nonzero(), limits::STOP_WAIT.as_secs());
        Err(io::Error::other(format!(
            "process {pid} is still draining after {seconds} s; signal it again to end it at once"
        )))
    })
}
