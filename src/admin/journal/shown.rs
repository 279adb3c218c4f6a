//! One recorded request as the API shows it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::ser::Error;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::engine::journal::{Entry, Outcome};
use crate::model::to_object;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Detail {
    /// Mountebank's recorded request.
    Request,
    /// With how it was answered, and a body that is not text in base64.
    WithOutcome,
}

pub(super) fn show(entry: &Entry<'_>, detail: Detail) -> Compact {
    let recorded = entry.recorded();
    if detail == Detail::Request {
        return Compact::of(&recorded);
    }
    let binary = recorded.request.http().filter(|http| str::from_utf8(&http.body).is_err());
    let Some(http) = binary else {
        return Compact::of(&WithOutcome::new(recorded, entry.outcome()));
    };
    let mut shown = to_object(&recorded);
    shown.insert("body".into(), BASE64_STANDARD.encode(&http.body).into());
    shown.insert("_mode".into(), "binary".into());
    Compact::of(&WithOutcome::new(shown, entry.outcome()))
}

/// Compact JSON text, to be spliced into a reply. Members send it to each other as the value that
/// it spells. A `RawValue` would do, but is parsed when it is made, to check it.
#[derive(Deserialize)]
#[serde(from = "Box<RawValue>")]
pub(in crate::admin) struct Compact(String);

impl Compact {
    pub(super) fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_string(value).expect("a JSON value serialises"))
    }

    pub(in crate::admin) fn get(&self) -> &str {
        &self.0
    }
}

impl From<Box<RawValue>> for Compact {
    fn from(received: Box<RawValue>) -> Self {
        Self(Box::<str>::from(received).into())
    }
}

impl Serialize for Compact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value: &RawValue = serde_json::from_str(&self.0).map_err(S::Error::custom)?;
        value.serialize(serializer)
    }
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
