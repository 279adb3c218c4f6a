use serde_json::{Value, json};

use super::{assert_fails, get, server};
use crate::support::{Request, Server};

fn scripted(engine: &str, code: &str) -> Value {
    json!([{ "_rift": { "script": { "engine": engine, "code": code } } }])
}

#[test]
fn both_languages_see_the_same_context() {
    let server = server();
    let rhai = r#"fn respond(ctx) { let r = ctx.request;
        http(201, #{ method: r.method, path: r.path, query: r.query, id: r.pathParams.id, lower: r.headers["x-flow"],
            header: r.header("X-FLOW"), none: r.header("no"), n: r.json.n, body: r.body, flow: ctx.flowId, stub: ctx.stub })
            .header("X-A", "1").header("x-a", 2) }"#;
    let javascript = r#"function respond(ctx) { const r = ctx.request;
        return http(201, { method: r.method, path: r.path, query: r.query, id: r.pathParams.id, lower: r.headers["x-flow"],
            header: r.header("X-FLOW"), none: r.header("no"), n: r.json.n, body: r.body, flow: ctx.flowId, stub: ctx.stub })
            .header("X-A", "1").header("x-a", 2); }"#;
    for (engine, code) in [("rhai", rhai), ("javascript", javascript)] {
        let port = server.imposter(json!({
            "_rift": { "flowState": { "flowIdSource": "header:X-Flow" } },
            "stubs": [{
                "id": "s1", "routePattern": "/users/:id", "scenarioName": "visit", "newScenarioState": "seen",
                "responses": scripted(engine, code),
            }],
        }));
        let response = Request::post("/users/7?a=1&a=2")
            .header("X-Flow", "f1")
            .body(r#"{"n":1.5}"#)
            .send(port)
            .expect(201);
        let expected = json!({
            "method": "POST", "path": "/users/7", "query": { "a": ["1", "2"] }, "id": "7", "lower": "f1",
            "header": "f1", "none": null, "n": 1.5, "body": r#"{"n":1.5}"#, "flow": "f1",
            "stub": { "id": "s1", "scenarioName": "visit", "scenarioState": "seen" },
        });
        assert_eq!(response.json(), expected, "{engine}");
        assert_eq!(response.header("content-type"), Some("application/json"));
        assert_eq!(response.header_values("x-a"), ["2"]);
        assert_eq!(response.header("x-rift-script"), Some(engine));
    }
}

#[test]
fn both_languages_have_the_same_flow_state() {
    let server = server();
    let javascript = r#"let s = ctx.state; http(200, [s.get("k"), s.getOr("k", 9), s.set("k", [1]), s.get("k"),
        s.exists("k"), s.incr("n"), s.incrBy("n", 4), s.cas("n", 5, 6), s.cas("n", 5, 7), s.cas("new", null, 1).applied,
        s.ttl("k", 0), s.ttl("k", 5), s.ttl(60), s.delete("new"), s.exists("new"),
        ctx.store.flow("other").incr("n"), ctx.store.flow("other").clear()])"#;
    let rhai =
        javascript.replace("getOr", "get_or").replace("incrBy", "incr_by").replace("null", "()");
    for (engine, code) in [("js", javascript), ("rhai", &rhai)] {
        let port = server.responding(scripted(engine, code));
        let expected = json!([
            null, 9, true, [1], true, 1, 5, { "applied": true, "current": null }, { "applied": false, "current": 6 },
            true, true, false, true, true, false, 1, true,
        ]);
        assert_eq!(Request::get("/").send(port).expect(200).json(), expected, "{engine}");
        assert_eq!(
            server.get(&format!("/admin/imposters/{port}/flow-state/{port}/n")).json()["value"],
            6
        );
    }
}

#[test]
fn top_level_code_gives_its_last_value_and_keeps_no_variables() {
    let server = Server::start(&["--allowInjection", "--shards", "1"]);
    for code in [
        "const delay = 1; var n = (n || 0) + delay; http(200, `${n}`);",
        "n = (typeof n === 'number' ? n : 0) + 1\nhttp(200, `${n}`) // no semicolons",
        "if (ctx.request.path === '/') { http(200, '1'); } else { pass(); }",
        "const respond = async (c) => http(200, c.request.path.length.toString());",
    ] {
        let port = server.responding(scripted("js", code));
        assert_eq!([get(port, "/"), get(port, "/")], ["1", "1"], "{code}");
    }
}

