//! The recorded requests of a lone node with `--datadir`.

use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use redb::{ReadableTable, TableDefinition, WriteTransaction};

use super::file::Reopening;
use crate::cluster::replication::wire;
use crate::engine::journal::{Evicted, Segment};
use crate::limits::JOURNAL_STORE_CACHE_BYTES;

pub const FILE_NAME: &str = "requests.redb";
const FORMAT: u64 = 1;

/// An imposter's port and the log index that created it.
pub type JournalKey = (u16, u64);

const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const EVICTED: TableDefinition<JournalKey, &[u8]> = TableDefinition::new("evicted");
/// By journal, and the index of the segment's last entry.
const SEGMENTS: TableDefinition<(JournalKey, u64), &[u8]> = TableDefinition::new("segments");
/// A journal's last index and its count of requests. Without a row, its entries imply them.
const TOTALS: TableDefinition<JournalKey, (u64, u64)> = TableDefinition::new("totals");

pub struct StoredJournal {
    pub key: JournalKey,
    pub segments: Vec<Segment>,
    pub evicted: Evicted,
    /// The last index given out, whose entry may have been removed since.
    pub last_index: u64,
    /// `numberOfRequests`.
    pub requests: u64,
}

/// New segments of one journal.
pub struct JournalChange {
    pub added: StoredJournal,
    /// The last indexes of the stored segments that stay. Any beyond are from a save that was
    /// reported as failed and reached the disk all the same.
    pub kept: RangeInclusive<u64>,
}

pub struct JournalStore(Reopening);

impl JournalStore {
    /// The file is made when there is first something to store.
    pub fn at(path: PathBuf) -> Self {
        Self(Reopening::at(path, JOURNAL_STORE_CACHE_BYTES))
    }

    pub fn load(&mut self) -> Result<Vec<StoredJournal>, redb::Error> {
        self.0.commit(|transaction| {
            stamp_format(transaction)?;
            let (stored, totals) =
                (transaction.open_table(SEGMENTS)?, transaction.open_table(TOTALS)?);
            let mut journals = Vec::new();
            for row in transaction.open_table(EVICTED)?.iter()? {
                let (key, evicted) = row?;
                let evicted: Evicted = wire::decode(evicted.value()).map_err(io::Error::from)?;
                let (key, mut segments) = (key.value(), Vec::<Segment>::new());
                for row in stored.range((key, 0)..=(key, u64::MAX))? {
                    segments.push(wire::decode(row?.1.value()).map_err(io::Error::from)?);
                }
                let implied = || {
                    let entries: u64 = segments.iter().map(Segment::entry_count).sum();
                    (segments.last().map_or(0, Segment::last_index), evicted.entries + entries)
                };
                let (last_index, requests) = totals.get(key)?.map_or_else(implied, |it| it.value());
                journals.push(StoredJournal { key, segments, evicted, last_index, requests });
            }
            Ok(journals)
        })
    }

    /// Applies the changes and forgets the `deleted` journals, all or nothing.
    pub fn save(
        &mut self,
        changes: &[JournalChange],
        deleted: &[JournalKey],
    ) -> Result<(), redb::Error> {
        self.0.commit(|transaction| {
            stamp_format(transaction)?;
            let mut evictions = transaction.open_table(EVICTED)?;
            let mut segments = transaction.open_table(SEGMENTS)?;
            let mut totals = transaction.open_table(TOTALS)?;
            for &key in deleted {
                evictions.remove(key)?;
                totals.remove(key)?;
                segments.retain_in((key, 0)..=(key, u64::MAX), |_, _| false)?;
            }
            for JournalChange { added, kept } in changes {
                let key = added.key;
                segments.retain_in((key, 0)..(key, *kept.start()), |_, _| false)?;
                segments.retain_in((key, kept.end() + 1)..=(key, u64::MAX), |_, _| false)?;
                evictions.insert(key, wire::encode(&added.evicted).as_slice())?;
                totals.insert(key, (added.last_index, added.requests))?;
                for segment in &added.segments {
                    segments
                        .insert((key, segment.last_index()), wire::encode(segment).as_slice())?;
                }
            }
            Ok(())
        })
    }
}

fn stamp_format(transaction: &WriteTransaction) -> Result<(), redb::Error> {
    let format = transaction.open_table(META)?.insert("format", FORMAT)?.map(|it| it.value());
    let Some(format) = format.filter(|&format| format != FORMAT) else { return Ok(()) };
    Err(io::Error::other(format!("it is in format {format}, and this version reads {FORMAT}"))
        .into())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::engine::journal::{Journal, JournalTotals};
    use crate::model::{HttpRequest, Request};
    use crate::storage::mishaps::{self, FakeDisk, Outcome, Subject};

    fn change(port: u16, new: RangeInclusive<u64>, kept: RangeInclusive<u64>) -> JournalChange {
        let mut journal = Journal::new(Arc::new(JournalTotals::after(new.start() - 1)), 1 << 20, 1);
        for index in new.clone() {
            let target = format!("/{index}/{}", "x".repeat(900));
            journal.record(&Request::Http(HttpRequest::new("GET", target)), index);
        }
        let added = StoredJournal {
            key: (port, 1),
            segments: Segment::pack(journal.snapshot().entries()),
            evicted: Evicted { entries: kept.start() - 1, ..Evicted::default() },
            last_index: *new.end(),
            requests: *new.end(),
        };
        JournalChange { added, kept }
    }

    fn first(port: u16, entries: u64) -> JournalChange {
        change(port, 1..=entries, RangeInclusive::new(1, 0))
    }

    impl Subject for JournalStore {
        const COMMITS: usize = 4;

        fn create(disk: &FakeDisk) -> Self {
            let mut store = Self(disk.file());
            store.load().unwrap();
            store
        }

        fn commit(&mut self, number: usize) -> Outcome<()> {
            Ok(match number {
                0 => self.save(&[first(80, 3), first(81, 12)], &[]),
                1 => self.save(&[change(80, 4..=9, 1..=3)], &[]),
                2 => self.save(&[change(80, 10..=11, 4..=9)], &[]),
                _ => self.save(&[first(82, 1)], &[(81, 1)]),
            }?)
        }

        fn contents(disk: &FakeDisk) -> Outcome<String> {
            let describe = |it: &StoredJournal| {
                let hash = |segment| xxhash_rust::xxh3::xxh3_64(&wire::encode::<Segment>(segment));
                let segments: Vec<_> = it.segments.iter().map(hash).collect();
                format!("{:?}", (it.key, segments, it.evicted, it.last_index, it.requests))
            };
            Ok(Self(disk.file()).load()?.iter().map(describe).collect())
        }
    }

    #[test]
    fn a_power_cut_leaves_every_finished_save_and_no_part_of_another() {
        mishaps::cut_the_power::<JournalStore>();
    }

    #[test]
    fn saving_goes_on_once_a_full_disk_has_room() {
        mishaps::fill_the_disk::<JournalStore>(true);
    }

    #[test]
    fn a_flipped_bit_is_refused_or_harmless() {
        mishaps::flip_bytes::<JournalStore>();
    }

    #[test]
    fn a_save_that_is_repeated_with_more_entries_stores_none_twice() {
        let mut store = JournalStore::create(&FakeDisk::with_empty_database());
        for change in [first(80, 3), change(80, 4..=5, 1..=3), change(80, 4..=7, 1..=3)] {
            store.save(&[change], &[]).unwrap();
        }
        let segments = store.load().unwrap().remove(0).segments;
        assert_eq!(segments.iter().map(Segment::entry_count).collect::<Vec<_>>(), [3, 4]);
    }
}
