//! JSON to Rhai values and back. Rhai's own serde bridge mistakes our exact numbers for maps.

use rhai::{Array, Dynamic, ImmutableString, Map};
use serde_json::Value;

use super::api::RequestView;
use crate::limits::MAX_SCRIPT_RESULT_DEPTH;
use crate::script::Host;

pub fn to_dynamic(value: Value) -> Dynamic {
    match value {
        Value::Null => Dynamic::UNIT,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Dynamic::from_int),
        Value::String(text) => text.into(),
        Value::Array(items) => Dynamic::from_array(items.into_iter().map(to_dynamic).collect()),
        Value::Object(members) => Dynamic::from_map(
            members.into_iter().map(|(name, value)| (name.into(), to_dynamic(value))).collect(),
        ),
    }
}

pub fn to_json(value: &Dynamic, host: &dyn Host) -> Result<Value, String> {
    convert(value, host, 0)
}

fn convert(value: &Dynamic, host: &dyn Host, depth: usize) -> Result<Value, String> {
    if depth > MAX_SCRIPT_RESULT_DEPTH {
        return Err(format!("a value nests more than {MAX_SCRIPT_RESULT_DEPTH} deep"));
    }
    let child = |value: &Dynamic| convert(value, host, depth + 1);
    if let Some(text) = value.read_lock::<ImmutableString>() {
        Ok(text.as_str().into())
    } else if let Ok(number) = value.as_int() {
        Ok(number.into())
    } else if let Ok(number) = value.as_float() {
        Ok(number.into())
    } else if let Ok(flag) = value.as_bool() {
        Ok(flag.into())
    } else if value.is_unit() {
        Ok(Value::Null)
    } else if host.must_stop() {
        Err("the script ran past its time limit".to_owned())
    } else if let Some(items) = value.read_lock::<Array>() {
        items.iter().map(child).collect()
    } else if let Some(members) = value.read_lock::<Map>() {
        members.iter().map(|(name, value)| Ok((name.as_str(), child(value)?))).collect()
    } else if let Some(request) = value.read_lock::<RequestView>() {
        Ok(request.to_json())
    } else {
        Ok(value.to_string().into())
    }
}
