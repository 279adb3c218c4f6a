//! What is promised of `proxyOnce`.

use std::collections::BTreeSet;

use fissure::limits::CLAIM_LEASE;

use super::super::history::{Harm, History, ProxyCall, lines};
use super::grouped;

const CRASHES: [Harm; 4] = [Harm::Kill, Harm::Retire, Harm::Wipe, Harm::Blackout];
/// A node that stops may still pass on an answer whose recording it could not commit.
const STOPS: [Harm; 2] = [Harm::Restart, Harm::Remove];

/// Of the requests that reached the upstream with one signature, all but one lost their claim: the
/// process ended under them, or they were held up for as long as a claim lasts.
pub fn calls_upstream_once(history: &History) -> Vec<String> {
    let reached = grouped(&history.ending.upstream_calls, |caller| **caller);
    let may_have_lost_claim = |call: &ProxyCall| {
        call.span.ended - call.span.began >= CLAIM_LEASE
            || (call.answer.is_none() && history.suffered(call.place, call.span, &CRASHES))
            || history.suffered(call.place, call.span, &STOPS)
    };
    let judge = |(signature, calls): (u64, Vec<&ProxyCall>)| {
        let firm = calls.iter().filter(|call| !may_have_lost_claim(call));
        let holders: Vec<_> = firm.filter_map(|call| reached.get(&call.caller)).flatten().collect();
        (holders.len() > 1).then(|| {
            format!(
                "signature {signature} reached the upstream from callers {holders:?}:\n{}",
                lines(calls)
            )
        })
    };
    grouped(&history.proxy_calls, |call| call.signature).into_iter().filter_map(judge).collect()
}

/// A signature has one recording at most, and a caller gets that or the answer to its own call.
pub fn replays_its_recording(history: &History) -> Vec<String> {
    let recordings = &history.ending.recordings;
    let repeated = grouped(recordings, |(signature, _)| *signature)
        .into_iter()
        .filter(|(_, all)| all.len() > 1);
    let recorded: BTreeSet<_> = recordings.iter().collect();
    let is_wrong = |call: &&ProxyCall| {
        call.answer.is_some_and(|answer| {
            answer != call.caller && !recorded.contains(&(call.signature, answer))
        })
    };
    let wrong = history.proxy_calls.iter().filter(is_wrong);
    repeated
        .map(|(signature, all)| format!("signature {signature} was recorded {} times", all.len()))
        .chain(wrong.map(|call| format!("a replay is not of the recording: {call:?}")))
        .collect()
}
