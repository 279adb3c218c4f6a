//! Messages on a connection: a length, a call number, a tag and the body.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use crate::limits::{LINK_BACKLOG_BYTES, LINK_BUFFER_BYTES, LINK_MESSAGE_BYTES};

const HEAD_BYTES: usize = 9;

/// The tags of answers. A call's tag is its service.
pub(super) const ANSWERED: u8 = 0;
pub(super) const UNANSWERED: u8 = 1;

pub struct Frame {
    pub call: u32,
    pub tag: u8,
    pub body: Bytes,
}

fn append(buffer: &mut Vec<u8>, call: u32, tag: u8, body: &[u8]) {
    buffer.reserve(HEAD_BYTES + body.len());
    buffer.extend_from_slice(&(body.len() as u32).to_le_bytes());
    buffer.extend_from_slice(&call.to_le_bytes());
    buffer.push(tag);
    buffer.extend_from_slice(body);
}

pub async fn write_one(
    stream: &mut (impl AsyncWrite + Unpin),
    tag: u8,
    body: &[u8],
) -> io::Result<()> {
    let mut buffer = Vec::new();
    append(&mut buffer, 0, tag, body);
    stream.write_all(&buffer).await?;
    stream.flush().await
}

/// Reads no further than the end of one frame, whose body may have up to `limit` bytes.
pub async fn read_one(stream: &mut (impl AsyncRead + Unpin), limit: usize) -> io::Result<Frame> {
    let mut head = [0; HEAD_BYTES];
    stream.read_exact(&mut head).await?;
    let (length, call, tag) = parse_head(&head, limit)?;
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await?;
    Ok(Frame { call, tag, body: body.into() })
}

fn parse_head(mut head: &[u8], limit: usize) -> io::Result<(usize, u32, u8)> {
    let length = head.get_u32_le() as usize;
    if length > limit {
        let message = format!("a message of {length} bytes is over the limit of {limit}");
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    Ok((length, head.get_u32_le(), head.get_u8()))
}

/// Passes on each frame until the connection ends, which is always an error.
pub async fn read_all(
    mut stream: impl AsyncRead + Unpin,
    mut deliver: impl FnMut(Frame),
) -> io::Result<()> {
    let mut buffer = BytesMut::new();
    loop {
        let mut missing = 0;
        while buffer.len() >= HEAD_BYTES {
            let (length, call, tag) = parse_head(&buffer, LINK_MESSAGE_BYTES)?;
            if buffer.len() < HEAD_BYTES + length {
                missing = HEAD_BYTES + length - buffer.len();
                break;
            }
            buffer.advance(HEAD_BYTES);
            deliver(Frame { call, tag, body: buffer.split_to(length).freeze() });
            if length > LINK_BUFFER_BYTES {
                // Otherwise the connection would hold on to its largest message's memory.
                buffer = BytesMut::from(&buffer[..]);
            }
        }
        if buffer.capacity() - buffer.len() < missing.max(HEAD_BYTES) {
            buffer.reserve(missing.max(LINK_BUFFER_BYTES));
        }
        if stream.read_buf(&mut buffer).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
}

/// Frames that any thread has queued and the connection's task has yet to write.
#[derive(Default)]
pub(super) struct Outbox {
    queued: Mutex<Vec<u8>>,
    filled: Notify,
}

impl Outbox {
    /// Returns false, having queued nothing, if the message or the backlog is too large.
    pub fn push(&self, call: u32, tag: u8, body: &[u8]) -> bool {
        let mut queued = self.queued.lock();
        if body.len() > LINK_MESSAGE_BYTES || queued.len() > LINK_BACKLOG_BYTES {
            return false;
        }
        let was_empty = queued.is_empty();
        append(&mut queued, call, tag, body);
        drop(queued);
        if was_empty {
            self.filled.notify_one();
        }
        true
    }

    pub fn clear(&self) {
        *self.queued.lock() = Vec::new();
    }

    pub async fn wait(&self) {
        while self.queued.lock().is_empty() {
            self.filled.notified().await;
        }
    }

    /// Writes whatever gathers until the connection fails.
    pub async fn write_all(&self, mut stream: impl AsyncWrite + Unpin) -> io::Result<()> {
        let mut batch = Vec::new();
        loop {
            self.wait().await;
            std::mem::swap(&mut batch, &mut *self.queued.lock());
            stream.write_all(&batch).await?;
            stream.flush().await?;
            batch.clear();
            batch.shrink_to(LINK_BUFFER_BYTES);
        }
    }
}
