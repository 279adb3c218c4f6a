use serde_json::json;

use crate::support::{Connection, Server};

#[test]
fn each_read_is_a_request_and_an_empty_answer_writes_nothing() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({"protocol": "tcp", "recordRequests": true, "stubs": [
        {"predicates": [{"startsWith": {"data": "ping"}}], "responses": [{"is": {"data": "pong\r\n"}}]},
        {"predicates": [{"startsWith": {"data": "quit"}}], "responses": [{"fault": "EMPTY_RESPONSE"}]},
    ]}));
    let mut connection = Connection::open(port);
    connection.write("PING 1");
    assert_eq!(connection.line().unwrap(), "pong");
    connection.write("unknown");
    let recorded = || server.get(&format!("/imposters/{port}")).json()["requests"].take();
    crate::support::eventually("it is recorded", || {
        (recorded()[1]["data"] == "unknown").then_some(())
    });
    connection.write("quit");
    assert_eq!(connection.rest().unwrap(), b"");
}

#[test]
fn a_resolver_gathers_binary_reads_into_one_request() {
    let server = Server::start(&["--allowInjection"]);
    let port = server.imposter(json!({
        "protocol": "tcp", "mode": "binary",
        "endOfRequestResolver": {"inject": "data => data.length > 4 && data.length >= 4 + data.readUInt32BE(0)"},
        "stubs": [{"predicates": [{"endsWith": {"data": "/v8="}}], "responses": [{"is": {"data": "AP8="}}]}],
    }));
    let mut connection = Connection::open(port);
    connection.write([&300_002_u32.to_be_bytes()[..], &[0; 300_000], &[0xfe, 0xff]].concat());
    assert_eq!(connection.bytes(2).unwrap(), [0x00, 0xff]);
    assert_eq!(server.get(&format!("/imposters/{port}")).json()["numberOfRequests"], 1);
}
