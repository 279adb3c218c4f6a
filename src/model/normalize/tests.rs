use serde_json::{Value, json};

use super::*;

fn files(path: &str) -> Result<String, Problem> {
    Ok(format!("text of {path}"))
}

/// The imposter's own fields, and its stubs.
fn normalised(written: Value) -> Result<(Normalized, Vec<Value>), Problem> {
    let mut imposter = imposter(written, Dialect::MOUNTEBANK, &files)?;
    let stubs = std::mem::take(&mut imposter.written_stubs).into_iter();
    let stubs =
        stubs.map(|written| stub(written, &imposter.fields, &files)).collect::<Result<_, _>>()?;
    Ok((imposter, stubs))
}

/// As text, so that the order of keys counts.
fn stored_response(written: Value) -> String {
    let stub = stub(json!({ "responses": [written] }), &json!({}), &files).unwrap();
    stub["responses"][0].to_string()
}

#[test]
fn a_behaviors_object_becomes_a_list_in_the_fixed_order() {
    let behaviors = json!({ "decorate": "d", "copy": [1, 2], "repeat": 2, "other": 0, "wait": 5 });
    assert_eq!(
        stored_response(json!({ "_behaviors": behaviors, "is": {} })),
        r#"{"is":{},"repeat":2,"behaviors":[{"wait":5},{"copy":1},{"copy":2},{"decorate":"d"}]}"#
    );
}

#[test]
fn old_behaviors_survive_beside_repeat_and_as_a_list() {
    assert_eq!(
        stored_response(json!({ "is": {}, "repeat": 3, "_behaviors": { "wait": 5, "repeat": 2 } })),
        r#"{"is":{},"repeat":3,"behaviors":[{"wait":5}]}"#
    );
    assert_eq!(
        stored_response(json!({ "is": {}, "_behaviors": [{ "repeat": 2 }, { "wait": 5 }] })),
        r#"{"is":{},"repeat":2,"behaviors":[{"wait":5}]}"#
    );
}

#[test]
fn lenient_responses_become_an_is() {
    assert_eq!(
        stored_response(json!({ "proxy": null, "statusCode": 201, "body": "b" })),
        r#"{"is":{"statusCode":201,"body":"b"}}"#
    );
    assert_eq!(stored_response(json!({ "_rift": {} })), r#"{"_rift":{},"is":{}}"#);
    assert_eq!(stored_response(json!({})), "{}");
}

#[test]
fn the_old_tcp_address_becomes_a_url() {
    assert_eq!(
        stored_response(json!({ "proxy": { "to": { "host": "::1", "port": 80 } } })),
        r#"{"proxy":{"to":"tcp://[::1]:80"}}"#
    );
}

#[test]
fn a_delay_range_delays_only_responses_that_do_not_wait() {
    let written = json!({
        "rules": [{ "equals": {} }],
        "delayRange": [{ "min": "1", "max": 3 }],
        "responses": [{ "is": {} }, { "is": {}, "_behaviors": { "wait": 9 } }, { "fault": "x" }],
    });
    let expected = json!({
        "predicates": [{ "equals": {} }],
        "responses": [
            { "is": {}, "behaviors": [{ "wait": { "min": 1, "max": 3 } }] },
            { "is": {}, "behaviors": [{ "wait": 9 }] },
            { "fault": "x" },
        ],
    });
    assert_eq!(stub(written, &json!({}), &files), Ok(expected));
}

#[test]
fn script_files_and_refs_are_inlined() {
    let found = normalised(json!({
        "_rift": { "scripts": { "named": { "file": "a.JS" } } },
        "stubs": [{ "responses": [
            { "_rift": { "script": { "ref": "named" } } },
            { "_rift": { "script": { "code": "pass()" } } },
        ] }],
    }));
    let expected = json!([
        { "_rift": { "script": { "engine": "javascript", "code": "text of a.JS" } } },
        { "_rift": { "script": { "engine": "rhai", "code": "pass()" } } },
    ]);
    assert_eq!(found.unwrap().1[0]["responses"], expected);
}

#[test]
fn a_full_view_normalises_like_the_imposter_it_shows() {
    let view = json!({
        "protocol": "http", "port": "80", "numberOfRequests": 1, "requests": [{}], "_links": {},
        "stubs": [{ "responses": [], "matches": [], "_links": {} }], "_rift": { "warnings": [] },
    });
    let plain = json!({ "protocol": "http", "port": 80, "stubs": [{ "responses": [] }] });
    assert_eq!(normalised(view), normalised(plain));
}

#[test]
fn refusals_name_the_place() {
    let script =
        |script| json!({ "stubs": [{ "responses": [{ "_rift": { "script": script } }] }] });
    let cases = [
        (json!({ "port": 80 }), ""),
        (json!({ "protocol": "http", "port": 0 }), "port"),
        (json!({ "protocol": "http", "port": null }), "port"),
        (json!({ "protocol": "gopher" }), "protocol"),
        (json!({ "protocol": "tcp", "mode": "hex" }), "mode"),
        (json!({ "stubs": {} }), "stubs"),
        (json!({ "stubs": [{}, 1] }), ""),
        (json!({ "stubs": [{ "predicates": {} }] }), "predicates"),
        (json!({ "stubs": [{ "delayRange": [{ "min": 2, "max": 1 }] }] }), "delayRange"),
        (script(json!({ "ref": "absent" })), "responses[0]._rift.script"),
        (script(json!({ "code": "", "file": "" })), "responses[0]._rift.script"),
        (script(json!({ "code": "", "engine": "lua" })), "responses[0]._rift.script"),
    ];
    for (written, path) in cases {
        assert_eq!(normalised(written.clone()).unwrap_err().path, path, "{written}");
    }
}

#[test]
fn an_empty_list_passes_for_an_empty_default_response() {
    assert!(normalised(json!({ "defaultResponse": [] })).is_ok());
    assert_eq!(normalised(json!({ "defaultResponse": [1] })).unwrap_err().path, "defaultResponse");
}
