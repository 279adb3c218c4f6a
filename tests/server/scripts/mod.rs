//! Injected JavaScript, `_rift.script` and config templates.

mod bounds;
mod hooks;
mod node;
mod outbound;
mod rift;
mod sharing;
mod templates;

use serde_json::{Value, json};

use crate::support::{Request, Response, Server};

fn server() -> Server {
    Server::start(&["--allowInjection"])
}

/// A stub that answers `path` by injection.
fn injecting(path: &str, source: &str) -> Value {
    json!({ "predicates": [{ "equals": { "path": path } }], "responses": [{ "inject": source }] })
}

/// What a new imposter with this one script answers.
#[track_caller]
fn inject(server: &Server, source: &str, request: &Request) -> Response {
    request.send(server.responding(json!([{ "inject": source }])))
}

#[track_caller]
fn get(port: u16, target: &str) -> String {
    Request::get(target).send(port).expect(200).text()
}

/// Checks that the request failed with this status, and that its message has all these parts.
#[track_caller]
fn assert_fails(response: Response, status: u16, parts: &[&str]) {
    let error = response.expect(status).json();
    let message = error["errors"][0]["message"].as_str().unwrap();
    for part in parts {
        assert!(message.contains(part), "no {part:?} in {message:?}");
    }
}
