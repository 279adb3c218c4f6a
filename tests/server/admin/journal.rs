use serde_json::{Value, json};

use super::{column, served, stub, stub_at};
use crate::support::{Connection, Request, Response, Server};

fn recording(server: &Server) -> (u16, String) {
    let port = server.imposter(json!({ "recordRequests": true, "stubs": [stub_at("/a", &["a"])] }));
    (port, format!("/imposters/{port}"))
}

fn paths(listed: &Response) -> Value {
    column(&listed.json(), "path")
}

#[test]
fn filters_choose_what_is_listed_and_cleared() {
    let server = Server::start(&[]);
    let (port, imposter) = recording(&server);
    Request::post("/a").header("X-Id", "1=2").send(port);
    Request::post("/b").send(port);
    served(port, "/a?query");
    let list = |query: &str| server.get(&format!("{imposter}/savedRequests?{query}"));
    assert_eq!(paths(&list("match=method=POST")), json!(["/a", "/b"]));
    assert_eq!(paths(&list("match=path=/a&match=header:x-id=1%3D2")), json!(["/a"]));
    assert_eq!(paths(&list("match=method=POST&limit=1")), json!(["/b"]));
    let outcomes = column(&list("match=method=POST").json(), "matchOutcome");
    assert_eq!(outcomes, json!([{ "matched": true, "stubIndex": 0 }, { "matched": false }]));
    list("match=body=x").expect(400);
    list("since=-1").expect(400);

    let left = server.delete(&format!("{imposter}/savedRequests?match=path=/a")).json();
    assert_eq!(
        (column(&left["requests"], "path"), &left["numberOfRequests"]),
        (json!(["/b"]), &json!(3))
    );
    let none = server.delete(&format!("{imposter}/savedRequests")).json();
    assert_eq!((&none["requests"], &none["numberOfRequests"]), (&json!([]), &json!(0)));
}

#[test]
fn a_cursor_outlives_a_clear() {
    let server = Server::start(&[]);
    let (port, imposter) = recording(&server);
    served(port, "/1");
    assert_eq!(server.get(&format!("{imposter}/requests")).header("x-rift-next-index"), Some("1"));
    served(port, "/2");
    server.delete(&format!("{imposter}/savedRequests"));
    served(port, "/3");
    let later = server.get(&format!("{imposter}/savedRequests?since=1"));
    assert_eq!((paths(&later), later.header("x-rift-next-index")), (json!(["/3"]), Some("3")));
    assert_eq!(later.header("x-rift-truncated"), None);
}

#[test]
fn deleting_requests_follows_the_dialect() {
    for (dialect, left) in [("mountebank", 1), ("rift", 0)] {
        let server = Server::start(&["--dialect", dialect]);
        let (port, imposter) = recording(&server);
        served(port, "/a");
        assert_eq!(server.delete(&format!("{imposter}/requests")).json()["numberOfRequests"], left);
    }
}

#[test]
fn verify_counts_matches_and_shows_the_closest_miss() {
    let server = Server::start(&[]);
    let (port, imposter) = recording(&server);
    for (method, path) in [("POST", "/a"), ("GET", "/a"), ("GET", "/b")] {
        Request::new(method, path).send(port);
    }
    let (path, method) =
        (json!({ "equals": { "path": "/a" } }), json!({ "equals": { "method": "POST" } }));
    let verify = |asked| server.post(&format!("{imposter}/verify"), &asked);
    assert_eq!(verify(json!({ "predicates": [path] })).json(), json!({ "matched": 2, "total": 3 }));

    let asked =
        json!({ "predicates": [path, method], "includeRequests": true, "includeClosest": true });
    let report = verify(asked).json();
    assert_eq!(column(&report["requests"], "method"), json!(["POST"]));
    assert_eq!(report["closest"]["request"]["path"], "/a");
    let failed = json!([{ "predicate": method, "actual": { "method": "GET" } }]);
    assert_eq!(report["closest"]["failedPredicates"], failed);
    verify(json!({ "predicate": path })).expect(400);
    verify(json!({ "predicates": [{ "inject": "() => true" }] })).expect(400);
}

#[test]
fn a_name_that_the_json_library_reserves_is_shown_like_any_other() {
    let server = Server::start(&[]);
    let (port, imposter) = recording(&server);
    served(port, "/x?$serde_json::private::Number=abc");
    let asked = json!({ "predicates": [{ "equals": { "path": "/a" } }], "includeClosest": true });
    let report = server.post(&format!("{imposter}/verify"), &asked).expect(200).text();
    assert!(report.contains(r#""$serde_json::private::Number": "abc""#), "{report}");
}

#[test]
fn verify_runs_injected_predicates() {
    let server = Server::start(&["--allowInjection"]);
    let (port, imposter) = recording(&server);
    served(port, "/a");
    served(port, "/bb");
    let predicates = json!([{ "inject": "config => config.request.path.length > 2" }]);
    let report = server.post(&format!("{imposter}/verify"), &json!({ "predicates": predicates }));
    assert_eq!(report.json(), json!({ "matched": 1, "total": 2 }));
}

#[test]
fn eviction_is_reported_and_leaves_the_count_exact() {
    let server = Server::start(&["--journal-max-bytes", "20000"]);
    let (port, imposter) = recording(&server);
    let mut connection = Connection::open(port);
    (0..200).for_each(|_| _ = connection.send(&Request::post("/a").body("x".repeat(500))));
    assert_eq!(server.get(&imposter).json()["numberOfRequests"], 200);
    let report = server.post(&format!("{imposter}/verify"), &json!({})).json();
    assert_eq!(report["total"].as_u64().unwrap() + report["evicted"].as_u64().unwrap(), 200);
    let since = |index| server.get(&format!("{imposter}/savedRequests?since={index}"));
    assert_eq!(since(1).header("x-rift-truncated"), Some("true"));
    assert_eq!(since(199).header("x-rift-truncated"), None);
}

#[test]
fn debug_keeps_matches_on_the_stubs_that_were_hit() {
    let server = Server::start(&["--debug"]);
    let port = server.imposter(json!({ "stubs": [stub_at("/other", &["o"]), stub(&["hit"])] }));
    served(port, "/x");
    let stubs = server.get(&format!("/imposters/{port}")).json()["stubs"].take();
    assert_eq!(stubs[0].get("matches"), None);
    assert_eq!(column(&column(&stubs[1]["matches"], "request"), "path"), json!(["/x"]));
    assert!(!server.get(&format!("/imposters/{port}?replayable=true")).text().contains("matches"));
}
