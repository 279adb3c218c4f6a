//! The thread that writes the redb file. Changes land in the order given, many to one sync.

use std::fs::File;
use std::io;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Instant;

use parking_lot::Mutex;
use redb::Database;
use tokio::sync::oneshot;

use super::tables::{self, Change};
use crate::limits::{DISK_LAZY_DELAY, DISK_MAILBOX};

type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

enum Job {
    /// Without anyone to tell, it waits a little for company.
    Write(Change, Option<Done>),
    Close,
}

struct Writer {
    mailbox: flume::Sender<Job>,
    thread: Mutex<Option<JoinHandle<()>>>,
    failure: Arc<OnceLock<String>>,
}

/// On a node without a state directory, every change succeeds at once and is kept nowhere.
#[derive(Clone)]
pub struct Disk(Option<Arc<Writer>>);

impl Disk {
    pub(super) fn absent() -> Self {
        Self(None)
    }

    pub(super) fn start(database: Database, lock: Option<File>) -> io::Result<Self> {
        let (mailbox, jobs) = flume::bounded(DISK_MAILBOX);
        let failure = Arc::new(OnceLock::new());
        let thread = std::thread::Builder::new().name("log-disk".into()).spawn({
            let failure = failure.clone();
            move || {
                write_in_groups(&database, &jobs, &failure);
                drop((database, lock));
            }
        })?;
        Ok(Self(Some(Arc::new(Writer { mailbox, thread: Mutex::new(Some(thread)), failure }))))
    }

    pub fn is_present(&self) -> bool {
        self.0.is_some()
    }

    /// Why nothing more can be written.
    pub fn failure(&self) -> Option<&str> {
        self.0.as_ref()?.failure.get().map(String::as_str)
    }

    /// Returns once `change` is synced.
    pub async fn write(&self, change: Change) -> io::Result<()> {
        let (done, synced) = oneshot::channel();
        self.write_then(change, move |result| drop(done.send(result))).await?;
        synced.await.map_err(|_| closed())?
    }

    /// Returns once `change` is queued, and calls `done` once it is synced.
    pub async fn write_then(
        &self,
        change: Change,
        done: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        self.queue(change, Some(Box::new(done))).await
    }

    /// For a change whose loss in a crash costs only repeated work.
    pub async fn write_lazily(&self, change: Change) -> io::Result<()> {
        self.queue(change, None).await
    }

    async fn queue(&self, change: Change, done: Option<Done>) -> io::Result<()> {
        let Some(writer) = &self.0 else {
            done.into_iter().for_each(|done| done(Ok(())));
            return Ok(());
        };
        writer.mailbox.send_async(Job::Write(change, done)).await.map_err(|_| closed())
    }

    /// Writes what is queued, then releases the file and the directory.
    pub async fn close(&self) {
        let Some(writer) = &self.0 else { return };
        writer.mailbox.send_async(Job::Close).await.ok();
        let thread = writer.thread.lock().take();
        if let Some(thread) = thread {
            tokio::task::spawn_blocking(move || thread.join()).await.ok();
        }
    }
}

fn closed() -> io::Error {
    io::Error::other("the state directory is closed")
}

fn write_in_groups(database: &Database, jobs: &flume::Receiver<Job>, failure: &OnceLock<String>) {
    let mut is_open = true;
    while is_open {
        let (mut changes, mut waiting) = (Vec::new(), Vec::new());
        let mut next = Some(jobs.recv().unwrap_or(Job::Close));
        let lazy_deadline = Instant::now() + DISK_LAZY_DELAY;
        while let Some(job) = next {
            let Job::Write(change, done) = job else {
                is_open = false;
                break;
            };
            changes.push(change);
            waiting.extend(done);
            next = match (changes.len() < DISK_MAILBOX, waiting.is_empty()) {
                (true, true) => jobs.recv_deadline(lazy_deadline).ok(),
                (true, false) => jobs.try_recv().ok(),
                (false, _) => None,
            };
        }
        // After a failure nothing more is written: a later change could leave a hole in the log.
        if failure.get().is_none()
            && !changes.is_empty()
            && let Err(error) = tables::commit(database, &changes)
        {
            failure.get_or_init(|| error.to_string());
        }
        for done in waiting {
            done(failure.get().map_or(Ok(()), |reason| Err(io::Error::other(reason.clone()))));
        }
    }
}
