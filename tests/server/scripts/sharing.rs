use std::collections::BTreeSet;
use std::thread;

use serde_json::json;

use super::{get, injecting, server};
use crate::fleet::harness::Fleet;
use crate::support::{Request, Server, eventually};

const COUNT: &str = "c => ({ body: String(c.state.n = (c.state.n || 0) + 1) })";
const COUNT_GLOBALLY: &str = "() => ({ body: String(global.n = (global.n || 0) + 1) })";

#[test]
fn racing_requests_on_every_core_each_get_their_own_count() {
    let server = Server::start(&["--allowInjection", "--shards", "4"]);
    let port = server.responding(json!([{ "inject": COUNT }]));
    let counts: BTreeSet<u32> = thread::scope(|scope| {
        let count = || (0..25).map(|_| get(port, "/").parse().unwrap()).collect::<Vec<u32>>();
        let clients: Vec<_> = (0..8).map(|_| scope.spawn(count)).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    assert_eq!(counts, (1..=200).collect());
}

#[test]
fn state_belongs_to_one_imposter_and_dies_with_it() {
    let server = server();
    let both = "c => ({ body: String(c.state.n = (c.state.n || 0) + (global.step || 1)) })";
    for source in [COUNT, both] {
        let stubs = json!([{ "responses": [{ "inject": source }] }]);
        let [first, second] = [(); 2].map(|()| server.imposter(json!({ "stubs": stubs })));
        assert_eq!([get(first, "/"), get(first, "/"), get(second, "/")], ["1", "2", "1"]);
        server.delete(&format!("/imposters/{first}")).expect(200);
        server.imposter(json!({ "port": first, "stubs": stubs }));
        assert_eq!([get(first, "/"), get(second, "/")], ["1", "2"]);
    }
}

#[test]
fn state_outlives_edits_even_those_that_move_it() {
    let server = server();
    let count = "c => { c.state.seen ??= new Set(); return { body: String(c.state.seen.add(c.state.seen.size).size) }; }";
    let port = server.imposter(json!({ "stubs": [injecting("/", count)] }));
    assert_eq!(get(port, "/"), "1");

    let both = injecting("/both", "c => ({ body: String(global.last = c.state.seen.size) })");
    server.post(&format!("/imposters/{port}/stubs"), &json!({ "stub": both })).expect(200);
    assert_eq!([get(port, "/both"), get(port, "/"), get(port, "/both")], ["1", "2", "2"]);

    server.delete(&format!("/imposters/{port}/stubs/1")).expect(200);
    assert_eq!(get(port, "/"), "3");
}

#[test]
fn globals_and_modules_are_shared_by_all_imposters() {
    let counter = ("counter.js", "let n = 0; module.exports = () => String(++n);");
    let server = Server::with_files(&["--allowInjection"], &[counter]);
    let responding = |source| server.responding(json!([{ "inject": source }]));
    let setter = responding("() => { global.greet = name => `hi ${name}`; return {}; }");
    let user = responding("() => ({ body: greet('you') })");
    get(setter, "/");
    assert!((0..8).all(|_| get(user, "/") == "hi you"));

    let ports = [(); 2].map(|()| responding("() => ({ body: require('./counter')() })"));
    assert!((1..=8).all(|n| get(ports[n % 2], "/") == n.to_string()));
}

#[test]
fn one_request_may_answer_another_through_a_callback_in_state() {
    let server = server();
    let port = server.imposter(json!({
        "_rift": { "scriptEngine": { "timeoutMs": 50_000 } },
        "stubs": [
            injecting("/wait", "c => { c.state.waiter = c.callback; }"),
            injecting("/wake", "c => { c.state.waiter?.({ body: 'woken' }); return { body: typeof c.state.waiter }; }"),
        ],
    }));
    let waiter = thread::spawn(move || get(port, "/wait"));
    eventually("the first request to wait", || (get(port, "/wake") == "function").then_some(()));
    assert_eq!(waiter.join().unwrap(), "woken");
}

#[test]
fn a_fleet_has_one_state_and_one_global() {
    let fleet = Fleet::start(3, &["--allowInjection"]);
    let stubs = json!([injecting("/state", COUNT), injecting("/global", COUNT_GLOBALLY)]);
    let ports: Vec<u16> = (0..4).map(|_| fleet.imposter(json!({ "stubs": stubs }))).collect();
    let ask = |node: usize, port, path| {
        fleet[node % 3].mock(port, &Request::get(path)).expect(200).text()
    };
    for (index, &port) in ports.iter().enumerate() {
        for turn in 1..=6 {
            assert_eq!(ask(turn, port, "/state"), turn.to_string());
            assert_eq!(ask(turn, port, "/global"), (index * 6 + turn).to_string());
        }
    }
}

#[test]
fn a_timer_outlives_edits_and_ends_with_its_imposter_unless_it_reaches_global() {
    let server = Server::start(&["--allowInjection", "--shards", "1"]);
    let ticking = |name: &str, step: &str| {
        let tick = format!("c.logger.info('{name} ' + (n += {step}))");
        let source = format!("c => {{ let n = 0; setInterval(() => {tick}, 20); return {{}}; }}");
        let port = server.imposter(json!({ "stubs": [injecting("/", &source)] }));
        get(port, "/");
        port
    };
    let ticks = |name: &str| server.output().matches(&format!("] {name} ")).count();
    let await_ticks = |name| {
        let before = ticks(name);
        eventually("the timer goes on", || (ticks(name) > before + 5).then_some(()));
    };
    let own = ticking("own", "1");
    ticking("shared", "global.step || 1");

    let stub = injecting("/later", "() => ({})");
    server.post(&format!("/imposters/{own}/stubs"), &json!({ "stub": stub })).expect(200);
    get(own, "/later");
    await_ticks("own");

    server.delete("/imposters").expect(200);
    eventually("the log has caught up", || {
        server.output().contains("DELETE /imposters").then_some(())
    });
    let last = ticks("own");
    await_ticks("shared");
    assert_eq!(ticks("own"), last);
}
