//! State directories that version 0.1.0 wrote. Every release must go on opening them whole, so they
//! are never made again.

use std::fs::{self, File};
use std::path::Path;

use rustix::process::Signal;

use super::*;
use crate::support::Server;

fn unpack(name: &str, state_dir: &Path) {
    fs::create_dir_all(state_dir).unwrap();
    fs::write(state_dir.join("FORMAT"), "1\n").unwrap();
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/server/fleet/format_1").join(name);
    for packed in fs::read_dir(kept).unwrap().map(|entry| entry.unwrap().path()) {
        let mut file = File::create(state_dir.join(packed.file_stem().unwrap())).unwrap();
        std::io::copy(&mut flate2::read::GzDecoder::new(File::open(packed).unwrap()), &mut file)
            .unwrap();
    }
}

/// The stored member, and one that has joined it.
fn fleet_from(name: &str) -> Fleet {
    let mut fleet = Fleet::empty(&[], false);
    let mut node = fleet.prepare(0, &[]);
    unpack(name, &node.state_dir());
    node.spawn();
    fleet.nodes.push(node);
    fleet.add();
    fleet
}

/// Goes through the gateway, since another test may hold the stored ports.
fn assert_config_and_flows(send: impl Fn(Request) -> Response) {
    let get = |path: &str| send(Request::get(path)).expect(200);
    assert_eq!(get("/front-door/routes").json()["routes"][0]["match"]["host"], "old.test");
    assert_eq!(get("/imposters/9112").json()["stubs"][0]["responses"][0]["is"]["data"], "pong");
    let basket = get("/admin/imposters/9111/flow-state/ada/basket").json();
    assert_eq!(basket["value"], json!({"items": ["tea", 2]}));
    let next = |user| send(Request::get("/__rift/9111/next").header("X-User", user)).text();
    assert_eq!(["ada", "bob", "eve"].map(next), ["third", "second", "Started"]);
    assert_eq!(get("/__rift/9111/turn").text(), "b");
}

#[test]
fn a_lone_node_that_was_stopped_has_its_config_flows_cursors_and_requests() {
    let mut server = Server::launch(&["--datadir", "data"], &[], |command| {
        unpack("lone", &command.get_current_dir().unwrap().join("data/_cluster"));
    });
    let imposter = server.get("/imposters/9111").json();
    assert_eq!(imposter["numberOfRequests"], 4);
    assert_eq!(imposter["requests"][2]["headers"]["X-User"], "bob");
    let last = server.get("/imposters/9111/savedRequests?since=3").json()[0].take();
    assert_eq!(
        json!([last["method"], last["query"], last["body"], last["matchOutcome"]["stubIndex"]]),
        json!(["POST", {"n": "1"}, "/wA=", 3])
    );
    assert_eq!(server.get("/imposters/9112").json()["requests"][0]["data"], "ping");
    assert_config_and_flows(|request| request.send(server.port));

    server.restart(Signal::TERM);
    let imposter = server.get("/imposters/9111").json();
    assert_eq!(imposter["numberOfRequests"], 8);
    assert_eq!(imposter["requests"].as_array().unwrap().len(), 8);
}

#[test]
fn a_member_that_was_killed_has_its_config_flows_and_cursors() {
    let fleet = fleet_from("member");
    eventually("the flows have their owners", || {
        let spaces = fleet[1].get("/imposters/9111/spaces").json();
        (spaces["partial"] == false).then_some(())
    });
    assert_config_and_flows(|request| insist(&fleet[1], &request));
}

#[test]
fn a_member_has_its_snapshot_its_later_entries_and_a_write_parked_long_ago() {
    for node in fleet_from("snapshot").running() {
        assert_eq!(texts(node, 9101), ["snapshotted", "logged", "last"]);
        assert_eq!(node.get("/__rift/9101/logged").text(), "logged");
        assert_eq!(node.get("/front-door/routes").json()["routes"][0]["match"]["host"], "old.test");
        assert_eq!(node.members()["fleet_name"], "format one");
        let parked = fate(node, &uuid::Uuid::from_u128(1).to_string());
        assert!(parked["detail"].as_str().unwrap().starts_with("expired"), "{parked}");
    }
}
