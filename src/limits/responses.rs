//! Bounds on responses and their behaviors.

use std::time::Duration;

/// Tokens are resolved by recursion over a response's behaviors; real ones have a few dozen at most.
pub const MAX_BEHAVIORS: usize = 256;

/// Far beyond any test, and small enough that the positions of a lap cannot overflow.
pub const MAX_REPEAT: u64 = 1 << 40;

/// Node's longest timer, which configs use to mean "never answer".
pub const MAX_WAIT: Duration = Duration::from_millis(i32::MAX as u64);

/// The generated bodies of one stub, which are held in memory once per node.
pub const MAX_GENERATED_BYTES: u64 = 256 << 20;

/// A body after its tokens are filled. A template can echo a large request many times over.
pub const MAX_RENDERED_BYTES: usize = 512 << 20;

/// Timed chunks of one body. Each costs 24 bytes while the body is being sent.
pub const MAX_STREAM_PIECES: usize = 1 << 20;

/// A lookup file, which is held in memory once per node and indexed by 32-bit offsets.
pub const MAX_TABLE_BYTES: u64 = 1 << 30;

/// Rows that may stand above a lookup file's header, as a spreadsheet's title does.
pub const MAX_TITLE_ROWS: usize = 20;

/// How long a look at a lookup file's metadata stands. It is less than a client needs to get an
/// answer, rewrite the file and ask again, yet spares most requests under load a system call.
pub const TABLE_CHECK_INTERVAL: Duration = Duration::from_micros(50);

/// File times advance in ticks of up to 10 ms, so a file read sooner than this after a change may
/// change again without showing it, and is read again.
pub const TABLE_SETTLE_TIME: Duration = Duration::from_millis(25);

/// One `shellTransform`, from its wait for a turn to its exit. Enough to start a JVM on a busy host.
pub const SHELL_TIMEOUT: Duration = Duration::from_secs(30);

/// Shell commands that one shard runs at once. Others wait their turn, so load cannot fork without end.
pub const MAX_SHELLS_PER_SHARD: usize = 32;

/// What one shell command may print on each stream.
pub const MAX_SHELL_OUTPUT_BYTES: u64 = 64 << 20;

/// Linux refuses to start a program with a longer argument or variable.
pub const MAX_SHELL_VARIABLE_BYTES: usize = (128 << 10) - 16;

/// Mountebank passes the request and response as arguments only while the line is shorter.
pub const MAX_SHELL_LINE_BYTES: usize = 2_048;

/// Attempts at a `set` that filters the state it reads. One rival wins each round, so this is also
/// the number of simultaneous writers to one key that is sure to get through.
pub const MAX_STATE_ATTEMPTS: usize = 1_024;

/// The part of a body that a debug report shows.
pub const BODY_PREVIEW_CHARS: usize = 500;
