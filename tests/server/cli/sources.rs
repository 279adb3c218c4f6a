use std::fs;
use std::net::TcpListener;

use serde_json::json;

use super::{answer, assert_holds, folder, run, saying};
use crate::support::{Server, free_port};

#[test]
fn every_form_loads_from_json_and_yaml() {
    let ports = [(); 5].map(|()| free_port());
    let yaml = |port, body| {
        format!("{{port: {port}, protocol: http, stubs: [responses: [is: {{body: {body}}}]]}}")
    };
    let files = [
        ("wrapper", json!({"imposters": [saying(ports[0], "0")]}).to_string()),
        ("single", saying(ports[1], "1").to_string()),
        ("array", json!([saying(ports[2], "2")]).to_string()),
        ("list", format!("# notes\n- {}\n", yaml(ports[3], "NO"))),
        ("mapping", format!("---\nimposters:\n  - {}\n", yaml(ports[4], "01234"))),
    ];
    let files = files.each_ref().map(|(name, text)| (*name, text.as_str()));
    let flags = ["--configfile", "wrapper", "--imposters", "single, file:array,list,mapping,"];
    let _server = Server::with_files(&flags, &files);
    assert_eq!(ports.map(answer), ["0", "1", "2", "NO", "01234"]);
}

#[test]
fn a_file_as_windows_saves_it_reads_the_same() {
    let port = free_port();
    let windows = |body| format!("\u{feff}{:#}", saying(port, body)).replace('\n', "\r\n");
    let server = Server::with_files(&["--configfile", "c"], &[("c", &windows("café"))]);
    assert_eq!(answer(port), "café");

    let utf16: Vec<u8> = windows("crème").encode_utf16().flat_map(u16::to_le_bytes).collect();
    server.write_file("c", utf16);
    server.post("/admin/reload", &json!({})).expect(200);
    assert_eq!(answer(port), "crème");

    server.write_file("c", b"{\n\"name\": \"caf\xe9\"}");
    let refusal = server.post("/admin/reload", &json!({})).expect(500);
    assert_holds(&refusal.text(), &["line 2 is not UTF-8"]);
    assert_eq!(answer(port), "crème");
}

#[test]
fn a_protocol_may_be_typed_in_capitals() {
    let port = free_port();
    let config = format!("port: {port}\nprotocol: 'HTTP '\ndefaultResponse: {{body: fine}}");
    let server = Server::with_files(&["--configfile", "c"], &[("c", &config)]);
    assert_eq!(answer(port), "fine");
    assert_eq!(server.get(&format!("/imposters/{port}")).json()["protocol"], "http");
}

#[test]
fn tags_are_rendered_unless_that_is_switched_off() {
    let port = free_port();
    let config = saying(port, "<%= process.env.GREETING %>").to_string();
    for (flag, expected) in
        [("--noParse=false", "hello"), ("--noParse", "<%= process.env.GREETING %>")]
    {
        let server = Server::launch(&["--configfile", "c", flag], &[("c", &config)], |command| {
            command.env("GREETING", "hello");
        });
        assert_eq!(answer(port), expected);
        server.delete("/imposters").expect(200);
    }
}

#[test]
fn a_url_is_fetched_again_with_its_etag() {
    let port = free_port();
    let host = Server::start(&[]);
    let document = saying(port, "<%= 6 * 7 %>").to_string();
    let host_port = host.imposter(json!({"recordRequests": true, "stubs": [
        {"predicates": [{"equals": {"headers": {"If-None-Match": "\"1\""}}}], "responses": [{"is": {"statusCode": 304}}]},
        {"responses": [{"is": {"headers": {"ETag": "\"1\""}, "body": document}}]},
    ]}));
    let server = Server::start(&["--imposters", &format!("http://127.0.0.1:{host_port}/mocks")]);
    server.post("/admin/reload", &json!({})).expect(200);
    assert_eq!(answer(port), "42");
    let seen = host.get(&format!("/imposters/{host_port}")).json();
    assert_eq!(seen["requests"][1]["headers"]["if-none-match"], "\"1\"");
}

