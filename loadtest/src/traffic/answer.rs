//! Finding where an answer ends, and whether it is the right one.

use std::borrow::Cow;
use std::mem::MaybeUninit;

use httparse::Status::{Complete, Partial};

use super::Exchange;
use crate::{Result, limits};

#[derive(Clone)]
pub enum Expect {
    Http {
        status: u16,
        body: Body,
    },
    /// These bytes, with no framing.
    Raw(Vec<u8>),
}

#[derive(Clone)]
pub enum Body {
    Exactly(String),
    Containing(String),
    /// One of these, and over a whole round each as often as the others.
    Cycling(&'static [&'static str]),
}

impl Expect {
    pub fn ok(body: impl Into<String>) -> Self {
        Self::Http { status: 200, body: Body::Exactly(body.into()) }
    }

    pub fn status(status: u16) -> Self {
        Self::Http { status, body: Body::Containing(String::new()) }
    }
}

pub struct Answer<'a> {
    pub status: u16,
    pub body: Cow<'a, [u8]>,
    /// Bytes on the wire, head included.
    pub length: usize,
    pub closes: bool,
}

impl<'a> Answer<'a> {
    /// The answer to `exchange` at the start of `bytes`, or None until all of it is there.
    pub fn parse(exchange: &Exchange, bytes: &'a [u8]) -> Result<Option<Self>> {
        if bytes.len() > limits::MESSAGE_BYTES {
            return Err(format!("an answer is longer than {} bytes", limits::MESSAGE_BYTES).into());
        }
        match &exchange.expect {
            Expect::Http { .. } => Self::parse_http(bytes, exchange.request.starts_with(b"HEAD ")),
            Expect::Raw(expected) => Ok(bytes.get(..expected.len()).map(|body| Self {
                status: 0,
                body: body.into(),
                length: body.len(),
                closes: false,
            })),
        }
    }

    fn parse_http(bytes: &'a [u8], head_only: bool) -> Result<Option<Self>> {
        let mut headers = [const { MaybeUninit::uninit() }; limits::HEADERS];
        let mut response = httparse::Response::new(&mut []);
        let parsed = httparse::ParserConfig::default()
            .parse_response_with_uninit_headers(&mut response, bytes, &mut headers)
            .map_err(|error| format!("not HTTP ({error}): {}", excerpt(bytes)))?;
        let (Complete(head), Some(status)) = (parsed, response.code) else { return Ok(None) };
        let framing = Framing::of(response.headers)?;
        let rest = &bytes[head..];
        let body = if head_only || matches!(status, 204 | 304) {
            Some((Cow::default(), 0))
        } else if framing.chunked {
            dechunk(rest)?.map(|(body, length)| (body.into(), length))
        } else {
            let length = framing.length.ok_or("an answer has no Content-Length and no chunks")?;
            rest.get(..length).map(|body| (body.into(), length))
        };
        let closes = framing.closes;
        Ok(body.map(|(body, length)| Self { status, body, length: head + length, closes }))
    }
}

/// What the headers of a request or a response say about its end.
#[derive(Default)]
pub struct Framing {
    pub length: Option<usize>,
    pub chunked: bool,
    pub closes: bool,
}

impl Framing {
    pub fn of(headers: &[httparse::Header]) -> Result<Self> {
        let mut framing = Self::default();
        for header in headers {
            if header.name.eq_ignore_ascii_case("content-length") {
                framing.length = Some(str::from_utf8(header.value)?.parse()?);
            } else if header.name.eq_ignore_ascii_case("transfer-encoding") {
                framing.chunked = header.value.eq_ignore_ascii_case(b"chunked");
            } else if header.name.eq_ignore_ascii_case("connection") {
                framing.closes = header.value.eq_ignore_ascii_case(b"close");
            }
        }
        Ok(framing)
    }
}

/// The body and its length on the wire. Nothing is copied until the last chunk is there.
fn dechunk(bytes: &[u8]) -> Result<Option<(Vec<u8>, usize)>> {
    let mut chunks = Vec::new();
    let mut rest = bytes;
    loop {
        let (line, size) = match httparse::parse_chunk_size(rest) {
            Ok(Complete(found)) => found,
            Ok(Partial) => return Ok(None),
            Err(error) => return Err(error.to_string().into()),
        };
        let Some((chunk, after)) = rest[line..].split_at_checked(size.try_into()?) else {
            return Ok(None);
        };
        match after.split_first_chunk() {
            Some((b"\r\n", next)) => rest = next,
            Some(_) => return Err("a chunk does not end in CRLF".into()),
            None => return Ok(None),
        }
        if size == 0 {
            return Ok(Some((chunks.concat(), bytes.len() - rest.len())));
        }
        chunks.push(chunk);
    }
}

/// Checks the answers of one round.
#[derive(Default)]
pub struct Checker {
    turns: Vec<u64>,
}

