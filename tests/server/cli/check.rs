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

const LATENT: &str = "\
protocol: http
stubs:
  - predicates:
      - not: {equals: {url: /orders, Method: GET}}
      - inject: 'config => config.request.path ==='
    responses:
      - inject: 'function () { return {}; };'
      - is: {}
        _behaviors:
          wait: 10ms
          decorate: ['config => { config.response.body = 1 }', 'response.body = ;']
      - is: {}
        behaviors:
          - lookup: &lookup
              key: {from: path, using: {method: regex, selector: .+}}
              fromDataSource: {csv: {path: rows.csv, keyColumn: id}}
              into: ROW
          - lookup: {<<: *lookup, fromDataSource: {csv: {path: absent.csv, keyColumn: id}}}
          - lookup: {<<: *lookup, fromDataSource: {csv: {path: rows.csv, keyColumn: sku}}}
          - copy: {from: body, into: ID, using: {method: jsonpath, selector: '$.a[0'}}
  - predicates: [{equals: {body: 1}, jsonpath: {selector: '$[?(@.a ==)]'}}]
    responses: [is: {}]
";

#[test]
fn faults_that_only_a_request_would_meet_are_warnings() {
    let dir = folder(&[("m.yaml", LATENT), ("rows.csv", "id,name\n1,kettle\n")]);
    let report = run(dir.path(), "check -i m.yaml").success();
    let expected: [&[&str]; 9] = [
        &["m.yaml:4: stubs[0].predicates[0].not.equals.url", "no such field", "path"],
        &["m.yaml:5: stubs[0].predicates[1].inject", "SyntaxError"],
        &["m.yaml:7: stubs[0].responses[0].inject", "SyntaxError"],
        &["m.yaml:11: stubs[0].responses[1]._behaviors.decorate[1]", "invalid rhai script"],
        &["m.yaml:18:", "there is no file absent.csv"],
        &["m.yaml:19:", "no column named sku"],
        &["m.yaml:20: stubs[0].responses[2].behaviors[3].copy.using.selector", "does not parse"],
        &["m.yaml:21: stubs[1].predicates[0].jsonpath.selector", "does not parse"],
        &["ok: 0 errors, 8 warnings"],
    ];
    assert_eq!(report.lines().count(), expected.len(), "{report}");
    report.lines().zip(expected).for_each(|(line, parts)| assert_holds(line, parts));
}
