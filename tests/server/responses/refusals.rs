use serde_json::{Value, json};

use super::{copy, message, regex};
use crate::support::{Response, Server};

fn create(server: &Server, responses: &Value) -> Response {
    server.post("/imposters", &json!({"protocol": "http", "stubs": [{"responses": responses}]}))
}

#[test]
fn what_mountebank_refuses_is_refused_in_its_words() {
    let server = Server::start(&[]);
    let refused = |response: Value, expected: &str, source: &Value| {
        let error = json!({"code": "bad data", "message": expected, "source": source});
        assert_eq!(
            create(&server, &json!([response])).expect(400).json(),
            json!({"errors": [error]})
        );
    };
    for (response, expected) in [
        (json!({"x": 1}), "unrecognized response type"),
        (json!({"is": {}, "fault": "x"}), "each response object must have only one response type"),
        (json!({"is": {}, "repeat": 0}), "\"repeat\" field must be an integer greater than 0"),
    ] {
        refused(response.clone(), expected, &response);
    }
    for (behavior, expected) in [
        (json!({"x": 1}), "Unrecognized behavior: \"x\""),
        (json!({"wait": 1, "copy": {}}), "Each behavior object must have only one behavior type"),
        (
            json!({"wait": -1}),
            "wait behavior \"wait\" field must be an integer greater than or equal to 0",
        ),
        (
            copy(json!({}), "X", regex("a")),
            "copy behavior \"from\" field must have exactly one key",
        ),
        (
            copy(json!("path"), "X", json!({"method": "regex"})),
            "copy behavior \"using.selector\" field required",
        ),
        (json!({"lookup": {"key": 1}}), "lookup behavior \"key\" field must be an object"),
    ] {
        refused(json!({"is": {}, "behaviors": [behavior]}), expected, &behavior);
    }
}

#[test]
fn every_script_and_command_needs_the_flag() {
    let server = Server::start(&[]);
    let behaving = |behavior| json!({"is": {}, "behaviors": [behavior]});
    for response in [
        json!({"inject": "() => ({})"}),
        json!({"_rift": {"script": {"engine": "rhai", "code": "pass()"}}}),
        behaving(json!({"decorate": "() => {}"})),
        behaving(json!({"shellTransform": "true"})),
        behaving(json!({"wait": "10"})),
        behaving(json!({"wait": {"inject": "() => 1"}})),
    ] {
        let refusal = create(&server, &json!([response])).expect(400).json();
        assert_eq!(refusal["errors"][0]["code"], "invalid injection", "{response}");
    }
}

#[test]
fn bad_shaping_is_refused_by_name() {
    let server = Server::start(&[]);
    let streamed = |stream| json!([{"is": {}, "stream": stream}]);
    let rift = |block| json!([{"is": {}, "_rift": block}]);
    for (responses, named) in [
        (json!([{"is": {}, "weight": 1}, {"is": {}}]), "weight"),
        (json!([{"is": {}, "behaviors": [{"wait": {"p50": 9, "p99": 1}}]}]), "p99"),
        (streamed(json!({"bytesPerSecond": 0})), "stream.bytesPerSecond"),
        (streamed(json!({"by": "word"})), "interval"),
        (streamed(json!({"by": "syllable", "interval": 1})), "stream.by"),
        (streamed(json!({"by": 5, "interval": 1, "every": 2})), "every"),
        (streamed(json!({"by": "word", "interval": 1, "sse": {"data": "x"}})), "${chunk}"),
        (json!([{"generate": {"size": "1GiB"}}]), "at most"),
        (json!([{"is": {"body": "x"}, "generate": {"size": 1}}]), "no body"),
        (rift(json!({"fault": {"tcp": {"probability": 2, "type": "reset"}}})), "_rift.fault.tcp"),
        (rift(json!({"stateOps": [{"op": "double", "key": "k"}]})), "_rift.stateOps[0].op"),
        (rift(json!({"conditional": {"lastModified": "today"}})), "lastModified"),
    ] {
        let found = message(&create(&server, &responses).expect(400));
        assert!(found.contains(named), "{found}");
    }
}

#[test]
fn a_refused_stub_is_named_by_its_place_on_every_route() {
    let server = Server::start(&[]);
    let good = json!({"responses": [{"is": {}}]});
    let port = server.imposter(json!({"stubs": [good, good]}));
    let waiting = json!([{"is": {}, "behaviors": [{"wait": {"p50": 9, "p99": 1}}]}]);
    for (responses, place) in [
        (json!([{"is": {}, "weight": 1}, {"is": {}}]), "responses[1]"),
        (json!([{"is": {}, "weight": -1}]), "responses[0]"),
        (waiting, "responses[0].behaviors[0].wait"),
    ] {
        let bad = json!({"responses": responses});
        let imposter = json!({"protocol": "http", "stubs": [good, bad]});
        let (all, stubs) = (
            json!({"imposters": [{"protocol": "http"}, imposter]}),
            format!("/imposters/{port}/stubs"),
        );
        for (refusal, stub) in [
            (server.post("/imposters", &imposter), "stubs[1]"),
            (server.put("/imposters", &all), "imposters[1].stubs[1]"),
            (server.put(&stubs, &imposter), "stubs[1]"),
            (server.post(&stubs, &json!({"stub": bad})), "stubs[2]"),
            (server.post(&stubs, &json!({"stub": bad, "index": 0})), "stubs[0]"),
            (server.put(&format!("{stubs}/1"), &bad), "stubs[1]"),
            (server.post(&format!("/imposters/{port}/spaces/a/stubs"), &bad), "stubs[2]"),
        ] {
            let found = message(&refusal.expect(400));
            assert!(found.starts_with(&format!("{stub}.{place}: ")), "{found}");
        }
    }
    let in_mountebanks_words = create(&server, &json!([{"is": {}}, {"x": 1}])).expect(400);
    assert_eq!(message(&in_mountebanks_words), "unrecognized response type");
    assert_eq!(in_mountebanks_words.header("fissure-error-place"), Some("stubs[0].responses[1]"));
}

#[test]
fn keys_without_effect_are_named_in_warnings() {
    let server = Server::start(&[]);
    let rift = json!({"templated": true, "stateops": [], "fault": {"latency": {"millis": 5}}});
    let created =
        create(&server, &json!([{"is": {"body": "{{ uiud }}"}, "_rift": rift}])).expect(201);
    let warnings = created.json()["_rift"]["warnings"].to_string();
    for named in ["`stateops` in _rift", "`millis` in _rift.fault.latency", "{{ uiud }}"] {
        assert!(warnings.contains(named), "{warnings}");
    }
}
