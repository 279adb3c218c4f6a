use std::io::ErrorKind;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::get;
use crate::support::{Connection, Request, Server};

fn received(server: &Server, response: Value) -> Result<Vec<u8>, ErrorKind> {
    let mut connection = Connection::open(server.responding(json!([response])));
    connection.write("GET / HTTP/1.1\r\nHost: a\r\n\r\n");
    connection.rest().map_err(|error| error.kind())
}

#[test]
fn each_way_of_writing_a_fault_breaks_the_connection() {
    let server = Server::start(&[]);
    let reset = json!({"fault": "CONNECTION_RESET_BY_PEER"});
    assert_eq!(received(&server, reset), Err(ErrorKind::ConnectionReset));
    let empty = json!({"is": {"fault": "EMPTY_RESPONSE"}, "behaviors": [{"wait": 1}]});
    assert_eq!(received(&server, empty), Ok(Vec::new()));
    let garbage = received(&server, json!({"_rift": {"fault": {"tcp": "garbage"}}})).unwrap();
    assert!(!garbage.is_empty() && !garbage.starts_with(b"HTTP"));
    let parts = json!({"tcp": {"probability": 1, "type": "malformed"}, "error": {}});
    let malformed = received(&server, json!({"is": {}, "_rift": {"fault": parts}})).unwrap();
    assert!(malformed.starts_with(b"HTTP/1.1 200") && !malformed.ends_with(b"0\r\n\r\n"));
}

#[test]
fn an_unknown_fault_gives_the_default_response() {
    let server = Server::start(&[]);
    let stubs = json!([{"responses": [{"fault": "MELTDOWN"}]}]);
    let port = server.imposter(json!({"defaultResponse": {"body": "default"}, "stubs": stubs}));
    assert_eq!(get(port, "/").text(), "default");
}

#[test]
fn an_error_replaces_its_share_of_responses() {
    let server = Server::start(&["--seed", "1"]);
    let error = json!({"probability": 0.25, "status": 429, "body": "${request.path}", "headers": {"Retry-After": "1"}});
    let port =
        server.responding(json!([{"is": {"body": "ok"}, "_rift": {"fault": {"error": error}}}]));
    let mut connection = Connection::open(port);
    let responses = (0..1_000).map(|_| connection.send(&Request::get("/")));
    let errors: Vec<_> = responses.filter(|response| response.text() != "ok").collect();
    assert!((160..340).contains(&errors.len()), "{}", errors.len());
    let error = errors[0].clone().expect(429);
    assert_eq!(error.text(), "${request.path}");
    assert_eq!(
        (error.header("retry-after"), error.header("x-rift-fault")),
        (Some("1"), Some("error"))
    );
}

#[test]
fn latency_and_every_wait_add_up() {
    let server = Server::start(&[]);
    let port = server.responding(json!([{
        "is": {},
        "behaviors": [{"wait": 20.5}, {"wait": {"min": 30, "p50": 31, "max": 32}}],
        "_rift": {"fault": {"latency": {"minMs": 40, "maxMs": 41}}},
    }]));
    let started = Instant::now();
    get(port, "/").expect(200);
    assert!(started.elapsed() >= Duration::from_millis(90));
}
