//! Bounds on the replicated log, the write path, membership and peer links.

use std::time::Duration;

/// Often enough that several can be lost before a follower doubts its leader.
pub const RAFT_HEARTBEAT: Duration = Duration::from_millis(50);
/// A follower campaigns this long after the leader's lease, which lasts the upper value, runs out.
pub const RAFT_ELECTION_TIMEOUT: std::ops::Range<Duration> =
    Duration::from_millis(150)..Duration::from_millis(300);
/// Messages queued inside Raft. One batch of writes is in flight per node, so this is ample.
pub const RAFT_MAILBOX: u64 = 1024;
/// An answer to a vote or heartbeat that is later than this is no longer of use.
pub const RAFT_CALL_TIMEOUT: Duration = Duration::from_secs(1);
/// Long enough for the largest entry on a slow link and a busy disk.
pub const RAFT_TRANSFER_TIMEOUT: Duration = Duration::from_secs(30);
/// Bytes of entries in one append or forwarded batch, unless a single entry is larger.
pub const LOG_BATCH_BYTES: usize = 1 << 20;
/// Writes in one forwarded batch.
pub const LOG_BATCH_WRITES: usize = 256;
/// One write as stored. Above the admin body limit, since escaping and inlined scripts add to it.
pub const LOG_ENTRY_BYTES: usize = 192 << 20;
/// Entries between snapshots of a stored log, which bounds the replay at a restart.
pub const SNAPSHOT_ENTRIES: u64 = 5_000;
/// Entries kept behind a snapshot, so that a member that was briefly away needs none.
pub const SNAPSHOT_KEPT_ENTRIES: u64 = 1_000;
/// A log of large entries is snapshotted and purged at this size, since it is mirrored in memory.
pub const SNAPSHOT_LOG_BYTES: usize = 32 << 20;
/// The same two bounds for a log in memory only, which nobody reads again.
pub const MEMORY_LOG_ENTRIES: u64 = 256;
pub const MEMORY_LOG_BYTES: usize = 1 << 20;
/// One piece of a snapshot, on disk and on a link: what an interrupted transfer repeats at most.
pub const SNAPSHOT_PIECE_BYTES: usize = 1 << 20;
/// A compressed snapshot, which stands for tens of gigabytes of config.
pub const SNAPSHOT_BYTES: usize = 2 << 30;
/// Encoding or decoding more than this would delay heartbeats, so another thread does it.
pub const INLINE_CODING_BYTES: usize = 32 << 10;

/// Changes waiting for the disk thread. Senders wait for room.
pub const DISK_MAILBOX: usize = 4096;
/// How long a change that nobody waits for may wait for another to share its sync.
pub const DISK_LAZY_DELAY: Duration = Duration::from_millis(100);
/// The log is read from disk only at start, so its cache need hold little more than branch pages.
pub const DISK_CACHE_BYTES: usize = 1 << 20;

/// How long the outcome of a write is remembered, and how long a parked one may be replayed.
pub const DEDUP_WINDOW: Duration = Duration::from_secs(24 * 60 * 60);
/// Memory for the outcomes of writes with an `Idempotency-Key`: some 300,000 ordinary ones.
pub const DEDUP_KEYED_BYTES: usize = 128 << 20;
/// Memory for the outcomes of other writes, apart so that a flood of recordings evicts no key.
pub const DEDUP_UNKEYED_BYTES: usize = 16 << 20;

/// Writes parked on one node: hours of a busy test suite's while the fleet has no leader.
pub const PARKED_WRITES: usize = 10_000;
pub const PARKED_BYTES: usize = 512 << 20;
/// Writes on their way to the replay loop or the barrier. Senders wait for room.
pub const WRITE_MAILBOX: usize = 1024;
/// The pause before a failed batch is forwarded again, unless a new leader appears first.
pub const REPLAY_RETRY: Duration = Duration::from_millis(50);
/// How long a client waits for its write to commit.
pub const COMMIT_TIMEOUT: Duration = Duration::from_secs(10);
/// A node with no word from a leader with a quorum for this long marks its answers stale.
pub const STALE_AFTER: Duration = Duration::from_millis(900);
/// After this long it answers writes with 503. Several election rounds fit.
pub const CUT_OFF_AFTER: Duration = Duration::from_secs(2);
/// A batch slower than this to reach the leader may have outlived its clients' patience. It is
/// below the gap between the last two bounds, as nothing is forwarded from a stale node.
pub const FORWARD_FRESH_FOR: Duration = Duration::from_secs(1);
/// How long a mock request that matched nothing waits for a node that is behind.
pub const CATCH_UP_WAIT: Duration = Duration::from_millis(500);

