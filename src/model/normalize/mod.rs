//! Turns an imposter or a stub as written into the stored form, the only one the engine sees.
//!
//! Old and lenient spellings are rewritten here. Whether predicates and responses make sense is
//! for the engine's compiler to say.

mod behaviors;
mod script;
mod stub;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::{Map, Value};

pub use self::script::ScriptFiles;
pub use self::stub::stub;
use super::{Dialect, Problem, json};

/// Imposter fields that Mountebank does not have.
pub const RIFT_FIELDS: [&str; 6] =
    ["defaultForward", "strictBehaviors", "serviceName", "serviceInfo", "capacity", "_rift"];

const PROTOCOLS: [&str; 4] = ["http", "https", "tcp", "smtp"];

/// An imposter's own fields in the stored form.
#[derive(Clone, Debug, PartialEq)]
pub struct Normalized {
    pub port: Option<u16>,
    pub enabled: bool,
    pub fields: Arc<Value>,
    /// For [`stub`], one at a time.
    pub written_stubs: Vec<Value>,
}

pub fn imposter(
    written: Value,
    dialect: Dialect,
    files: ScriptFiles<'_>,
) -> Result<Normalized, Problem> {
    let mut fields = match written {
        Value::Object(fields) => fields,
        _ => return Err(protocol_missing()),
    };
    let port = fields.shift_remove("port").map(|written| port(&written)).transpose()?;
    settle_protocol(&mut fields, dialect)?;
    let enabled = match fields.shift_remove("enabled") {
        None | Some(Value::Null) => true,
        Some(Value::Bool(enabled)) => enabled,
        Some(_) => {
            return Err(Problem::bad_data("'enabled' must be true or false").within("enabled"));
        }
    };
    let written_stubs = match fields.shift_remove("stubs") {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Array(stubs)) => stubs,
        Some(_) => return Err(stubs_not_an_array()),
    };
    drop_what_views_add(&mut fields);
    rename(&mut fields, "service_name", "serviceName");
    rename(&mut fields, "service_info", "serviceInfo");
    check_field_types(&fields)?;
    let mut fields = Value::Object(fields);
    script::inline_library(&mut fields, files)?;
    stub::settle_refusal(&mut fields, files)?;
    Ok(Normalized { port, enabled, fields: Arc::new(fields), written_stubs })
}

pub fn stubs_not_an_array() -> Problem {
    Problem::bad_data("'stubs' must be an array").within("stubs")
}

fn port(written: &Value) -> Result<u16, Problem> {
    json::as_number(written)
        .filter(|number| number.fract() == 0.0 && (1.0..=f64::from(u16::MAX)).contains(number))
        .map(|number| number as u16)
        .ok_or_else(|| Problem::bad_data("invalid value for 'port'").within("port"))
}

fn protocol_missing() -> Problem {
    Problem::bad_data("'protocol' is a required field")
}

/// Mountebank requires the protocol and Rift assumes `http`. Assuming it only for an object that
/// says how to answer lets Rift's files load, and still refuses a body that is no imposter at all.
fn settle_protocol(fields: &mut Map<String, Value>, dialect: Dialect) -> Result<(), Problem> {
    if let Some(Value::String(written)) = fields.get_mut("protocol")
        && let Some(name) = PROTOCOLS.iter().find(|name| name.eq_ignore_ascii_case(written.trim()))
    {
        *written = (*name).to_owned();
    }
    let Some(protocol) = fields.get("protocol").filter(|protocol| !protocol.is_null()) else {
        let mut answers = ["stubs", "defaultResponse"].iter().chain(&RIFT_FIELDS);
        if dialect != Dialect::RIFT && !answers.any(|key| fields.contains_key(*key)) {
            return Err(protocol_missing());
        }
        fields.insert("protocol".into(), "http".into());
        return Ok(());
    };
    let mode = fields.get("mode").filter(|mode| json::is_truthy(mode));
    match protocol.as_str() {
        Some("tcp") if mode.is_some_and(|mode| mode != "text" && mode != "binary") => {
            Err(Problem::bad_data("'mode' must be one of ['text', 'binary']").within("mode"))
        }
        Some(name) if PROTOCOLS.contains(&name) => Ok(()),
        _ => {
            let message = format!("the {} protocol is not yet supported", json::to_text(protocol));
            Err(Problem::bad_data(message).within("protocol"))
        }
    }
}

/// So that a saved full view can be posted back.
fn drop_what_views_add(fields: &mut Map<String, Value>) {
    for key in ["_links", "requests", "numberOfRequests", "stubCount"] {
        fields.shift_remove(key);
    }
    if let Some(Value::Object(rift)) = fields.get_mut("_rift") {
        let before = rift.len();
        rift.retain(|key, _| key != "warnings" && key != "flowStateResolved");
        if before > 0 && rift.is_empty() {
            fields.shift_remove("_rift");
        }
    }
}

fn check_field_types(fields: &Map<String, Value>) -> Result<(), Problem> {
    expect(fields, "host", Value::is_string, "a string")?;
    let is_object = |value: &Value| value.is_object() || json::is_empty_list(value);
    expect(fields, "defaultResponse", is_object, "an object")?;
    expect(fields, "_rift", Value::is_object, "an object")
}

/// Refuses a member of the wrong type. `null` counts as absent.
fn expect(
    object: &Map<String, Value>,
    key: &str,
    is_right: fn(&Value) -> bool,
    kind: &str,
) -> Result<(), Problem> {
    match object.get(key).filter(|value| !value.is_null() && !is_right(value)) {
        Some(wrong) => {
            Err(Problem::bad_data(format!("'{key}' must be {kind}")).with_source(wrong).within(key))
        }
        None => Ok(()),
    }
}

fn rename(object: &mut Map<String, Value>, old: &str, new: &str) {
    if let Some(value) = object.shift_remove(old) {
        object.entry(new).or_insert(value);
    }
}
