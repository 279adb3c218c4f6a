//! Imposters and stubs as the state machine stores them: the JSON that was written.

use std::sync::Arc;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct ImposterConfig {
    pub port: u16,
    /// The log index that created it. Runtime state is keyed by this, so none returns when a port
    /// is used again.
    pub created: u64,
    /// The log index of its last change.
    pub revision: u64,
    pub enabled: bool,
    /// The imposter's object without `port`, `enabled` and `stubs`.
    pub fields: Arc<Value>,
    pub stubs: Vec<StubConfig>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StubConfig {
    /// Unique within the imposter and equal on every node. The cursor and the hit count follow it.
    pub key: u64,
    /// When it was last written, by the time in the log, in seconds since the Unix epoch.
    pub written_at: u64,
    pub id: Option<Arc<str>>,
    pub space: Option<Arc<str>>,
    /// The normalised stub as compact JSON.
    pub json: Arc<str>,
}
