//! The load generator: one thread, edge-triggered, one write and one read per request.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use mio::{Events, Poll};

use super::Traffic;
use super::answer::Checker;
use super::client::Client;
use super::connection::Connection;
use crate::{Result, limits};

/// Open connections to one server.
pub struct Generator<'t> {
    traffic: &'t Traffic,
    poll: Poll,
    connections: Vec<Connection<'t>>,
    buffer: Vec<u8>,
}

pub struct Burst {
    pub requests: u64,
    /// Until the last answer, so requests in flight at the end are paid for.
    pub elapsed: Duration,
    pub latency_ns: Histogram<u64>,
}

impl<'t> Generator<'t> {
    /// `positions` from an earlier generator let stateful lanes carry on where they stopped.
    pub fn connect(traffic: &'t Traffic, positions: &[usize]) -> Result<Self> {
        let poll = Poll::new()?;
        let mut connections = Vec::with_capacity(traffic.connections);
        for index in 0..traffic.connections {
            let lane = traffic.lane_of(index);
            let mut client = Client::connect(lane.address)?;
            if !traffic.churn {
                client.reset_on_close()?;
            }
            // A backlog is a queue: an answer here shows that the batch before was accepted.
            let many = traffic.connections / traffic.lanes.len() > limits::CONNECT_BATCH;
            let last = index + 1 == traffic.connections;
            if many && (last || index % limits::CONNECT_BATCH == 0) {
                let greeting = traffic.greeting.as_ref();
                client.call(greeting.unwrap_or(&lane.exchanges[0]))?;
            }
            client.stream.set_nonblocking(true)?;
            let stream = mio::net::TcpStream::from_std(client.stream);
            let position = positions.get(index).copied().unwrap_or(index / traffic.lanes.len());
            connections.push(Connection::new(stream, lane, position, poll.registry(), index)?);
        }
        Ok(Self { traffic, poll, connections, buffer: vec![0; limits::READ_BYTES] })
    }

    pub fn positions(&self) -> Vec<usize> {
        self.connections.iter().map(|connection| connection.position).collect()
    }

    /// Uses every connection once, so that a short round is not spent on the server's first-use
    /// allocations for thousands of them.
    pub fn prime(&mut self) -> Result<()> {
        self.run(Duration::ZERO, None).map(drop)
    }

    /// Sends for `duration`, closed-loop or at `rate` requests a second, and awaits every answer.
    pub fn run(&mut self, duration: Duration, rate: Option<f64>) -> Result<Burst> {
        let pipeline = self.traffic.pipeline;
        let mut events = Events::with_capacity(limits::EVENTS);
        let mut checker = Checker::default();
        let mut latency_ns = Histogram::new(3)?;
        let mut idle: VecDeque<usize> = (0..self.connections.len()).collect();
        let start = Instant::now();
        let period = rate.map(|rate| pipeline as f64 / rate);
        let at_least = if rate.is_some() { 1 } else { self.connections.len() as u64 };
        let mut schedule = Schedule { start, duration, period, at_least, sent: 0 };
        loop {
            self.dispatch(&mut idle, &mut schedule)?;
            let now = Instant::now();
            let next = schedule.next(now);
            if next.is_none() && idle.len() == self.connections.len() {
                checker.finish()?;
                return Ok(Burst { requests: latency_ns.len(), elapsed: now - start, latency_ns });
            }
            let Some(patience) =
                (start + duration + limits::DRAIN_WAIT).checked_duration_since(now)
            else {
                let wait = limits::DRAIN_WAIT;
                return Err(format!("answers were still missing {wait:?} after the round").into());
            };
            // epoll rounds a wait up to whole milliseconds, so the last two are spun away.
            let timeout = next
                .filter(|_| !idle.is_empty())
                .map_or(patience, |due| (due - now).saturating_sub(Duration::from_millis(2)));
            match self.poll.poll(&mut events, Some(timeout)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                other => other?,
            }
            for event in &events {
                let connection = &mut self.connections[event.token().0];
                let was_idle = connection.is_idle();
                connection.flush()?;
                if event.is_readable() {
                    let hung_up = event.is_read_closed();
                    let answers = connection.receive(&mut self.buffer, hung_up, &mut checker)?;
                    if answers > 0 {
                        let latency = connection.due.elapsed();
                        if latency < self.traffic.not_before {
                            return Err(format!("an answer came early, after {latency:?}").into());
                        }
                        latency_ns.record_n(latency.as_nanos().try_into()?, answers as u64)?;
                        connection.closing |= self.traffic.churn;
                    }
                }
                if !was_idle && connection.is_idle() {
                    idle.push_back(event.token().0);
                    self.dispatch(&mut idle, &mut schedule)?;
                }
            }
        }
    }

    fn dispatch(&mut self, idle: &mut VecDeque<usize>, schedule: &mut Schedule) -> Result<()> {
        while let Some(&index) = idle.front() {
            let now = Instant::now();
            let Some(due) = schedule.next(now).filter(|due| *due <= now) else { break };
            let connection = &mut self.connections[index];
            if connection.closed {
                connection.reopen(self.poll.registry(), index)?;
            }
            connection.send(self.traffic.pipeline, due)?;
            schedule.sent += 1;
            idle.pop_front();
        }
        Ok(())
    }
}

struct Schedule {
    start: Instant,
    duration: Duration,
    /// Seconds between batches; None is a closed loop.
    period: Option<f64>,
    /// Batches that are sent even if time is up.
    at_least: u64,
    sent: u64,
}

impl Schedule {
    /// When the next batch is due. At a fixed rate that ignores `now`: a request that had to wait
    /// for a connection is still sent, and its latency counts from when it should have left.
    fn next(&self, now: Instant) -> Option<Instant> {
        let offset = match self.period {
            Some(period) => Duration::try_from_secs_f64(period * self.sent as f64).ok()?,
            None => now - self.start,
        };
        (offset < self.duration || self.sent < self.at_least).then(|| self.start + offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_stall_moves_no_due_time_and_drops_no_request() {
        let start = Instant::now();
        let after_a_stall = |sent| {
            Schedule { start, duration: SECOND, period: Some(0.25), at_least: 1, sent }
                .next(start + 9 * SECOND)
        };
        assert_eq!(after_a_stall(1), Some(start + SECOND / 4));
        assert_eq!(after_a_stall(3), Some(start + SECOND * 3 / 4));
        assert_eq!(after_a_stall(4), None);
    }

    #[test]
    fn a_closed_loop_sends_at_once_until_time_is_up() {
        let start = Instant::now();
        let schedule = Schedule { start, duration: SECOND, period: None, at_least: 1, sent: 7 };
        assert_eq!(schedule.next(start + SECOND / 2), Some(start + SECOND / 2));
        assert_eq!(schedule.next(start + SECOND), None);
    }
}
