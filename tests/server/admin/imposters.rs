use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::{column, error, message, served, stub};
use crate::support::{Request, Server, free_port};

#[test]
fn the_full_view_has_mountebanks_keys_order_and_indent() {
    let (server, port) = (Server::start(&[]), free_port());
    let stubs = json!([{ "responses": [{ "_behaviors": { "wait": 1 }, "is": {} }], "note": 1 }]);
    let written = json!({ "stubs": stubs, "name": "n", "port": port.to_string(), "protocol": "http", "other": 1 });
    let created = Request::post("/imposters").header("Host", "localhost:9").json(&written);
    let created = created.send(server.port).expect(201);

    let own = format!("http://localhost:9/imposters/{port}");
    let expected = json!({
        "protocol": "http", "port": port, "name": "n", "numberOfRequests": 0,
        "recordRequests": false, "requests": [],
        "stubs": [{
            "responses": [{ "is": {}, "behaviors": [{ "wait": 1 }] }],
            "note": 1,
            "_links": { "self": { "href": format!("{own}/stubs/0") } },
        }],
        "_links": { "self": { "href": own }, "stubs": { "href": format!("{own}/stubs") } },
    });
    assert_eq!(created.text(), format!("{expected:#}"));
    assert_eq!(created.header("location"), Some(&*own));
    assert_eq!(created.header("content-type"), Some("application/json; charset=utf-8"));
}

#[test]
fn an_export_can_be_put_back_and_exports_the_same() {
    let server = Server::start(&[]);
    let recorded = json!({ "is": { "body": "r", "_proxyResponseTime": 3 } });
    let port = server.imposter(json!({
        "host": "127.0.0.1", "enabled": false, "_rift": { "flowState": { "ttlSeconds": 9 } },
        "stubs": [{ "responses": [recorded] }],
    }));
    server.imposter(json!({ "protocol": "tcp", "mode": "binary" }));
    server.imposter(json!({ "protocol": "https" }));
    let export = server.delete("/imposters").json();
    let first = export["imposters"].as_array().unwrap().iter().find(|it| it["port"] == port);
    let expected = json!({
        "protocol": "http", "port": port, "host": "127.0.0.1", "recordRequests": false,
        "enabled": false, "stubs": [stub(&["r"])], "_rift": { "flowState": { "ttlSeconds": 9 } },
    });
    assert_eq!(first, Some(&expected));
    assert_eq!(server.get("/imposters").json(), json!({ "imposters": [] }));

    server.put("/imposters", &export).expect(200);
    assert_eq!(server.get("/imposters?replayable=TRUE").json(), export);
}

#[test]
fn proxies_and_their_recordings_can_each_be_left_out() {
    let server = Server::start(&[]);
    let proxy = json!({ "proxy": { "to": format!("http://127.0.0.1:{}", free_port()) } });
    let recorded = json!({ "is": { "_proxyResponseTime": 3 } });
    let stubs = json!([{ "responses": [recorded] }, { "responses": [proxy] }, stub(&["kept"])]);
    let path = format!("/imposters/{}", server.imposter(json!({ "stubs": stubs })));
    let kept = &stub(&["kept"])["responses"];

    let without = server.get(&format!("{path}?removeProxies=true")).json();
    assert_eq!(column(&without["stubs"], "responses"), json!([[recorded], kept]));
    let forgotten = server.delete(&format!("{path}/savedProxyResponses")).json();
    assert_eq!(column(&forgotten["stubs"], "responses"), json!([[proxy], kept]));
}

#[test]
fn imposters_without_a_port_get_free_ones_listed_in_the_order_sent() {
    let server = Server::start(&[]);
    let portless = |body| json!({ "protocol": "http", "stubs": [stub(&[body])] });
    let mut named = portless("c");
    named["port"] = free_port().into();
    let put =
        server.put("/imposters", &json!({ "imposters": [portless("a"), portless("b"), named] }));
    let posted = server.post("/imposters", &portless("d")).expect(201).json();

    let listed = put.json()["imposters"].take();
    let body = |imposter: &Value| served(imposter["port"].as_u64().unwrap() as u16, "/");
    let bodies: Vec<_> = listed.as_array().unwrap().iter().chain([&posted]).map(body).collect();
    assert_eq!(bodies, ["a", "b", "c", "d"]);
}

#[test]
fn deleting_closes_the_port_and_shows_the_imposter_as_it_was() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({ "recordRequests": true }));
    served(port, "/seen");
    let last = server.delete(&format!("/IMPOSTERS/{port}/")).expect(200).json();
    assert_eq!(column(&last["requests"], "path"), json!(["/seen"]));
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    assert_eq!(server.delete(&format!("/imposters/{port}")).expect(200).json(), json!({}));
    assert_eq!(error(server.get(&format!("/imposters/{port}")), 404)["code"], "no such resource");
}

