//! Writes that cannot be committed when they are made.

use super::harness::Traffic;
use super::*;

/// Cuts `place` off, and waits until it knows.
fn cut_off(fleet: &Fleet, place: usize) {
    fleet.isolate(place);
    eventually("it is isolated", || {
        (fleet[place].get("/_fleet/health").json()["isolated"] == true).then_some(())
    });
}

#[test]
fn a_cut_off_leader_serves_stale_parks_writes_and_replays_them_in_order() {
    let fleet = Fleet::partitionable(3, &[]);
    let port = fleet.imposter(saying("a"));
    let (minority, majority, _) = fleet.roles();
    cut_off(&fleet, minority);
    let served = fleet[minority].mock(port, &Request::get("/"));
    assert_eq!((served.text().as_str(), served.header("rift-cluster-stale")), ("a", Some("true")));
    fleet[minority].probe("/readyz").unwrap().expect(200);

    let parked = ["c", "d", "e"].map(|text| fleet[minority].send(&append(port, text)).expect(503));
    assert_eq!(parked[0].header("retry-after"), Some("1"));
    assert_eq!(parked[0].json()["errors"][0]["type"], "unavailable");
    let status = format!("/_fleet/ops/{}", op_id(&parked[0]));
    assert_eq!(fleet[minority].get(&status).json(), json!({"state": "pending"}));
    fleet[majority].get(&status).expect(404);
    assert_eq!(fleet[minority].get("/_fleet/health").json()["parked_intents"], 3);
    fleet.write(majority, append(port, "b")).expect(200);

    fleet.heal();
    fleet.write(minority, append(port, "f")).expect(200);
    all_come_to_hold(&fleet, port, &["a", "b", "c", "d", "e", "f"]);
    eventually("it is no longer stale", || {
        fleet[minority]
            .mock(port, &Request::get("/"))
            .header("rift-cluster-stale")
            .is_none()
            .then_some(())
    });
}

#[test]
fn a_late_parked_delete_leaves_a_newer_write_intact() {
    let fleet = Fleet::partitionable(3, &[]);
    let (rewritten, untouched) = (fleet.imposter(saying("old")), fleet.imposter(saying("old")));
    let (leader, minority, _) = fleet.roles();
    fleet.write(minority, replace(rewritten, "old")).expect(200);
    // The first delete is sent before the node knows that it is cut off, and arrives on healing.
    fleet.isolate(minority);
    let deletes =
        [rewritten, untouched].map(|port| op_id(&fleet[minority].send(&delete(port)).expect(503)));
    fleet.write(leader, replace(rewritten, "newer")).expect(200);
    fleet.heal();

    let refused = fate(&fleet[leader], &deletes[0]);
    assert_eq!(refused["state"], "failed");
    assert!(refused["detail"].as_str().unwrap().starts_with("superseded"), "{refused}");
    assert_eq!(fate(&fleet[minority], &deletes[1])["state"], "applied");
    all_come_to_hold(&fleet, rewritten, &["newer"]);
    all_come_to_hold(&fleet, untouched, &[]);
    eventually("it is logged", || fleet[minority].output().contains("superseded").then_some(()));
}

#[test]
fn a_write_parked_by_a_node_that_is_then_killed_happens_at_its_restart() {
    let mut fleet = Fleet::partitionable(3, &[]);
    let port = fleet.imposter(saying("a"));
    let (leader, via, _) = fleet.roles();
    cut_off(&fleet, via);
    let writing = send_aside(&fleet[via], append(port, "b"));
    wait_until_parked(&fleet[via]);
    fleet[via].kill();
    assert!(writing.join().unwrap().ok().is_none_or(|answer| answer.status == 503));
    fleet.heal();
    assert_eq!(texts(&fleet[leader], port), ["a"]);
    fleet[via].spawn();
    fleet.settle();
    all_come_to_hold(&fleet, port, &["a", "b"]);
}

#[test]
fn a_request_that_a_node_dies_reading_never_happens() {
    let mut fleet = Fleet::start(1, &[]);
    let port = fleet.imposter(saying("a"));
    let mut client = crate::support::Connection::try_open(fleet[0].admin_address()).unwrap();
    client.write(format!(
        "DELETE /imposters/{port} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{{"
    ));
    fleet[0].kill();
    assert!(client.try_read(false).is_err());
    fleet[0].spawn();
    fleet.settle();
    fleet.write(0, append(port, "b")).expect(200);
    assert_eq!(texts(&fleet[0], port), ["a", "b"]);
}

#[test]
fn a_retry_racing_the_replay_gets_the_same_revision_and_applies_once() {
    let fleet = Fleet::partitionable(3, &[]);
    let port = fleet.imposter(saying("a"));
    let (leader, minority, other) = fleet.roles();
    cut_off(&fleet, minority);
    let request = keyed(append(port, "b"), "key");
    let id = op_id(&fleet[minority].send(&request).expect(503));
    assert_eq!(op_id(&fleet[minority].send(&request).expect(503)), id);
    fleet[minority].send(&keyed(append(port, "other"), "key")).expect(422);
    assert_eq!(fleet[minority].members()["parked_intents"], 1);

    fleet.heal();
    let revisions = [other, minority, leader].map(|via| revision(&insist(&fleet[via], &request)));
    assert_eq!([fate(&fleet[minority], &id)["revision"].as_u64().unwrap(); 3], revisions);
    fleet.write(minority, append(port, "c")).expect(200);
    all_come_to_hold(&fleet, port, &["a", "b", "c"]);
}

#[test]
fn a_write_that_cannot_reach_a_live_leader_times_out_and_happens_later() {
    let fleet = Fleet::partitionable(3, &[]);
    let port = fleet.imposter(saying("a"));
    let (leader, via, other) = fleet.roles();
    [leader, other].into_iter().for_each(|to| fleet.block(via, to, Traffic::Calls));
    let timed_out = fleet[via].send(&append(port, "b")).expect(504);
    assert_eq!(timed_out.json()["errors"][0]["type"], "timeout");
    fleet.heal();
    // The advice in the error: retry under the op id.
    insist(&fleet[other], &keyed(append(port, "b"), &op_id(&timed_out))).expect(200);
    fleet.write(via, append(port, "c")).expect(200);
    all_come_to_hold(&fleet, port, &["a", "b", "c"]);
}
