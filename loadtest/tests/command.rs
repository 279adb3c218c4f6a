//! The real binary, against its own bare responder.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const LOADTEST: &str = env!("CARGO_BIN_EXE_loadtest");
const BRIEFLY: &str = "--rounds 2 --seconds 0.02 --warmup 0.01";

/// The exit code, and everything printed.
fn loadtest(directory: &Path, arguments: &str) -> (i32, String) {
    let output =
        Command::new(LOADTEST).args(arguments.split(' ')).current_dir(directory).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

fn saved(directory: &Path) -> Value {
    serde_json::from_slice(&fs::read(directory.join("run.json")).unwrap()).unwrap()
}

#[test]
fn a_run_is_saved_and_published_with_what_could_not_run() {
    let directory = tempfile::tempdir().unwrap();
    let workloads = "pipelined,download-64k,upload-10m,churn,copy";
    let run = format!("run --bare -w {workloads} {BRIEFLY} --json run.json");
    let (code, text) = loadtest(directory.path(), &run);
    assert_eq!(code, 0, "{text}");
    for row in saved(directory.path())["rows"].as_array().unwrap() {
        let rounds = row["cells"][0]["rounds"].as_array().unwrap().len();
        assert_eq!(rounds, if row["name"] == "copy" { 0 } else { 2 }, "{row}");
    }
    let (code, text) = loadtest(directory.path(), "publish run.json");
    assert!(code == 0 && text.contains("16 pipelined") && text.contains("cannot run"), "{text}");
}

#[test]
fn a_fixed_rate_sends_exactly_what_is_due() {
    let directory = tempfile::tempdir().unwrap();
    let run = format!("run --bare -w static --rate 1024 {BRIEFLY} --json run.json");
    let (code, text) = loadtest(directory.path(), &run);
    assert_eq!(code, 0, "{text}");
    // Due at 0, 1/1024 s and so on, up to 20/1024 s.
    assert_eq!(saved(directory.path())["rows"][0]["cells"][0]["rounds"][0]["load"]["requests"], 21);
}

#[test]
fn a_server_that_answers_wrongly_fails_the_run() {
    let directory = tempfile::tempdir().unwrap();
    let impostor = directory.path().join("impostor");
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = -v ] && exit\n\
         port=$(sed -n 's/.*listen 127.0.0.1:\\([0-9]*\\).*/\\1/p' nginx.conf)\n\
         printf nonsense >body\nexec '{LOADTEST}' bare --port $port --body-file body\n"
    );
    let source = directory.path().join("script");
    fs::write(&source, script).unwrap();
    // A file written here could still be open in another test's fork, and so refuse to run.
    assert!(Command::new("install").arg(source).arg(impostor).status().unwrap().success());
    let (code, text) =
        loadtest(directory.path(), &format!("run --nginx ./impostor -w static {BRIEFLY}"));
    assert!(code == 1 && text.contains("wrong answer") && text.contains("nonsense"), "{text}");
}

#[test]
fn bad_input_is_named_before_anything_starts() {
    let directory = tempfile::tempdir().unwrap();
    let list = "\u{feff}[{\"path\": \"orders\", \"expect\": {\"status\": 200}}]\r\n";
    fs::write(directory.path().join("list.json"), list).unwrap();
    for (arguments, cause) in [
        ("run", "name a server"),
        ("run --bare -w statik", "no workload `statik`"),
        ("run --bare --baseline absent.json", "absent.json"),
        ("run --bare --config c.json --requests list.json", "request 1: `path` must start with /"),
    ] {
        let (code, text) = loadtest(directory.path(), arguments);
        assert!(code == 2 && text.contains(cause), "{arguments}: {text}");
    }
}
