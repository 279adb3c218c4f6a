//! Bounds on the admin API.

use std::ops::Range;
use std::time::Duration;

/// An admin request's body. Above Mountebank's 50 MB, so that whatever it took loads here.
pub const ADMIN_BODY_BYTES: usize = 64 << 20;

/// How deep an imposter's JSON may nest. The log wraps it in a few more levels, and the JSON reader
/// stops at 128.
pub const MAX_CONFIG_DEPTH: usize = 100;

/// JSON up to this size is validated or rendered on the control thread, in about a millisecond.
/// More goes to another thread, so that heartbeats never wait for it.
pub const INLINE_WORK_BYTES: usize = 32 << 10;

/// A script file that a config names. It is inlined in the log and in every view.
pub const SCRIPT_FILE_BYTES: u64 = 4 << 20;

/// Free ports offered beyond those needed, in case writes earlier in the log take some.
pub const SPARE_FREE_PORTS: usize = 16;

/// Findings listed for one imposter. Past this nobody reads them.
pub const MAX_IMPOSTER_WARNINGS: usize = 100;

/// The parsed stubs of one imposter are kept between views when their text is of this size. Less is
/// quick to parse again, and the trees of more would hold over 10 MiB.
pub const REMEMBERED_STUB_BYTES: Range<usize> = (8 << 10)..(512 << 10);

/// How long a member has for its part of a count, or for one page of its journal.
pub const GATHER_TIMEOUT: Duration = Duration::from_secs(2);

/// A member ends a page of its journal at this much rendered JSON, or after this long, so that the
/// page fits a peer frame and arrives well inside [`GATHER_TIMEOUT`].
pub const JOURNAL_PAGE_BYTES: usize = 8 << 20;
pub const JOURNAL_PAGE_TIME: Duration = Duration::from_millis(500);

/// Journal cursors that a member remembers exactly, at 32 bytes each. An older one is resolved by
/// the time in it. Enough for an hour of one reader polling every second.
pub const REMEMBERED_CURSORS: usize = 4096;

/// A console login lasts a working day.
pub const SESSION_SECONDS: u64 = 8 * 60 * 60;

/// A fleet's name is a label in a page header.
pub const FLEET_NAME_CHARS: usize = 128;

/// How long a stopping member spends passing its counts and journals to another. With the drain, it
/// fits in the second half of the time that a supervisor is told to allow.
pub const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(5);

/// How long the others wait for that: the member's drain and hand-over, and some slack.
pub const HAND_OVER_PATIENCE: Duration = Duration::from_secs(12);

/// Journal segments in one message of a hand-over, about 1 MiB, so that heartbeats are not delayed.
pub const HAND_OVER_SEGMENTS: usize = 4;

/// How often a member drops what it inherited for deleted imposters, and ends overdue waits.
pub const INHERITANCE_UPKEEP_PERIOD: Duration = Duration::from_secs(1);
