//! A connection's bytes, in the clear or inside TLS.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Buf;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_rustls::TlsStream;

use super::Socket;
use crate::model::ConnectionFault;

pub enum Stream {
    Plain(Socket),
    Tls(Box<TlsStream<Socket>>),
}

/// Not HTTP, and as long as what Mountebank sends.
const RANDOM_DATA: &[u8; 32] = b"q7Zk\x01v9#Lm\x7f2wX$e0Rb\x02tY8&nPc4!hJ5";
const MALFORMED_CHUNK: &[u8] =
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnot-a-size\r\n";

impl Stream {
    pub fn socket(&self) -> &Socket {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(tls) => tls.get_ref().0,
        }
    }

    /// Writes all of `bytes`, giving up on a peer that takes none for `patience`.
    pub async fn send(&mut self, mut bytes: impl Buf, patience: Duration) -> io::Result<()> {
        while bytes.has_remaining() {
            self.socket().set_deadline(Some(patience));
            if self.write_buf(&mut bytes).await? == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
        }
        self.flush().await
    }

    /// Says goodbye where the transport has a way to. Dropping the stream then closes it.
    pub(super) async fn finish(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(_) => Ok(()),
            Self::Tls(tls) => tls.shutdown().await,
        }
    }

    /// Acts out `fault`, short of dropping the stream.
    pub(super) async fn break_with(
        &mut self,
        fault: ConnectionFault,
        patience: Duration,
    ) -> io::Result<()> {
        let last_words = match fault {
            ConnectionFault::Reset => return self.socket().reset_on_close(),
            ConnectionFault::Empty => &[][..],
            ConnectionFault::RandomData => RANDOM_DATA,
            ConnectionFault::MalformedChunk => MALFORMED_CHUNK,
        };
        self.send(last_words, patience).await?;
        self.shutdown().await
    }
}

macro_rules! on_either {
    ($stream:expr, $method:ident($($argument:expr),*)) => {
        match $stream.get_mut() {
            Stream::Plain(socket) => Pin::new(socket).$method($($argument),*),
            Stream::Tls(tls) => Pin::new(&mut **tls).$method($($argument),*),
        }
    };
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        on_either!(self, poll_read(context, buffer))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        on_either!(self, poll_write(context, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            // `send` is cheaper in the kernel than `writev`.
            [only] => self.poll_write(context, only),
            _ => on_either!(self, poll_write_vectored(context, slices)),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_either!(self, poll_flush(context))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_either!(self, poll_shutdown(context))
    }
}
