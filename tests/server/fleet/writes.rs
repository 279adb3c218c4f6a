//! Writes in a healthy fleet.

use std::net::TcpListener;

use super::*;
use crate::support::free_port;

#[test]
fn a_write_acknowledged_anywhere_is_served_everywhere_at_once() {
    let fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(saying("first"));
    let mut last_revision = 0;
    for round in 0..60 {
        let written = fleet.write(round % 3, replace(port, &round.to_string())).expect(200);
        for node in fleet.running() {
            assert_eq!(node.mock(port, &Request::get("/")).text(), round.to_string());
        }
        assert!(revision(&written) > std::mem::replace(&mut last_revision, revision(&written)));
        let status = fleet[(round + 1) % 3].get(&format!("/_fleet/ops/{}", op_id(&written)));
        assert_eq!(status.json(), json!({"state": "applied", "revision": last_revision}));
    }
    for unknown in ["6ba7b810-9dad-11d1-80b4-00c04fd430c8", "nonsense"] {
        fleet[0].get(&format!("/_fleet/ops/{unknown}")).expect(404);
    }
}

#[test]
fn refused_writes_change_nothing_and_invalid_ones_never_enter_the_log() {
    let fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(saying("kept"));
    let (_, via, _) = fleet.roles();
    let invalid = json!({"protocol": "http", "port": free_port(), "stubs": [{"predicates": [{"matches": {"path": "("}}]}]});
    let oversized = Request::post("/imposters").header("Content-Length", "9000000000");
    for (request, status) in [
        (Request::post("/imposters").json(&invalid), 400),
        (Request::post("/imposters").body("{"), 400),
        (oversized, 413),
    ] {
        let key = uuid::Uuid::new_v4().to_string();
        let refused = fleet[via].send(&keyed(request, &key)).expect(status);
        assert_eq!(refused.header("rift-cluster-op-id"), None);
        fleet[via].get(&format!("/_fleet/ops/{key}")).expect(404);
    }
    let no_route = Request::new("DELETE", "/front-door/routes/none");
    for (request, status) in
        [(create(port, "rival"), 400), (append(free_port(), "x"), 404), (no_route, 404)]
    {
        assert_eq!(fleet.write(via, request).expect(status).header("rift-cluster-op-id"), None);
    }
    all_come_to_hold(&fleet, port, &["kept"]);
}

#[test]
fn a_missing_port_is_assigned_once_for_the_whole_fleet() {
    let fleet = Fleet::start(3, &[]);
    let request =
        Request::post("/imposters").json(&json!({"protocol": "http", "stubs": [stub("here")]}));
    let port = fleet.write(1, request).expect(201).json()["port"].clone();
    for node in fleet.running() {
        assert_eq!(node.get(&format!("/__rift/{port}/")).text(), "here");
    }
}

#[test]
fn a_key_gets_its_first_outcome_from_any_node_and_fits_no_other_request() {
    let fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(saying("a"));
    let first = insist(&fleet[0], &keyed(append(port, "b"), "once")).expect(200);
    for node in fleet.running() {
        let again = insist(node, &keyed(append(port, "b"), "once")).expect(200);
        assert_eq!((revision(&again), op_id(&again)), (revision(&first), op_id(&first)));
        insist(node, &keyed(append(port, "c"), "once")).expect(422);
    }
    all_come_to_hold(&fleet, port, &["a", "b"]);
    fleet.write(2, delete(port)).expect(200);
    let after_delete = insist(&fleet[1], &keyed(append(port, "b"), "once")).expect(200);
    assert_eq!(revision(&after_delete), revision(&first));
}

