//! The one error shape that reaches users, on the admin port and on imposter ports.

use serde_json::{Map, Value, json};

use super::Dialect;

/// What went wrong, which fixes the status and the `code` that clients branch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ProblemKind {
    InvalidJson,
    BadData,
    /// A stub index out of range, which Mountebank reports as `bad data` with a 404.
    BadIndex,
    InvalidInjection,
    InvalidProxy,
    /// A port that another process holds.
    PortInUse,
    /// A port that this user may not bind.
    PortForbidden,
    Unauthorized,
    Forbidden,
    NotFound,
    Conflict,
    TooLarge,
    KeyReused,
    Internal,
    ScriptError,
    BehaviorError,
    UpstreamFailure,
    ImposterDisabled,
    Unavailable,
    BackendUnavailable,
    ScriptTimeout,
    InjectionTimeout,
    PredicateInjectionTimeout,
    Timeout,
}

impl ProblemKind {
    /// The status, the name, and whether Mountebank has this error too.
    fn describe(self) -> (u16, &'static str, bool) {
        match self {
            Self::InvalidJson => (400, "invalid JSON", true),
            Self::BadData => (400, "bad data", true),
            Self::BadIndex => (404, "bad data", true),
            Self::InvalidInjection => (400, "invalid injection", true),
            Self::InvalidProxy => (500, "invalid proxy", true),
            Self::PortInUse => (400, "resource conflict", true),
            Self::PortForbidden => (403, "insufficient access", true),
            Self::Unauthorized => (401, "unauthorized", true),
            Self::Forbidden => (403, "insufficient access", false),
            Self::NotFound => (404, "no such resource", true),
            Self::Conflict => (409, "resource conflict", false),
            Self::TooLarge => (413, "request too large", false),
            Self::KeyReused => (422, "idempotency key reused", false),
            Self::Internal => (500, "internal error", false),
            Self::ScriptError => (500, "script error", false),
            Self::BehaviorError => (500, "behavior error", false),
            Self::UpstreamFailure => (502, "upstream failure", false),
            Self::ImposterDisabled => (503, "imposter disabled", false),
            Self::Unavailable => (503, "unavailable", false),
            Self::BackendUnavailable => (503, "backend unavailable", false),
            Self::ScriptTimeout => (504, "script timeout", false),
            Self::InjectionTimeout => (504, "injection timeout", false),
            Self::PredicateInjectionTimeout => (504, "predicate injection timeout", false),
            Self::Timeout => (504, "timeout", false),
        }
    }

    pub fn status(self) -> u16 {
        self.describe().0
    }

    pub fn name(self) -> &'static str {
        self.describe().1
    }
}

/// An error for a user. Its message names the place and the fix.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    /// The JSON path of the offending value, such as `stubs[2].responses[0]`.
    /// It is kept apart from the message because clients compare Mountebank's errors whole.
    pub path: String,
    /// Further members of the error object, such as `source`, `data` or `feature`.
    pub details: Box<Map<String, Value>>,
}

impl Problem {
    pub fn new(kind: ProblemKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), path: String::new(), details: Box::default() }
    }

    pub fn bad_data(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::BadData, message)
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.details.insert(key.to_owned(), value.into());
        self
    }

    /// Attaches the offending fragment, unless a more precise one is already there.
    pub fn with_source(mut self, fragment: &Value) -> Self {
        self.details.entry("source").or_insert_with(|| fragment.clone());
        self
    }

    /// Puts `step` (such as `stubs[2]`) in front of the path, as the error travels outward.
    pub fn within(mut self, step: impl std::fmt::Display) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{step}{dot}{}", self.path);
        self
    }

    pub fn status(&self) -> u16 {
        self.kind.status()
    }

    /// The status on an imposter's port, where no failure to serve is the client's fault.
    pub fn serving_status(&self) -> u16 {
        if self.status() == 400 { 500 } else { self.status() }
    }

    /// The `{"errors": [...]}` document.
    pub fn to_json(&self, dialect: Dialect) -> Value {
        let (status, name, in_mountebank) = self.kind.describe();
        let named_in_rift = self.kind == ProblemKind::Unauthorized || name.contains("injection");
        let mut error = Map::new();
        if dialect.rift_errors && !named_in_rift {
            error.insert("code".into(), status.to_string().into());
        } else {
            error.insert("code".into(), name.into());
        }
        if dialect.rift_errors && status == 400 && !named_in_rift {
            error.insert("type".into(), ProblemKind::BadData.name().into());
        } else if dialect.rift_errors || !in_mountebank {
            error.insert("type".into(), name.into());
        }
        error.insert("message".into(), self.message.as_str().into());
        error.extend(self.details.iter().map(|(key, value)| (key.clone(), value.clone())));
        json!({ "errors": [error] })
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.path.is_empty() {
            write!(formatter, "{}: ", self.path)?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}
