//! Imposters that exercise `is` responses, behaviors and scripts.

use serde_json::{Value, json};

use crate::generate::Generator;

fn one_of(generator: &mut Generator, options: Value) -> Value {
    let count = options.as_array().map_or(1, Vec::len);
    options[generator.roll(count as u32) as usize].clone()
}

/// An object with some of these members, each one of its options.
fn some_of(generator: &mut Generator, members: Value) -> Value {
    let mut chosen = json!({});
    for (name, options) in members.as_object().into_iter().flatten() {
        if generator.roll(3) > 0 {
            chosen[name] = one_of(generator, options.clone());
        }
    }
    chosen
}

fn is(generator: &mut Generator) -> Value {
    let members = json!({
        "statusCode": [200, 201, "202", 204, 304, 404, 503],
        "headers": [{}, {"X-A": "1"}, {"x-b": ["1", "2"], "X-N": 7}, {"Content-Type": "text/plain"}, {"Set-Cookie": ["a=1", "b=2"]}],
        "body": ["", "text", "é ☃", {}, [], {"b": 1, "a": [1.5, null, {"c": "\"é\n"}], "2": true}, [1, "two"], null],
    });
    match generator.roll(8) {
        0 => {
            json!({"_mode": "binary", "body": generator.pick(&["aGVsbG8=", "aGVsbG8", "aGVs\nbG8="])})
        }
        _ => some_of(generator, members),
    }
}

pub fn plain(generator: &mut Generator) -> Value {
    let response = |generator: &mut Generator| {
        let mut response = some_of(generator, json!({"repeat": [1, 2]}));
        response["is"] = is(generator);
        response
    };
    let stub = json!({"predicates": [{"startsWith": {"path": "/a"}}], "responses": generator.some(1..4, response)});
    let mut imposter = json!({"stubs": [stub], "allowCORS": generator.roll(4) == 0});
    if generator.roll(2) == 0 {
        imposter["defaultResponse"] = is(generator);
    }
    imposter
}

fn source(generator: &mut Generator) -> Value {
    let regex = |selector| json!({"method": "regex", "selector": selector});
    let options = json!([
        {"from": "path", "using": regex(r"/(\w+)")},
        {"from": "method", "using": regex("^(.)(.)")},
        {"from": {"query": "k"}, "using": regex("[ab12]+")},
        {"from": {"headers": "ID"}, "using": {"method": "regex", "selector": "(A)B?", "options": {"ignoreCase": true}}},
        {"from": "body", "using": {"method": "xpath", "selector": "//k"}},
        {"from": "body", "using": {"method": "jsonpath", "selector": "$..id@string()"}},
    ]);
    one_of(generator, options)
}

pub fn with_behaviors(generator: &mut Generator) -> Value {
    let behavior = |generator: &mut Generator| match generator.roll(5) {
        0 => json!({"wait": 1}),
        1 => {
            let table = json!({"csv": {"path": "rows.csv", "keyColumn": "key"}});
            let mut key = source(generator);
            key["index"] = generator.roll(2).into();
            json!({"lookup": {"key": key, "fromDataSource": table, "into": "${row}"}})
        }
        _ => {
            let mut copy = source(generator);
            copy["into"] = generator.pick(&["${x}", "#y"]).into();
            json!({"copy": copy})
        }
    };
    let bodies = json!(["${x} ${x}[0] ${x}[1] ${x}[7] #y", "${row}[name]/${row}['status']/${row}", {"${x}": ["#y[1]", {"n": "${row}[\"name\"]"}]}]);
    let is = json!({"body": one_of(generator, bodies), "headers": {"X-Row": "${row}[status]"}});
    json!({"stubs": [{"responses": [{"is": is, "behaviors": generator.some(1..4, behavior)}]}]})
}

const RESPONDERS: &[&str] = &[
    "config => ({body: {q: config.request.query, h: config.request.headers, f: config.request.form, b: config.request.body}})",
    "function (request) { return {statusCode: 201, body: request.method + request.path}; }",
    "function (config) { config.state.n = (config.state.n || 0) + 1; return {body: 'n' + config.state.n}; }",
    "function (request, state, logger, callback) { setTimeout(() => callback({body: 'late'}), 1); }",
    "async config => ({headers: {'X-Size': Buffer.byteLength(config.request.body)}, body: Buffer.from(config.request.body).toString('base64')})",
    "config => ({body: require('crypto').createHash('sha256').update(config.request.body).digest('hex')})",
    "config => ({body: {parsed: JSON.parse(config.request.body)}})",
    "config => ({})",
];
const DECORATORS: &[&str] = &[
    "config => { config.response.headers = {'X-Path': config.request.path}; }",
    "(request, response) => { response.body = typeof response.body + ' ' + typeof response.statusCode; }",
    "config => ({statusCode: 202, body: JSON.stringify(config.response)})",
    "config => { config.state.seen = (config.state.seen || 0) + 1; config.response.body = 'seen ' + config.state.seen; }",
];
const TESTS: &[&str] = &[
    "config => config.request.path.length > 2",
    "function (request) { return request.query.k; }",
    "config => { config.state.n = (config.state.n || 0) + 10; return true; }",
];

pub fn scripted(generator: &mut Generator) -> Value {
    let stub = |generator: &mut Generator| {
        let mut response = match generator.roll(3) {
            0 => json!({"is": is(generator)}),
            _ => json!({"inject": generator.pick(RESPONDERS)}),
        };
        response["behaviors"] = generator
            .some(0..2, |generator| json!({"decorate": generator.pick(DECORATORS)}))
            .into();
        let predicate = |generator: &mut Generator| match generator.roll(2) {
            0 => json!({"startsWith": {"path": "/a"}}),
            _ => json!({"inject": generator.pick(TESTS)}),
        };
        json!({"predicates": generator.some(0..3, predicate), "responses": [response]})
    };
    json!({"stubs": generator.some(1..4, stub)})
}
