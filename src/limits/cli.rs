//! Bounds on the command line, config sources and the log.

/// Entries behind `GET /logs`. Rift keeps as many, so clients that page through them lose nothing.
pub const LOG_BOOK_ENTRIES: usize = 10_000;

/// Scripts can log whole bodies; this keeps a chatty one from growing the process.
pub const LOG_BOOK_BYTES: usize = 8 << 20;
