use std::io::Write;

use super::*;

/// Each request as `METHOD target body`, when `bytes` arrive `step` at a time.
fn decode_all(bytes: &[u8], step: usize) -> Result<Vec<String>, Refusal> {
    let mut decoder = RequestDecoder::new(([127, 0, 0, 1], 1).into(), 1_000);
    let (mut input, mut seen) = (Vec::new(), Vec::new());
    for piece in bytes.chunks(step) {
        input.extend_from_slice(piece);
        loop {
            let (used, decoded) = decoder.decode(&input)?;
            let complete = matches!(decoded, Decoded::Request(..));
            if let Decoded::Request(request, _) = decoded {
                assert!(request.headers().get("host").is_some());
                seen.push(format!("{} {} {}", request.method, request.target, request.body_text()));
            }
            input.drain(..used);
            if !complete {
                break;
            }
        }
    }
    Ok(seen)
}

#[test]
fn requests_read_the_same_however_the_bytes_are_cut() {
    let bytes = b"\r\nGET /a?b HTTP/1.1\r\nHost: h\r\n\r\n\
        POST /sized HTTP/1.1\r\nHost: h\r\ncontent-length: 5\r\n\r\nhello\
        PUT /chunks HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: Chunked\r\n\r\n\
        3;note=\"x\"\r\nabc\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n\
        PURGE http://h:1?q HTTP/1.0\n\n";
    let expected = ["GET /a?b ", "POST /sized hello", "PUT /chunks abc0123456789", "PURGE /?q "];
    for step in 1..=bytes.len() {
        assert_eq!(decode_all(bytes, step).unwrap(), expected, "in pieces of {step}");
    }
}

#[test]
fn ambiguous_or_oversized_requests_are_refused() {
    let chunked = "Host: h\r\nTransfer-Encoding: chunked\r\n\r\n";
    for (rest, status) in [
        ("\r\n".to_owned(), 400),
        ("Host: h\r\nHost: i\r\n\r\n".into(), 400),
        ("Host : h\r\n\r\n".into(), 400),
        ("Host: h\r\nA: b\r\n folded\r\n\r\n".into(), 400),
        ("Host: h\r\nContent-Length: +1\r\n\r\n".into(), 400),
        ("Host: h\r\nContent-Length: 1, 1\r\n\r\n".into(), 400),
        ("Host: h\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n".into(), 400),
        ("Host: h\r\nContent-Length: 99999999999999999999\r\n\r\n".into(), 400),
        ("Host: h\r\nTransfer-Encoding: gzip\r\n\r\n".into(), 400),
        (format!("Content-Length: 1\r\n{chunked}"), 400),
        (format!("{chunked}\r\n\r\n"), 400),
        (format!("{chunked}1\nx\r\n"), 400),
        (format!("{chunked}1\r\nxy\r\n"), 400),
        (format!("{chunked}+1\r\nx\r\n"), 400),
        (format!("{chunked}10000000000000000\r\n"), 400),
        ("Host: h\r\nExpect: magic\r\n\r\n".into(), 417),
        ("Host: h\r\nContent-Length: 1001\r\n\r\n".into(), 413),
        (format!("{chunked}ffff\r\n{}", "x".repeat(1_001)), 413),
        (format!("Host: {}", "h".repeat(MAX_HEAD_BYTES)), 431),
        ("A: b\r\n".repeat(MAX_HEADERS + 1), 431),
    ] {
        for step in [7, usize::MAX] {
            let refusal =
                decode_all(format!("POST / HTTP/1.1\r\n{rest}").as_bytes(), step).unwrap_err();
            assert_eq!(refusal.response(Dialect::MOUNTEBANK).status(), status, "{:.60}", rest);
        }
    }
}

#[test]
fn compressed_bodies_inflate_up_to_the_limit() {
    let sent = |coding: &str, text: &str| {
        let mut body = Vec::new();
        match coding {
            "br" => {
                brotli::CompressorWriter::new(&mut body, 4096, 5, 22).write_all(text.as_bytes())
            }
            _ => flate2::write::GzEncoder::new(&mut body, Default::default())
                .write_all(text.as_bytes()),
        }
        .unwrap();
        let length = body.len();
        let head = format!(
            "PUT / HTTP/1.1\r\nHost: h\r\nContent-Encoding: {coding}\r\nContent-Length: {length}\r\n\r\n"
        );
        decode_all(&[head.as_bytes(), &body].concat(), 9)
    };
    for coding in ["gzip", "br"] {
        assert_eq!(sent(coding, "packed").unwrap(), ["PUT / packed"]);
        assert_eq!(
            sent(coding, &"x".repeat(1_001)),
            Err(Refusal::Inflation(InflatesTooLarge { limit: 1_000 }))
        );
    }
}
