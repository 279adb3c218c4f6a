//! What the clients saw and the nemesis did, as plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Debug};
use std::time::Duration;

use serde_json::Value;

/// Times since the run began.
#[derive(Clone, Copy)]
pub struct Span {
    pub began: Duration,
    pub ended: Duration,
}

impl Span {
    pub fn overlaps(self, other: Self) -> bool {
        self.began <= other.ended && other.began <= self.ended
    }
}

impl Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.4}..{:.4}", self.began.as_secs_f64(), self.ended.as_secs_f64())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// The victims and the rest cannot hear each other.
    Partition,
    /// The victims hear the rest, and are not heard.
    Mute,
    /// The victims are heard, and hear nothing.
    Deafen,
    /// The first victim and the second cannot hear each other, and both hear the rest.
    CutLink,
    Delay,
    Kill,
    Freeze,
    /// SIGTERM to any number of nodes at once, and a start from the same directories.
    Restart,
    /// Killed and retired, it comes back with its old state.
    Retire,
    /// Killed and retired, it is replaced by a node with an empty directory.
    Wipe,
    Join,
    /// SIGTERM, for good.
    Remove,
    /// Several nodes are killed at once, which only `sync` flows promise to survive.
    Blackout,
}

#[derive(Clone, Debug)]
pub struct Fault {
    /// From a time when nothing older was parked, until it was mended.
    pub span: Span,
    pub harm: Harm,
    pub victims: Vec<usize>,
}

/// Each flow holds one thing that counts from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dial {
    Counter,
    /// A scenario whose states form a ring.
    Scenario,
    /// The cursor of a gated stub.
    Cursor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Flow(pub u64);

impl Flow {
    pub fn dial(self) -> Dial {
        [Dial::Counter, Dial::Scenario, Dial::Cursor][self.0 as usize % 3]
    }

    pub fn is_synced(self) -> bool {
        self.0 % 2 == 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Read(u64),
    /// With the position that it moved from, if the answer shows that.
    Advanced(Option<u64>),
    /// It failed or timed out, and so may take effect at any later time, or never.
    MayHaveAdvanced,
}

#[derive(Clone, Debug)]
pub struct FlowCall {
    pub span: Span,
    pub place: usize,
    pub flow: Flow,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// `lagging` is the part of the warnings that names nodes which may not serve it.
    Acknowledged {
        revision: String,
        lagging: String,
    },
    Parked {
        op_id: String,
    },
    Unknown,
}

/// One try at appending the stub numbered `write`. All tries share an `Idempotency-Key`.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub span: Span,
    pub place: usize,
    pub write: u64,
    pub outcome: Outcome,
}

/// A request for an acknowledged stub, to a process that had said since then that it was ready.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub span: Span,
    pub place: usize,
    /// Unknown until a new node has been seen to settle.
    pub node_id: Option<String>,
    pub write: u64,
    pub is_served: bool,
}

#[derive(Clone, Debug)]
pub struct ProxyCall {
    pub span: Span,
    pub place: usize,
    pub signature: u64,
    pub caller: u64,
    /// The upstream answers with the number of the caller whose request reached it.
    pub answer: Option<u64>,
}

#[derive(Default)]
pub struct Ending {
    /// Each place's export.
    pub configs: Vec<(usize, Value)>,
    /// The writes that each imposter holds, in its order.
    pub stubs: Vec<Vec<u64>>,
    /// Signatures and their recorded answers.
    pub recordings: Vec<(u64, u64)>,
    /// The op ids that the fleet says it applied.
    pub applied: BTreeSet<String>,
    /// The callers whose requests reached the upstream.
    pub upstream_calls: Vec<u64>,
}

#[derive(Default)]
pub struct History {
    pub faults: Vec<Fault>,
    pub flow_calls: Vec<FlowCall>,
    pub attempts: Vec<Attempt>,
    pub sightings: Vec<Sighting>,
    pub proxy_calls: Vec<ProxyCall>,
    /// Answers of the stub that has one cursor for the fleet.
    pub turns: usize,
    /// Answers and output that no fault excuses.
    pub surprises: Vec<String>,
    pub ending: Ending,
}

pub fn lines<T: Debug>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!("  {item:?}")).collect::<Vec<_>>().join("\n")
}

impl History {
    pub fn is_under_way(&self) -> bool {
        let has_moved = |dial| {
            let mut calls = self.flow_calls.iter();
            calls.any(|call| call.flow.dial() == dial && matches!(call.step, Step::Advanced(_)))
        };
        [Dial::Counter, Dial::Scenario, Dial::Cursor].into_iter().all(has_moved)
            && self.turns > 0
            && self.sightings.iter().any(|sighting| sighting.is_served)
            && self.proxy_calls.iter().any(|call| call.answer.is_some())
    }

    pub fn op_ids(&self) -> BTreeSet<String> {
        let op_id = |attempt: &Attempt| match &attempt.outcome {
            Outcome::Parked { op_id } => Some(op_id.clone()),
            _ => None,
        };
        self.attempts.iter().filter_map(op_id).collect()
    }

    /// Whether one of these harms came to `place` during `span`.
    pub fn suffered(&self, place: usize, span: Span, harms: &[Harm]) -> bool {
        self.faults.iter().any(|fault| {
            harms.contains(&fault.harm)
                && fault.victims.contains(&place)
                && fault.span.overlaps(span)
        })
    }

    pub fn summary(&self) -> String {
        let mut harms = BTreeMap::<Harm, usize>::new();
        self.faults.iter().for_each(|fault| *harms.entry(fault.harm).or_default() += 1);
        let doubtful = self.flow_calls.iter().filter(|call| call.step == Step::MayHaveAdvanced);
        let is_acknowledged = |it: &&Attempt| matches!(it.outcome, Outcome::Acknowledged { .. });
        format!(
            "{} faults: {harms:?}\n\
             {} flow calls, {} of them indeterminate; {} turns of the fleet's cursor\n\
             {} writes acknowledged and {} parked, in {} attempts; {} reads of them\n\
             {} proxyOnce requests, {} upstream calls, {} recordings",
            self.faults.len(),
            self.flow_calls.len(),
            doubtful.count(),
            self.turns,
            self.attempts.iter().filter(is_acknowledged).count(),
            self.op_ids().len(),
            self.attempts.len(),
            self.sightings.len(),
            self.proxy_calls.len(),
            self.ending.upstream_calls.len(),
            self.ending.recordings.len(),
        )
    }

    pub fn timeline(&self) -> String {
        let mut events: Vec<(Span, &dyn Debug)> = Vec::new();
        events.extend(self.faults.iter().map(|it| (it.span, it as &dyn Debug)));
        events.extend(self.flow_calls.iter().map(|it| (it.span, it as &dyn Debug)));
        events.extend(self.attempts.iter().map(|it| (it.span, it as &dyn Debug)));
        events.extend(self.sightings.iter().map(|it| (it.span, it as &dyn Debug)));
        events.extend(self.proxy_calls.iter().map(|it| (it.span, it as &dyn Debug)));
        events.sort_by_key(|(span, _)| span.began);
        lines(events.into_iter().map(|(_, event)| event))
    }
}
