use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use super::{Finished, assert_holds, folder, run};
use crate::support::{Request, Server, fissure};

fn options(server: &Server) -> Value {
    server.get("/config").expect(200).json()["options"].take()
}

#[test]
fn both_spellings_and_short_flags_work_on_either_side_of_the_command() {
    let flags = [
        "--allowInjection",
        "start",
        "--local-only",
        "-d",
        "-h",
        "127.0.0.1",
        "-w",
        "10.0.0.1|::1",
    ];
    let options = options(&Server::start(&flags));
    for switch in ["allowInjection", "localOnly", "debug"] {
        assert_eq!(options[switch], true, "{switch}");
    }
    assert_eq!(options["host"], "127.0.0.1");
    assert_eq!(options["ipWhitelist"], json!(["10.0.0.1", "::1"]));
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_rcfile() {
    let rcfile = json!({
        "port": 1, "debug": true, "allowInjection": true, "localOnly": true, "mock": true,
        "loglevel": "debug", "ipWhitelist": "10.0.0.1", "apikey": null, "origin": false,
    });
    let flags = ["--rcfile", "rc", "--debug", "false", "--local-only"];
    let server = Server::launch(&flags, &[("rc", &rcfile.to_string())], |command| {
        command.envs([("MB_ALLOW_INJECTION", "off"), ("MB_LOCAL_ONLY", "0"), ("MB_LOGLEVEL", "")]);
    });
    let options = options(&server);
    let switches = ["debug", "allowInjection", "localOnly", "mock"].map(|name| &options[name]);
    assert_eq!(switches, [false, false, true, true]);
    assert_eq!(options["log"]["level"], "debug");
    assert_eq!(options["ipWhitelist"], json!(["10.0.0.1"]));
    assert_ne!(server.port, 1);
}

#[test]
fn an_unreadable_rcfile_is_a_warning_except_to_rift() {
    let server = Server::with_files(&["--rcfile", "rc"], &[("rc", "{port: 1}")]);
    assert_holds(&server.output(), &["warn: going on without the rcfile: rc:1"]);
    let mut rift = fissure(server.dir.path());
    Finished::of(rift.arg0("rift").args(["--port", "0", "--rcfile", "rc"])).refusal(&["rc:1"]);
}

#[test]
fn an_unreadable_rcfile_that_would_restrict_access_stops_the_start() {
    for text in [r#"{"apikey": "k",}"#, "{'local-only': true}", "// ours\n{\"ipWhitelist\": []}"] {
        let dir = folder(&[("rc", text)]);
        Finished::of(fissure(dir.path()).args(["--port", "0", "--rcfile", "rc"]))
            .refusal(&["rc:1"]);
    }
}

#[test]
fn the_name_rift_picks_its_dialect() {
    let server = Server::launch(&[], &[], |command| {
        command.arg0("/usr/local/bin/rift");
    });
    let port = server.responding(json!([{"is": {"body": {"b": 1, "a": 2}}}]));
    assert_eq!(Request::get("/").send(port).text(), r#"{"a":2,"b":1}"#);
}

#[test]
fn what_cannot_be_honoured_is_refused_in_one_line_that_names_it() {
    let dir = folder(&[("custom.json", "{}"), ("rc", r#"{"prot": 1}"#)]);
    let cases: &[(&str, &[&str])] = &[
        ("--alowInjection", &["--alowInjection", "--allow-injection"]),
        ("serve", &["serve"]),
        ("--rcfile rc", &["rc", "`prot`"]),
        ("--front-door nowhere", &["--front-door", "HOST:PORT"]),
        ("--ipWhitelist 10.0.*", &["`10.0.*`"]),
        ("--apikey=", &["--api-key", "blank"]),
        ("--require-admin-auth", &["--api-key"]),
        ("--protofile custom.json", &["custom.json", "not supported"]),
        ("--impostersRepository ./x.js", &["--imposters-repository", "not supported"]),
        ("--intercept-port 1", &["--intercept-port", "not supported"]),
        ("script check x.rhai", &["`script`", "not supported"]),
        ("--default-tls-key rc", &["--default-tls-cert"]),
        ("--upstream-ca-file rc", &["`rc`", "no certificate"]),
        ("--imposters s3://bucket/x", &["s3://"]),
        (r#"--log {"levle":1}"#, &["--log", "levle"]),
    ];
    for (line, parts) in cases {
        run(dir.path(), &format!("--port 0 {line}")).refusal(parts);
    }
    let mut blank_key = fissure(dir.path());
    Finished::of(blank_key.args(["--port", "0"]).env("MB_APIKEY", "")).refusal(&["blank"]);
}

#[test]
fn help_is_grouped_and_shows_each_command_its_own_flags() {
    let dir = folder(&[]);
    assert_holds(&run(dir.path(), "-h").success(), &["Listening:", "Access:", "Examples:"]);
    let save = run(dir.path(), "save --help").success();
    assert!(save.contains("--savefile") && save.contains("--port") && !save.contains("--shards"));
    assert_eq!(run(dir.path(), "--version").success().trim(), env!("CARGO_PKG_VERSION"));
    assert_holds(&run(dir.path(), "completions bash").success(), &["--front-door", "healthcheck"]);
}

#[test]
fn help_never_shows_a_secret_from_the_environment() {
    let dir = folder(&[]);
    let secrets = [("MB_APIKEY", "hunter2"), ("RIFT_CLUSTER_SECRET", "hunter2")];
    let help = Finished::of(fissure(dir.path()).arg("--help").envs(secrets)).success();
    assert!(help.contains("MB_APIKEY") && !help.contains("hunter2"));
}

#[test]
fn the_manual_names_every_flag_and_variable_in_the_help() {
    let manual = include_str!("../../../docs/cli.md");
    let help = run(folder(&[]).path(), "--help").success();
    let (own, _fleet) = help.split_once("\nFleet:").unwrap();
    let words = own.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
    let is_name =
        |word: &&str| ["--", "MB_", "RIFT_", "FISSURE_"].iter().any(|it| word.starts_with(it));
    assert_holds(manual, &words.filter(is_name).collect::<Vec<_>>());
}
