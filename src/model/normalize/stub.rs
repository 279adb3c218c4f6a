//! The stored form of one stub.

use serde_json::{Map, Value};

use super::{ScriptFiles, behaviors, expect, script};
use crate::model::config::RESPONSE_TYPES;
use crate::model::{Problem, json};

/// The members that stand for an `is` when written directly on a response.
const FLAT_FIELDS: [&str; 4] = ["statusCode", "headers", "body", "_mode"];

/// A stub of the imposter whose normalised fields are `fields`.
pub fn stub(written: Value, fields: &Value, files: ScriptFiles<'_>) -> Result<Value, Problem> {
    let Value::Object(mut stub) = written else {
        return Err(Problem::bad_data("a stub must be an object").with_source(&written));
    };
    let mut delay = None;
    // Nearly every stub has just these two, and comparing is cheaper than a lookup per other key.
    if stub.keys().any(|key| key != "predicates" && key != "responses") {
        stub.retain(|key, _| key != "_links" && key != "matches");
        expect(&stub, "space", Value::is_string, "a string")?;
        adopt_rules(&mut stub);
        if let Some(range) = stub.shift_remove("delayRange") {
            delay = behaviors::delay_range(&range).map_err(|found| found.within("delayRange"))?;
        }
    }
    expect(&stub, "predicates", Value::is_array, "an array")?;
    let responses = stub.get_mut("responses").and_then(Value::as_array_mut);
    for (index, written) in responses.into_iter().flatten().enumerate() {
        if let Value::Object(written) = written {
            response(written, delay.as_ref(), fields, files)
                .map_err(|problem| problem.within(format_args!("responses[{index}]")))?;
        }
    }
    Ok(Value::Object(stub))
}

/// Gives `capacity.refusal` the form that a stub's responses have.
pub(super) fn settle_refusal(fields: &mut Value, files: ScriptFiles<'_>) -> Result<(), Problem> {
    let Some(mut refusal) = fields["capacity"]["refusal"].as_object().cloned() else {
        return Ok(());
    };
    response(&mut refusal, None, fields, files).map_err(|it| it.within("capacity.refusal"))?;
    fields["capacity"]["refusal"] = refusal.into();
    Ok(())
}

fn adopt_rules(stub: &mut Map<String, Value>) {
    let is_empty = |value: &Value| value.is_null() || json::is_empty_list(value);
    if stub.get("predicates").is_none_or(is_empty)
        && let Some(rules) = stub.shift_remove("rules")
    {
        stub.insert("predicates".into(), rules);
    }
}

fn response(
    response: &mut Map<String, Value>,
    delay: Option<&Value>,
    fields: &Value,
    files: ScriptFiles<'_>,
) -> Result<(), Problem> {
    if response.keys().any(|key| key != "is") {
        response.retain(|key, value| !(value.is_null() && RESPONSE_TYPES.contains(&key.as_str())));
        expect(response, "_rift", Value::is_object, "an object")?;
        behaviors::upgrade(response)?;
        upgrade_tcp_address(response);
        match response.get_mut("_rift").and_then(|rift| rift.get_mut("script")) {
            Some(source) if !source.is_null() => {
                script::inline(source, fields, files)
                    .map_err(|problem| problem.within("_rift.script"))?;
            }
            _ => imply_is(response),
        }
    }
    if let Some(delay) = delay.filter(|_| response.contains_key("is")) {
        behaviors::wait_unless_waiting(response, delay);
    }
    Ok(())
}

fn imply_is(response: &mut Map<String, Value>) {
    if RESPONSE_TYPES.iter().any(|key| response.contains_key(*key)) {
        return;
    }
    let flat = FLAT_FIELDS.iter().filter_map(|key| response.shift_remove_entry(*key));
    let is: Map<String, Value> = flat.collect();
    if !is.is_empty() || response.get("_rift").is_some_and(Value::is_object) {
        response.insert("is".into(), is.into());
    }
}

fn upgrade_tcp_address(response: &mut Map<String, Value>) {
    let Some(to) = response.get_mut("proxy").and_then(|proxy| proxy.get_mut("to")) else {
        return;
    };
    if let (Some(host), Some(port)) = (to["host"].as_str(), json::truthy(to, "port")) {
        let port = json::to_text(port);
        let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
        *to = match is_bare_ipv6 {
            true => format!("tcp://[{host}]:{port}").into(),
            false => format!("tcp://{host}:{port}").into(),
        };
    }
}
