//! Imposters and stubs as the state machine stores them: the JSON that was written.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Protocol;

/// The keys of a predicate that compare fields of the request.
pub const COMPARISONS: [&str; 7] =
    ["equals", "deepEquals", "contains", "startsWith", "endsWith", "matches", "exists"];

/// The keys of a response that say where its fields come from. It has at most one.
pub const RESPONSE_TYPES: [&str; 4] = ["is", "proxy", "inject", "fault"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImposterConfig {
    pub port: u16,
    /// The log index that created it. Runtime state is keyed by this, so none returns when a port
    /// is used again.
    pub created: u64,
    /// The log index of its last change.
    pub revision: u64,
    pub enabled: bool,
    /// The imposter's object without `port`, `enabled` and `stubs`. It always has a `protocol`.
    pub fields: Arc<Value>,
    pub stubs: Vec<StubConfig>,
}

impl ImposterConfig {
    pub fn protocol(&self) -> Protocol {
        protocol_of(&self.fields)
    }
}

/// The protocol that normalised imposter fields name.
pub fn protocol_of(fields: &Value) -> Protocol {
    match fields["protocol"].as_str() {
        Some("https") => Protocol::Https,
        Some("tcp") => Protocol::Tcp { binary: fields["mode"] == "binary" },
        Some("smtp") => Protocol::Smtp,
        _ => Protocol::Http,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StubConfig {
    /// Unique within the imposter and equal on every node. The cursor and the hit count follow it.
    /// It outlives a change of `json` made by id or by a proxy's recording.
    pub key: u64,
    /// When it was last written, by the time in the log, in seconds since the Unix epoch.
    pub written_at: u64,
    pub id: Option<Arc<str>>,
    pub space: Option<Arc<str>>,
    /// The normalised stub as compact JSON.
    pub json: Arc<str>,
    /// The [`digest`] of its predicates, by which a recording finds the stub that it belongs to.
    pub predicates_digest: u64,
    /// Whether it uses something that Mountebank lacks, which lets views show Rift's keys.
    pub uses_rift: bool,
    /// The request signature that `proxyOnce` recorded it for. Changing or removing the stub frees
    /// the signature.
    pub recorded_for: Option<u64>,
}

/// A normalised stub on its way into the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewStub {
    pub id: Option<Arc<str>>,
    pub space: Option<Arc<str>>,
    pub json: Arc<str>,
    pub predicates_digest: u64,
    pub uses_rift: bool,
}

impl NewStub {
    pub fn new(normalised: &Value) -> Self {
        let text = |key| normalised.get(key).and_then(Value::as_str).map(Arc::from);
        Self {
            id: text("id"),
            space: text("space"),
            json: serde_json::to_string(normalised).expect("a JSON value serialises").into(),
            predicates_digest: digest(&normalised["predicates"]),
            uses_rift: uses_rift(normalised),
        }
    }

    pub fn stored(&self, key: u64, written_at: u64) -> StubConfig {
        StubConfig {
            key,
            written_at,
            id: self.id.clone(),
            space: self.space.clone(),
            json: self.json.clone(),
            predicates_digest: self.predicates_digest,
            uses_rift: self.uses_rift,
            recorded_for: None,
        }
    }
}

/// `id` and `scenarioName` do not count: Mountebank's users write them as labels.
fn uses_rift(stub: &Value) -> bool {
    const RIFT_KEYS: [&str; 6] = [
        "space",
        "routePattern",
        "requiredScenarioState",
        "newScenarioState",
        "whenScenarioStateIs",
        "willSetStateTo",
    ];
    let mut keys = stub.as_object().into_iter().flat_map(|members| members.keys());
    let mut responses = stub["responses"].as_array().into_iter().flatten();
    keys.any(|key| RIFT_KEYS.contains(&key.as_str()))
        || responses.any(|response| response.get("_rift").is_some())
}

/// A normalised imposter on its way into the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewImposter {
    /// A free one is picked if absent.
    pub port: Option<u16>,
    pub enabled: bool,
    pub fields: Arc<Value>,
    pub stubs: Vec<NewStub>,
}

/// A hash that ignores the order of keys and is the same on every node and in every version.
pub fn digest(value: &Value) -> u64 {
    let chain = |seed: u64, next: u64| xxh3_64_with_seed(&next.to_le_bytes(), seed);
    match value {
        Value::Null => 0,
        Value::Bool(flag) => 1 + u64::from(*flag),
        Value::Number(number) => xxh3_64_with_seed(number.as_str().as_bytes(), 3),
        Value::String(text) => xxh3_64(text.as_bytes()),
        Value::Array(items) => items.iter().map(digest).fold(4, chain),
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| chain(xxh3_64(key.as_bytes()), digest(member)))
            .fold(5, u64::wrapping_add),
    }
}
