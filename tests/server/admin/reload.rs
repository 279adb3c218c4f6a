use serde_json::{Value, json};

use super::{message, served, stub, stub_at};
use crate::support::{Request, Response, Server, free_port};

fn start(flags: &[&str], config: &Value) -> Server {
    let flags = [&["--configfile", "mocks.json"], flags].concat();
    Server::with_files(&flags, &[("mocks.json", &config.to_string())])
}

fn reload(server: &Server, config: &Value) -> Response {
    server.write_file("mocks.json", format!("{config:#}"));
    Request::post("/admin/reload").send(server.port)
}

fn imposter(port: u16, stubs: &[Value]) -> Value {
    json!({ "protocol": "http", "port": port, "stubs": stubs })
}

fn routes_to(port: u16) -> Value {
    json!({ "routes": [{ "id": "all", "target": { "port": port } }] })
}

#[test]
fn a_reload_keeps_what_did_not_change_and_what_the_api_made() {
    let [patched, dropped, added] = [(); 3].map(|()| free_port());
    let cycle = stub_at("/cycle", &["1", "2"]);
    let before = [imposter(patched, std::slice::from_ref(&cycle)), imposter(dropped, &[])];
    let server = start(&[], &json!({ "imposters": before }));
    let own = server.imposter(json!({ "stubs": [stub(&["api"])] }));
    served(patched, "/cycle");

    let after =
        [imposter(patched, &[cycle, stub(&["new"])]), imposter(added, &[]), imposter(own, &[])];
    let report = reload(&server, &json!({ "imposters": after })).expect(200).json();
    let lists = ["stubPatched", "deleted", "created", "replaced"].map(|list| report[list].clone());
    assert_eq!(json!(lists), json!([[patched], [dropped], [added], []]));
    assert!(report["warnings"][0].as_str().unwrap().contains(&own.to_string()));
    assert_eq!(
        [served(patched, "/cycle"), served(patched, "/"), served(own, "/")],
        ["2", "new", "api"]
    );
}

#[test]
fn an_invalid_table_refuses_the_whole_reload() {
    let port = free_port();
    let config =
        |body, routes| json!({ "imposters": [imposter(port, &[stub(&[body])])], "routes": routes });
    let server = start(&["--front-door", "127.0.0.1:0"], &config("old", routes_to(port)));
    let bad =
        json!({ "routes": [{ "id": "odd", "target": { "port": port, "strip_prefix": true } }] });
    let refusal = message(reload(&server, &config("new", bad)), 500);
    assert!(refusal.contains("mocks.json") && refusal.contains("`odd`"), "{refusal}");
    assert_eq!(served(server.front_door(), "/"), "old");

    reload(&server, &config("new", routes_to(port))).expect(200);
    assert_eq!(served(server.front_door(), "/"), "new");
    reload(&server, &json!({ "imposters": [] })).expect(200);
    assert_eq!(server.get("/front-door/routes").json(), json!({ "routes": [] }));
}

#[test]
fn routes_without_a_front_door_are_reported_at_start_and_on_reload() {
    let config = json!({ "imposters": [], "routes": routes_to(1) });
    let server = start(&[], &config);
    assert!(server.output().contains("--front-door"));
    assert!(
        reload(&server, &config).json()["warnings"][0].as_str().unwrap().contains("--front-door")
    );
    assert_eq!(server.get("/front-door/routes").json(), json!({ "routes": [] }));
}

#[test]
fn a_reload_that_needs_injection_is_a_400() {
    let server = start(&[], &json!({ "imposters": [] }));
    let injected = imposter(free_port(), &[json!({ "responses": [{ "inject": "() => ({})" }] })]);
    assert!(message(reload(&server, &injected), 400).contains("--allowInjection"));
}
