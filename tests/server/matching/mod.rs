//! Predicates, as a client meets them.

use serde_json::{Value, json};

use crate::support::{Connection, Request, Server};

/// Each stub has one predicate and answers with its own position.
fn stubs(field: &str, predicates: Value) -> Value {
    let stub = |(position, predicate): (usize, &Value)| json!({"predicates": [predicate], "responses": [{"is": {field: position.to_string()}}]});
    predicates.as_array().unwrap().iter().enumerate().map(stub).collect()
}

#[test]
fn the_first_matching_stub_answers_whatever_it_tests() {
    let server = Server::start(&[]);
    let predicates = json!([
        {"equals": {"body": "Emma"}, "xpath": {"selector": "//b:title", "ns": {"b": "urn:Books"}}},
        {"equals": {"body": 7}, "jsonpath": {"selector": "$..id"}},
        {"equals": {"form": {"name": "a b"}}},
        {"and": [{"matches": {"path": r"^/users/\d+$"}}, {"not": {"exists": {"headers": {"X-Skip": true}}}}]},
        {"startsWith": {"path": "/users"}},
    ]);
    let port = server.imposter(json!({"protocol": "http", "stubs": stubs("body", predicates)}));
    let form =
        Request::post("/users/1").header("Content-Type", "application/x-www-form-urlencoded");
    for (request, answer) in [
        (Request::post("/users/1").body("<title xmlns='urn:Books'>EMMA</title>"), "0"),
        (Request::post("/users/1").json(&json!({"user": {"id": 7}})), "1"),
        (form.body("name=a+b"), "2"),
        (Request::get("/users/1"), "3"),
        (Request::get("/users/1").header("x-skip", "1"), "4"),
        (Request::get("/other"), ""),
    ] {
        assert_eq!(request.send(port).text(), answer);
    }
}

#[test]
fn a_body_nested_too_deeply_is_refused_and_the_connection_lives_on() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({"protocol": "http", "stubs": stubs("body", json!([{"equals": {"body": {"id": 1}}}]))}));
    let mut connection = Connection::open(port);
    let refusal = connection.send(&Request::post("/").body("[".repeat(100_000))).expect(413);
    assert!(refusal.text().contains("nested"), "{}", refusal.text());
    assert_eq!(connection.send(&Request::post("/").json(&json!({"id": 1}))).text(), "0");
}

#[test]
fn a_script_nested_in_other_predicates_needs_the_injection_flag() {
    let server = Server::start(&[]);
    let stubs = stubs("body", json!([{"or": [{"not": {"inject": "() => true"}}]}]));
    let refusal =
        server.post("/imposters", &json!({"protocol": "http", "stubs": stubs})).expect(400).json();
    assert_eq!(refusal["errors"][0]["code"], "invalid injection");
    assert_eq!(refusal["errors"][0]["source"], stubs[0]);
}

#[test]
fn tcp_data_is_matched_as_text() {
    let server = Server::start(&[]);
    let stubs = stubs(
        "data",
        json!([{"equals": {"data": {"op": "ping"}}}, {"contains": {"data": "PING"}}]),
    );
    let mut connection =
        Connection::open(server.imposter(json!({"protocol": "tcp", "stubs": stubs})));
    for (data, answer) in [(r#"{"op": "Ping"}"#, b"0"), ("a ping", b"1")] {
        connection.write(data);
        assert_eq!(connection.bytes(1).unwrap(), answer);
    }
}
