use serde_json::{Value, json};

use super::*;

/// `holding` and `failing` are arrays of predicates.
#[track_caller]
fn check_on(protocol: Protocol, request: &Request<'_>, holding: Value, failing: Value) {
    let probe = Probe::new(request);
    for (predicates, holds) in [(holding, true), (failing, false)] {
        for predicate in predicates.as_array().unwrap().chunks(1) {
            let compiled = Predicates::compile(predicate, protocol, false).unwrap();
            assert_eq!(matches(&compiled, &probe), holds, "{}", predicate[0]);
        }
    }
}

#[track_caller]
fn check(request: &Request<'_>, holding: Value, failing: Value) {
    check_on(Protocol::Http, request, holding, failing);
}

fn fields(fields: Value) -> Request<'static> {
    Request::Fields(fields.as_object().unwrap().clone().into())
}

#[test]
fn case_is_ignored_in_keys_and_values_unless_asked_for() {
    check(
        &request("GET", "/Shop?Caf%C3%89=Cr%C3%88me", "X-Id: AbC\r\n", ""),
        json!([
            {"equals": {"METHOD": "get", "path": "/shop", "query": {"café": "crème"}}},
            {"equals": {"headers": {"X-Id": "AbC"}}, "caseSensitive": true},
            {"equals": {"headers": {"x-id": "AbC"}}, "caseSensitive": true, "keyCaseSensitive": false},
            {"matches": {"headers": {"x-ID": "^aBc$"}}},
            {"not": {"equals": {"path": "/other"}}, "caseSensitive": true},
        ]),
        json!([
            {"equals": {"headers": {"x-id": "AbC"}}, "caseSensitive": true},
            {"startsWith": {"path": "/shop"}, "caseSensitive": true},
            {"matches": {"path": "shop"}, "caseSensitive": true},
            {"not": {"equals": {"path": "/shop"}}, "caseSensitive": true},
        ]),
    );
}

#[test]
fn repeated_names_are_arrays_and_the_last_spelling_wins() {
    check(
        &request("GET", "/?a=1&a=2&one=ab&empty", "K: 1\r\nk: 2\r\nK: 3\r\n", ""),
        json!([
            {"equals": {"query": {"a": 2, "one": ["ab"], "missing": ""}}},
            {"equals": {"query": {"a": [2, 1]}}},
            {"deepEquals": {"query": {"a": [2, 1], "one": "AB", "empty": ""}}},
            {"exists": {"query": {"a": true, "empty": false, "missing": false}}},
            {"equals": {"headers": {"k": 2}}},
        ]),
        json!([
            {"equals": {"query": {"a": [1, 3]}}},
            {"deepEquals": {"query": {"a": [2, 1], "one": "ab"}}},
            {"deepEquals": {"query": {"a": [2, 1], "one": ["ab"], "empty": ""}}},
            {"equals": {"headers": {"k": 3}}},
            {"exists": {"form": {"a": false}}},
        ]),
    );
}

#[test]
fn json_bodies_compare_by_value() {
    check(
        &posting(
            r#"{"n": 1.50, "big": 12345678901234567891, "none": null, "inner": "{\"A\":true}", "list": [{"a": 1, "b": 2}, {"a": 3}]}"#,
        ),
        json!([
            {"equals": {"body": {"n": "1.5", "none": null, "inner": {"a": true}, "list": {"a": 3}}}},
            {"equals": {"body": {"big": 12345678901234567891u64, "list": [{"a": 3}, {"b": 2}]}}},
            {"startsWith": {"body": {"big": 1234}}},
            {"exists": {"body": {"none": true, "list": true, "other": false}}},
        ]),
        json!([
            {"equals": {"body": {"big": 12345678901234567892u64}}},
            {"equals": {"body": {"none": "null"}}},
            {"equals": {"body": {"list": {"a": 3, "b": 2}}}},
            {"endsWith": {"body": {"big": 1234}}},
            {"exists": {"body": {"other": {"deeper": false}}}},
        ]),
    );
}

