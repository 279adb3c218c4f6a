//! What one shard has counted and recorded for one imposter.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::{Served, Shard};
use crate::engine::Imposter;
use crate::engine::journal::{Journal, Outcome};
use crate::engine::stats::{Stats, method_number};
use crate::limits::MAX_DEBUG_MATCHES;
use crate::model::{Reply, Request};
use crate::net::runtime;

pub struct Ledger {
    /// `numberOfRequests`: since the saved requests were last cleared.
    pub requests: u64,
    pub journal: Journal,
    pub stats: Stats,
    /// Under `--debug`: a stub's key and one of its `matches`, oldest first.
    pub matches: VecDeque<(u64, Value)>,
}

impl Ledger {
    pub(super) fn new(journal: Journal) -> Self {
        Self { requests: 0, journal, stats: Stats::default(), matches: VecDeque::new() }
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
    pub stub: Option<usize>,
}

impl Visit {
    #[inline]
    pub fn begin(shard: &Shard, served: &Served, request: &Request<'_>) -> Self {
        let mut ledger = served.ledger.borrow_mut();
        ledger.requests += 1;
        let journal_index = served.records.then(|| {
            let unix_micros = unix_micros();
            let index = ledger.journal.record(request, unix_micros).index();
            announce(shard, served, request, index, unix_micros);
            index
        });
        Self {
            arrived: runtime::woke_at(),
            method: method_number(request),
            journal_index,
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
    }

    /// `asked` is the part of the time since arrival that the configuration asked for.
    #[inline]
    pub fn end(self, served: &Served, reply: &Reply, asked: Duration) {
        let taken = self.arrived.elapsed();
        let mut ledger = served.ledger.borrow_mut();
        ledger.stats.note_answer(self.method, reply, asked, taken.saturating_sub(asked));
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
