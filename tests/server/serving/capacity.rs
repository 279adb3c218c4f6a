use serde_json::json;

use crate::support::{Connection, Request, Server, eventually};

fn limited(server: &Server, capacity: serde_json::Value) -> u16 {
    server.imposter(json!({"capacity": capacity, "defaultResponse": {"body": "served"}, "stubs": [
        {"predicates": [{"equals": {"path": "/hold"}}], "responses": [{"is": {}, "behaviors": [{"wait": 600_000}]}]},
    ]}))
}

/// Sends a request and returns once the imposter has taken it in.
fn arrive(server: &Server, port: u16, path: &str) -> Connection {
    let count = || server.get(&format!("/imposters/{port}")).json()["numberOfRequests"].take();
    let before = count();
    let mut connection = Connection::open(port);
    connection.write(format!("GET {path} HTTP/1.1\r\nHost: mock\r\n\r\n"));
    eventually("the request has arrived", || (count() != before).then_some(()));
    connection
}

#[test]
fn a_full_imposter_queues_then_refuses_and_a_leaver_frees_its_place() {
    let server = Server::start(&[]);
    let port = limited(
        &server,
        json!({"concurrent": 2, "queue": 1, "refusal": {"is": {"statusCode": 429, "body": "busy"}}}),
    );
    let [leaver, _stayer] = [0, 1].map(|_| arrive(&server, port, "/hold"));
    let mut queued = arrive(&server, port, "/quick");
    assert_eq!(Request::get("/quick").send(port).expect(429).text(), "busy");

    drop(leaver);
    assert_eq!(queued.read().text(), "served");
    assert_eq!(Request::get("/quick").send(port).text(), "served");
}

#[test]
fn a_refusal_is_written_like_any_other_response() {
    let server = Server::start(&[]);
    let copy =
        json!({"from": "path", "into": "PATH", "using": {"method": "regex", "selector": ".+"}});
    for refusal in [
        json!({"is": {"statusCode": 429, "body": "no PATH"}, "_behaviors": {"copy": copy}}),
        json!({"statusCode": 429, "body": "no /quick"}),
    ] {
        let port = limited(&server, json!({"concurrent": 1, "refusal": refusal}));
        let _holder = arrive(&server, port, "/hold");
        assert_eq!(Request::get("/quick").send(port).expect(429).text(), "no /quick");
    }
}

#[test]
fn the_default_refusal_is_a_503_and_nonsense_is_refused() {
    let server = Server::start(&[]);
    let port = limited(&server, json!({"concurrent": 1}));
    let _holder = arrive(&server, port, "/hold");
    assert_eq!(Request::get("/").send(port).expect(503).header("retry-after"), Some("1"));

    for (capacity, named) in [
        (json!({"concurrent": 0}), "at least 1"),
        (json!({"concurrent": 1, "queued": 2}), "queued"),
    ] {
        let refused = server
            .post("/imposters", &json!({"protocol": "http", "capacity": capacity}))
            .expect(400);
        assert!(refused.text().contains(named), "{}", refused.text());
    }
}

#[test]
fn a_key_without_effect_on_the_refusal_gives_a_warning() {
    let server = Server::start(&[]);
    let port = limited(&server, json!({"concurrent": 1, "refusal": {"fault": "HANG_UP"}}));
    let warnings = server.get(&format!("/imposters/{port}")).json()["_rift"]["warnings"].take();
    let message = warnings[0]["message"].as_str().unwrap();
    assert!(message.starts_with("capacity.refusal: ") && message.contains("HANG_UP"), "{message}");
}
