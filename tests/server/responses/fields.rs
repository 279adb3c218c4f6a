use serde_json::json;

use super::{copy, get, message, regex};
use crate::support::{Connection, Request, Server, free_port};

#[test]
fn fields_are_sent_as_mountebank_sends_them() {
    let server = Server::start(&[]);
    let headers = json!({"X-b": [1, "two"], "content-LENGTH": 999, "X-A": "é"});
    let port = server.responding(json!([
        {"is": {"statusCode": "418", "headers": headers, "body": {"b": [1.0, {}], "a": []}}},
        {"is": {"body": "AAH/\n!/g", "_mode": "binary"}},
        {"is": {"headers": [], "body": 12}},
    ]));
    let first = get(port, "/").expect(418);
    assert_eq!(first.text(), "{\n    \"b\": [\n        1,\n        {}\n    ],\n    \"a\": []\n}");
    let lines: Vec<_> =
        first.headers.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(lines[..4], ["X-b=1", "X-b=two", "content-LENGTH=55", "X-A=é"]);
    assert_eq!(first.header("content-type"), None);
    assert_eq!(get(port, "/").body, [0, 1, 255, 254]);
    assert_eq!(get(port, "/").text(), "12");
}

#[test]
fn defaults_fill_each_missing_field_and_answer_a_miss() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({
        "defaultResponse": {"statusCode": 404, "headers": {"X-Default": "yes"}, "body": "nothing"},
        "stubs": [{"predicates": [{"equals": {"path": "/a"}}], "responses": [
            {"is": {"headers": {}, "body": ""}},
            {"is": {"statusCode": 201, "body": "own"}},
        ]}],
    }));
    let seen = |target| {
        let response = get(port, target);
        (response.status, response.header("x-default").is_some(), response.text())
    };
    assert_eq!(seen("/other"), (404, true, "nothing".into()));
    assert_eq!(seen("/a"), (404, false, "nothing".into()));
    assert_eq!(seen("/a"), (201, true, "own".into()));
}

#[test]
fn a_status_or_header_that_cannot_be_sent_answers_500_with_the_cause() {
    let server = Server::start(&[]);
    let port = server.responding(json!([
        {"is": {"statusCode": 42}},
        {"is": {"headers": {"no good": "x"}}},
        {"is": {"headers": {"X-Split": "a\r\nb: c"}}},
    ]));
    for named in ["`42`", "no good", "X-Split"] {
        assert!(message(&get(port, "/").expect(500)).contains(named));
    }
}

#[test]
fn repeat_holds_across_connections() {
    let server = Server::start(&[]);
    let port = server.responding(json!([
        {"is": {"body": "a"}, "repeat": 2},
        {"is": {"body": "b"}},
        {"is": {"body": "c"}, "_behaviors": {"repeat": "2"}},
    ]));
    assert_eq!((0..10).map(|_| get(port, "/").text()).collect::<String>(), "aabccaabcc");
}

#[test]
fn a_seed_repeats_the_draws_of_weights_from_run_to_run() {
    let port = free_port();
    let run = || {
        let server = Server::start(&["--seed", "7", "--shards", "1"]);
        let weighted = |body, weight| json!({"is": {"body": body}, "weight": weight});
        let responses = [weighted("a", 3), weighted("b", 1), weighted("c", 0)];
        server.imposter(json!({"port": port, "stubs": [{"responses": responses}]}));
        let mut connection = Connection::open(port);
        (0..400).map(|_| connection.send(&Request::get("/")).text()).collect::<String>()
    };
    let draws = run();
    assert!((250..350).contains(&draws.matches('a').count()) && !draws.contains('c'), "{draws}");
    assert_eq!(draws, run());
}

#[test]
fn allow_cors_grants_only_a_whole_preflight() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({"allowCORS": true}));
    let partial = Request::new("OPTIONS", "/")
        .header("Origin", "http://app.test")
        .header("Access-Control-Request-Method", "PUT");
    assert_eq!(partial.send(port).header("access-control-allow-origin"), None);
    let granted = partial.header("Access-Control-Request-Headers", "x-id").send(port);
    for (name, value) in [("origin", "http://app.test"), ("methods", "PUT"), ("headers", "x-id")] {
        assert_eq!(granted.header(&format!("access-control-allow-{name}")), Some(value));
    }
}

#[test]
fn tcp_data_is_filled_defaulted_and_decoded() {
    let server = Server::start(&[]);
    let name = copy(json!("data"), "$name", regex("I am (\\w+)"));
    let text = server.imposter(json!({
        "protocol": "tcp",
        "defaultResponse": {"data": "what?\r\n"},
        "stubs": [{"responses": [{"is": {"data": "hi $name[1]\r\n"}, "behaviors": [name]}, {"is": {}}]}],
    }));
    let mut connection = Connection::open(text);
    for expected in ["hi Ada", "what?"] {
        connection.write("I am Ada");
        assert_eq!(connection.line().unwrap(), expected);
    }
    let stubs = json!([{"responses": [{"is": {"data": "AP8="}}]}]);
    let binary = server.imposter(json!({"protocol": "tcp", "mode": "binary", "stubs": stubs}));
    let mut connection = Connection::open(binary);
    connection.write("?");
    assert_eq!(connection.bytes(2).unwrap(), [0, 255]);
}

#[test]
fn the_rift_dialect_sends_compact_json_first_groups_and_markers() {
    let server = Server::start(&["--dialect", "rift"]);
    let id = copy(json!("path"), "$id", regex("/users/(\\d+)"));
    let port = server.imposter(json!({"stubs": [{
        "predicates": [{"startsWith": {"path": "/users"}}],
        "responses": [{"is": {"body": {"z": "$id", "a": 1}}, "behaviors": [id]}],
    }]}));
    let hit = get(port, "/users/7");
    assert_eq!(hit.text(), r#"{"a":1,"z":"7"}"#);
    assert_eq!(hit.header("content-type"), Some("application/json"));
    assert_eq!(
        (hit.header("x-rift-imposter"), hit.header("x-rift-no-match")),
        (Some("true"), None)
    );
    assert_eq!(get(port, "/").header("x-rift-no-match"), Some("true"));
}
