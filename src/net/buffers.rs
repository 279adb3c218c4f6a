//! Read and write buffers that a shard's connections take turns with, so that an idle one holds none.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;

use tokio::io::{AsyncRead, ReadBuf};

use super::Stream;
use crate::limits::{IO_BUFFER_BYTES, SPARE_BUFFERS};

pub(super) struct Buffers {
    for_reading: RefCell<Vec<Vec<u8>>>,
    for_writing: RefCell<Vec<Vec<u8>>>,
    body_bytes: Arc<AtomicUsize>,
    body_budget: usize,
}

impl Buffers {
    pub fn new(body_bytes: Arc<AtomicUsize>, body_budget: usize) -> Self {
        let body_budget = if body_budget == 0 { usize::MAX } else { body_budget };
        Self {
            for_reading: RefCell::default(),
            for_writing: RefCell::default(),
            body_bytes,
            body_budget,
        }
    }

    fn lend_for_reading(&self) -> Vec<u8> {
        self.for_reading.borrow_mut().pop().unwrap_or_else(|| vec![0; IO_BUFFER_BYTES])
    }

    fn return_after_reading(&self, buffer: Vec<u8>) {
        let mut spare = self.for_reading.borrow_mut();
        if buffer.len() == IO_BUFFER_BYTES && spare.len() < SPARE_BUFFERS {
            spare.push(buffer);
        }
    }

    pub fn lend_for_writing(&self) -> Vec<u8> {
        self.for_writing.borrow_mut().pop().unwrap_or_default()
    }

    pub fn return_after_writing(&self, mut buffer: Vec<u8>) {
        let mut spare = self.for_writing.borrow_mut();
        if (1..=2 * IO_BUFFER_BYTES).contains(&buffer.capacity()) && spare.len() < SPARE_BUFFERS {
            buffer.clear();
            spare.push(buffer);
        }
    }

    pub fn reservation(&self) -> Reservation<'_> {
        Reservation { buffers: self, bytes: 0 }
    }
}

/// A share of the node's budget for large bodies.
pub(super) struct Reservation<'a> {
    buffers: &'a Buffers,
    bytes: usize,
}

impl Reservation<'_> {
    /// Returns whether the budget allows holding this much. A body that fits one buffer is free.
    pub fn hold(&mut self, bytes: usize) -> bool {
        let bytes = if bytes > IO_BUFFER_BYTES { bytes } else { 0 };
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes > before {
            return self.buffers.body_bytes.fetch_add(bytes - before, Relaxed) + (bytes - before)
                <= self.buffers.body_budget;
        }
        if bytes < before {
            self.buffers.body_bytes.fetch_sub(before - bytes, Relaxed);
        }
        true
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.hold(0);
    }
}

/// Bytes read from one connection and not used yet.
pub(super) struct Inbox<'a> {
    buffers: &'a Buffers,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl<'a> Inbox<'a> {
    pub fn new(buffers: &'a Buffers) -> Self {
        Self { buffers, buffer: Vec::new(), start: 0, end: 0 }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Hands the shared buffer back before a wait, unless much of it is in use.
    pub fn rest(&mut self) {
        if self.buffer.len() >= IO_BUFFER_BYTES && self.bytes().len() < IO_BUFFER_BYTES / 16 {
            let kept = self.bytes().to_vec();
            self.replace_buffer(kept);
        }
    }

    /// `buffer` starts with the unused bytes.
    fn replace_buffer(&mut self, buffer: Vec<u8>) {
        (self.start, self.end) = (0, self.end - self.start);
        self.buffers.return_after_reading(std::mem::replace(&mut self.buffer, buffer));
    }

    /// `needed` is the size of the message under way, if it is known.
    fn make_room(&mut self, needed: Option<usize>) {
        let held = self.end - self.start;
        let mut larger = if self.buffer.len() < IO_BUFFER_BYTES {
            self.buffers.lend_for_reading()
        } else if held == self.buffer.len() {
            // Growing in steps makes a client send bytes, not just announce them, to take memory.
            vec![0; needed.map_or(held * 2, |needed| needed.clamp(held + 1, held * 128))]
        } else {
            if self.start > 0 {
                self.buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, held);
            }
            return;
        };
        larger[..held].copy_from_slice(self.bytes());
        self.replace_buffer(larger);
    }

    /// Reads once. Returns `false` at the end of the stream.
    pub async fn fill(&mut self, stream: &mut Stream, needed: Option<usize>) -> io::Result<bool> {
        poll_fn(|context| {
            self.make_room(needed);
            let mut room = ReadBuf::new(&mut self.buffer[self.end..]);
            let Poll::Ready(read) = Pin::new(&mut *stream).poll_read(context, &mut room) else {
                self.rest();
                return Poll::Pending;
            };
            self.end += room.filled().len();
            Poll::Ready(read.map(|()| !room.filled().is_empty()))
        })
        .await
    }
}

impl Drop for Inbox<'_> {
    fn drop(&mut self) {
        self.buffers.return_after_reading(std::mem::take(&mut self.buffer));
    }
}