#[test]
fn pass_delay_and_reset_need_no_response() {
    let server = server();
    for engine in ["rhai", "js"] {
        let send = |code| {
            Request::get("/")
                .try_send(([127, 0, 0, 1], server.responding(scripted(engine, code))).into())
        };
        assert_eq!(send("pass()").unwrap().expect(200).text(), "");
        assert_eq!(send("let unused = 1;").unwrap().expect(200).text(), "");
        assert_eq!(send("delay(5)").unwrap().header("x-rift-latency-ms"), Some("5"));
        assert!(send("reset()").is_err());
    }
}

#[test]
fn a_syntax_error_refuses_the_write_and_names_the_line() {
    let server = server();
    for engine in ["rhai", "js"] {
        let imposter = json!({ "protocol": "http", "stubs": [{ "responses": scripted(engine, "let a = 1;\nlet = ) ;\n") }] });
        assert_fails(server.post("/imposters", &imposter), 400, &["line 2"]);
    }
}

#[test]
fn a_script_that_nothing_would_call_is_refused() {
    let server = server();
    for (engine, code) in [
        ("rhai", "fn should_inject(request, store) { #{inject: true} }"),
        ("js", "function respnd(ctx) { return http(503); };"),
    ] {
        let imposter =
            json!({ "protocol": "http", "stubs": [{ "responses": scripted(engine, code) }] });
        assert_fails(server.post("/imposters", &imposter), 400, &["respond(ctx)"]);
    }
}

#[test]
fn a_failing_script_is_an_error_that_names_its_place() {
    let server = Server::with_files(&["--allowInjection"], &[("module.rhai", "export let a = 1;")]);
    for (engine, code, limit_ms, status, part) in [
        ("rhai", "let a = 1;\nthrow \"boom\";", 50_000, 500, "line 2"),
        ("js", "let a = 1;\nnull.x;", 50_000, 500, "line 2"),
        ("js", "if (ctx) {\nnull.x; }", 50_000, 500, "line 2"),
        ("rhai", "42", 50_000, 500, "http()"),
        ("js", "({ statusCode: 200 })", 50_000, 500, "http()"),
        ("js", "http(200).header('X', 'a\\r\\nInjected: yes')", 50_000, 500, "does not allow"),
        ("rhai", "http(42)", 50_000, 500, "status"),
        ("rhai", "fn deeper(n) { deeper(n + 1) + 1 }\ndeeper(0)", 50_000, 500, "Stack overflow"),
        ("rhai", "let s = \"x\"; loop { s += s; }", 50_000, 500, "too large"),
        ("rhai", "sleep(100)", 50_000, 500, "delay(ms)"),
        ("rhai", "import \"module\" as file;", 50_000, 500, "Module not found"),
        ("rhai", "\nloop { try { loop {} } catch {} }", 50, 504, "line 2"),
        ("js", "for (;;) {}", 50, 504, "time limit"),
    ] {
        let port = server.imposter(json!({
            "_rift": { "scriptEngine": { "timeoutMs": limit_ms } },
            "stubs": [{ "responses": scripted(engine, code) }],
        }));
        let response = Request::get("/").send(port);
        assert_eq!(response.header("x-rift-script-error"), Some("true"), "{code}");
        assert_fails(response, status, &["stub 0", part]);
    }
}

#[test]
fn debug_mode_traces_the_decision_and_the_log() {
    let server = Server::start(&["--allowInjection", "--debug"]);
    let port = server.responding(scripted("rhai", r#"ctx.logger.debug("why"); http(204)"#));
    let response = Request::get("/").send(port).expect(204);
    let trace: Value =
        serde_json::from_str(response.header("x-rift-script-trace").unwrap()).unwrap();
    assert_eq!((&trace[0]["decision"], &trace[0]["logs"]), (&json!("http(204)"), &json!(["why"])));
}

#[test]
fn a_script_waits_in_mid_line_for_a_flow_on_another_node() {
    let fleet = crate::fleet::harness::Fleet::start(3, &["--allowInjection"]);
    for engine in ["rhai", "js"] {
        let responses = scripted(engine, r#"http(200, [ctx.state.incr("n")])"#);
        let port = fleet.imposter(json!({ "stubs": [{ "responses": responses }] }));
        for turn in 1..=6 {
            assert_eq!(fleet[turn % 3].mock(port, &Request::get("/")).json(), json!([turn]));
        }
    }
}
