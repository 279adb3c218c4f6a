//! What a shard counts of itself, apart from any imposter: its connections and how busy it is.

use std::rc::Rc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::engine::stats::Times;
use crate::limits::LOAD_WINDOW;
use crate::model::Reply;
use crate::net::runtime;

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub accepted_connections: u64,
    /// Dropped by `--localOnly` or `--ipWhitelist`, by port.
    pub blocked_connections: HashMap<u16, u64>,
    /// Failures to accept, by port.
    pub accept_errors: HashMap<u16, u64>,
    /// Front-door requests that no route claimed.
    pub unrouted: u64,
    unrouted_at_reset: u64,
    /// Imposters' answers, by method number and status.
    pub statuses: HashMap<(u8, u16), u64>,
    /// The last whole window.
    pub recent: Window,
    current: Window,
}

/// What a shard did in one `LOAD_WINDOW`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Window {
    pub seconds: f64,
    /// The share of the time in which it had work, from 0 to 1.
    pub busy: f64,
    pub errors: u64,
    /// One value for each request answered.
    pub overhead: Times,
}

impl Tally {
    #[inline]
    pub(super) fn note_answer(&mut self, method: u8, reply: &Reply, overhead: Duration) {
        match reply {
            Reply::Http(response) => {
                *self.statuses.entry((method, response.status())).or_default() += 1;
                self.current.errors += u64::from(response.status() >= 500);
            }
            Reply::Fault(_) => self.current.errors += 1,
            Reply::Data(_) => {}
        }
        self.current.overhead.record(overhead, 1);
    }
}

impl Shard {
    pub fn unrouted_since_reset(&self, reset: bool) -> u64 {
        let tally = &mut *self.tally.borrow_mut();
        let count = tally.unrouted - tally.unrouted_at_reset;
        if reset {
            tally.unrouted_at_reset = tally.unrouted;
        }
        count
    }
}

/// A moment from which the shard's load can be measured.
#[derive(Clone, Copy)]
pub struct Mark {
    pub(super) at: Instant,
    idle: Duration,
}

impl Mark {
    pub(super) fn now() -> Self {
        Self { at: Instant::now(), idle: runtime::idle_time() }
    }

    pub fn seconds_since(self) -> f64 {
        self.at.elapsed().as_secs_f64()
    }

    pub fn busy_since(self) -> f64 {
        let idle = runtime::idle_time() - self.idle;
        (1.0 - idle.as_secs_f64() / self.seconds_since().max(f64::MIN_POSITIVE)).max(0.0)
    }
}

/// Closes a window at each tick, and lets every imposter remember the busiest.
pub(super) async fn watch_load(shard: Rc<Shard>) {
    loop {
        let start = Mark::now();
        runtime::sleep(LOAD_WINDOW).await;
        let (seconds, busy) = (start.seconds_since(), start.busy_since());
        let tally = &mut *shard.tally.borrow_mut();
        tally.recent = Window { seconds, busy, ..std::mem::take(&mut tally.current) };
        for served in shard.imposters.borrow().values() {
            served.ledger.borrow_mut().note_load(start, busy);
        }
    }
}
