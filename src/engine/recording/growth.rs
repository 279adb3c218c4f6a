//! A `proxyAlways` stub grows with every call, so growing must not mean parsing it again.

use serde_json::Value;

use super::latencies::append;

const OPENING: &str = "\"responses\":[";
const CLOSING: &str = "]}";

/// The stub's text up to the end of its last response, if that is a recording without a weight and
/// nothing follows it.
fn open_ended(stub: &str) -> Option<&str> {
    let open = stub.strip_suffix(CLOSING)?;
    let last: Value = serde_json::from_str(&open[open.rfind("{\"is\":")?..]).ok()?;
    (last["is"]["_proxyResponseTime"].is_number() && last["weight"].is_null()).then_some(open)
}

/// The text of a stub with the `recorded` responses added.
pub fn grow(stub: &str, recorded: Vec<Value>) -> String {
    let is_plain = recorded.iter().all(|response| response["weight"].is_null());
    if let Some(open) = open_ended(stub).filter(|_| is_plain) {
        let added: String = recorded.iter().map(|response| format!(",{response}")).collect();
        return [open, &added, CLOSING].concat();
    }
    let mut stub: Value = serde_json::from_str(stub).unwrap_or_default();
    if let Some(responses) = stub.get_mut("responses").and_then(Value::as_array_mut) {
        append(responses, recorded);
    }
    stub.to_string()
}

/// If a stub's text has only gained responses at its end, the stub with those alone.
pub fn growth(before: &str, now: &str) -> Option<Value> {
    let added = now.strip_prefix(open_ended(before)?)?.strip_prefix(',')?;
    let head = &before[..before.find(OPENING)? + OPENING.len()];
    // If `OPENING` was found inside a predicate, this is not JSON.
    let stub: Value = serde_json::from_str(&[head, added].concat()).ok()?;
    // A lone response's `repeat` is not compiled.
    stub["responses"][0]["repeat"].is_null().then_some(stub)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stub_grows_alike_whatever_its_text_looks_like() {
        let recorded = |body| json!({ "is": { "body": body, "_proxyResponseTime": 1 } });
        let (plain, nested) = (recorded(json!("]}")), recorded(recorded(json!(1))));
        let lookalike = json!([{ "equals": { "body": { "responses": [plain] } } }]);
        for (mut stub, is_quick) in [
            (json!({ "predicates": [], "responses": [plain, plain] }), true),
            (json!({ "predicates": [], "responses": [nested] }), false),
            (json!({ "predicates": lookalike, "responses": [plain] }), false),
            (json!({ "responses": [plain], "predicates": lookalike }), false),
            (json!({ "responses": [{ "is": {} }] }), false),
        ] {
            let (before, more) = (stub.to_string(), vec![nested.clone(), plain.clone()]);
            let now = grow(&before, more.clone());
            stub["responses"].as_array_mut().unwrap().extend(more.clone());
            assert_eq!(now, stub.to_string());
            stub["responses"] = more.into();
            assert_eq!(growth(&before, &now), is_quick.then_some(stub));
        }
    }
}
