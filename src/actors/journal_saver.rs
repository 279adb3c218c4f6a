//! Stores a lone node's recorded requests under `--datadir`, shortly behind the shards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::shard::{Shard, Shards};
use crate::engine::journal::{JournalSnapshot, Segment};
use crate::limits::JOURNAL_SAVE_INTERVAL;
use crate::model::cluster_settings::state_dir;
use crate::model::{Problem, ProblemKind, Settings};
use crate::storage::journal::{FILE_NAME, JournalChange, JournalKey, JournalStore, StoredJournal};

/// The last index given out, and how often entries have been removed on purpose.
type Version = (u64, u64);

pub struct JournalSaver {
    path: PathBuf,
    store: JournalStore,
    is_failing: bool,
    saved: BTreeMap<JournalKey, Version>,
}

struct Changed {
    key: JournalKey,
    removals: u64,
    snapshot: JournalSnapshot,
    requests: u64,
}

/// A saver at work.
pub struct Saving {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Saving {
    /// Stores what is left.
    pub async fn finish(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}

fn failure(path: &Path, error: &redb::Error) -> String {
    format!("cannot use the recorded requests in {}: {error}", path.display())
}

impl JournalSaver {
    /// No saver is needed in a fleet or without `--datadir`.
    pub fn open(settings: &Settings) -> Result<(Option<Self>, Vec<StoredJournal>), Problem> {
        let Some(folder) = state_dir(settings).filter(|_| settings.cluster.is_none()) else {
            return Ok((None, Vec::new()));
        };
        let path = folder.join(FILE_NAME);
        let mut store = JournalStore::at(path.clone());
        let loaded = if path.exists() { store.load() } else { Ok(Vec::new()) };
        let journals = loaded.map_err(|error| {
            let remedy = "move that file away to start without them";
            Problem::new(ProblemKind::Internal, format!("{}; {remedy}", failure(&path, &error)))
        })?;
        let saved = journals.iter().map(|stored| (stored.key, (stored.last_index, 0))).collect();
        Ok((Some(Self { path, store, is_failing: false, saved }), journals))
    }

    pub fn start(mut self, shards: Shards) -> Saving {
        let (stop, mut stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            let mut is_last = false;
            while !is_last {
                is_last = tokio::time::timeout(JOURNAL_SAVE_INTERVAL, &mut stopped).await.is_ok();
                self = self.save_changes(&shards).await;
            }
        });
        Saving { stop, task }
    }

    async fn save_changes(mut self, shards: &Shards) -> Self {
        let mut current: BTreeMap<JournalKey, Version> = BTreeMap::new();
        for (key, (last_index, removals)) in shards.inspect(versions).await.into_iter().flatten() {
            let version = current.entry(key).or_default();
            *version = (version.0.max(last_index), version.1 + removals);
        }
        let mut changed = Vec::new();
        for (&key, &version) in &current {
            if self.saved.get(&key).copied().unwrap_or_default() != version {
                let snapshot = shards.journal(key.0).await;
                // Counted second, so that a count which is ahead of its entries is stored again.
                let requests = shards.count_of(key.0).await;
                changed.push(Changed { key, removals: version.1, snapshot, requests });
            }
        }
        let deleted: Vec<_> =
            self.saved.keys().copied().filter(|key| !current.contains_key(key)).collect();
        if changed.is_empty() && deleted.is_empty() {
            return self;
        }
        let save = move || {
            let result = self.write(&changed, &deleted);
            match (std::mem::replace(&mut self.is_failing, result.is_err()), result) {
                (false, Err(error)) => tracing::error!(
                    "{}; recent ones are only in memory",
                    failure(&self.path, &error)
                ),
                (true, Ok(())) => tracing::info!("recorded requests are being saved again"),
                _ => {}
            }
            self
        };
        tokio::task::spawn_blocking(save).await.expect("saving does not panic")
    }

    fn write(&mut self, changed: &[Changed], deleted: &[JournalKey]) -> Result<(), redb::Error> {
        let change = |Changed { key, removals, snapshot, requests }: &Changed| {
            let appended_to = self.saved.get(key).filter(|saved| saved.1 == *removals);
            let after = appended_to.map_or(0, |saved| saved.0);
            let added = StoredJournal {
                key: *key,
                segments: Segment::pack(snapshot.entries_after(after)),
                evicted: snapshot.evicted,
                last_index: snapshot.last_index,
                requests: *requests,
            };
            JournalChange { added, kept: snapshot.evicted.last_index + 1..=after }
        };
        let changes: Vec<_> = changed.iter().map(change).collect();
        self.store.save(&changes, deleted)?;
        self.saved.retain(|key, _| !deleted.contains(key));
        self.saved.extend(changed.iter().map(|it| (it.key, (it.snapshot.last_index, it.removals))));
        Ok(())
    }
}

fn versions(shard: &Shard) -> Vec<(JournalKey, Version)> {
    let recording = shard.all_served().into_iter().filter(|served| served.records);
    recording
        .map(|served| {
            ((served.config.port, served.config.created), served.ledger.borrow().journal.version())
        })
        .collect()
}
