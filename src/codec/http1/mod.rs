//! HTTP/1.1 and 1.0 messages, from and to bytes.

mod head;

use std::net::SocketAddr;

use self::head::Head;
pub use self::head::{Exchange, parse_length};
use super::chunked::{ChunkError, Dechunker};
use super::inflate::{InflatesTooLarge, inflate_body};
use crate::limits::{MAX_HEAD_BYTES, MAX_HEADERS};
use crate::model::{Dialect, HttpRequest, HttpResponse, Pacing, Problem, ProblemKind};

/// Why a request cannot be served. Over HTTP/1 its connection ends with the answer.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("malformed HTTP request: {0}")]
    Syntax(httparse::Error),
    #[error("malformed HTTP request: {0}")]
    Malformed(&'static str),
    #[error("malformed HTTP request: {0}")]
    Chunk(#[from] ChunkError),
    #[error("a request head may have {MAX_HEAD_BYTES} bytes and {MAX_HEADERS} headers at most")]
    HeadTooLarge,
    #[error("the request body is over the limit of {0} bytes, which --max-body-size sets")]
    BodyTooLarge(usize),
    #[error("the request body inflates to more than {} bytes; send it uncompressed", .0.limit)]
    Inflation(InflatesTooLarge),
    #[error("too many large bodies are arriving at once; retry, or raise --body-memory-budget")]
    BodyBudget,
    #[error("the only expectation understood is `100-continue`")]
    Expectation,
    #[error("CONNECT tunnels are not supported; send requests to the imposter directly")]
    Tunnel,
    #[error("the request did not arrive within --header-timeout")]
    TooSlow,
}

impl Refusal {
    pub fn response(&self, dialect: Dialect) -> HttpResponse {
        let (status, kind) = match self {
            Self::Syntax(_) | Self::Malformed(_) | Self::Chunk(_) => (400, ProblemKind::BadData),
            Self::HeadTooLarge => (431, ProblemKind::TooLarge),
            Self::BodyTooLarge(_) | Self::Inflation(_) => (413, ProblemKind::TooLarge),
            Self::BodyBudget => (503, ProblemKind::Unavailable),
            Self::Expectation => (417, ProblemKind::BadData),
            Self::Tunnel => (501, ProblemKind::BadData),
            Self::TooSlow => (408, ProblemKind::Timeout),
        };
        let response =
            HttpResponse::problem(status, &Problem::new(kind, self.to_string()), dialect);
        if status == 503 { response.with_header("Retry-After", "1") } else { response }
    }
}

#[derive(Debug)]
pub enum Decoded<'a> {
    Request(HttpRequest<'a>, Exchange),
    /// The client is waiting to be told to send its body.
    WantsContinue,
    Incomplete,
}

enum Progress {
    /// The first bytes hold no complete head.
    Head {
        searched: usize,
    },
    /// The head stays in the input until the body has joined it there, and is then read again.
    SizedBody {
        needed: usize,
    },
    ChunkedBody(Box<ChunkedRequest>),
}

struct ChunkedRequest {
    request: HttpRequest<'static>,
    exchange: Exchange,
    dechunker: Dechunker,
}

/// Cuts one connection's bytes into requests.
pub struct RequestDecoder {
    peer: SocketAddr,
    max_body_bytes: usize,
    progress: Progress,
}

impl RequestDecoder {
    pub fn new(peer: SocketAddr, max_body_bytes: usize) -> Self {
        Self { peer, max_body_bytes, progress: Progress::Head { searched: 0 } }
    }

    /// Whether a head has been read and its body has not.
    pub fn in_body(&self) -> bool {
        !matches!(self.progress, Progress::Head { .. })
    }

    /// How much input the request under way needs in all, if that is known.
    pub fn bytes_needed(&self) -> Option<usize> {
        if let Progress::SizedBody { needed } = self.progress { Some(needed) } else { None }
    }

    /// How much of a chunked body is held here.
    pub fn bytes_held(&self) -> usize {
        let Progress::ChunkedBody(chunked) = &self.progress else { return 0 };
        chunked.request.body.len()
    }

    /// Returns how much of `input` is used up, and what it held. The rest must be offered again.
    #[inline]
    pub fn decode<'a>(&mut self, input: &'a [u8]) -> Result<(usize, Decoded<'a>), Refusal> {
        match std::mem::replace(&mut self.progress, Progress::Head { searched: 0 }) {
            Progress::Head { searched } => {
                // Parsing again at every byte of a trickled head would take quadratic time.
                let worth_parsing = searched == 0
                    || input.len() >= MAX_HEAD_BYTES
                    || input[searched..].contains(&b'\n');
                if worth_parsing && let Some(head) = Head::parse(input)? {
                    return self.read_body(head, input);
                }
                self.progress = Progress::Head { searched: input.len() };
                Ok((0, Decoded::Incomplete))
            }
            Progress::SizedBody { needed } if input.len() < needed => {
                self.progress = Progress::SizedBody { needed };
                Ok((0, Decoded::Incomplete))
            }
            Progress::SizedBody { .. } => self.decode(input),
            Progress::ChunkedBody(chunked) => self.read_chunks(chunked, input),
        }
    }

    #[inline]
    fn read_body<'a>(
        &mut self,
        head: Head<'a>,
        input: &'a [u8],
    ) -> Result<(usize, Decoded<'a>), Refusal> {
        let waiting =
            if head.expects_continue { Decoded::WantsContinue } else { Decoded::Incomplete };
        let Some(length) = head.body_length else {
            let request = head.request(self.peer).into_owned();
            let chunked = ChunkedRequest {
                request,
                exchange: head.exchange,
                dechunker: Dechunker::default(),
            };
            let (used, decoded) = self.read_chunks(Box::new(chunked), &input[head.length..])?;
            return Ok((head.length + used, if self.in_body() { waiting } else { decoded }));
        };
        if length > self.max_body_bytes as u64 {
            return Err(Refusal::BodyTooLarge(self.max_body_bytes));
        }
        let end = head.length + length as usize;
        let Some(body) = input.get(head.length..end) else {
            self.progress = Progress::SizedBody { needed: end };
            return Ok((0, waiting));
        };
        let mut request = head.request(self.peer);
        request.body = body.into();
        if head.has_content_encoding {
            inflate_body(&mut request, self.max_body_bytes).map_err(Refusal::Inflation)?;
        }
        Ok((end, Decoded::Request(request, head.exchange)))
    }

    fn read_chunks(
        &mut self,
        mut chunked: Box<ChunkedRequest>,
        input: &[u8],
    ) -> Result<(usize, Decoded<'static>), Refusal> {
        let used = chunked.dechunker.feed(input, chunked.request.body.to_mut())?;
        if chunked.request.body.len() > self.max_body_bytes {
            return Err(Refusal::BodyTooLarge(self.max_body_bytes));
        }
        if !chunked.dechunker.is_done() {
            self.progress = Progress::ChunkedBody(chunked);
            return Ok((used, Decoded::Incomplete));
        }
        inflate_body(&mut chunked.request, self.max_body_bytes).map_err(Refusal::Inflation)?;
        Ok((used, Decoded::Request(chunked.request, chunked.exchange)))
    }
}

