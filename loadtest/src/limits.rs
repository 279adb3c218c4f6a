//! Every wait and buffer of the tool, with the reason for its size.

use std::ops::Range;
use std::time::Duration;

/// Mountebank needs several seconds to load the largest configs.
pub const START_WAIT: Duration = Duration::from_secs(30);
/// Under 1% of the quickest start we expect to time.
pub const START_POLL: Duration = Duration::from_micros(100);
/// Mountebank needs about 5 s for 64 queued requests against 200 regexes.
pub const DRAIN_WAIT: Duration = Duration::from_secs(15);
/// Longer than the slowest kernel tick (10 ms), at which a busy thread's time is counted.
pub const QUIET_WINDOW: Duration = Duration::from_millis(11);
/// Enough to close 10,000 connections; a server that never rests is measured as it is.
pub const QUIET_WAIT: Duration = Duration::from_secs(1);
/// One blocking call; a slow fleet needs 8 s for the largest admin write.
pub const CALL_WAIT: Duration = Duration::from_secs(20);
/// Below the smallest listen backlog we meet (511), so no SYN is dropped and resent after 1 s.
pub const CONNECT_BATCH: usize = 128;
/// Takes a 64 KiB answer, or a whole pipelined batch, in one read.
pub const READ_BYTES: usize = 256 << 10;
/// Several times the largest built-in body; a message that never ends is refused here.
pub const MESSAGE_BYTES: usize = 64 << 20;
/// More than a browser sends or a mock usually answers with.
pub const HEADERS: usize = 128;
/// Ready sockets taken per wake-up.
pub const EVENTS: usize = 1024;
/// Below Linux's ephemeral range, which the generator's own connections draw from.
pub const PORTS: Range<u16> = 10_000..32_000;
/// Enough of a body or a log to recognise it in an error.
pub const EXCERPT_BYTES: usize = 300;
