use serde_json::json;

use super::{assert_fails, get, inject, server};
use crate::support::{Connection, Request, eventually};

#[test]
fn a_response_script_may_return_call_back_or_promise() {
    let server = server();
    for source in [
        "function (config) { return { body: config.request.path }; }",
        "function (request) { return { body: request.path }; } // the older form",
        "module.exports = config => ({ body: config.request.path })",
        "({ request }) => ({ body: request.path })",
        "async config => ({ body: await config.request.path })",
        "config => { config.callback({ body: config.path }); return { body: 'second' }; }",
        "(request, state, logger, done) => { setTimeout(() => done({ body: request.path }), 2); }",
        "async c => { setImmediate(() => c.callback({ body: c.request.path })); }",
        "c => ({ then: resolve => resolve({ body: c.request.path }) })",
        "function () { logger.debug('undeclared'); return { body: config.request.path }; }",
    ] {
        assert_eq!(inject(&server, source, &Request::get("/here")).text(), "/here", "{source}");
    }
}

#[test]
fn a_script_sees_the_request_as_it_is_recorded() {
    let server = server();
    let port = server.imposter(json!({
        "recordRequests": true,
        "stubs": [{ "responses": [{ "inject": "c => ({ body: c.request })" }] }],
    }));
    let request = Request::post("/a/../b?x=1&x=%C3%A9&x=3&constructor=c&__proto__=p")
        .header("Content-Type", "application/x-www-form-urlencoded")
        .header("X-Twice", "1")
        .header("X-Twice", "2")
        .body("f=a+b");
    let seen = request.send(port).json();
    let mut recorded = server.get(&format!("/imposters/{port}")).json()["requests"][0].take();
    recorded.as_object_mut().unwrap().remove("timestamp");
    assert_eq!(seen, recorded);
    assert_eq!(
        seen["query"],
        json!({ "x": ["1", "é", "3"], "constructor": "c", "__proto__": "p" })
    );
}

#[test]
fn a_result_becomes_what_json_stringify_would_make_of_it() {
    let source = "() => ({ body: { skipped: undefined, f() {}, list: [undefined, NaN, 1.5, 1e21, 2 ** 40],
        date: new Date(0), own: { toJSON: () => 'mine' }, boxed: new String('s'), bytes: Buffer.from('a') } })";
    let body = inject(&server(), source, &Request::get("/")).text().replace([' ', '\n'], "");
    let expected = r#"{"list":[null,null,1.5,1e+21,1099511627776],"date":"1970-01-01T00:00:00.000Z","own":"mine","boxed":"s","bytes":{"type":"Buffer","data":[97]}}"#;
    assert_eq!(body, expected);
}

#[test]
fn a_script_is_evaluated_anew_for_every_call() {
    let server = server();
    let source = "(() => { let calls = 0; return () => ({ body: String(++calls) }); })()";
    let port = server.responding(json!([{ "inject": source }]));
    assert_eq!([get(port, "/"), get(port, "/"), get(port, "/")], ["1", "1", "1"]);
}

#[test]
fn a_decorator_may_change_or_replace_the_response() {
    let server = server();
    for (source, status, body) in [
        ("c => { c.response.body += c.request.path; }", 201, "is/p"),
        ("(request, response) => { response.statusCode = 202; }", 202, "is"),
        ("(request, response) => { delete response.statusCode; }", 200, "is"),
        ("c => ({ body: 'new' })", 200, "new"),
        ("async c => { await 0; c.response.body = 'later'; return c.response; }", 201, "later"),
        ("response.body = response.body + request.path;", 201, "is/p"),
    ] {
        let is = json!({ "statusCode": 201, "body": "is" });
        let port = server.responding(json!([{ "is": is, "behaviors": [{ "decorate": source }] }]));
        let response = Request::get("/p").send(port);
        assert_eq!((response.status, response.text().as_str()), (status, body), "{source}");
    }
}

#[test]
fn a_decorator_that_leaves_the_body_alone_keeps_its_digits() {
    let server = server();
    let port = server.responding(json!([{
        "is": { "body": { "id": 9_007_199_254_740_993_u64 } },
        "behaviors": [{ "decorate": "c => { c.response.headers = { 'X-Seen': 'yes' }; }" }],
    }]));
    let response = Request::get("/").send(port);
    assert_eq!(response.header("X-Seen"), Some("yes"));
    assert!(response.text().contains("9007199254740993"));
}

