//! JSON values with the meaning that JavaScript gives them, as Mountebank's configs assume.

use std::borrow::Cow;

use serde_json::Value;

pub fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(_) | Value::Object(_) => true,
    }
}

/// The member `key` of an object, unless it is absent or falsy.
pub fn truthy<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    object.get(key).filter(|value| is_truthy(value))
}

/// The elements of an array, or a lone value.
pub fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A number, or a string that spells one.
pub fn as_number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| number.is_finite())
}

/// A JSON number's text as JavaScript prints it, except that integers keep all their digits. So
/// does one too large for a double, since `Infinity` is not JSON.
pub fn number_text(digits: &str) -> Cow<'_, str> {
    let is_integer = digits != "-0" && !digits.contains(['.', 'e', 'E']);
    if is_integer {
        return Cow::Borrowed(digits);
    }
    let finite = digits.parse::<f64>().ok().filter(|number| number.is_finite());
    finite.map_or(Cow::Borrowed(digits), |number| {
        Cow::Owned(ryu_js::Buffer::new().format(number).to_owned())
    })
}

/// Strings bare, numbers as [`number_text`], anything else as compact JSON.
pub fn to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => Cow::Borrowed(text),
        Value::Number(number) => number_text(number.as_str()),
        other => Cow::Owned(other.to_string()),
    }
}

/// How many arrays and objects lie one inside another; 0 for a scalar.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// How clients in PHP and Lua spell an empty object.
pub fn is_empty_list(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty)
}
