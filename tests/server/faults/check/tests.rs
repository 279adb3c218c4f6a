//! Each check passes a sound history and fails a doctored one.

use std::time::Duration;

use serde_json::json;

use super::super::history::Step::{Advanced, MayHaveAdvanced, Read};
use super::super::history::*;
use super::super::mocks::LAP;

const ASYNC_COUNTER: Flow = Flow(0);
const SYNC_SCENARIO: Flow = Flow(1);
const SYNC_COUNTER: Flow = Flow(3);

fn span(began: u64, ended: u64) -> Span {
    Span { began: Duration::from_millis(began), ended: Duration::from_millis(ended) }
}

fn fault(harm: Harm, victim: usize, span: Span) -> Fault {
    Fault { span, harm, victims: vec![victim] }
}

#[track_caller]
fn assert_sound(history: &History) {
    assert_eq!(super::all(history), [""; 0]);
}

#[track_caller]
fn assert_caught(history: &History, words: &str) {
    let violations = super::all(history);
    assert!(matches!(&violations[..], [only] if only.contains(words)), "{violations:?}");
}

/// The steps one after another, ten milliseconds apart.
fn in_turn(flow: Flow, steps: &[Step]) -> History {
    let call = |(step, at): (&Step, u64)| FlowCall {
        span: span(at * 10, at * 10 + 5),
        place: 0,
        flow,
        step: *step,
    };
    History { flow_calls: steps.iter().zip(0..).map(call).collect(), ..History::default() }
}

#[test]
fn a_lost_repeated_or_stale_step_is_caught() {
    let moved = Advanced(None);
    assert_sound(&in_turn(ASYNC_COUNTER, &[Read(0), moved, moved, Read(2)]));
    for steps in [[moved, moved, Read(1)], [moved, moved, Read(3)], [moved, Read(1), Read(0)]] {
        assert_caught(&in_turn(ASYNC_COUNTER, &steps), "not linearizable");
    }
}

#[test]
fn racing_requests_pass_gates_in_either_order_but_never_the_same_gate() {
    let racing = |first, second| {
        let mut history = in_turn(SYNC_SCENARIO, &[Advanced(Some(first)), Advanced(Some(second))]);
        history.flow_calls[0].span = span(0, 20);
        history
    };
    assert_sound(&racing(1, 0));
    assert_caught(&racing(0, 0), "not linearizable");
    let laps: Vec<_> = (0..2 * LAP).map(|step| Advanced(Some(step % LAP))).collect();
    assert_sound(&in_turn(SYNC_SCENARIO, &laps));
}

#[test]
fn an_indeterminate_step_happens_once_or_never_and_not_before_it_was_sent() {
    assert_sound(&in_turn(
        ASYNC_COUNTER,
        &[MayHaveAdvanced, Read(0), MayHaveAdvanced, Read(0), Read(1)],
    ));
    for steps in [
        &[MayHaveAdvanced, Read(2)][..],
        &[Read(1), MayHaveAdvanced],
        &[MayHaveAdvanced, Read(1), Read(0)],
    ] {
        assert_caught(&in_turn(ASYNC_COUNTER, steps), "not linearizable");
    }
    let many = [vec![MayHaveAdvanced; 100], vec![Read(50), Read(49)]].concat();
    assert_caught(&in_turn(ASYNC_COUNTER, &many), "not linearizable");
}

#[test]
fn only_a_blackout_excuses_a_loss_and_only_in_an_async_flow_that_it_hit() {
    let lost = |flow, harm, span| History {
        faults: vec![fault(harm, 0, span)],
        ..in_turn(flow, &[Advanced(None), Read(0)])
    };
    assert_sound(&lost(ASYNC_COUNTER, Harm::Blackout, span(6, 9)));
    assert_caught(&lost(ASYNC_COUNTER, Harm::Blackout, span(16, 19)), "not linearizable");
    assert_caught(&lost(ASYNC_COUNTER, Harm::Kill, span(6, 9)), "not linearizable");
    assert_caught(&lost(SYNC_COUNTER, Harm::Blackout, span(6, 9)), "not linearizable");
}

fn acknowledged(revision: &str, lagging: &str) -> Outcome {
    Outcome::Acknowledged { revision: revision.into(), lagging: lagging.into() }
}

/// The attempts one after another, and the writes that the fleet ended with.
fn written(attempts: &[(u64, Outcome)], stubs: &[u64]) -> History {
    let attempt = |((write, outcome), at): ((u64, Outcome), u64)| Attempt {
        span: span(at * 10, at * 10 + 5),
        place: 0,
        write,
        outcome,
    };
    History {
        attempts: attempts.iter().cloned().zip(0..).map(attempt).collect(),
        ending: Ending { stubs: vec![stubs.to_vec()], ..Ending::default() },
        ..History::default()
    }
}

