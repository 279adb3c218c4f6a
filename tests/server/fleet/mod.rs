//! The replicated control plane, with real processes.

mod barrier;
mod commands;
mod failover;
mod format_1;
pub mod harness;
mod membership;
mod parking;
mod storage;
mod writes;

use serde_json::{Value, json};

use self::harness::{Fleet, Node};
use crate::support::{Request, Response, eventually};

fn stub(text: &str) -> Value {
    json!({"responses": [{"is": {"body": text}}]})
}

fn saying(text: &str) -> Value {
    json!({"stubs": [stub(text)]})
}

fn create(port: u16, text: &str) -> Request {
    Request::post("/imposters")
        .json(&json!({"protocol": "http", "port": port, "stubs": [stub(text)]}))
}

/// Not idempotent by content, so it shows how often it was applied.
fn append(port: u16, text: &str) -> Request {
    Request::post(&format!("/imposters/{port}/stubs")).json(&json!({"stub": stub(text)}))
}

fn replace(port: u16, text: &str) -> Request {
    Request::new("PUT", &format!("/imposters/{port}/stubs")).json(&saying(text))
}

fn delete(port: u16) -> Request {
    Request::new("DELETE", &format!("/imposters/{port}"))
}

fn keyed(request: Request, key: &str) -> Request {
    request.header("Idempotency-Key", key)
}

/// Sends a keyed write until the answer is other than "later", as a client of a busy fleet would.
#[track_caller]
fn insist(node: &Node, request: &Request) -> Response {
    eventually("a write is judged", || {
        Some(node.send(request)).filter(|it| !matches!(it.status, 503 | 504))
    })
}

/// The bodies of an imposter's stubs.
fn texts(node: &Node, port: u16) -> Vec<String> {
    let imposter = node.get(&format!("/imposters/{port}")).json();
    let stubs = imposter["stubs"].as_array().into_iter().flatten();
    stubs.map(|stub| stub["responses"][0]["is"]["body"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn all_come_to_hold(fleet: &Fleet, port: u16, expected: &[&str]) {
    for node in fleet.running() {
        eventually(&format!("node {} holds {expected:?}", node.place), || {
            (texts(node, port) == expected).then_some(())
        });
    }
}

#[track_caller]
fn op_id(response: &Response) -> String {
    response.header("rift-cluster-op-id").expect("an op id").to_owned()
}

#[track_caller]
fn revision(response: &Response) -> u64 {
    response.header("rift-cluster-revision").unwrap().split_once('@').unwrap().1.parse().unwrap()
}

fn warnings(response: &Response) -> &str {
    response.header("rift-cluster-warnings").unwrap_or_default()
}

/// The op's status on `node`, once it is applied or has failed.
#[track_caller]
fn fate(node: &Node, op_id: &str) -> Value {
    eventually("an op is judged", || {
        let response = node.get(&format!("/_fleet/ops/{op_id}"));
        (response.status == 200).then(|| response.json()).filter(|it| it["state"] != "pending")
    })
}

#[track_caller]
fn wait_until_parked(node: &Node) {
    eventually("a write is parked", || (node.members()["parked_intents"] == 1).then_some(()));
}

/// Sends a write whose answer may be long in coming, or never come.
fn send_aside(node: &Node, request: Request) -> std::thread::JoinHandle<std::io::Result<Response>> {
    let address = node.admin_address();
    std::thread::spawn(move || request.try_send(address))
}
