//! Bounds on scripts: their time, memory, depth, and what they may hold open.

use std::time::Duration;

/// How long a script may take unless `_rift.scriptEngine.timeoutMs` says otherwise. Rift's default.
pub const DEFAULT_SCRIPT_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a Mountebank script with no `timeoutMs` may go on waiting for its own timers and
/// sockets. Configs use `setTimeout` to outlast their client's time-out, which is seldom longer.
pub const MAX_SCRIPT_WAIT: Duration = Duration::from_secs(120);

/// Rendering a config, or one call of a formatter. Loops that write 100,000 stubs take seconds.
pub const CONFIG_SCRIPT_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a script runs before the other connections of its core get a turn. Switching costs
/// microseconds, so this wastes under 1%.
pub const SCRIPT_TIME_SLICE: Duration = Duration::from_micros(500);

/// How long a call waits for a busy engine: several scripts ahead of it may each use up their time.
pub const MAX_SCRIPT_QUEUE_WAIT: Duration = Duration::from_secs(30);

/// Calls in flight on the shard that holds their `state`, and calls on their way there. Above the
/// connections of a large load test, each of which has one at most.
pub const MAX_SHARED_SCRIPT_CALLS: usize = 32_768;

/// Engines of one shard for scripts without shared state. Another is made only while the rest are
/// paused or waiting for a flow's owner, so this is also the number of such waits at once.
pub const MAX_SCRIPT_ENGINES: usize = 64;

/// Paused runs of one script on one shard. More would add memory and delay but no throughput;
/// fewer would let one endless run hold up that script's other requests.
pub const MAX_PAUSED_RUNS_OF_SCRIPT: usize = 4;

/// The heap of one JavaScript engine: room to parse a 10 MiB body, yet quick to collect.
pub const MAX_SCRIPT_HEAP_BYTES: usize = 128 << 20;

/// The heap for config templates and formatters, which hold a whole config several times over.
pub const MAX_CONFIG_SCRIPT_HEAP_BYTES: usize = 2 << 30;

/// The stack that scripts may use, enough for thousands of nested calls. Only pages that a script
/// reaches take memory.
pub const SCRIPT_STACK_BYTES: usize = 3 << 20;

/// Stack beyond that, for the native code that runs between two checks of the depth.
pub const SCRIPT_STACK_MARGIN_BYTES: usize = 5 << 20;

/// Compiled scripts that one engine keeps. Past it all are dropped, so edits cannot grow it forever.
pub const MAX_COMPILED_SCRIPTS: usize = 16_384;

/// Timers and sockets open in one engine: a few for every call in flight.
pub const MAX_SCRIPT_HANDLES: usize = 100_000;

/// One `data` event of a script's socket, as in Node.
pub const SCRIPT_SOCKET_READ_BYTES: usize = 64 << 10;

/// A file or an inflated buffer handed to a script, or its unsent writes on one socket. More would
/// not fit its heap.
pub const MAX_SCRIPT_DATA_BYTES: usize = 64 << 20;

/// Larger files are read off the shard, since reading this much takes about a time slice.
pub const MAX_INLINE_SCRIPT_FILE_BYTES: u64 = 1 << 20;

/// Nesting of a script's result, within what `serde_json` reads back. A cycle ends here too.
pub const MAX_SCRIPT_RESULT_DEPTH: usize = 100;

/// Items in one Rhai array or map. Rhai has no heap limit, and an item takes up to about 100 bytes.
pub const MAX_RHAI_ITEMS: usize = 1_000_000;

/// Nested Rhai calls, as Rift allows JavaScript.
pub const MAX_RHAI_CALL_DEPTH: usize = 512;

/// Nesting of one Rhai expression, which is parsed on an ordinary thread's stack.
pub const MAX_RHAI_EXPRESSION_DEPTH: usize = 64;

/// Log lines in `x-rift-script-trace`, as in Rift.
pub const MAX_SCRIPT_TRACE_LINES: usize = 50;

/// Characters of one such line, as in Rift.
pub const MAX_SCRIPT_TRACE_LINE_CHARS: usize = 500;
