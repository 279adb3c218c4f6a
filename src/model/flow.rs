//! Flows: the small key-value maps that hold scenario states and whatever stubs and scripts store.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::headers::header_text;
use super::json::as_number;
use super::{Problem, Request};

/// The state of a scenario that nothing has moved.
pub const FIRST_STATE: &str = "Started";

/// What must hold a write before it is answered.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize,
)]
pub enum Durability {
    /// The owner's memory. The write is copied later and never reaches a disk.
    None,
    /// The memory of the owner and one successor. It reaches their disks within the sync period.
    #[default]
    Async,
    /// The disks of the owner and one successor.
    Sync,
}

/// An imposter's `_rift.flowState` and `_rift.sequencing`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FlowSettings {
    /// The header that names a request's flow. Without one, the imposter has a single flow.
    pub id_header: Option<String>,
    /// How long a key lives after its last write. Forever if absent.
    pub ttl_ms: Option<u64>,
    pub durability: Durability,
    /// Scripts and templates may read this node's copy instead of asking the owner.
    pub local_reads: bool,
    /// Flows are shared with every other imposter that says so, and outlive them all.
    pub fleet_scope: bool,
    /// Each node cycles through a stub's responses on its own.
    pub local_cycling: bool,
}

impl FlowSettings {
    pub fn parse(imposter_fields: &Value) -> Result<Self, Problem> {
        let state = Block::read(imposter_fields, "flowState")?;
        let sequencing = Block::read(imposter_fields, "sequencing")?;
        let durabilities =
            [("async", Durability::Async), ("sync", Durability::Sync), ("none", Durability::None)];
        Ok(Self {
            id_header: state.id_header()?,
            ttl_ms: state.ttl_ms()?,
            durability: state.choice("durability", &durabilities)?,
            local_reads: state.choice("readConsistency", &[("strong", false), ("local", true)])?,
            fleet_scope: state.choice("contextScope", &[("imposter", false), ("fleet", true)])?,
            local_cycling: sequencing.choice("mode", &[("owner", false), ("local", true)])?,
        })
    }

    /// The request's flow: the first value of the chosen header, or else the imposter's port.
    pub fn flow_id<'a>(&'a self, request: &'a Request, port_text: &'a str) -> Cow<'a, str> {
        let header = self.id_header.as_deref().and_then(|name| request.http()?.headers().get(name));
        header.map_or(Cow::Borrowed(port_text), header_text)
    }

    /// `_rift.flowStateResolved`: each setting in force, and whether the imposter set it.
    pub fn resolved(imposter_fields: &Value) -> Value {
        let setting = |key: &str, default: &str| match &imposter_fields["_rift"]["flowState"][key] {
            Value::Null => json!({ "value": default, "source": "default" }),
            value => json!({ "value": value, "source": "set" }),
        };
        json!({
            "flowIdSource": setting("flowIdSource", "imposter_port"),
            "readConsistency": setting("readConsistency", "strong"),
            "durability": setting("durability", "async"),
        })
    }
}

/// One object under `_rift`. An absent one reads as empty.
struct Block<'a> {
    name: &'static str,
    members: &'a Value,
}

impl<'a> Block<'a> {
    fn read(imposter_fields: &'a Value, name: &'static str) -> Result<Self, Problem> {
        let members = &imposter_fields["_rift"][name];
        if members.is_object() || members.is_null() {
            return Ok(Self { name, members });
        }
        let problem = Problem::bad_data(format!("_rift.{name} must be an object"));
        Err(problem.with_source(members).within(format_args!("_rift.{name}")))
    }

    fn refuse(&self, key: &str, wanted: &str) -> Problem {
        let path = format!("_rift.{}.{key}", self.name);
        Problem::bad_data(format!("{path} must be {wanted}, not {}", self.members[key]))
            .with_source(self.members)
            .within(path)
    }

    /// The first choice is the default.
    fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T, Problem> {
        let written = &self.members[key];
        let is_chosen = |name: &str| {
            written.is_null() || written.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name))
        };
        let chosen = choices.iter().find(|(name, _)| is_chosen(name));
        chosen.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("\"{name}\"")).collect();
            self.refuse(key, &names.join(" or "))
        })
    }

    fn id_header(&self) -> Result<Option<String>, Problem> {
        let written = &self.members["flowIdSource"];
        let text = written.as_str().unwrap_or_default();
        if written.is_null() || text.eq_ignore_ascii_case("imposter_port") {
            return Ok(None);
        }
        text.split_once(':')
            .filter(|(kind, _)| kind.eq_ignore_ascii_case("header"))
            .map(|(_, name)| name.trim())
            .filter(|name| http::HeaderName::try_from(*name).is_ok())
            .map(|name| Some(name.to_owned()))
            .ok_or_else(|| self.refuse("flowIdSource", "\"imposter_port\" or \"header:<Name>\""))
    }

    fn ttl_ms(&self) -> Result<Option<u64>, Problem> {
        let written = &self.members["ttlSeconds"];
        match as_number(written) {
            None if written.is_null() => Ok(None),
            Some(seconds) if seconds >= 1.0 => Ok(Some((seconds * 1000.0) as u64)),
            _ => Err(self.refuse("ttlSeconds", "1 or more (leave it out to keep state for good)")),
        }
    }
}

/// A stub's part in a scenario: the state it needs, the state it moves to, or both.
#[derive(Clone, Debug, PartialEq, Eq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Gate {
    /// The key of the flow that holds the state.
    pub scenario: String,
    pub required: Option<State>,
    pub next: Option<State>,
}

/// The name of a scenario state, kept as the JSON text that a flow stores, so that a gate compares
/// and writes it without parsing.
#[derive(Clone, Debug, PartialEq, Eq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct State(String);

