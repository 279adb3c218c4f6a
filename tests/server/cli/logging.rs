use std::fs;
use std::os::unix::process::CommandExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::assert_holds;
use crate::support::{Server, eventually};

fn is_ready_entry(entry: &Value) -> bool {
    entry["level"] == "info"
        && entry["message"].as_str().unwrap().contains("taking orders")
        && entry["timestamp"].as_str().unwrap().ends_with('Z')
}

fn has_ready_entry(lines: &str) -> bool {
    lines.lines().any(|line| is_ready_entry(&line.parse().unwrap()))
}

#[test]
fn the_console_can_be_json_and_the_api_serves_the_same_entries() {
    let server = Server::start(&["--log-format", "json"]);
    assert!(has_ready_entry(&server.output()));
    assert!(server.get("/logs").json()["logs"].as_array().unwrap().iter().any(is_ready_entry));
}

#[test]
fn as_mb_it_writes_a_log_file_and_keeps_the_last_one() {
    let mut server = Server::launch(&[], &[("mb.log", "earlier")], |command| {
        command.arg0("mb");
    });
    server.signal(Signal::TERM);
    server.wait_for_exit();
    let read = |name| fs::read_to_string(server.dir.path().join(name)).unwrap();
    assert!(has_ready_entry(&read("mb.log")));
    assert_eq!(read("mb1.log"), "earlier");
}

#[test]
fn the_log_object_overrides_the_plain_flags() {
    let log = json!({"level": "info", "transports": {
        "console": {"format": "<%level> %message"},
        "file": {"path": "logs/mock.txt", "format": "simple"},
    }});
    let server =
        Server::start(&["--loglevel", "error", "--logfile", "unused", "--log", &log.to_string()]);
    assert_holds(&server.output(), &["<info> fissure"]);
    eventually("the file has the entry", || {
        let text = fs::read_to_string(server.dir.path().join("logs/mock.txt")).unwrap();
        text.contains("info: fissure").then_some(())
    });
    assert!(!server.dir.path().join("unused").exists());
}

#[test]
fn tuning_that_has_no_effect_is_named_in_the_log() {
    let server = Server::launch(&["--runtime", "work-stealing"], &[], |command| {
        command.env("RIFT_TCP_NODELAY", "0");
    });
    assert_holds(&server.output(), &["warn: RIFT_TCP_NODELAY", "warn: --runtime work-stealing"]);
}
