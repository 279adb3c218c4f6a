use serde_json::{Value, json};

use super::{column, error, message, served, stub, stub_at};
use crate::support::{Request, Server};

fn with_id(id: &str, mut stub: Value) -> Value {
    stub["id"] = id.into();
    stub
}

#[test]
fn editing_one_stub_leaves_the_cursors_of_the_others() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({ "stubs": [stub_at("/cycle", &["1", "2", "3", "4"])] }));
    let stubs = format!("/imposters/{port}/stubs");
    assert_eq!(served(port, "/cycle"), "1");

    server.post(&stubs, &json!({ "index": 0, "stub": stub_at("/new", &["a"]) })).expect(200);
    assert_eq!([served(port, "/new"), served(port, "/cycle")], ["a", "2"]);
    server.put(&format!("{stubs}/0"), &stub_at("/new", &["b"])).expect(200);
    assert_eq!([served(port, "/new"), served(port, "/cycle")], ["b", "3"]);
    server.delete(&format!("{stubs}/0")).expect(200);
    assert_eq!([served(port, "/new"), served(port, "/cycle")], ["", "4"]);

    server.put(&stubs, &json!({ "stubs": [stub(&["only"])] })).expect(200);
    assert_eq!(
        server.get(&stubs).json()["stubs"],
        json!([server.get(&format!("{stubs}/0")).json()])
    );
    assert_eq!(served(port, "/cycle"), "only");
}

#[test]
fn bad_edits_are_refused_and_change_nothing() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({ "stubs": [stub(&["a"])] }));
    let stubs = format!("/imposters/{port}/stubs");
    let before = server.get(&stubs).text();
    assert_eq!(
        error(server.post(&stubs, &stub(&["b"])), 400),
        json!({ "code": "bad data", "message": "must contain 'stub' field" })
    );
    for index in [json!(2), json!(-1), json!("0")] {
        server.post(&stubs, &json!({ "index": index, "stub": stub(&["b"]) })).expect(400);
    }
    let injected = json!({ "responses": [{ "inject": "() => ({})" }] });
    assert_eq!(
        error(server.put(&format!("{stubs}/0"), &injected), 400)["code"],
        "invalid injection"
    );
    assert_eq!(error(server.delete(&format!("{stubs}/1")), 404)["code"], "bad data");
    server.put(&stubs, &json!({ "stubs": [stub(&["b"]), {}] })).expect(400);
    server.post("/imposters/1/stubs", &json!({ "stub": stub(&["b"]) })).expect(404);
    assert_eq!(server.get(&stubs).text(), before);
}

#[test]
fn a_stub_replaced_by_id_keeps_its_place_and_its_cursor() {
    let server = Server::start(&[]);
    let stubs = [with_id("a b/C", stub(&["1", "2"])), stub(&["later"])];
    let port = server.imposter(json!({ "stubs": stubs }));
    let by_id = format!("/imposters/{port}/stubs/by-id/a%20b%2FC");
    served(port, "/");
    server.put(&by_id, &with_id("overridden", stub(&["x", "y"]))).expect(200);
    assert_eq!(served(port, "/"), "y");
    assert_eq!(server.get(&by_id).json(), with_id("a b/C", stub(&["x", "y"])));

    server.post(&format!("/imposters/{port}/stubs"), &json!({ "stub": stubs[0] })).expect(409);
    server.delete(&by_id).expect(200);
    server.put(&by_id, &stubs[0]).expect(404);
    assert_eq!(served(port, "/"), "later");
}

#[test]
fn concurrent_additions_are_all_kept() {
    let server = Server::start(&[]);
    let stubs = format!("/imposters/{}/stubs", server.imposter(json!({})));
    let add = |_| server.post(&stubs, &json!({ "stub": stub(&["a"]) })).expect(200);
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| (0..10).map(add).count())));
    assert_eq!(server.get(&stubs).json()["stubs"].as_array().unwrap().len(), 80);
}

