//! `kill -9`, and what must not cause an election.

use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;

use super::harness::Traffic;
use super::*;
use crate::support::Connection;

#[test]
fn a_write_whose_leader_dies_before_the_commit_is_applied_once() {
    let mut fleet = Fleet::partitionable(3, &[]);
    let port = fleet.imposter(saying("a"));
    let (leader, via, other) = fleet.roles();
    [via, other].into_iter().for_each(|follower| fleet.block(follower, leader, Traffic::Answers));
    let writing = send_aside(&fleet[via], append(port, "b"));
    eventually("the write is parked", || {
        (writing.is_finished() || fleet[via].members()["parked_intents"] == 1).then_some(())
    });
    fleet[leader].kill();
    let answer = writing.join().unwrap().unwrap();
    assert!(matches!(answer.status, 200 | 503), "{answer:?}");
    assert_eq!(fate(&fleet[via], &op_id(&answer))["state"], "applied");
    fleet.heal();
    fleet[leader].spawn();
    fleet.settle();
    fleet.write(via, append(port, "c")).expect(200);
    assert_eq!(texts(&fleet[leader], port), ["a", "b", "c"]);
}

#[test]
fn a_write_whose_leader_dies_after_the_commit_keeps_its_revision() {
    let mut fleet = Fleet::partitionable(3, &[]);
    let port = fleet.imposter(saying("a"));
    let (leader, via, other) = fleet.roles();
    // The link must exist before its answers are held, or the write could not be forwarded.
    fleet.write(via, replace(port, "a")).expect(200);
    fleet.block(leader, via, Traffic::Answers);
    let request = keyed(append(port, "b"), "key");
    let writing = send_aside(&fleet[via], request.clone());
    all_come_to_hold(&fleet, port, &["a", "b"]);
    let committed = revision(&fleet[other].get(&format!("/imposters/{port}")));
    fleet[leader].kill();
    let answer = writing.join().unwrap().unwrap();
    assert!(answer.status == 503 || revision(&answer) == committed, "{answer:?}");
    assert_eq!(revision(&insist(&fleet[other], &request)), committed);
    fleet.write(via, append(port, "c")).expect(200);
    assert_eq!(texts(&fleet[other], port), ["a", "b", "c"]);
}

#[test]
fn killing_every_node_amid_writes_loses_none_that_was_acknowledged() {
    let mut fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(saying("first"));
    let first = insist(&fleet[0], &keyed(append(port, "keyed"), "key")).expect(200);
    let writers: Vec<_> = fleet
        .running()
        .map(|node| {
            let (address, place) = (node.admin_address(), node.place);
            std::thread::spawn(move || {
                let texts = (0..).map(|number| format!("{place}:{number:05}"));
                let answers = texts.map_while(|text| {
                    Some((append(port, &text).try_send(address).ok()?.status, text))
                });
                answers
                    .filter_map(|(status, text)| (status == 200).then_some(text))
                    .collect::<Vec<_>>()
            })
        })
        .collect();
    eventually("writes flow", || (texts(&fleet[0], port).len() > 40).then_some(()));
    fleet.running().for_each(|node| node.signal(Signal::KILL));
    fleet.nodes.iter_mut().for_each(|node| _ = node.wait_for_exit());
    let acknowledged: Vec<_> =
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect();

    fleet.nodes.iter_mut().for_each(Node::spawn);
    fleet.settle();
    // A node's own write comes after all that it had parked.
    (0..3).for_each(|via| _ = fleet.write(via, append(port, &format!("{via}:last"))).expect(200));
    let held = texts(&fleet[0], port);
    assert!(acknowledged.iter().all(|text| held.contains(text)));
    for node in fleet.running() {
        assert_eq!(texts(node, port), held);
        let own = held.iter().filter(|text| text.starts_with(&format!("{}:", node.place)));
        assert!(own.is_sorted_by(|earlier, later| earlier < later), "{held:?}");
    }
    assert_eq!(
        revision(&insist(&fleet[1], &keyed(append(port, "keyed"), "key"))),
        revision(&first)
    );
}

#[test]
fn saturated_shards_and_a_returning_follower_cause_no_election() {
    let mut fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(saying("load"));
    let term = fleet[0].members()["term"].clone();
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for address in fleet.running().flat_map(|node| [node.address(port); 2]) {
            let is_done = &is_done;
            scope.spawn(move || {
                let mut connection = Connection::try_open(address).unwrap();
                while !is_done.load(Ordering::Relaxed) {
                    connection.write("GET / HTTP/1.1\r\nHost: a\r\n\r\n".repeat(200));
                    (0..200).for_each(|_| _ = connection.read().expect(200));
                }
            });
        }
        // The load lasts for several election timeouts.
        std::thread::sleep(std::time::Duration::from_secs(3));
        is_done.store(true, Ordering::Relaxed);
    });
    let (leader, _, paused) = fleet.roles();
    fleet[paused].freeze();
    eventually("it is missed", || {
        fleet[leader].get("/_fleet/health").header("rift-cluster-partial").map(drop)
    });
    fleet[paused].thaw();
    fleet.settle();
    assert_eq!(fleet[0].members()["term"], term);
}
