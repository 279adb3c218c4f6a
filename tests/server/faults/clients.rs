//! The clients. Each keeps to one place, so a frozen node holds up only its own. They call whatever
//! listens there, ready or not.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, Scope};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::history::{Attempt, Dial, Flow, FlowCall, Outcome, ProxyCall, Sighting, Span, Step};
use super::mocks::{LAP, ring_position, written_stub};
use super::stage::Stage;
use crate::fleet::harness::Fleet;
use crate::support::{Request, Response, eventually};

/// Longer than a `proxyOnce` claim lasts, so that giving up never hides a second upstream call.
const CALL_PATIENCE: Duration = Duration::from_secs(6);
/// For a node that is only being looked at, and may be frozen.
const GLANCE: Duration = Duration::from_millis(300);
/// Most calls go to this many newest flows, so that they race and each history stays short.
const BUSY_FLOWS: u64 = 18;
const NEW_FLOW_EVERY: Duration = Duration::from_millis(500);
const NEW_SIGNATURE_EVERY: Duration = Duration::from_millis(300);

/// The clients of an unoptimised server go slower, or they alone would saturate a small machine.
static SLOWNESS: LazyLock<u32> = LazyLock::new(|| {
    if cfg!(debug_assertions) && std::env::var_os("FISSURE_TEST_BINARY").is_none() { 4 } else { 1 }
});

/// Stops the clients when dropped, also by a panic.
pub struct Curtain<'a>(&'a Stage);

impl Drop for Curtain<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

struct Client<'a> {
    stage: &'a Stage,
    place: usize,
    draws: SmallRng,
}

pub fn start<'scope, 'a>(
    scope: &'scope Scope<'scope, 'a>,
    stage: &'a Stage,
    seed: u64,
) -> Curtain<'a> {
    let mut seeds = SmallRng::seed_from_u64(!seed);
    let jobs: [fn(&mut Client<'a>); 6] = [
        Client::use_flow,
        Client::use_flow,
        Client::write,
        Client::call_proxy,
        Client::call_proxy,
        Client::cycle,
    ];
    for place in 0..stage.seats.len() {
        for job in jobs {
            let mut client =
                Client { stage, place, draws: SmallRng::seed_from_u64(seeds.random()) };
            scope.spawn(move || {
                while !stage.is_over.load(SeqCst) {
                    job(&mut client);
                }
            });
        }
    }
    Curtain(stage)
}

fn periods(stage: &Stage, period: Duration) -> u64 {
    stage.now().div_duration_f64(period) as u64
}

fn number(response: &Response) -> Option<u64> {
    response.text().parse().ok()
}

/// Makes a call that may be refused with a 503, and otherwise must give what `read` expects.
fn ask<T>(
    stage: &Stage,
    place: usize,
    address: SocketAddr,
    request: &Request,
    read: impl FnOnce(&Response) -> Option<T>,
) -> Option<(Span, Option<T>)> {
    let exchange = stage.send(address, request, CALL_PATIENCE)?;
    let answer = exchange.response.filter(|response| response.status != 503).and_then(|response| {
        let answer = (response.status == 200).then(|| read(&response)).flatten();
        if answer.is_none() {
            stage.note_surprise(place, request, &response);
        }
        answer
    });
    Some((exchange.span, answer))
}

