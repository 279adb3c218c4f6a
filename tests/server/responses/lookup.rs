use serde_json::{Value, json};

use super::{copy_query, get, message, regex};
use crate::support::{Connection, Request, Server, free_port};

fn lookup(path: &str) -> Value {
    json!({"lookup": {
        "key": {"from": "path", "using": regex("/(\\w+)"), "index": 1},
        "fromDataSource": {"csv": {"path": path, "keyColumn": "id"}},
        "into": "${row}",
    }})
}

fn names(server: &Server, path: &str) -> u16 {
    server.responding(json!([{"is": {"body": "${row}[name]"}, "behaviors": [lookup(path)]}]))
}

#[test]
fn cells_fill_every_spelling_of_the_token_and_hold_later_tokens() {
    let file = "id,code,note\r\na,201,\"Hi $who, \"\"welcome\"\"\"\r\n";
    let server = Server::with_files(&[], &[("data/rows.csv", file)]);
    let port = server.responding(json!([{
        "is": {"statusCode": "${row}['code']", "body": ["${row}[\"note\"]", "${row}[x]", "${row}"]},
        "behaviors": [lookup("data/rows.csv"), copy_query("who", "$who")],
    }]));
    let response = get(port, "/a?who=${row}[id]").expect(201);
    assert_eq!(response.json(), json!(["Hi ${row}[id], \"welcome\"", "${row}[x]", "${row}"]));
}

#[test]
fn a_file_is_seen_when_it_appears_changes_and_goes() {
    let server = Server::start(&[]);
    let mut connection = Connection::open(names(&server, "rows.csv"));
    let mut name = || connection.send(&Request::get("/a")).text();
    assert_eq!(name(), "${row}[name]");
    for version in 10..40 {
        server.write_file("rows.csv", format!("id,name\na,{version}\n"));
        assert_eq!(name(), version.to_string());
    }
    std::fs::remove_file(server.dir.path().join("rows.csv")).unwrap();
    assert_eq!(name(), "${row}[name]");
}

#[test]
fn an_ambiguous_file_fails_the_request_until_it_is_mended() {
    let server = Server::with_files(&[], &[("rows.csv", "id,name\na,Lee, Jo\n")]);
    let port = names(&server, "rows.csv");
    assert!(message(&get(port, "/a").expect(500)).contains("rows.csv: line 2 has 3 cells"));
    server.write_file("rows.csv", "id,name\na,\"Lee, Jo\"\n");
    assert_eq!(get(port, "/a").text(), "Lee, Jo");
}

#[test]
fn a_file_outside_the_working_directory_needs_a_flag_or_a_config_file() {
    let outside = tempfile::tempdir().unwrap();
    let file = outside.path().join("rows.csv");
    std::fs::write(&file, "id,name\na,Ada\n").unwrap();
    let port = free_port();
    let imposter = |path: &str| {
        let responses = json!([{"is": {"body": "${row}[name]"}, "behaviors": [lookup(path)]}]);
        json!({"protocol": "http", "port": port, "stubs": [{"responses": responses}]})
    };

    let config = imposter(file.to_str().unwrap()).to_string();
    let server = Server::with_files(&["--configfile", "mocks.json"], &[("mocks.json", &config)]);
    assert_eq!(get(port, "/a").text(), "Ada");
    std::os::unix::fs::symlink(&file, server.dir.path().join("link.csv")).unwrap();
    let relative = format!("../{}/rows.csv", outside.path().file_name().unwrap().display());
    for path in [file.to_str().unwrap(), &relative, "link.csv"] {
        let refusal = server.post("/imposters", &imposter(path)).expect(400);
        assert!(message(&refusal).contains("--scripts-dir"), "{path}");
    }
    for flags in [&["--allowInjection"][..], &["--scripts-dir", outside.path().to_str().unwrap()]] {
        let server = Server::start(flags);
        assert_eq!(get(names(&server, file.to_str().unwrap()), "/a").text(), "Ada");
    }
}
