//! A blocking keep-alive client, for admin calls and for opening connections.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Exchange;
use super::answer::{Answer, Checker, Expect};
use crate::{Result, limits};

pub struct Client {
    pub stream: TcpStream,
}

impl Client {
    pub fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect_timeout(&address, limits::CALL_WAIT)
            .map_err(|error| format!("cannot connect to {address}: {error}"))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(limits::CALL_WAIT))?;
        stream.set_write_timeout(Some(limits::CALL_WAIT))?;
        Ok(Self { stream })
    }

    /// The body of the answer, once it has been checked.
    pub fn call(&mut self, exchange: &Exchange) -> Result<Vec<u8>> {
        self.stream.write_all(&exchange.request)?;
        let mut received = Vec::new();
        let mut buffer = [0; 16 << 10];
        loop {
            let count =
                self.stream.read(&mut buffer).map_err(|error| format!("no answer: {error}"))?;
            if count == 0 {
                return Err("the server closed the connection without answering".into());
            }
            received.extend_from_slice(&buffer[..count]);
            if let Some(answer) = Answer::parse(exchange, &received)? {
                Checker::default().check(exchange, &answer)?;
                return Ok(answer.body.into_owned());
            }
        }
    }

    pub fn time(&mut self, exchange: &Exchange) -> Result<Duration> {
        let start = Instant::now();
        self.call(exchange)?;
        Ok(start.elapsed())
    }

    /// Closes with a reset, because thousands of sockets in TIME_WAIT would use up the ports.
    pub fn reset_on_close(&self) -> Result<()> {
        Ok(socket2::SockRef::from(&self.stream).set_linger(Some(Duration::ZERO))?)
    }
}

pub fn admin_write(method: &str, path: &str, body: &Value, status: u16) -> Exchange {
    let headers = [("Content-Type", "application/json")];
    Exchange::http(method, path, &headers, &body.to_string(), Expect::status(status))
}