/// Returns whether the call was answered. A cursor cannot be read without moving it.
fn call_flow(stage: &Stage, place: usize, flow: Flow, prefers_reading: bool) -> bool {
    let (seat, port) = (&stage.seats[place], stage.mocks.flows(flow.is_synced()));
    let mock = |path, read: fn(&Response) -> Option<Step>| {
        ask(
            stage,
            place,
            seat.at(port),
            &Request::get(path).header("X-Flow", &flow.0.to_string()),
            read,
        )
    };
    let moved_from = |response: &Response| Some(Step::Advanced(Some(number(response)?)));
    let is_read = prefers_reading && flow.dial() != Dial::Cursor;
    let asked = match (flow.dial(), is_read) {
        (Dial::Counter, true) => mock("/count", |response| number(response).map(Step::Read)),
        (Dial::Counter, false) => {
            mock("/increment", |it| (it.text() == "counted").then_some(Step::Advanced(None)))
        }
        (Dial::Scenario, true) => {
            let request = Request::get(&format!("/imposters/{port}/scenarios?flowId={}", flow.0));
            ask(stage, place, seat.admin, &request, |it| ring_position(&it.json()).map(Step::Read))
        }
        (Dial::Scenario, false) => mock("/scenario", moved_from),
        (Dial::Cursor, _) => mock("/cursor", moved_from),
    };
    let Some((span, answer)) = asked else { return false };
    if let Some(step) = answer.or((!is_read).then_some(Step::MayHaveAdvanced)) {
        stage.history().flow_calls.push(FlowCall { span, place, flow, step });
    }
    answer.is_some()
}

/// Waits for an answer about each of the flows, asking the running nodes in turn.
fn visit(stage: &Stage, fleet: &Fleet, flows: std::ops::Range<u64>) {
    let places: Vec<_> = fleet.running().map(|node| node.place).collect();
    for (flow, place) in flows.map(Flow).zip(places.into_iter().cycle()) {
        let what = format!("place {place} answers for {flow:?}");
        eventually(&what, || call_flow(stage, place, flow, true).then_some(()));
    }
}

pub fn visit_busy_flows(stage: &Stage, fleet: &Fleet) {
    let oldest = periods(stage, NEW_FLOW_EVERY);
    visit(stage, fleet, oldest..oldest + BUSY_FLOWS);
}

pub fn visit_every_flow(stage: &Stage, fleet: &Fleet) {
    visit(stage, fleet, 0..periods(stage, NEW_FLOW_EVERY) + BUSY_FLOWS);
}

/// Takes a turn of the ungated stub, which falls back on the node's own cursor rather than fail.
fn take_turn(stage: &Stage, place: usize) -> Option<u64> {
    let (address, request) =
        (stage.seats[place].at(stage.mocks.flows(false)), Request::get("/turn"));
    let response = stage.send(address, &request, CALL_PATIENCE)?.response?;
    let position = number(&response).filter(|position| response.status == 200 && *position < LAP);
    match position {
        Some(_) => stage.history().turns += 1,
        None => stage.note_surprise(place, &request, &response),
    }
    position
}

/// Whether a lap of that stub is in order when the nodes are asked in turn.
pub fn laps_in_order(stage: &Stage, fleet: &Fleet) -> bool {
    let places: Vec<_> = fleet.running().map(|node| node.place).collect();
    let turns = places.into_iter().cycle().take(LAP as usize).map(|place| take_turn(stage, place));
    let lap: Option<Vec<u64>> = turns.collect();
    lap.is_some_and(|lap| lap.windows(2).all(|pair| (pair[0] + 1) % LAP == pair[1]))
}

/// Sends a write once, whatever the answer.
pub fn abandon_write(stage: &Stage, place: usize) {
    Client { stage, place, draws: SmallRng::seed_from_u64(0) }.attempt(place, stage.next_number());
}

