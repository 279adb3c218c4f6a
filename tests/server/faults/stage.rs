//! What the clients and the nemesis share.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::history::{History, Span};
use super::mocks::Mocks;
use crate::fleet::harness::{Fleet, Node};
use crate::support::{Connection, Request, Response};

/// Who is at a place. It changes before each new process starts there.
#[derive(Clone, Default, PartialEq)]
pub struct Tenant {
    pub starts: u64,
    pub node_id: Option<String>,
}

pub struct Seat {
    pub admin: SocketAddr,
    pub probe: SocketAddr,
    pub tenant: Mutex<Tenant>,
}

impl Seat {
    pub fn at(&self, port: u16) -> SocketAddr {
        (self.admin.ip(), port).into()
    }
}

pub struct Stage {
    pub mocks: Mocks,
    /// One for each node, and one for a node that joins.
    pub seats: Vec<Seat>,
    pub is_over: AtomicBool,
    history: Mutex<History>,
    numbers: AtomicU64,
    opened: Instant,
}

pub struct Exchange {
    pub span: Span,
    /// `None` after a time-out or a broken connection.
    pub response: Option<Response>,
}

impl Stage {
    pub fn set(fleet: &Fleet, length: Duration) -> Self {
        let seat = |node: &Node| Seat {
            admin: node.admin_address(),
            probe: node.probe_address(),
            tenant: Mutex::new(Tenant { starts: 0, node_id: node.is_running().then(|| node.id()) }),
        };
        let spare = fleet.prepare(fleet.nodes.len(), &[]);
        Self {
            mocks: Mocks::create(fleet, length),
            seats: fleet.nodes.iter().chain([&spare]).map(seat).collect(),
            is_over: AtomicBool::new(false),
            history: Mutex::default(),
            numbers: AtomicU64::new(0),
            opened: Instant::now(),
        }
    }

    pub fn now(&self) -> Duration {
        self.opened.elapsed()
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock()
    }

    pub fn next_number(&self) -> u64 {
        self.numbers.fetch_add(1, SeqCst)
    }

    /// `None` if no connection could be made, so that nothing was sent.
    pub fn send(
        &self,
        address: SocketAddr,
        request: &Request,
        patience: Duration,
    ) -> Option<Exchange> {
        let began = self.now();
        let mut connection = Connection::try_open(address).ok()?;
        connection.reader.get_ref().set_read_timeout(Some(patience)).unwrap();
        let response = connection.try_send(request).ok();
        Some(Exchange { span: Span { began, ended: self.now() }, response })
    }

    pub fn note_surprise(&self, place: usize, request: &Request, response: &Response) {
        let (now, status, text) = (self.now(), response.status, response.text());
        let surprise =
            format!("at {now:?}, place {place} answered {status} {text:?} to {request:?}");
        self.history().surprises.push(surprise);
    }

    pub fn note_panics(&self, node: &Node) {
        let output = node.output();
        let panics = output.lines().filter(|line| line.contains("panicked"));
        self.history().surprises.extend(panics.map(|line| format!("place {}: {line}", node.place)));
    }
}