pub const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

/// `Date: `, an HTTP date and CRLF.
pub type DateLine = [u8; 37];

/// How a response's body follows its head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Framing {
    pub has_body: bool,
    pub chunked: bool,
    pub closes: bool,
}

/// Appends the whole head of `response`.
#[inline]
pub fn push_head(
    output: &mut Vec<u8>,
    response: &HttpResponse,
    exchange: Exchange,
    date: &DateLine,
) -> Framing {
    let unsized_body = matches!(response.pacing(), Some(Pacing::Pieces(_)));
    let chunked = unsized_body && !exchange.is_http_10;
    // A 1xx is no final answer: closing tells the client that none is coming.
    let closes = !exchange.keep_alive
        || response.closes()
        || unsized_body != chunked
        || response.status() < 200;
    output.extend_from_slice(response.head());
    if !response.has_date() {
        output.extend_from_slice(date);
    }
    if chunked {
        output.extend_from_slice(b"Transfer-Encoding: chunked\r\n");
    }
    if closes && !response.has_connection() {
        output.extend_from_slice(b"Connection: close\r\n");
    } else if exchange.is_http_10 && !response.has_connection() {
        output.extend_from_slice(b"Connection: keep-alive\r\n");
    }
    output.extend_from_slice(b"\r\n");
    Framing { has_body: !exchange.is_head, chunked, closes }
}

#[cfg(test)]
mod tests;
