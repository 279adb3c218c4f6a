//! Checks that counters behave as they would on one single-threaded server.

use std::collections::BTreeSet;

pub const FLOWS: usize = 4;

/// A step that was taken, with what was known when it began.
#[derive(Debug)]
pub struct Observation {
    pub flow: usize,
    pub is_increment: bool,
    pub value: i64,
    pub floor: i64,
    pub began_after_healing: bool,
}

#[derive(Default)]
pub struct History {
    /// The greatest value that any client has been shown.
    shown: [i64; FLOWS],
    increments: BTreeSet<(usize, i64)>,
    taken: [i64; FLOWS],
    answered: usize,
    answered_since_healing: [bool; FLOWS],
}

impl History {
    pub fn floor(&self, flow: usize) -> i64 {
        self.shown[flow]
    }

    /// An increment was made. Its client may never hear of it.
    pub fn note_increment(&mut self, flow: usize) {
        self.taken[flow] += 1;
    }

    pub fn note_answer(&mut self, seen: &Observation) -> Result<(), String> {
        if seen.value - i64::from(seen.is_increment) < seen.floor {
            return Err(format!("a stale answer: {seen:?}"));
        }
        if seen.is_increment && !self.increments.insert((seen.flow, seen.value)) {
            return Err(format!("two increments got the same sum: {seen:?}"));
        }
        if seen.value > self.taken[seen.flow] {
            return Err(format!("an increment counted twice: {seen:?}"));
        }
        self.shown[seen.flow] = self.shown[seen.flow].max(seen.value);
        self.answered += 1;
        self.answered_since_healing[seen.flow] |= seen.began_after_healing;
        Ok(())
    }

    pub fn answered(&self) -> usize {
        self.answered
    }

    pub fn has_answered_since_healing(&self) -> bool {
        self.answered_since_healing == [true; FLOWS]
    }
}
