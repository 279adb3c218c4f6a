//! Bounds on calls to upstreams and on what proxies record.

use std::time::Duration;

/// One whole call to an upstream. A proxy's `timeoutMs` changes it. Gateways in front of real
/// services commonly give up at 30 or 60 seconds, so few answers are slower.
pub const DEFAULT_UPSTREAM_TIMEOUT: Duration = Duration::from_secs(30);

/// The most that `timeoutMs` may say.
pub const MAX_UPSTREAM_TIMEOUT: Duration = Duration::from_secs(3_600);

/// For each address of a name but the last, so that a dead one leaves time for the next. It covers
/// one lost SYN.
pub const UPSTREAM_ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a name's addresses, or its lack of any, are remembered. The system's resolver tells no
/// time to live.
pub const RESOLVED_NAME_LIFETIME: Duration = Duration::from_secs(5);

/// Names remembered per shard. Only a script can ask for more, and then all are forgotten.
pub const MAX_RESOLVED_NAMES: usize = 1_024;

/// Calls that one shard has open at once: about the local ports that one destination allows.
pub const MAX_UPSTREAM_CALLS: usize = 28_000;

/// Idle connections that a shard keeps to one upstream. Fewer than its clients would mean
/// reconnecting under load.
pub const MAX_IDLE_UPSTREAM_CONNECTIONS: usize = 4_096;

/// How long an idle connection is kept. Below the 60 seconds after which balancers drop one silently.
pub const UPSTREAM_IDLE_LIFETIME: Duration = Duration::from_secs(30);

/// How long a connection may have been idle and still carry a request that cannot be sent twice.
/// Below any server's keep-alive time, so that the server's close never crosses the request.
pub const UPSTREAM_IDLE_FOR_WRITES: Duration = Duration::from_millis(900);

/// How often idle connections are looked over.
pub const UPSTREAM_IDLE_SWEEP: Duration = Duration::from_secs(1);

/// Interim (1xx) responses before a final one. Servers send one or two.
pub const MAX_INTERIM_RESPONSES: usize = 16;

/// Nesting in a body that is recorded as JSON; a deeper one is recorded as text. With the stub and
/// the imposter around it, it must stay below the 128 levels that JSON is read to.
pub const MAX_RECORDED_JSON_DEPTH: usize = 100;

/// A recorded stub's text. A log entry must hold it even if every character needs escaping.
pub const MAX_RECORDING_BYTES: usize = 24 << 20;

/// The text of an imposter's stubs beyond which its proxies record no more. Every node holds it
/// several times over.
pub const MAX_RECORDED_IMPOSTER_BYTES: usize = 512 << 20;

/// Recordings waiting for the log. A response that finds it full waits for room.
pub const RECORDING_MAILBOX: usize = 4_096;

/// Recordings are gathered into one log entry until it has this much text. One entry is under way
/// at a time, so an admin write waits behind no more than this.
pub const RECORDING_BATCH_BYTES: usize = 1 << 20;

/// How long a response waits for its recording, and how much longer than the upstream's time-out
/// a request waits for another's. Enough for an election and a commit.
pub const RECORDING_WAIT: Duration = Duration::from_secs(15);

/// Requests on one node that wait for the same `proxyOnce` recording.
pub const MAX_CLAIM_WAITERS: usize = 100_000;

/// How long a `proxyOnce` claim outlives a holder that has crashed.
pub const CLAIM_LEASE: Duration = Duration::from_secs(5);

/// How often the holder renews it, which leaves room for several renewals to fail.
pub const CLAIM_RENEWAL: Duration = Duration::from_secs(1);

/// How often a node asks again for a claim that another holds. A recording ends the wait at once,
/// so this only delays the next try after a failure.
pub const CLAIM_POLL: Duration = Duration::from_millis(50);

/// One read from a tcp upstream, which without a resolver is the whole answer. Equal to Node's.
pub const TCP_ANSWER_READ_BYTES: usize = 64 << 10;