impl State {
    pub fn new(name: &str) -> Self {
        Self(Value::from(name).to_string())
    }

    pub fn json(&self) -> &str {
        &self.0
    }
}

impl Gate {
    /// `None` for a stub that neither needs nor moves a state, even if it names a scenario.
    pub fn parse(stub: &Value) -> Result<Option<Self>, Problem> {
        let scenario = text_field(stub, "scenarioName")?.unwrap_or_default();
        let required = state_field(stub, "requiredScenarioState", "whenScenarioStateIs")?;
        let next = state_field(stub, "newScenarioState", "willSetStateTo")?;
        let is_stateful = required.is_some() || next.is_some();
        Ok(is_stateful.then(|| Self { scenario: scenario.to_owned(), required, next }))
    }

    /// Whether the stub is eligible while its scenario is in the state of this name.
    pub fn admits(&self, state: &str) -> bool {
        self.required.as_ref().is_none_or(|required| *required == State::new(state))
    }
}

fn text_field<'a>(stub: &'a Value, key: &str) -> Result<Option<&'a str>, Problem> {
    match &stub[key] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        other => Err(Problem::bad_data(format!("{key} must be a string, not {other}"))
            .with_source(stub)
            .within(key)),
    }
}

fn state_field(stub: &Value, key: &str, alias: &str) -> Result<Option<State>, Problem> {
    match (text_field(stub, key)?, text_field(stub, alias)?) {
        (Some(name), Some(other)) if name != other => {
            let message = format!("{alias} is another name for {key}, and they differ; keep one");
            Err(Problem::bad_data(message).with_source(stub).within(alias))
        }
        (name, other) => Ok(name.or(other).map(State::new)),
    }
}

/// One step on a flow. Each variant names the reply that it gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FlowCommand {
    /// `Value` or `Missing`.
    Get { key: String },
    /// `Done`.
    Set { key: String, value: Value },
    /// Stores the joined pieces as [`stored_form`] says, so that a value built from the flow's own
    /// keys loses no concurrent update. `Done`.
    SetJoined { key: String, pieces: Vec<Piece> },
    /// A missing or non-integer value counts as 0. `Value`: the sum; `Failed` on overflow.
    Increment { key: String, by: i64 },
    /// An `expected` of null matches a missing key too. `Done`, or else what `Get` would give.
    CompareAndSet { key: String, expected: Value, value: Value },
    /// `Done`.
    Delete { key: String },
    /// `Done`.
    Clear,
    /// Sets when one key, or every key, expires; zero or less deletes. `Done`, or `Missing` for one
    /// key that is not there.
    Expire { key: Option<String>, seconds: i64 },
}

impl FlowCommand {
    pub fn is_read(&self) -> bool {
        matches!(self, Self::Get { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    /// A key's value as text: a string bare, nothing if missing, anything else as JSON.
    Key(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FlowReply {
    Done,
    Missing,
    Value(Value),
    /// This command changed nothing. Those after it still ran.
    Failed(String),
}

impl FlowReply {
    pub fn into_value(self) -> Option<Value> {
        match self {
            Self::Value(value) => Some(value),
            Self::Done | Self::Missing | Self::Failed(_) => None,
        }
    }
}

/// What a `set` state op stores for its rendered text: a number if it spells a plain 64-bit
/// integer, otherwise the text.
pub fn stored_form(text: String) -> Value {
    match text.parse::<i64>() {
        Ok(number) if itoa::Buffer::new().format(number) == text => number.into(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::HttpRequest;

    fn settings(flow_state: Value) -> Result<FlowSettings, Problem> {
        FlowSettings::parse(&json!({ "_rift": { "flowState": flow_state } }))
    }

    #[test]
    fn the_flow_is_the_first_header_value_or_else_the_port() {
        let settings = settings(json!({ "flowIdSource": "Header: X-User" })).unwrap();
        let mut request = HttpRequest::new("GET", "/");
        assert_eq!(settings.flow_id(&Request::Http(request.clone()), "4545"), "4545");
        request.header_block = b"x-user: ada\r\nX-User: bo\r\n".into();
        assert_eq!(settings.flow_id(&Request::Http(request), "4545"), "ada");
    }

    #[test]
    fn a_bad_setting_is_refused_by_name() {
        for (key, value) in [
            ("flowIdSource", json!("cookie:id")),
            ("flowIdSource", json!("header:")),
            ("ttlSeconds", json!(0)),
            ("ttlSeconds", json!("soon")),
            ("durability", json!("disk")),
            ("readConsistency", json!(true)),
            ("contextScope", json!("tenant")),
        ] {
            let problem = settings(json!({ key: value })).unwrap_err();
            assert_eq!(problem.path, format!("_rift.flowState.{key}"));
        }
        assert_eq!(settings(json!([])).unwrap_err().path, "_rift.flowState");
    }

    #[test]
    fn wiremock_names_gate_and_move_a_scenario_too() {
        let aliased = json!({ "whenScenarioStateIs": "a", "willSetStateTo": "b" });
        let plain = json!({ "requiredScenarioState": "a", "newScenarioState": "b" });
        assert_eq!(Gate::parse(&aliased), Gate::parse(&plain));
        assert!(Gate::parse(&plain).unwrap().unwrap().admits("a"));
        assert!(Gate::parse(&json!({ "willSetStateTo": "a", "newScenarioState": "b" })).is_err());
        assert_eq!(Gate::parse(&json!({ "scenarioName": "only a label" })), Ok(None));
    }

    #[test]
    fn only_plain_integers_are_stored_as_numbers() {
        assert_eq!(stored_form("-12".into()), json!(-12));
        for text in ["007", "+1", "-0", "1.0", "", "9223372036854775808"] {
            assert_eq!(stored_form(text.into()), json!(text));
        }
    }
}
