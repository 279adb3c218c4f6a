use serde_json::{Value, json};

use crate::engine::matching::warnings;

/// Each finding as its type, its stub and the stub that shadows it.
fn findings(stubs: Value) -> Vec<String> {
    let brief = |found: &Value| {
        format!(
            "{} {} {}",
            found["warningType"].as_str().unwrap(),
            found["stubIndex"],
            found["shadowedByIndex"]
        )
    };
    warnings(stubs.as_array().unwrap()).iter().map(brief).collect()
}

#[test]
fn repeats_are_found_in_any_order() {
    let (path, method) = (json!({"equals": {"path": "/a"}}), json!({"equals": {"method": "GET"}}));
    let stubs = json!([{"id": "x", "predicates": [path, method]}, {"id": "x", "predicates": [method, path]}]);
    assert_eq!(findings(stubs), ["duplicate_id 1 0", "exact_duplicate 1 0"]);
}

#[test]
fn a_catch_all_shadows_what_follows_it() {
    let stubs = json!([{}, {"predicates": [{"equals": {"path": "/a"}}]}]);
    assert_eq!(
        findings(stubs),
        ["catch_all 0 null", "catch_all_not_last 0 null", "potentially_shadowed 1 0"]
    );
}

#[test]
fn a_broader_stub_shadows_only_if_all_of_it_is_broader() {
    let stubs = json!([
        {"predicates": [{"startsWith": {"path": "/api"}}, {"equals": {"method": "GET"}}]},
        {"predicates": [{"equals": {"path": "/API/users", "method": "GET"}}]},
        {"predicates": [{"equals": {"path": "/api/users", "method": "POST"}}]},
    ]);
    assert_eq!(findings(stubs), ["potentially_shadowed 1 0"]);
}

#[test]
fn other_spaces_and_states_do_not_shadow() {
    let predicates = json!([{"equals": {"path": "/a"}}]);
    let stubs = json!([
        {"predicates": predicates, "space": "one"},
        {"predicates": predicates, "scenarioName": "s", "requiredScenarioState": "paid"},
        {"predicates": predicates},
        {"predicates": predicates, "space": "two"},
    ]);
    assert_eq!(findings(stubs), ["potentially_shadowed 3 2"]);
}