#[test]
fn a_lost_repeated_or_reordered_write_is_caught() {
    let attempts = [(1, Outcome::Unknown), (2, acknowledged("7", "")), (3, acknowledged("8", ""))];
    assert_sound(&written(&attempts, &[2, 3]));
    assert_sound(&written(&attempts, &[2, 3, 1]));
    assert_caught(&written(&attempts, &[1, 2]), "acknowledged and lost");
    assert_caught(&written(&attempts, &[1, 2, 3, 1]), "more than once");
    assert_caught(&written(&attempts, &[3, 2]), "after a later one");
    let retried = [(1, acknowledged("7", "")), (1, acknowledged("8", ""))];
    assert_caught(&written(&retried, &[1]), "several revisions");
}

#[test]
fn a_miss_is_caught_unless_a_warning_named_the_node() {
    let missed = |node_id: Option<&str>, lagging| {
        let node_id = node_id.map(str::to_owned);
        History {
            sightings: vec![Sighting {
                span: span(6, 7),
                place: 1,
                node_id,
                write: 1,
                is_served: false,
            }],
            ..written(&[(1, acknowledged("7", lagging))], &[1])
        }
    };
    assert_sound(&missed(Some("11"), "unreachable=11"));
    assert_sound(&missed(None, "unreachable=11"));
    assert_caught(&missed(Some("22"), "unreachable=11"), "did not serve");
    assert_caught(&missed(None, ""), "did not serve");
}

#[test]
fn a_parked_write_that_vanishes_is_caught_unless_its_disk_did() {
    let parked = |stubs: &[u64]| written(&[(1, Outcome::Parked { op_id: "op".into() })], stubs);
    let vanished = |fault| History { faults: vec![fault], ..parked(&[]) };
    assert_sound(&vanished(fault(Harm::Wipe, 0, span(0, 9))));
    assert_caught(&vanished(fault(Harm::Wipe, 1, span(0, 9))), "never happened");
    assert_caught(&vanished(fault(Harm::Wipe, 0, span(6, 9))), "never happened");
    assert_caught(&vanished(fault(Harm::Kill, 0, span(0, 9))), "never happened");
    let mut replayed = parked(&[1]);
    assert_caught(&replayed, "contradicts");
    replayed.ending.applied.insert("op".into());
    assert_sound(&replayed);
}

/// Callers 1 and 2, at places 1 and 2, both ask for signature 9.
fn proxied(answers: [Option<u64>; 2], upstream_calls: &[u64], recorded: &[u64]) -> History {
    let call = |(answer, caller)| ProxyCall {
        span: span(0, 50),
        place: caller as usize,
        signature: 9,
        caller,
        answer,
    };
    let recordings = recorded.iter().map(|answer| (9, *answer)).collect();
    History {
        proxy_calls: answers.into_iter().zip(1_u64..).map(call).collect(),
        ending: Ending { upstream_calls: upstream_calls.to_vec(), recordings, ..Ending::default() },
        ..History::default()
    }
}

#[test]
fn a_second_upstream_call_is_caught_unless_a_holder_lost_its_claim() {
    assert_sound(&proxied([Some(1), Some(1)], &[1], &[1]));
    assert_caught(&proxied([Some(1), Some(1)], &[1, 1], &[1]), "reached the upstream");
    let killed = |victim| History {
        faults: vec![fault(Harm::Kill, victim, span(10, 90))],
        ..proxied([None, Some(2)], &[1, 2], &[2])
    };
    assert_sound(&killed(1));
    assert_caught(&killed(2), "reached the upstream");
    let mut both_answered = proxied([Some(1), Some(2)], &[1, 2], &[2]);
    assert_caught(&both_answered, "reached the upstream");
    both_answered.proxy_calls[0].span = span(0, 5_500);
    assert_sound(&both_answered);
}

#[test]
fn a_lost_or_repeated_recording_is_caught() {
    assert_caught(&proxied([Some(1), Some(1)], &[1], &[]), "not of the recording");
    assert_caught(&proxied([Some(1), Some(1)], &[1], &[1, 1]), "recorded 2 times");
}

#[test]
fn nodes_that_differ_and_surprises_are_caught() {
    let mut history = History::default();
    history.ending.configs = vec![(0, json!([1, 2])), (1, json!([1, 2]))];
    assert_sound(&history);
    history.ending.configs.push((2, json!([2, 1])));
    assert_caught(&history, "places 1 and 2");
    assert_caught(&History { surprises: vec!["a 500".into()], ..History::default() }, "a 500");
}
