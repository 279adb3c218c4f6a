//! What only a fleet shows: reads that cover every member, and sources applied once.

use serde_json::{Value, json};

use super::{column, stub};
use crate::fleet::harness::Fleet;
use crate::support::{Request, Response, eventually, free_port};

/// Reads through `via` until every member has answered, which a loaded machine may delay.
pub fn whole(fleet: &Fleet, via: usize, request: &Request) -> Response {
    eventually("every member answers", || {
        let response = fleet[via].send(request).expect(200);
        response.header("rift-cluster-partial").is_none().then_some(response)
    })
}

#[test]
fn any_member_shows_counts_verifies_and_clears_what_all_have_served() {
    let mut fleet = Fleet::start(3, &["--debug"]);
    let port = fleet.imposter(json!({ "recordRequests": true, "stubs": [stub(&["a"])] }));
    let imposter = format!("/imposters/{port}");
    let sent: Vec<String> = (0..7).map(|number| format!("/{number}")).collect();
    for (number, path) in sent.iter().enumerate() {
        fleet[number % 3].mock(port, &Request::get(path));
    }
    let view = whole(&fleet, 1, &Request::get(&imposter)).json();
    assert_eq!(column(&view["requests"], "path"), json!(sent));
    assert_eq!(view["stubs"][0]["matches"].as_array().unwrap().len(), 7);
    let listed = whole(&fleet, 2, &Request::get("/imposters")).json();
    assert_eq!(listed["imposters"][0]["numberOfRequests"], 7);
    let asked =
        json!({ "predicates": [{ "matches": { "path": "[0-46]" } }], "includeClosest": true });
    let report =
        whole(&fleet, 0, &Request::post(&format!("{imposter}/verify")).json(&asked)).json();
    assert_eq!(
        json!([report["matched"], report["total"], report["closest"]["request"]["path"]]),
        json!([6, 7, "/5"])
    );

    let cleared =
        whole(&fleet, 0, &Request::new("DELETE", &format!("{imposter}/savedRequests"))).json();
    assert_eq!(json!([cleared["numberOfRequests"], cleared["requests"]]), json!([0, []]));

    fleet[0].mock(port, &Request::get("/after"));
    fleet[2].kill();
    let partial = fleet[0].get(&format!("{imposter}/savedRequests"));
    assert_eq!(partial.header("rift-cluster-partial"), Some("true"));
    assert_eq!(partial.header("x-rift-next-index"), None);
    assert_eq!(column(&partial.json(), "path"), json!(["/after"]));
}

#[test]
fn a_cursor_from_one_member_continues_on_another() {
    let fleet = Fleet::start(3, &[]);
    let port = fleet.imposter(json!({ "recordRequests": true }));
    let mut cursor = "0".to_owned();
    for round in 0..6 {
        let sent: Vec<String> = (0..round).map(|number| format!("/{round}/{number}")).collect();
        for (number, path) in sent.iter().enumerate() {
            fleet[(round + number) % 3].mock(port, &Request::get(path));
        }
        let poll = Request::get(&format!("/imposters/{port}/savedRequests?since={cursor}"));
        let news = whole(&fleet, round % 3, &poll);
        assert_eq!(column(&news.json(), "path"), json!(sent));
        cursor = news.header("x-rift-next-index").unwrap().to_owned();
    }
}

#[test]
fn a_journal_larger_than_a_page_arrives_whole() {
    let fleet = Fleet::start(2, &[]);
    let port = fleet.imposter(json!({ "recordRequests": true }));
    let sent: Vec<String> = (0..10).map(|number| format!("/{number}")).collect();
    for path in &sent {
        fleet[1].mock(port, &Request::post(path).body("x".repeat(1 << 20)));
    }
    let all = whole(&fleet, 0, &Request::get(&format!("/imposters/{port}/savedRequests")));
    assert_eq!(column(&all.json(), "path"), json!(sent));
}

#[test]
fn restarting_a_member_applies_neither_its_config_file_nor_its_import_again() {
    let (seeded, imported) = (free_port(), free_port());
    let dir = tempfile::tempdir().unwrap();
    let file = |name: &str, port: u16| {
        let config = json!({ "protocol": "http", "port": port, "stubs": [stub(&["file"])] });
        std::fs::write(dir.path().join(name), config.to_string()).unwrap();
        dir.path().join(name).display().to_string()
    };
    let flags =
        ["--configfile", &file("seed.json", seeded), "--imposters", &file("more.json", imported)];
    let mut fleet = Fleet::start(2, &flags);
    let bodies = |fleet: &Fleet| {
        [seeded, imported].map(|port| fleet[1].mock(port, &Request::get("/")).text())
    };
    assert_eq!(bodies(&fleet), ["file", "file"]);
    for port in [seeded, imported] {
        let edit = Request::new("PUT", &format!("/imposters/{port}/stubs/0"));
        fleet.write(0, edit.json(&stub(&["edited"]))).expect(200);
    }
    fleet[1].kill();
    fleet[1].spawn();
    fleet.settle();
    assert_eq!(bodies(&fleet), ["edited", "edited"]);
    assert!(fleet[1].output().contains("already seeded"));

    let report: Value = fleet.write(0, Request::post("/admin/reload")).expect(200).json();
    assert_eq!(report["replaced"], json!([seeded, imported]));
    assert_eq!(bodies(&fleet), ["file", "file"]);
}
