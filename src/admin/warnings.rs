//! Advisory findings about an imposter. None of them blocks a write.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::engine::response::{ResponseRules, Responses};
use crate::limits::MAX_IMPOSTER_WARNINGS;
use crate::model::config::protocol_of;
use crate::model::json::truthy;
use crate::model::schema::Vocabulary;
use crate::model::{Problem, Settings};

static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(Vocabulary::default);

/// Keys that other servers act on and this one accepts, with what to do instead.
const IGNORED_FIELDS: [(&str, &str); 4] = [
    ("/recordMatches", "`recordMatches` has no effect; start the server with --debug"),
    ("/ciphers", "`ciphers` has no effect; the cipher suites are fixed"),
    ("/_rift/metrics", "`_rift.metrics` has no effect; metrics are always kept"),
    ("/_rift/proxy", "`_rift.proxy` has no effect; set these on the proxy response"),
];

/// The entries of `_rift.warnings`.
pub(super) fn listed<'a>(
    settings: &Settings,
    fields: &Value,
    stubs: impl Iterator<Item = &'a str>,
) -> Vec<Value> {
    let mut imposter = fields.clone();
    imposter["stubs"] = parse(stubs).into();
    let mut found =
        in_stubs(settings, fields, imposter["stubs"].as_array().map_or(&[], Vec::as_slice));
    let unknown = |problem: Problem| ignored(problem.to_string(), None);
    found.extend(VOCABULARY.unknown_keys(&imposter).into_iter().map(unknown));
    if found.len() > MAX_IMPOSTER_WARNINGS {
        found.truncate(MAX_IMPOSTER_WARNINGS);
        let message = format!("only the first {MAX_IMPOSTER_WARNINGS} findings are listed");
        found.push(json!({ "warningType": "truncated", "message": message }));
    }
    found
}

pub(super) fn parse<'a>(stubs: impl Iterator<Item = &'a str>) -> Vec<Value> {
    stubs.map(|stub| serde_json::from_str(stub).unwrap_or_default()).collect()
}

/// Every finding but unknown keys.
pub(super) fn in_stubs(settings: &Settings, fields: &Value, stubs: &[Value]) -> Vec<Value> {
    let is_set = |pointer| fields.pointer(pointer).is_some_and(crate::model::json::is_truthy);
    let set = IGNORED_FIELDS.iter().filter(|(pointer, _)| is_set(pointer));
    let mut found: Vec<Value> =
        set.map(|(_, message)| ignored(message.to_string(), None)).collect();
    let rules = ResponseRules::compile(fields, protocol_of(fields), settings);
    for (index, stub) in stubs.iter().enumerate() {
        let mut responses = stub["responses"].as_array().into_iter().flatten();
        if responses.clone().any(|response| truthy(response, "_behaviors").is_some()) {
            let message = "`_behaviors` has no effect beside `behaviors`; move them into that list";
            found.push(ignored(message.into(), Some(index)));
        }
        // A bare `is` has no key to ignore, which spares compiling most stubs again.
        let is_bare = |response: &Value| response.as_object().is_some_and(|keys| keys.len() == 1);
        if !responses.all(is_bare)
            && let Ok(rules) = &rules
            && let Ok(compiled) = Responses::compile(stub, rules)
        {
            found.extend(compiled.warnings().iter().map(|text| ignored(text.clone(), Some(index))));
        }
    }
    found
}

fn ignored(message: String, stub: Option<usize>) -> Value {
    let mut warning = json!({ "warningType": "config_key_ignored", "message": message });
    if let Some(index) = stub {
        warning["stubIndex"] = index.into();
    }
    warning
}
