//! What requests see on one node.

use std::sync::Barrier;

use serde_json::json;

use super::{answering, as_user, key_path, per_user, step, three_steps, unavailable, visit};
use crate::support::{Connection, Request, Server, eventually, free_port};

#[test]
fn each_flow_walks_the_scenario_on_its_own() {
    let server = Server::start(&[]);
    let port = server.imposter(per_user(json!({}), three_steps()));
    let seen = ["ada", "ada", "bo", "ada", "ada", "bo"].map(|user| visit(port, user, "/next"));
    assert_eq!(seen, ["Started", "second", "Started", "third", "Started", "second"]);

    assert_eq!(Request::get("/next").send(port).text(), "Started");
    assert_eq!(
        visit(port, &port.to_string(), "/next"),
        "second",
        "no header means the port's flow"
    );
}

#[test]
fn exactly_one_of_nine_racing_requests_passes_a_one_shot_gate() {
    let server = Server::start(&[]);
    let stubs = vec![step("/take", "Started", "taken"), answering("/take", &["too late"])];
    let port = server.imposter(per_user(json!({}), stubs));
    let start = Barrier::new(9);
    let race = || {
        let mut connection = Connection::open(port);
        let has_won = |round: &usize| {
            start.wait();
            connection.send(&as_user(&round.to_string(), "/take")).text() == "Started"
        };
        (0..300).filter(has_won).collect::<Vec<_>>()
    };
    let mut wins = std::thread::scope(|scope| {
        [(); 9].map(|()| scope.spawn(race)).map(|racer| racer.join().unwrap()).concat()
    });
    wins.sort_unstable();
    assert_eq!(wins, Vec::from_iter(0..300));
}

#[test]
fn a_gated_stub_cycles_per_flow_and_the_stub_behind_it_for_everyone() {
    let server = Server::start(&[]);
    let mut polling = answering("/job", &["queued", "running", "done"]);
    polling["whenScenarioStateIs"] = json!("sent");
    let mut sending = answering("/send", &["ok"]);
    sending["willSetStateTo"] = json!("sent");
    let stubs = vec![polling, sending, answering("/job", &["a", "b"])];
    let port = server.imposter(per_user(json!({}), stubs));

    assert_eq!(["ada", "bo", "ada"].map(|user| visit(port, user, "/job")), ["a", "b", "a"]);
    assert_eq!(["ada", "bo"].map(|user| visit(port, user, "/send")), ["ok", "ok"]);
    let seen = ["ada", "ada", "bo", "ada", "cy"].map(|user| visit(port, user, "/job"));
    assert_eq!(seen, ["queued", "running", "queued", "done", "b"]);
}

#[test]
fn state_outlives_stub_edits_but_not_its_imposter() {
    let server = Server::start(&[]);
    let mut imposter = per_user(json!({}), three_steps());
    imposter["port"] = free_port().into();
    let port = server.imposter(imposter.clone());
    assert_eq!(visit(port, "ada", "/next"), "Started");
    let stub = json!({ "index": 0, "stub": answering("/other", &["x"]) });
    server.post(&format!("/imposters/{port}/stubs"), &stub).expect(200);
    assert_eq!(visit(port, "ada", "/next"), "second");

    server.delete(&format!("/imposters/{port}")).expect(200);
    server.imposter(imposter);
    assert_eq!(visit(port, "ada", "/next"), "Started");
}

#[test]
fn only_imposters_that_ask_share_their_flows() {
    let server = Server::start(&[]);
    let create = |scope| server.imposter(per_user(json!({ "contextScope": scope }), three_steps()));
    let [first, second, apart] = ["fleet", "fleet", "imposter"].map(create);
    let seen = [first, apart, second].map(|port| visit(port, "ada", "/next"));
    assert_eq!(seen, ["Started", "Started", "second"]);
    server.delete(&format!("/imposters/{second}")).expect(200);
    assert_eq!(visit(first, "ada", "/next"), "third");
}

#[test]
fn only_state_with_a_time_to_live_expires() {
    let server = Server::start(&[]);
    let lasting = server.imposter(per_user(json!({}), three_steps()));
    let fleeting = server.imposter(per_user(json!({ "ttlSeconds": 1 }), three_steps()));
    assert_eq!([lasting, fleeting].map(|port| visit(port, "ada", "/next")), ["Started"; 2]);
    let state = key_path(fleeting, "ada", "journey");
    eventually("the state expires", || (server.get(&state).status == 404).then_some(()));
    assert_eq!([lasting, fleeting].map(|port| visit(port, "ada", "/next")), ["second", "Started"]);
}

#[test]
fn a_full_node_refuses_new_flows_until_an_imposter_is_deleted() {
    let server = Server::start(&["--flow-max-bytes", "10000"]);
    let [port, other] = [(); 2].map(|()| server.imposter(per_user(json!({}), three_steps())));
    let mut connection = Connection::open(port);
    let mut responses =
        (0..1_000).map(|user| connection.send(&as_user(&user.to_string(), "/next")));
    let refusal = responses.find(|response| response.status != 200).unwrap();
    assert!(unavailable(refusal).contains("--flow-max-bytes"));
    assert_eq!(visit(port, "0", "/next"), "second", "a live flow goes on");

    server.delete(&format!("/imposters/{port}")).expect(200);
    eventually("there is room", || {
        (as_user("ada", "/next").send(other).status == 200).then_some(())
    });
}

#[test]
fn a_bad_setting_or_gate_is_refused_by_name() {
    let server = Server::start(&[]);
    for (mut imposter, name) in [
        (per_user(json!({ "ttlSeconds": 0 }), vec![]), "ttlSeconds"),
        (per_user(json!({ "durability": "always" }), vec![]), "durability"),
        (json!({ "_rift": { "sequencing": { "mode": "global" } } }), "sequencing.mode"),
        (
            json!({ "stubs": [{ "newScenarioState": 3, "responses": [{ "is": {} }] }] }),
            "newScenarioState",
        ),
    ] {
        (imposter["protocol"], imposter["port"]) = (json!("http"), free_port().into());
        let refusal = server.post("/imposters", &imposter).expect(400).json();
        assert!(refusal["errors"][0]["message"].as_str().unwrap().contains(name), "{refusal}");
    }
}
