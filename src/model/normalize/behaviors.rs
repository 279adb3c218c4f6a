//! Rewrites the other ways to spell behaviors as the `behaviors` array.

use serde_json::{Map, Value, json};

use crate::model::Problem;
use crate::model::json::as_number;

/// The order in which the members of a `_behaviors` object run.
const OBJECT_ORDER: [&str; 5] = ["wait", "lookup", "copy", "shellTransform", "decorate"];

/// Beside a `behaviors` array, `_behaviors` stays as written and has no effect, as in Mountebank.
pub(super) fn upgrade(response: &mut Map<String, Value>) -> Result<(), Problem> {
    let key = match response.get("behaviors") {
        Some(Value::Array(_)) => return Ok(()),
        Some(Value::Null) | None => "_behaviors",
        Some(_) => "behaviors",
    };
    let mut written = match response.shift_remove(key) {
        None | Some(Value::Null) => return Ok(()),
        Some(written) => written,
    };
    let repeat = take_repeat(&mut written);
    let list = match written {
        Value::Object(members) => in_object_order(members),
        Value::Array(list) => list,
        other => {
            let message = format!("'{key}' must be an array of behaviors or an object of them");
            return Err(Problem::bad_data(message).with_source(&other).within(key));
        }
    };
    if let Some(repeat) = repeat {
        response.entry("repeat").or_insert(repeat);
    }
    response.insert("behaviors".into(), list.into());
    Ok(())
}

fn take_repeat(written: &mut Value) -> Option<Value> {
    match written {
        Value::Object(members) => members.shift_remove("repeat").filter(|count| !count.is_null()),
        Value::Array(list) => {
            let position = list.iter().position(|item| item.get("repeat").is_some())?;
            let repeat = take_repeat(&mut list[position]);
            if list[position].as_object().is_some_and(Map::is_empty) {
                list.remove(position);
            }
            repeat
        }
        _ => None,
    }
}

fn in_object_order(mut members: Map<String, Value>) -> Vec<Value> {
    let mut list = Vec::new();
    for name in OBJECT_ORDER {
        let settings = match members.shift_remove(name) {
            None | Some(Value::Null) => continue,
            Some(Value::Array(several)) => several,
            Some(one) => vec![one],
        };
        list.extend(settings.into_iter().map(|setting| Value::from_iter([(name, setting)])));
    }
    list
}

/// The `wait` that a stub's `delayRange` stands for.
pub(super) fn delay_range(written: &Value) -> Result<Option<Value>, Problem> {
    let refuse = |message: &str| Err(Problem::bad_data(message).with_source(written));
    let first = match written {
        Value::Null => return Ok(None),
        Value::Array(ranges) if ranges.is_empty() => return Ok(None),
        ranges => &ranges[0],
    };
    let bound = |key| as_number(&first[key]).filter(|ms| *ms >= 0.0);
    let number = |ms: f64| if ms.fract() == 0.0 { json!(ms as u64) } else { json!(ms) };
    match (bound("min"), bound("max")) {
        (Some(min), Some(max)) if min > max => refuse("'delayRange' has its 'min' above its 'max'"),
        (Some(min), Some(max)) if min == max => Ok(Some(number(min))),
        (Some(min), Some(max)) => Ok(Some(json!({ "min": number(min), "max": number(max) }))),
        _ => refuse(r#"'delayRange' must look like [{"min": 10, "max": 50}], in milliseconds"#),
    }
}

pub(super) fn wait_unless_waiting(response: &mut Map<String, Value>, wait: &Value) {
    let list = response.entry("behaviors").or_insert(Value::Null);
    let behavior = json!({ "wait": wait });
    match list.as_array_mut() {
        Some(list) if list.iter().any(|behavior| behavior.get("wait").is_some()) => {}
        Some(list) => list.insert(0, behavior),
        None => *list = json!([behavior]),
    }
}
