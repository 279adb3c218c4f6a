//! A request on its way to an upstream.

use super::Endpoint;
use super::gateways::Gateway;
use crate::model::headers::push_header;
use crate::model::{Header, Headers};

/// The caller has checked that no part of the head holds a line break. Framing is the client's.
#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    pub method: &'a str,
    /// The path and query.
    pub target: &'a str,
    /// Another client's headers. `Host`, and those about that client's connection, are left out.
    pub passed_on: Headers<'a>,
    /// These replace passed-on headers of the same name, and may name the `Host`.
    pub headers: Headers<'a>,
    pub body: &'a [u8],
}

impl Outgoing<'_> {
    /// Whether the upstream may get it twice. `PUT` and `DELETE` should bear that too, but a mock
    /// is no place to find out.
    pub(super) fn is_repeatable(&self) -> bool {
        matches!(self.method, "GET" | "HEAD" | "OPTIONS" | "TRACE")
    }

    /// `gateway` is the forward proxy that will read it, if any.
    pub(super) fn write_head(&self, to: &Endpoint, gateway: Option<&Gateway>, head: &mut Vec<u8>) {
        head.extend_from_slice(self.method.as_bytes());
        head.push(b' ');
        if gateway.is_some() {
            head.extend_from_slice(b"http://");
            head.extend_from_slice(to.authority.as_bytes());
        }
        head.extend_from_slice(self.target.as_bytes());
        head.extend_from_slice(b" HTTP/1.1\r\n");
        if self.headers.get("host").is_none() {
            push_header(head, "host", &to.authority);
        }
        if let Some(credentials) = gateway.and_then(|gateway| gateway.credentials.as_ref()) {
            push_header(head, "Proxy-Authorization", credentials);
        }

        let is_replaced = |passed: &Header<'_>| {
            !self.headers.0.is_empty()
                && self.headers.iter().any(|own| own.name.eq_ignore_ascii_case(passed.name))
        };
        let passed_on = self.passed_on.iter().filter(|it| !stays_behind(it) && !is_replaced(it));
        let has_body = !self.body.is_empty() || matches!(self.method, "POST" | "PUT" | "PATCH");
        let mut length_name = has_body.then_some(&b"Content-Length"[..]);
        for header in passed_on.chain(self.headers.iter()) {
            if header.is("content-length") {
                length_name = Some(header.name);
            } else if !header.is("transfer-encoding") {
                push_header(head, header.name, header.value);
            }
        }
        if let Some(name) = length_name {
            push_header(head, name, itoa::Buffer::new().format(self.body.len()));
        }
        head.extend_from_slice(b"\r\n");
    }
}

/// A client's `Connection: close` would end a pooled connection, and come back to be recorded.
fn stays_behind(header: &Header<'_>) -> bool {
    ["host", "expect", "upgrade", "http2-settings", "proxy-connection"]
        .iter()
        .any(|name| header.is(name))
        || header.is("connection") && !header.value.eq_ignore_ascii_case(b"keep-alive")
}
