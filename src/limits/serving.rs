//! Bounds on connections, requests and what a shard keeps.

use std::time::Duration;

/// Node's `querystring` reads no further, so Mountebank's predicates never see more.
pub const MAX_QUERY_PAIRS: usize = 1_000;

/// A request line with its headers. Four times Mountebank's limit, and equal to Rift's.
pub const MAX_HEAD_BYTES: usize = 64 << 10;

/// Header lines in one message. Browsers send about twenty.
pub const MAX_HEADERS: usize = 512;

/// A chunk-size line with its extensions, which nothing in use fills.
pub const MAX_CHUNK_LINE_BYTES: usize = 16 << 10;

/// One request body. `--max-body-size` changes it.
pub const DEFAULT_MAX_BODY_BYTES: usize = 512 << 20;

/// A `gzip` or `br` body once inflated. Inflating holds up a core, so this is below the body limit.
pub const MAX_INFLATED_BYTES: usize = 64 << 20;

/// All large request bodies being received at once. `--body-memory-budget` changes it.
pub const DEFAULT_BODY_MEMORY_BUDGET: usize = 1 << 30;

/// Recorded requests of one imposter on one node. `--journal-max-bytes` changes it.
pub const DEFAULT_JOURNAL_BYTES: usize = 128 << 20;

/// The unit in which a journal grows, is evicted and is shared with readers.
pub const JOURNAL_SEGMENT_BYTES: usize = 256 << 10;

/// From the first byte of a request head or a TLS handshake to its last, and between two reads
/// of a body. `--header-timeout` changes it.
pub const DEFAULT_HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// Without a request, or without the client reading. Above common pool settings, so that clients
/// close first and never race us. `--idle-timeout` changes it.
pub const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(600);

/// How often time-outs are looked for, and so how late one can be.
pub const DEADLINE_SWEEP: Duration = Duration::from_millis(500);

/// How long a refused client's remaining bytes are discarded, so that it can read the refusal.
pub const REFUSAL_LINGER: Duration = Duration::from_secs(2);

/// The kernel lowers this to `net.core.somaxconn`.
pub const DEFAULT_BACKLOG: i32 = 65_535;

/// The pause after `accept` fails for want of descriptors or memory.
pub const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// The buffers that a shard's connections take turns with.
pub const IO_BUFFER_BYTES: usize = 128 << 10;

/// Spare buffers that a shard keeps. Few are needed, as a waiting connection holds none.
pub const SPARE_BUFFERS: usize = 8;

/// A larger response body is written from where it lies instead of being copied behind its head.
pub const MAX_COPIED_BODY_BYTES: usize = 16 << 10;

/// Reads or accepts in a row before a busy socket lets the others have a turn.
pub const SOCKET_TURN: u8 = 16;

/// Readiness events taken from the kernel at once.
pub const EVENT_BATCH: usize = 1_024;

/// Tasks of a batch that run before a shard looks for wakes from other threads: some 50 µs of work.
pub const TASK_GROUP: usize = 8;

/// How long a shard waits in its readiness set before parking through its executor, which costs
/// more system calls per wake. Longer than a kernel tick, so that the wait arms no hardware timer.
pub const HOT_WAIT: Duration = Duration::from_millis(50);

/// How long a shard polls for a lone client's next request: about what sleeping and waking cost.
pub const SPIN: Duration = Duration::from_micros(25);

/// A client that is slower than `SPIN`, or that needs this core, then costs under 1 µs a request.
pub const RESTS_AFTER_VAIN_SPIN: u8 = 32;

/// Commands waiting for one shard. Senders wait for room.
pub const SHARD_MAILBOX: usize = 256;

/// New connections on their way to one shard from the others. Further ones stay where they are.
pub const ARRIVAL_MAILBOX: usize = 256;

/// New connections that a shard passes to quieter ones. Each costs a wake, which a client that
/// connects for every request should not pay; and where there are many, the hash evens them out.
pub const PASSED_CONNECTIONS_PER_SECOND: u32 = 128;

/// With more sleepers than this, a shard's alarm is set at least `CROWDED_ALARM_GAP` ahead and
/// wakes them in groups. Setting it for each one costs more than answering its request.
pub const CROWD_OF_SLEEPERS: usize = 64;
pub const CROWDED_ALARM_GAP: Duration = Duration::from_micros(200);

/// Admin requests waiting for the control thread. A connection waits for room.
pub const ADMIN_MAILBOX: usize = 1_024;

/// Pieces of a streamed admin response waiting for a slow client. The producer waits for room.
pub const STREAM_MAILBOX: usize = 16;

/// How long requests in flight get to finish when a node stops.
pub const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Routes in one table.
pub const MAX_ROUTES: usize = 100_000;

/// Distinct unmatched paths counted per imposter and shard; the rarest give way to new ones.
pub const TRACKED_MISSES: usize = 256;

/// How much of an unmatched path is kept.
pub const TRACKED_MISS_BYTES: usize = 256;

