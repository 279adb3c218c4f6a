//! Responses, behaviors, templates, faults and slow bodies.

mod copy;
mod faults;
mod fields;
mod lookup;
mod refusals;
mod slow;
mod state;
mod templates;
mod transforms;

use serde_json::{Value, json};

use crate::support::{Request, Response};

#[track_caller]
fn get(port: u16, target: &str) -> Response {
    Request::get(target).send(port)
}

fn regex(selector: &str) -> Value {
    json!({"method": "regex", "selector": selector})
}

fn copy(from: Value, into: &str, using: Value) -> Value {
    json!({"copy": {"from": from, "into": into, "using": using}})
}

/// Copies the whole value of a query parameter.
fn copy_query(name: &str, into: &str) -> Value {
    copy(json!({"query": name}), into, regex(".+"))
}

/// The message of the first error in an error document.
#[track_caller]
fn message(response: &Response) -> String {
    response.json()["errors"][0]["message"].as_str().unwrap().to_owned()
}
