//! The imposters that the clients work on, and the upstream behind them.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::fleet::harness::Fleet;
use crate::proxy::upstream::{Seen, Upstream, ok};

/// Positions in a scenario's ring or a stub's cycle. A lost step can pass for a whole lap of
/// indeterminate ones, so this is well above what a flow collects in one fault.
pub const LAP: u64 = 32;

/// Every write is answered with its whole imposter, so a long run spreads them over many.
const RUN_PER_LEDGER: Duration = Duration::from_secs(10);

/// All let callers on other nodes arrive meanwhile, and the longest lets a fault strike too.
const UPSTREAM_MS: [u64; 4] = [40, 40, 40, 900];

pub struct Mocks {
    async_flows: u16,
    sync_flows: u16,
    ledgers: Vec<u16>,
    upstream: Upstream,
}

impl Mocks {
    pub fn create(fleet: &Fleet, length: Duration) -> Self {
        let upstream = Upstream::start(|seen| {
            thread::sleep(Duration::from_millis(UPSTREAM_MS[seen.number % UPSTREAM_MS.len()]));
            ok(caller(seen).to_string())
        });
        let ledgers = 0..=length.as_secs() / RUN_PER_LEDGER.as_secs();
        Self {
            async_flows: fleet.imposter(dials("async")),
            sync_flows: fleet.imposter(dials("sync")),
            ledgers: ledgers.map(|_| fleet.imposter(ledger(&upstream.url))).collect(),
            upstream,
        }
    }

    pub fn flows(&self, is_synced: bool) -> u16 {
        if is_synced { self.sync_flows } else { self.async_flows }
    }

    /// The imposter that takes this write or signature.
    pub fn ledger(&self, number: u64) -> u16 {
        self.ledgers[number as usize % self.ledgers.len()]
    }

    pub fn upstream_calls(&self) -> Vec<u64> {
        self.upstream.seen().iter().map(caller).collect()
    }
}

fn caller(seen: &Seen) -> u64 {
    let target = seen.head[0].split(' ').nth(1).unwrap();
    target.split_once("?caller=").unwrap().1.parse().unwrap()
}

fn at(path: &str, responses: Vec<Value>) -> Value {
    json!({"predicates": [{"equals": {"path": path}}], "responses": responses})
}

fn saying(number: u64) -> Value {
    json!({"is": {"body": number.to_string()}})
}

fn state_name(position: u64) -> String {
    if position == 0 { "Started".to_owned() } else { position.to_string() }
}

fn dials(durability: &str) -> Value {
    let cycle = || (0..LAP).map(saying).collect();
    let increment = json!({"is": {"body": "counted"}, "_rift": {"stateOps": [{"op": "increment", "key": "n"}]}});
    let show = json!({"is": {"body": "0{{ state.n }}"}, "_rift": {"templated": true}});
    let mut cursor = at("/cursor", cycle());
    cursor["scenarioName"] = json!("still");
    cursor["requiredScenarioState"] = json!("Started");
    let mut stubs = vec![
        at("/increment", vec![increment]),
        at("/count", vec![show]),
        cursor,
        at("/turn", cycle()),
    ];
    stubs.extend((0..LAP).map(|position| {
        let mut stub = at("/scenario", vec![saying(position)]);
        stub["scenarioName"] = json!("ring");
        stub["requiredScenarioState"] = state_name(position).into();
        stub["newScenarioState"] = state_name((position + 1) % LAP).into();
        stub
    }));
    let flow_state = json!({"flowIdSource": "header:X-Flow", "durability": durability});
    json!({"_rift": {"flowState": flow_state}, "stubs": stubs})
}

/// The ring's position in an answer to `GET /imposters/{port}/scenarios`.
pub fn ring_position(listing: &Value) -> Option<u64> {
    let ring = listing["scenarios"].as_array()?.iter().find(|it| it["name"] == "ring")?;
    (0..LAP).find(|position| ring["state"] == state_name(*position))
}

fn ledger(upstream: &str) -> Value {
    let generators = json!([{"matches": {"path": true}}]);
    let proxy =
        json!({"proxy": {"to": upstream, "mode": "proxyOnce", "predicateGenerators": generators}});
    json!({"stubs": [{"predicates": [{"startsWith": {"path": "/once/"}}], "responses": [proxy]}]})
}

/// Appending it is not idempotent, so a ledger shows how often that happened.
pub fn written_stub(write: u64) -> Value {
    at(&format!("/written/{write}"), vec![saying(write)])
}

/// The writes of each imposter in an export, and all recorded signatures with their answers.
pub fn contents(export: &Value) -> (Vec<Vec<u64>>, Vec<(u64, u64)>) {
    let numbered = |imposter: &Value, operator: &str, prefix: &str| -> Vec<(u64, u64)> {
        let read = |stub: &Value| {
            let number = stub["predicates"][0][operator]["path"].as_str()?.strip_prefix(prefix)?;
            let body = stub["responses"][0]["is"]["body"].as_str().unwrap();
            Some((number.parse().unwrap(), body.parse().unwrap()))
        };
        imposter["stubs"].as_array().into_iter().flatten().filter_map(read).collect()
    };
    let imposters = || export["imposters"].as_array().unwrap().iter();
    let writes =
        |imposter| numbered(imposter, "equals", "/written/").iter().map(|it| it.0).collect();
    let recordings = imposters().flat_map(|imposter| numbered(imposter, "deepEquals", "/once/"));
    (imposters().map(writes).collect(), recordings.collect())
}
