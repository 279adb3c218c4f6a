//! The latest log entries, kept in memory for `GET /logs`.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct LogEntry {
    pub level: &'static str,
    pub message: String,
    /// ISO 8601 in UTC, with milliseconds.
    pub timestamp: String,
}

/// Clones share the same entries.
#[derive(Clone, Default)]
pub struct LogBook(Arc<Mutex<Pages>>);

#[derive(Default)]
struct Pages {
    entries: VecDeque<LogEntry>,
    message_bytes: usize,
    evicted: usize,
}

impl LogBook {
    pub fn push(&self, entry: LogEntry) {
        let mut pages = self.0.lock();
        pages.message_bytes += entry.message.len();
        pages.entries.push_back(entry);
        while pages.entries.len() > limits::LOG_BOOK_ENTRIES
            || pages.message_bytes > limits::LOG_BOOK_BYTES
        {
            let freed = pages.entries.pop_front().map_or(0, |oldest| oldest.message.len());
            pages.message_bytes -= freed;
            pages.evicted += 1;
        }
    }

    /// The entries still held from `first` to `last` inclusive. An entry's index counts from the
    /// start of the process, so eviction never moves it.
    pub fn entries(&self, first: Option<usize>, last: Option<usize>) -> Vec<LogEntry> {
        let wanted = first.unwrap_or(0)..=last.unwrap_or(usize::MAX);
        let pages = self.0.lock();
        let numbered = (pages.evicted..).zip(&pages.entries);
        numbered
            .filter(|(index, _)| wanted.contains(index))
            .map(|(_, entry)| entry.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(message: String) -> LogEntry {
        LogEntry { level: "info", message, timestamp: String::new() }
    }

    #[test]
    fn eviction_leaves_the_other_entries_at_their_indexes() {
        let book = LogBook::default();
        (0..limits::LOG_BOOK_ENTRIES + 2).for_each(|index| book.push(entry(index.to_string())));
        assert_eq!(book.entries(None, None).len(), limits::LOG_BOOK_ENTRIES);
        assert_eq!(book.entries(Some(1), Some(3)), [entry("2".into()), entry("3".into())]);
    }

    #[test]
    fn long_messages_are_bounded_in_bytes() {
        let book = LogBook::default();
        (0..3).for_each(|_| book.push(entry("x".repeat(limits::LOG_BOOK_BYTES / 2))));
        assert_eq!(book.entries(None, None).len(), 2);
    }
}
