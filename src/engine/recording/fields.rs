//! An upstream's answer as the fields of an `is`, from which it is sent again byte for byte.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::members;
use crate::codec::pretty::indent;
use crate::engine::response::holds_tokens;
use crate::limits::MAX_RECORDED_JSON_DEPTH;
use crate::model::json::{depth, number_text};
use crate::model::{Dialect, Headers};

/// Mountebank records these in base64 even when they would read as text.
const BINARY_FAMILIES: [&str; 5] = ["audio/", "image/", "video/", "font/", "model/"];
const BINARY_APPLICATIONS: [&str; 14] = [
    "octet-stream",
    "pdf",
    "zip",
    "gzip",
    "x-tar",
    "epub+zip",
    "java-archive",
    "msword",
    "rtf",
    "x-shockwave-flash",
    "vnd.visio",
    "vnd.ms-excel",
    "vnd.ms-powerpoint",
    "vnd.ms-fontobject",
];

pub fn http_fields(status: u16, headers: Headers<'_>, body: &[u8], dialect: Dialect) -> Value {
    let mut fields = json!({ "statusCode": status, "headers": headers.to_json() });
    let Some(text) = str::from_utf8(body).ok().filter(|_| !is_binary(headers)) else {
        fields["body"] = BASE64_STANDARD.encode(body).into();
        fields["_mode"] = "binary".into();
        return fields;
    };
    let parsed = parse_container(text);
    // Without `_proxyResponseTime`, which an export drops, a token in the text would be filled.
    let needs_raw = holds_tokens(text)
        || parsed.as_ref().is_some_and(|parsed| dialect.compact_json || !is_sent_as(parsed, text));
    fields["body"] = parsed.unwrap_or_else(|| text.into());
    fields["_mode"] = "text".into();
    if needs_raw {
        fields["_rawBody"] = text.into();
    }
    fields
}

fn is_binary(headers: Headers<'_>) -> bool {
    let is_coded = |coding: &[u8]| !coding.is_empty() && !coding.eq_ignore_ascii_case(b"identity");
    let media_type =
        String::from_utf8_lossy(headers.get("content-type").unwrap_or_default()).to_lowercase();
    let application = media_type.strip_prefix("application/").unwrap_or_default();
    headers.get_all("content-encoding").any(is_coded)
        || BINARY_FAMILIES.iter().any(|family| media_type.starts_with(family))
        || BINARY_APPLICATIONS.iter().any(|name| application.starts_with(name))
}

/// The object or array that `text` spells. A bare string or number stays text, quotes and all.
pub(super) fn parse_container(text: &str) -> Option<Value> {
    let parsed =
        text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())??;
    (1..=MAX_RECORDED_JSON_DEPTH).contains(&depth(&parsed)).then_some(parsed)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(members(value).map(|(_, member)| member))
}

/// Whether a body written as this JSON is sent as exactly `text`, also after a script has held it.
fn is_sent_as(parsed: &Value, text: &str) -> bool {
    fn is_steady(value: &Value) -> bool {
        match value {
            Value::Number(number) => {
                number.as_str().len() < 16 && number_text(number.as_str()) == number.as_str()
            }
            // JavaScript puts keys that are numbers first.
            _ => {
                !members(value).any(|(key, _)| key.parse::<u32>().is_ok())
                    && children(value).all(is_steady)
            }
        }
    }
    is_steady(parsed) && indent(parsed.to_string().as_bytes(), 4) == text.as_bytes()
}
