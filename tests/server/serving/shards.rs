use std::net::{Ipv6Addr, SocketAddr};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Connection, Request, Server, eventually, free_port};

#[test]
fn cycling_and_counts_are_exact_across_shards() {
    let server = Server::start(&["--shards", "4"]);
    let responses = json!([{"is": {"body": "a"}, "repeat": 2}, {"is": {"body": "b"}}]);
    let port =
        server.imposter(json!({"recordRequests": true, "stubs": [{"responses": responses}]}));
    let in_turn: String = (0..12).map(|_| Request::get("/").send(port).text()).collect();
    assert_eq!(in_turn, "aab".repeat(4));

    let client = move || {
        let mut connection = Connection::open(port);
        (0..150).filter(|_| connection.send(&Request::get("/")).text() == "b").count()
    };
    let clients: Vec<_> = (0..16).map(|_| std::thread::spawn(client)).collect();
    assert_eq!(clients.into_iter().map(|client| client.join().unwrap()).sum::<usize>(), 800);
    let imposter = server.get(&format!("/imposters/{port}")).json();
    assert_eq!(imposter["numberOfRequests"], 2_412);
    assert_eq!(imposter["requests"].as_array().unwrap().len(), 2_412);
}

#[test]
fn the_count_stays_exact_when_the_journal_has_evicted() {
    let server = Server::start(&["--journal-max-bytes", "20000"]);
    let port = server.imposter(json!({"recordRequests": true}));
    let mut connection = Connection::open(port);
    (1..=1_000).for_each(|number| _ = connection.send(&Request::get(&format!("/{number}"))));
    let imposter = server.get(&format!("/imposters/{port}")).json();
    let kept = imposter["requests"].as_array().unwrap();
    assert_eq!(imposter["numberOfRequests"], 1_000);
    assert!((50..400).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept.last().unwrap()["path"], "/1000");
}

#[test]
fn two_servers_never_share_a_port() {
    let (first, second) = (Server::start(&[]), Server::start(&[]));
    let port = first.responding(json!([{"is": {"body": "first"}}]));
    second.post("/imposters", &json!({"protocol": "http", "port": port})).expect(400);
    (0..20).for_each(|_| assert_eq!(Request::get("/").send(port).text(), "first"));
}

#[test]
fn a_port_takes_both_address_families_where_the_machine_has_them() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({"recordRequests": true}));
    Request::get("/").send(port).expect(200);
    let has_ipv6 = std::net::TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).is_ok();
    let over_ipv6 = Request::get("/").try_send(SocketAddr::from((Ipv6Addr::LOCALHOST, port)));
    assert_eq!(over_ipv6.is_ok(), has_ipv6);
    let requests = &server.get(&format!("/imposters/{port}")).json()["requests"];
    assert!(requests[0]["ip"].as_str().unwrap().ends_with("127.0.0.1"));
}

#[test]
fn a_seed_repeats_the_draws_of_each_connection_and_varies_them_between_connections() {
    let port = free_port();
    let run = |seed| {
        let server = Server::start(&["--seed", seed]);
        let responses: Vec<_> =
            (0..10).map(|digit| json!({"is": {"body": digit.to_string()}, "weight": 1})).collect();
        server.imposter(json!({"port": port, "stubs": [{"responses": responses}]}));
        [0, 1].map(|_| {
            let mut connection = Connection::open(port);
            (0..30).map(|_| connection.send(&Request::get("/")).text()).collect::<String>()
        })
    };
    let first = run("7");
    assert_ne!(first[0], first[1]);
    assert_eq!(first, run("7"));
    assert_ne!(first, run("8"));
}

#[test]
fn a_request_in_flight_is_answered_before_the_server_exits() {
    let mut server = Server::start(&[]);
    let port = server.responding(json!([{"is": {"body": "late"}, "behaviors": [{"wait": 1_000}]}]));
    let client = std::thread::spawn(move || Request::get("/").send(port));
    let count = || server.get(&format!("/imposters/{port}")).json()["numberOfRequests"].take();
    eventually("the request has arrived", || (count() == 1).then_some(()));
    server.signal(Signal::TERM);
    assert_eq!(client.join().unwrap().text(), "late");
    assert!(server.wait_for_exit().success());
}

#[test]
fn a_datadir_keeps_recorded_requests_until_they_are_cleared() {
    let mut server = Server::start(&["--datadir", "data"]);
    let port = server.imposter(json!({"recordRequests": true}));
    let paths = |server: &Server| -> Vec<String> {
        let requests = server.get(&format!("/imposters/{port}")).json()["requests"].take();
        requests
            .as_array()
            .unwrap()
            .iter()
            .map(|request| request["path"].as_str().unwrap().into())
            .collect()
    };
    for path in ["/a", "/b"] {
        Request::get(path).send(port);
        server.restart(Signal::TERM);
    }
    Request::get("/c").send(port);
    assert_eq!(paths(&server), ["/a", "/b", "/c"]);

    server.delete(&format!("/imposters/{port}/savedRequests")).expect(200);
    Request::get("/d").send(port);
    server.restart(Signal::TERM);
    assert_eq!(paths(&server), ["/d"]);
}
