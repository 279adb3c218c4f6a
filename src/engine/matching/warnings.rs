//! Stubs that are probably never reached, or that repeat an earlier one.

use hashbrown::HashMap;
use serde_json::{Value, json};

use crate::limits::{MAX_IMPOSTER_WARNINGS, MAX_PAIRWISE_STUBS};
use crate::model::json::truthy;
use crate::select::case;

/// Entries of `_rift.warnings` in stub order. It stops once there are more than get listed.
pub fn warnings(stubs: &[Value]) -> Vec<Value> {
    let mut found = Vec::new();
    let (mut ids, mut catch_alls, mut seen) = (HashMap::new(), HashMap::new(), HashMap::new());
    for (index, stub) in stubs.iter().enumerate() {
        if found.len() > MAX_IMPOSTER_WARNINGS {
            break;
        }
        let mut warn =
            |kind, message, earlier| found.push(warning(kind, message, index, stub, earlier));
        let first = |first: &mut usize| Some(*first).filter(|&first| first < index);
        if let Some(id) = stub["id"].as_str()
            && let Some(earlier) = first(ids.entry(id).or_insert(index))
        {
            warn(
                "duplicate_id",
                format!("stub {index} has the id `{id}`, as stub {earlier} does"),
                Some(earlier),
            );
        }
        let scope = Scope::of(stub);
        let twin = first(seen.entry((scope, canonical(predicates(stub)))).or_insert(index));
        if let Some(earlier) = twin {
            let message = format!(
                "stub {index} has the same predicates as stub {earlier}, which answers first"
            );
            warn("exact_duplicate", message, Some(earlier));
        }
        let catch_all = scope.wider().filter_map(|wider| catch_alls.get(&wider).copied()).min();
        if predicates(stub).is_empty() {
            warn(
                "catch_all",
                format!("stub {index} has no predicates, so it matches every request"),
                None,
            );
            let hides = |later: &Value| scope.covers(Scope::of(later));
            if first(catch_alls.entry(scope).or_insert(index)).is_none()
                && stubs[index + 1..].iter().any(hides)
            {
                let message = format!(
                    "stub {index} matches every request, so later stubs are not reached; move it last"
                );
                warn("catch_all_not_last", message, None);
            }
        } else if twin.is_none()
            && let Some(earlier) = catch_all.or_else(|| broader_stub(stubs, index))
        {
            let message = format!(
                "stub {index} may never match, because stub {earlier} takes its requests; move it up"
            );
            warn("potentially_shadowed", message, Some(earlier));
        }
    }
    found
}

fn warning(
    kind: &str,
    message: String,
    index: usize,
    stub: &Value,
    earlier: Option<usize>,
) -> Value {
    let mut warning = json!({ "warningType": kind, "message": message, "stubIndex": index });
    if let Some(id) = stub["id"].as_str() {
        warning["stubId"] = id.into();
    }
    if let Some(earlier) = earlier {
        warning["shadowedByIndex"] = earlier.into();
    }
    warning
}

/// The requests that a stub is offered at all.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scope<'a> {
    space: Option<&'a str>,
    /// The scenario, and the state it must be in.
    gate: Option<(Option<&'a str>, &'a str)>,
}

impl<'a> Scope<'a> {
    fn of(stub: &'a Value) -> Self {
        let state = stub["requiredScenarioState"].as_str().or(stub["whenScenarioStateIs"].as_str());
        Self {
            space: stub["space"].as_str(),
            gate: state.map(|state| (stub["scenarioName"].as_str(), state)),
        }
    }

    /// This scope and those that include it.
    fn wider(self) -> impl Iterator<Item = Self> {
        [self.space, None]
            .into_iter()
            .flat_map(move |space| [self.gate, None].map(|gate| Self { space, gate }))
    }

    fn covers(self, other: Self) -> bool {
        other.wider().any(|wider| wider == self)
    }
}

fn predicates(stub: &Value) -> &[Value] {
    stub["predicates"].as_array().map_or(&[], Vec::as_slice)
}

/// Objects hash and compare alike whatever the order of their keys; this orders the list too.
fn canonical(predicates: &[Value]) -> Vec<&Value> {
    use std::hash::BuildHasher;
    let mut sorted: Vec<_> = predicates.iter().collect();
    sorted
        .sort_by_cached_key(|predicate| foldhash::fast::FixedState::default().hash_one(predicate));
    sorted
}

/// An earlier stub whose every predicate follows from one of this stub's.
fn broader_stub(stubs: &[Value], index: usize) -> Option<usize> {
    if stubs.len() > MAX_PAIRWISE_STUBS {
        return None;
    }
    let (own, scope) = (predicates(&stubs[index]), Scope::of(&stubs[index]));
    stubs[..index].iter().position(|earlier| {
        predicates(earlier).iter().all(|broad| follows(broad, own))
            && Scope::of(earlier).covers(scope)
    })
}

fn follows(broad: &Value, narrow: &[Value]) -> bool {
    let Some((operator, fields)) = simple(broad) else { return narrow.contains(broad) };
    fields.iter().all(|(field, wanted)| {
        narrow.iter().filter_map(simple).any(|(own_operator, own_fields)| {
            match (own_fields.get(field), wanted) {
                (Some(Value::String(own)), Value::String(wanted)) => {
                    let (own, wanted) = (case::lower(own), case::lower(wanted));
                    match (operator, own_operator) {
                        ("equals", "equals") => own == wanted,
                        ("startsWith", "equals" | "startsWith") => own.starts_with(&*wanted),
                        ("endsWith", "equals" | "endsWith") => own.ends_with(&*wanted),
                        ("contains", _) => own.contains(&*wanted),
                        _ => false,
                    }
                }
                (own, _) => operator == own_operator && own == Some(wanted),
            }
        })
    })
}

/// The operator and fields of a test on text that has no parameters.
fn simple(predicate: &Value) -> Option<(&'static str, &serde_json::Map<String, Value>)> {
    if ["caseSensitive", "except", "jsonpath", "xpath"]
        .iter()
        .any(|key| truthy(predicate, key).is_some())
    {
        return None;
    }
    ["equals", "startsWith", "endsWith", "contains"]
        .into_iter()
        .find_map(|operator| Some((operator, predicate[operator].as_object()?)))
}
