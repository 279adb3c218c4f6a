use serde_json::json;

use super::{message, served, stub};
use crate::support::{Request, Response, Server};

fn revision(response: &Response) -> &str {
    response.header("rift-cluster-revision").unwrap()
}

#[test]
fn a_stale_if_match_is_a_conflict() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({}));
    let path = format!("/imposters/{port}");
    let replace = |token: &str, body| {
        let request = Request::new("PUT", &format!("{path}/stubs")).header("If-Match", token);
        request.json(&json!({ "stubs": [stub(&[body])] })).send(server.port)
    };
    let read = server.get(&path);
    let written = replace(revision(&read), "first").expect(200);
    assert_eq!(revision(&written), revision(&server.get(&path)));

    let stale = replace(revision(&read), "second");
    assert_eq!(stale.header("rift-cluster-op-id"), None);
    assert!(message(stale, 409).starts_with("revision conflict"));
    for malformed in ["*", "W/\"1\"", "1, 2", "routes@1"] {
        replace(malformed, "second").expect(400);
    }
    Request::new("DELETE", "/imposters").header("If-Match", "1").send(server.port).expect(400);
    assert_eq!(served(port, "/"), "first");

    let bare = revision(&written).split_once('@').unwrap().1;
    replace(&format!("\"{bare}\""), "third").expect(200);
}

#[test]
fn posting_with_if_match_replaces_the_imposter() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({ "stubs": [stub(&["old"])] }));
    let read = server.get(&format!("/imposters/{port}"));
    let new = json!({ "protocol": "http", "port": port, "stubs": [stub(&["new"])] });
    let replace = Request::post("/imposters").header("If-Match", revision(&read)).json(&new);
    replace.send(server.port).expect(201);
    replace.send(server.port).expect(409);
    assert_eq!(served(port, "/"), "new");
}

#[test]
fn a_repeated_key_applies_once_even_after_the_imposter_is_gone() {
    let server = Server::start(&[]);
    let path = format!("/imposters/{}", server.imposter(json!({})));
    let add = |body| {
        let request = Request::post(&format!("{path}/stubs")).header("Idempotency-Key", "k");
        request.json(&json!({ "stub": stub(&[body]) })).send(server.port)
    };
    let (first, second) = (add("a").expect(200), add("a").expect(200));
    assert_eq!((revision(&first), first.text()), (revision(&second), second.text()));
    add("b").expect(422);
    server.delete(&path).expect(200);
    assert_eq!(revision(&add("a").expect(200)), revision(&first));
}