#[test]
fn a_url_may_not_read_local_files_and_its_secrets_stay_out_of_errors() {
    let host = Server::start(&[]);
    host.write_file("local.txt", "private");
    let path = host.dir.path().join("local.txt");
    let document = saying(free_port(), &format!("<%- stringify('{}') %>", path.display()));
    let port = host.imposter(saying(free_port(), &document.to_string()));
    let url = format!("http://user:hunter2@127.0.0.1:{port}/mocks?token=hunter2");
    let finished = run(host.dir.path(), &format!("--port 0 --imposters {url}"));
    assert!(!finished.stderr.contains("hunter2"), "{}", finished.stderr);
    finished.refusal(&[&format!("http://127.0.0.1:{port}/mocks"), "file"]);
}

#[test]
fn a_bad_config_names_its_file_and_line_and_leaves_nothing_behind() {
    let cases: &[(&str, &[&str])] = &[
        ("", &["c is empty"]),
        ("{\"port\": 1,\n// note\n}", &["c:2", "no comments"]),
        ("{\"stubs\": [\n{},\n]}", &["c:2", "trailing comma"]),
        ("- port: 1\n   protocol: http", &["c:2", "invalid YAML"]),
        ("- name: a\n  port:\u{a0}1\n  protocol: http", &["c:2", "no-break space"]),
        ("- port:\u{a0}1\n  protocol: http", &["c:1", "no-break space"]),
        ("{\"Imposters\": []}", &["c:1", r#"{"imposters": [...]}"#]),
        ("{\"imposters\": [],\n\"intercept\": {}}", &["c:2", "intercept"]),
        (
            "{\"port\": 1, \"protocol\": \"http\",\n\"routes\": {}}",
            &["c:2", "routes are read only from"],
        ),
        (
            "imposters:\n- protocol: http\n  stubs:\n  - responses: [is: {}]\n  - responses: []",
            &["c:5: imposters[0].stubs[1]"],
        ),
        (
            "imposters: []\nroutes:\n  routes:\n  - {id: api, target: {port: 1, strip_prefix: true}}",
            &["c:4", "`api`", "path_prefix"],
        ),
        ("<% const n = 1\n%>{\n\"port\": <%= n %>,\n\"protocol\": \"gopher\"}", &["c:4", "gopher"]),
    ];
    for (text, parts) in cases {
        let dir = folder(&[("c", text)]);
        run(dir.path(), "--port 0 --configfile c").refusal(parts);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }
    run(folder(&[]).path(), "--port 0 --configfile absent").refusal(&["cannot read absent"]);
}

#[test]
fn a_busy_port_in_a_config_fails_the_start() {
    let taken = TcpListener::bind("0.0.0.0:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let dir = folder(&[("c", &saying(port, "").to_string())]);
    run(dir.path(), "--port 0 --configfile c").refusal(&["c:1", &port.to_string()]);
}

#[test]
fn two_sources_may_not_share_a_port_or_both_have_routes() {
    let routed = r#"{"imposters": [], "routes": {"routes": []}}"#;
    let imposter = saying(free_port(), "").to_string();
    let dir = folder(&[("a", routed), ("b", routed), ("c", &imposter), ("d", &imposter)]);
    run(dir.path(), "--port 0 --imposters a,b").refusal(&["b:1", "a has routes too"]);
    run(dir.path(), "--port 0 --imposters c,d").refusal(&["d:1", "taken by c:1"]);
}

#[test]
fn routes_without_a_front_door_are_reported_at_start_and_on_reload() {
    let config = r#"{"imposters": [], "routes": {"routes": [{"id": "a", "target": {"port": 1}}]}}"#;
    let server = Server::with_files(&["--configfile", "c"], &[("c", config)]);
    assert_holds(&server.output(), &["warn: c: the `routes` block is ignored", "--front-door"]);
    let warnings = &server.post("/admin/reload", &json!({})).expect(200).json()["warnings"];
    assert_holds(&warnings.to_string(), &["--front-door"]);
}
