use redb::Database;

use super::{entry, log_id, naming};
use crate::storage::mishaps::{self, FakeDisk, Outcome, Subject};
use crate::storage::raft::{Change, Identity, Vote, tables};

struct Tables(Database);

impl Subject for Tables {
    const COMMITS: usize = 6;

    fn create(disk: &FakeDisk) -> Self {
        let database = disk.open().unwrap();
        tables::create(&database, Identity { node: 1, ..Identity::random() }).unwrap();
        Self(database)
    }

    fn commit(&mut self, number: usize) -> Outcome<()> {
        let group = match number {
            0 => vec![
                Change::Vote(Vote::new(1, 1)),
                Change::Park(vec![(1, naming(1, "a")), (2, naming(2, "b"))]),
            ],
            1 => {
                vec![Change::Append((0..4).map(|index| entry(index, &"x".repeat(3000))).collect())]
            }
            2 => vec![
                Change::TruncateFrom(3),
                Change::Committed(Some(log_id(2))),
                Change::UnparkThrough(1),
            ],
            3 => vec![Change::Snapshot(vec![7; 20_000].into())],
            4 => vec![Change::PurgeThrough(log_id(1)), Change::Append(vec![entry(3, "again")])],
            _ => vec![Change::Snapshot(vec![8; 9_000].into())],
        };
        Ok(tables::commit(&self.0, &group)?)
    }

    fn contents(disk: &FakeDisk) -> Outcome<String> {
        let found = tables::load(&disk.open()?)?;
        let snapshot = found.snapshot.map(|bytes| xxhash_rust::xxh3::xxh3_64(&bytes));
        Ok(format!("{:?}", (found.identity, found.log, snapshot, found.parked)))
    }
}

#[test]
fn a_power_cut_leaves_every_synced_group_and_no_part_of_another() {
    mishaps::cut_the_power::<Tables>();
}

#[test]
fn a_full_disk_leaves_every_synced_group_and_no_part_of_another() {
    mishaps::fill_the_disk::<Tables>(false);
}

#[test]
fn a_flipped_bit_is_refused_or_harmless() {
    mishaps::flip_bytes::<Tables>();
}