#[test]
fn a_refused_write_changes_nothing() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({ "stubs": [stub(&["old"])] }));
    let (held, unused) = (free_port(), free_port());
    let _holder = TcpListener::bind(("0.0.0.0", held)).unwrap();
    let http = |port| json!({ "protocol": "http", "port": port });
    let before = server.get("/imposters").text();

    for taken in [port, held] {
        assert!(message(server.post("/imposters", &http(taken)), 400).contains(&taken.to_string()));
    }
    let twins = json!({ "protocol": "http", "stubs": [{ "id": "x", "responses": [{ "is": {} }] }, { "id": "x", "responses": [{ "is": {} }] }] });
    for last in [http(held), http(unused), json!({ "protocol": "http", "stubs": [{}] }), twins] {
        server.put("/imposters", &json!({ "imposters": [http(unused), last] })).expect(400);
    }
    assert_eq!(server.get("/imposters").text(), before);
    assert!(TcpStream::connect(("127.0.0.1", unused)).is_err());
    assert_eq!(served(port, "/"), "old");
}

#[test]
fn bad_bodies_get_mountebanks_errors() {
    let server = Server::start(&[]);
    let post = |body: &str| error(Request::post("/imposters").body(body).send(server.port), 400);
    assert_eq!(
        post("{x"),
        json!({ "code": "invalid JSON", "message": "Unable to parse body as JSON", "source": "{x" })
    );
    assert_eq!(
        post(""),
        json!({ "code": "bad data", "message": "'protocol' is a required field" })
    );
    for depth in [110, 5_000] {
        let nested = ["[", "]"].map(|bracket| bracket.repeat(depth)).concat();
        let refusal = post(&format!(r#"{{"protocol": "http", "serviceInfo": {nested}}}"#));
        assert!(refusal["message"].as_str().unwrap().contains("100 levels"), "{refusal}");
    }
    Request::post("/imposters")
        .body("\u{feff}{\"protocol\": \"http\"}\r\n")
        .send(server.port)
        .expect(201);
}

#[test]
fn replacing_resets_state_unless_asked_to_reconcile() {
    let (server, port) = (Server::start(&[]), free_port());
    let all = json!({ "imposters": [{ "protocol": "http", "port": port, "stubs": [stub(&["a", "b", "c"])] }] });
    server.put("/imposters", &all).expect(200);
    assert_eq!(served(port, "/"), "a");
    let reconciled = server.put("/imposters?reconcile=true", &all).json();
    assert_eq!((&reconciled["replaced"], served(port, "/")), (&json!([]), "b".into()));
    assert_eq!(server.put("/imposters", &all).json()["imposters"][0]["numberOfRequests"], 0);
    assert_eq!(served(port, "/"), "a");
}

#[test]
fn a_disabled_imposter_keeps_its_state() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({ "stubs": [stub(&["a", "b"])] }));
    served(port, "/");
    let disabled = server.post(&format!("/imposters/{port}/disable"), &json!({}));
    assert_eq!(disabled.json(), json!({ "message": "Imposter disabled" }));
    Request::get("/").send(port).expect(503);
    server.post(&format!("/imposters/{port}/enable"), &json!({})).expect(200);
    assert_eq!(served(port, "/"), "b");
    assert_eq!(server.get(&format!("/imposters/{port}")).json()["numberOfRequests"], 2);
}

#[test]
fn warnings_appear_only_on_imposters_that_use_rift() {
    let server = Server::start(&[]);
    let shadowed = json!([stub(&["a"]), { "responses": [{ "is": {} }] }]);
    let view = |imposter| server.get(&format!("/imposters/{}", server.imposter(imposter))).json();
    assert_eq!(view(json!({ "stubs": shadowed })).get("_rift"), None);

    let warned = view(json!({ "stubs": shadowed, "_rift": {}, "allowCors": true }));
    let warnings = warned["_rift"]["warnings"].to_string();
    assert!(
        warnings.contains("catch_all_not_last") && warnings.contains("`allowCORS`"),
        "{warnings}"
    );
}

#[test]
fn errors_do_not_quote_private_keys() {
    let server = Server::start(&[]);
    let key = "-----BEGIN EC PRIVATE KEY-----\nc2VjcmV0\n-----END EC PRIVATE KEY-----";
    let proxy = json!({ "key": key, "passphrase": "c2VjcmV0" });
    let invalid = json!({ "stubs": [{ "responses": [{ "is": {}, "proxy": proxy }] }] }).to_string();
    for body in [invalid, format!("{{\"key\": \"{key}\"}}")] {
        let refusal = Request::post("/imposters").body(body).send(server.port).expect(400).text();
        assert!(refusal.contains("(hidden)") && !refusal.contains("c2VjcmV0"), "{refusal}");
    }
}
