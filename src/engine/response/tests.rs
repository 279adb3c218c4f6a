use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::SeedableRng;
use serde_json::json;

use super::*;
use crate::engine::matching::Probe;
use crate::model::{HttpRequest, HttpResponse, Protocol, Reply, Request, Settings};

struct NoTables;

impl TableShelf for NoTables {
    fn table(&self, _: &Arc<TableSource>) -> Option<&Table> {
        None
    }
}

/// Noon on the last day of January 2024.
fn clock() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_706_702_400)
}

fn answer_with(imposter: Value, response: Value, target: &str) -> HttpResponse {
    let rules = ResponseRules::compile(&imposter, Protocol::Http, &Settings::default()).unwrap();
    let responses = Responses::compile(&json!({ "responses": [response] }), &rules).unwrap();
    let (response, request) = (responses.get(0), Request::Http(HttpRequest::new("GET", target)));
    let Source::Is(is) = response.source() else { panic!("not an `is`") };
    let probe = Probe::new(&request);
    let scene = Scene { probe: &probe, tables: &NoTables, state: &[], written_at: 0, clock };
    let outcome = response.render(is, scene, &mut Draws::seed_from_u64(0));
    match response.conclude(outcome, &request).into_owned() {
        Reply::Http(response) => response,
        other => panic!("{other:?}"),
    }
}

fn templated(body: &str, target: &str) -> String {
    let response = json!({ "is": { "body": body }, "_rift": { "templated": true } });
    String::from_utf8(answer_with(json!({}), response, target).body().to_vec()).unwrap()
}

fn copy(name: &str, into: &str) -> Value {
    let using = json!({ "method": "regex", "selector": "[\\s\\S]*" });
    json!({ "copy": { "from": { "query": name }, "into": into, "using": using } })
}

#[test]
fn dates_follow_the_calendar_and_an_overflow_stays_as_written() {
    for (written, expected) in [
        ("{{NOW}}", "2024-01-31T12:00:00+00:00"),
        ("{{DAYS+1}}", "2024-02-01T12:00:00+00:00"),
        ("{{DAYS-31}}", "2023-12-31T12:00:00+00:00"),
        ("{{MONTHS+1}}", "2024-02-29T12:00:00+00:00"),
        ("{{MONTHS-2}}", "2023-11-30T12:00:00+00:00"),
        ("{{DAYS+999999999999}}", "{{DAYS+999999999999}}"),
        ("{{ now offset='-36h' format='%d %b | %H' }}", "30 Jan | 00"),
    ] {
        assert_eq!(templated(written, "/"), expected);
    }
}

#[test]
fn expressions_filter_their_value_and_give_nothing_when_they_fail() {
    for (written, expected) in [
        ("{{request.path | last_segment}}", "42"),
        ("{{ request.path | regex '/(\\w+)/(\\d+)' 1 }}", "orders"),
        ("{{ request.query.q | json }}", "a\\\"b"),
        ("{{ randomInt 3 3 }}", "3"),
        ("{{{ request.method }}}", "{GET}"),
        ("{{ request.path | regex '\\d{2}' 0 }}", "{{ request.path | regex '\\d{2}' 0 }}"),
        ("<{{ nonsense }}{{ request.query.absent }}{{ randomInt 2 1 }}{{ 'open }}>", "<>"),
        ("<{{ request.path | regex 'z' 0 }}{{ now format='%!' }}{{ previousValue }}>", "<>"),
    ] {
        assert_eq!(templated(written, "/orders/42/?q=a%22b"), expected, "{written}");
    }
}

#[test]
fn a_recording_is_sent_as_its_exact_text_until_its_body_is_edited() {
    let raw = r#"{"z":1.50,"id":9007199254740993,"js":"${request.path} {{NOW}}"}"#;
    let sent = |body: Value| {
        answer_with(json!({}), json!({ "is": { "body": body, "_rawBody": raw } }), "/")
            .body()
            .clone()
    };
    assert_eq!(sent(serde_json::from_str(raw).unwrap()), raw);
    let rounded =
        json!({ "z": 1.5, "id": 9_007_199_254_740_992_u64, "js": "${request.path} {{NOW}}" });
    assert_eq!(sent(rounded), raw);
    assert_eq!(sent(json!({ "z": 2 })), "{\n    \"z\": 2\n}");
}

#[test]
fn a_field_that_is_filled_with_nothing_takes_its_default() {
    let imposter = json!({ "defaultResponse": { "statusCode": 404, "body": "none: $v" } });
    let response =
        json!({ "is": { "statusCode": "$v", "body": "$v" }, "behaviors": [copy("v", "$v")] });
    let empty = answer_with(imposter.clone(), response.clone(), "/?v=");
    assert_eq!((empty.status(), &empty.body()[..]), (404, &b"none: $v"[..]));
    let given = answer_with(imposter, response, "/?v=201");
    assert_eq!((given.status(), &given.body()[..]), (201, &b"201"[..]));
}

const AWKWARD: &str =
    r#"(\$a|\$b|\$\{request\.path\}|\{\{NOW\}\}|\{\{ uuid \}\}|[\["\\\r\n\x00{}1\]]|é|☃|x){0,8}"#;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// A token in a header's name sends the response down the path that scripts use.
    #[test]
    fn request_text_arrives_unchanged_in_json_and_cannot_add_a_header(
        text in AWKWARD,
        header_name in prop::sample::select(vec!["X-Echo", "X-$n"]),
        is_written_as_text: bool,
    ) {
        let body = json!({
            "copied": "$a", "token": "${request.query.a}", "plain": "{{ request.query.a }}",
            "filtered": "{{ request.query.a | json }}", "k$a": ["$b"],
        });
        let body = if is_written_as_text { body.to_string().into() } else { body };
        let response = json!({
            "is": { "headers": { header_name: "$a${request.query.a}" }, "body": body },
            "behaviors": [copy("a", "$a"), copy("b", "$b"), copy("n", "$n")],
            "_rift": { "templated": true },
        });
        let query: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
        let sent = answer_with(json!({}), response, &format!("/?a={query}&b=B&n=Echo"));

        let expected = json!({
            "copied": text, "token": text, "plain": text, "filtered": text, format!("k{text}"): ["B"],
        });
        prop_assert_eq!(serde_json::from_slice::<Value>(sent.body()).unwrap(), expected);
        let names: Vec<_> = sent.headers().iter().map(|header| header.name_text()).collect();
        prop_assert_eq!(names, ["X-Echo", "Content-Length"]);
        prop_assert_eq!(sent.head().iter().filter(|byte| byte.is_ascii_control()).count(), 6);
    }

    #[test]
    fn text_without_tokens_is_sent_as_written(text in "[${}\\[\\]'\"|a.é ]{1,24}") {
        let response = json!({ "is": { "body": text }, "behaviors": [copy("absent", "$a")] });
        let sent = answer_with(json!({}), response, "/");
        prop_assert_eq!(sent.body(), &text);
    }
}

#[test]
fn an_is_that_is_no_object_gives_a_warning() {
    let rules = ResponseRules::compile(&json!({}), Protocol::Http, &Settings::default()).unwrap();
    let responses = json!([{"is": {}}, {"is": "hello"}, {"is": []}]);
    let compiled = Responses::compile(&json!({ "responses": responses }), &rules).unwrap();
    assert_eq!(
        compiled.warnings(),
        [r#"responses[1]: `is` has no effect unless it is an object, as in {"body": ...}"#]
    );
}