#[test]
fn tearing_down_a_space_spares_the_others() {
    let server = Server::start(&[]);
    let flow_state = json!({ "flowIdSource": "header:X-Team" });
    let port =
        server.imposter(json!({ "recordRequests": true, "_rift": { "flowState": flow_state } }));
    let space = |team| format!("/imposters/{port}/spaces/{team}");
    let call = |team| Request::get("/").header("X-Team", team).send(port).text();
    let add = |team| {
        let mut once = stub(&[team]);
        once["scenarioName"] = "visit".into();
        once["requiredScenarioState"] = "Started".into();
        once["newScenarioState"] = "visited".into();
        server.post(&format!("{}/stubs", space(team)), &once).expect(201).json()
    };
    add("red");
    assert_eq!(column(&add("blue")["stubs"], "space"), json!(["blue"]));
    assert_eq!([call("red"), call("blue")], ["red", "blue"]);

    assert_eq!(server.delete(&space("red")).json(), json!({ "space": "red", "tornDown": true }));
    let left = server.get(&format!("/imposters/{port}")).json();
    assert_eq!(column(&left["stubs"], "space"), json!(["blue"]));
    assert_eq!(column(&column(&left["requests"], "headers"), "X-Team"), json!(["blue"]));
    add("red");
    assert_eq!([call("red"), call("blue")], ["red", ""]);
    server.post(&format!("{}/stubs", space("red")), &json!({ "stub": stub(&["a"]) })).expect(400);
}

#[test]
fn script_files_are_inlined_from_the_scripts_dir_only() {
    let files = [("scripts/hi.rhai", r#"http(200, "hi")"#), ("outside.rhai", "pass()")];
    let server = Server::with_files(&["--allowInjection", "--scripts-dir", "scripts"], &files);
    let naming = |file| json!([{ "_rift": { "script": { "file": file } } }]);
    let port = server.responding(naming("hi.rhai"));
    let stubs = format!("/imposters/{port}/stubs");
    let stored = &server.get(&stubs).json()["stubs"][0]["responses"][0]["_rift"]["script"];
    assert_eq!(*stored, json!({ "engine": "rhai", "code": files[0].1 }));

    let refused =
        server.post(&stubs, &json!({ "stub": { "responses": naming("../outside.rhai") } }));
    assert!(message(refused, 400).contains("--scripts-dir"));
}

#[test]
fn lookups_stay_under_the_working_directory_without_injection() {
    let (server, elsewhere) = (Server::start(&[]), tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(elsewhere.path(), server.dir.path().join("link")).unwrap();
    let stubs = format!("/imposters/{}/stubs", server.imposter(json!({})));
    let add = |path: &str| {
        let lookup = json!({
            "key": { "from": "path", "using": { "method": "regex", "selector": ".*" } },
            "fromDataSource": { "csv": { "path": path, "keyColumn": "id" } },
            "into": "ROW",
        });
        let responses = json!([{ "is": {}, "_behaviors": { "lookup": [lookup] } }]);
        server.post(&stubs, &json!({ "stub": { "responses": responses } })).status
    };
    assert_eq!(add("data/not-there-yet.csv"), 200);
    let absolute = elsewhere.path().join("a.csv");
    for outside in [absolute.to_str().unwrap(), "../a.csv", "data/../../a.csv", "link/a.csv"] {
        assert_eq!(add(outside), 400, "{outside}");
    }
}

#[test]
fn warnings_follow_the_stubs_of_a_large_imposter_as_they_move() {
    let server = Server::start(&[]);
    let mut stubs: Vec<_> = (0..300).map(|number| stub_at(&format!("/{number}"), &["a"])).collect();
    stubs[7]["responses"][0]["is"]["status"] = 404.into();
    let port = server.imposter(json!({ "_rift": {}, "stubs": stubs }));
    let twin = json!({ "index": 0, "stub": stubs[20] });
    let warnings =
        server.post(&format!("/imposters/{port}/stubs"), &twin).json()["_rift"]["warnings"].take();
    assert_eq!(column(&warnings, "warningType"), json!(["exact_duplicate", "config_key_ignored"]));
    assert_eq!(column(&warnings, "stubIndex"), json!([21, 8]));
    assert!(
        warnings[1]["message"].as_str().unwrap().starts_with("responses[0].is.status: unknown")
    );
}

#[test]
fn an_edit_can_leave_the_journal_out_of_its_reply() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({ "recordRequests": true }));
    Request::get("/").send(port).expect(200);
    let add = |query: &str| {
        let path = format!("/imposters/{port}/stubs{query}");
        server.post(&path, &json!({ "stub": stub(&["a"]) })).expect(200).json()
    };
    assert_eq!(add("")["requests"][0]["path"], "/");
    let brief = add("?replayable=true");
    assert_eq!((brief.get("requests"), brief["stubs"].as_array().unwrap().len()), (None, 2));
}
