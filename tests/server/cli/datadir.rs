use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{answer, folder, run, saying};
use crate::support::{Server, free_port};

fn saved_request(path: &str) -> Value {
    json!({
        "requestFrom": "::ffff:10.0.0.7:4100", "method": "POST", "path": path,
        "query": {"q": ["a b", "&"]}, "headers": {"X-Id": "7"}, "body": "né",
        "ip": "::ffff:10.0.0.7", "timestamp": "2026-03-04T05:06:07.089Z",
    })
}

#[test]
fn what_mountebank_and_rift_wrote_is_imported_once_and_left_untouched() {
    let (mountebank, rift) = (free_port(), free_port());
    let files = [
        (format!("d/{rift}.json"), saying(rift, "from rift")),
        (
            format!("d/{mountebank}/imposter.json"),
            json!({"port": mountebank, "protocol": "http", "recordRequests": true, "stubs": [{"meta": {"dir": "stubs/s"}}]}),
        ),
        (
            format!("d/{mountebank}/stubs/s/meta.json"),
            json!({"responseFiles": ["responses/z.json", "responses/a.json"], "orderWithRepeats": [0, 0, 1], "nextIndex": 1}),
        ),
        (format!("d/{mountebank}/stubs/s/responses/z.json"), json!({"is": {"body": "1"}, "repeat": 2})),
        (format!("d/{mountebank}/stubs/s/responses/a.json"), json!({"is": {"body": "2"}})),
        (format!("d/{mountebank}/requests/5-1-10.json"), saved_request("/second")),
        (format!("d/{mountebank}/requests/5-1-9.json"), saved_request("/first")),
        ("d/notes.json".to_owned(), json!("not an imposter")),
    ]
    .map(|(name, value)| (name, value.to_string()));
    let files = files.each_ref().map(|(name, text)| (name.as_str(), text.as_str()));
    let mut server = Server::with_files(&["--datadir", "d"], &files);
    assert_eq!(
        [mountebank, mountebank, mountebank, rift].map(answer),
        ["1", "2", "1", "from rift"]
    );

    server.delete(&format!("/imposters/{rift}")).expect(200);
    server.restart(Signal::TERM);
    let listed = server.get("/imposters").json();
    assert_eq!(listed["imposters"].as_array().unwrap().len(), 1);
    assert_eq!(listed["imposters"][0]["port"], mountebank);
    let requests = &server.get(&format!("/imposters/{mountebank}")).json()["requests"];
    assert_eq!(requests.as_array().unwrap()[..2], ["/first", "/second"].map(saved_request));
    for (name, text) in files {
        assert_eq!(fs::read_to_string(server.dir.path().join(name)).unwrap(), text);
    }
}

#[test]
fn a_damaged_file_stops_the_import_until_it_is_mended() {
    let port = free_port();
    let name = format!("{port}.json");
    let dir = folder(&[(&name, "{\"port\":")]);
    run(dir.path(), "--port 0 --datadir .").refusal(&[&name, "invalid JSON"]);
    fs::write(dir.path().join(name), saying(port, "mended").to_string()).unwrap();
    let _server = Server::start(&["--datadir", dir.path().to_str().unwrap()]);
    assert_eq!(answer(port), "mended");
}

#[test]
fn the_log_names_what_a_config_file_removes_and_what_it_ignores() {
    let data = folder(&[]);
    let flags = ["--datadir", data.path().to_str().unwrap(), "--configfile", "mocks.json"];
    let stored = Server::start(&flags[..2]).imposter(json!({}));
    let stubs = json!([{"responses": [{"is": {"status": 404}}, {"fault": "nope"}]}]);
    let config = json!({"protocol": "http", "port": free_port(), "stubs": stubs}).to_string();
    let server = Server::with_files(&flags, &[("mocks.json", &config)]);
    for line in
        [&format!("stored imposter {stored} is removed"), "did you mean `statusCode`", "nope"]
    {
        crate::support::eventually(line, || server.output().contains(line).then_some(()));
    }
}
