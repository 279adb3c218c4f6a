//! What goes back to a client, in a form that every protocol can write without further work.

use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;

use super::headers::{Headers, lists_token, push_header};
use super::{Dialect, Problem};
use crate::limits::MIRRORED_BODY_BYTES;

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Http(HttpResponse),
    /// Bytes for a tcp client. Nothing is written when they are empty.
    Data(Bytes),
    Fault(ConnectionFault),
}

/// A way of breaking the connection in place of answering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConnectionFault {
    Reset,
    Empty,
    RandomData,
    MalformedChunk,
}

/// How a slow body leaves: each piece is the next `bytes` of it, sent `after` the one before.
#[derive(Clone, Debug, PartialEq)]
pub enum Pacing {
    /// An even flow, under a `Content-Length`.
    Bandwidth { bytes_per_second: u64 },
    /// One HTTP chunk for each piece.
    Pieces(Vec<Piece>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub bytes: usize,
    pub after: Duration,
}

/// Room for the writer to keep a large body in a form that is cheaper to send.
#[derive(Debug, Default)]
pub struct Mirror {
    pub sends: AtomicU64,
    /// With the share of the writer's allowance that it takes.
    pub file: OnceLock<(OwnedFd, Arc<()>)>,
}

/// It holds nothing that the body does not.
impl PartialEq for Mirror {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A response whose head is already serialised. The writer adds only what differs between
/// requests: `Date`, and `Connection` where the client's version or wishes need it.
#[derive(Clone, Debug, PartialEq)]
pub struct HttpResponse {
    status: u16,
    /// The HTTP/1.1 status line and the header lines.
    head: Vec<u8>,
    body: Bytes,
    mirror: Option<Arc<Mirror>>,
    pacing: Option<Box<Pacing>>,
    has_date: bool,
    has_connection: bool,
    closes: bool,
}

impl HttpResponse {
    /// `headers` are valid lines. Framing is ours: a `Content-Length` among them gets the true
    /// length and a `Transfer-Encoding` is dropped.
    pub fn new(status: u16, headers: Headers<'_>, body: impl Into<Bytes>) -> Self {
        Self::paced(status, headers, body, None)
    }

    pub fn paced(
        status: u16,
        headers: Headers<'_>,
        body: impl Into<Bytes>,
        pacing: Option<Pacing>,
    ) -> Self {
        let bodiless = matches!(status, 100..=199 | 204 | 304);
        let body = if bodiless { Bytes::new() } else { body.into() };
        let pacing = pacing.filter(|_| !bodiless).map(Box::new);
        let mut needs_length = !bodiless && !matches!(pacing.as_deref(), Some(Pacing::Pieces(_)));
        let mut digits = itoa::Buffer::new();

        let mut head = Vec::with_capacity(headers.0.len() + 64);
        head.extend_from_slice(b"HTTP/1.1 ");
        head.extend_from_slice(digits.format(status).as_bytes());
        head.push(b' ');
        let known =
            http::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
        head.extend_from_slice(known.unwrap_or("unknown").as_bytes());
        head.extend_from_slice(b"\r\n");

        let length = digits.format(body.len());
        let (mut has_date, mut has_connection, mut closes) = (false, false, false);
        for header in headers.iter() {
            if header.is("content-length") {
                if std::mem::take(&mut needs_length) {
                    push_header(&mut head, header.name, length);
                }
            } else if !header.is("transfer-encoding") {
                has_date |= header.is("date");
                has_connection |= header.is("connection");
                closes |= header.is("connection") && lists_token(header.value, "close");
                push_header(&mut head, header.name, header.value);
            }
        }
        if needs_length {
            push_header(&mut head, "Content-Length", length);
        }
        let mirror = MIRRORED_BODY_BYTES.contains(&body.len()).then(Arc::default);
        Self { status, head, body, mirror, pacing, has_date, has_connection, closes }
    }

    /// The answer to a `HEAD`, whose `Content-Length` describes a body that is not at hand.
    pub fn head_only(status: u16, headers: Headers<'_>) -> Self {
        let mut response = Self::new(status, headers, Bytes::new());
        let lines = response.headers().filtered(|header| !header.is("content-length"));
        response.head.truncate(response.head.len() - response.headers().0.len());
        response.head.extend_from_slice(&lines);
        if let Some(length) = headers.get("content-length") {
            push_header(&mut response.head, "Content-Length", length);
        }
        response
    }

    /// The error envelope as JSON.
    pub fn problem(status: u16, problem: &Problem, dialect: Dialect) -> Self {
        let body = problem.to_json(dialect).to_string();
        Self::new(status, Headers(b"content-type: application/json\r\n"), body)
    }

    /// Adds a header that has no bearing on framing. Neither part may hold a line break.
    pub fn with_header(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        push_header(&mut self.head, name, value);
        self
    }

    pub fn status(&self) -> u16 {
        self.status
    }

    pub fn head(&self) -> &[u8] {
        &self.head
    }

    pub fn headers(&self) -> Headers<'_> {
        let status_line = memchr::memchr(b'\n', &self.head).map_or(0, |end| end + 1);
        Headers(&self.head[status_line..])
    }

    pub fn body(&self) -> &Bytes {
        &self.body
    }

    pub fn mirror(&self) -> Option<&Arc<Mirror>> {
        self.mirror.as_ref()
    }

    pub fn pacing(&self) -> Option<&Pacing> {
        self.pacing.as_deref()
    }

    pub fn has_date(&self) -> bool {
        self.has_date
    }

    pub fn has_connection(&self) -> bool {
        self.has_connection
    }

    /// Whether the response says `Connection: close`.
    pub fn closes(&self) -> bool {
        self.closes
    }
}
