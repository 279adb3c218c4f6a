use std::io::{ErrorKind, Write};
use std::net::Shutdown;

use serde_json::json;

use crate::support::{Connection, Request, Server, eventually};

fn by_path(server: &Server) -> u16 {
    let stub = |path: &str, response| json!({"predicates": [{"equals": {"path": path}}], "responses": [response]});
    server.imposter(json!({"recordRequests": true, "stubs": [
        stub("/slow", json!({"is": {"body": "slow"}, "behaviors": [{"wait": 30}]})),
        stub("/text", json!({"is": {"headers": {"x-MiXed": ["1", "2"], "content-LENGTH": 999}, "body": "text"}})),
        stub("/none", json!({"is": {"statusCode": 204, "body": "unsent"}})),
        stub("/same", json!({"is": {"statusCode": 304, "body": "unsent"}})),
        stub("/close", json!({"is": {"headers": {"Connection": "close"}, "body": "bye"}})),
        stub("/large", json!({"is": {"body": "x".repeat(1 << 20)}})),
    ]}))
}

fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: mock\r\n\r\n")
}

#[test]
fn pipelined_answers_keep_their_order_and_framing() {
    let server = Server::start(&[]);
    let mut connection = Connection::open(by_path(&server));
    let head = get("/text").replace("GET", "HEAD");
    connection.write(
        [get("/slow"), head, get("/none"), get("/large"), get("/same"), get("/close")].concat(),
    );

    assert_eq!(connection.read().text(), "slow");
    let head = connection.try_read(true).unwrap();
    let spelled: Vec<String> =
        head.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    assert_eq!(spelled[..3], ["x-MiXed: 1", "x-MiXed: 2", "content-LENGTH: 4"]);
    assert!(httpdate::parse_http_date(head.header("date").unwrap()).is_ok());
    assert_eq!(connection.read().expect(204).header("content-length"), None);
    assert_eq!(connection.read().body.len(), 1 << 20);
    connection.read().expect(304);
    assert_eq!(connection.read().text(), "bye");
    assert_eq!(connection.rest().unwrap(), b"");
}

#[test]
fn http_1_0_closes_unless_asked_to_stay() {
    let server = Server::start(&[]);
    let mut connection = Connection::open(by_path(&server));
    connection.write("GET /text HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n");
    assert_eq!(connection.read().header("connection"), Some("keep-alive"));
    connection.write("GET /text HTTP/1.0\r\n\r\n");
    assert_eq!(connection.read().header("connection"), Some("close"));
    assert_eq!(connection.rest().unwrap(), b"");
}

#[test]
fn bodies_arrive_whole_however_they_are_framed() {
    let server = Server::start(&[]);
    let port = by_path(&server);
    let mut connection = Connection::open(port);
    connection.write("PUT / HTTP/1.1\r\nHost: mock\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
    connection.read().expect(100);
    connection.write("2\r\nab\r\n1;x\r\nc\r\n0\r\nTrailer: 1\r\n\r\n");
    connection.read().expect(200);

    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(b"packed").unwrap();
    connection.send(
        &Request::post("/").header("Content-Encoding", "gzip").body(packer.finish().unwrap()),
    );
    let large: String = (0..400_000).map(|number| format!("{number} ")).collect();
    connection.send(&Request::post("/").header("X-CaSe", "kept").body(large.clone()));

    let requests = &server.get(&format!("/imposters/{port}")).json()["requests"];
    assert_eq!((&requests[0]["body"], &requests[1]["body"]), (&json!("abc"), &json!("packed")));
    assert!(requests[2]["body"] == large);
    assert_eq!(requests[2]["headers"]["X-CaSe"], "kept");
}

#[test]
fn a_refused_request_ends_only_its_connection() {
    let server = Server::start(&["--max-body-size", "1000"]);
    let port = server.responding(json!([{"is": {"body": "fine"}}]));
    let mut bystander = Connection::open(port);
    let post = |rest: &str| format!("POST / HTTP/1.1\r\nHost: mock\r\n{rest}");
    for (sent, status) in [
        ("\x16\x03\x01 not HTTP\r\n\r\n".to_owned(), 400),
        (post("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), 400),
        (post(&format!("Content-Length: 300000\r\n\r\n{}", "x".repeat(300_000))), 413),
        (post(&format!("Big: {}\r\n\r\n", "x".repeat(70_000))), 431),
    ] {
        let mut connection = Connection::open(port);
        connection.write(get("/") + sent.as_str());
        assert_eq!(connection.read().text(), "fine");
        assert!(connection.read().expect(status).json()["errors"][0]["message"].is_string());
        assert_eq!(connection.rest().unwrap(), b"");
        assert_eq!(bystander.send(&Request::get("/")).text(), "fine");
    }
}

#[test]
fn large_bodies_share_a_budget_that_is_given_back() {
    let server = Server::start(&["--body-memory-budget", "500000"]);
    let port = server.imposter(json!({}));
    let refused = Request::post("/").body(vec![b'x'; 2_000_000]).send(port).expect(503);
    assert_eq!(refused.header("retry-after"), Some("1"));
    let mut connection = Connection::open(port);
    (0..4).for_each(|_| {
        _ = connection.send(&Request::post("/").body(vec![b'x'; 400_000])).expect(200)
    });
}

#[test]
fn stalled_and_idle_connections_time_out() {
    let server = Server::start(&["--header-timeout", "1", "--idle-timeout", "2"]);
    let port = server.imposter(json!({}));
    let (mut stalled, mut idle) = (Connection::open(port), Connection::open(port));
    stalled.write("GET / HTTP/1.1\r\nHo");
    stalled.read().expect(408);
    assert_eq!(idle.rest().unwrap(), b"");
}

#[test]
fn a_client_that_does_not_read_is_not_served_further() {
    let server = Server::start(&["--shards", "1"]);
    let port = by_path(&server);
    let count =
        || server.get("/imposters").json()["imposters"][0]["numberOfRequests"].as_u64().unwrap();
    let mut greedy = Connection::open(port);
    greedy.write(get("/large").repeat(200));
    eventually("the first is served", || (count() > 0).then_some(()));
    (0..20).for_each(|_| _ = Request::get("/text").send(port));
    assert!(count() < 100, "{} were served into a full socket", count() - 20);
    (0..200).for_each(|_| assert!(greedy.read().body == [b'x'; 1 << 20]));
    assert_eq!(count(), 220);
}

#[test]
fn a_client_that_closes_its_own_side_still_gets_its_answer() {
    let server = Server::start(&[]);
    let mut connection = Connection::open(by_path(&server));
    connection.write(get("/slow"));
    connection.reader.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(connection.read().text(), "slow");
    assert_eq!(connection.rest().unwrap(), b"");
}

#[test]
fn deleting_an_imposter_closes_its_port_and_connections() {
    let server = Server::start(&[]);
    let port = by_path(&server);
    let mut open: Vec<_> = (0..8).map(|_| Connection::open(port)).collect();
    open.iter_mut().for_each(|connection| _ = connection.send(&Request::get("/text")));
    server.delete(&format!("/imposters/{port}")).expect(200);
    open.iter_mut().for_each(|connection| assert_eq!(connection.rest().unwrap(), b""));
    let refused = Request::get("/").try_send(([127, 0, 0, 1], port).into()).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);
}
