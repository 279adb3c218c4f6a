//! A tcp or smtp request, as the fields that Mountebank gives it.

use std::sync::{Arc, OnceLock};

use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::to_object;

const ATTACHMENTS: &str = "attachments";

#[derive(Clone, Debug, Default)]
pub struct Fields {
    light: Map<String, Value>,
    attachments: Option<Arc<Attachments>>,
}

/// Each byte of an attachment is a JSON number, which takes 4 bytes as text and 80 in a tree.
#[derive(Debug)]
struct Attachments {
    json: Box<RawValue>,
    /// Every field of the mail, once something has asked for these.
    parsed: OnceLock<Map<String, Value>>,
}

impl Fields {
    pub fn new(light: Map<String, Value>, attachments: Option<Box<RawValue>>) -> Self {
        let unparsed = |json| Arc::new(Attachments { json, parsed: OnceLock::new() });
        Self { light, attachments: attachments.map(unparsed) }
    }

    /// Reads what serialising wrote.
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Written {
            attachments: Option<Box<RawValue>>,
            #[serde(flatten)]
            light: Map<String, Value>,
        }
        serde_json::from_slice(json).map(|it: Written| Self::new(it.light, it.attachments))
    }

    pub fn all(&self) -> &Map<String, Value> {
        match &self.attachments {
            Some(attachments) => attachments.parsed.get_or_init(|| to_object(self)),
            None => &self.light,
        }
    }

    /// Enough of the fields to look for `name` among them, in any letter case.
    pub fn including(&self, name: &str) -> &Map<String, Value> {
        if name.eq_ignore_ascii_case(ATTACHMENTS) { self.all() } else { &self.light }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.including(name).get(name)
    }
}

impl From<Map<String, Value>> for Fields {
    fn from(fields: Map<String, Value>) -> Self {
        Self::new(fields, None)
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(None)?;
        self.light.iter().try_for_each(|(name, value)| fields.serialize_entry(name, value))?;
        if let Some(attachments) = &self.attachments {
            fields.serialize_entry(ATTACHMENTS, &attachments.json)?;
        }
        fields.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attachments_are_parsed_only_when_named() {
        let json = r#"{"subject":"Hi","to":[],"attachments":[{"content":{"data":[1,2]}}]}"#;
        let mail = Fields::parse(json.as_bytes()).unwrap();
        assert_eq!(mail.get("subject").unwrap(), "Hi");
        assert_eq!(serde_json::to_string(&mail).unwrap(), json);
        assert!(mail.attachments.as_ref().unwrap().parsed.get().is_none());
        assert_eq!(mail.including("Attachments")[ATTACHMENTS][0]["content"]["data"][1], 2);
        assert_eq!(serde_json::to_string(mail.all()).unwrap(), json);
    }
}
