//! Scenarios, flow keys and cycling, on one node and on a fleet.

mod failures;
mod fleet;
mod restarts;
mod routes;
mod scenarios;

use serde_json::{Value, json};

use crate::support::{Request, Response};

/// An imposter whose flows are named by `X-User`, with further `flowState` settings.
fn per_user(mut flow_state: Value, stubs: Vec<Value>) -> Value {
    flow_state["flowIdSource"] = json!("header:X-User");
    json!({ "_rift": { "flowState": flow_state }, "stubs": stubs })
}

/// A stub of the scenario `journey`, which answers with the state that it required.
fn step(path: &str, required: &str, next: &str) -> Value {
    json!({
        "scenarioName": "journey",
        "requiredScenarioState": required,
        "newScenarioState": next,
        "predicates": [{ "equals": { "path": path } }],
        "responses": [{ "is": { "body": required } }],
    })
}

/// `/next` goes round `Started`, `second` and `third`.
fn three_steps() -> Vec<Value> {
    let next = |required, next| step("/next", required, next);
    vec![next("Started", "second"), next("second", "third"), next("third", "Started")]
}

fn answering(path: &str, bodies: &[&str]) -> Value {
    let responses: Vec<_> = bodies.iter().map(|body| json!({ "is": { "body": body } })).collect();
    json!({ "predicates": [{ "equals": { "path": path } }], "responses": responses })
}

fn as_user(user: &str, path: &str) -> Request {
    Request::get(path).header("X-User", user)
}

#[track_caller]
fn visit(port: u16, user: &str, path: &str) -> String {
    as_user(user, path).send(port).expect(200).text()
}

fn key_path(port: u16, flow: &str, key: &str) -> String {
    format!("/admin/imposters/{port}/flow-state/{flow}/{key}")
}

/// The message of a 503 that blames flow state.
#[track_caller]
fn unavailable(response: Response) -> String {
    let error = response.expect(503).json()["errors"][0].take();
    assert_eq!(
        (&error["type"], &error["feature"]),
        (&json!("backend unavailable"), &json!("flowState"))
    );
    error["message"].as_str().unwrap().to_owned()
}
