//! What proxies have done, for the metrics.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use crate::engine::stats::{METHODS, method_number};

/// For the whole node. All only grow.
#[derive(Debug, Default)]
pub struct Counters {
    /// `proxyOnce` requests that called the upstream.
    pub claims_granted: AtomicU64,
    /// Those that waited for another's recording.
    pub claims_inflight: AtomicU64,
    /// Those that found it made.
    pub claims_already_recorded: AtomicU64,
    /// Those that got a 503.
    pub claims_refused: AtomicU64,
    pub recordings: AtomicU64,
    /// Answers that were served but are not known to be recorded.
    pub recordings_failed: AtomicU64,
    /// Calls that ended with no answer.
    pub upstream_failures: AtomicU64,
}

/// The calls of one method that ended with one status.
#[derive(Clone, Debug, Default)]
pub struct Timed {
    /// Calls up to each of [`UpstreamTimes::BOUNDS_MS`] and above the one before, then the rest.
    pub counts: [u64; UpstreamTimes::BOUNDS_MS.len() + 1],
    pub total: Duration,
}

/// How long one shard's HTTP calls took, by status and method.
#[derive(Clone, Debug, Default)]
pub struct UpstreamTimes(pub BTreeMap<(u16, &'static str), Timed>);

impl UpstreamTimes {
    pub const BOUNDS_MS: [u64; 12] = [1, 5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000];

    pub(super) fn note(&mut self, method: &str, status: u16, took: Duration) {
        let method = METHODS[usize::from(method_number(method))];
        let timed = self.0.entry((status, method)).or_default();
        timed.counts[Self::BOUNDS_MS.partition_point(|&ms| Duration::from_millis(ms) < took)] += 1;
        timed.total += took;
    }
}
