//! A TCP connection on a shard.

use std::future::poll_fn;
use std::io::{self, IoSlice, Write};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mio::net::TcpStream;
// Direct system calls, which skip libc's bookkeeping for thread cancellation.
use rustix::net::{RecvFlags, SendFlags, recv, send};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::runtime::{self, Direction, Readiness};
use crate::limits::SOCKET_TURN;

/// Clones are handles on the same connection, which closes with the last of them. They let a
/// protocol set time-outs on a socket that TLS or HTTP/2 has taken over.
#[derive(Clone)]
pub struct Socket {
    shared: Rc<Shared>,
    reads_this_turn: u8,
}

struct Shared {
    stream: TcpStream,
    readiness: Readiness,
}

impl Socket {
    fn new(stream: TcpStream, ready: bool) -> Self {
        let readiness = Readiness::new(stream.as_raw_fd(), ready);
        Self { shared: Rc::new(Shared { stream, readiness }), reads_this_turn: 0 }
    }

    pub fn accepted(stream: TcpStream) -> Self {
        Self::new(stream, true)
    }

    pub async fn connect(address: SocketAddr) -> io::Result<Self> {
        let socket = Self::new(TcpStream::connect(address)?, false);
        let Shared { stream, readiness } = &*socket.shared;
        let connected = || match (stream.take_error()?, stream.peer_addr()) {
            (Some(refusal), _) => Err(refusal),
            (None, Err(error)) if error.kind() == io::ErrorKind::NotConnected => {
                Err(io::ErrorKind::WouldBlock.into())
            }
            (None, peer) => peer.map(drop),
        };
        poll_fn(|context| readiness.poll_io(context, Direction::Write, connected)).await?;
        stream.set_nodelay(true)?;
        Ok(socket)
    }

    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.shared.stream.local_addr()
    }

    /// Fails reads and writes with `TimedOut` once `limit` has passed, give or take a sweep.
    pub fn set_deadline(&self, limit: Option<Duration>) {
        self.shared.readiness.set_deadline(limit);
    }

    /// Ends when the peer has closed its side, whether or not there are bytes left to read.
    pub async fn hung_up(&self) {
        // An error here is a deadline or a failed registration, and ends the wait as a close does.
        let _ = poll_fn(|context| self.shared.readiness.poll_closing(context)).await;
    }

    /// Writes `head`, then `length` bytes of `file`, which the kernel sends without copying them.
    pub(super) async fn send_file(
        &self,
        mut head: &[u8],
        file: BorrowedFd<'_>,
        length: usize,
        patience: Duration,
    ) -> io::Result<()> {
        let Shared { stream, readiness } = &*self.shared;
        let mut offset = 0;
        while offset < length as u64 {
            readiness.set_deadline(Some(patience));
            let mut write = || {
                if head.is_empty() {
                    let left = length - offset as usize;
                    rustix::fs::sendfile(stream, file, Some(&mut offset), left)?;
                } else {
                    head = &head[send(stream, head, SendFlags::NOSIGNAL | SendFlags::MORE)?..];
                }
                Ok(())
            };
            poll_fn(|context| readiness.poll_io(context, Direction::Write, &mut write)).await?;
        }
        Ok(())
    }

    /// Writes as much of a connection's last bytes as fits now, and returns how much. If that is
    /// all, they leave in the same packet as the close.
    pub(super) fn send_last(&self, bytes: &[u8]) -> usize {
        // An error is met again by the ordinary write of what is left.
        let sent =
            send(&self.shared.stream, bytes, SendFlags::NOSIGNAL | SendFlags::MORE).unwrap_or(0);
        if sent == bytes.len() {
            let _ = self.shared.stream.shutdown(Shutdown::Write);
        }
        sent
    }

    /// Makes the close a reset.
    pub fn reset_on_close(&self) -> io::Result<()> {
        socket2::SockRef::from(&self.shared.stream).set_linger(Some(Duration::ZERO))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.reads_this_turn == SOCKET_TURN {
            self.reads_this_turn = 0;
            runtime::offer_turn();
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let reads = std::mem::take(&mut self.reads_this_turn);
        let Shared { stream, readiness } = &*self.shared;
        let read = || Ok(recv(stream, buffer.initialize_unfilled(), RecvFlags::empty())?.0);
        let count = ready!(readiness.poll_io(context, Direction::Read, read))?;
        if count > 0 && count < buffer.remaining() {
            readiness.note_drained();
        }
        buffer.advance(count);
        self.reads_this_turn = reads + 1;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Shared { stream, readiness } = &*self.shared;
        readiness
            .poll_io(context, Direction::Write, || Ok(send(stream, bytes, SendFlags::NOSIGNAL)?))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Shared { stream, readiness } = &*self.shared;
        readiness.poll_io(context, Direction::Write, || (&mut &*stream).write_vectored(slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.shared.stream.shutdown(Shutdown::Write))
    }
}
