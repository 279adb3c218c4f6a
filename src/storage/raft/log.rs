//! The log as Raft sees it. Reads come from memory; changes go to the disk in the same order.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;

use super::records::op_bytes;
use super::{Change, Disk, Entry, LogId, Types, Vote};
use crate::limits::LOG_BATCH_BYTES;

#[derive(Debug, Default)]
pub(super) struct Mirror {
    pub vote: Option<Vote>,
    pub committed: Option<LogId>,
    pub purged: Option<LogId>,
    entries: BTreeMap<u64, Entry>,
    bytes: usize,
}

impl Mirror {
    pub fn insert(&mut self, entry: Entry) {
        self.bytes += op_bytes(&entry);
        let replaced = self.entries.insert(entry.log_id.index, entry);
        self.bytes -= replaced.as_ref().map_or(0, op_bytes);
    }

    /// Refuses a stored log that, with the snapshot at `snapshot`, does not tell the whole story.
    pub fn check(&self, snapshot: Option<LogId>) -> io::Result<()> {
        let first = self.purged.next_index();
        let has_hole = self.entries.keys().zip(first..).any(|(index, expected)| *index != expected);
        if has_hole || snapshot.next_index() < first {
            return Err(io::Error::other("entries are missing from the log"));
        }
        Ok(())
    }

    fn remove(&mut self, range: impl RangeBounds<u64>) {
        let removed = self.entries.extract_if(range, |_, _| true);
        self.bytes -= removed.map(|(_, entry)| op_bytes(&entry)).sum::<usize>();
    }

    fn last(&self) -> Option<LogId> {
        self.entries.last_key_value().map(|(_, entry)| entry.log_id).or(self.purged)
    }
}

#[derive(Clone)]
pub struct Log {
    mirror: Arc<Mutex<Mirror>>,
    disk: Disk,
}

impl Log {
    pub(super) fn new(mirror: Mirror, disk: Disk) -> Self {
        Self { mirror: Arc::new(Mutex::new(mirror)), disk }
    }

    /// The size of the ops that have not been purged.
    pub fn bytes(&self) -> usize {
        self.mirror.lock().bytes
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<Range: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: Range,
    ) -> io::Result<Vec<Entry>> {
        Ok(self.mirror.lock().entries.range(range).map(|(_, entry)| entry.clone()).collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.mirror.lock().vote)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let mirror = self.mirror.lock();
        let mut bytes = 0;
        let fitting = mirror.entries.range(start..end).take_while(|(index, entry)| {
            bytes += op_bytes(entry);
            **index == start || bytes <= LOG_BATCH_BYTES
        });
        Ok(fitting.map(|(_, entry)| entry.clone()).collect())
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let mirror = self.mirror.lock();
        Ok(LogState { last_purged_log_id: mirror.purged, last_log_id: mirror.last() })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.disk.write(Change::Vote(*vote)).await?;
        self.mirror.lock().vote = Some(*vote);
        Ok(())
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.mirror.lock().committed = committed;
        self.disk.write_lazily(Change::Committed(committed)).await
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.mirror.lock().committed)
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<Entry> = entries.into_iter().collect();
        {
            let mut mirror = self.mirror.lock();
            entries.iter().for_each(|entry| mirror.insert(entry.clone()));
        }
        self.disk.write_then(Change::Append(entries), |synced| callback.io_completed(synced)).await
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.mirror.lock().remove(last.next_index()..);
        self.disk.write(Change::TruncateFrom(last.next_index())).await
    }

    async fn purge(&mut self, through: LogId) -> io::Result<()> {
        {
            let mut mirror = self.mirror.lock();
            mirror.remove(..=through.index);
            mirror.purged = Some(through);
        }
        self.disk.write_lazily(Change::PurgeThrough(through)).await
    }
}
