//! Whom a write waits for, and whom it names.

use rustix::process::Signal;

use super::harness::Traffic;
use super::*;
use crate::support::free_port;

/// Writes until the warnings are exactly `expected`. A busy machine can add to them.
#[track_caller]
fn write_until_warned(node: &Node, port: u16, expected: &str) {
    eventually(&format!("a write warns `{expected}`"), || {
        let response = node.send(&replace(port, "new"));
        let named = expected.rsplit('=').next().unwrap();
        assert!(response.status != 200 || warnings(&response).contains(named), "{response:?}");
        (response.status == 200 && warnings(&response) == expected).then_some(())
    });
}

#[test]
fn a_ready_member_that_lags_is_named_and_waits_before_it_answers_a_miss() {
    let fleet = Fleet::partitionable(3, &["--cluster-write-barrier-timeout=1"]);
    let (port, late_port) = (fleet.imposter(saying("old")), free_port());
    let (leader, via, lagging) = fleet.roles();
    fleet.block(leader, lagging, Traffic::Calls);
    write_until_warned(&fleet[via], port, &format!("unapplied={}", fleet[lagging].id()));
    assert_eq!(fleet[lagging].mock(port, &Request::get("/")).text(), "old");

    insist(&fleet[via], &keyed(create(late_port, "rescued"), "key")).expect(201);
    let through_gateway = Request::get(&format!("/__rift/{late_port}/"));
    let missed = fleet[lagging].send(&through_gateway).expect(404);
    assert_eq!(missed.header("rift-cluster-pull-on-miss"), Some("retry-after-timeout"));
    let waiting = send_aside(&fleet[lagging], through_gateway);
    fleet.heal();
    let answer = waiting.join().unwrap().unwrap();
    match answer.header("rift-cluster-pull-on-miss") {
        Some("retry-after-timeout") => {}
        Some("rescued-wait") | None => assert_eq!(answer.text(), "rescued"),
        Some(other) => panic!("unexpected marker {other}"),
    }
    all_come_to_hold(&fleet, port, &["new"]);
}

#[test]
fn a_frozen_or_dead_member_is_unreachable_and_catches_up_before_it_is_ready_again() {
    let mut fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(saying("old"));
    let (_, via, absent) = fleet.roles();
    let expected = format!("unreachable={}", fleet[absent].id());
    fleet[absent].freeze();
    write_until_warned(&fleet[via], port, &expected);
    fleet[absent].kill();
    write_until_warned(&fleet[via], port, &expected);

    let members = fleet[via].get("/_fleet/members");
    assert_eq!(members.header("rift-cluster-partial"), Some("true"));
    let rows = members.json()["members"].as_array().unwrap().clone();
    let row = rows.iter().find(|row| row["node_id"] == fleet[absent].id()).unwrap();
    assert_eq!((&row["reachable"], &row["last_applied"]), (&json!(false), &Value::Null));

    fleet[absent].spawn();
    fleet[absent].wait_until_ready();
    assert_eq!(fleet[absent].mock(port, &Request::get("/")).text(), "new");
}

#[test]
fn a_new_node_at_a_dead_members_address_does_not_answer_for_it() {
    let mut fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(saying("old"));
    let dead = fleet[2].id();
    fleet[2].kill();
    fleet[2] = fleet.prepare(2, &[]);
    fleet[2].spawn();
    fleet.settle();
    assert_ne!(fleet[2].id(), dead);
    write_until_warned(&fleet[0], port, &format!("unreachable={dead}"));
    assert!(fleet[2].output().contains("wrong node id"));

    assert!(fleet.remove_node(&dead, 2).status.success());
    eventually("the dead member is forgotten", || {
        (warnings(&fleet.write(0, replace(port, "newer"))).is_empty()).then_some(())
    });
}

#[test]
fn a_member_that_is_catching_up_or_draining_is_not_waited_for() {
    let mut fleet = Fleet::partitionable(3, &["--cluster-leave-timeout=600"]);
    let port = fleet.imposter(saying("old"));
    let (leader, via, member) = fleet.roles();
    fleet[member].kill();
    fleet.block(leader, member, Traffic::Calls);
    fleet[member].spawn();
    write_until_warned(&fleet[via], port, "");
    let probe = fleet[member].probe("/readyz").unwrap().expect(503).json();
    assert_eq!(probe, json!({"status": "not-ready", "pending": ["cluster-reconciled"]}));
    assert_eq!(
        fleet[member].probe("/healthz").unwrap().expect(200).json()["readiness"],
        "not-ready"
    );
    let listing = Request::get("/imposters");
    let served = eventually("it listens", || listing.try_send(fleet[member].admin_address()).ok());
    assert_eq!(served.header("rift-cluster-stale"), Some("true"));
    fleet[member].probe("/imposters").unwrap().expect(404);

    fleet.heal();
    fleet.settle();
    let (leader, via, member) = fleet.roles();
    fleet.block(leader, member, Traffic::Calls);
    fleet[member].signal(Signal::TERM);
    eventually("it drains", || {
        fleet[member].probe("/readyz").filter(|it| it.json()["status"] == "draining")
    });
    write_until_warned(&fleet[via], port, "");
    fleet[member].get("/imposters").expect(503);
    fleet[member].send(&append(port, "refused")).expect(503);
    fleet[member].mock(port, &Request::get("/")).expect(200);
}

#[test]
fn with_no_barrier_a_write_waits_for_the_accepting_node_alone() {
    let mut fleet = Fleet::start(3, &["--cluster-write-barrier=none"]);
    let (port, (_, via, absent)) = (free_port(), fleet.roles());
    fleet[absent].freeze();
    assert_eq!(warnings(&fleet.write(via, create(port, "here")).expect(201)), "");
    assert_eq!(fleet[via].mock(port, &Request::get("/")).text(), "here");
}

#[test]
fn an_accepting_node_that_has_not_applied_its_own_write_names_itself() {
    let fleet = Fleet::partitionable(
        3,
        &["--cluster-write-barrier=none", "--cluster-write-barrier-timeout=0.2"],
    );
    let port = fleet.imposter(saying("old"));
    all_come_to_hold(&fleet, port, &["old"]);
    // It can forward only while it still trusts its leader, which a stalled test can outlast.
    eventually("a write commits without reaching its own node", || {
        fleet.heal();
        fleet.settle();
        let (leader, via, _) = fleet.roles();
        fleet.block(leader, via, Traffic::Calls);
        let response = fleet[via].send(&replace(port, "new"));
        (warnings(&response) == format!("unapplied={}", fleet[via].id()))
            .then(|| revision(&response))
    });
}
