//! Bounds on flow state, its copies and the calls that reach its owners.

use std::time::Duration;

/// Flow state on one node, copies included: about five million small flows. Past it new flows are
/// refused, and past twice it live ones may not grow. `--flow-max-bytes` changes it.
pub const DEFAULT_FLOW_BYTES: usize = 1 << 30;

/// Flows are hashed into this many partitions, each with its own lock and owner. It keeps nine
/// voters within a tenth of an even share, and a partition of a million flows near 100 KiB. It is
/// part of the stored format.
pub const FLOW_PARTITIONS: usize = 1_024;

/// One partition, and so the largest flow. A partition has to fit in one message between nodes.
pub const MAX_FLOW_PARTITION_BYTES: usize = 24 << 20;

/// The JSON parser stops at 128 levels, and a value travels between nodes inside a few of its own.
pub const MAX_FLOW_VALUE_DEPTH: usize = 100;

/// However full the node, a key may be overwritten with a value of this size: a counter can gain a
/// digit, and a scenario can enter a state with a longer name.
pub const SMALL_FLOW_VALUE_BYTES: usize = 128;

/// A flow's keys are searched in a row up to this size, and hashed beyond it.
pub const PACKED_FLOW_BYTES: usize = 512;

/// A batch of calls, copies or disk records is closed once it is this large, so that building one
/// never holds up heartbeats.
pub const FLOW_BATCH_BYTES: usize = 1 << 20;

/// A successor that is owed more than this, and more than the partition's size, is sent the
/// partition instead.
pub const MIN_FLOW_BACKLOG_BYTES: usize = 4 << 10;

/// How many hand-overs in a row a write may wait through and still learn that it was kept.
pub const FLOW_ANCESTRY: usize = 8;

/// How long a node may act as an owner after asking the leader. Six renewals fit, so a busy
/// machine or an election does not interrupt it.
pub const FLOW_LEASE: Duration = Duration::from_millis(1_500);
pub const FLOW_LEASE_RENEWAL: Duration = Duration::from_millis(250);

/// How long a new owner waits for a silent one's lease to run out. Clocks may differ in rate by a
/// fifth.
pub const FLOW_LEASE_WAIT: Duration = Duration::from_millis(1_800);

/// The longest that a request waits for its flow's owner, hand-overs included.
pub const FLOW_CALL_TIMEOUT: Duration = Duration::from_secs(2);

/// Requests waiting for any one owner. It is above the connections of a large load test, and a
/// silent owner cannot use up the room of the others.
pub const MAX_FLOW_CALLS_PER_OWNER: usize = 16_384;

/// Calls gather behind a batch in flight for at most this long, so a slow one delays no others.
pub const FLOW_CALL_GATHERING: Duration = Duration::from_millis(2);

/// The pause before asking again during a hand-over.
pub const FLOW_RETRY_PAUSE: Duration = Duration::from_millis(5);

/// Only one successor is waited for, so the other gets its copy in batches this far apart.
pub const SECOND_COPY_DELAY: Duration = Duration::from_millis(10);

/// One exchange about copies, which may carry a full partition and wait for a disk.
pub const FLOW_COPY_TIMEOUT: Duration = Duration::from_secs(10);

/// The pause between surveys while a hand-over is open, and between tries of a failing link.
pub const FLOW_SURVEY_PAUSE: Duration = Duration::from_millis(25);

/// Surveys slow down to this when a hand-over drags on, as it does while a voter is dead.
pub const MAX_FLOW_SURVEY_PAUSE: Duration = Duration::from_secs(1);

/// Requests wait out a lapsed lease for this long, which covers an election. Then they fail at once.
pub const FLOW_LEASE_GRACE: Duration = Duration::from_secs(1);

/// Copies larger than this travel on the bulk connection, so that they hold up no calls.
pub const SMALL_FLOW_COPY_BYTES: usize = 64 << 10;

/// Flows in one listing of spaces, and the bytes of their ids from one node. Past either, the
/// listing says that it is partial.
pub const MAX_LISTED_SPACES: usize = 100_000;
pub const MAX_LISTED_SPACE_BYTES: usize = 16 << 20;

/// How often overdue waits are ended and dead flows are looked for.
pub const FLOW_UPKEEP_PERIOD: Duration = Duration::from_millis(250);

/// Flows examined in one such period: about a twentieth of a core at most.
pub const FLOWS_SWEPT_PER_PERIOD: usize = 100_000;

/// Requests for a sync that can queue. One sync serves them all.
pub const FLOW_SYNC_QUEUE: usize = 64;

/// Partitions rewritten with each sync while the log is compacted, so that none takes long.
pub const PARTITIONS_REWRITTEN_PER_SYNC: usize = 16;

/// How often an owner checks that its successors still hold their copies.
pub const FLOW_REPAIR_PERIOD: Duration = Duration::from_secs(5);

/// How long a leaver waits for other voters to hold its flows before it stays a member instead.
pub const FLOW_HAND_OVER_TIMEOUT: Duration = Duration::from_secs(4);

/// Expired keys are unreadable at once. Their memory is freed at most this often per partition.
pub const FLOW_EXPIRY_SWEEP_MS: u64 = 5_000;

/// The sync period of a lone node. In a fleet `--cluster-flow-fsync-interval-ms` sets it.
pub const LONE_FLOW_SYNC_PERIOD: Duration = Duration::from_millis(50);

/// Each try after a disk error opens and checks the file again, which is not cheap.
pub const FLOW_DISK_RETRY_PAUSE: Duration = Duration::from_millis(500);

/// The flow log is rewritten once it is over this size and twice that of the live flows.
pub const MIN_FLOW_LOG_BYTES: usize = 32 << 20;

/// The log is only appended to and read once, so caching it gains nothing.
pub const FLOW_LOG_CACHE_BYTES: usize = 1 << 20;
