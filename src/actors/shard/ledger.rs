//! What one shard has counted and recorded for one imposter.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::gauge::Mark;
use super::{Served, Shard};
use crate::engine::Imposter;
use crate::engine::journal::{Journal, Outcome};
use crate::engine::stats::{Stats, method_number};
use crate::limits::{MAX_DEBUG_MATCHES, PHASE_SAMPLING, PHASES_ALL_TIMED};
use crate::model::{Reply, Request};
use crate::net::runtime;

pub struct Ledger {
    /// `numberOfRequests`: since the saved requests were last cleared.
    pub requests: u64,
    pub journal: Journal,
    /// Since `stats_since`, when the imposter was made or its statistics were last reset.
    pub stats: Stats,
    pub stats_since: Mark,
    /// The shard's load in its busiest window since then.
    pub peak_busy: f64,
    /// The totals from before then, for metrics that must only grow.
    pub earlier_stats: Option<Box<Stats>>,
    /// Under `--debug`: a stub's key and one of its `matches`, oldest first.
    pub matches: VecDeque<(u64, Value)>,
}

impl Ledger {
    pub(super) fn new(journal: Journal) -> Self {
        Self {
            requests: 0,
            journal,
            stats: Stats::default(),
            stats_since: Mark::now(),
            peak_busy: 0.0,
            earlier_stats: None,
            matches: VecDeque::new(),
        }
    }

    pub fn reset_stats(&mut self) {
        self.earlier_stats.get_or_insert_default().add_totals(&std::mem::take(&mut self.stats));
        (self.stats_since, self.peak_busy) = (Mark::now(), 0.0);
    }

    pub(super) fn note_load(&mut self, window_start: Mark, busy: f64) {
        if window_start.at >= self.stats_since.at {
            self.peak_busy = self.peak_busy.max(busy);
        }
    }

    /// Keeps the hit counts from growing with every stub that was ever written.
    pub(super) fn forget_removed_stubs(&mut self, imposter: &Imposter) {
        if self.stats.hits.len() > 2 * imposter.stubs.len() {
            let keys: HashSet<u64> = imposter.stubs.iter().map(|stub| stub.key).collect();
            self.stats.hits.retain(|key, _| keys.contains(key));
        }
    }

    pub(super) fn note_match(&mut self, stub_key: u64, record: Value) {
        if self.matches.len() == MAX_DEBUG_MATCHES {
            self.matches.pop_front();
        }
        self.matches.push_back((stub_key, record));
    }
}

/// A recorded request, for the event stream.
pub struct RequestEvent {
    pub port: u16,
    pub flow_id: String,
    pub index: u64,
    pub unix_micros: u64,
    pub request: Request<'static>,
}

/// One reader of recorded requests. A full mailbox loses the event and counts it.
#[derive(Clone)]
pub struct Tap {
    /// Every port if absent.
    pub port: Option<u16>,
    pub events: flume::Sender<RequestEvent>,
    pub missed: Arc<AtomicU64>,
}

pub(super) fn unix_micros() -> u64 {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

/// One request, from being counted to being answered.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub arrived: Instant,
    method: u8,
    journal_index: Option<u64>,
    /// If its phases are timed: when the current one began, and how many requests it stands for.
    phase: Option<(Instant, u32)>,
    pub stub: Option<usize>,
}

impl Visit {
    #[inline]
    pub fn begin(shard: &Shard, served: &Served, request: &Request<'_>) -> Self {
        let mut ledger = served.ledger.borrow_mut();
        ledger.requests += 1;
        ledger.stats.requests += 1;
        let journal_index = served.records.then(|| {
            let unix_micros = unix_micros();
            let index = ledger.journal.record(request, unix_micros).index();
            announce(shard, served, request, index, unix_micros);
            index
        });
        let weight = if ledger.stats.requests <= PHASES_ALL_TIMED { 1 } else { PHASE_SAMPLING };
        let is_timed = weight == 1 || ledger.stats.requests.is_multiple_of(PHASE_SAMPLING.into());
        Self {
            arrived: runtime::woke_at(),
            method: method_number(request.http().map_or("", |http| &http.method)),
            journal_index,
            phase: is_timed.then(|| (Instant::now(), weight)),
            stub: None,
        }
    }

    #[inline]
    pub fn note_choice(&mut self, served: &Served, stub: Option<usize>, request: &Request<'_>) {
        self.stub = stub;
        let stats = &mut served.ledger.borrow_mut().stats;
        match stub {
            Some(stub) => *stats.hits.entry(served.stubs[stub].key).or_default() += 1,
            None => stats.note_miss(request),
        }
        if let Some((began, weight)) = &mut self.phase {
            let now = Instant::now();
            stats.matching.record(now - std::mem::replace(began, now), (*weight).into());
        }
    }

    /// `asked` is the part of the time since arrival that the configuration asked for.
    #[inline]
    pub fn end(self, shard: &Shard, served: &Served, reply: &Reply, asked: Duration) {
        let now = Instant::now();
        let taken = now - self.arrived;
        shard.tally.borrow_mut().note_answer(self.method, reply, taken.saturating_sub(asked));
        let mut ledger = served.ledger.borrow_mut();
        ledger.stats.note_answer(reply, asked, taken);
        if let Some((began, weight)) = self.phase {
            ledger.stats.responding.record(now - began, weight.into());
        }
        if let Some(index) = self.journal_index {
            let status =
                if let Reply::Http(response) = reply { Some(response.status()) } else { None };
            let latency_micros = u32::try_from(taken.as_micros()).unwrap_or(u32::MAX);
            ledger.journal.complete(
                index,
                Outcome { status, latency_micros, stub: self.stub.map(|stub| stub as u32) },
            );
        }
    }
}

fn announce(shard: &Shard, served: &Served, request: &Request<'_>, index: u64, unix_micros: u64) {
    let port = served.config.port;
    shard.taps.borrow_mut().retain(|tap| {
        if tap.port.is_none_or(|wanted| wanted == port) {
            let event = || {
                let flow_id = served.flow_id(request).into_owned();
                RequestEvent {
                    port,
                    flow_id,
                    index,
                    unix_micros,
                    request: request.clone().into_owned(),
                }
            };
            if tap.events.is_full() || tap.events.try_send(event()).is_err() {
                tap.missed.fetch_add(1, Relaxed);
            }
        }
        !tap.events.is_disconnected()
    });
}
