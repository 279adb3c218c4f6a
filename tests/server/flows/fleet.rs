//! A healthy fleet answers as one server, also while its members change.
//!
//! A busy machine can stall a node for long enough to cause a 503. These tests allow for that, and
//! for nothing else.

use std::collections::BTreeMap;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{answering, as_user, key_path, per_user, step, three_steps};
use crate::fleet::harness::{Fleet, Node};
use crate::support::{Connection, Request, Response, eventually};

/// Repeats a request that is safe to repeat until it gets something other than a 503.
pub fn patiently(send: impl Fn() -> Response) -> Response {
    eventually("flow state is available", || Some(send()).filter(|response| response.status != 503))
}

pub fn state_of(node: &Node, port: u16, user: &str) -> Value {
    let path = format!("/imposters/{port}/scenarios?flowId={user}");
    patiently(|| node.get(&path)).expect(200).json()["scenarios"][0]["state"].take()
}

/// Moves 30 users to `second`, through every running node, and gives their owners by user.
pub fn move_users(fleet: &Fleet, port: u16) -> BTreeMap<String, String> {
    let nodes: Vec<_> = fleet.running().collect();
    let mut users = 0..;
    let move_one = |node: &&Node| {
        let user = eventually("a user moves", || {
            let user = format!("user-{}", users.next()?);
            (node.mock(port, &as_user(&user, "/next")).status == 200).then_some(user)
        });
        let space = patiently(|| node.get(&format!("/imposters/{port}/spaces/{user}"))).json();
        (user, space["owner"].as_str().unwrap().to_owned())
    };
    nodes.iter().cycle().take(30).map(move_one).collect()
}

#[track_caller]
pub fn assert_all_moved(fleet: &Fleet, port: u16, users: &BTreeMap<String, String>) {
    for node in fleet.running() {
        users.keys().for_each(|user| assert_eq!(state_of(node, port, user), "second", "{user}"));
    }
}

fn connect(node: &Node, port: u16) -> Connection {
    Connection::try_open(node.address(port)).unwrap()
}

#[test]
fn each_request_sees_the_last_ones_transition_whichever_node_it_reaches() {
    let fleet = Fleet::start(3, &[]);
    for durability in ["none", "async", "sync"] {
        let port = fleet.imposter(per_user(json!({ "durability": durability }), three_steps()));
        let mut users = (0..).map(|user: u32| user.to_string());
        for _ in 0..12 {
            eventually("a user goes round twice", || {
                let request = as_user(&users.next()?, "/next");
                for (turn, state) in ["Started", "second", "third"].repeat(2).iter().enumerate() {
                    let response =
                        Some(fleet[turn % 3].mock(port, &request)).filter(|it| it.status != 503)?;
                    assert_eq!(response.text(), *state);
                }
                Some(())
            });
        }
    }
}

#[test]
fn responses_stay_in_order_round_the_nodes_unless_cycling_is_local() {
    let fleet = Fleet::start(3, &[]);
    let mut stub = answering("/", &["a", "b", "c", "d"]);
    stub["responses"][1]["repeat"] = json!(2);
    let turns = |port, count| -> String {
        (0..count).map(|turn| fleet[turn % 3].mock(port, &Request::get("/")).text()).collect()
    };
    // A stalled owner means a fallback, which repeats a turn.
    eventually("a stub is cycled without a stall", || {
        let port = fleet.imposter(json!({ "stubs": [stub] }));
        (turns(port, 100) == "abbcd".repeat(20)).then_some(())
    });
    let local =
        fleet.imposter(json!({ "_rift": { "sequencing": { "mode": "local" } }, "stubs": [stub] }));
    assert_eq!(turns(local, 12), "aaabbbbbbccc");
}

#[test]
fn exactly_one_of_nine_requests_racing_through_three_nodes_passes_a_one_shot_gate() {
    const ROUNDS: usize = if cfg!(debug_assertions) { 1_000 } else { 10_000 };
    let fleet = Fleet::start(3, &[]);
    let stubs = vec![step("/take", "Started", "taken"), answering("/take", &["too late"])];
    let port = fleet.imposter(per_user(json!({}), stubs));
    let start = Barrier::new(9);
    let race = |mut connection: Connection| -> Vec<_> {
        let take = |round: usize| {
            start.wait();
            // A racer that panicked would leave the others waiting for it.
            let response = connection.try_send(&as_user(&round.to_string(), "/take")).ok()?;
            (response.status == 200).then(|| response.text() == "Started")
        };
        (0..ROUNDS).map(take).collect()
    };
    let connections: [_; 9] = std::array::from_fn(|racer| connect(&fleet[racer % 3], port));
    let racers = std::thread::scope(|scope| {
        connections.map(|connection| scope.spawn(|| race(connection))).map(|it| it.join().unwrap())
    });
    let mut clean_rounds = 0;
    for round in 0..ROUNDS {
        let winners = racers.iter().filter(|racer| racer[round] == Some(true)).count();
        let is_clean = racers.iter().all(|racer| racer[round].is_some());
        assert!(winners == 1 || (winners == 0 && !is_clean), "{winners} won round {round}");
        clean_rounds += usize::from(is_clean);
    }
    assert!(clean_rounds > ROUNDS / 2, "{clean_rounds}");
}

