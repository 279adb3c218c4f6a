//! What one imposter has served: kept by each shard, and added up when read.

use std::time::Duration;

use foldhash::HashMap;
use hdrhistogram::Histogram;

use crate::limits::{MAX_TRACKED_TIME, TRACKED_MISS_BYTES, TRACKED_MISSES};
use crate::model::{Reply, Request};

/// Any other method counts as the last, so that clients cannot grow the set.
pub const METHODS: [&str; 8] =
    ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "OTHER"];

/// A request's place in [`METHODS`].
pub fn method_number(request: &Request<'_>) -> u8 {
    let known =
        request.http().and_then(|http| METHODS.iter().position(|name| *name == http.method));
    known.unwrap_or(METHODS.len() - 1) as u8
}

#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// By stub key.
    pub hits: HashMap<u64, u64>,
    pub misses: u64,
    /// Exact up to `TRACKED_MISSES` distinct paths, and lower bounds beyond.
    pub missed_paths: HashMap<Box<str>, u64>,
    /// By method number and status.
    pub statuses: HashMap<(u8, u16), u64>,
    pub connection_faults: u64,
    /// Turned away by the imposter's `capacity`.
    pub refused: u64,
    /// The delay that the configuration asked for.
    pub asked: Times,
    /// What we added to it, from the shard seeing the request to the answer being ready to write.
    pub overhead: Times,
}

impl Stats {
    pub fn note_miss(&mut self, request: &Request<'_>) {
        self.misses += 1;
        let Some(http) = request.http() else { return };
        let path = http.split_target().0;
        let path = &path[..path.floor_char_boundary(TRACKED_MISS_BYTES)];
        if let Some(count) = self.missed_paths.get_mut(path) {
            *count += 1;
        } else if self.missed_paths.len() < TRACKED_MISSES {
            self.missed_paths.insert(path.into(), 1);
        } else {
            // Misra and Gries: a frequent path outlasts any number of rare ones.
            self.missed_paths.retain(|_, count| {
                *count -= 1;
                *count > 0
            });
        }
    }

    pub fn note_answer(&mut self, method: u8, reply: &Reply, asked: Duration, overhead: Duration) {
        match reply {
            Reply::Http(response) => {
                *self.statuses.entry((method, response.status())).or_default() += 1
            }
            Reply::Fault(_) => self.connection_faults += 1,
            Reply::Data(_) => {}
        }
        self.asked.record(asked);
        self.overhead.record(overhead);
    }
}

/// Durations in microseconds, to within 1%. Most imposters never ask for a delay, so zeros are
/// only counted and the histogram is made when the first other value comes.
#[derive(Clone, Debug, Default)]
pub struct Times {
    pub zeros: u64,
    pub others: Option<Box<Histogram<u64>>>,
}

impl Times {
    pub fn record(&mut self, time: Duration) {
        match time.min(MAX_TRACKED_TIME).as_micros() as u64 {
            0 => self.zeros += 1,
            micros => {
                let histogram =
                    || Box::new(Histogram::new(2).expect("two digits are a valid precision"));
                self.others
                    .get_or_insert_with(histogram)
                    .record(micros)
                    .expect("the histogram resizes itself");
            }
        }
    }
}
