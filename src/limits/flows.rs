//! Bounds on flow state, its copies and the calls that reach its owners.

/// Flow state on one node, copies included: about five million small flows. Past it new flows are
/// refused, and past twice it live ones may not grow. `--flow-max-bytes` changes it.
pub const DEFAULT_FLOW_BYTES: usize = 1 << 30;
