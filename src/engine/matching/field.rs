//! The top-level fields of a request.

use super::Tested;
use super::actual::{Actual, Text, Visit};
use super::pairs::Pairs;
use super::probe::Probe;
use crate::model::{Protocol, Request};
use crate::select::case;

#[derive(Clone, Debug, Hash)]
pub(super) enum Field {
    Method,
    Path,
    Query,
    Headers,
    Form,
    Ip,
    RequestFrom,
    /// An HTTP body, or tcp data in text mode.
    Body,
    /// tcp data in binary mode.
    Bytes,
    /// Any other field of a tcp or smtp request. An HTTP request has none.
    Other {
        name: Box<str>,
        fold: bool,
    },
}

impl Field {
    pub(super) fn named(name: &str, protocol: Protocol, fold: bool) -> Self {
        let name = if fold { case::lower(name) } else { name.into() };
        match (protocol, &*name) {
            (Protocol::Tcp { binary: true }, "data") => Self::Bytes,
            (Protocol::Tcp { binary: false }, "data")
            | (Protocol::Http | Protocol::Https, "body") => Self::Body,
            (Protocol::Tcp { .. } | Protocol::Smtp, _) => Self::Other { name: name.into(), fold },
            (_, "method") => Self::Method,
            (_, "path") => Self::Path,
            (_, "query") => Self::Query,
            (_, "headers") => Self::Headers,
            (_, "form") => Self::Form,
            (_, "ip") => Self::Ip,
            (_, "requestFrom") => Self::RequestFrom,
            (_, "requestfrom") if fold => Self::RequestFrom,
            _ => Self::Other { name: name.into(), fold },
        }
    }

    /// Whether reading it takes time that grows with the body.
    pub(super) fn is_costly(&self) -> bool {
        matches!(self, Self::Body | Self::Bytes | Self::Form)
    }

    #[inline]
    pub(super) fn read(&self, probe: &Probe<'_>, visit: &mut Visit<'_>) -> Tested {
        let made;
        visit(match (self, probe.request()) {
            (Self::Body, _) => Actual::Sent(Text::from(probe.body())),
            (Self::Bytes, _) => Actual::sent(probe.bytes()),
            (Self::Method, Request::Http(request)) => Actual::sent(&request.method),
            (Self::Path, Request::Http(request)) => Actual::sent(probe.path(request)),
            (Self::Query, Request::Http(request)) => {
                Actual::Pairs(Pairs::Encoded(request.split_target().1.as_bytes()))
            }
            (Self::Headers, Request::Http(_)) => Actual::Pairs(Pairs::Headers(probe)),
            (Self::Form, Request::Http(request)) if request.form().is_some() => {
                Actual::Pairs(Pairs::Encoded(&request.body))
            }
            (Self::Ip, Request::Http(request)) => {
                made = request.peer.ip().to_string();
                Actual::sent(&made)
            }
            (Self::RequestFrom, Request::Http(request)) => {
                made = request.request_from();
                Actual::sent(&made)
            }
            (Self::Other { name, .. }, Request::Http(request)) if **name == *"_undecoded" => {
                made = request.undecoded();
                Actual::sent(&made)
            }
            (Self::Other { name, fold }, Request::Fields(fields)) => {
                Actual::member_of(fields.including(name), name, *fold)
            }
            _ => Actual::Absent,
        })
    }
}
