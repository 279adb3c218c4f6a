//! Bounds on the command line, config sources and the log.

use std::time::Duration;

/// Entries behind `GET /logs`. Rift keeps as many, so clients that page through them lose nothing.
pub const LOG_BOOK_ENTRIES: usize = 10_000;

/// Scripts can log whole bodies; this keeps a chatty one from growing the process.
pub const LOG_BOOK_BYTES: usize = 8 << 20;

/// Entries waiting for the console or the log file: the start of a thousand imposters at debug
/// level. Past it entries are dropped and counted, so a stalled pipe never stalls a shard.
pub const LOG_QUEUE_ENTRIES: usize = 4096;

/// One log message. Enough for a stack trace or an ordinary body, and it bounds the queue's bytes.
pub const LOG_MESSAGE_BYTES: usize = 16 << 10;

/// How long start-up and exit wait for queued entries to be written to a pipe that may be stuck.
pub const LOG_FLUSH_WAIT: Duration = Duration::from_secs(1);

/// One file that the command line reads, or one document fetched by URL. Recordings of whole
/// services reach tens of megabytes; the bound is for a path that names a device or a disk image.
pub const SOURCE_BYTES: u64 = 512 << 20;

/// Fetching one `--imposters` URL, from connect to last byte. The same as Rift's.
pub const SOURCE_FETCH_WAIT: Duration = Duration::from_secs(30);

/// Nodes in one YAML document once its aliases are expanded: about 200,000 ordinary stubs.
pub const YAML_NODES: usize = 5_000_000;

/// Nesting in a YAML document, the same as the JSON parser allows.
pub const YAML_DEPTH: usize = 128;

/// Text quoted on each side of a syntax error. A minified file is one line.
pub const EXCERPT_BYTES: usize = 30;

/// One call of a command to a running server: above the longest wait for a fleet's commit, and
/// long enough to export a large recording.
pub const ADMIN_CALL_WAIT: Duration = Duration::from_secs(60);

/// How long `stop` waits for the server to exit: well above a fleet member's default leave.
pub const STOP_WAIT: Duration = Duration::from_secs(60);

/// Descriptors that the kernel's table has room for from the start, at 8 bytes each. Growing it later
/// stalls a shard, and this covers a load test of 10,000 connections.
pub const PREALLOCATED_DESCRIPTORS: u64 = 16_384;

/// How long a stopping fleet member must see no request before it closes idle connections. A busy
/// balancer uses each of its pooled connections many times within it.
pub const DRAIN_QUIET: Duration = Duration::from_millis(250);

/// A second signal this soon is the first one again: `timeout` and terminals signal both a process
/// and its group. A later one ends the server at once.
pub const SIGNAL_ECHO: Duration = Duration::from_millis(250);
