use std::io::Write;

use fissure::limits::*;
use serde_json::json;

use super::{assert_refused, capped, gzip, is_full_run, nested, selecting, testing};
use crate::proxy::upstream::{Act, Upstream, answer};
use crate::support::{Connection, Request, Response};

fn post(port: u16, body: impl Into<Vec<u8>>) -> Response {
    Request::post("/").body(body).send(port)
}

fn send_raw(port: u16, bytes: String) -> Response {
    let mut connection = Connection::open(port);
    connection.write(bytes);
    connection.read()
}

#[test]
fn a_head_may_reach_its_bounds_but_not_pass_them() {
    let server = capped(&[]);
    let port = testing(&server, json!({"exists": {"query": {"last": true}}}));
    let start = "GET / HTTP/1.1\r\nHost: a\r\n";
    let lines = |count| send_raw(port, format!("{start}{}\r\n", "A: 1\r\n".repeat(count - 1)));
    lines(MAX_HEADERS).expect(200);
    assert_refused(lines(MAX_HEADERS + 1), 431, MAX_HEADERS);
    let bytes =
        |count| send_raw(port, format!("{start}A:{}\r\n\r\n", "a".repeat(count - start.len() - 6)));
    bytes(MAX_HEAD_BYTES).expect(200);
    assert_refused(bytes(MAX_HEAD_BYTES + 1), 431, MAX_HEAD_BYTES);

    let pairs = |count| Request::get(&format!("/?{}last=1", "a=1&".repeat(count - 1))).send(port);
    assert_eq!(
        [MAX_QUERY_PAIRS, MAX_QUERY_PAIRS + 1].map(|count| pairs(count).text()),
        ["hit", ""]
    );
}

#[test]
fn a_body_is_refused_by_its_length_its_chunk_lines_or_its_trailers() {
    let server = capped(&[]);
    let port = server.imposter(json!({}));
    let chunked = "Transfer-Encoding: chunked\r\n\r\n";
    for (rest, status, cause) in [
        (format!("Content-Length: {}\r\n\r\n", DEFAULT_MAX_BODY_BYTES + 1), 413, "--max-body-size"),
        (format!("{chunked}1;{}", "x".repeat(MAX_CHUNK_LINE_BYTES)), 400, "too long"),
        (format!("{chunked}0\r\n{}", "A: 1\r\n".repeat(MAX_HEAD_BYTES / 4 + 2)), 400, "too long"),
    ] {
        assert_refused(
            send_raw(port, format!("POST / HTTP/1.1\r\nHost: a\r\n{rest}")),
            status,
            cause,
        );
    }
    let too_much = vec![b' '; ADMIN_BODY_BYTES + 1];
    assert_refused(Request::post("/imposters").body(too_much).send(server.port), 413, "in parts");
}

#[test]
fn a_decompression_bomb_is_refused_at_the_limit() {
    let server = capped(&[]);
    let port = server.imposter(json!({}));
    let send = |coding, body: Vec<u8>| {
        Request::post("/").header("Content-Encoding", coding).body(body).send(port)
    };
    let mebibyte = vec![0; 1 << 20];
    let member = gzip(&mebibyte);
    assert_refused(send("gzip", member.repeat(5_000)), 413, MAX_INFLATED_BYTES);

    let strict = capped(&["--max-body-size", "1048575"]);
    let port = strict.imposter(json!({}));
    let mut packer = brotli::CompressorWriter::new(Vec::new(), 4096, 1, 22);
    packer.write_all(&mebibyte).unwrap();
    let bomb = Request::post("/").header("Content-Encoding", "br").body(packer.into_inner());
    assert_refused(bomb.send(port), 413, "inflates");
    Request::post("/")
        .header("Content-Encoding", "gzip")
        .body(gzip(&mebibyte[1..]))
        .send(port)
        .expect(200);
}

#[test]
fn documents_may_nest_to_the_limit_and_no_further() {
    let server = capped(&[]);
    for (language, selector, open, close) in [
        ("jsonpath", "$..*", "[", "]"),
        ("jsonpath", "$..a", "{\"a\":", "}"),
        ("xpath", "//a", "<a>", "</a>"),
        ("xpath", "//a[last()]", "<a>", "</a>"),
    ] {
        let port = testing(&server, selecting(language, selector));
        assert_eq!(post(port, nested(open, "1", close, MAX_DOCUMENT_DEPTH - 1)).text(), "hit");
        for depth in [MAX_DOCUMENT_DEPTH + 1, 1_000_000] {
            assert_refused(post(port, nested(open, "1", close, depth)), 413, MAX_DOCUMENT_DEPTH);
        }
    }
}

