//! What the metrics page shows about flows.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::model::flow::FlowCommand;

/// Where steps were taken, as seen from the node that got the request.
#[derive(Default)]
pub struct Paths {
    /// This node was the owner.
    pub owner: AtomicU64,
    /// Another node was.
    pub forward: AtomicU64,
    /// This node's own copy or cursor was used, because the imposter asks for that.
    pub local: AtomicU64,
}

/// The labels of [`Counters::commands`], in its order.
pub const COMMAND_NAMES: [&str; 7] =
    ["get", "set", "increment_by", "compare_and_set", "delete", "clear_flow", "set_ttl"];

#[derive(Default)]
pub struct Counters {
    /// Gates and runs of commands.
    pub steps: Paths,
    /// Turns of ungated stubs that cycle.
    pub turns: Paths,
    /// Turns taken from this node's own cursor because the owner could not answer.
    pub sequence_fallbacks: AtomicU64,
    /// Compare-and-sets that found another value.
    pub cas_conflicts: AtomicU64,
    /// Tries put off because a hand-over was under way.
    pub fence_conflicts: AtomicU64,
    /// Calls that reached this node for a flow that another owns.
    pub misroute_conflicts: AtomicU64,
    /// Tries put off or refused because this node had no lease.
    pub isolated_conflicts: AtomicU64,
    /// Requests refused because too many were waiting for the same owner.
    pub shed: AtomicU64,
    /// Records read back from disk at start.
    pub replayed: AtomicU64,
    /// For each of [`COMMAND_NAMES`], how many succeeded and how many failed.
    pub commands: [[AtomicU64; 2]; COMMAND_NAMES.len()],
}

pub(super) fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Ordering::Relaxed);
}

pub(super) const COMPARE_AND_SET: usize = 3;

/// A command's place in [`COMMAND_NAMES`].
pub(super) fn label(command: &FlowCommand) -> usize {
    match command {
        FlowCommand::Get { .. } => 0,
        FlowCommand::Set { .. } | FlowCommand::SetJoined { .. } => 1,
        FlowCommand::Increment { .. } => 2,
        FlowCommand::CompareAndSet { .. } => COMPARE_AND_SET,
        FlowCommand::Delete { .. } => 4,
        FlowCommand::Clear => 5,
        FlowCommand::Expire { .. } => 6,
    }
}
