//! The admin routes for scenarios, flow keys and spaces.

use serde_json::{Value, json};

use super::{answering, as_user, key_path, per_user, three_steps, visit};
use crate::support::{Request, Server};

fn start() -> (Server, u16) {
    let server = Server::start(&[]);
    let mut label = answering("/mine", &["mine"]);
    (label["scenarioName"], label["space"]) = (json!("a label"), json!("ada"));
    let mut imposter = per_user(json!({}), [three_steps(), vec![label]].concat());
    imposter["recordRequests"] = json!(true);
    let port = server.imposter(imposter);
    (server, port)
}

fn scenarios(journey: &str) -> Value {
    json!([{ "name": "a label", "state": "Started" }, { "name": "journey", "state": journey }])
}

#[test]
fn scenarios_are_read_set_and_reset_one_flow_at_a_time() {
    let (server, port) = start();
    let base = format!("/imposters/{port}/scenarios");
    let unmoved = json!({ "flowId": port.to_string(), "scenarios": scenarios("Started") });
    assert_eq!(server.get(&base).json(), unmoved);

    for user in ["ada", "bo"] {
        let set = server
            .put(&format!("{base}/journey/state"), &json!({ "flowId": user, "state": "third" }));
        assert_eq!(set.json(), json!({ "flowId": user, "name": "journey", "state": "third" }));
    }
    server.put(&key_path(port, "ada", "basket"), &json!({ "value": 2 })).expect(200);
    let reset = server.post(&format!("{base}/reset"), &json!({ "flowId": "ada" }));
    assert_eq!(reset.json(), json!({ "flowId": "ada", "reset": true }));

    assert_eq!(server.get(&format!("{base}?flowId=bo")).json()["scenarios"], scenarios("third"));
    assert_eq!(["ada", "bo"].map(|user| visit(port, user, "/next")), ["Started", "third"]);
    server.get(&key_path(port, "ada", "basket")).expect(200);
    let bodiless = Request::post(&format!("{base}/reset")).send(server.port);
    assert_eq!(bodiless.json()["flowId"], port.to_string());
}

#[test]
fn any_json_value_is_kept_exactly_under_any_name() {
    let (server, port) = start();
    let path = key_path(port, "a%2Fb%20c", "caf%C3%A9");
    server.get(&path).expect(404);
    for text in ["null", "\"\"", "18446744073709551616", r#"{"z":[1.50,true],"a":"\u0000"}"#] {
        let value: Value = serde_json::from_str(text).unwrap();
        let stored = json!({ "flowId": "a/b c", "key": "café", "value": value });
        assert_eq!(server.put(&path, &json!({ "value": value })).json(), stored);
        assert_eq!(server.get(&path).json()["value"].to_string(), text);
    }
    for _ in 0..2 {
        assert_eq!(server.delete(&path).json()["deleted"], true);
    }
    server.get(&path).expect(404);
}

#[test]
fn clearing_a_flow_mends_a_scenario_whose_key_was_overwritten() {
    let (server, port) = start();
    server.put(&key_path(port, "ada", "journey"), &json!({ "value": 7 })).expect(200);
    assert!(as_user("ada", "/next").send(port).expect(500).text().contains("`journey`"));
    let cleared = server.delete(&format!("/admin/imposters/{port}/flow-state/ada"));
    assert_eq!(cleared.json(), json!({ "flowId": "ada", "cleared": true }));
    assert_eq!(visit(port, "ada", "/next"), "Started");
}

#[test]
fn spaces_show_their_stubs_states_and_requests() {
    let (server, port) = start();
    assert_eq!(["bo", "ada"].map(|user| visit(port, user, "/next")), ["Started"; 2]);
    assert_eq!(["bo", "ada"].map(|user| visit(port, user, "/mine")), ["", "mine"]);
    server.put(&key_path(port, "bo", "basket"), &json!({ "value": 2 })).expect(200);

    let space = server.get(&format!("/imposters/{port}/spaces/ada")).json();
    assert_eq!(space["stubs"].as_array().unwrap().len(), 1);
    assert_eq!(
        (&space["scenarios"], &space["numberOfRequests"]),
        (&scenarios("second"), &json!(2))
    );
    let row = |space, keys| json!({ "space": space, "entryCount": keys, "owner": null });
    let listed = json!({ "spaces": [row("ada", 1), row("bo", 2)], "partial": false });
    assert_eq!(server.get(&format!("/imposters/{port}/spaces")).json(), listed);

    server.delete(&format!("/imposters/{port}/spaces/ada")).expect(200);
    assert_eq!(["bo", "ada"].map(|user| visit(port, user, "/next")), ["second", "Started"]);
}

#[test]
fn bad_requests_change_nothing() {
    let (server, port) = start();
    let state = format!("/imposters/{port}/scenarios/journey/state");
    for body in
        [json!({}), json!({ "state": 1 }), json!({ "state": "x", "flowId": [] }), json!("x")]
    {
        server.put(&state, &body).expect(400);
    }
    server.put(&key_path(port, "ada", "k"), &json!({ "val": 1 })).expect(400);
    Request::new("PUT", &state).body("{").send(server.port).expect(400);
    assert_eq!(server.get(&format!("/imposters/{port}/spaces")).json()["spaces"], json!([]));

    for path in ["/imposters/1/scenarios", "/imposters/1/spaces", &key_path(1, "ada", "k")] {
        server.get(path).expect(404);
    }
}
