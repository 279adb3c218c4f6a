//! What is sent, what must come back, and the clients that do it.

pub mod answer;
pub mod client;
mod connection;
pub mod generator;

use std::fmt::Write;
use std::net::SocketAddr;
use std::time::Duration;

use crate::Result;
use answer::Expect;

#[derive(Clone)]
pub struct Exchange {
    pub request: Vec<u8>,
    pub expect: Expect,
}

impl Exchange {
    pub fn get(target: &str, expect: Expect) -> Self {
        Self::http("GET", target, &[], "", expect)
    }

    pub fn http(
        method: &str,
        target: &str,
        headers: &[(&str, &str)],
        body: &str,
        expect: Expect,
    ) -> Self {
        let mut request = format!("{method} {target} HTTP/1.1\r\n");
        if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("host")) {
            request.push_str("Host: localhost\r\n");
        }
        for (name, value) in headers {
            let _ = write!(request, "{name}: {value}\r\n");
        }
        if !body.is_empty() {
            let _ = write!(request, "Content-Length: {}\r\n", body.len());
        }
        Self { request: (request + "\r\n" + body).into_bytes(), expect }
    }
}

/// Exchanges that a connection to one address goes round, in order.
pub struct Lane {
    pub address: SocketAddr,
    pub exchanges: Vec<Exchange>,
}

pub struct Traffic {
    /// Connections are dealt to the lanes in turn.
    pub lanes: Vec<Lane>,
    pub connections: usize,
    /// Each lane's answers depend on its order, so it has one connection.
    pub ordered: bool,
    /// Requests written together before waiting for their answers.
    pub pipeline: usize,
    /// The server closes after each answer, so each request has a new connection.
    pub churn: bool,
    /// An answer that comes sooner is wrong.
    pub not_before: Duration,
    /// Proves a connection accepted before measuring starts, if the lane's first exchange is
    /// unfit for that.
    pub greeting: Option<Exchange>,
}

impl Traffic {
    pub fn new(lanes: Vec<Lane>) -> Self {
        Self {
            connections: lanes.len().max(64),
            lanes,
            ordered: false,
            pipeline: 1,
            churn: false,
            not_before: Duration::ZERO,
            greeting: None,
        }
    }

    pub fn set_connections(&mut self, count: usize) -> Result<()> {
        let lanes = self.lanes.len();
        if count < lanes || self.ordered && count > lanes {
            return Err(
                format!("this workload cannot use {count} connections; give {lanes}").into()
            );
        }
        self.connections = count;
        Ok(())
    }

    pub fn lane_of(&self, connection: usize) -> &Lane {
        &self.lanes[connection % self.lanes.len()]
    }
}
