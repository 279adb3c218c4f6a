//! `_rift.script`: what `ctx` holds and what a result means, the same in both languages.

pub(super) mod rhai;

use std::borrow::Cow;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Failure, Host};
use crate::model::flow::{FlowCommand, FlowReply};
use crate::model::headers::{pairs_to_json, push_header};
use crate::model::{ConnectionFault, Headers, HttpResponse, Reply, Request};

/// What `ctx` knows besides the request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Surroundings {
    pub flow_id: String,
    pub path_params: Map<String, Value>,
    pub stub_id: Option<String>,
    pub scenario: Option<String>,
}

/// The members of `ctx.request` in both languages.
pub(super) const REQUEST_MEMBERS: [&str; 7] =
    ["method", "path", "query", "pathParams", "headers", "body", "json"];

impl Surroundings {
    pub(super) fn request_member(&self, request: &Request<'_>, name: &str) -> Value {
        let request = match request {
            Request::Http(request) => request,
            Request::Fields(fields) => return fields.get(name).cloned().unwrap_or_default(),
        };
        let text = || std::str::from_utf8(&request.body);
        match name {
            "method" => request.method.as_ref().into(),
            "path" => request.path().into(),
            "query" => pairs_to_json(request.query()).into(),
            "pathParams" => self.path_params.clone().into(),
            "headers" => pairs_to_json(request.headers().iter().map(|header| {
                (Cow::Owned(header.name_text().to_ascii_lowercase()), header.value_text())
            }))
            .into(),
            "body" => {
                text().map_or_else(|_| BASE64_STANDARD.encode(&request.body).into(), Into::into)
            }
            "json" => serde_json::from_slice(&request.body).unwrap_or_default(),
            "isBinary" => text().is_err().into(),
            _ => Value::Null,
        }
    }

    /// `ctx.stub`. Reading the scenario's state may ask another node, so it is done only on demand.
    pub(super) fn stub(&self, host: &dyn Host) -> Result<Value, String> {
        let state = self.scenario.as_ref().map(|name| host.scenario_state(&self.flow_id, name));
        let state = state.transpose().map_err(|problem| problem.message)?;
        Ok(json!({ "id": self.stub_id, "scenarioName": self.scenario, "scenarioState": state }))
    }
}

/// A method of `ctx.state`, by its JavaScript name.
pub(super) fn call_state(
    host: &dyn Host,
    flow_id: &str,
    method: &str,
    arguments: &[Value],
) -> Result<Value, String> {
    let integer = |value: &Value| {
        value.as_i64().ok_or_else(|| format!("state.{method} needs a whole number, not {value}"))
    };
    let command = match (method, arguments) {
        ("clear", []) => FlowCommand::Clear,
        ("ttl", [seconds]) => FlowCommand::Expire { key: None, seconds: integer(seconds)? },
        (_, [key @ (Value::String(_) | Value::Number(_)), rest @ ..]) => {
            let key = crate::model::json::to_text(key).into_owned();
            match (method, rest) {
                ("get" | "exists", []) | ("getOr", [_]) => FlowCommand::Get { key },
                ("set", [value]) => FlowCommand::Set { key, value: value.clone() },
                ("delete", []) => FlowCommand::Delete { key },
                ("incr", []) => FlowCommand::Increment { key, by: 1 },
                ("incrBy", [by]) => FlowCommand::Increment { key, by: integer(by)? },
                ("ttl", [seconds]) => {
                    FlowCommand::Expire { key: Some(key), seconds: integer(seconds)? }
                }
                ("cas", [expected, value]) => FlowCommand::CompareAndSet {
                    key,
                    expected: expected.clone(),
                    value: value.clone(),
                },
                _ => return Err(format!("state.{method} was given the wrong number of arguments")),
            }
        }
        _ => return Err(format!("state.{method} needs a string as its key")),
    };
    Ok(match (method, host.flow(flow_id, command).map_err(|problem| problem.message)?) {
        (_, FlowReply::Failed(reason)) => return Err(format!("state.{method}: {reason}")),
        ("cas", reply) => {
            json!({ "applied": reply == FlowReply::Done, "current": reply.into_value() })
        }
        ("exists" | "ttl", reply) => (reply != FlowReply::Missing).into(),
        ("getOr", FlowReply::Missing) => arguments[1].clone(),
        (_, FlowReply::Done) => true.into(),
        (_, reply) => reply.into_value().unwrap_or_default(),
    })
}

/// What `http()`, `pass()`, `delay()` and `reset()` return.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Http { status: i64, headers: Vec<(String, String)>, body: String },
    Pass,
    Delay(u64),
    Reset,
}

pub(super) const NOT_A_DECISION: &str =
    "the script must end with http(), pass(), delay() or reset(), or with no value";

impl Decision {
    pub fn from_outcome(value: Value) -> Result<Self, Failure> {
        serde_json::from_value(value)
            .map_err(|error| Failure::new(format!("bad argument for http() or delay(): {error}")))
    }

    /// The reply, and how long to wait before sending it. `extra` holds further header lines.
    pub fn into_reply(self, mut extra: Vec<u8>) -> Result<(Reply, Duration), Failure> {
        let (status, body, delay_ms) = match self {
            Self::Reset => return Ok((Reply::Fault(ConnectionFault::Reset), Duration::ZERO)),
            Self::Pass => (200, String::new(), 0),
            Self::Delay(ms) => {
                push_header(&mut extra, "x-rift-latency-ms", ms.to_string());
                (200, String::new(), ms)
            }
            Self::Http { status, headers, body } => {
                for (index, (name, value)) in headers.iter().enumerate() {
                    if !headers[index + 1..]
                        .iter()
                        .any(|(later, _)| later.eq_ignore_ascii_case(name))
                    {
                        push_checked_header(&mut extra, name, value).map_err(Failure::new)?;
                    }
                }
                let valid =
                    u16::try_from(status).ok().filter(|status| (100..=999).contains(status));
                let invalid = || Failure::new(format!("{status} is not a status from 100 to 999"));
                (valid.ok_or_else(invalid)?, body, 0)
            }
        };
        let response = HttpResponse::new(status, Headers(&extra), body);
        Ok((Reply::Http(response), Duration::from_millis(delay_ms)))
    }

    /// A few words for `x-rift-script-trace`.
    pub fn summary(&self) -> String {
        match self {
            Self::Http { status, .. } => format!("http({status})"),
            Self::Pass => "pass()".to_owned(),
            Self::Delay(ms) => format!("delay({ms})"),
            Self::Reset => "reset()".to_owned(),
        }
    }
}

/// Appends a header that a script made up, unless it would break the message that carries it.
pub(super) fn push_checked_header(
    block: &mut Vec<u8>,
    name: &str,
    value: &str,
) -> Result<(), String> {
    if http::HeaderName::try_from(name).is_err() || http::HeaderValue::try_from(value).is_err() {
        return Err(format!(
            "header {name:?} has a character that HTTP does not allow in its name or value"
        ));
    }
    push_header(block, name, value);
    Ok(())
}
