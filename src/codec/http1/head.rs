//! A request's head: its parts, and how its body is framed (RFC 9112).

use std::mem::MaybeUninit;
use std::net::SocketAddr;

use super::Refusal;
use crate::limits::{MAX_HEAD_BYTES, MAX_HEADERS};
use crate::model::HttpRequest;
use crate::model::headers::{lists_token, push_header};

/// What the writer of a response must know of its request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exchange {
    pub is_head: bool,
    pub is_http_10: bool,
    pub keep_alive: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Head<'a> {
    method: &'a str,
    target: &'a str,
    header_block: &'a [u8],
    pub length: usize,
    pub exchange: Exchange,
    /// Absent for a chunked body.
    pub body_length: Option<u64>,
    pub expects_continue: bool,
    pub has_content_encoding: bool,
}

impl<'a> Head<'a> {
    /// `None` while the head is incomplete.
    #[inline]
    pub fn parse(input: &'a [u8]) -> Result<Option<Self>, Refusal> {
        let window = &input[..input.len().min(MAX_HEAD_BYTES)];
        let mut lines = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut []);
        let length = match parsed.parse_with_uninit_headers(window, &mut lines) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) if window.len() < MAX_HEAD_BYTES => return Ok(None),
            Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                return Err(Refusal::HeadTooLarge);
            }
            Err(error) => return Err(Refusal::Syntax(error)),
        };
        let (method, target) = (parsed.method.unwrap_or_default(), parsed.path.unwrap_or_default());
        let blank_line = if input[..length].ends_with(b"\r\n") { 2 } else { 1 };
        let headers_end = length - blank_line;
        let offset =
            |first: &httparse::Header<'_>| first.name.as_ptr().addr() - input.as_ptr().addr();
        let is_http_10 = parsed.version == Some(0);
        let mut head = Self {
            method,
            target,
            header_block: &input[parsed.headers.first().map_or(headers_end, offset)..headers_end],
            length,
            exchange: Exchange { is_head: method == "HEAD", is_http_10, keep_alive: !is_http_10 },
            body_length: Some(0),
            expects_continue: false,
            has_content_encoding: false,
        };
        if method == "CONNECT" {
            return Err(Refusal::Tunnel);
        }
        if !(target.starts_with('/')
            || (target == "*" && method == "OPTIONS")
            || target.contains("://"))
        {
            return Err(Refusal::Malformed("the request target must be a path or an absolute URL"));
        }
        head.read_headers(parsed.headers)?;
        Ok(Some(head))
    }

    fn read_headers(&mut self, headers: &[httparse::Header<'_>]) -> Result<(), Refusal> {
        let (mut hosts, mut declared, mut chunked, mut close) = (0, None, false, false);
        for &httparse::Header { name, value } in headers {
            let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
            match name.len() {
                4 if is("host") => hosts += 1,
                6 if is("expect") && !self.exchange.is_http_10 => {
                    if !value.eq_ignore_ascii_case(b"100-continue") {
                        return Err(Refusal::Expectation);
                    }
                    self.expects_continue = true;
                }
                10 if is("connection") => {
                    close |= lists_token(value, "close");
                    self.exchange.keep_alive |=
                        self.exchange.is_http_10 && lists_token(value, "keep-alive");
                }
                14 if is("content-length") => {
                    let length = parse_length(value)
                        .ok_or(Refusal::Malformed("Content-Length must be digits"))?;
                    if declared.replace(length).is_some() {
                        return Err(Refusal::Malformed("send Content-Length once"));
                    }
                }
                16 if is("content-encoding") => self.has_content_encoding = true,
                17 if is("transfer-encoding") => {
                    if chunked || !value.eq_ignore_ascii_case(b"chunked") {
                        return Err(Refusal::Malformed(
                            "the only Transfer-Encoding accepted is one `chunked`",
                        ));
                    }
                    chunked = true;
                }
                _ => {}
            }
        }
        if hosts > 1 || (hosts == 0 && !self.exchange.is_http_10) {
            return Err(Refusal::Malformed("send exactly one Host header"));
        }
        if chunked && (declared.is_some() || self.exchange.is_http_10) {
            return Err(Refusal::Malformed(
                "Transfer-Encoding needs HTTP/1.1 and no Content-Length",
            ));
        }
        self.exchange.keep_alive &= !close;
        self.body_length = (!chunked).then_some(declared.unwrap_or(0));
        Ok(())
    }

    /// The request, without its body.
    #[inline]
    pub fn request(&self, peer: SocketAddr) -> HttpRequest<'a> {
        let mut request = HttpRequest::new(self.method, self.target);
        request.header_block = self.header_block.into();
        request.peer = peer;
        if !request.target.starts_with('/') {
            cut_to_path(&mut request);
        }
        request
    }
}

/// A decimal length with no sign, list or space.
pub fn parse_length(value: &[u8]) -> Option<u64> {
    let digit = |byte: &u8| byte.is_ascii_digit().then(|| u64::from(byte - b'0'));
    let first = digit(value.first()?)?;
    value[1..]
        .iter()
        .try_fold(first, |length, byte| length.checked_mul(10)?.checked_add(digit(byte)?))
}

/// Cuts an absolute URL down to its path and query. Its authority stands in for a missing `Host`.
#[cold]
fn cut_to_path(request: &mut HttpRequest<'_>) {
    let rest = request.target.split_once("://").map_or("", |(_, rest)| rest);
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let path = if rest.is_empty() {
        "/*".to_owned()
    } else {
        format!("/{}", path.strip_prefix('/').unwrap_or(path))
    };
    if request.headers().get("host").is_none() {
        push_header(request.header_block.to_mut(), "Host", authority);
    }
    request.target = path.into();
}
