//! The JSON Schema of a config file, and the keys of an imposter that it does not have.

use serde_json::{Map, Value};

use super::Problem;

pub const TEXT: &str = include_str!("schema.json");

/// Keys that people add as notes to each other or to their editor.
pub fn is_annotation(key: &str) -> bool {
    ["_", "$", "x-", "//"].iter().any(|prefix| key.starts_with(prefix))
}

pub struct Vocabulary {
    definitions: Value,
}

impl Default for Vocabulary {
    fn default() -> Self {
        let mut schema: Value = TEXT.parse().expect("the schema is JSON");
        Self { definitions: schema["$defs"].take() }
    }
}

impl Vocabulary {
    pub fn unknown_keys(&self, imposter: &Value) -> Vec<Problem> {
        self.walk(imposter, &self.definitions["imposter"])
    }

    fn walk(&self, value: &Value, schema: &Value) -> Vec<Problem> {
        if let Some(name) = schema["$ref"].as_str().and_then(|link| link.strip_prefix("#/$defs/")) {
            return self.walk(value, &self.definitions[name]);
        }
        if let Some(choices) = schema["anyOf"].as_array() {
            // Choices differ in type, and only the one of the value's own type has anything to say.
            return choices.iter().flat_map(|choice| self.walk(value, choice)).collect();
        }
        let mut found = Vec::new();
        match (value, &schema["properties"]) {
            (Value::Array(items), _) if schema["items"].is_object() => {
                for (index, item) in items.iter().enumerate() {
                    let inside = self.walk(item, &schema["items"]).into_iter();
                    found.extend(inside.map(|problem| problem.within(format_args!("[{index}]"))));
                }
            }
            (Value::Object(members), Value::Object(known)) => {
                let is_closed = schema["additionalProperties"] == false;
                for (key, member) in members {
                    let inside = match known.get(key) {
                        Some(schema) => self.walk(member, schema),
                        None if is_closed && !is_annotation(key) => vec![unknown(key, known)],
                        None => continue,
                    };
                    found.extend(inside.into_iter().map(|problem| problem.within(key)));
                }
            }
            _ => {}
        }
        found
    }
}

fn unknown(key: &str, known: &Map<String, Value>) -> Problem {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let written = letters(key);
    let resembles = |name: &&String| {
        let name = letters(name);
        let shared = name.bytes().zip(written.bytes()).take_while(|(a, b)| a == b).count();
        shared >= 4 && name.len().abs_diff(written.len()) <= 4
    };
    let similar =
        known.keys().find(|name| letters(name) == written).or_else(|| known.keys().find(resembles));
    let hint = similar.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
    Problem::bad_data(format!("unknown key; it is ignored{hint}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_misspelt_keys_at_any_depth_and_leaves_data_alone() {
        let imposter = json!({"_note": 1, "_rift": {"flowstate": {}}, "stubs": [{
            "predicates": [{"not": {"equals": {"anything": 1}, "casesensitive": true}}],
            "responses": [{"is": {"status": 404, "body": {"anything": 1}}, "_behaviors": {"zzz": 1}}],
        }]});
        let found = Vocabulary::default().unknown_keys(&imposter);
        assert_eq!(
            found.iter().map(Problem::to_string).collect::<Vec<_>>(),
            [
                "_rift.flowstate: unknown key; it is ignored; did you mean `flowState`?",
                "stubs[0].predicates[0].not.casesensitive: unknown key; it is ignored; did you mean `caseSensitive`?",
                "stubs[0].responses[0].is.status: unknown key; it is ignored; did you mean `statusCode`?",
                "stubs[0].responses[0]._behaviors.zzz: unknown key; it is ignored",
            ]
        );
    }
}
