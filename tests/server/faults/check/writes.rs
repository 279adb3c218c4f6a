//! What is promised of admin writes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::super::history::{Attempt, Harm, History, Outcome, Sighting, lines};
use super::grouped;

fn attempts_by_write(history: &History) -> BTreeMap<u64, Vec<&Attempt>> {
    grouped(&history.attempts, |attempt| attempt.write)
}

fn copies_by_write(history: &History) -> BTreeMap<u64, Vec<&u64>> {
    grouped(history.ending.stubs.iter().flatten(), |write| **write)
}

fn revision(attempt: &Attempt) -> Option<&str> {
    match &attempt.outcome {
        Outcome::Acknowledged { revision, .. } => Some(revision),
        _ => None,
    }
}

/// No write is applied twice, and an acknowledged one is there, under one revision.
pub fn happen_once(history: &History) -> Vec<String> {
    let copies = copies_by_write(history);
    let judge = |(write, attempts): (u64, Vec<&Attempt>)| {
        let revisions: BTreeSet<_> = attempts.iter().copied().filter_map(revision).collect();
        let fault = match (copies.get(&write).map_or(0, Vec::len), revisions.len()) {
            (0, 1..) => "was acknowledged and lost",
            (2.., _) => "was applied more than once",
            (_, 2..) => "was acknowledged under several revisions",
            _ => return None,
        };
        Some(format!("write {write} {fault}:\n{}", lines(attempts)))
    };
    attempts_by_write(history).into_iter().filter_map(judge).collect()
}

/// A write stands before those that were first sent after it was acknowledged.
pub fn keep_their_order(history: &History) -> Vec<String> {
    let (attempts, mut violations) = (attempts_by_write(history), Vec::new());
    for writes in &history.ending.stubs {
        let mut latest_start = Duration::ZERO;
        for (write, attempts) in writes.iter().filter_map(|write| attempts.get_key_value(write)) {
            if attempts.iter().any(|it| revision(it).is_some() && it.span.ended < latest_start) {
                violations
                    .push(format!("write {write} stands after a later one:\n{}", lines(attempts)));
            }
            latest_start = latest_start.max(attempts[0].span.began);
        }
    }
    violations
}

/// A ready node serves a write, unless every acknowledgement so far has named that node.
pub fn are_read_back(history: &History) -> Vec<String> {
    let attempts = attempts_by_write(history);
    let judge = |miss: &Sighting| {
        let is_promise = |attempt: &&&Attempt| {
            let Outcome::Acknowledged { lagging, .. } = &attempt.outcome else { return false };
            let may_be_named =
                miss.node_id.as_ref().map_or(!lagging.is_empty(), |id| lagging.contains(id));
            attempt.span.ended <= miss.span.began && !may_be_named
        };
        let promise = attempts[&miss.write].iter().find(is_promise)?;
        Some(format!(
            "place {} was ready and did not serve a write:\n  {promise:?}\n  {miss:?}",
            miss.place
        ))
    };
    history.sightings.iter().filter(|sighting| !sighting.is_served).filter_map(judge).collect()
}

/// A write answered with an op id happens, unless the only disk that held it was thrown away.
/// Appending a stub overwrites nothing, so it cannot be refused as superseded.
pub fn are_settled_once_parked(history: &History) -> Vec<String> {
    let copies = copies_by_write(history);
    let judge = |attempt: &Attempt| {
        let Outcome::Parked { op_id } = &attempt.outcome else { return None };
        let may_be_lost =
            history.suffered(attempt.place, attempt.span, &[Harm::Wipe, Harm::Remove]);
        let fault =
            match (copies.contains_key(&attempt.write), history.ending.applied.contains(op_id)) {
                (true, true) => return None,
                (false, false) if may_be_lost => return None,
                (false, false) => "never happened",
                _ => "has a status that the config contradicts",
            };
        Some(format!("a parked write {fault}: {attempt:?}"))
    };
    history.attempts.iter().filter_map(judge).collect()
}
