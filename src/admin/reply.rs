//! The shapes of admin replies.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde::Serialize;
use serde_json::Value;

use crate::codec::pretty;
use crate::model::{Dialect, Problem};

pub type Answer = Result<Response, Problem>;

/// A 200 with `value` as its body.
pub fn ok(value: &impl Serialize) -> Response {
    with_body(to_body(value))
}

/// A 200 whose body is already rendered as compact JSON.
pub(super) fn from_compact(json: &[u8]) -> Response {
    with_body(pretty::indent(json, 2).into())
}

pub fn with_status(status: StatusCode, mut response: Response) -> Response {
    *response.status_mut() = status;
    response
}

/// Says that the reply lacks the part of a member that did not answer.
pub fn mark_partial(response: &mut Response, partial: bool) {
    if partial {
        set_header(response, "rift-cluster-partial", "true");
    }
}

/// What a header cannot carry is percent-encoded.
pub fn set_header(response: &mut Response, name: &'static str, value: impl std::fmt::Display) {
    let encoded = utf8_percent_encode(&value.to_string(), CONTROLS).to_string();
    let value = HeaderValue::try_from(encoded).expect("printable ASCII is a valid header value");
    response.headers_mut().insert(name, value);
}

const JSON: HeaderValue = HeaderValue::from_static("application/json; charset=utf-8");

fn with_body(json: Body) -> Response {
    let mut response = Response::new(json);
    response.headers_mut().insert(CONTENT_TYPE, JSON);
    response
}

fn to_body(value: &impl Serialize) -> Body {
    serde_json::to_vec_pretty(value).expect("admin replies have text keys").into()
}

/// The body depends on the dialect, so the problem travels with the response until
/// [`render_problem`] writes it.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status()).unwrap_or_default();
        let mut response = with_status(status, with_body(Body::empty()));
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response.extensions_mut().insert(self);
        response
    }
}

pub(super) fn render_problem(response: &mut Response, dialect: Dialect) {
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        let mut errors = problem.to_json(dialect);
        hide_secrets(&mut errors);
        *response.body_mut() = to_body(&errors);
        // Errors in Mountebank's words have no room for it in the body.
        if !problem.path.is_empty() {
            set_header(response, "fissure-error-place", &problem.path);
        }
        response.headers_mut().remove(http::header::CONTENT_LENGTH);
    }
}

/// An error quotes what was sent, and clients write errors to their logs.
fn hide_secrets(value: &mut Value) {
    const PEM_LABEL: &str = "PRIVATE KEY-----";
    match value {
        Value::String(text) if text.contains(PEM_LABEL) => {
            // The label opens and closes each key, so every other piece is a key's content.
            let shown = ["", "(hidden)-----END "].into_iter().cycle();
            let pieces = text.split(PEM_LABEL).zip(shown);
            let pieces = pieces.map(|(piece, mask)| if mask.is_empty() { piece } else { mask });
            *text = pieces.collect::<Vec<_>>().join(PEM_LABEL);
        }
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(members) => {
            members.values_mut().for_each(hide_secrets);
            members.entry("passphrase").and_modify(|passphrase| *passphrase = "(hidden)".into());
        }
        _ => {}
    }
}