#[test]
fn of_racing_conditional_writes_exactly_one_wins() {
    let fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(saying("a"));
    let routes = Request::new("PUT", "/front-door/routes")
        .json(&json!({"routes": [{"id": "all", "target": {"port": port}}]}));
    for (request, read) in
        [(append(port, "b"), format!("/imposters/{port}")), (routes, "/front-door/routes".into())]
    {
        let token = fleet[0].get(&read).header("rift-cluster-revision").unwrap().to_owned();
        let rivals = (0..6).map(|rival| {
            keyed(request.clone().header("If-Match", &token), &format!("{read} {rival}"))
        });
        let rivals: Vec<_> = fleet.nodes.iter().cycle().zip(rivals).collect();
        let racing: Vec<_> =
            rivals.iter().map(|(node, rival)| send_aside(node, rival.clone())).collect();
        racing.into_iter().for_each(|race| drop(race.join().unwrap().unwrap()));
        let mut statuses: Vec<_> =
            rivals.iter().map(|(node, rival)| insist(node, rival).status).collect();
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 409, 409, 409, 409, 409]);
    }
    all_come_to_hold(&fleet, port, &["a", "b"]);
}

#[test]
fn async_writes_are_accepted_at_once_and_applied_in_order() {
    let fleet = Fleet::start(3, &["--cluster-admin-async"]);
    let (port, (_, via, other)) = (free_port(), fleet.roles());
    let created = fleet[via].send(&create(port, "0")).expect(202).json();
    assert_eq!(created["opIds"], json!([created["opId"]]));
    assert_eq!(fate(&fleet[via], created["opId"].as_str().unwrap())["state"], "applied");
    let accepted = ["1", "2", "3"].map(|text| fleet[via].send(&append(port, text)).expect(202));
    assert_eq!(fate(&fleet[other], &op_id(&accepted[2]))["state"], "applied");
    assert_eq!(texts(&fleet[other], port), ["0", "1", "2", "3"]);
}

#[test]
fn a_port_held_on_one_node_is_reported_and_still_served_through_its_doors() {
    let mut fleet = Fleet::start(2, &[]);
    let (port, door) = (free_port(), free_port());
    let held = fleet.spawn(&["--front-door", &format!("127.0.0.3:{door}")]);
    fleet.settle();
    let _squatter = TcpListener::bind(fleet[held].address(port)).unwrap();
    let created = fleet.write(0, create(port, "served")).expect(201);
    assert_eq!(warnings(&created), format!("unbound={}", fleet[held].id()));
    assert_eq!(created.header("rift-cluster-bind-failures"), None);
    let edited = fleet.write(held, replace(port, "served")).expect(200);
    assert!(warnings(&edited).starts_with("local-engine="));
    assert!(edited.header("rift-cluster-bind-failures").unwrap().starts_with(&format!("{port}=")));

    let table = json!({"routes": [{"id": "all", "target": {"port": port}}]});
    fleet.write(1, Request::new("PUT", "/front-door/routes").json(&table)).expect(200);
    assert_eq!(fleet[held].mock(door, &Request::get("/")).text(), "served");
    assert_eq!(fleet[held].get(&format!("/__rift/{port}/")).text(), "served");
    let own = fleet[held].members();
    assert!(own["bind_failures"][port.to_string()].is_string() && own["bound_ports"] == json!([]));
    assert_eq!(fleet[0].members()["bound_ports"], json!([port]));
}

#[test]
fn a_config_file_seeds_a_fleet_once() {
    let (mut fleet, port) = (Fleet::empty(&["--configfile=mocks.json"], false), free_port());
    let file = json!({"imposters": [{"protocol": "http", "port": port, "stubs": [stub("seed")]}]});
    for place in 0..2 {
        let mut node = fleet.prepare(place, &[]);
        std::fs::write(node.dir.path().join("mocks.json"), file.to_string()).unwrap();
        node.spawn();
        fleet.nodes.push(node);
        fleet.settle();
        if place == 0 {
            fleet.write(0, append(port, "edit")).expect(200);
        }
    }
    assert_eq!(texts(&fleet[1], port), ["seed", "edit"]);
    assert!(fleet[1].output().contains("already seeded"));
}
