//! An imposter's recorded requests, in order across shards and bounded in bytes.

mod segment;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use self::segment::Slot;
pub use self::segment::{Entry, Outcome, Recorded, Segment, timestamp};
use crate::limits::JOURNAL_SEGMENT_BYTES;
use crate::model::Request;

/// What the shards of a node share of one imposter's journal.
#[derive(Debug, Default)]
pub struct JournalTotals {
    last_index: CachePadded<AtomicU64>,
    bytes: AtomicUsize,
}

impl JournalTotals {
    /// For a journal whose next entry comes after `index`.
    pub fn after(index: u64) -> Self {
        Self { last_index: AtomicU64::new(index).into(), bytes: AtomicUsize::new(0) }
    }
}

/// One shard's part of an imposter's journal.
///
/// The shards share one bound. While the total is over it, each drops its own oldest segments,
/// down to an equal share; so one busy shard can use all of it, and none can be starved.
#[derive(Debug)]
pub struct Journal {
    totals: Arc<JournalTotals>,
    max_bytes: usize,
    share: usize,
    sealed: VecDeque<Arc<Segment>>,
    sealed_bytes: usize,
    open: Segment,
    evicted: Evicted,
    removals: u64,
}

/// What the size bound has dropped since the journal was last cleared.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    serde::Serialize,
    serde::Deserialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
pub struct Evicted {
    pub entries: u64,
    /// The index and time of the newest entry dropped.
    pub last_index: u64,
    pub last_unix_micros: u64,
}

impl Evicted {
    fn and(self, other: Self) -> Self {
        Self {
            entries: self.entries + other.entries,
            last_index: self.last_index.max(other.last_index),
            last_unix_micros: self.last_unix_micros.max(other.last_unix_micros),
        }
    }
}

impl Journal {
    pub fn new(totals: Arc<JournalTotals>, max_bytes: usize, shards: usize) -> Self {
        Self {
            totals,
            max_bytes,
            share: max_bytes / shards,
            sealed: VecDeque::new(),
            sealed_bytes: 0,
            open: Segment::default(),
            evicted: Evicted::default(),
            removals: 0,
        }
    }

