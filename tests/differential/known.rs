//! Disagreements that are Mountebank's bugs, which Fissure does not copy.

use serde_json::Value;

use crate::server::Answer;

/// The earlier of the two stubs that answered, if the answers say which. Otherwise the imposter.
pub fn suspect<'a>(imposter: &'a Value, ours: &Answer, theirs: &Answer) -> &'a Value {
    let first = [ours, theirs].iter().filter_map(|answer| answer.body.parse::<usize>().ok()).min();
    first.and_then(|first| imposter["stubs"].get(first)?.get("predicates")).unwrap_or(imposter)
}

pub fn explain(suspect: &Value, ours: &Answer, theirs: &Answer) -> Option<&'static str> {
    let failed_with = |text| theirs.status == 500 && theirs.body.contains(text);
    let comparisons = comparisons(suspect);
    let any = |test: &dyn Fn(&Value) -> bool| comparisons.iter().any(|comparison| test(comparison));
    let we_match_more = ours.body.parse().unwrap_or(usize::MAX)
        < theirs.body.parse().unwrap_or(usize::MAX)
        || suspect.to_string().contains(r#""not""#);
    Some(if ours.status == 500 && theirs.status == 500 {
        "both fail, in different words"
    } else if failed_with("is not a function") || failed_with("Cannot read properties of null") {
        "Mountebank throws on a JSON value that is not a string"
    } else if any(&|comparison| comparison.get("deepEquals").is_none() && holds_array(comparison))
        && we_match_more
    {
        "Mountebank compares an expected array with a single value by position"
    } else if any(&|comparison| comparison.get("deepEquals").is_some() && is_computed(comparison)) {
        "Mountebank never passes count() or boolean() in deepEquals"
    } else if ["undefined", "[object Object]"]
        .iter()
        .any(|word| format!("{theirs:?}").contains(word) && !format!("{ours:?}").contains(word))
    {
        "Mountebank copies `undefined` or `[object Object]`"
    } else {
        return None;
    })
}

fn comparisons(predicate: &Value) -> Vec<&Value> {
    let inner = ["not", "and", "or"].iter().find_map(|name| predicate.get(name));
    match (predicate, inner) {
        (Value::Array(predicates), _) => predicates.iter().flat_map(comparisons).collect(),
        (_, Some(inner)) => comparisons(inner),
        _ if predicate.get("stubs").is_some() => Vec::new(),
        _ => vec![predicate],
    }
}

fn holds_array(value: &Value) -> bool {
    value.is_array() || value.as_object().is_some_and(|members| members.values().any(holds_array))
}

fn is_computed(comparison: &Value) -> bool {
    comparison["xpath"]["selector"]
        .as_str()
        .is_some_and(|selector| selector.starts_with("count") || selector.starts_with("boolean"))
}
