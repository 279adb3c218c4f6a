//! What a handler gets: the request, and the node that it asks.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams};
use bytes::Bytes;
use http::header::HOST;
use http::request::Parts;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::AdminState;
use crate::cluster::config::no_such_imposter;
use crate::engine::Imposter;
use crate::limits::{ADMIN_BODY_BYTES, MAX_CONFIG_DEPTH};
use crate::model::config::ImposterConfig;
use crate::model::{Problem, ProblemKind};

pub struct AdminRequest {
    pub admin: AdminState,
    pub head: Parts,
    pub body: Bytes,
    params: RawPathParams,
}

impl FromRequest<AdminState> for AdminRequest {
    type Rejection = Problem;

    async fn from_request(
        request: axum::extract::Request,
        admin: &AdminState,
    ) -> Result<Self, Problem> {
        let (mut head, body) = request.into_parts();
        let params = RawPathParams::from_request_parts(&mut head, admin).await;
        let params = params.map_err(|error| Problem::bad_data(error.body_text()))?;
        let body = axum::body::to_bytes(body, ADMIN_BODY_BYTES).await;
        let body = body.map_err(|error| Problem::new(ProblemKind::TooLarge, error.to_string()))?;
        Ok(Self { admin: admin.clone(), head, body, params })
    }
}

impl AdminRequest {
    /// The decoded path parameter; empty if the route has none of that name.
    pub fn param(&self, name: &str) -> &str {
        self.params.iter().find(|(found, _)| *found == name).map_or("", |(_, value)| value)
    }

    /// Every decoded value of a query parameter.
    pub fn queries<'a>(&'a self, name: &'a str) -> impl Iterator<Item = String> + 'a {
        let pairs = form_urlencoded::parse(self.head.uri.query().unwrap_or("").as_bytes());
        pairs.filter(move |(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn query(&self, name: &str) -> Option<String> {
        self.queries(name).next()
    }

    /// A query flag, which is on only when it is `true`.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.query(name).map(|value| value.eq_ignore_ascii_case("true"))
    }

    /// A query parameter that must be a whole number.
    pub fn query_number<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, Problem> {
        let refusal = |_| Problem::bad_data(format!("'{name}' must be a whole number, 0 or more"));
        self.query(name).map(|text| text.parse().map_err(refusal)).transpose()
    }

    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.head.headers.get(name).map(|value| value.as_bytes())
    }

    pub fn json(&self) -> Result<Value, Problem> {
        parse_body(&self.body)
    }

    /// The body as a `T`. A refusal names the member that is wrong.
    pub fn json_as<T: serde::de::DeserializeOwned>(&self) -> Result<T, Problem> {
        let body = self.json()?;
        if !body.is_object() {
            return Err(Problem::bad_data("the body must be a JSON object"));
        }
        serde_path_to_error::deserialize(body).map_err(|error| Problem::bad_data(error.to_string()))
    }

    pub fn port(&self) -> Result<u16, Problem> {
        self.param("port").parse().map_err(|_| no_such_imposter())
    }

    /// The imposter that the path names, as compiled.
    pub fn imposter(&self) -> Result<Arc<Imposter>, Problem> {
        let view = self.admin.control.view();
        view.installed.catalog.imposters.get(&self.port()?).cloned().ok_or_else(no_such_imposter)
    }

    /// The imposter that the path names, as stored.
    pub fn config(&self) -> Result<Arc<ImposterConfig>, Problem> {
        self.admin.control.view().config.imposter(self.port()?).cloned()
    }

    /// What links start with: the address by which the client reached us.
    pub(super) fn base_url(&self) -> String {
        let scheme = if self.admin.settings.admin_tls { "https" } else { "http" };
        match self.head.headers.get(HOST).and_then(|host| host.to_str().ok()) {
            Some(host) => format!("{scheme}://{host}"),
            None => format!("{scheme}://localhost:{}", self.admin.admin_port),
        }
    }
}

/// Any body is JSON, whatever its `Content-Type`, and an empty one is `{}`.
pub(super) fn parse_body(body: &[u8]) -> Result<Value, Problem> {
    if without_bom(body).trim_ascii().is_empty() {
        return Ok(json!({}));
    }
    serde_json::from_slice(without_bom(body)).map_err(|error| {
        if error.to_string().starts_with("recursion limit") {
            return too_deep();
        }
        Problem::new(ProblemKind::InvalidJson, "Unable to parse body as JSON")
            .with("source", String::from_utf8_lossy(body))
    })
}

/// The members of a body, left as text so that a large one never becomes a single tree. A body
/// that is no object has none.
pub(super) fn split_members(body: &[u8]) -> Result<BTreeMap<String, &RawValue>, Problem> {
    serde_json::from_slice(without_bom(body)).or_else(|_| parse_body(body).map(|_| BTreeMap::new()))
}

/// The text of each element, if `array` is one.
pub(super) fn split_items(array: &RawValue) -> Option<impl Iterator<Item = &[u8]>> {
    let items: Vec<&RawValue> = serde_json::from_str(array.get()).ok()?;
    Some(items.into_iter().map(|item| item.get().as_bytes()))
}

/// The member of a body that must be there.
pub(super) fn required<'a>(body: &'a [u8], key: &str) -> Result<&'a RawValue, Problem> {
    let member = split_members(body)?.remove(key);
    member.ok_or_else(|| Problem::bad_data(format!("'{key}' is a required field")))
}

fn without_bom(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

pub(super) fn too_deep() -> Problem {
    Problem::bad_data(format!(
        "JSON may nest {MAX_CONFIG_DEPTH} levels deep; write a deeper response body as a string"
    ))
}

/// Takes a member out of a JSON object. `null` counts as absent.
pub(super) fn take_member(object: &mut Value, key: &str) -> Option<Value> {
    object.get_mut(key).map(Value::take).filter(|member| !member.is_null())
}