#[test]
fn counters_lose_no_increment_while_nodes_join_and_leave() {
    const USERS: usize = 24;
    let mut fleet = Fleet::start(3, &[]);
    let counting =
        json!({ "is": {}, "_rift": { "stateOps": [{ "op": "increment", "key": "n" }] } });
    let port = fleet.imposter(per_user(json!({}), vec![json!({ "responses": [counting] })]));
    let [answered, failed] = [(); 2].map(|()| [const { AtomicU64::new(0) }; USERS]);
    let is_done = AtomicBool::new(false);
    let count = |mut connection: Connection| {
        for user in (0..USERS).cycle().take_while(|_| !is_done.load(Relaxed)) {
            let is_answered = connection.send(&as_user(&user.to_string(), "/")).status == 200;
            (if is_answered { &answered } else { &failed })[user].fetch_add(1, Relaxed);
        }
    };
    let another_lap = || {
        let before = answered[0].load(Relaxed);
        eventually("counting goes on", || (answered[0].load(Relaxed) > before + 4).then_some(()));
    };
    std::thread::scope(|scope| {
        let _stop_counting = Raise(&is_done);
        for connection in [1, 1, 2, 2].map(|node| connect(&fleet[node], port)) {
            scope.spawn(|| count(connection));
        }
        another_lap();
        let joiner = fleet.spawn(&[]);
        fleet.add();
        another_lap();
        [0, joiner].iter().for_each(|&leaver| fleet[leaver].signal(Signal::TERM));
        [0, joiner].iter().for_each(|&leaver| assert!(fleet[leaver].wait_for_exit().success()));
        // On a busy machine a leaver can run out of time and stay a member.
        [0, joiner].iter().for_each(|&leaver| fleet[leaver].spawn());
        fleet.settle();
        another_lap();
    });
    for user in 0..USERS {
        let path = key_path(port, &user.to_string(), "n");
        let counted = patiently(|| fleet[0].get(&path)).json()["value"].as_u64().unwrap();
        let (answered, failed) = (answered[user].load(Relaxed), failed[user].load(Relaxed));
        assert!(
            (answered..=answered + failed).contains(&counted),
            "{counted} of {answered} + {failed}"
        );
    }
}

/// Sets its flag when dropped, so that threads end even if the test panics.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn spaces_are_listed_with_their_owners_from_any_node() {
    let mut fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(per_user(json!({}), three_steps()));
    let owners = move_users(&fleet, port);
    let path = format!("/imposters/{port}/spaces");
    for node in fleet.running() {
        let listing = eventually("every owner answers", || {
            Some(node.get(&path).json()).filter(|it| it["partial"] == false)
        });
        for (user, owner) in &owners {
            let row = json!({ "space": user, "entryCount": 1, "owner": owner });
            assert!(listing["spaces"].as_array().unwrap().contains(&row), "{row} in {listing}");
        }
    }
    fleet[2].kill();
    let listing = fleet[0].get(&path);
    assert_eq!(listing.header("rift-cluster-partial"), Some("true"));
    assert_eq!(listing.json()["partial"], true);
}

#[test]
fn flows_survive_a_rolling_restart_and_then_stopping_every_node_at_once() {
    let mut fleet = Fleet::start(3, &["--cluster-leave-timeout=3"]);
    let port = fleet.imposter(per_user(json!({}), three_steps()));
    let users = move_users(&fleet, port);
    for place in 0..3 {
        fleet[place].stop();
        fleet[place].spawn();
        fleet.settle();
    }
    assert_all_moved(&fleet, port, &users);

    let later_port = fleet.imposter(per_user(json!({}), three_steps()));
    let later_users = move_users(&fleet, later_port);
    fleet.nodes.iter().for_each(|node| node.signal(Signal::TERM));
    fleet.nodes.iter_mut().for_each(|node| assert!(node.wait_for_exit().success()));
    fleet.nodes.iter_mut().for_each(Node::spawn);
    fleet.settle();
    assert_all_moved(&fleet, port, &users);
    assert_all_moved(&fleet, later_port, &later_users);
}
