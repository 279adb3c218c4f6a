//! An owner that is dead, frozen or cut off costs an error, never a wrong answer.

use std::collections::BTreeMap;

use serde_json::json;

use super::fleet::{assert_all_moved, move_users, patiently, state_of};
use super::{answering, as_user, key_path, per_user, three_steps, unavailable};
use crate::fleet::harness::{Fleet, Node};
use crate::support::{Request, eventually};

/// The place of some user's owner, and that user.
fn an_owner(fleet: &Fleet, owners: &BTreeMap<String, String>) -> (usize, String) {
    let (user, owner) = owners.first_key_value().unwrap();
    (fleet.nodes.iter().position(|node| node.id() == *owner).unwrap(), user.clone())
}

/// With no syncs to speak of, only the copies in memory can save a write.
const RARE_SYNCS: &str = "--cluster-flow-fsync-interval-ms=60000";

#[test]
fn answered_transitions_survive_their_owners_kill_and_retirement() {
    let mut fleet = Fleet::start(3, &[RARE_SYNCS]);
    let port = fleet.imposter(per_user(json!({}), three_steps()));
    let owners = move_users(&fleet, port);
    let (owner, user) = an_owner(&fleet, &owners);
    let (id, survivor) = (fleet[owner].id(), (owner + 1) % 3);
    fleet[owner].kill();

    let message = unavailable(fleet[survivor].get(&key_path(port, &user, "journey")));
    assert!(message.contains(&format!("remove-node {id}")), "{message}");
    eventually("it is retired", || fleet.remove_node(&id, survivor).status.success().then_some(()));
    assert_all_moved(&fleet, port, &owners);
}

#[test]
fn nodes_killed_one_after_another_get_their_flows_back_from_the_copies() {
    let mut fleet = Fleet::start(3, &[RARE_SYNCS]);
    let port = fleet.imposter(per_user(json!({}), three_steps()));
    let owners = move_users(&fleet, port);
    for place in 0..3 {
        fleet[place].kill();
        fleet[place].spawn();
        fleet.settle();
        assert_all_moved(&fleet, port, &owners);
    }
}

#[test]
fn a_member_whose_flow_file_was_damaged_and_removed_is_refilled_by_the_others() {
    let mut fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(per_user(json!({}), three_steps()));
    let owners = move_users(&fleet, port);
    let file = fleet[0].state_dir().join("flows.redb");
    fleet[0].kill();
    std::fs::write(&file, "damaged").unwrap();
    fleet[0].spawn();
    assert!(!fleet[0].wait_for_exit().success());
    assert!(
        fleet[0].output().contains("flows.redb")
            && fleet[0].output().contains("move the file away")
    );

    std::fs::remove_file(file).unwrap();
    fleet[0].spawn();
    fleet.settle();
    assert_all_moved(&fleet, port, &owners);
}

#[test]
fn sync_flows_survive_every_node_being_killed_and_volatile_ones_do_not() {
    let mut fleet = Fleet::start(3, &[RARE_SYNCS]);
    let create =
        |durability| fleet.imposter(per_user(json!({ "durability": durability }), three_steps()));
    let [volatile, synced] = ["none", "sync"].map(create);
    let [forgotten, kept] = [volatile, synced].map(|port| move_users(&fleet, port));
    fleet.nodes.iter_mut().for_each(Node::kill);
    fleet.nodes.iter_mut().for_each(Node::spawn);
    fleet.settle();
    assert_all_moved(&fleet, synced, &kept);
    forgotten.keys().for_each(|user| assert_eq!(state_of(&fleet[0], volatile, user), "Started"));
}

#[test]
fn a_frozen_owner_gives_503_while_other_requests_are_served() {
    let mut fleet = Fleet::start(3, &[]);
    let cycling = (0..20).map(|stub| answering(&format!("/turn/{stub}"), &["turn", "turn"]));
    let stubs = three_steps().into_iter().chain(cycling).chain([answering("/plain", &["plain"])]);
    let port = fleet.imposter(per_user(json!({}), stubs.collect()));
    let owners = move_users(&fleet, port);
    let (owner, user) = an_owner(&fleet, &owners);
    fleet[owner].freeze();

    for node in fleet.running() {
        let message = unavailable(node.get(&key_path(port, &user, "journey")));
        assert!(message.contains(&fleet[owner].id()), "{message}");
        // The owner is known to be silent by now, so this is not sent and cannot take effect later.
        let is_shed = |message: &String| message.contains("is not answering");
        eventually("calls are shed", || {
            Some(unavailable(node.get(&key_path(port, &user, "journey")))).filter(is_shed)
        });
        unavailable(node.mock(port, &as_user(&user, "/next")));
        assert_eq!(node.mock(port, &Request::get("/plain")).text(), "plain");
        for stub in 0..20 {
            assert_eq!(node.mock(port, &Request::get(&format!("/turn/{stub}"))).text(), "turn");
        }
    }
    fleet[owner].thaw();
    assert_all_moved(&fleet, port, &owners);
}

#[test]
fn a_cut_off_owner_stops_answering_for_its_flows() {
    let fleet = Fleet::partitionable(3, &[]);
    let port = fleet.imposter(per_user(json!({}), three_steps()));
    let owners = move_users(&fleet, port);
    let (owner, user) = an_owner(&fleet, &owners);
    fleet.isolate(owner);

    eventually("its lease lapses", || {
        let response = fleet[owner].get(&key_path(port, &user, "journey"));
        (response.status != 200 && unavailable(response).contains("cut off")).then_some(())
    });
    unavailable(fleet[owner].mock(port, &as_user(&user, "/next")));
    fleet.heal();
    assert_all_moved(&fleet, port, &owners);
}

#[test]
fn local_reads_let_templates_outlive_the_owner_but_not_gates() {
    let mut fleet = Fleet::start(3, &[]);
    let mut showing = answering("/show", &["{{ state.journey }}"]);
    showing["responses"][0]["_rift"] = json!({ "templated": true });
    let stubs = [three_steps(), vec![showing]].concat();
    let port = fleet.imposter(per_user(json!({ "readConsistency": "local" }), stubs));
    let (owner, user) = an_owner(&fleet, &move_users(&fleet, port));
    let reader = (owner + 1) % 3;
    let show = |node: &Node| patiently(|| node.mock(port, &as_user(&user, "/show"))).text();
    eventually("the copy arrives", || (show(&fleet[reader]) == "second").then_some(()));

    fleet[owner].kill();
    assert_eq!(show(&fleet[reader]), "second");
    unavailable(fleet[reader].mock(port, &as_user(&user, "/next")));
}
