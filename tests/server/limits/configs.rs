use std::fs::File;

use fissure::limits::*;
use serde_json::{Value, json};

use super::{assert_refused, capped, is_full_run, nested, nested_json, selecting};
use crate::support::{Request, Server, eventually, free_port};

fn responding(response: Value) -> Value {
    json!({"stubs": [{"responses": [response]}]})
}

fn testing(predicate: Value) -> Value {
    json!({"stubs": [{"predicates": [predicate], "responses": [{"is": {}}]}]})
}

/// A file of this size that takes no room.
fn sparse_file(server: &Server, name: &str, bytes: u64) {
    File::create(server.dir.path().join(name)).unwrap().set_len(bytes).unwrap();
}

#[test]
fn an_imposter_may_reach_each_bound_and_is_refused_just_past_it() {
    type Case = (usize, &'static str, fn(usize) -> Value);
    let cases: [Case; 8] = [
        // The stub, its responses, the response and its `is` take four levels.
        (MAX_CONFIG_DEPTH - 4, "nest", |n| responding(json!({"is": {"body": nested_json(n)}}))),
        (MAX_BEHAVIORS, "at most", |n| {
            responding(json!({"is": {}, "behaviors": vec![json!({"wait": 0}); n]}))
        }),
        (MAX_UPSTREAM_TIMEOUT.as_millis() as usize, "timeoutMs", |n| {
            responding(json!({"proxy": {"to": "http://localhost:1", "timeoutMs": n}}))
        }),
        (MAX_CAPACITY, "capacity", |n| json!({"stubs": [], "capacity": {"concurrent": n}})),
        (MAX_PATTERN_DEPTH, "nested too deeply", |n| {
            testing(json!({"matches": {"path": nested("(", "a", ")", n)}}))
        }),
        (MAX_REGEX_INSTRUCTIONS / 2 - 1, "too large", |n| {
            testing(json!({"matches": {"path": format!("(?:ab){{{n}}}")}}))
        }),
        (MAX_PATTERN_DEPTH / 4, "too many", |n| {
            testing(selecting("xpath", &nested("(", "a", ")", n)))
        }),
        (MAX_SELECTOR_OPERATORS, "too many", |n| {
            testing(selecting("xpath", &format!("a{}", "|a".repeat(n))))
        }),
    ];
    let server = capped(&[]);
    for (most, cause, imposter) in cases {
        server.imposter(imposter(most));
        assert_refused(server.post("/imposters", &imposter(most + 1)), 400, cause);
    }
    let generating = responding(json!({"generate": {"size": MAX_GENERATED_BYTES + 1}}));
    assert_refused(server.post("/imposters", &generating), 400, MAX_GENERATED_BYTES);
}

#[test]
fn no_depth_of_nesting_overflows_a_stack() {
    let server = capped(&[]);
    let deep = |open, close| nested(open, "1", close, 100_000);
    let script =
        |engine, code| responding(json!({"_rift": {"script": {"engine": engine, "code": code}}}));
    for imposter in [
        format!(r#"{{"stubs": [{}]}}"#, deep("[", "]")),
        format!(r#"{{"stubs": [{{"predicates": [{}]}}]}}"#, deep(r#"{"not":"#, "}")),
        testing(json!({"matches": {"path": deep("(?=", ")")}})).to_string(),
        testing(selecting("xpath", &deep("-", ""))).to_string(),
        script("rhai", deep("[", "]")).to_string(),
        script("javascript", deep("[", "]")).to_string(),
    ] {
        Request::post("/imposters").body(imposter).send(server.port).expect(400);
    }
    for source in [deep("(", ")"), deep("{", "}"), deep("`${", "}`"), deep("() => ", "")] {
        let port = server.responding(json!([{"inject": format!("() => {source}")}]));
        Request::get("/").send(port).expect(500);
    }
}

#[test]
fn a_config_file_past_its_bounds_fails_the_reload() {
    let server = capped(&[]);
    let reload = || server.post("/admin/reload", &json!({}));
    let aliases = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let mut cases = vec![
        (nested("[", "", "]", 100_000), "recursion limit"),
        (format!("a: {}", nested("[", "", "]", YAML_DEPTH + 1)), "mocks:1"),
        (nested("- ", "1", "", 100_000), "mocks:1"),
        ("<%- include('mocks.ejs') %>".to_owned(), "include itself"),
    ];
    server.write_file("mocks.ejs", &cases[3].0);
    if is_full_run() {
        cases.extend([
            (format!("a0: &a0 x\n{}", aliases.collect::<String>()), "YAML"),
            (format!("a: &a {}\nb: [{}]", "a".repeat(1 << 20), "*a,".repeat(10_000)), "YAML"),
            ("<% for (;;) {} %>".to_owned(), "endless loop"),
            ("<% const all = []; for (;;) all.push('x'.repeat(1 << 24)); %>".to_owned(), "memory"),
        ]);
        sparse_file(&server, "mocks", SOURCE_BYTES + 1);
        assert_refused(reload(), 500, "split it");
    }
    for (text, cause) in cases {
        server.write_file("mocks", text);
        assert_refused(reload(), 500, cause);
    }

    sparse_file(&server, "large.js", SCRIPT_FILE_BYTES + 1);
    let mut imposter = responding(json!({"_rift": {"script": {"file": "large.js"}}}));
    imposter["port"] = free_port().into();
    server.write_file("mocks", imposter.to_string());
    assert_refused(reload(), 500, "MiB");
}

#[test]
fn a_lookup_file_past_its_bound_is_not_read() {
    let server = capped(&[]);
    sparse_file(&server, "large.csv", MAX_TABLE_BYTES + 1);
    let port = server.responding(super::growth::looking_up("large.csv"));
    assert_refused(Request::get("/7").send(port), 500, MAX_TABLE_BYTES);
}

#[test]
fn routes_flow_values_and_findings_have_an_end() {
    let server = capped(&[]);
    let routes = json!({"routes": vec![json!({}); MAX_ROUTES + 1]});
    assert_refused(server.put("/front-door/routes", &routes), 400, MAX_ROUTES);

    let twins = vec![json!({"id": null, "responses": [{"is": {}}]}); 2 * MAX_IMPOSTER_WARNINGS];
    let port = server.imposter(json!({"_rift": {"flowState": {}}, "stubs": twins}));
    let view = server.get(&format!("/imposters/{port}")).json();
    assert_eq!(view["_rift"]["warnings"][MAX_IMPOSTER_WARNINGS]["warningType"], "truncated");

    let set = |value| {
        server.put(&format!("/admin/imposters/{port}/flow-state/a/key"), &json!({"value": value}))
    };
    set(nested_json(MAX_FLOW_VALUE_DEPTH)).expect(200);
    assert_refused(set(nested_json(MAX_FLOW_VALUE_DEPTH + 1)), 400, MAX_FLOW_VALUE_DEPTH);
    if is_full_run() {
        assert_refused(set("a".repeat(MAX_FLOW_PARTITION_BYTES).into()), 503, "MiB");
    }
}

#[test]
fn a_long_log_message_is_cut() {
    let server = capped(&[]);
    let chatty = format!("c => {{ c.logger.info('é'.repeat({LOG_MESSAGE_BYTES})); return {{}}; }}");
    Request::get("/").send(server.responding(json!([{"inject": chatty}]))).expect(200);
    let kept = eventually("it is logged", || {
        Some(server.get("/logs").text().matches('é').count()).filter(|count| *count > 0)
    });
    assert!(2 * kept <= LOG_MESSAGE_BYTES, "{kept}");
}
