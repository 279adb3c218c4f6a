//! An upstream's answer, read strictly (RFC 9112): a guess at its framing would hand one client's
//! answer to the next.

use std::io;
use std::mem::MaybeUninit;

use bytes::Bytes;

use super::{UpstreamError, Upstreams, broken};
use crate::codec::chunked::Dechunker;
use crate::codec::http1::parse_length;
use crate::limits::{IO_BUFFER_BYTES, MAX_HEAD_BYTES, MAX_HEADERS, MAX_INTERIM_RESPONSES};
use crate::model::Headers;
use crate::model::headers::lists_token;
use crate::net::Stream;
use crate::net::buffers::Inbox;

pub struct Fetched {
    pub status: u16,
    /// The status line and the header lines.
    head: Vec<u8>,
    /// Without its transfer coding, but not inflated.
    pub body: Bytes,
}

impl Fetched {
    pub fn headers(&self) -> Headers<'_> {
        Headers(&self.head[memchr::memchr(b'\n', &self.head).map_or(0, |end| end + 1)..])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
}

#[derive(Debug, PartialEq)]
pub(super) struct Head {
    pub status: u16,
    lines: Vec<u8>,
    framing: Framing,
    keeps_alive: bool,
}

impl Head {
    /// The first head that is not interim.
    pub async fn read(stream: &mut Stream, inbox: &mut Inbox<'_>) -> Result<Self, UpstreamError> {
        let (mut interim, mut has_begun) = (0, false);
        loop {
            if let Some((head, length)) = Self::parse(inbox.bytes())? {
                inbox.consume(length);
                match head.status {
                    101 => {
                        return Err(broken("it switched protocols, which a proxy cannot follow"));
                    }
                    200.. => return Ok(head),
                    _ if interim == MAX_INTERIM_RESPONSES => {
                        return Err(broken("it sends only 1xx responses"));
                    }
                    _ => interim += 1,
                }
            } else if has_begun {
                read_more(stream, inbox).await?;
            } else if inbox.fill(stream, None).await? {
                has_begun = true;
            } else {
                return Err(UpstreamError::Unreachable(io::ErrorKind::ConnectionReset.into()));
            }
        }
    }

    /// The head and its length, or `None` while it is incomplete.
    fn parse(input: &[u8]) -> Result<Option<(Self, usize)>, UpstreamError> {
        if input.is_empty() {
            return Ok(None);
        }
        let window = &input[..input.len().min(MAX_HEAD_BYTES)];
        let mut slots = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut parsed = httparse::Response::new(&mut []);
        let strict = httparse::ParserConfig::default();
        let length =
            match strict.parse_response_with_uninit_headers(&mut parsed, window, &mut slots) {
                Ok(httparse::Status::Complete(length)) => length,
                Ok(httparse::Status::Partial) if window.len() < MAX_HEAD_BYTES => return Ok(None),
                Ok(httparse::Status::Partial) => {
                    return Err(broken(format!("its head is over {MAX_HEAD_BYTES} bytes")));
                }
                Err(error) => return Err(broken(format!("it is not HTTP/1 ({error})"))),
            };
        let status = parsed
            .code
            .filter(|code| *code >= 100)
            .ok_or_else(|| broken("its status is below 100"))?;
        let (mut declared, mut is_chunked) = (None, false);
        let (mut persists, mut closes) = (parsed.version == Some(1), false);
        for &httparse::Header { name, value } in &*parsed.headers {
            if name.eq_ignore_ascii_case("content-length") {
                let length =
                    parse_length(value).filter(|it| declared.is_none_or(|first| first == *it));
                declared =
                    Some(length.ok_or_else(|| broken("its Content-Length is not one number"))?);
            } else if name.eq_ignore_ascii_case("transfer-encoding") {
                if !value.eq_ignore_ascii_case(b"chunked") {
                    return Err(broken("its Transfer-Encoding is not `chunked`"));
                }
                is_chunked = true;
            } else if name.eq_ignore_ascii_case("connection") {
                closes |= lists_token(value, "close");
                persists |= lists_token(value, "keep-alive");
            }
        }
        let framing = match declared {
            _ if is_chunked => Framing::Chunked,
            Some(length) => Framing::Length(length),
            None => Framing::UntilClose,
        };
        let keeps_alive = persists && !closes && !(is_chunked && declared.is_some());
        let lines = input[..length].trim_ascii_start().to_vec();
        Ok(Some((Self { status, lines, framing, keeps_alive }, length)))
    }
}