impl Checker {
    pub fn check(&mut self, exchange: &Exchange, answer: &Answer) -> Result<()> {
        let right = match &exchange.expect {
            Expect::Raw(expected) => **expected == *answer.body,
            Expect::Http { status, body } => *status == answer.status && self.fits(body, answer),
        };
        if right {
            return Ok(());
        }
        let wanted = match &exchange.expect {
            Expect::Raw(expected) => excerpt(expected),
            Expect::Http { status, body } => match body {
                Body::Exactly(text) => format!("{status} {}", excerpt(text.as_bytes())),
                Body::Containing(text) => format!("{status} containing {text:?}"),
                Body::Cycling(texts) => format!("{status} and one of {texts:?}"),
            },
        };
        let (request, got) = (excerpt(&exchange.request), excerpt(&answer.body));
        Err(format!("wrong answer to {request}: wanted {wanted}, got {} {got}", answer.status)
            .into())
    }

    fn fits(&mut self, body: &Body, answer: &Answer) -> bool {
        match body {
            Body::Exactly(text) => *text.as_bytes() == *answer.body,
            Body::Containing(text) => String::from_utf8_lossy(&answer.body).contains(text),
            Body::Cycling(texts) => {
                self.turns.resize(texts.len(), 0);
                let turn = texts.iter().position(|text| *text.as_bytes() == *answer.body);
                turn.map(|turn| self.turns[turn] += 1).is_some()
            }
        }
    }

    /// Any unbroken run of an exact cycle serves its responses equally often, give or take one.
    pub fn finish(self) -> Result<()> {
        match self.turns.iter().min().zip(self.turns.iter().max()) {
            Some((fewest, most)) if most - fewest > 1 => {
                Err(format!("cycled responses came {:?} times, not evenly", self.turns).into())
            }
            _ => Ok(()),
        }
    }
}

pub fn excerpt(bytes: &[u8]) -> String {
    let shown = &bytes[..bytes.len().min(limits::EXCERPT_BYTES)];
    format!("{:?} ({} bytes)", String::from_utf8_lossy(shown), bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZED: &str = "HTTP/1.1 200 OK\r\ncontent-LENGTH: 5\r\n\r\nhello";
    const CHUNKED: &str =
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n";

    fn check(checker: &mut Checker, expect: Expect, wire: &str) -> Result<()> {
        let exchange = Exchange::get("/", expect);
        checker.check(&exchange, &Answer::parse(&exchange, wire.as_bytes())?.unwrap())
    }

    #[test]
    fn an_answer_is_found_only_once_whole_and_leaves_the_next_alone() {
        let exchange = Exchange::get("/", Expect::ok("hello"));
        for wire in [SIZED, CHUNKED] {
            let two = wire.repeat(2).into_bytes();
            for cut in 0..=two.len() {
                let answer = Answer::parse(&exchange, &two[..cut]).unwrap();
                let found = answer.map(|answer| (answer.body.into_owned(), answer.length));
                assert_eq!(found, (cut >= wire.len()).then(|| (b"hello".to_vec(), wire.len())));
            }
        }
    }

    #[test]
    fn head_and_204_answers_have_no_body() {
        let head = Exchange::http("HEAD", "/", &[], "", Expect::ok(""));
        let answer = Answer::parse(&head, SIZED.as_bytes()).unwrap().unwrap();
        assert_eq!(answer.length, SIZED.len() - 5);
        let wire = "HTTP/1.1 204 No Content\r\n\r\n";
        check(&mut Checker::default(), Expect::status(204), wire).unwrap();
    }

    #[test]
    fn a_wrong_status_body_or_framing_is_an_error() {
        let containing =
            |text: &str| Expect::Http { status: 200, body: Body::Containing(text.into()) };
        let passes = |expect, wire| check(&mut Checker::default(), expect, wire).is_ok();
        assert!(passes(Expect::ok("hello"), SIZED));
        assert!(passes(containing("ell"), CHUNKED));
        assert!(passes(Expect::Raw(b"pong".into()), "pong"));
        assert!(!passes(Expect::ok("hell"), SIZED));
        assert!(!passes(containing("bye"), SIZED));
        assert!(!passes(Expect::status(404), SIZED));
        assert!(!passes(Expect::Raw(b"pong".into()), "ping"));
        assert!(!passes(Expect::ok(""), "HTTP/1.1 200 OK\r\n\r\n"));
        assert!(!passes(Expect::ok(""), "220 mail ready\r\n"));
    }

    #[test]
    fn a_cycle_must_be_even() {
        let even = |served: &str| {
            let mut checker = Checker::default();
            for body in served.chars() {
                let expect = Expect::Http { status: 200, body: Body::Cycling(&["a", "b", "c"]) };
                let wire = format!("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n{body}");
                check(&mut checker, expect, &wire)?;
            }
            checker.finish()
        };
        assert!(even("bcab").is_ok());
        assert!(even("aabb").is_err());
        assert!(even("abcd").is_err());
    }
}
