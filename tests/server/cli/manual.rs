//! The configs that the manual shows, and the files in `examples/`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{folder, run};
use crate::support::{Request, Server, free_port};

fn files_in(directory: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn between<'t>(text: &'t str, opening: &'t str, closing: &'t str) -> impl Iterator<Item = &'t str> {
    text.split(opening).skip(1).map(move |rest| rest.split_once(closing).unwrap().0)
}

/// Every JSON and YAML block of the pages, and the imposters that their commands send.
fn shown() -> Vec<Value> {
    let pages = [files_in("docs", "md"), files_in(".", "md")].concat();
    let text: String = pages.iter().map(|page| fs::read_to_string(page).unwrap()).collect();
    let json = between(&text, "```json\n", "```").chain(between(&text, "/imposters -d '", "'\n"));
    let json = json.map(|block| {
        let whole = if block.starts_with('"') { format!("{{{block}}}") } else { block.into() };
        whole.parse().unwrap_or_else(|error| panic!("{error} in {block}"))
    });
    let yaml = between(&text, "```yaml\n", "```").map(|it| serde_saphyr::from_str(it).unwrap());
    json.chain(yaml).collect()
}

/// The config file around a fragment, unless it holds flags.
fn completed(fragment: Value) -> Option<Value> {
    let has = |keys: &[&str]| keys.iter().any(|key| fragment.get(key).is_some());
    if has(&["imposters"]) {
        Some(fragment)
    } else if has(&["routes"]) {
        Some(json!({"imposters": [], "routes": fragment}))
    } else if has(&["protocol"]) {
        Some(json!({"imposters": [fragment]}))
    } else if has(&["capacity"]) {
        completed(json!({"protocol": "http", "capacity": fragment["capacity"]}))
    } else if has(&["responses"]) {
        completed(json!({"protocol": "http", "stubs": [fragment]}))
    } else if has(&["is", "proxy", "_rift"]) {
        completed(json!({"responses": [fragment]}))
    } else if has(&["lookup"]) {
        completed(json!({"is": {}, "behaviors": [fragment]}))
    } else {
        assert!(has(&["level", "allowInjection"]), "what is this part of? {fragment}");
        None
    }
}

#[test]
fn every_config_in_the_manual_is_clean_and_loads() {
    let server = Server::with_files(
        &["--allow-injection"],
        &[("data/products.csv", "sku,price\nkettle,40\n")],
    );
    let configs: Vec<Value> = shown().into_iter().filter_map(completed).collect();
    assert!(configs.len() >= 18, "only {} were found", configs.len());
    for mut config in configs {
        server.write_file("shown.json", config.to_string());
        run(server.dir.path(), "check --strict --allow-injection shown.json").success();
        for imposter in config["imposters"].as_array_mut().unwrap() {
            imposter["port"] = free_port().into();
        }
        server.put("/imposters", &config).expect(200);
    }
}

#[test]
fn the_flags_that_the_manual_writes_as_json_are_taken() {
    let shown = shown();
    let holding = |key| shown.iter().find(|block| block.get(key).is_some()).unwrap().to_string();
    // At the level shown, the server would not announce its port.
    let flags = ["--rcfile", "rc.json", "--log", &holding("level").replace("warn", "info")];
    let server = Server::with_files(&flags, &[("rc.json", &holding("allowInjection"))]);
    assert_eq!(server.get("/config").json()["options"]["allowInjection"], true);
    assert!(server.dir.path().join("mb.log").exists());
}

#[test]
fn every_example_file_passes_a_strict_check() {
    let examples = files_in("examples", "json");
    assert!(examples.len() >= 2);
    for example in examples {
        let dir = folder(&[("example.json", &fs::read_to_string(example).unwrap())]);
        run(dir.path(), "check --strict example.json").success();
    }
}

#[test]
fn the_load_test_example_runs_and_is_verified_as_the_manual_says() {
    let port = free_port();
    let config =
        include_str!("../../../examples/load-test.json").replace("4550", &port.to_string());
    let server = Server::with_files(&["--configfile", "c.json"], &[("c.json", &config)]);
    let stats =
        |rest: &str| run(server.dir.path(), &format!("stats --port {} {rest}", server.port));
    stats("--reset").success();
    assert!((0..10).any(|_| Request::get("/quote").send(port).text().contains("1250")));
    assert!(stats(&format!("{port} --fail-if missed")).success().contains("quote"));
    Request::get("/quotes").send(port);
    stats(&format!("{port} --fail-if missed")).refusal(&["miss"]);
}
