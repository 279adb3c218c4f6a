//! Cuts the power at every write and sync, keeping any part of what was not yet synced.

use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use redb::{BackendError, Database, StorageBackend};

use super::{entry, log_id, naming};
use crate::storage::raft::{Change, Identity, Vote, directory, tables};

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Debug)]
enum Step {
    Write(usize, Vec<u8>),
    Resize(usize),
    Sync,
}

impl Step {
    fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Write(at, data) => {
                bytes.extend_from_slice(&vec![0; (at + data.len()).saturating_sub(bytes.len())]);
                bytes[*at..at + data.len()].copy_from_slice(data);
            }
            Self::Resize(length) => {
                bytes.extend_from_slice(&vec![0; length.saturating_sub(bytes.len())]);
                bytes.truncate(*length);
            }
            Self::Sync => {}
        }
    }
}

/// A file, and everything that was done to it.
#[derive(Clone, Debug, Default)]
struct Recorder(Arc<Mutex<(Vec<u8>, Vec<Step>)>>);

impl Recorder {
    fn take(&self, step: Step) -> Result<(), BackendError> {
        let (bytes, steps) = &mut *self.0.lock();
        step.apply(bytes);
        steps.push(step);
        Ok(())
    }

    fn open(&self) -> Database {
        directory::builder().create_with_backend(self.clone()).unwrap()
    }
}

impl StorageBackend for Recorder {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.lock().0.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let file = self.0.lock();
        let bytes = file.0.get(offset as usize..offset as usize + out.len());
        out.copy_from_slice(bytes.ok_or(std::io::Error::from(std::io::ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.take(Step::Resize(length as usize))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.take(Step::Sync)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.take(Step::Write(offset as usize, data.to_vec()))
    }
}

fn contents(database: &Database) -> String {
    let found = tables::load(database).unwrap();
    let snapshot = found.snapshot.map(|bytes| xxhash_rust::xxh3::xxh3_64(&bytes));
    format!("{:?}", (found.identity, found.log, snapshot, found.parked))
}

#[test]
fn after_any_power_cut_the_store_holds_every_synced_group_and_no_part_of_another() {
    let groups = [
        vec![
            Change::Vote(Vote::new(1, 1)),
            Change::Park(vec![(1, naming(1, "a")), (2, naming(2, "b"))]),
        ],
        vec![Change::Append((0..4).map(|index| entry(index, &"x".repeat(3000))).collect())],
        vec![Change::TruncateFrom(3), Change::Committed(Some(log_id(2))), Change::UnparkThrough(1)],
        vec![Change::Snapshot(vec![7; 20_000].into())],
        vec![Change::PurgeThrough(log_id(1)), Change::Append(vec![entry(3, "again")])],
        vec![Change::Snapshot(vec![8; 9_000].into())],
    ];
    let recorder = Recorder::default();
    let database = recorder.open();
    tables::create(&database, Identity::random()).unwrap();
    let mut synced =
        std::mem::take(&mut recorder.0.lock().1).iter().fold(Vec::new(), |mut bytes, step| {
            step.apply(&mut bytes);
            bytes
        });
    let mut random = SmallRng::seed_from_u64(1);
    let (mut unsynced, mut outcomes) = (Vec::new(), [0, 0]);
    for (number, group) in groups.iter().enumerate() {
        let before = contents(&database);
        tables::commit(&database, group).unwrap();
        let (after, steps) = (contents(&database), std::mem::take(&mut recorder.0.lock().1));
        for (done, step) in steps.iter().enumerate() {
            unsynced.push(step.clone());
            if matches!(step, Step::Sync) {
                unsynced.drain(..).for_each(|step| step.apply(&mut synced));
            }
            for survival in [0.0, 0.5, 0.95, 1.0] {
                let image = torn(&synced, &unsynced, || random.random_bool(survival));
                let found = contents(&Recorder(Arc::new(Mutex::new((image, Vec::new())))).open());
                let is_acknowledged = done + 1 == steps.len();
                let place = format!("group {number}, step {done}, survival {survival}");
                assert!(found == after || (found == before && !is_acknowledged), "{place}");
                outcomes[usize::from(found == after)] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|count| *count >= groups.len()), "{outcomes:?}");
}

fn torn(synced: &[u8], unsynced: &[Step], mut survives: impl FnMut() -> bool) -> Vec<u8> {
    let mut image = synced.to_vec();
    for step in unsynced {
        let Step::Write(at, data) = step else {
            survives().then(|| step.apply(&mut image));
            continue;
        };
        for (number, sector) in data.chunks(SECTOR_BYTES).enumerate().filter(|_| survives()) {
            Step::Write(at + number * SECTOR_BYTES, sector.to_vec()).apply(&mut image);
        }
    }
    image
}
