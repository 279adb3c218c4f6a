use std::net::Shutdown;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::upstream::{Upstream, answer, ok};
use super::{by_path, proxying, stubs};
use crate::support::{Connection, Request, Server, eventually};

fn text(port: u16, path: &str) -> String {
    Request::get(path).send(port).expect(200).text()
}

fn count(server: &Server, port: u16) -> Value {
    server.get(&format!("/imposters/{port}")).json()["numberOfRequests"].take()
}

#[test]
fn proxy_once_records_before_itself_until_the_recordings_are_deleted() {
    let (server, upstream) = (Server::start(&[]), Upstream::counting());
    let port = server.imposter(proxying(&upstream.url, by_path("proxyOnce")));
    assert_eq!(["/a", "/b", "/a"].map(|path| text(port, path)), ["call 0", "call 1", "call 0"]);
    let exported =
        server.get(&format!("/imposters/{port}?replayable=true&removeProxies=true")).json();
    let is = json!({"statusCode": 200, "headers": {"Content-Length": "6"}, "body": "call 0", "_mode": "text"});
    assert_eq!(
        exported["stubs"][0],
        json!({"predicates": [{"deepEquals": {"path": "/a"}}], "responses": [{"is": is}]})
    );

    server.delete(&format!("/imposters/{port}/savedProxyResponses")).expect(200);
    assert_eq!(text(port, "/a"), "call 2");
}

