use std::thread;
use std::time::Instant;

use fissure::limits::RECORDING_WAIT;
use serde_json::Value;

use super::upstream::{Act, Upstream, ok};
use super::{by_path, proxying};
use crate::fleet::harness::Fleet;
use crate::support::{Request, Response, eventually, free_port};

fn view(fleet: &Fleet, node: usize, port: u16) -> Value {
    fleet[node].get(&format!("/imposters/{port}")).json()
}

/// Twelve callers, four on each node, all of whom arrive before the upstream answers.
fn race(fleet: &Fleet, upstream: &Upstream, port: u16, path: &str) -> Vec<Response> {
    let arrived = || view(fleet, 0, port)["numberOfRequests"].as_u64().unwrap();
    let (before, request) = (arrived(), &Request::get(path));
    upstream.hold(true);
    thread::scope(|scope| {
        let addresses = (0..12).map(|caller| fleet[caller % 3].address(port));
        let callers: Vec<_> = addresses
            .map(|address| scope.spawn(move || request.try_send(address).unwrap()))
            .collect();
        eventually("all have arrived", || (arrived() == before + 12).then_some(()));
        upstream.hold(false);
        callers.into_iter().map(|caller| caller.join().unwrap()).collect()
    })
}

#[test]
fn twelve_simultaneous_first_callers_on_three_nodes_cause_one_call() {
    let (fleet, upstream) = (Fleet::start(3, &[]), Upstream::counting());
    let port = fleet.imposter(proxying(&upstream.url, by_path("proxyOnce")));
    for round in 0..10 {
        for response in race(&fleet, &upstream, port, &format!("/{round}")) {
            assert_eq!(response.expect(200).text(), format!("call {round}"));
        }
    }
    assert_eq!(upstream.seen().len(), 10);
    assert_eq!(view(&fleet, 2, port)["stubs"].as_array().unwrap().len(), 11);
}

#[test]
fn when_the_holders_call_fails_one_of_those_waiting_takes_over() {
    let upstream = Upstream::start(|seen| {
        if seen.number == 0 { Act::SendAndClose(Vec::new()) } else { ok("second") }
    });
    let fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(proxying(&upstream.url, by_path("proxyOnce")));
    let answered =
        race(&fleet, &upstream, port, "/").iter().filter(|it| it.text() == "second").count();
    assert_eq!((answered, upstream.seen().len()), (11, 2));
}

#[test]
fn the_claim_of_a_holder_that_crashes_lapses() {
    let (mut fleet, upstream) = (Fleet::start(3, &[]), Upstream::counting());
    let port = fleet.imposter(proxying(&upstream.url, by_path("proxyOnce")));
    upstream.hold(true);
    // A claim whose owner is the crashed node gets 503 instead, so there are several.
    for path in 0..12 {
        let address = fleet[2].address(port);
        thread::spawn(move || Request::get(&format!("/{path}")).try_send(address).map(drop));
    }
    upstream.wait_for_calls(12);
    fleet[2].kill();
    upstream.hold(false);
    let ask = |path| fleet[0].mock(port, &Request::get(&format!("/{path}")));
    let answered = eventually("a claim is free", || (0..12).map(ask).find(|it| it.status == 200));
    assert_eq!(answered.text(), "call 12");
}

#[test]
fn a_holder_that_loses_its_leader_keeps_its_claim_until_the_recording_commits() {
    let (fleet, upstream) = (Fleet::partitionable(3, &[]), Upstream::counting());
    let port = fleet.imposter(proxying(&upstream.url, by_path("proxyOnce")));
    let (_, holder, other) = fleet.roles();
    upstream.hold(true);
    let address = fleet[holder].address(port);
    let ask =
        move || Some(Request::get("/").try_send(address).unwrap()).filter(|it| it.status != 503);
    let caller = thread::spawn(move || eventually("the claim is granted", ask));
    upstream.wait_for_calls(1);
    fleet.isolate(holder);
    let answered_at = Instant::now();
    upstream.hold(false);

    // Ordinary writes are sent away meanwhile. The first is dismissed together with the recording.
    let write = Request::post(&format!("/imposters/{port}/stubs"))
        .body(r#"{"stub": {"responses": [{"is": {}}]}}"#);
    (0..3).for_each(|_| drop(fleet[holder].send(&write).expect(503)));
    assert!(!caller.is_finished() || answered_at.elapsed() >= RECORDING_WAIT);
    fleet.heal();
    assert_eq!(caller.join().unwrap().text(), "call 0");
    let replay = || Some(fleet[other].mock(port, &Request::get("/"))).filter(|it| it.status != 503);
    assert_eq!(eventually("it is replayed", replay).text(), "call 0");
}

#[test]
fn proxy_always_is_seen_on_every_node_as_soon_as_it_has_answered() {
    let (fleet, upstream) = (Fleet::start(3, &[]), Upstream::counting());
    let port = fleet.imposter(proxying(&upstream.url, by_path("proxyAlways")));
    for call in 0..6 {
        fleet[call % 3].mock(port, &Request::get("/")).expect(200);
        let recorded = view(&fleet, (call + 1) % 3, port)["stubs"][1]["responses"][call].take();
        assert_eq!(recorded["is"]["body"], format!("call {call}"));
    }
}

#[test]
fn a_loop_across_two_nodes_is_stopped_and_records_nothing() {
    let fleet = Fleet::start(2, &[]);
    for mode in ["proxyOnce", "proxyTransparent"] {
        let (one, other) = (free_port(), free_port());
        for (port, to) in [(one, fleet[1].address(other)), (other, fleet[0].address(one))] {
            let mut imposter = proxying(&format!("http://{to}"), by_path(mode));
            imposter["port"] = port.into();
            fleet.imposter(imposter);
        }
        for (node, port) in [(0, one), (1, one), (0, other)] {
            let ask = || Some(fleet[node].mock(port, &Request::get("/")));
            let answer = eventually("claims have owners", || ask().filter(|it| it.status != 503));
            assert!(answer.expect(502).text().contains("came back"), "{mode}");
            assert_eq!(view(&fleet, node, port)["stubs"].as_array().unwrap().len(), 1);
        }
    }
}
