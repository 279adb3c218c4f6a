//! One recorded request as the API shows it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::engine::journal::{Entry, Outcome};
use crate::model::to_object;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Detail {
    /// Mountebank's recorded request.
    Request,
    /// With how it was answered, and a body that is not text in base64.
    WithOutcome,
}

pub(super) fn show(entry: &Entry<'_>, detail: Detail) -> Box<RawValue> {
    let recorded = entry.recorded();
    if detail == Detail::Request {
        return raw(&recorded);
    }
    let binary = recorded.request.http().filter(|http| str::from_utf8(&http.body).is_err());
    let Some(http) = binary else { return raw(&WithOutcome::new(recorded, entry.outcome())) };
    let mut shown = to_object(&recorded);
    shown.insert("body".into(), BASE64_STANDARD.encode(&http.body).into());
    shown.insert("_mode".into(), "binary".into());
    raw(&WithOutcome::new(shown, entry.outcome()))
}

pub(super) fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("a JSON value serialises")
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WithOutcome<R> {
    #[serde(flatten)]
    request: R,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latency_ms: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    match_outcome: Option<MatchOutcome>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MatchOutcome {
    matched: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stub_index: Option<u32>,
}

impl<R> WithOutcome<R> {
    fn new(request: R, Outcome { status, latency_micros, stub }: Outcome) -> Self {
        let is_decided = stub.is_some() || status.is_some();
        Self {
            request,
            status,
            latency_ms: status.map(|_| latency_micros / 1000),
            match_outcome: is_decided
                .then_some(MatchOutcome { matched: stub.is_some(), stub_index: stub }),
        }
    }
}
