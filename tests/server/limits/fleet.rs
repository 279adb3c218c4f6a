//! Bounds on a fleet's members, and on what a node keeps for it.

use fissure::limits::*;
use serde_json::{Value, json};

use super::growth::pipeline;
use super::{assert_refused, capped};
use crate::fleet::harness::Fleet;
use crate::support::{Connection, Request, eventually};

#[test]
#[ignore = "large; part of the full run"]
fn members_past_the_voters_learn_and_past_the_limit_are_turned_away() {
    let mut fleet = Fleet::start(MAX_VOTERS, &[]);
    let port = fleet.imposter(json!({}));
    for _ in MAX_VOTERS..MAX_MEMBERS {
        let learner = fleet.spawn(&[]);
        fleet[learner].wait_until_ready();
        fleet[learner].mock(port, &Request::get("/")).expect(200);
        fleet[learner].kill();
    }
    let roster = fleet[0].members();
    let count = |part: &str| roster[part].as_array().unwrap().len();
    assert_eq!([count("voters"), count("members")], [MAX_VOTERS, MAX_MEMBERS]);
    let extra = fleet.spawn(&[]);
    assert!(!fleet[extra].wait_for_exit().success());
    assert!(fleet[extra].output().contains("which is the limit"), "{}", fleet[extra].output());
    fleet.imposter(json!({}));
}

#[test]
#[ignore = "large; part of the full run"]
fn a_node_with_no_room_to_park_says_so_and_replays_all_that_it_took() {
    let fleet = Fleet::partitionable(3, &[]);
    let port = fleet.imposter(json!({}));
    let (leader, cut_off, _) = fleet.roles();
    let health = || fleet[cut_off].get("/_fleet/health").json();
    fleet.isolate(cut_off);
    eventually("it knows that it is cut off", || (health()["isolated"] == true).then_some(()));
    let mut admin = Connection::try_open(fleet[cut_off].admin_address()).unwrap();
    let mut replace = |n: usize| {
        let stubs = json!({"stubs": [{"responses": [{"is": {"body": n.to_string()}}]}]});
        admin.send(&Request::new("PUT", &format!("/imposters/{port}/stubs")).json(&stubs))
    };
    (1..=PARKED_WRITES).for_each(|n| drop(replace(n).expect(503)));
    assert_refused(replace(0), 503, "parked as many writes as it may");
    assert_eq!(health()["parked_intents"], PARKED_WRITES);
    fleet.heal();
    eventually("all are replayed", || (health()["parked_intents"] == 0).then_some(()));
    let served = || fleet[leader].mock(port, &Request::get("/")).text();
    eventually("the last is served", || (served() == PARKED_WRITES.to_string()).then_some(()));
}

#[test]
fn a_forgotten_journal_cursor_still_finds_what_came_after_it() {
    let fleet = Fleet::start(1, &[]);
    let port = fleet.imposter(json!({"recordRequests": true}));
    let mut admin = Connection::try_open(fleet[0].admin_address()).unwrap();
    let mut read = |query: &str| {
        admin.send(&Request::get(&format!("/imposters/{port}/savedRequests?{query}"))).expect(200)
    };
    fleet[0].mock(port, &Request::get("/before"));
    let cursor = read("").header("x-rift-next-index").unwrap().to_owned();
    fleet[0].mock(port, &Request::get("/after"));
    (0..REMEMBERED_CURSORS).for_each(|_| drop(read("limit=1")));
    let found = read(&format!("since={cursor}")).json();
    let paths: Vec<_> = found.as_array().unwrap().iter().map(|it| &it["path"]).collect();
    assert_eq!(paths, ["/after"]);
}

#[test]
#[ignore = "large; part of the full run"]
fn too_many_flows_to_list_and_scripts_to_keep_are_still_served() {
    let server = capped(&["--shards", "1"]);
    let step = json!({"scenarioName": "s", "newScenarioState": "seen", "responses": [{"is": {}}]});
    let by_user = json!({"flowState": {"flowIdSource": "header:x-user"}});
    let port = server.imposter(json!({"_rift": by_user, "stubs": [step]}));
    pipeline(port, MAX_LISTED_SPACES + 1, |n| {
        format!("GET / HTTP/1.1\r\nHost: a\r\nx-user: {n}\r\n\r\n")
    });
    let listing = server.get(&format!("/imposters/{port}/spaces")).json();
    assert_eq!(listing["partial"], true);
    assert_eq!(listing["spaces"].as_array().unwrap().len(), MAX_LISTED_SPACES);

    let count = MAX_COMPILED_SCRIPTS + 1;
    let script = |n| json!({"inject": format!("() => ({{body: '{n}'}})")});
    let mut client = Connection::open(server.responding((0..count).map(script).collect::<Value>()));
    for turn in 0..2 * count {
        assert_eq!(client.send(&Request::get("/")).text(), (turn % count).to_string());
    }
}
