//! The admin API of one node, and what it gathers from a fleet.

mod access;
mod departures;
pub mod gathering;
mod imposters;
mod journal;
mod reload;
mod revisions;
mod routes;
mod stubs;
mod system;

use serde_json::{Value, json};

use crate::support::{Request, Response};

/// A stub that answers with each of `bodies` in turn.
fn stub(bodies: &[&str]) -> Value {
    let responses: Value = bodies.iter().map(|body| json!({ "is": { "body": body } })).collect();
    json!({ "responses": responses })
}

/// The same, only for `path`.
fn stub_at(path: &str, bodies: &[&str]) -> Value {
    json!({ "predicates": [{ "equals": { "path": path } }], "responses": stub(bodies)["responses"] })
}

#[track_caller]
fn served(port: u16, path: &str) -> String {
    Request::get(path).send(port).text()
}

/// The one error in a reply that must have this status.
#[track_caller]
fn error(response: Response, status: u16) -> Value {
    response.expect(status).json()["errors"][0].take()
}

#[track_caller]
fn message(response: Response, status: u16) -> String {
    error(response, status)["message"].as_str().unwrap().to_owned()
}

/// One member of each object in an array.
fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}
