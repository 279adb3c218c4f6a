//! Joining, leaving and being refused.

use rustix::process::Signal;

use super::*;

fn voters(node: &Node) -> Vec<Value> {
    node.members()["voters"].as_array().unwrap().clone()
}

/// Starts a node that must give up, and gives its output.
#[track_caller]
fn refusal(mut node: Node) -> String {
    node.spawn();
    assert!(!node.wait_for_exit().success());
    node.output()
}

#[test]
fn nodes_stopped_one_after_another_leave_and_return_with_their_ids() {
    let mut fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(saying("0"));
    let (first, ids) = (fleet.leader(), voters(&fleet[0]));
    for (step, text) in ["1", "2", "3"].into_iter().enumerate() {
        let (leaver, stayer) = ((first + step) % 3, (first + step + 1) % 3);
        fleet[leaver].stop();
        eventually("it has left", || {
            (fleet[stayer].members()["members"].as_array()?.len() == 2).then_some(())
        });
        assert_eq!(warnings(&fleet.write(stayer, append(port, text)).expect(200)), "");
        // The founder has no seeds, only the members that it remembers.
        fleet[leaver].spawn();
        fleet.settle();
    }
    assert_eq!(voters(&fleet[0]), ids);
    all_come_to_hold(&fleet, port, &["0", "1", "2", "3"]);
}

#[test]
fn stopping_every_node_at_once_or_in_turn_loses_nothing() {
    let mut fleet = Fleet::start(3, &["--cluster-leave-timeout=2"]);
    let port = fleet.imposter(saying("a"));
    fleet.running().for_each(|node| node.signal(Signal::TERM));
    fleet.nodes.iter_mut().for_each(|node| assert!(node.wait_for_exit().success()));
    fleet.nodes.iter_mut().for_each(Node::spawn);
    fleet.settle();
    fleet.write(2, append(port, "b")).expect(200);

    fleet.nodes.iter_mut().for_each(Node::stop);
    assert!(fleet[2].output().contains("stops as a member"));
    fleet.nodes.iter_mut().for_each(Node::spawn);
    fleet.settle();
    fleet.running().for_each(|node| assert_eq!(texts(node, port), ["a", "b"]));
}

#[test]
fn a_node_with_parked_writes_stays_a_member_and_keeps_them() {
    let mut fleet = Fleet::partitionable(3, &["--cluster-leave-timeout=1"]);
    let port = fleet.imposter(saying("a"));
    let (_, leaver, other) = fleet.roles();
    fleet.isolate(leaver);
    fleet[leaver].send(&append(port, "b")).expect(503);
    fleet[leaver].stop();
    assert!(fleet[leaver].output().contains("it has parked writes"));
    assert_eq!(voters(&fleet[other]).len(), 3);
    fleet.heal();
    fleet[leaver].spawn();
    fleet.settle();
    all_come_to_hold(&fleet, port, &["a", "b"]);
}

#[test]
fn only_a_member_that_is_gone_can_be_retired_and_it_may_come_back() {
    let mut fleet = Fleet::start(3, &[]);
    let (leader, via, gone) = fleet.roles();
    let says = |fleet: &Fleet, id: &str, succeeds: bool, text: &str| {
        let output = fleet.remove_node(id, via);
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() == succeeds && said.contains(text), "{said}");
    };
    says(&fleet, "12345", true, "not a member");
    says(&fleet, &fleet[leader].id(), false, "SIGTERM");
    says(&fleet, &fleet[gone].id(), false, "SIGTERM");
    fleet[gone].freeze();
    says(&fleet, &fleet[gone].id(), false, "may be alive");
    fleet[gone].kill();
    says(&fleet, &fleet[gone].id(), true, "m_idx");
    eventually("two voters remain", || (voters(&fleet[via]).len() == 2).then_some(()));

    let port = fleet.imposter(saying("meanwhile"));
    fleet[gone].spawn();
    fleet.settle();
    assert_eq!(texts(&fleet[gone], port), ["meanwhile"]);
}

#[test]
fn a_node_with_another_secret_dialect_or_fleet_is_refused_by_name() {
    let fleet = Fleet::start(1, &[]);
    assert!(
        refusal(fleet.prepare(1, &["--cluster-secret=other"])).contains("wrong cluster secret")
    );
    eventually("it is logged", || {
        fleet[0].output().contains("127.0.0.2: wrong cluster secret").then_some(())
    });
    assert!(refusal(fleet.prepare(1, &["--dialect=rift"])).contains("--dialect mountebank"));

    let mut other = Fleet::start(2, &[]);
    other.nodes.iter_mut().for_each(Node::kill);
    other[1].flags.push(format!("--cluster-seeds={}", fleet[0].peer_address()));
    other[1].spawn();
    eventually("it is refused", || {
        other[1].output().contains("belongs to another fleet").then_some(())
    });
    assert_eq!(fleet[0].members()["members"].as_array().unwrap().len(), 1);
    other[0].flags.push("--dialect=rift".into());
    assert!(refusal(other.nodes.remove(0)).contains("--dialect mountebank"));
    assert!(!fleet[0].output().contains(harness::SECRET));
}

#[test]
fn the_tenth_node_serves_without_a_vote_until_a_voter_leaves() {
    let mut fleet = Fleet::start(9, &["--shards=1", "--cluster-leave-timeout=600"]);
    let tenth = fleet.spawn(&[]);
    fleet[tenth].wait_until_ready();
    let port = fleet.imposter(saying("everywhere"));
    assert_eq!(fleet[tenth].mock(port, &Request::get("/")).text(), "everywhere");
    let votes = || voters(&fleet[tenth]).contains(&fleet[tenth].id().into());
    assert!(!votes());
    fleet[4].signal(Signal::TERM);
    eventually("it votes", || votes().then_some(()));
    assert_eq!(voters(&fleet[tenth]).len(), 9);
}
