//! What a debug report shows of a response.

use serde_json::{Map, Value};

use crate::limits::BODY_PREVIEW_CHARS;
use crate::model::config::RESPONSE_TYPES;
use crate::model::json::{as_number, to_text, truthy};

/// The `responsePreview` for a response in its stored form. Its tokens are left as written.
pub fn preview(response: &Value) -> Value {
    let mut kinds = RESPONSE_TYPES.into_iter();
    let kind = kinds.find(|kind| truthy(response, kind).is_some()).unwrap_or("_rift");
    let mut preview = Map::new();
    preview.insert("responseType".into(), kind.into());
    if let Some(fields) = truthy(response, "is") {
        let status = truthy(fields, "statusCode").map_or(200.into(), |status| {
            as_number(status).map_or_else(|| status.clone(), |number| (number as u16).into())
        });
        preview.insert("statusCode".into(), status);
        preview.extend(truthy(fields, "headers").map(|it| ("headers".into(), it.clone())));
        if let Some(body) = truthy(fields, "body").or(truthy(fields, "data")) {
            let start: String = to_text(body).chars().take(BODY_PREVIEW_CHARS).collect();
            preview.insert("bodyPreview".into(), start.into());
        }
    }
    preview.into()
}