#[test]
fn predicates_responses_and_decorators_share_one_state() {
    let server = server();
    let port = server.imposter(json!({ "stubs": [{
        "predicates": [{ "inject": "(request, logger, state) => (state.seen = (state.seen || '') + 'p')" }],
        "responses": [{
            "inject": "(c, older) => { older.seen = 'apart'; c.state.seen += 'r'; return {}; }",
            "behaviors": [{ "decorate": "c => { c.response.body = c.state.seen += 'd'; }" }],
        }],
    }] }));
    assert_eq!([get(port, "/"), get(port, "/")], ["prd", "prdprd"]);
}

#[test]
fn a_wait_function_delays_the_response() {
    let server = server();
    let port = server
        .responding(json!([{ "is": {}, "behaviors": [{ "wait": "function () { return 60; }" }] }]));
    let started = std::time::Instant::now();
    get(port, "/");
    assert!(started.elapsed().as_millis() >= 60);
}

#[test]
fn timers_fire_in_order_and_can_be_cleared() {
    let source = "c => { const seen = []; let ticks = 0;
        setTimeout(() => seen.push('a'), 1); setTimeout(() => seen.push('b'), 1);
        clearTimeout(setTimeout(() => seen.push('never'), 1));
        Promise.resolve().then(() => seen.push('first'));
        const timer = setInterval(() => {
            if (++ticks === 3) { clearInterval(timer); c.callback({ body: seen.join() }); }
        }, 2); }";
    assert_eq!(inject(&server(), source, &Request::get("/")).text(), "first,a,b");
}

#[test]
fn log_lines_are_formatted_and_name_their_imposter() {
    let server = server();
    let source = "c => { c.logger.warn('%s has %d', 'cart', 2, { a: [1] }); console.log('plain'); return {}; }";
    let port = server
        .imposter(json!({ "name": "shop", "stubs": [{ "responses": [{ "inject": source }] }] }));
    get(port, "/");
    for line in ["cart has 2 { a: [ 1 ] }", "plain"] {
        eventually(line, || {
            server.output().contains(&format!("[http:{port} shop] {line}")).then_some(())
        });
    }
}

#[test]
fn a_binary_tcp_request_ends_where_its_resolver_says() {
    let server = server();
    let port = server.imposter(json!({
        "protocol": "tcp",
        "mode": "binary",
        "endOfRequestResolver": { "inject": "data => data.length >= 2 + data.readUInt16BE(0)" },
        "stubs": [{ "responses": [{
            "inject": "c => ({ data: Buffer.from(c.request.data, 'base64').slice(2).reverse().toString('base64') })",
        }] }],
    }));
    let mut connection = Connection::open(port);
    for piece in [&[0_u8][..], &[3, 0xff], &[1, 2]] {
        connection.write(piece);
    }
    assert_eq!(connection.bytes(3).unwrap(), [2, 1, 0xff]);
}

#[test]
fn an_error_names_the_stub_and_the_line_wherever_it_is_thrown() {
    let server = server();
    for (source, text) in [
        ("() => {\n  throw new Error('boom');\n}", "Error: boom"),
        ("() => {\n  throw 'boom';\n}", "boom"),
        ("() => {\n  return ) ;\n}", "SyntaxError"),
        ("async () => { await 0;\n  null.x;\n}", "TypeError"),
        ("c => { setTimeout(() => {\n  missing();\n}, 1); }", "missing is not defined"),
        (
            "c => { Promise.resolve().then(() => {\n  JSON.parse('{');\n}).then(c.callback); }",
            "SyntaxError",
        ),
        ("() => {\n  require('child_process');\n}", "Cannot find module 'child_process'"),
        ("() => {\n  new Date().toLocaleDateString('de-DE');\n}", "`de-DE`"),
        ("() => {\n  require('fs').watch('.');\n}", "`fs.watch`"),
    ] {
        let response = inject(&server, source, &Request::get("/"));
        assert_eq!(response.json()["errors"][0]["code"], "invalid injection", "{source}");
        assert_fails(response, 500, &["stub 0", "line 2", text]);
    }
    assert_fails(inject(&server, "() => null", &Request::get("/")), 500, &["null"]);
}
