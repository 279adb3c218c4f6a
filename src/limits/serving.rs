//! Bounds on connections, requests and what a shard keeps.

/// Node's `querystring` reads no further, so Mountebank's predicates never see more.
pub const MAX_QUERY_PAIRS: usize = 1_000;

/// One request body, before or after inflation. `--max-body-size` changes it.
pub const DEFAULT_MAX_BODY_BYTES: usize = 512 << 20;

/// Recorded requests of one imposter on one node. `--journal-max-bytes` changes it.
pub const DEFAULT_JOURNAL_BYTES: usize = 64 << 20;
