//! Every flow behaves as it would on one single-threaded server.

use std::time::Duration;

use porcupine_rs::{Model, Operation, check_operations};

use super::super::history::{Dial, Flow, FlowCall, Harm, History, Step, lines};
use super::super::mocks::LAP;
use super::grouped;

#[derive(Clone)]
struct Counting;

#[derive(Clone, Debug)]
struct Move {
    step: Step,
    lap: u64,
    /// How many indeterminate steps began before it.
    rank: usize,
}

impl Model for Counting {
    /// The position, and how many indeterminate steps have been taken.
    type State = (u64, usize);
    type Op = Move;
    type Metadata = ();

    fn init() -> Self::State {
        (0, 0)
    }

    fn step(&(position, taken): &Self::State, op: &Move) -> (bool, Self::State) {
        let next = (position + 1) % op.lap;
        match op.step {
            Step::Read(seen) => (seen == position, (position, taken)),
            Step::Advanced(from) => (from.is_none_or(|from| from == position), (next, taken)),
            // These are all alike and never end, so trying them oldest first loses no ordering and
            // spares the search their subsets. One that never happened goes after all else.
            Step::MayHaveAdvanced => (op.rank == taken, (next, taken + 1)),
        }
    }
}

pub fn are_linearizable(history: &History) -> Vec<String> {
    let judge = |(flow, mut calls): (Flow, Vec<&FlowCall>)| {
        calls.sort_by_key(|call| call.span.began);
        let horizon = horizon(history, flow, calls[0].span.began);
        calls.retain(|call| call.span.began < horizon);
        (!check_operations(&operations(flow, &calls, horizon))).then(|| {
            let steps = lines(calls.iter().map(|call| (call.span, call.place, call.step)));
            format!(
                "{flow:?}, a {:?}, is not linearizable. Times, places and steps:\n{steps}",
                flow.dial()
            )
        })
    };
    grouped(&history.flow_calls, |call| call.flow).into_iter().filter_map(judge).collect()
}

/// An `async` flow is judged up to the first blackout in its life.
fn horizon(history: &History, flow: Flow, first_used: Duration) -> Duration {
    let mut blackouts = history.faults.iter().filter(|fault| fault.harm == Harm::Blackout);
    let fatal = blackouts.find(|fault| !flow.is_synced() && fault.span.ended >= first_used);
    fatal.map_or(Duration::MAX, |fault| fault.span.began)
}

fn operations(flow: Flow, calls: &[&FlowCall], horizon: Duration) -> Vec<Operation<Counting>> {
    let lap = if flow.dial() == Dial::Counter { u64::MAX } else { LAP };
    let (mut operations, mut rank) = (Vec::new(), 0);
    for call in calls {
        let step = match call.step {
            step if call.span.ended < horizon => step,
            Step::Read(_) => continue,
            _ => Step::MayHaveAdvanced,
        };
        let is_indeterminate = step == Step::MayHaveAdvanced;
        operations.push(Operation {
            client_id: None,
            call_time: call.span.began.as_nanos() as i64,
            return_time: if is_indeterminate {
                i64::MAX
            } else {
                call.span.ended.as_nanos() as i64
            },
            op: Move { step, lap, rank },
            metadata: None,
        });
        rank += usize::from(is_indeterminate);
    }
    operations
}
