//! The exact text of a recorded body, kept in `_rawBody` beside its parsed form.

use serde_json::Value;

/// The recorded text, as long as no edit, behavior or script has changed `body`.
pub(super) fn raw_body(fields: &Value) -> Option<&str> {
    let (raw, body) = (fields.get("_rawBody")?.as_str()?, fields.get("body")?);
    let is_parse = || serde_json::from_str(raw).is_ok_and(|parsed| is_unchanged(&parsed, body));
    (body == raw || is_parse()).then_some(raw)
}

/// Equality, except that a number may have been through JavaScript, which respells and rounds it.
fn is_unchanged(recorded: &Value, now: &Value) -> bool {
    match (recorded, now) {
        (Value::Number(recorded), Value::Number(now)) => {
            let respelled = |number: f64| ryu_js::Buffer::new().format(number) == now.as_str();
            recorded == now || recorded.as_f64().is_some_and(respelled)
        }
        (Value::Array(recorded), Value::Array(now)) => {
            recorded.len() == now.len() && recorded.iter().zip(now).all(|(a, b)| is_unchanged(a, b))
        }
        (Value::Object(recorded), Value::Object(now)) => {
            let is_kept =
                |(key, value)| now.get::<String>(key).is_some_and(|it| is_unchanged(value, it));
            recorded.len() == now.len() && recorded.iter().all(is_kept)
        }
        _ => recorded == now,
    }
}
