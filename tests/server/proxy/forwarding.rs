use std::io::Write;

use serde_json::json;

use super::upstream::{Act, Upstream, answer, ok};
use super::{proxying, stubs, transparent};
use crate::support::{Connection, Request, Server};

#[test]
fn the_upstream_gets_the_request_as_sent_with_its_own_host_and_the_injected_headers() {
    let (server, upstream) = (Server::start(&[]), Upstream::counting());
    let options =
        json!({"mode": "proxyTransparent", "injectHeaders": {"x-tenant": "b", "X-Many": [1, 2]}});
    let port = server.imposter(proxying(&upstream.url.replace("//", "//user:p%40ss@"), options));
    let mut client = Connection::open(port);
    client.write(
        "PUT /a/../b%2f?q=%zz&q HTTP/1.1\r\nHost: mock\r\nX-CaSe: 1\r\nX-Tenant: a\r\nConnection: close\r\n\
         Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
    );
    assert_eq!(client.read().text(), "call 0");
    let seen = upstream.seen().remove(0);
    let host = format!("host: {}", &upstream.url["http://".len()..]);
    let lines = [
        "X-CaSe: 1",
        "Authorization: Basic dXNlcjpwQHNz",
        "x-tenant: b",
        "X-Many: 1",
        "X-Many: 2",
        "Content-Length: 2",
    ];
    assert_eq!(seen.head, [&["PUT /a/../b%2f?q=%zz&q HTTP/1.1", &host][..], &lines].concat());
    assert_eq!(seen.body, b"hi");
    assert_eq!(stubs(&server, port).len(), 1);
}

#[test]
fn large_and_compressed_bodies_cross_unchanged_in_both_directions() {
    let (server, upstream) = (Server::start(&[]), Upstream::start(|seen| ok(&seen.body)));
    let port = server.imposter(proxying(&upstream.url, transparent()));
    let large: Vec<u8> = (0..3_000_000_u32).map(|at| (at % 251) as u8).collect();
    assert!(Request::post("/").body(large.clone()).send(port).body == large);

    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(b"squeezed").unwrap();
    let gzip = encoder.finish().unwrap();
    assert_eq!(
        Request::post("/").header("Content-Encoding", "gzip").body(gzip.clone()).send(port).body,
        gzip
    );
}

#[test]
fn every_framing_of_an_answer_is_read() {
    let upstream = Upstream::start(|seen| {
        match seen.head[0].split(' ').nth(1).unwrap() {
        "/chunked" => Act::Send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nbo\r\n2;x\r\ndy\r\n0\r\nA: b\r\n\r\n".into()),
        "/closed" => Act::SendAndClose(b"HTTP/1.0 200 OK\r\n\r\nbody".into()),
        "/interim" => Act::Send(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200\r\ncontent-length: 4\r\n\r\nbody".into()),
        "/surplus" => Act::Send(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbodyHTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".into()),
        "/none" => Act::Send(b"HTTP/1.1 204 No Content\r\n\r\n".into()),
        _ => Act::Send(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n".into()),
    }
    });
    let server = Server::start(&[]);
    let mut client = Connection::open(server.imposter(proxying(&upstream.url, transparent())));
    assert_eq!(client.send(&Request::new("HEAD", "/")).header("content-length"), Some("99"));
    client.send(&Request::get("/none")).expect(204);
    for path in ["/surplus", "/chunked", "/closed", "/interim"] {
        assert_eq!(client.send(&Request::get(path)).expect(200).text(), "body", "{path}");
    }
}

#[test]
fn a_connection_is_reused_and_only_a_read_is_repeated_when_it_breaks() {
    let upstream = Upstream::start(|seen| {
        match seen.head[0].contains("/drop") && seen.number_on_connection > 0 {
            true => Act::SendAndClose(Vec::new()),
            false => ok("fine"),
        }
    });
    let server = Server::start(&[]);
    let mut client = Connection::open(server.imposter(proxying(&upstream.url, transparent())));
    (0..5).for_each(|_| drop(client.send(&Request::get("/")).expect(200)));
    assert_eq!(upstream.connections(), 1);
    client.send(&Request::get("/drop")).expect(200);
    assert_eq!((upstream.connections(), upstream.seen().len()), (2, 7));

    // On a slow machine the connection may have been idle too long to be trusted with a write.
    let failed = (0..20).find(|_| client.send(&Request::post("/drop")).status == 500).unwrap();
    assert_eq!(upstream.seen().len(), 7 + failed + 1);
}

#[test]
fn default_forward_takes_the_misses_under_its_base_path_and_records_nothing() {
    let (server, upstream) =
        (Server::start(&[]), Upstream::start(|seen| answer("404 Gone", &seen.head[0])));
    let port = server.imposter(json!({
        "defaultForward": format!("{}/v2/", upstream.url.replace("127.0.0.1", "localhost")),
        "defaultResponse": {"statusCode": 418},
        "stubs": [{"predicates": [{"equals": {"path": "/mocked"}}], "responses": [{"is": {"body": "mocked"}}]}],
    }));
    assert_eq!(Request::get("/mocked").send(port).text(), "mocked");
    assert_eq!(
        Request::get("/real?a=1").send(port).expect(404).text(),
        "GET /v2/real?a=1 HTTP/1.1"
    );
    assert_eq!(stubs(&server, port).len(), 1);
}

#[test]
fn http_proxy_gets_absolute_urls_except_for_hosts_in_no_proxy() {
    let (gateway, direct) = (Upstream::start(|_| ok("gateway")), Upstream::start(|_| ok("direct")));
    let server = Server::launch(&[], &[], |command| {
        command
            .env("http_proxy", gateway.url.replace("//", "//me:pw@"))
            .env("no_proxy", "127.0.0.0/8");
    });
    let ask =
        |to: &str| Request::get("/a?b").send(server.imposter(proxying(to, transparent()))).text();
    assert_eq!([ask("http://far.invalid:81"), ask(&direct.url)], ["gateway", "direct"]);
    let head = [
        "GET http://far.invalid:81/a?b HTTP/1.1",
        "host: far.invalid:81",
        "Proxy-Authorization: Basic bWU6cHc=",
    ];
    assert_eq!(gateway.seen()[0].head, head);
}
