//! Jobs that users make large. Each checks its answers. A full run does them at their usual size
//! and at ten times that, and prints what the server spent.

use std::fs;

use serde_json::{Value, json};

use super::{capped, gzip, is_full_run, selecting, testing};
use crate::proxy::upstream::Upstream;
use crate::support::{Connection, Request, Server, free_port};

/// What is counted, how many are usual, and the job.
type Job = (&'static str, usize, fn(&Server, usize));

const CONFIGS: [Job; 12] = [
    ("stubs", 10_000, |server, count| {
        finds_last(server.imposter(json!({"stubs": each(count, stub)})), count);
    }),
    ("regex stubs", 10_000, |server, count| {
        let stub = |n| json!({"predicates": [{"matches": {"path": format!("^/{n}$")}}], "responses": [{"is": {"body": format!("{n}")}}]});
        finds_last(server.imposter(json!({"stubs": each(count, stub)})), count);
    }),
    ("stubs in YAML, by alias", 10_000, |server, count| {
        let port = free_port();
        let stub = |n| {
            format!(
                "- predicates: [equals: {{path: /{n}}}]\n  responses: [is: {{<<: *all, body: '{n}'}}]\n"
            )
        };
        let start = format!("port: {port}\ndefaultResponse: &all {{headers: {{A: b}}}}\nstubs:\n");
        reload(server, start + text(count, stub).as_str());
        finds_last(port, count);
    }),
    ("stubs from an EJS loop", 10_000, |server, count| {
        let port = free_port();
        let stub = r#"{"predicates": [{"equals": {"path": "/<%= n %>"}}], "responses": [{"is": {"body": "<%= n %>"}}]}"#;
        let stubs = format!(
            "<% for (let n = 0; n < {count}; n++) {{ %><%= n ? ',' : '' %>\n{stub}<% }} %>"
        );
        reload(server, format!(r#"{{"port": {port}, "stubs": [{stubs}]}}"#));
        finds_last(port, count);
    }),
    ("imposters at once", 200, |server, count| {
        let imposters = each(count, |n| json!({"protocol": "http", "stubs": [stub(n)]}));
        let made = server.put("/imposters", &json!({"imposters": imposters})).expect(200).json();
        finds_last(made["imposters"][count - 1]["port"].as_u64().unwrap() as u16, count);
    }),
    ("imposters one by one", 200, |server, count| {
        let ports = each(count, |n| server.imposter(json!({"stubs": [stub(n)]})));
        finds_last(ports[count - 1], count);
    }),
    ("routes", 10_000, |server, count| {
        let port = server.imposter(json!({"stubs": [stub(count - 1)]}));
        let route = |n| json!({"id": format!("r{n}"), "match": {"path_prefix": format!("/{n}")}, "target": {"port": port}});
        server.put("/front-door/routes", &json!({"routes": each(count, route)})).expect(200);
        finds_last(server.front_door(), count);
    }),
    ("responses of a stub", 10_000, |server, count| {
        finds_last(
            server.responding(
                each(count, |n| json!({"is": {"body": format!("{}", count - 1 - n)}})).into(),
            ),
            count,
        );
    }),
    ("branches of an `or`", 10_000, |server, count| {
        let port = testing(
            server,
            json!({"or": each(count, |n| json!({"equals": {"body": format!("{n}")}}))}),
        );
        hits(port, format!("{}", count - 1));
    }),
    ("tokens in a body", 10_000, |server, count| {
        let body = text(count, |n| format!("${{request.query.k{n}}}{{{{NOW}}}}"));
        let port = server.responding(json!([{"is": {"body": body}}]));
        assert!(Request::get("/?k0=first").send(port).text().starts_with("first20"));
    }),
    ("lookup rows", 100_000, |server, count| {
        server.write_file(
            "rows.csv",
            "id,name\n".to_owned() + text(count, |n| format!("{n},{n}\n")).as_str(),
        );
        finds_last(server.responding(looking_up("rows.csv")), count);
    }),
    ("lines of a script", 5_000, |server, count| {
        let lines = text(count, |n| format!("last = [{n}][0];\n"));
        let source = format!("() => {{ let last; {lines} return {{ body: String(last) }}; }}");
        finds_last(server.responding(json!([{"inject": source}])), count);
    }),
];

const REQUESTS: [Job; 13] = [
    ("bytes of a body", 10_000_000, |server, count| {
        hits(testing(server, json!({"endsWith": {"body": "Z"}})), "a".repeat(count) + "z");
    }),
    ("bytes of a gzip body", 6_000_000, |server, count| {
        let port = testing(server, json!({"endsWith": {"body": "a"}}));
        let packed =
            Request::post("/").header("Content-Encoding", "gzip").body(gzip(&vec![b'a'; count]));
        assert_eq!(packed.send(port).text(), "hit");
    }),
    ("bytes under a pattern that would backtrack", 1_000_000, |server, count| {
        hits(testing(server, json!({"matches": {"body": "(a+)+b|c$"}})), "a".repeat(count) + "c");
    }),
    ("one-byte chunks", 1_000_000, |server, count| {
        let mut client = Connection::open(testing(server, json!({"endsWith": {"body": "a"}})));
        client.write("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
        client.write("1\r\na\r\n".repeat(count) + "0\r\n\r\n");
        assert_eq!(client.read().text(), "hit");
    }),
    ("JSON objects under a filter", 100_000, |server, count| {
        let port =
            testing(server, selecting("jsonpath", &format!("$..[?(@.id == {})]", count - 1)));
        hits(port, json!({"items": each(count, |n| json!({"id": n}))}).to_string());
    }),
    ("JSON keys under `equals`", 2_000, |server, count| {
        let object: Value = (0..count).map(|n| (format!("k{n}"), n)).collect();
        hits(testing(server, json!({"equals": {"body": object}})), object.to_string());
    }),
    ("JSON items under `equals`", 2_000, |server, count| {
        let items = json!({"items": each(count, |n| json!({"id": n}))});
        hits(testing(server, json!({"equals": {"body": items}})), items.to_string());
    }),
    ("JSON items in reverse under `deepEquals`", 2_000, |server, count| {
        let port =
            testing(server, json!({"deepEquals": {"body": each(count, |n| json!({"id": n}))}}));
        hits(port, json!(each(count, |n| json!({"id": count - 1 - n}))).to_string());
    }),
    ("XML elements under a plain path", 100_000, |server, count| {
        let port = testing(server, selecting("xpath", &format!("//b[@id='{}']", count - 1)));
        hits(port, format!("<a>{}</a>", text(count, |n| format!("<b id='{n}'>x</b>"))));
    }),
    ("XML elements under a function", 20_000, |server, count| {
        let port = testing(server, selecting("xpath", "//b[starts-with(@id, '1')] | //c"));
        hits(port, format!("<a>{}</a>", text(count, |n| format!("<b id='{n}'>x</b>"))));
    }),
    ("attributes of one XML element", 400, |server, count| {
        let port = testing(server, selecting("xpath", "/a/@k0"));
        hits(port, format!("<a{}/>", text(count, |n| format!(" k{n}='x'"))));
    }),
    ("XML entities", 400, |server, count| {
        let entities = text(count, |n| format!("<!ENTITY e{n} 'x'>"));
        let document =
            format!("<!DOCTYPE a [{entities}]><a>{}</a>", text(count, |n| format!("&e{n};")));
        hits(testing(server, selecting("xpath", "/a")), document);
    }),
    ("bytes of a recorded mail", 3_000_000, |server, count| {
        let port = server.imposter(json!({"protocol": "smtp", "recordRequests": true}));
        let mut client = Connection::open(port);
        client.write("MAIL FROM:<a@x.test>\r\nRCPT TO:<b@x.test>\r\nDATA\r\n");
        client.write("Content-Type: image/png\r\nContent-Transfer-Encoding: base64\r\n\r\n");
        client.write(("A".repeat(78) + "\r\n").repeat(count / 80) + ".\r\n");
        assert_eq!(each(5, |_| client.line().unwrap())[4], "250 OK: message queued");
    }),
];

const TRAFFIC: [Job; 6] = [
    ("slow senders", 1_000, |server, count| {
        let port = server.imposter(json!({}));
        let mut clients = each(count, |_| Connection::open(port));
        for part in ["GET / HT", "TP/1.1\r\nHost", ": a\r\n\r\n"] {
            clients.iter_mut().for_each(|client| client.write(part));
        }
        clients.iter_mut().for_each(|client| drop(client.read().expect(200)));
    }),
    ("slow readers of 10 MB", 20, |server, count| {
        let port = server.responding(json!([{"generate": {"size": 10_000_000}}]));
        let mut clients = each(count, |_| Connection::open(port));
        clients.iter_mut().for_each(|client| client.write("GET / HTTP/1.1\r\nHost: a\r\n\r\n"));
        clients.iter_mut().for_each(|client| assert_eq!(client.read().body.len(), 10_000_000));
    }),
    ("recorded requests to distinct paths", 20_000, |server, count| {
        let port = server.imposter(json!({"recordRequests": true}));
        pipeline(port, count, |n| format!("GET /{n} HTTP/1.1\r\nHost: a\r\n\r\n"));
        let listed = server.get(&format!("/imposters/{port}/requests")).text();
        assert_eq!(listed.matches("\"method\"").count(), count);
    }),
    ("flows", 20_000, |server, count| {
        let stub = json!({"scenarioName": "s", "requiredScenarioState": "Started", "newScenarioState": "seen", "responses": [{"is": {}}]});
        let port = server.imposter(json!({
            "_rift": {"flowState": {"flowIdSource": "header:X-User"}},
            "defaultResponse": {"body": "again"}, "stubs": [stub],
        }));
        pipeline(port, count, |n| format!("GET / HTTP/1.1\r\nHost: a\r\nX-User: {n}\r\n\r\n"));
        let state = server.get(&format!("/imposters/{port}/scenarios?flowId={}", count - 1));
        assert!(state.text().contains("seen"));
    }),
    ("`proxyOnce` recordings", 200, |server, count| record(server, "proxyOnce", count, "path")),
    ("`proxyAlways` recordings on one stub", 200, |server, count| {
        record(server, "proxyAlways", count, "method");
    }),
];

#[test]
fn large_jobs_are_answered_rightly() {
    let only = std::env::var("FULL_LIMITS").unwrap_or_default();
    let chosen = |(name, ..): &&Job| only == "all" || name.contains(&only);
    for (name, usual, job) in CONFIGS.iter().chain(&REQUESTS).chain(&TRAFFIC).filter(chosen) {
        let counts =
            if is_full_run() { vec![*usual, 10 * usual] } else { vec![20 + usual / 1_000] };
        print!("| {name} |");
        for count in counts {
            let server = capped(&["--front-door", "127.0.0.1:0"]);
            job(&server, count);
            print!(" {count} | {} |", spent(&server));
        }
        println!();
    }
}

/// Processor time, which other work on the machine hardly changes, and peak resident memory.
fn spent(server: &Server) -> String {
    let read = |file| fs::read_to_string(format!("/proc/{}/{file}", server.pid())).unwrap();
    let number = |text: &str| text.parse::<u64>().unwrap();
    let (stat, status) = (read("stat"), read("status"));
    let ticks: u64 =
        stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).map(number).sum();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    format!("{} | {}", ticks * 1_000 / rustix::param::clock_ticks_per_second(), number(peak) >> 10)
}

fn each<T>(count: usize, make: impl FnMut(usize) -> T) -> Vec<T> {
    (0..count).map(make).collect()
}

fn text(count: usize, piece: impl FnMut(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

fn stub(n: usize) -> Value {
    json!({"predicates": [{"equals": {"path": format!("/{n}")}}], "responses": [{"is": {"body": format!("{n}")}}]})
}

/// Responses that give the `name` of the row whose `id` is in the path.
pub fn looking_up(file: &str) -> Value {
    let key = json!({"from": "path", "using": {"method": "regex", "selector": "\\d+"}});
    let source = json!({"csv": {"path": file, "keyColumn": "id"}});
    let lookup = json!({"key": key, "fromDataSource": source, "into": "$row"});
    json!([{"is": {"body": "$row[name]"}, "behaviors": [{"lookup": lookup}]}])
}

#[track_caller]
fn finds_last(port: u16, count: usize) {
    let last = (count - 1).to_string();
    assert_eq!(Request::get(&format!("/{last}")).send(port).text(), last);
}

#[track_caller]
fn hits(port: u16, body: String) {
    assert_eq!(Request::post("/").body(body).send(port).text(), "hit");
}

fn reload(server: &Server, config: String) {
    server.write_file("mocks", config);
    server.post("/admin/reload", &json!({})).expect(200);
}

pub fn pipeline(port: u16, count: usize, request: impl Fn(usize) -> String) {
    let mut client = Connection::open(port);
    for batch in each(count, request).chunks(100) {
        client.write(batch.concat());
        batch.iter().for_each(|_| drop(client.read().expect(200)));
    }
}

fn record(server: &Server, mode: &str, count: usize, field: &str) {
    let upstream = Upstream::counting();
    let proxy = json!({"to": upstream.url, "mode": mode, "predicateGenerators": [{"matches": {field: true}}]});
    let port = server.responding(json!([{"proxy": proxy}]));
    pipeline(port, count, |n| format!("GET /{n} HTTP/1.1\r\nHost: a\r\n\r\n"));
    assert_eq!(server.get(&format!("/imposters/{port}")).text().matches("\"call ").count(), count);
}
