//! One number that stands for a position in the journal of every member.
//!
//! Members number their entries separately, and their clocks differ. So the node that is asked
//! mints a cursor, and each member remembers how far its own journal went when it was read under
//! that cursor: a reader that polls any node sees each entry exactly once. A cursor is also a time
//! in microseconds, which a member that does not remember it falls back on.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::local::Target;
use crate::limits::REMEMBERED_CURSORS;

#[derive(Default)]
pub struct Cursors {
    last_minted: AtomicU64,
    positions: Mutex<VecDeque<(Target, u64, u64)>>,
}

impl Cursors {
    pub(super) fn mint(&self) -> u64 {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_micros() as u64);
        self.last_minted.fetch_max(now, Relaxed);
        self.last_minted.fetch_add(1, Relaxed)
    }

    pub(super) fn remember(&self, target: Target, cursor: u64, last_index: u64) {
        let mut positions = self.positions.lock();
        if positions.len() == REMEMBERED_CURSORS {
            positions.pop_front();
        }
        positions.push_back((target, cursor, last_index));
    }

    /// The last index that this member had given out when it was read under `cursor`.
    pub(super) fn recall(&self, target: Target, cursor: u64) -> Option<u64> {
        let positions = self.positions.lock();
        let found = positions.iter().rfind(|known| (known.0, known.1) == (target, cursor));
        found.map(|known| known.2)
    }
}
