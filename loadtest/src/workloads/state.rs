//! Workloads whose answers depend on earlier requests.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::{Config, Plan, answer, imposter, path_stub, serving, varied};
use crate::Result;
use crate::servers::site::Site;
use crate::traffic::answer::{Body, Expect};
use crate::traffic::{Exchange, Lane};

/// An imposter's fields, and the requests for it.
pub fn cycle(site: &Site) -> (Value, Vec<Exchange>) {
    const TURNS: &[&str] = &["first", "second", "third", "fourth"];
    let responses: Vec<_> = TURNS.iter().map(|body| json!({ "is": answer(site, body) })).collect();
    let expect = Expect::Http { status: 200, body: Body::Cycling(TURNS) };
    let exchanges = varied(|n| Exchange::get(&format!("/next?n={n}"), expect.clone()));
    (json!({ "stubs": [{ "responses": responses }] }), exchanges)
}

pub fn cycling(site: &mut Site) -> Result<Plan> {
    let (fields, exchanges) = cycle(site);
    Plan::single(site, fields, exchanges)
}

fn gated(site: &Site, state: &str, body: &str) -> Value {
    let mut stub = path_stub(site, serving::PATH, body);
    stub["scenarioName"] = "order".into();
    stub["requiredScenarioState"] = state.into();
    stub
}

pub fn gate(site: &mut Site) -> Result<Plan> {
    let stubs = [gated(site, "paid", "wrong state"), gated(site, "Started", serving::BODY)];
    Plan::single(site, json!({ "stubs": stubs }), serving::requests("", &[]))
}

const STATES: [&str; 3] = ["Started", "paid", "shipped"];

/// A ring of states for each shopper. Each answer names the state it was given in.
pub fn ring(site: &Site) -> Value {
    let stubs = [0, 1, 2].map(|step| {
        let mut stub = gated(site, STATES[step], STATES[step]);
        stub["newScenarioState"] = STATES[(step + 1) % STATES.len()].into();
        stub
    });
    json!({ "stubs": stubs, "_rift": { "flowState": { "flowIdSource": "header:X-Shopper" } } })
}

pub fn shopper(address: SocketAddr, number: usize) -> Lane {
    let name = format!("shopper-{number}");
    let step = |state| {
        Exchange::http("GET", serving::PATH, &[("X-Shopper", &name)], "", Expect::ok(state))
    };
    Lane { address, exchanges: STATES.map(step).into() }
}

pub fn transitions(site: &mut Site) -> Result<Plan> {
    let address = site.listening_address()?;
    let config = Config::Document(json!({ "imposters": [imposter(address, ring(site))] }));
    let lanes = (0..64).map(|number| shopper(address, number)).collect();
    Ok(Plan::new(config, lanes).with(|traffic| traffic.ordered = true))
}
