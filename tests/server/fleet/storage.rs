//! State directories: snapshots, full disks, damage and old formats.

use std::fs;

use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};

use super::harness::Traffic;
use super::*;
use crate::support::{Connection, Server, fissure, free_port};

/// Lets processes started from now on outlive [`fill_disk`].
#[expect(unsafe_code, reason = "no safe interface ignores a signal")]
fn survive_full_disks() {
    // SAFETY: this installs no handler, and nothing in the tests relies on SIGXFSZ.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Fails the process's writes to any file past its first page or so, as a full disk would.
fn fill_disk(pid: u32) {
    let limit = Rlimit { current: Some(4096), maximum: Some(4096) };
    prlimit(Pid::from_raw(pid as i32), Resource::Fsize, limit).unwrap();
}

#[test]
fn a_lone_node_keeps_what_it_acknowledged_and_acknowledges_nothing_on_a_full_disk() {
    survive_full_disks();
    let mut server = Server::start(&["--datadir", "data"]);
    let port = server.imposter(saying("a"));
    let first = keyed(append(port, "b"), "key").send(server.port).expect(200);
    fill_disk(server.pid());
    for _ in 0..2 {
        let refused = replace(port, "lost").send(server.port).expect(500);
        assert!(refused.text().contains("cannot write its state directory"), "{refused:?}");
    }
    assert_eq!(Request::get("/").send(port).text(), "a");

    server.restart(Signal::KILL);
    assert_eq!(revision(&keyed(append(port, "b"), "key").send(server.port)), revision(&first));
    assert_eq!(
        server.get(&format!("/imposters/{port}")).json()["stubs"].as_array().unwrap().len(),
        2
    );
}

#[test]
fn a_member_whose_disk_fills_stops_being_ready_and_replays_what_it_had_parked() {
    survive_full_disks();
    let mut fleet = Fleet::partitionable(3, &[]);
    let port = fleet.imposter(saying("a"));
    let (leader, full, other) = fleet.roles();
    [leader, other].into_iter().for_each(|to| fleet.block(full, to, Traffic::Calls));
    let writing = send_aside(&fleet[full], append(port, "c"));
    wait_until_parked(&fleet[full]);
    fill_disk(fleet[full].pid());
    fleet.write(leader, append(port, "b")).expect(200);
    let parked = writing.join().unwrap().unwrap().expect(500);
    assert_eq!(
        fleet[full].probe("/readyz").unwrap().expect(503).json()["pending"],
        json!(["storage"])
    );
    assert_eq!(
        fleet[full].send(&append(port, "lost")).expect(500).header("rift-cluster-op-id"),
        None
    );

    fleet[full].kill();
    fleet.heal();
    fleet[full].spawn();
    fleet.settle();
    assert_eq!(fate(&fleet[full], &op_id(&parked))["state"], "applied");
    all_come_to_hold(&fleet, port, &["a", "b", "c"]);
}

#[test]
fn a_locked_damaged_or_misplaced_state_directory_stops_the_start() {
    let mut fleet = Fleet::start(1, &["--cluster-state-dir=data/_cluster"]);
    let dir = fleet[0].dir.path().to_owned();
    let refusal = || {
        let output = fissure(&dir)
            .args(["--port=0", "--datadir=data", "--pidfile=other.pid"])
            .output()
            .unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(refusal().contains("data/_cluster: another process"));
    fleet[0].kill();
    assert!(refusal().contains("start with --cluster"));
    fs::write(dir.join("data/_cluster/raft.redb"), "").unwrap();
    assert!(refusal().contains("raft.redb is damaged"));
}

#[test]
fn a_lone_nodes_datadir_can_found_a_fleet() {
    let mut server = Server::start(&["--datadir", "data"]);
    let port = server.imposter(saying("from before"));
    server.signal(Signal::TERM);
    server.wait_for_exit();
    let mut fleet = Fleet::empty(&[], false);
    fleet
        .spawn(&["--cluster-state-dir", server.dir.path().join("data/_cluster").to_str().unwrap()]);
    fleet.add();
    assert_eq!(texts(&fleet[1], port), ["from before"]);
    fleet.write(1, replace(port, "after")).expect(200);
}

#[test]
fn a_node_that_joins_after_the_log_was_purged_gets_a_snapshot_with_the_keys() {
    let (mut fleet, port) = (Fleet::start(1, &["--loglevel=info"]), free_port());
    let created = keyed(create(port, "early"), "key");
    let first = insist(&fleet[0], &created).expect(201);
    std::thread::scope(|scope| {
        for address in [fleet[0].admin_address(); 32] {
            scope.spawn(move || {
                let mut connection = Connection::try_open(address).unwrap();
                let naming =
                    Request::new("PUT", "/admin/fleet/name").json(&json!({"name": "busy"}));
                for _ in 0..fissure::limits::SNAPSHOT_ENTRIES / 32 + 1 {
                    connection.send(&naming).expect(200);
                }
            });
        }
    });
    // The snapshot is built in the background, so the first joiner may still find the whole log.
    eventually("a joiner is sent a snapshot", || {
        let joiner = fleet.add();
        fleet[joiner].output().contains("from a snapshot").then_some(())
    });
    fleet.nodes.iter_mut().for_each(Node::kill);
    fleet.nodes.iter_mut().for_each(Node::spawn);
    fleet.settle();
    for node in fleet.running() {
        assert_eq!(node.mock(port, &Request::get("/")).text(), "early");
        assert_eq!(node.members()["fleet_name"], "busy");
        assert_eq!(revision(&insist(node, &created)), revision(&first));
    }
}

/// `format-1.redb.gz` holds a snapshot, later entries of several kinds, and a write that was parked
/// long ago. Every release must go on opening it, so it is never made again.
#[test]
fn a_state_directory_in_format_1_still_opens() {
    let mut fleet = Fleet::empty(&[], false);
    let mut node = fleet.prepare(0, &[]);
    fs::create_dir(node.state_dir()).unwrap();
    fs::write(node.state_dir().join("FORMAT"), "1\n").unwrap();
    let mut log = flate2::read::GzDecoder::new(&include_bytes!("format-1.redb.gz")[..]);
    std::io::copy(&mut log, &mut fs::File::create(node.state_dir().join("raft.redb")).unwrap())
        .unwrap();
    node.spawn();
    fleet.nodes.push(node);
    fleet.add();
    for node in fleet.running() {
        assert_eq!(texts(node, 9101), ["snapshotted", "logged", "last"]);
        assert_eq!(node.get("/__rift/9101/logged").text(), "logged");
        assert_eq!(node.get("/front-door/routes").json()["routes"][0]["match"]["host"], "old.test");
        assert_eq!(node.members()["fleet_name"], "format one");
        let parked = fate(node, &uuid::Uuid::from_u128(1).to_string());
        assert!(parked["detail"].as_str().unwrap().starts_with("expired"), "{parked}");
    }
}
