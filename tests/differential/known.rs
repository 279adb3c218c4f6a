//! Disagreements that are Mountebank's bugs, which Fissure does not copy.

use serde_json::Value;

use crate::generate::Sample;
use crate::server::Answer;

/// The predicates of the earlier stub that answered, if the answers say which. Else the imposter.
pub fn suspect<'a>(imposter: &'a Value, ours: &Answer, theirs: &Answer) -> &'a Value {
    let first = [ours, theirs].iter().filter_map(|answer| answer.body.parse::<usize>().ok()).min();
    first.and_then(|first| imposter["stubs"].get(first)?.get("predicates")).unwrap_or(imposter)
}

pub fn explain(
    suspect: &Value,
    request: &Sample,
    ours: &Answer,
    theirs: &Answer,
) -> Option<&'static str> {
    let failed_with = |text| theirs.status == 500 && theirs.body.contains(text);
    let only_theirs =
        |word| format!("{theirs:?}").contains(word) && !format!("{ours:?}").contains(word);
    let parsed = |answer: &Answer| serde_json::from_str::<Value>(&answer.body).ok();
    let same_head = (ours.status, &ours.headers) == (theirs.status, &theirs.headers);
    let default_is_binary = suspect["defaultResponse"]["_mode"] == "binary";
    let bugs = [
        (ours.status == 500 && theirs.status == 500, "both fail, in different words"),
        (
            failed_with("is not a function") || failed_with("Cannot read properties of null"),
            "Mountebank throws on a JSON value that is not a string",
        ),
        (
            only_theirs("undefined") || only_theirs("[object Object]"),
            "Mountebank copies `undefined` or `[object Object]`",
        ),
        (only_theirs("urn:shop"), "Mountebank counts namespace declarations as attributes"),
        (
            theirs.body.starts_with("<%") && suspect.to_string().contains("*[(@"),
            "Mountebank drops every hit when a computed index meets a scalar",
        ),
        (
            same_head
                && ours.body.contains("\"2\"")
                && parsed(ours).is_some()
                && parsed(ours) == parsed(theirs),
            "Mountebank moves keys that are numbers to the front",
        ),
        (
            same_head && default_is_binary && ours.body.starts_with(['[', '{']),
            "Mountebank decodes a JSON body as base64",
        ),
        (
            request.headers.contains(": \r\n") && ours.body.contains("[\n            \"\","),
            "Mountebank drops the empty first value of a repeated header",
        ),
    ];
    first(&bugs).or_else(|| in_predicates(suspect, &request.body))
}

fn first(bugs: &[(bool, &'static str)]) -> Option<&'static str> {
    bugs.iter().find(|(applies, _)| *applies).map(|(_, bug)| *bug)
}

fn in_predicates(predicate: &Value, body: &str) -> Option<&'static str> {
    if let Some(predicates) = predicate.as_array() {
        return predicates.iter().find_map(|predicate| in_predicates(predicate, body));
    } else if let Some(inner) = ["not", "and", "or"].iter().find_map(|name| predicate.get(name)) {
        return in_predicates(inner, body);
    } else if predicate.get("stubs").is_some() {
        return None;
    }
    let has = |key| predicate.get(key).is_some();
    let (jsonpath, xpath) =
        (predicate["jsonpath"]["selector"].as_str(), predicate["xpath"]["selector"].as_str());
    let computes =
        xpath.is_some_and(|xpath| xpath.starts_with("count") || xpath.starts_with("boolean"));
    let walks = jsonpath.is_some_and(|path| path.contains('*') || path.contains(".."));
    let tests_text = ["matches", "contains", "startsWith", "endsWith"].into_iter().any(has);
    first(&[
        (
            !has("deepEquals") && holds_array(predicate),
            "Mountebank compares an expected array with a single value by position",
        ),
        (
            computes && has("deepEquals"),
            "Mountebank never passes count() or boolean() in deepEquals",
        ),
        (computes && !body.starts_with('<'), "Mountebank counts nodes in text that is not XML"),
        (xpath.is_some() && has("except"), "Mountebank reads an emptied element as `undefined`"),
        (
            predicate["exists"]["body"].is_object() && body.contains('['),
            "Mountebank finds every key in any array",
        ),
        (
            jsonpath.is_some_and(|path| path.ends_with("k[0]")) && !body.contains("\"k\":["),
            "Mountebank indexes into strings",
        ),
        (
            predicate["matches"].to_string().contains("[^a]") && body.contains('{'),
            "Mountebank matches against `[object Object]`",
        ),
        (
            walks && tests_text && body.contains('['),
            "Mountebank uses array methods on a nested array",
        ),
        (
            walks && body.contains("\"k\"") && body.contains("\"K\""),
            "Mountebank loses one of two keys that differ in case",
        ),
    ])
}

fn holds_array(value: &Value) -> bool {
    value.is_array() || value.as_object().is_some_and(|members| members.values().any(holds_array))
}