/// The barrier polls each member this often, and a member holds each poll this long.
pub const BARRIER_POLL_INTERVAL: Duration = Duration::from_millis(25);
pub const BARRIER_POLL_TIMEOUT: Duration = Duration::from_millis(250);
/// A member that has not answered for this long is unreachable.
pub const UNREACHABLE_AFTER: Duration = Duration::from_millis(500);

/// More voters slow every write and add little safety. Further members stay learners.
pub const MAX_VOTERS: usize = 9;
/// Every pair of members exchanges heartbeats, which is cheap only for a small fleet.
pub const MAX_MEMBERS: usize = 64;
/// No leave or removal goes below this, so that no single disk holds the only copy.
pub const MIN_VOTERS: usize = 2;
/// A learner votes once it is within this many entries of the leader.
pub const PROMOTION_LAG: u64 = 16;
/// Earlier sets of voters remembered, for finding the previous holders of a flow.
pub const ROSTER_HISTORY: usize = 32;
/// How long a new node asks its seeds for admission.
pub const JOIN_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause between attempts to join, leave or confirm the leader.
pub const MEMBERSHIP_RETRY: Duration = Duration::from_millis(100);
/// The pause between a known node's requests for admission, each of which dials every member.
pub const READMISSION_RETRY: Duration = Duration::from_millis(500);
/// The end of the leave timeout, kept back from the drain for the removal itself.
pub const LEAVE_RESERVE: Duration = Duration::from_secs(2);
/// One request about membership, which may wait for another change to commit.
pub const MEMBERSHIP_CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a report on the fleet waits for a member.
pub const REPORT_TIMEOUT: Duration = Duration::from_secs(2);
/// A probe is one short request from a balancer.
pub const PROBE_HEAD_BYTES: usize = 8 << 10;
pub const PROBE_HEADERS: usize = 64;
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
pub const PROBE_CONNECTIONS: usize = 256;

/// The period of link heartbeats, and so the grain of call timeouts and of measured silence.
pub const LINK_TICK: Duration = Duration::from_millis(50);
/// For one address. Peers share a LAN.
pub const LINK_CONNECT_TIMEOUT: Duration = Duration::from_millis(500);
/// For TLS and the greeting, on a machine whose cores are all busy.
pub const LINK_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
/// Connections to a member this silent are made afresh rather than left to TCP's long back-off.
pub const LINK_RESET_AFTER: Duration = Duration::from_secs(3);
/// The pause before dialling a peer that refused us, which is unlikely to change its mind soon.
pub const LINK_REFUSED_PAUSE: Duration = Duration::from_millis(500);
/// A greeting comes from a stranger, so it is small.
pub const LINK_GREETING_BYTES: usize = 4 << 10;
/// Accepted connections: three from each member, and room for joiners and operators.
pub const LINK_CONNECTIONS: usize = 1024;
/// One message: the largest log entry and its envelope.
pub const LINK_MESSAGE_BYTES: usize = 256 << 20;
/// Unsent bytes on one connection past which further messages are refused.
pub const LINK_BACKLOG_BYTES: usize = 64 << 20;
/// Unanswered calls on one connection: more than a node has client connections.
pub const LINK_PENDING_CALLS: usize = 65_536;
/// The buffer that a connection keeps between messages.
pub const LINK_BUFFER_BYTES: usize = 32 << 10;
/// A refused peer redials twice a second; the log hears of it this often.
pub const LINK_COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);