#[test]
fn every_kind_of_body_is_replayed_byte_for_byte_also_from_an_export() {
    let deep = format!("{}{}", "[".repeat(126), "]".repeat(126));
    let bodies: Vec<(&str, Vec<u8>)> = vec![
        ("Content-Type: application/json", br#"{"z":1.50,"id":9007199254740993, "z2":1E2}"#.into()),
        (
            "Content-Type: application/json",
            b"{\n    \"b\": [\n        1.5\n    ],\n    \"a\": \"\xc3\xa9\\n\"\n}".into(),
        ),
        ("Content-Type: application/json", b"{\n    \"a\": 1.50\n}".into()),
        ("Content-Type: application/json", br#""quoted""#.into()),
        ("Content-Type: application/json", b"0".into()),
        ("Content-Type: application/json", deep.into()),
        ("Content-Type: text/plain; charset=latin1", b"caf\xe9".into()),
        ("Content-Type: text/plain", b"\xef\xbb\xbf{}".into()),
        ("Content-Type: text/plain", b"${request.path} {{NOW}}".into()),
        ("Content-Encoding: gzip", b"\x1f\x8b\x08\0".into()),
        ("Content-Type: image/svg+xml", b"<svg/>".into()),
        ("Content-Type: text/plain", Vec::new()),
    ];
    let served = bodies.clone();
    let upstream = Upstream::start(move |seen| {
        let (header, body) = &served[seen.number];
        answer(&format!("201 Made\r\n{header}\r\nSet-Cookie: a=1\r\nSet-Cookie: b=\u{e9}"), body)
    });
    let server = Server::start(&[]);
    let port = server.imposter(proxying(&upstream.url, by_path("proxyOnce")));
    let check = || {
        for (index, (_, body)) in bodies.iter().enumerate() {
            let response = Request::get(&format!("/{index}")).send(port).expect(201);
            assert_eq!(&response.body, body, "body {index}");
            assert_eq!(response.header_values("set-cookie"), ["a=1", "b=\u{c3}\u{a9}"]);
        }
    };
    check();
    check();
    let recorded = stubs(&server, port);
    assert_eq!(recorded[0]["responses"][0]["is"]["body"]["id"], 9_007_199_254_740_993_u64);
    assert_eq!(recorded[1]["responses"][0]["is"].get("_rawBody"), None);
    server.put("/imposters", &server.delete("/imposters?removeProxies=true").json()).expect(200);
    check();
    assert_eq!(upstream.seen().len(), bodies.len());
}

#[test]
fn simultaneous_first_callers_cause_one_call_even_if_the_first_of_them_leaves() {
    let (server, upstream) = (Server::start(&[]), Upstream::counting());
    let mut imposter = proxying(&upstream.url, by_path("proxyOnce"));
    // Under a capacity, a request is dropped the moment that its client leaves.
    imposter["capacity"] = json!({"concurrent": 100});
    let port = server.imposter(imposter);
    upstream.hold(true);
    let mut first = Connection::open(port);
    first.write("GET / HTTP/1.1\r\nHost: mock\r\n\r\n");
    upstream.wait_for_calls(1);
    first.reader.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(first.rest().unwrap(), b"");
    thread::scope(|scope| {
        let callers: Vec<_> = (0..12).map(|_| scope.spawn(|| text(port, "/"))).collect();
        eventually("all have arrived", || (count(&server, port) == 13).then_some(()));
        upstream.hold(false);
        callers.into_iter().for_each(|caller| assert_eq!(caller.join().unwrap(), "call 0"));
    });
    assert_eq!((upstream.seen().len(), stubs(&server, port).len()), (1, 2));
}

#[test]
fn proxy_always_keeps_every_answer_of_concurrent_callers() {
    let (server, upstream) = (Server::start(&[]), Upstream::counting());
    let port = server.imposter(proxying(&upstream.url, by_path("proxyAlways")));
    thread::scope(|scope| {
        for caller in 0..8 {
            scope
                .spawn(move || (0..25).for_each(|_| drop(text(port, &format!("/{}", caller % 2)))));
        }
    });
    let lengths: Vec<_> = stubs(&server, port)
        .iter()
        .map(|stub| stub["responses"].as_array().unwrap().len())
        .collect();
    assert_eq!(lengths, [1, 100, 100]);

    let recorded = stubs(&server, port)[1].take();
    let path = recorded["predicates"][0]["deepEquals"]["path"].as_str().unwrap();
    server.delete(&format!("/imposters/{port}/stubs/0")).expect(200);
    for response in recorded["responses"].as_array().unwrap().iter().cycle().take(101) {
        assert_eq!(text(port, path), response["is"]["body"]);
    }
}

#[test]
fn a_proxys_behaviors_are_recorded_and_the_added_ones_act_only_on_replays() {
    let upstream = Upstream::start(|_| {
        thread::sleep(Duration::from_millis(30));
        ok("real")
    });
    let server = Server::start(&["--allowInjection"]);
    let port = server.responding(json!([{
        "proxy": {
            "to": upstream.url, "addWaitBehavior": true, "injectHeaders": {"X-Shown": "yes"},
            "addDecorateBehavior": "config => { config.response.body += ' replayed' }",
            "predicateGenerators": [{"inject": "config => [{ equals: { path: '/' + config.request.headers['X-Shown'] } }]"}],
        },
        "behaviors": [{"decorate": "config => { config.response.body += ' saved' }"}],
    }]));
    assert_eq!(text(port, "/yes"), "real saved");
    let started = Instant::now();
    assert_eq!(text(port, "/yes"), "real saved replayed");
    assert!(started.elapsed() >= Duration::from_millis(30));
    assert_eq!(stubs(&server, port)[0]["predicates"], json!([{"equals": {"path": "/yes"}}]));
}

#[test]
fn requests_that_differ_only_in_an_ignored_key_share_a_recording() {
    let (server, upstream) = (Server::start(&[]), Upstream::counting());
    let generators = json!([{"matches": {"query": true}, "ignore": {"query": "at"}}]);
    let port = server.imposter(proxying(&upstream.url, json!({"predicateGenerators": generators})));
    let texts = ["/?id=1&at=1", "/?id=1&at=2", "/?id=2&at=2"].map(|path| text(port, path));
    assert_eq!(texts, ["call 0", "call 0", "call 1"]);
}

#[test]
fn a_recording_stays_in_the_scenario_state_of_its_proxy() {
    let (server, upstream) = (Server::start(&[]), Upstream::counting());
    let step = |from, to, response| json!({"scenarioName": "s", "requiredScenarioState": from, "newScenarioState": to, "responses": [response]});
    let port = server.imposter(json!({"stubs": [
        step("Started", "Next", json!({"proxy": {"to": upstream.url}})),
        step("Next", "Started", json!({"is": {"body": "next"}})),
    ]}));
    assert_eq!([0; 4].map(|_| text(port, "/")), ["call 0", "next", "call 0", "next"]);
}

#[test]
fn a_wait_distribution_replays_each_status_with_its_share_and_its_times() {
    let upstream = Upstream::start(|seen| {
        thread::sleep(Duration::from_millis(if seen.number == 5 { 80 } else { 10 }));
        answer(if seen.number % 4 == 3 { "503 Busy" } else { "200 OK" }, "")
    });
    let server = Server::start(&[]);
    let port = server.imposter(proxying(
        &upstream.url,
        json!({"mode": "proxyAlways", "addWaitDistribution": true}),
    ));
    (0..12).for_each(|_| drop(Request::get("/").send(port)));
    let exported = server.delete("/imposters?removeProxies=true").json();
    let responses = exported["imposters"][0]["stubs"][0]["responses"].as_array().unwrap();
    let shares: Vec<_> =
        responses.iter().map(|it| json!([it["is"]["statusCode"], it["weight"]])).collect();
    assert_eq!(shares, [json!([200, 9]), json!([503, 3])]);
    let ms = |mark| responses[0]["behaviors"][0]["wait"][mark].as_f64().unwrap();
    assert!(ms("min") > 9.8 && ms("max") > 79.0, "{responses:?}");

    server.put("/imposters", &exported).expect(200);
    let started = Instant::now();
    assert!([200, 503].contains(&Request::get("/").send(port).status));
    assert!(started.elapsed() > Duration::from_millis(9));
}

#[test]
fn requests_that_differ_only_in_bytes_that_are_not_utf_8_have_their_own_recordings() {
    let (server, upstream) = (Server::start(&[]), Upstream::counting());
    let form = || Request::post("/").header("Content-Type", "application/x-www-form-urlencoded");
    let bodies = [&b"\x08\x80\x01"[..], b"\x08\x81\x01", "\x08\u{fffd}\x01".as_bytes()];
    let groups = [
        ("body", bodies.map(|body| Request::post("/").body(body))),
        ("query", ["/?q=%E9", "/?q=%E8", "/?q=%EF%BF%BD"].map(Request::get)),
        ("form", ["q=%E9", "q=%E8", "q=%EF%BF%BD"].map(|body| form().body(body))),
    ];
    for (field, requests) in groups {
        let generators = json!({"predicateGenerators": [{"matches": {field: true}}]});
        let port = server.imposter(proxying(&upstream.url, generators));
        let expected = [0, 1, 2].map(|call| format!("call {}", upstream.seen().len() + call));
        let answers = |port| requests.each_ref().map(|request| request.send(port).text());
        assert_eq!(answers(port), expected, "{field}");
        assert_eq!(answers(port), expected, "{field}, replayed");

        let mut exported =
            server.get(&format!("/imposters/{port}?replayable=true&removeProxies=true")).json();
        exported.as_object_mut().unwrap().remove("port");
        assert_eq!(answers(server.imposter(exported)), expected, "{field}, exported");
    }
}
