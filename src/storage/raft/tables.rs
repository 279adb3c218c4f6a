//! The layout of the redb file.

use std::io;

use bytes::Bytes;
use redb::{Database, ReadableDatabase, ReadableTable, Table, TableDefinition, WriteTransaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::log::Mirror;
use super::records::{Ballot, Position, Record};
use super::{Entry, Identity, LogId, Vote};
use crate::cluster::replication::{Intent, wire};
use crate::limits::SNAPSHOT_PIECE_BYTES;
use crate::storage::file;

/// Single values, as JSON.
const VALUES: TableDefinition<&str, &[u8]> = TableDefinition::new("values");
/// A [`Record`] by its index.
const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");
/// The pieces of the one snapshot, in order.
const SNAPSHOT: TableDefinition<u64, &[u8]> = TableDefinition::new("snapshot");
/// An [`Intent`] by its slot.
const PARKED: TableDefinition<u64, &[u8]> = TableDefinition::new("pending_intents");

const IDENTITY: &str = "identity";
const VOTE: &str = "vote";
const COMMITTED: &str = "committed";
const PURGED: &str = "purged";

/// redb rounds a value up to a power of two, so a piece leaves room for the page's own header.
const STORED_PIECE_BYTES: usize = SNAPSHOT_PIECE_BYTES - 1024;

pub enum Change {
    Identity(Identity),
    Vote(Vote),
    Committed(Option<LogId>),
    Append(Vec<Entry>),
    TruncateFrom(u64),
    PurgeThrough(LogId),
    Snapshot(Bytes),
    Park(Vec<(u64, Intent)>),
    UnparkThrough(u64),
}

pub(super) struct Contents {
    pub identity: Identity,
    pub log: Mirror,
    pub snapshot: Option<Bytes>,
    pub parked: Vec<(u64, Intent)>,
}

pub(super) fn create(database: &Database, identity: Identity) -> io::Result<()> {
    commit(database, [&Change::Identity(identity)])
}

/// Returns once all of `changes` are on disk. After a failure or a crash, all or none are.
pub(super) fn commit<'a>(
    database: &Database,
    changes: impl IntoIterator<Item = &'a Change>,
) -> io::Result<()> {
    file::commit(database, |transaction| write(transaction, changes)).map_err(io::Error::other)
}

fn write<'a>(
    transaction: &WriteTransaction,
    changes: impl IntoIterator<Item = &'a Change>,
) -> Result<(), redb::Error> {
    let mut values = transaction.open_table(VALUES)?;
    let mut log = transaction.open_table(LOG)?;
    let mut snapshot = transaction.open_table(SNAPSHOT)?;
    let mut parked = transaction.open_table(PARKED)?;
    for change in changes {
        match change {
            Change::Identity(identity) => put(&mut values, IDENTITY, identity)?,
            Change::Vote(vote) => put(&mut values, VOTE, &Ballot::from(*vote))?,
            Change::Committed(id) => put(&mut values, COMMITTED, &id.map(Position::from))?,
            Change::Append(entries) => {
                for entry in entries {
                    log.insert(entry.log_id.index, &*wire::encode(&Record::from(entry)))?;
                }
            }
            Change::TruncateFrom(index) => log.retain_in(*index.., |_, _| false)?,
            Change::PurgeThrough(id) => {
                log.retain_in(..=id.index, |_, _| false)?;
                put(&mut values, PURGED, &Position::from(*id))?;
            }
            Change::Snapshot(packed) => {
                snapshot.retain(|_, _| false)?;
                for (number, piece) in (0..).zip(packed.chunks(STORED_PIECE_BYTES)) {
                    snapshot.insert(number, piece)?;
                }
            }
            Change::Park(intents) => {
                for (slot, intent) in intents {
                    parked.insert(slot, &*wire::encode(intent))?;
                }
            }
            Change::UnparkThrough(slot) => parked.retain_in(..=*slot, |_, _| false)?,
        }
    }
    Ok(())
}

fn put(values: &mut Table<&str, &[u8]>, key: &str, value: &impl Serialize) -> redb::Result {
    values.insert(key, &*serde_json::to_vec(value).map_err(io::Error::from)?)?;
    Ok(())
}

pub(super) fn load(database: &Database) -> io::Result<Contents> {
    read(database).map_err(io::Error::other)
}

fn read(database: &Database) -> Result<Contents, redb::Error> {
    let transaction = database.begin_read()?;
    let values = transaction.open_table(VALUES)?;
    let identity = get(&values, IDENTITY)?.ok_or_else(|| io::Error::other("it has no node id"))?;
    let mut log = Mirror::default();
    log.vote = get::<Ballot>(&values, VOTE)?.map(Vote::from);
    log.committed = get::<Option<Position>>(&values, COMMITTED)?.flatten().map(LogId::from);
    log.purged = get::<Position>(&values, PURGED)?.map(LogId::from);
    for row in transaction.open_table(LOG)?.iter()? {
        log.insert(wire::decode::<Record>(row?.1.value()).map_err(io::Error::from)?.into());
    }
    let mut snapshot = Vec::new();
    for row in transaction.open_table(SNAPSHOT)?.iter()? {
        snapshot.extend_from_slice(row?.1.value());
    }
    let mut parked = Vec::new();
    for row in transaction.open_table(PARKED)?.iter()? {
        let (slot, intent) = row?;
        parked.push((slot.value(), wire::decode(intent.value()).map_err(io::Error::from)?));
    }
    Ok(Contents {
        identity,
        log,
        snapshot: (!snapshot.is_empty()).then(|| snapshot.into()),
        parked,
    })
}

fn get<T: DeserializeOwned>(
    values: &impl ReadableTable<&'static str, &'static [u8]>,
    key: &str,
) -> redb::Result<Option<T>> {
    let Some(json) = values.get(key)? else { return Ok(None) };
    Ok(Some(serde_json::from_slice(json.value()).map_err(io::Error::from)?))
}