    pub fn record(&mut self, request: &Request<'_>, unix_micros: u64) -> Entry<'_> {
        let fields;
        let (peer, mut parts) = match request {
            Request::Http(http) => (
                Some(http.peer),
                [http.method.as_bytes(), http.target.as_bytes(), &http.header_block, &http.body],
            ),
            Request::Fields(map) => {
                fields = serde_json::to_vec(map).unwrap_or_default();
                (None, [&[][..], &[], &[], &fields])
            }
        };
        let body_omitted = parts[3].len() > self.max_bytes.min(u32::MAX as usize / 2);
        if body_omitted {
            parts[3] = &[];
        }
        let size = parts.iter().map(|part| part.len()).sum::<usize>();
        if self.open.size() + size > JOURNAL_SEGMENT_BYTES.min(self.share / 4) {
            self.seal(size);
        }
        let index = self.totals.last_index.fetch_add(1, Relaxed) + 1;
        let slot = Slot {
            index,
            unix_micros,
            peer,
            outcome: Outcome::default(),
            body_omitted,
            bounds: [0; 5],
        };
        self.open.push(slot, parts)
    }

    /// Closes the open segment and makes room for `incoming` bytes more.
    fn seal(&mut self, incoming: usize) {
        if !self.open.slots.is_empty() {
            // A clone is exactly as large as its contents, and leaves the warm buffer in use.
            self.push_sealed(self.open.clone());
            self.open.slots.clear();
            self.open.bytes.clear();
            self.open.bytes.shrink_to(JOURNAL_SEGMENT_BYTES);
        }
        while self.totals.bytes.load(Relaxed) + incoming > self.max_bytes
            && self.sealed_bytes + incoming > self.share
            && let Some(oldest) = self.pop_sealed()
        {
            let newest = oldest.slots[oldest.slots.len() - 1];
            self.evicted = Evicted {
                entries: self.evicted.entries + oldest.entry_count(),
                last_index: newest.index,
                last_unix_micros: newest.unix_micros,
            };
        }
    }

    fn push_sealed(&mut self, segment: Segment) {
        self.totals.bytes.fetch_add(segment.size(), Relaxed);
        self.sealed_bytes += segment.size();
        self.sealed.push_back(Arc::new(segment));
    }

    fn pop_sealed(&mut self) -> Option<Arc<Segment>> {
        let segment = self.sealed.pop_front()?;
        self.totals.bytes.fetch_sub(segment.size(), Relaxed);
        self.sealed_bytes -= segment.size();
        Some(segment)
    }

    /// Notes how the entry `index` ended, if it is still here.
    pub fn complete(&mut self, index: u64, outcome: Outcome) {
        let holds =
            |segment: &Segment| segment.slots.first().is_some_and(|first| first.index <= index);
        let segment = if holds(&self.open) {
            Some(&mut self.open)
        } else {
            self.sealed.iter_mut().rev().find(|segment| holds(segment)).map(Arc::make_mut)
        };
        let slots = segment.into_iter().flat_map(|segment| segment.slots.iter_mut().rev());
        if let Some(slot) =
            slots.take_while(|slot| slot.index >= index).find(|slot| slot.index == index)
        {
            slot.outcome = outcome;
        }
    }

    pub fn clear(&mut self) {
        while self.pop_sealed().is_some() {}
        self.open = Segment::default();
        self.evicted = Evicted::default();
        self.removals += 1;
    }

    /// Removes the entries that `unwanted` accepts.
    pub fn remove(&mut self, unwanted: impl Fn(&Entry<'_>) -> bool) {
        self.seal(0);
        for _ in 0..self.sealed.len() {
            let Some(segment) = self.pop_sealed() else { break };
            let kept = Segment::pack(segment.entries().filter(|entry| !unwanted(entry)));
            kept.into_iter().for_each(|kept| self.push_sealed(kept));
        }
        self.removals += 1;
    }

    /// Takes back what was stored before a restart. It must come before any new entry.
    pub fn restore(&mut self, segments: Vec<Segment>, evicted: Evicted) {
        self.evicted = evicted;
        for segment in segments {
            self.totals.last_index.fetch_max(segment.last_index(), Relaxed);
            self.push_sealed(segment);
        }
    }

    /// Adds segments from [`Segment::pack_by_time`], and evicts the oldest of all beyond the bound.
    pub fn inherit(&mut self, segments: Vec<Segment>, evicted: Evicted) {
        self.restore(segments, self.evicted.and(evicted));
        self.sealed.make_contiguous().sort_by_key(|segment| segment.last_index());
        self.seal(0);
    }

    /// Changes whenever the journal does, on any shard for an entry and on this one for a removal.
    pub fn version(&self) -> (u64, u64) {
        (self.totals.last_index.load(Relaxed), self.removals)
    }

    /// Shares the sealed segments, so that it costs a shard little however full the journal is.
    pub fn snapshot(&self) -> JournalSnapshot {
        let mut segments: Vec<_> = self.sealed.iter().cloned().collect();
        segments.push(Arc::new(self.open.clone()));
        JournalSnapshot {
            segments,
            last_index: self.totals.last_index.load(Relaxed),
            evicted: self.evicted,
        }
    }
}

/// A journal at one moment, which any thread can read.
#[derive(Clone, Debug, Default)]
pub struct JournalSnapshot {
    segments: Vec<Arc<Segment>>,
    /// Every entry up to this index that has not been evicted or removed is in the snapshot.
    pub last_index: u64,
    pub evicted: Evicted,
}

impl JournalSnapshot {
    /// Joins the shards' snapshots as of the earliest. A shard appends an entry in the same step
    /// that numbers it, so the later snapshots lack none up to that point.
    pub fn merge(shards: Vec<JournalSnapshot>) -> Self {
        let last_index = shards.iter().map(|shard| shard.last_index).min().unwrap_or(0);
        let mut merged = Self { last_index, ..Self::default() };
        for shard in shards {
            merged.segments.extend(shard.segments);
            merged.evicted = merged.evicted.and(shard.evicted);
        }
        merged
    }

    /// The entries, oldest first.
    pub fn entries(&self) -> Vec<Entry<'_>> {
        self.entries_after(0)
    }

    pub fn entries_after(&self, index: u64) -> Vec<Entry<'_>> {
        let newer = self.segments.iter().filter(|segment| segment.last_index() > index);
        let wanted = |entry: &Entry<'_>| index < entry.index() && entry.index() <= self.last_index;
        let mut entries: Vec<_> =
            newer.flat_map(|segment| segment.entries()).filter(wanted).collect();
        entries.sort_by_key(Entry::index);
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::HttpRequest;

    fn record(journal: &mut Journal, target: String) -> u64 {
        journal.record(&Request::Http(HttpRequest::new("GET", target)), 0).index()
    }

    fn paths(snapshot: &JournalSnapshot) -> Vec<String> {
        snapshot
            .entries()
            .iter()
            .map(|entry| entry.request().to_json()["path"].as_str().unwrap().to_owned())
            .collect()
    }

    #[test]
    fn shards_merge_in_arrival_order() {
        let totals = Arc::new(JournalTotals::default());
        let mut shards = [0, 1].map(|_| Journal::new(totals.clone(), 1 << 20, 2));
        for (number, shard) in [0, 1, 1, 0].into_iter().enumerate() {
            record(&mut shards[shard], format!("/{number}"));
        }
        let merged = JournalSnapshot::merge(shards.iter().map(Journal::snapshot).collect());
        assert_eq!(paths(&merged), ["/0", "/1", "/2", "/3"]);
    }

    #[test]
    fn a_full_journal_keeps_the_newest_and_counts_the_rest() {
        let mut journal = Journal::new(Arc::default(), 10_000, 1);
        (1..=1_000).for_each(|number| _ = record(&mut journal, format!("/{number}")));
        let snapshot = journal.snapshot();
        let kept = paths(&snapshot);
        assert!((50..200).contains(&kept.len()), "{}", kept.len());
        assert_eq!(kept.last().unwrap(), "/1000");
        assert_eq!(snapshot.evicted.entries + kept.len() as u64, 1_000);
        assert_eq!(snapshot.evicted.last_index + 1, snapshot.entries()[0].index());
    }

    #[test]
    fn outcomes_reach_sealed_entries_and_survive_removals() {
        let mut journal = Journal::new(Arc::default(), 10_000, 1);
        (1..=60).for_each(|number| _ = record(&mut journal, format!("/{number}")));
        let outcome = Outcome { status: Some(201), latency_micros: 7, stub: Some(3) };
        journal.complete(2, outcome);
        journal.remove(|entry| entry.index() != 2);
        let snapshot = journal.snapshot();
        assert_eq!(paths(&snapshot), ["/2"]);
        assert_eq!(snapshot.entries()[0].outcome(), outcome);
        assert_eq!(record(&mut journal, "/next".into()), 61);
    }
}