impl Client<'_> {
    /// Sets the pace, which keeps the run to a fraction of a core.
    fn rest(&mut self, most_ms: u64) {
        thread::sleep(Duration::from_millis(self.draws.random_range(0..most_ms)) * *SLOWNESS);
    }

    fn use_flow(&mut self) {
        let oldest = periods(self.stage, NEW_FLOW_EVERY);
        let is_revisit = self.draws.random_ratio(1, 8);
        let flow =
            Flow(self.draws.random_range(if is_revisit { 0 } else { oldest }..oldest + BUSY_FLOWS));
        let is_answered = call_flow(self.stage, self.place, flow, self.draws.random_ratio(1, 3));
        self.rest(if is_answered { 60 } else { 300 });
    }

    fn cycle(&mut self) {
        take_turn(self.stage, self.place);
        self.rest(400);
    }

    /// Retries through any node. It gives up on some writes, which leaves them to the replay, and
    /// repeats some that succeeded, as a client does whose answer was lost.
    fn write(&mut self) {
        let (write, mut place) = (self.stage.next_number(), self.place);
        loop {
            let is_acknowledged = self.attempt(place, write);
            if is_acknowledged {
                (0..self.stage.seats.len()).for_each(|place| _ = self.look_for(place, write));
            }
            self.rest(500);
            let tries_again = self.draws.random_ratio(if is_acknowledged { 1 } else { 6 }, 10);
            if !tries_again || self.stage.is_over.load(SeqCst) {
                return;
            }
            place = self.draws.random_range(0..self.stage.seats.len());
        }
    }

    fn attempt(&self, place: usize, write: u64) -> bool {
        let stage = self.stage;
        let request = Request::post(&format!("/imposters/{}/stubs", stage.mocks.ledger(write)))
            .header("Idempotency-Key", &format!("write-{write}"))
            .json(&json!({"stub": written_stub(write)}));
        let Some(exchange) = stage.send(stage.seats[place].admin, &request, CALL_PATIENCE) else {
            return false;
        };
        let outcome = exchange.response.map_or(Outcome::Unknown, |response| {
            let header = |name| response.header(name).map(str::to_owned);
            match (response.status, header("rift-cluster-revision"), header("rift-cluster-op-id")) {
                (200, Some(revision), _) => {
                    let warnings = header("rift-cluster-warnings").unwrap_or_default();
                    let lagging = warnings.split("unbound=").next().unwrap().to_owned();
                    Outcome::Acknowledged { revision, lagging }
                }
                (503 | 504, _, Some(op_id)) => Outcome::Parked { op_id },
                (503, _, None) => Outcome::Unknown,
                _ => {
                    stage.note_surprise(place, &request, &response);
                    Outcome::Unknown
                }
            }
        });
        let is_acknowledged = matches!(outcome, Outcome::Acknowledged { .. });
        stage.history().attempts.push(Attempt { span: exchange.span, place, write, outcome });
        is_acknowledged
    }

    fn look_for(&self, place: usize, write: u64) -> Option<()> {
        let (stage, seat) = (self.stage, &self.stage.seats[place]);
        let tenant = seat.tenant.lock().clone();
        let readiness = stage.send(seat.probe, &Request::get("/readyz"), GLANCE)?;
        readiness.response.filter(|response| response.status == 200)?;
        let request = Request::get(&format!("/written/{write}"));
        let exchange = stage.send(seat.at(stage.mocks.ledger(write)), &request, CALL_PATIENCE)?;
        let response = exchange.response.filter(|_| *seat.tenant.lock() == tenant)?;
        // A node that had to catch up first was not serving the write when it was acknowledged.
        let is_served = number(&response) == Some(write)
            && response.header("rift-cluster-pull-on-miss").is_none();
        let span = Span { began: readiness.span.began, ..exchange.span };
        stage.history().sightings.push(Sighting {
            span,
            place,
            node_id: tenant.node_id,
            write,
            is_served,
        });
        Some(())
    }

    /// Callers on all nodes wake together for each new signature. Some go back to a recent one,
    /// whose first caller may have met a fault.
    fn call_proxy(&mut self) {
        let (stage, place) = (self.stage, self.place);
        let period = NEW_SIGNATURE_EVERY * *SLOWNESS;
        let newest = periods(stage, period) + 1;
        thread::sleep((period * newest as u32).saturating_sub(stage.now()));
        let age = if self.draws.random_ratio(1, 3) { self.draws.random_range(1..30) } else { 0 };
        let (signature, caller) = (newest.saturating_sub(age), stage.next_number());
        let request = Request::get(&format!("/once/{signature}?caller={caller}"));
        let address = stage.seats[place].at(stage.mocks.ledger(signature));
        if let Some((span, answer)) = ask(stage, place, address, &request, number) {
            stage.history().proxy_calls.push(ProxyCall { span, place, signature, caller, answer });
        }
    }
}
