use serde_json::Value;

use super::{assert_holds, folder, run};

const DOUBTFUL: &str = "\
port: 4545
protocol: http
stubs:
  - predicates: [startsWith: {path: /orders}]
    responses: [is: {status: 404}]
  - predicates: [equals: {path: /orders/7}]
    responses: [is: {}]
  - responses: [is: {}]
";

#[test]
fn warnings_have_their_lines_and_fail_only_a_strict_check() {
    let dir = folder(&[("m.yaml", DOUBTFUL)]);
    let report = run(dir.path(), "check m.yaml").success();
    let lines: Vec<&str> = report.lines().collect();
    assert_holds(lines[0], &["warning: m.yaml:5: stubs[0].responses[0].is.status", "`statusCode`"]);
    assert_holds(lines[1], &["warning: m.yaml:6: stubs[1]"]);
    assert_eq!(lines[2..], ["ok: 0 errors, 2 warnings"]);
    run(dir.path(), "check --strict m.yaml").refusal(&["2 warnings"]);
}

#[test]
fn every_file_and_imposter_is_reported() {
    let scripted = r#"{"protocol": "http", "stubs": [{"responses": [{"inject": "() => ({})"}]}]}"#;
    let two = "- protocol: gopher\n- protocol: http\n  port: 70000\n";
    let dir = folder(&[("a", two), ("b", scripted)]);
    let finished = run(dir.path(), "check a absent b");
    let parts =
        ["a:1: [0].protocol", "a:3: [1].port", "cannot read absent", "b:1", "allowInjection"];
    assert_holds(&finished.stdout, &parts);
    finished.refusal(&["4 errors"]);
    run(dir.path(), "check b --allow-injection").success();
}

#[test]
fn every_reference_in_the_schema_resolves() {
    let text = run(folder(&[]).path(), "schema").success();
    let schema: Value = text.parse().unwrap();
    let pointers: Vec<&str> = text.split('"').filter_map(|word| word.strip_prefix('#')).collect();
    assert!(pointers.contains(&"/$defs/imposter"));
    for pointer in pointers {
        assert!(schema.pointer(pointer).is_some(), "{pointer}");
    }
}

#[test]
fn the_configs_in_the_manual_are_clean() {
    let manual = include_str!("../../../docs/configuration.md");
    for language in ["json", "yaml"] {
        let block = manual.split_once(&format!("```{language}\n")).unwrap().1.split("```").next();
        run(folder(&[("c", block.unwrap())]).path(), "check --strict c").success();
    }
}
