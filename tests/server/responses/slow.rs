use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::get;
use crate::support::{Connection, Request, Server};

/// The content type and the chunks of a streamed body.
fn chunks(server: &Server, body: Value, stream: Value, target: &str) -> (String, Vec<String>) {
    let port = server.responding(json!([{"is": {"body": body}, "stream": stream}]));
    let mut connection = Connection::open(port);
    connection.write(format!("GET {target} HTTP/1.1\r\nHost: a\r\n\r\n"));
    let head = connection.try_read(true).unwrap();
    assert_eq!(head.header("transfer-encoding"), Some("chunked"));
    let chunks = std::iter::repeat_with(|| String::from_utf8(connection.chunk().unwrap()).unwrap());
    let chunks = chunks.take_while(|chunk| !chunk.is_empty()).collect();
    (head.header("content-type").unwrap_or_default().into(), chunks)
}

#[test]
fn a_body_is_cut_where_its_stream_says() {
    let server = Server::start(&[]);
    for (by, body, content_type, expected) in [
        (json!(3), json!("abcdefg"), "", &["abc", "def", "g"][..]),
        (json!("word"), json!("one  two\nthree"), "", &["one  ", "two\n", "three"]),
        (json!("line"), json!("a b\r\nc"), "", &["a b\r\n", "c"]),
        (
            json!("event"),
            json!("id: 1\n\nid: 2\r\n\r\n"),
            "text/event-stream",
            &["id: 1\n\n", "id: 2\r\n\r\n"],
        ),
        (
            json!("element"),
            json!([{"a": 1}, "b"]),
            "application/x-ndjson",
            &["{\"a\":1}\n", "\"b\"\n"],
        ),
    ] {
        let (found_type, found) = chunks(&server, body, json!({"by": by, "interval": 1}), "/");
        assert_eq!(found_type, content_type);
        assert_eq!(found, expected);
    }
}

#[test]
fn a_token_stream_wraps_each_word_in_an_event() {
    let server = Server::start(&[]);
    let sse = json!({"event": "delta", "data": {"text": "${chunk}"}, "done": "[DONE]"});
    let stream = json!({"by": "word", "interval": {"p50": 1, "p99": 2}, "sse": sse});
    let (content_type, events) =
        chunks(&server, json!("Hi ${request.query.n}"), stream, "/?n=%22A%22");
    assert_eq!(content_type, "text/event-stream");
    let delta = |text| format!("event: delta\ndata: {}\n\n", json!({"text": text}));
    assert_eq!(events, [delta("Hi "), delta("\"A\""), "data: [DONE]\n\n".into()]);
}

#[test]
fn request_text_cannot_start_another_event() {
    let server = Server::start(&[]);
    let stream = json!({"by": "element", "interval": 0, "sse": true});
    let (_, events) = chunks(&server, json!(["${request.query.n}"]), stream, "/?n=a%0A%0Did:1");
    assert_eq!(events, ["data: a\ndata: \ndata: id:1\n\n"]);
}

#[test]
fn a_slow_body_takes_at_least_its_time() {
    let server = Server::start(&[]);
    for stream in [json!({"bytesPerSecond": "20kB"}), json!({"by": "1kB", "interval": 50})] {
        let port = server.responding(json!([{"generate": {"size": 4_000}, "stream": stream}]));
        let started = Instant::now();
        assert_eq!(get(port, "/").body.len(), 4_000);
        assert!(started.elapsed() >= Duration::from_millis(150), "{stream}");
    }
}

#[test]
fn a_generated_body_has_its_exact_size_and_kind() {
    let server = Server::start(&[]);
    let port = server.responding(json!([
        {"is": {"statusCode": 201}, "generate": {"size": "1.5 KiB", "kind": "json"}},
        {"generate": {"size": "1MB", "kind": "random"}},
    ]));
    let document = Request::post("/").send(port).expect(201);
    assert_eq!(document.body.len(), 1_536);
    assert!(document.json()["data"].is_string());
    let noise = get(port, "/").body;
    assert_eq!(noise.len(), 1_000_000);
    assert!((0..=255).all(|byte| noise.contains(&byte)));
}
