use std::thread;

use serde_json::json;

use super::{assert_fails, get, injecting, server};
use crate::support::{Connection, Request, Server, eventually};

const HEALTHY: &str = "c => ({ body: 'fine' })";

/// Runs `source` under a time limit, then checks that the next script is none the worse.
#[track_caller]
fn fails_alone(server: &Server, source: &str, limit_ms: u64, status: u16, parts: &[&str]) {
    let port = server.imposter(json!({
        "_rift": { "scriptEngine": { "timeoutMs": limit_ms } },
        "stubs": [injecting("/bad", source)],
    }));
    assert_fails(Request::get("/bad").send(port), status, parts);
    assert_eq!(
        get(server.responding(json!([{ "inject": HEALTHY }])), "/"),
        "fine",
        "after {source}"
    );
}

#[test]
fn an_endless_script_is_stopped_however_it_loops() {
    let server = Server::start(&["--allowInjection", "--shards", "1"]);
    fails_alone(&server, "() => {\n for (;;) {} }", 100, 504, &["stub 0", "line 2", "time limit"]);
    for source in [
        "() => { for (;;) { try { for (;;) {} } catch {} } }",
        "() => { for (;;) new Promise(() => { for (;;) {} }); }",
        "async () => { for (;;) await 0; }",
        "() => { const again = () => { Promise.resolve().then(again); }; again(); }",
        "() => { setTimeout(() => { for (;;) {} }); }",
        "() => /^(a+)+$/.test('a'.repeat(60) + '!')",
        "() => { for (;;) 'x'.repeat(1 << 22); }",
        "() => ({ get body() { for (;;) {} } })",
        "() => { const again = () => { setImmediate(again); }; again(); }",
    ] {
        fails_alone(&server, source, 100, 504, &["stub 0"]);
    }
}

#[test]
fn a_script_that_never_answers_times_out() {
    let server = server();
    fails_alone(&server, "() => {}", 50, 504, &["stub 0", "called back"]);
    fails_alone(&server, "() => new Promise(() => {})", 50, 504, &["stub 0", "called back"]);
}

#[test]
fn recursion_and_greed_fail_only_their_request() {
    let server = Server::start(&["--allowInjection", "--shards", "1"]);
    for (source, text) in [
        ("() => {\n const deeper = () => deeper() + 1; deeper(); }", "call stack"),
        ("() => {\n JSON.parse('['.repeat(1e6)); }", "call stack"),
        ("() => { const all = [];\n for (;;) all.push('x'.repeat(1 << 20)); }", "out of memory"),
        ("() => {\n new ArrayBuffer(1 << 30); }", "out of memory"),
    ] {
        fails_alone(&server, source, 50_000, 500, &["stub 0", "line 2", text]);
    }
    let circular = "() => { const body = {}; body.body = body; return body; }";
    fails_alone(&server, circular, 50_000, 500, &["circular"]);
    let doubling = "() => { let body = 'x'.repeat(1 << 16); for (let i = 0; i < 40; i++) body = [body, body]; return { body }; }";
    fails_alone(&server, doubling, 50_000, 500, &["MiB"]);
}

#[test]
fn state_that_fills_its_engine_is_reset_and_logged() {
    let server = server();
    let port = server.imposter(json!({
        "_rift": { "scriptEngine": { "timeoutMs": 50_000 } },
        "stubs": [
            injecting("/fill", "c => { c.state.all = []; for (;;) c.state.all.push('x'.repeat(1 << 20)); }"),
            injecting("/keys", "c => ({ body: Object.keys(c.state) })"),
        ],
    }));
    assert_fails(Request::get("/fill").send(port), 500, &["out of memory"]);
    assert_eq!(get(port, "/keys"), "[]");
    eventually("the reset to be logged", || server.output().contains("were reset").then_some(()));
}

#[test]
fn other_requests_of_the_same_core_are_served_while_scripts_spin() {
    let server = Server::start(&["--allowInjection", "--shards", "1"]);
    let spin = "() => { const fs = require('fs'); fs.appendFileSync('spinning', '.');
        while (!fs.existsSync('release')) {} return { body: 'released' }; }";
    let port = server.imposter(json!({
        "_rift": { "scriptEngine": { "timeoutMs": 50_000 } },
        "stubs": [injecting("/spin", spin), injecting("/script", HEALTHY), { "responses": [{ "is": { "body": "static" } }] }],
    }));
    thread::scope(|scope| {
        let spinners: Vec<_> = (0..8).map(|_| scope.spawn(|| get(port, "/spin"))).collect();
        eventually("a script to spin", || {
            server.dir.path().join("spinning").exists().then_some(())
        });
        assert_eq!([get(port, "/"), get(port, "/script")], ["static", "fine"]);
        server.write_file("release", "");
        spinners.into_iter().for_each(|spinner| assert_eq!(spinner.join().unwrap(), "released"));
    });
}

#[test]
fn a_server_stops_cleanly_in_mid_script() {
    let mut server = server();
    let source = "() => { require('fs').appendFileSync('spinning', '.'); for (;;) {} }";
    let port = server.responding(json!([{ "inject": source }]));
    let mut connection = Connection::open(port);
    connection.write("GET / HTTP/1.1\r\nHost: x\r\n\r\n");
    eventually("the script to spin", || server.dir.path().join("spinning").exists().then_some(()));
    server.delete("/imposters").expect(200);
    server.signal(rustix::process::Signal::TERM);
    assert!(server.wait_for_exit().success());
}
