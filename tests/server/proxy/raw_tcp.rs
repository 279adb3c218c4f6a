use std::net::TcpListener;

use serde_json::{Value, json};

use super::{proxying, stubs};
use crate::support::{Connection, Server, free_port};

fn tcp(to: &str, options: Value, fields: &Value) -> Value {
    let mut imposter = proxying(to, options);
    imposter["protocol"] = "tcp".into();
    imposter.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    imposter
}

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("tcp://{}", listener.local_addr().unwrap());
    (listener, url)
}

fn accept(listener: &TcpListener) -> Connection {
    Connection::over(listener.accept().unwrap().0, "")
}

#[test]
fn the_resolver_gathers_a_binary_answer_which_is_recorded() {
    let (server, (upstream, to)) = (Server::start(&["--allowInjection"]), listen());
    let framed = json!({"mode": "binary", "endOfRequestResolver": {"inject": "data => data.length >= 4 + data.readUInt32BE(0)"}});
    let port = server.imposter(tcp(
        &to,
        json!({"predicateGenerators": [{"matches": {"data": true}}]}),
        &framed,
    ));
    let (question, answer) =
        (b"\0\0\0\x01\xff", [&200_000_u32.to_be_bytes()[..], &[0xfe; 200_000]].concat());
    let mut client = Connection::open(port);
    client.write(question);
    let mut far = accept(&upstream);
    assert_eq!(far.bytes(5).unwrap(), question);
    far.write(&answer);
    assert!(client.bytes(answer.len()).unwrap() == answer);
    assert_eq!(far.rest().unwrap(), b"");

    drop(upstream);
    client.write(question);
    assert!(client.bytes(answer.len()).unwrap() == answer);
    assert_eq!(
        stubs(&server, port)[0]["predicates"],
        json!([{"deepEquals": {"data": "AAAAAf8="}}])
    );
}

#[test]
fn keepalive_leaves_the_upstreams_connection_open() {
    let (server, (upstream, to)) = (Server::start(&[]), listen());
    let port = server.imposter(tcp(
        &to,
        json!({"mode": "proxyTransparent", "keepalive": true}),
        &json!({}),
    ));
    let mut client = Connection::open(port);
    client.write("ping\r\n");
    let mut far = accept(&upstream);
    assert_eq!(far.line().unwrap(), "ping");
    far.write("pong\r\n");
    assert_eq!(client.line().unwrap(), "pong");
    far.reader.get_ref().set_nonblocking(true).unwrap();
    assert_eq!(far.rest().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn a_failure_is_written_to_the_client_and_not_recorded() {
    let (server, itself) = (Server::start(&[]), free_port());
    for (port, to, named) in [
        (free_port(), format!("tcp://127.0.0.1:{}", free_port()), "Unable to connect"),
        (free_port(), "http://nowhere.invalid".into(), "any protocol other than tcp"),
        (itself, format!("tcp://127.0.0.1:{itself}"), "came back"),
    ] {
        server.imposter(tcp(&to, json!({}), &json!({"port": port})));
        let mut client = Connection::open(port);
        client.write("hello");
        let error: Value = serde_json::Deserializer::from_reader(client.reader)
            .into_iter()
            .next()
            .unwrap()
            .unwrap();
        assert!(error["errors"][0]["message"].to_string().contains(named), "{error}");
        assert_eq!(stubs(&server, port).len(), 1);
    }
}