#[test]
fn a_json_array_body_follows_the_array_rules() {
    check(
        &posting(r#"[2, 1, {"a": [null, 1]}]"#),
        json!([{"equals": {"body": [2, 1]}}, {"equals": {"body": {"a": 1}}}, {"deepEquals": {"body": [{"A": [1, "null"]}, 1, 2]}}]),
        json!([{"equals": {"body": [3]}}, {"deepEquals": {"body": [{"a": [1, null]}, 1, 1]}}]),
    );
}

#[test]
fn except_is_removed_from_both_sides() {
    check(
        &request("POST", "/v1/Users/42", "", r#"{"id": "tmp-7"}"#),
        json!([
            {"equals": {"path": "/v9/users/1"}, "except": r"\d+"},
            {"equals": {"body": {"id": "7"}}, "except": "^TMP-"},
            {"matches": {"path": "^/v/users/$"}, "except": r"\d"},
        ]),
        json!([{"equals": {"path": "/v1//42"}, "except": "users", "caseSensitive": true}]),
    );
}

#[test]
fn a_selector_replaces_every_string_of_the_request() {
    let with = |mut predicate: Value, selector: &str| {
        predicate[if selector.starts_with('$') { "jsonpath" } else { "xpath" }] =
            json!({"selector": selector});
        predicate
    };
    check(
        &posting(r#"{"Books": [{"Title": "Emma", "year": 1815}, {"Title": "Kim"}]}"#),
        json!([
            with(json!({"equals": {"body": "KIM"}}), "$..title"),
            with(json!({"deepEquals": {"body": ["kim", "emma"]}}), "$..title"),
            with(json!({"equals": {"body": {"year": 1815}}}), "$.books[?(@.title=='EMMA')]"),
            with(json!({"equals": {"body": 2}}), "$.books.length"),
        ]),
        json!([
            with(json!({"equals": {"path": "/", "body": "kim"}}), "$..title"),
            with(json!({"deepEquals": {"body": "kim"}}), "$..title"),
            with(json!({"exists": {"body": true}}), "$.books[?(@.title=="),
        ]),
    );
    check(
        &posting("<Books><Title><![CDATA[Emma]]></Title><Title/></Books>"),
        json!([
            with(json!({"equals": {"body": "emma"}}), "//TITLE"),
            with(json!({"exists": {"body": true}}), "//title[2]"),
            with(json!({"deepEquals": {"body": 2}}), "count(//title)"),
            with(json!({"matches": {"body": "^emma"}}), "//Title"),
        ]),
        json!([
            with(json!({"equals": {"body": "undefined"}}), "//title"),
            with(json!({"matches": {"body": "^emma"}}), "//title")
        ]),
    );
}

#[test]
fn binary_data_is_compared_as_bytes() {
    check_on(
        Protocol::Tcp { binary: true },
        &fields(json!({"data": "AEH/Ag=="})),
        json!([{"contains": {"data": "Qf8="}}, {"endsWith": {"data": "Ag"}}]),
        json!([{"contains": {"data": "Qf4="}}, {"contains": {"data": "YQ=="}}]),
    );
}

#[test]
fn mail_fields_nest() {
    check_on(
        Protocol::Smtp,
        &fields(
            json!({"envelopeTo": ["a@x.test", "b@x.test"], "to": [{"address": "a@x.test"}], "cc": []}),
        ),
        json!([{"equals": {"envelopeto": "B@x.test"}}, {"endsWith": {"to": {"address": ".test"}}}, {"deepEquals": {"cc": []}}]),
        json!([{"equals": {"to": {"address": "b@x.test"}}}]),
    );
}

#[test]
fn scripts_are_asked_in_order_and_only_as_far_as_needed() {
    let predicates = compile(&[
        json!({"or": [{"inject": "() => 1"}, {"inject": "() => 2"}]}),
        json!({"inject": "c => c.state.n++"}),
    ]);
    let request = posting("");
    let next = |answers: &[bool]| match predicates.test(&Probe::new(&request), answers).unwrap() {
        Verdict::NeedsScript(script) => script.source(),
        Verdict::Match => "match",
        Verdict::Miss => "miss",
    };
    assert_eq!(
        [next(&[]), next(&[false]), next(&[true])],
        ["() => 1", "() => 2", "c => c.state.n++"]
    );
    assert_eq!(
        [next(&[true, true]), next(&[false, false]), next(&[true, false])],
        ["match", "miss", "miss"]
    );
    assert_eq!(predicates.first_failed(&Probe::new(&request), &[true, false]), Some(1));
}

#[test]
fn a_refusal_names_the_place() {
    for (predicate, path, message) in [
        (
            json!({"and": [{"not": {"inject": "f"}}]}),
            "predicates[0].and[0].not.inject",
            "--allowInjection",
        ),
        (json!({"equal": {}}), "predicates[0]", "missing predicate"),
        (json!({"or": {}}), "predicates[0]", "takes an array"),
        (json!({"equals": "/a"}), "predicates[0].equals", "takes an object"),
        (
            json!({"matches": {"query": {"q": "(a"}}}),
            "predicates[0].matches.query.q",
            "never closed",
        ),
        (
            json!({"equals": {}, "xpath": {"selector": "//["}}),
            "predicates[0].xpath",
            "malformed xpath",
        ),
    ] {
        let problem = Predicates::compile(&[predicate], Protocol::Http, false).unwrap_err();
        assert!(problem.path == path && problem.message.contains(message), "{problem}");
    }
}

#[test]
fn many_keys_or_items_are_compared_as_few_are() {
    for count in [3, 2 * crate::limits::FEW_EXPECTED + 1] {
        let items = |step: usize| (0..count).map(|n| n * step % count).collect::<Vec<_>>();
        let keys = |last: usize| -> Value { (0..=last).map(|n| (format!("K{n}"), n)).collect() };
        let repeated = keys(count).to_string().replacen('{', r#"{"k0":"overridden","#, 1);
        let body = format!(r#"{{"items":{},"keys":{repeated}}}"#, json!(items(1)));
        let whole = |items| json!({"deepEquals": {"body": {"items": items, "keys": keys(count)}}});
        let partly = |key: &str, value: Value| json!({"equals": {"body": {key: value}}});
        check(
            &request("POST", "/", "", &body),
            json!([
                whole(items(2)),
                whole(items(count - 1)),
                partly("items", items(2).into()),
                partly("items", items(0).into()),
                partly("keys", keys(count - 1)),
            ]),
            json!([
                whole(items(0)),
                partly("items", [items(2), vec![count]].concat().into()),
                partly("keys", keys(count + 1)),
            ]),
        );
    }
}