#[test]
fn entities_expand_only_so_far_and_never_from_a_file() {
    let server = capped(&[]);
    server.write_file("private", "text");
    let port = testing(&server, json!({"contains": {"body": "text"}, "xpath": {"selector": "/a"}}));
    let send =
        |entities: &str, uses: &str| post(port, format!("<!DOCTYPE a [{entities}]><a>{uses}</a>"));
    assert_eq!(send("<!ENTITY e 'text'>", "&e;").text(), "hit");
    assert_eq!(send("<!ENTITY e SYSTEM 'private'>", "&e;").text(), "");

    let long = format!("<!ENTITY e '{}'>", "text".repeat(1 << 14));
    assert_refused(send(&long, &"&e;".repeat((MAX_ENTITY_BYTES >> 16) + 1)), 413, "entities");
    let levels = (1..10)
        .map(|level| format!("<!ENTITY e{level} '{}'>", format!("&e{};", level - 1).repeat(10)));
    let tower = format!("<!ENTITY e0 'text'>{}", levels.collect::<String>());
    assert_refused(send(&tower, "&e9;"), 413, "entity");
}

#[test]
fn xml_may_have_many_names_and_too_many_are_never_a_miss() {
    let server = capped(&[]);
    let port = testing(&server, selecting("xpath", "/a"));
    let repeat = |count, text: &str| -> String {
        (0..count).map(|number: usize| text.replace('#', &number.to_string())).collect()
    };
    let crowded = |count| {
        [
            (format!("<a{}>x</a>", repeat(count, " k#=''")), "attributes"),
            (
                format!("<a xmlns:z='u'>x<b{}/></a>", repeat(count - 1, " xmlns:p#='u'")),
                "namespaces",
            ),
            (
                format!("<!DOCTYPE a [{}]><a>&e0;</a>", repeat(count, "<!ENTITY e# 'x'>")),
                "entities",
            ),
        ]
    };
    for (document, _) in crowded(MAX_XML_NAMES) {
        assert_eq!(post(port, document).text(), "hit");
    }
    for (document, names) in crowded(MAX_XML_NAMES + 1) {
        assert_refused(post(port, document), 413, format!("{MAX_XML_NAMES} {names}"));
    }

    let tag = format!("<b{}/>", repeat(MAX_XML_NAMES + 1, " k#=''"));
    let by_entity = format!("<!DOCTYPE a [<!ENTITY e \"{tag}\">]><a>x&e;</a>");
    assert_refused(post(port, by_entity), 413, "attributes");
    let as_text = tag.replace('<', "&lt;");
    assert_eq!(post(port, format!("<a>{as_text}<![CDATA[{as_text}]]></a>")).text(), "hit");

    let siblings = |count| repeat(count, "<b xmlns:n#='u'></b>");
    assert_eq!(post(port, format!("<a>x{}</a>", siblings(2 * MAX_XML_NAMES))).text(), "hit");
    assert_refused(post(port, format!("<a>x{}</a>", siblings(70_000))), 413, "namespaces");
    let heirs = "<b xmlns:z='u'/>".repeat(1_000_000);
    let inherited = format!("<a{}>x{heirs}</a>", repeat(4_000, " xmlns:p#='u'"));
    let after_dtd = format!("<?xml version='1.0'?>\n<!DOCTYPE a [<!ATTLIST a \" >]>{inherited}");
    assert_refused(post(port, after_dtd), 413, "DTD");
    assert_refused(post(port, inherited), 413, MAX_DOCUMENT_NODES);
}

#[test]
fn a_slow_pattern_or_selector_fails_only_its_request() {
    let server = capped(&["--shards", "1"]);
    let mut cases = vec![(json!({"matches": {"body": r"^(a+)+\1b"}}), "a".repeat(60), "aab")];
    if is_full_run() {
        cases.extend([
            (json!({"matches": {"body": "^(?=a)(?:a|b)*$"}}), "a".repeat(MAX_REGEX_CHOICES), "ab"),
            (selecting("jsonpath", "$..*..*..*..*..*"), nested("[", "1", "]", 250), "[[[[[1]]]]]"),
            (
                selecting("xpath", "//b[//b[string(/) = 'x']]"),
                nested("<a>", &"<b/>".repeat(4_000), "</a>", 1),
                "<b>x</b>",
            ),
        ]);
    }
    for (predicate, slow, quick) in cases {
        let port = testing(&server, predicate);
        assert_refused(post(port, slow), 500, "too many steps");
        assert_eq!(post(port, quick).text(), "hit");
    }
}

