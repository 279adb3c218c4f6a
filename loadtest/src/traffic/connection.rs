//! One non-blocking connection of the generator.

use std::io::{ErrorKind, Read, Write};
use std::time::Instant;

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use super::answer::{Answer, Checker, excerpt};
use super::{Exchange, Lane};
use crate::Result;

pub struct Connection<'t> {
    stream: TcpStream,
    lane: &'t Lane,
    /// Counts answers; the next one belongs to this exchange, modulo the lane's length.
    pub position: usize,
    pub awaited: usize,
    /// When the awaited requests were meant to leave, which may be before they did.
    pub due: Instant,
    /// The server will close, so nothing more may be sent.
    pub closing: bool,
    pub closed: bool,
    outbox: Vec<u8>,
    written: usize,
    /// The start of an answer whose end has not come.
    partial: Vec<u8>,
}

impl<'t> Connection<'t> {
    pub fn new(
        mut stream: TcpStream,
        lane: &'t Lane,
        position: usize,
        registry: &Registry,
        index: usize,
    ) -> Result<Self> {
        registry.register(&mut stream, Token(index), Interest::READABLE | Interest::WRITABLE)?;
        Ok(Self {
            stream,
            lane,
            position,
            awaited: 0,
            due: Instant::now(),
            closing: false,
            closed: false,
            outbox: Vec::new(),
            written: 0,
            partial: Vec::new(),
        })
    }

    pub fn reopen(&mut self, registry: &Registry, index: usize) -> Result<()> {
        let stream = TcpStream::connect(self.lane.address)?;
        stream.set_nodelay(true)?;
        *self = Self::new(stream, self.lane, self.position, registry, index)?;
        Ok(())
    }

    fn exchange(&self, ahead: usize) -> &'t Exchange {
        &self.lane.exchanges[(self.position + ahead) % self.lane.exchanges.len()]
    }

    pub fn is_idle(&self) -> bool {
        self.awaited == 0 && self.outbox.is_empty() && (self.closed || !self.closing)
    }

    pub fn send(&mut self, count: usize, due: Instant) -> Result<()> {
        for ahead in 0..count {
            self.outbox.extend_from_slice(&self.exchange(ahead).request);
        }
        (self.awaited, self.due) = (count, due);
        self.flush()
    }

    pub fn flush(&mut self) -> Result<()> {
        while self.written < self.outbox.len() {
            match self.stream.write(&self.outbox[self.written..]) {
                Ok(count) => self.written += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(format!("cannot send a request: {error}").into()),
            }
        }
        self.outbox.clear();
        self.written = 0;
        Ok(())
    }

    /// Reads and checks what has arrived, and returns the number of whole answers.
    pub fn receive(
        &mut self,
        buffer: &mut [u8],
        hung_up: bool,
        checker: &mut Checker,
    ) -> Result<usize> {
        let before = self.position;
        while !self.closed {
            match self.stream.read(buffer) {
                Ok(0) if self.awaited == 0 => self.closed = true,
                Ok(0) => return Err("the server closed a connection without answering".into()),
                Ok(count) => {
                    self.accept(&buffer[..count], checker)?;
                    // A short read emptied the socket, and new bytes raise a new edge.
                    if count < buffer.len() && !hung_up {
                        break;
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(format!("cannot read an answer: {error}").into()),
            }
        }
        Ok(self.position - before)
    }

    fn accept(&mut self, bytes: &[u8], checker: &mut Checker) -> Result<()> {
        if self.partial.is_empty() {
            let used = self.check_answers(bytes, checker)?;
            self.partial.extend_from_slice(&bytes[used..]);
        } else {
            let mut joined = std::mem::take(&mut self.partial);
            joined.extend_from_slice(bytes);
            let used = self.check_answers(&joined, checker)?;
            joined.drain(..used);
            self.partial = joined;
        }
        Ok(())
    }

    fn check_answers(&mut self, bytes: &[u8], checker: &mut Checker) -> Result<usize> {
        let mut used = 0;
        while used < bytes.len() {
            if self.awaited == 0 {
                return Err(format!("bytes nobody asked for: {}", excerpt(&bytes[used..])).into());
            }
            let exchange = self.exchange(0);
            let Some(answer) = Answer::parse(exchange, &bytes[used..])? else { break };
            checker.check(exchange, &answer)?;
            used += answer.length;
            self.closing |= answer.closes;
            self.position += 1;
            self.awaited -= 1;
        }
        Ok(used)
    }
}