/// `matches` kept per imposter and shard under `--debug`; the oldest give way.
pub const MAX_DEBUG_MATCHES: usize = 10_000;

/// Streams open at once on one HTTP/2 connection.
pub const MAX_HTTP2_STREAMS: u32 = 1_024;

/// Request bytes that an HTTP/2 client may send ahead, per stream and per connection.
pub const HTTP2_WINDOW_BYTES: u32 = 1 << 20;

/// An SMTP command line. RFC 5321 asks for 512; `AUTH` lines run longer.
pub const MAX_SMTP_LINE_BYTES: usize = 16 << 10;

/// One mail message. Its attachments are shown as JSON arrays of bytes, which are far larger.
pub const MAX_MAIL_BYTES: usize = 32 << 20;

/// Recipients of one message. RFC 5321 asks for 100.
pub const MAX_MAIL_RECIPIENTS: usize = 10_000;

/// Events waiting for one reader of the event stream, who is told how many were missed.
pub const EVENT_MAILBOX: usize = 1_024;

/// Requests in service, or queued, under an imposter's `capacity`. Beyond any descriptor limit.
pub const MAX_CAPACITY: usize = 100_000_000;

/// How long a request goes on after its client has closed its side, as `nc` does while it still
/// wants the answer. A request that holds a place under `capacity` gets none.
pub const HANGUP_GRACE: Duration = Duration::from_secs(5);

/// The steps in which a body under a bandwidth limit leaves.
pub const BANDWIDTH_TICKS_PER_SECOND: u64 = 100;

/// TLS sessions that a listener remembers for clients that resume without a ticket.
pub const TLS_SESSIONS: usize = 4_096;

/// Stub text that the control thread compiles itself; more goes to a worker, to spare heartbeats.
pub const INLINE_COMPILE_BYTES: usize = 512 << 10;

/// Where ports are picked for imposters that name none: below Linux's ephemeral range, from which
/// an outgoing connection on another node could take the same one.
pub const FREE_PORTS: std::ops::Range<u16> = 20_000..32_768;

/// The longest delay or overhead that statistics tell apart; longer ones count as this.
pub const MAX_TRACKED_TIME: Duration = Duration::from_secs(3_600);

/// A shard's stack, which selectors descend on. Only the pages in use take memory.
pub const SHARD_STACK_BYTES: usize = 16 << 20;

/// Threads for the control thread's blocking work, started as needed; further work waits.
pub const BLOCKING_THREADS: usize = 64;

/// How often a lone node with `--datadir` stores new recorded requests, and so the most that a
/// crash loses. A clean stop loses none.
pub const JOURNAL_SAVE_INTERVAL: Duration = Duration::from_millis(500);

/// The store of recorded requests is written as it grows and read once, so it needs little cache.
pub const JOURNAL_STORE_CACHE_BYTES: usize = 4 << 20;

/// The span over which a shard's load is measured, and so the shortest saturation that shows.
pub const LOAD_WINDOW: Duration = Duration::from_secs(1);

/// Timing the match apart from the response takes two more clock reads, so after this many
/// requests to an imposter on a shard, one in `PHASE_SAMPLING` is timed and stands for the rest.
pub const PHASES_ALL_TIMED: u64 = 100;
/// A prime, so that it does not fall in step with a client's list of requests.
pub const PHASE_SAMPLING: u32 = 31;

/// Unmatched paths that statistics show, the most frequent first.
pub const SHOWN_MISSES: usize = 20;

/// How long a node holds another's poll for events when it has none.
pub const EVENT_POLL: Duration = Duration::from_secs(1);

/// How long a node keeps collecting events for a reader that has stopped polling.
pub const EVENT_SUBSCRIPTION: Duration = Duration::from_secs(10);

/// Between comments on a quiet event stream, which keep balancers from closing it.
pub const EVENT_PING: Duration = Duration::from_secs(15);

/// Request bodies in one batch of events, well under the size of a peer message.
pub const EVENT_BATCH_BYTES: usize = 4 << 20;

/// How long the admin API waits for the answer to a trial request.
pub const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);

/// Bodies that may be kept a second time, in a memory file, to be sent without a copy. At 64 KiB
/// copying is cheaper, and at 10 MiB much dearer; above this range the memory matters more.
pub const MIRRORED_BODY_BYTES: std::ops::RangeInclusive<usize> = 512 << 10..=64 << 20;

/// A body sent this often is part of a load test, and not a one-off.
pub const MIRROR_AFTER_SENDS: u64 = 8;

/// Each mirror takes a descriptor. Further bodies are copied as usual.
pub const MIRRORS_PER_SHARD: usize = 64;

/// Stubs kept compiled between validating a write and applying it. Writes that are then refused
/// leave theirs behind, so past this the cache starts afresh.
pub const VALIDATED_STUBS: usize = 200_000;

/// Looking for mistakes in a loaded imposter holds all its stubs parsed at once. A larger one was
/// generated, and is left to `fissure check`.
pub const MAX_STUBS_CHECKED_AT_LOAD: usize = 5_000;