#[test]
fn a_jsonpath_with_too_many_parts_is_an_error_and_not_a_miss() {
    type Case = (usize, fn(usize) -> String);
    let cases: [Case; 3] = [
        (MAX_PATTERN_DEPTH, |n| format!("${}", "[0]".repeat(n))),
        (MAX_PATTERN_DEPTH - 1, |n| format!("$[?({})]", nested("(", "1", ")", n))),
        (MAX_SELECTOR_OPERATORS, |n| format!("$[?(1{})]", "+1".repeat(n))),
    ];
    let (server, document) = (capped(&[]), nested("[", "1", "]", 200));
    for (most, selector) in cases {
        let ask = |n| post(testing(&server, selecting("jsonpath", &selector(n))), &*document);
        assert_eq!(ask(most).text(), "hit");
        assert_refused(ask(most + 1), 500, "too many parts");
    }
}

#[test]
fn a_request_or_an_answer_that_would_take_too_much_memory_is_refused() {
    let server = capped(&[]);
    let port = server.responding(
        json!([{"is": {"body": "${request.body}"}, "stream": {"by": 1, "interval": 1}}]),
    );
    assert_refused(post(port, "a".repeat(MAX_STREAM_PIECES + 1)), 500, MAX_STREAM_PIECES);
    if is_full_run() {
        let port = server.responding(json!([{"is": {"body": "${request.body}".repeat(5_000)}}]));
        assert_refused(post(port, "a".repeat(1 << 20)), 500, MAX_RENDERED_BYTES);
        for (language, selector, open, item, close) in
            [("jsonpath", "$[0]", "[", "1,", "1]"), ("xpath", "/a", "<a>", "<b/>", "</a>")]
        {
            let document = [open, &item.repeat(MAX_DOCUMENT_NODES), close].concat();
            let port = testing(&server, selecting(language, selector));
            assert_refused(post(port, document), 413, MAX_DOCUMENT_NODES);
        }
    }
}

#[test]
fn an_upstream_cannot_stall_a_proxy_or_make_it_record_too_much() {
    let upstream = Upstream::start(|seen| match seen.number {
        0 => Act::Send(b"HTTP/1.1 102 Processing\r\n\r\n".repeat(MAX_INTERIM_RESPONSES + 1)),
        1 => answer(&format!("200 OK\r\nA: {}", "a".repeat(MAX_HEAD_BYTES)), ""),
        _ => answer("200 OK", "a".repeat(MAX_RECORDING_BYTES)),
    });
    let server = capped(&[]);
    let port = server.responding(json!([{"proxy": {"to": upstream.url}}]));
    assert_refused(post(port, ""), 502, "1xx");
    assert_refused(post(port, ""), 502, "head");
    if is_full_run() {
        assert_eq!(post(port, "").expect(200).body.len(), MAX_RECORDING_BYTES);
        let stubs = server.get(&format!("/imposters/{port}")).json()["stubs"].take();
        assert_eq!(stubs.as_array().unwrap().len(), 1);
    }
}

#[test]
fn mail_past_its_bounds_is_refused_and_the_conversation_goes_on() {
    let server = capped(&[]);
    let mut client = Connection::open(server.imposter(json!({"protocol": "smtp"})));
    client.line().unwrap();
    let mut say = |text: &str| {
        client.write(format!("{text}\r\n"));
        client.line().unwrap()[..3].to_owned()
    };
    say("MAIL FROM:<a@x.test>");
    (0..MAX_MAIL_RECIPIENTS).for_each(|_| assert_eq!(say("RCPT TO:<b@x.test>"), "250"));
    assert_eq!(["RCPT TO:<b@x.test>", "DATA"].map(&mut say), ["452", "354"]);
    assert_eq!(say(&format!("{}\r\n.", "a".repeat(MAX_MAIL_BYTES))), "552");
    assert_eq!(["NOOP", &"a".repeat(MAX_SMTP_LINE_BYTES - 1)].map(say), ["250", "500"]);
}
