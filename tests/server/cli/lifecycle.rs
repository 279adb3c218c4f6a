use std::fs;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{assert_holds, folder, run};
use crate::support::{Connection, Request, Server, eventually, fissure, free_port};

fn published_pid(server: &Server, name: &str) -> String {
    eventually("the pidfile appears", || fs::read_to_string(server.dir.path().join(name)).ok())
}

#[test]
fn a_signal_removes_the_pidfile_and_exits_cleanly() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = Server::start(&[]);
        assert_eq!(published_pid(&server, "mb.pid"), server.pid().to_string());
        server.signal(signal);
        assert_eq!(server.wait_for_exit().code(), Some(0));
        assert_eq!(fs::read_dir(server.dir.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_server_that_logs_only_errors_serves_until_it_is_signalled() {
    let (dir, port) = (folder(&[]), free_port());
    let flags = ["--port", &port.to_string(), "--shards", "1", "--loglevel", "error"];
    let mut child = fissure(dir.path()).args(flags).spawn().unwrap();
    eventually("the pidfile appears", || dir.path().join("mb.pid").exists().then_some(()));
    Request::get("/imposters").send(port).expect(200);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

/// As the first process of a container it would never die of a signal that it does not handle.
#[test]
fn a_signal_is_handled_while_the_start_waits_for_a_config() {
    let (dir, silent) = (folder(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/mocks.json", silent.local_addr().unwrap());
    let mut command = fissure(dir.path());
    let child = command.args(["--port", "0", "--imposters", &url]).stderr(Stdio::piped());
    let child = child.stdout(Stdio::null()).spawn().unwrap();
    let _fetching = silent.accept().unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert_holds(&String::from_utf8_lossy(&ended.stderr), &["SIGTERM received while starting"]);
}

#[test]
fn a_request_in_progress_is_answered_before_the_exit() {
    let mut server = Server::start(&[]);
    let port = server.responding(json!([{"is": {"body": "late"}, "behaviors": [{"wait": 500}]}]));
    let mut connection = Connection::open(port);
    connection.write("GET / HTTP/1.1\r\nHost: x\r\n\r\n");
    eventually("the request has arrived", || {
        (server.get(&format!("/imposters/{port}")).json()["numberOfRequests"] == 1).then_some(())
    });
    server.signal(Signal::TERM);
    assert_eq!(connection.read().text(), "late");
    assert_eq!(server.wait_for_exit().code(), Some(0));
}

#[test]
fn stop_returns_once_the_ports_are_free() {
    let port = free_port();
    let mut server = Server::start(&["--pidfile", "mock.pid", "--port", &port.to_string()]);
    published_pid(&server, "mock.pid");
    run(server.dir.path(), "stop --pidfile mock.pid").success();
    TcpListener::bind(("0.0.0.0", port)).unwrap();
    assert_eq!(server.wait_for_exit().code(), Some(0));
}

#[test]
fn stop_never_signals_a_process_that_a_stale_pidfile_names() {
    let mut bystander = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let dir = folder(&[("mb.pid", &bystander.id().to_string())]);
    let finished = run(dir.path(), "stop");
    assert_holds(&finished.stderr, &["left running"]);
    finished.success();
    assert_eq!(bystander.wait().unwrap().code(), Some(0), "it ends only when its input closes");
    run(dir.path(), "stop").success();
    assert!(!dir.path().join("mb.pid").exists());
    run(dir.path(), "stop").success();
}

#[test]
fn restart_takes_over_the_port_but_not_with_bad_flags() {
    let port = free_port().to_string();
    let mut old = Server::start(&["--port", &port]);
    published_pid(&old, "mb.pid");
    run(old.dir.path(), "restart --apikey=").refusal(&["blank"]);
    old.get("/imposters").expect(200);

    let pidfile = old.dir.path().join("mb.pid");
    let new = Server::start(&["restart", "--port", &port, "--pidfile", pidfile.to_str().unwrap()]);
    assert_eq!(old.wait_for_exit().code(), Some(0));
    assert_eq!(published_pid(&old, "mb.pid"), new.pid().to_string());
}

#[test]
fn a_busy_admin_port_fails_the_start_and_leaves_the_owners_pidfile() {
    let server = Server::start(&[]);
    let pid = published_pid(&server, "mb.pid");
    let port = server.port.to_string();
    run(server.dir.path(), &format!("--port {port}")).refusal(&[&port]);
    assert_eq!(published_pid(&server, "mb.pid"), pid);
    assert_eq!(fs::read_dir(server.dir.path()).unwrap().count(), 1);
}

#[test]
fn the_soft_limit_on_open_files_is_raised_to_the_hard_one() {
    let dir = folder(&[]);
    let line = r#"ulimit -Sn 256 && exec "$0" --port 0 --shards 1"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", line, env!("CARGO_BIN_EXE_fissure")]).current_dir(dir.path());
    let mut child = shell.stdout(Stdio::null()).spawn().unwrap();
    eventually("the pidfile appears", || dir.path().join("mb.pid").exists().then_some(()));
    let limits = fs::read_to_string(format!("/proc/{}/limits", child.id())).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    let row = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    let columns: Vec<&str> = row.split_whitespace().collect();
    assert_eq!(columns[0], columns[1]);
}

#[test]
fn a_node_with_fleet_flags_but_no_cluster_flag_says_that_it_runs_alone() {
    let output = Server::start(&["--cluster-state-dir", "state"]).output();
    assert_holds(&output, &["--cluster-state-dir has no effect without --cluster"]);
    assert!(!Server::start(&[]).output().contains("runs alone"));
}
