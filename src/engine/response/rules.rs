//! What an imposter's own fields say about all of its responses.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::Response;
use super::written::Written;
use crate::model::headers::push_header;
use crate::model::json::{is_empty_list, truthy};
use crate::model::{Dialect, Headers, HttpResponse, Problem, Protocol, Reply, Request, Settings};

pub struct ResponseRules {
    pub(super) rules: Arc<Rules>,
    pub(super) settings: Settings,
    miss: Response,
}

#[derive(Clone)]
pub(super) struct Rules {
    pub protocol: Protocol,
    pub dialect: Dialect,
    /// The `defaultResponse`, or null.
    pub defaults: Value,
    pub allows_cors: bool,
    pub strictness: Strictness,
    /// A template or state op that fails then fails its request.
    pub debug: bool,
}

/// What a failing `decorate`, `shellTransform` or base64 body does to its request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    /// Behaviors fail it with their own error, and base64 is decoded as far as it goes.
    Mountebank,
    /// It fails as a `behavior error`.
    Strict,
    /// The step is skipped, and a marker header says so.
    Lenient,
}

impl ResponseRules {
    pub fn compile(
        imposter_fields: &Value,
        protocol: Protocol,
        settings: &Settings,
    ) -> Result<Self, Problem> {
        let fields = Written::root(imposter_fields);
        let defaults = match fields.get("defaultResponse").filter(|it| !is_empty_list(it.value)) {
            Some(written) if !written.value.is_object() => return Err(written.must_be("an object")),
            written => written.map_or(Value::Null, |written| written.value.clone()),
        };
        let strictness = match fields.flag("strictBehaviors")? {
            _ if settings.strict_behaviors => Strictness::Strict,
            Some(true) => Strictness::Strict,
            None if !settings.dialect.markers => Strictness::Mountebank,
            Some(false) | None => Strictness::Lenient,
        };
        let rules = Arc::new(Rules {
            protocol,
            dialect: settings.dialect,
            defaults,
            allows_cors: truthy(imposter_fields, "allowCORS").is_some(),
            strictness,
            debug: settings.debug,
        });
        let miss = match fields.get("defaultForward") {
            Some(address) => Response::forwarding(&address, &rules, settings)?,
            None => Response::unmatched(&rules),
        };
        Ok(Self { rules, settings: settings.clone(), miss })
    }

    /// What answers when no stub matches.
    pub fn miss(&self) -> &Response {
        &self.miss
    }
}

/// Each header of a preflight, and the one that grants what it asks.
const PREFLIGHT: [(&str, &str); 3] = [
    ("origin", "Access-Control-Allow-Origin"),
    ("access-control-request-method", "Access-Control-Allow-Methods"),
    ("access-control-request-headers", "Access-Control-Allow-Headers"),
];

impl Rules {
    pub(super) fn without_defaults(&self) -> Self {
        Self { defaults: Value::Null, ..*self }
    }

    /// The line for one of Rift's markers, in the dialect that sends them.
    pub(super) fn marker(&self, name: &str) -> Vec<u8> {
        let mut line = Vec::new();
        if self.dialect.markers {
            push_header(&mut line, name, "true");
        }
        line
    }

    /// The reply, granting whatever the request asks for if it is a CORS preflight.
    #[inline]
    pub(super) fn allow_cors<'a>(
        &self,
        reply: Cow<'a, Reply>,
        request: &Request,
    ) -> Cow<'a, Reply> {
        if !self.allows_cors {
            return reply;
        }
        grant_preflight(&reply, request).map_or(reply, |granted| Cow::Owned(Reply::Http(granted)))
    }
}

fn grant_preflight(reply: &Reply, request: &Request) -> Option<HttpResponse> {
    let asked = request.http().filter(|request| request.method == "OPTIONS")?.headers();
    let Reply::Http(response) = reply else { return None };
    let is_grant = |name: &str| PREFLIGHT.iter().any(|(_, it)| it.eq_ignore_ascii_case(name));
    let mut headers = response.headers().filtered(|header| !is_grant(&header.name_text()));
    for (question, grant) in PREFLIGHT {
        push_header(&mut headers, grant, asked.get(question).filter(|value| !value.is_empty())?);
    }
    let (body, pacing) = (response.body().clone(), response.pacing().cloned());
    Some(HttpResponse::paced(response.status(), Headers(&headers), body, pacing))
}
