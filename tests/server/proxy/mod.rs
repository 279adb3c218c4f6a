mod failures;
mod fleet;
mod forwarding;
mod raw_tcp;
mod recording;
mod secure;
pub mod upstream;

use serde_json::{Value, json};

use crate::support::Server;

/// An imposter whose one stub proxies to `to`, with these further options.
fn proxying(to: &str, mut options: Value) -> Value {
    options["to"] = to.into();
    json!({"protocol": "http", "stubs": [{"responses": [{"proxy": options}]}]})
}

fn transparent() -> Value {
    json!({"mode": "proxyTransparent"})
}

fn by_path(mode: &str) -> Value {
    json!({"mode": mode, "predicateGenerators": [{"matches": {"path": true}}]})
}

fn stubs(server: &Server, port: u16) -> Vec<Value> {
    serde_json::from_value(server.get(&format!("/imposters/{port}")).json()["stubs"].take())
        .unwrap()
}