/// Reads on in an answer that has begun, so that no failure looks like a request never received.
async fn read_more(stream: &mut Stream, inbox: &mut Inbox<'_>) -> Result<(), UpstreamError> {
    match inbox.fill(stream, None).await {
        Ok(true) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => Err(UpstreamError::TimedOut),
        Ok(false) | Err(_) => Err(broken("the connection ended in the middle of it")),
    }
}

impl Upstreams {
    /// The answer, and whether the connection can carry another.
    pub(super) async fn receive(
        &self,
        stream: &mut Stream,
        is_head: bool,
    ) -> Result<(Fetched, bool), UpstreamError> {
        let mut inbox = Inbox::new(&self.buffers);
        let Head { status, lines, mut framing, mut keeps_alive } =
            Head::read(stream, &mut inbox).await?;
        if is_head || matches!(status, 204 | 304) {
            // Some servers send the body that they announce here, and it must not reach the next caller.
            keeps_alive &= matches!(framing, Framing::Length(0) | Framing::UntilClose) && !is_head;
            framing = Framing::Length(0);
        }
        let limit = self.outside.settings.max_body_bytes;
        let announced = if let Framing::Length(length) = framing { length } else { 0 };
        if announced > limit as u64 {
            return Err(UpstreamError::TooLarge(limit));
        }
        let mut body = Vec::with_capacity(IO_BUFFER_BYTES.min(announced as usize));
        let (mut chunks, mut reservation) = (Dechunker::default(), self.buffers.reservation());
        loop {
            let used = match framing {
                Framing::Chunked => chunks.feed(inbox.bytes(), &mut body).map_err(broken)?,
                Framing::Length(_) | Framing::UntilClose => {
                    let wanted = if framing == Framing::UntilClose {
                        usize::MAX
                    } else {
                        announced as usize - body.len()
                    };
                    let data = &inbox.bytes()[..wanted.min(inbox.bytes().len())];
                    body.extend_from_slice(data);
                    data.len()
                }
            };
            inbox.consume(used);
            if body.len() > limit {
                return Err(UpstreamError::TooLarge(limit));
            } else if !reservation.hold(body.len()) {
                return Err(UpstreamError::Overloaded(
                    "too many large answers are arriving at once; raise --body-memory-budget",
                ));
            }
            match framing {
                Framing::Length(length) if body.len() as u64 == length => break,
                Framing::Chunked if chunks.is_done() => break,
                Framing::UntilClose => match inbox.fill(stream, None).await {
                    Ok(true) => {}
                    Ok(false) => break,
                    // Many servers close without TLS's goodbye.
                    Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                    Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                        return Err(error.into());
                    }
                    Err(error) => return Err(broken(error)),
                },
                _ => read_more(stream, &mut inbox).await?,
            }
        }
        keeps_alive &= framing != Framing::UntilClose && inbox.bytes().is_empty();
        Ok((Fetched { status, head: lines, body: body.into() }, keeps_alive))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_is_incomplete_at_every_byte_before_its_end() {
        let text = b"HTTP/1.0 201 Made\r\nConnection: Keep-Alive\r\nContent-Length: 2\r\n\r\n";
        for end in 0..text.len() {
            assert!(Head::parse(&text[..end]).unwrap().is_none(), "{end}");
        }
        let whole = Head {
            status: 201,
            lines: text.to_vec(),
            framing: Framing::Length(2),
            keeps_alive: true,
        };
        assert_eq!(Head::parse(text).unwrap(), Some((whole, text.len())));
    }

    #[test]
    fn doubtful_framing_is_refused_or_ends_the_connection() {
        let parse =
            |headers: &str| Head::parse(format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n").as_bytes());
        for headers in [
            "Content-Length: 1\r\nContent-Length: 2",
            "Content-Length: -1",
            "Transfer-Encoding: gzip",
            "A : b",
        ] {
            assert!(parse(headers).is_err(), "{headers}");
        }
        let (both, _) = parse("Content-Length: 1\r\nTransfer-Encoding: chunked").unwrap().unwrap();
        assert_eq!((both.framing, both.keeps_alive), (Framing::Chunked, false));
    }
}
