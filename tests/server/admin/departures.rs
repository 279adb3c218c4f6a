//! Counts, journals and statistics when members go: whole, or marked as partial.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::gathering::whole;
use super::{column, stub};
use crate::fleet::harness::Fleet;
use crate::support::{Request, Response, eventually};

const BRIEF_LEAVE: &str = "--cluster-leave-timeout=4";

/// A recording imposter, and the paths that were sent to it through each node in turn.
fn served_by_all(fleet: &Fleet) -> (u16, Vec<String>) {
    let port = fleet.imposter(json!({ "recordRequests": true, "stubs": [stub(&["a"])] }));
    let sent: Vec<String> = (0..6).map(|number| format!("/{number}")).collect();
    for (path, node) in sent.iter().zip(fleet.nodes.iter().cycle()) {
        node.mock(port, &Request::post(path).body("x".repeat(20_000)));
    }
    (port, sent)
}

fn is_partial(response: &Response) -> bool {
    response.header("rift-cluster-partial").is_some()
}

/// The reads that count requests, and where each has its count.
fn counting(port: u16) -> [(Request, &'static str); 4] {
    [
        (Request::get("/imposters"), "/imposters/0/numberOfRequests"),
        (Request::post(&format!("/imposters/{port}/verify")).json(&json!({})), "/total"),
        (Request::get("/stats"), "/requests"),
        (Request::get(&format!("/imposters/{port}/stats")), "/stubs/0/hits"),
    ]
}

#[track_caller]
fn assert_all_count(fleet: &Fleet, port: u16, expected: usize) {
    for node in fleet.running() {
        for (request, pointer) in counting(port) {
            let found = whole(fleet, node.place, &request).json();
            assert_eq!(found.pointer(pointer), Some(&json!(expected)), "{request:?}");
        }
    }
}

#[track_caller]
fn assert_all_partial(fleet: &Fleet, port: u16) {
    for node in fleet.running() {
        for (request, _) in counting(port) {
            assert!(is_partial(&node.send(&request)), "{request:?}");
        }
    }
}

fn start_afresh(fleet: &Fleet, port: u16) {
    eventually("the imposter is counted afresh", || {
        for path in ["savedRequests", "stats"] {
            fleet[0].send(&Request::new("DELETE", &format!("/imposters/{port}/{path}")));
        }
        counting(port).iter().all(|(request, _)| !is_partial(&fleet[0].send(request))).then_some(())
    });
    assert_all_count(fleet, port, 0);
}

fn restart(fleet: &mut Fleet, place: usize, signal: Signal) {
    fleet[place].signal(signal);
    fleet[place].wait_for_exit();
    fleet[place].spawn();
    fleet.settle();
}

#[test]
fn no_read_during_a_rolling_restart_is_wrong_unmarked_and_nothing_is_lost() {
    let mut fleet = Fleet::start(3, &[BRIEF_LEAVE]);
    let (port, sent) = served_by_all(&fleet);
    let saved = format!("/imposters/{port}/savedRequests");
    let before = whole(&fleet, 0, &Request::get(&format!("{saved}?limit=0")));
    let cursor = before.header("x-rift-next-index").unwrap();
    let addresses: Vec<_> = fleet.running().map(|node| node.admin_address()).collect();
    let is_over = AtomicBool::new(false);
    let watch = || {
        let reads = addresses.iter().flat_map(|address| counting(port).map(|it| (*address, it)));
        for (address, (request, pointer)) in reads {
            let response = request.try_send(address).ok();
            if let Some(response) = response.filter(|it| it.status == 200 && !is_partial(it)) {
                assert_eq!(response.json().pointer(pointer), Some(&json!(6)), "{request:?}");
            }
        }
        is_over.load(SeqCst).then_some(())
    };
    std::thread::scope(|scope| {
        scope.spawn(|| eventually("the restarts are over", watch));
        (0..3).for_each(|place| restart(&mut fleet, place, Signal::TERM));
        is_over.store(true, SeqCst);
    });
    assert_all_count(&fleet, port, 6);
    let paths = |query: &str| -> Value {
        column(&whole(&fleet, 2, &Request::get(&format!("{saved}?{query}"))).json(), "path")
    };
    assert_eq!(paths(""), json!(sent));
    assert_eq!(paths(&format!("since={cursor}")), json!([]));
    whole(&fleet, 1, &Request::new("DELETE", &format!("{saved}?match=path=/5")));
    assert_eq!(paths("limit=1"), json!(["/4"]));
    start_afresh(&fleet, port);
}

#[test]
fn a_member_that_stops_without_leaving_hands_over_too() {
    let mut fleet = Fleet::start(2, &[BRIEF_LEAVE]);
    let (port, _) = served_by_all(&fleet);
    restart(&mut fleet, 1, Signal::TERM);
    assert!(fleet[1].output().contains("stops as a member"));
    assert_all_count(&fleet, port, 6);

    fleet[1].mock(port, &Request::get("/"));
    restart(&mut fleet, 1, Signal::KILL);
    assert_all_partial(&fleet, port);
}

#[test]
fn a_crash_marks_the_imposters_of_its_time_until_they_are_counted_afresh() {
    let mut fleet = Fleet::start(3, &[BRIEF_LEAVE]);
    let (port, _) = served_by_all(&fleet);
    restart(&mut fleet, 2, Signal::KILL);
    assert_all_partial(&fleet, port);
    let later = fleet.imposter(json!({}));
    whole(&fleet, 0, &Request::get(&format!("/imposters/{later}")));

    let poll = |cursor: &str| {
        let path = format!("/imposters/{port}/savedRequests?limit=0&since={cursor}");
        whole(&fleet, 0, &Request::get(&path))
    };
    let first = poll("0");
    let second = poll(first.header("x-rift-next-index").unwrap());
    assert_eq!([&first, &second].map(|it| it.header("x-rift-truncated")), [Some("true"), None]);

    restart(&mut fleet, 2, Signal::TERM);
    assert_all_partial(&fleet, port);
    fleet.write(0, Request::new("DELETE", &format!("/imposters/{later}"))).expect(200);
    start_afresh(&fleet, port);
}

#[test]
fn retiring_a_crashed_member_leaves_reads_partial() {
    let mut fleet = Fleet::start(3, &[]);
    let (port, _) = served_by_all(&fleet);
    let id = fleet[2].id();
    fleet[2].kill();
    eventually("it is retired", || fleet.remove_node(&id, 0).status.success().then_some(()));
    // Its barrier leaves both nodes with the new roster.
    fleet.imposter(json!({}));
    assert_all_partial(&fleet, port);
}
