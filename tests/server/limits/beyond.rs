//! Bounds on what is cached, indexed or kept. Past them the answers must stay right.

use std::thread;

use fissure::limits::*;
use serde_json::{Value, json};

use super::growth::{looking_up, pipeline};
use super::{capped, is_full_run, testing};
use crate::fleet::harness::Fleet;
use crate::support::{Connection, Request};

#[test]
fn stubs_too_intricate_for_the_index_are_still_found() {
    let server = capped(&[]);
    let prefix = "a".repeat(MAX_INDEX_LITERAL_BYTES);
    let stub = |n: usize| {
        let branches: Vec<_> = (0..=MAX_INDEX_COPIES)
            .map(|branch| json!({"equals": {"path": format!("/{branch}")}}))
            .collect();
        let mut predicates = vec![json!({"equals": {"method": "POST"}}); MAX_INDEX_CLAUSES];
        predicates.push(json!({"or": branches}));
        predicates.push(json!({"startsWith": {"body": format!("{prefix}{n}")}}));
        json!({"predicates": predicates, "responses": [{"is": {"body": n.to_string()}}]})
    };
    let port = server.imposter(json!({"stubs": (0..8).map(stub).collect::<Value>()}));
    let ask = |branch: usize, n: usize| {
        Request::post(&format!("/{branch}")).body(format!("{prefix}{n}")).send(port).text()
    };
    let last = MAX_INDEX_COPIES;
    assert_eq!([ask(0, 0), ask(last, 7), ask(last, 8), ask(last + 1, 7)], ["0", "7", "", ""]);
}

#[test]
fn patterns_past_the_automata_and_their_caches_still_match() {
    let server = capped(&["--shards", "1"]);
    let count = MAX_AUTOMATON_POSITIONS as usize + 1;
    let port = testing(&server, json!({"matches": {"body": format!("^a{{{count}}}$")}}));
    let ask = |port, body: String| Request::post("/").body(body).send(port).text();
    assert_eq!([count, count + 1].map(|count| ask(port, "a".repeat(count))), ["hit", ""]);

    let count = if is_full_run() { 10 * MAX_REGEX_CACHES } else { MAX_REGEX_CACHES + 1 };
    let others = (0..count).map(|n| json!({"not": {"matches": {"body": format!("-{n}-")}}}));
    let port = testing(&server, json!({"and": others.collect::<Value>()}));
    let padded = |n: usize| format!("{}-{n}-", " ".repeat(SHORT_TEXT_BYTES));
    assert_eq!([count, count - 1].map(|n| ask(port, padded(n))), ["hit", ""]);
}

#[test]
fn shell_commands_beyond_a_shards_share_wait_their_turn() {
    let server = capped(&["--shards", "1"]);
    let command = r#"echo '{"body": "ran"}' #"#;
    let port = server.responding(json!([{"is": {}, "behaviors": [{"shellTransform": command}]}]));
    thread::scope(|scope| {
        for _ in 0..3 * MAX_SHELLS_PER_SHARD {
            scope.spawn(|| assert_eq!(Request::get("/").send(port).text(), "ran"));
        }
    });
}

#[test]
fn a_huge_repeat_and_a_long_title_are_taken_as_far_as_they_go() {
    let server = capped(&[]);
    let endless = json!({"is": {"body": "first"}, "repeat": 1e30});
    let port = server.responding(json!([endless, endless, {"is": {"body": "never"}}]));
    assert_eq!([0; 3].map(|_| Request::get("/").send(port).text()), ["first"; 3]);

    for (rows, expected) in [(MAX_TITLE_ROWS, "found"), (MAX_TITLE_ROWS + 1, "$row[name]")] {
        let name = format!("{rows}.csv");
        server.write_file(&name, "title\n".repeat(rows) + "id,name\n7,found\n");
        assert_eq!(Request::get("/7").send(server.responding(looking_up(&name))).text(), expected);
    }
}

#[test]
fn debug_matches_and_unmatched_paths_keep_only_so_many() {
    let server = capped(&["--shards", "1", "--debug"]);
    let port = testing(&server, json!({"equals": {"path": "/hit"}}));
    let get = |path: &str| format!("GET /{path} HTTP/1.1\r\nHost: a\r\n\r\n");
    pipeline(port, MAX_DEBUG_MATCHES + 1, |_| get("hit"));
    let view = server.get(&format!("/imposters/{port}")).json();
    assert_eq!(view["stubs"][0]["matches"].as_array().unwrap().len(), MAX_DEBUG_MATCHES);

    let long = "a".repeat(TRACKED_MISS_BYTES);
    pipeline(port, 10 * TRACKED_MISSES, |n| get(&format!("missed-{n}-{long}")));
    let stats = server.get(&format!("/imposters/{port}/stats")).expect(200).text();
    assert_eq!(stats.matches("/missed-").count(), SHOWN_MISSES);
    assert!(!stats.contains(&long));
}

#[test]
fn a_members_probe_and_peer_ports_outlast_junk() {
    let fleet = Fleet::start(1, &[]);
    let (node, peer) = (&fleet[0], fleet[0].peer_address().parse().unwrap());
    let large = Request::get("/").header("A", &"a".repeat(PROBE_HEAD_BYTES));
    let long = (0..PROBE_HEADERS).fold(Request::get("/"), |request, _| request.header("A", "1"));
    for (request, address) in
        [(&large, node.probe_address()), (&long, node.probe_address()), (&large, peer)]
    {
        let answer = Connection::try_open(address).unwrap().try_send(request);
        assert!(!answer.is_ok_and(|answer| matches!(answer.status, 200 | 404)));
    }
    node.wait_until_ready();
    node.mock(fleet.imposter(json!({})), &Request::get("/")).expect(200);
}
