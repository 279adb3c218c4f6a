//! State directories: snapshots, full disks and damage.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit};

use super::harness::Traffic;
use super::*;
use crate::support::{Connection, Server, fissure, free_port};

/// Lets processes started from now on outlive [`fill_disk`].
#[expect(unsafe_code, reason = "no safe interface ignores a signal")]
fn survive_full_disks() {
    // SAFETY: this installs no handler, and nothing in the tests relies on SIGXFSZ.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

fn limit_files(pid: u32, bytes: Option<u64>) {
    let limit = Rlimit { current: bytes, ..getrlimit(Resource::Fsize) };
    prlimit(Pid::from_raw(pid as i32), Resource::Fsize, limit).unwrap();
}

/// Fails the process's writes to any file past its first page or so, as a full disk would.
fn fill_disk(pid: u32) {
    limit_files(pid, Some(4096));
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

/// Records its requests, and answers `a`, `b` and `c` in turn from a scenario that is synced.
fn stepping(server: &Server) -> u16 {
    let step = |(required, next)| {
        let mut stub = stub(next);
        stub["scenarioName"] = "steps".into();
        (stub["requiredScenarioState"], stub["newScenarioState"]) = (json!(required), json!(next));
        stub
    };
    let stubs = [("Started", "a"), ("a", "b"), ("b", "c")].map(step);
    let rift = json!({"flowState": {"durability": "sync"}});
    server.imposter(json!({"recordRequests": true, "_rift": rift, "stubs": stubs}))
}

fn recorded(server: &Server, port: u16) -> Vec<String> {
    let imposter = server.get(&format!("/imposters/{port}")).json();
    let requests = imposter["requests"].as_array().unwrap();
    requests.iter().map(|request| request["path"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn flows_and_requests_are_saved_again_once_a_full_disk_has_room() {
    survive_full_disks();
    let mut server = Server::start(&["--datadir", "data"]);
    let port = stepping(&server);
    let logs = |text| eventually(text, || server.output().contains(text).then_some(()));
    fill_disk(server.pid());
    Request::get("/unconfirmed").send(port).expect(503);
    logs("recent ones are only in memory");
    limit_files(server.pid(), getrlimit(Resource::Fsize).current);
    logs("flow state is being saved again");
    logs("recorded requests are being saved again");
    assert_eq!(Request::get("/confirmed").send(port).text(), "b");

    server.restart(Signal::KILL);
    assert_eq!(recorded(&server, port)[0], "/unconfirmed");
    assert_eq!(Request::get("/").send(port).text(), "c");
}

#[test]
fn an_emptied_cut_or_altered_file_stops_the_start_and_is_named() {
    let mut server = Server::start(&["--datadir", "data"]);
    let port = stepping(&server);
    Request::get("/steps").send(port).expect(200);
    server.signal(Signal::TERM);
    server.wait_for_exit();
    for name in ["raft.redb", "flows.redb", "requests.redb"] {
        let path = server.dir.path().join("data/_cluster").join(name);
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o077, 0, "others may read {name}");
        let sound = fs::read(&path).unwrap();
        let mut altered = sound.clone();
        memchr::memmem::find_iter(&sound, "steps").for_each(|at| altered[at] ^= 1);
        for damaged in [&[], &sound[..5_000], &altered] {
            fs::write(&path, damaged).unwrap();
            let said = refusal(server.dir.path());
            assert!(said.contains(name) && said.contains("move"), "{said}");
        }
        fs::write(&path, sound).unwrap();
    }
}

#[test]
fn the_count_and_the_cursor_survive_a_restart_whatever_was_evicted_or_removed() {
    let mut server = Server::start(&["--datadir", "data", "--journal-max-bytes", "8000"]);
    let port = server.imposter(json!({"recordRequests": true}));
    let saved = format!("/imposters/{port}/savedRequests");
    for path in ["/kept"; 200].into_iter().chain(["/removed"]) {
        Request::get(path).send(port).expect(200);
    }
    server.delete(&format!("{saved}?match=path=/removed")).expect(200);
    server.restart(Signal::TERM);
    assert_eq!(server.get(&format!("/imposters/{port}")).json()["numberOfRequests"], 201);
    assert_eq!(server.get(&saved).header("x-rift-next-index"), Some("201"));
}

/// What a lone node says on failing to start in `dir`.
fn refusal(dir: &Path) -> String {
    let mut command = fissure(dir);
    command.args(["--port=0", "--datadir=data", "--pidfile=other.pid"]).stderr(Stdio::piped());
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let ended = catch_unwind(AssertUnwindSafe(|| {
        eventually("the node refuses to start", || child.try_wait().unwrap())
    }));
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(ended.is_ok_and(|status| !status.success()));
    String::from_utf8(output.stderr).unwrap()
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
    let refusal = || refusal(&dir);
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
