//! A file in memory that notes what is done to it, and can fill up.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use redb::{BackendError, Database, StorageBackend};

use crate::storage::file::{self, Reopening};

const SECTOR_BYTES: usize = 512;
const CACHE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub enum Step {
    Write(usize, Vec<u8>),
    Resize(usize),
    Sync,
}

impl Step {
    pub fn apply(&self, bytes: &mut Vec<u8>) {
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

#[derive(Debug, Default)]
struct State {
    bytes: Vec<u8>,
    steps: Vec<Step>,
    /// How many more steps succeed.
    room: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct FakeDisk(Arc<Mutex<State>>);

impl FakeDisk {
    pub fn with_empty_database() -> Self {
        let disk = Self::holding(Vec::new());
        file::create_in(disk.clone(), CACHE_BYTES).unwrap();
        disk
    }

    pub fn holding(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Mutex::new(State { bytes, ..State::default() })))
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.lock().bytes.clone()
    }

    pub fn take_steps(&self) -> Vec<Step> {
        std::mem::take(&mut self.0.lock().steps)
    }

    pub fn set_room(&self, steps: Option<usize>) {
        self.0.lock().room = steps;
    }

    pub fn open(&self) -> Result<Database, redb::Error> {
        file::open_in(self.clone(), CACHE_BYTES)
    }

    pub(in crate::storage) fn file(&self) -> Reopening {
        let disk = self.clone();
        Reopening::new(move || disk.open())
    }

    fn take(&self, step: Step) -> Result<(), BackendError> {
        let state = &mut *self.0.lock();
        if let Some(room) = &mut state.room {
            *room = room.checked_sub(1).ok_or(io::Error::from(io::ErrorKind::StorageFull))?;
        }
        step.apply(&mut state.bytes);
        state.steps.push(step);
        Ok(())
    }
}

impl StorageBackend for FakeDisk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.lock().bytes.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let state = self.0.lock();
        let bytes = state.bytes.get(offset as usize..offset as usize + out.len());
        out.copy_from_slice(bytes.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?);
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

/// The file after a power cut, with the unsynced sectors that `survives` picks.
pub fn torn(synced: &[u8], unsynced: &[Step], mut survives: impl FnMut() -> bool) -> Vec<u8> {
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
