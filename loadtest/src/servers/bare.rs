//! The floor: finds the end of each request and writes fixed bytes, and nothing else.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::mem::MaybeUninit;
use std::net::SocketAddr;

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};

use crate::traffic::answer::Framing;
use crate::{Result, limits};

const LISTENER: Token = Token(0);

pub fn serve(address: SocketAddr, body: &[u8]) -> Result<()> {
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len());
    let answer = [head.as_bytes(), body].concat();
    let batch = answer.repeat(limits::READ_BYTES.div_ceil(answer.len()));
    let mut poll = Poll::new()?;
    let mut listener = TcpListener::bind(address)?;
    // Accepted sockets inherit the option.
    socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
    socket2::SockRef::from(&listener).listen(i32::MAX)?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    let mut events = Events::with_capacity(limits::EVENTS);
    let mut buffer = vec![0; limits::READ_BYTES];
    let mut peers = HashMap::new();
    let mut token = LISTENER;
    loop {
        match poll.poll(&mut events, None) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            other => other?,
        }
        for event in &events {
            if event.token() == LISTENER {
                while let Ok((mut stream, _)) = listener.accept() {
                    token.0 += 1;
                    let interest = Interest::READABLE | Interest::WRITABLE;
                    poll.registry().register(&mut stream, token, interest)?;
                    peers.insert(token, (stream, Peer::default()));
                }
            } else if let Some((stream, peer)) = peers.get_mut(&event.token()) {
                let read = !event.is_readable() || peer.read(stream, &mut buffer).is_ok();
                if !read || event.is_read_closed() || !peer.write(stream, &batch, answer.len()) {
                    peers.remove(&event.token());
                }
            }
        }
    }
}

#[derive(Default)]
struct Peer {
    partial_head: Vec<u8>,
    unread_body: usize,
    /// Answers not yet written in full, and the bytes of the first that have been.
    owed: usize,
    written: usize,
    closes: bool,
}

impl Peer {
    fn read(&mut self, stream: &mut TcpStream, buffer: &mut [u8]) -> Result<()> {
        loop {
            let count = match stream.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                other => other?,
            };
            if self.partial_head.is_empty() {
                self.count_requests(&buffer[..count])?;
            } else {
                let joined = [&std::mem::take(&mut self.partial_head), &buffer[..count]].concat();
                self.count_requests(&joined)?;
            }
            if count < buffer.len() {
                return Ok(());
            }
        }
    }

    fn count_requests(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.unread_body == 0 {
                let mut headers = [const { MaybeUninit::uninit() }; limits::HEADERS];
                let mut request = httparse::Request::new(&mut []);
                let parsed = request.parse_with_uninit_headers(bytes, &mut headers)?;
                let httparse::Status::Complete(head) = parsed else { break };
                let framing = Framing::of(request.headers)?;
                (self.unread_body, self.closes) = (framing.length.unwrap_or(0), framing.closes);
                bytes = &bytes[head..];
            }
            let skipped = self.unread_body.min(bytes.len());
            self.unread_body -= skipped;
            self.owed += usize::from(self.unread_body == 0);
            bytes = &bytes[skipped..];
        }
        if bytes.len() > limits::READ_BYTES {
            return Err("the head of a request is too long".into());
        }
        self.partial_head.extend_from_slice(bytes);
        Ok(())
    }

    /// Writes what is owed from `batch`, a run of answers. False once the connection is over.
    fn write(&mut self, stream: &mut TcpStream, batch: &[u8], answer_length: usize) -> bool {
        while self.owed > 0 {
            let end = batch.len().min(self.owed * answer_length);
            match stream.write(&batch[self.written..end]) {
                Ok(count) => self.written += count,
                Err(error) => return error.kind() == ErrorKind::WouldBlock,
            }
            self.owed -= self.written / answer_length;
            self.written %= answer_length;
        }
        !self.closes || self.unread_body > 0
    }
}
