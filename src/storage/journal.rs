//! The recorded requests of a lone node with `--datadir`.

use std::io;
use std::path::Path;

use redb::{Database, ReadableTable, TableDefinition};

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

pub struct StoredJournal {
    pub key: JournalKey,
    pub segments: Vec<Segment>,
    pub evicted: Evicted,
}

impl StoredJournal {
    pub fn last_index(&self) -> u64 {
        self.segments.last().map_or(0, Segment::last_index)
    }
}

/// New segments of one journal, and the index up to which the stored ones are no longer wanted.
pub struct JournalChange {
    pub added: StoredJournal,
    pub drop_through: u64,
}

pub struct JournalStore(Database);

impl JournalStore {
    /// Opens the store, making it if need be, and reads all of it.
    pub fn open(path: &Path) -> Result<(Self, Vec<StoredJournal>), redb::Error> {
        let database =
            Database::builder().set_cache_size(JOURNAL_STORE_CACHE_BYTES).create(path)?;
        let transaction = database.begin_write()?;
        let format =
            transaction.open_table(META)?.insert("format", FORMAT)?.map(|format| format.value());
        if let Some(format) = format.filter(|&format| format != FORMAT) {
            return Err(io::Error::other(format!(
                "it is in format {format}, and this version reads {FORMAT}"
            ))
            .into());
        }
        let mut journals = Vec::new();
        let stored = transaction.open_table(SEGMENTS)?;
        for row in transaction.open_table(EVICTED)?.iter()? {
            let (key, evicted) = row?;
            let (key, mut segments) = (key.value(), Vec::new());
            for row in stored.range((key, 0)..=(key, u64::MAX))? {
                segments.push(wire::decode(row?.1.value()).map_err(io::Error::from)?);
            }
            journals.push(StoredJournal {
                key,
                segments,
                evicted: wire::decode(evicted.value()).map_err(io::Error::from)?,
            });
        }
        drop(stored);
        transaction.commit()?;
        Ok((Self(database), journals))
    }

    /// Applies the changes and forgets the `deleted` journals, all or nothing.
    pub fn save(
        &self,
        changes: &[JournalChange],
        deleted: &[JournalKey],
    ) -> Result<(), redb::Error> {
        let transaction = self.0.begin_write()?;
        let (mut evictions, mut segments) =
            (transaction.open_table(EVICTED)?, transaction.open_table(SEGMENTS)?);
        for &key in deleted {
            evictions.remove(key)?;
            segments.retain_in((key, 0)..=(key, u64::MAX), |_, _| false)?;
        }
        for JournalChange { added, drop_through } in changes {
            segments.retain_in((added.key, 0)..=(added.key, *drop_through), |_, _| false)?;
            evictions.insert(added.key, wire::encode(&added.evicted).as_slice())?;
            for segment in &added.segments {
                segments
                    .insert((added.key, segment.last_index()), wire::encode(segment).as_slice())?;
            }
        }
        drop((evictions, segments));
        Ok(transaction.commit()?)
    }
}
