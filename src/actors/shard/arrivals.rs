//! New connections, and their passage to a shard that has fewer.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::net::TcpStream;

use super::Shard;
use crate::engine::response::Draws;
use crate::limits::{ARRIVAL_MAILBOX, PASSED_CONNECTIONS_PER_SECOND};
use crate::net::runtime;
use crate::net::spread::{Seat, Spread};

/// A connection that no shard has begun to serve.
pub(super) struct Arrival {
    pub port_id: u64,
    pub stream: TcpStream,
    pub peer: SocketAddr,
    pub draws: Draws,
    pub seat: Seat,
}

/// Every shard's mailbox for arrivals. One that finds it full stays where it is.
pub(super) type Mailboxes = Arc<[flume::Sender<Arrival>]>;

pub(super) fn mailboxes(shards: usize) -> (Mailboxes, Vec<flume::Receiver<Arrival>>) {
    let (senders, receivers): (Vec<_>, _) =
        (0..shards).map(|_| flume::bounded(ARRIVAL_MAILBOX)).unzip();
    (senders.into(), receivers)
}

pub(super) struct Neighbours {
    mailboxes: Mailboxes,
    /// When the current second began, and how many connections were passed on in it.
    passed: Cell<(Instant, u32)>,
}

impl Neighbours {
    pub fn new(mailboxes: Mailboxes) -> Self {
        Self { mailboxes, passed: Cell::new((runtime::woke_at(), 0)) }
    }

    /// The shard that is to serve a connection which `accepting` has accepted.
    pub fn choose(&self, spread: &Spread, accepting: usize) -> usize {
        let (mut since, mut passed) = self.passed.get();
        if runtime::woke_at() - since >= Duration::from_secs(1) {
            (since, passed) = (runtime::woke_at(), 0);
        }
        let may_pass = passed < PASSED_CONNECTIONS_PER_SECOND;
        let quieter = may_pass.then(|| spread.quieter_than(accepting)).flatten();
        self.passed.set((since, passed + u32::from(quieter.is_some())));
        quieter.unwrap_or(accepting)
    }

    /// Gives the connection back if that shard cannot take it.
    pub fn pass(&self, arrival: Arrival, shard: usize) -> Option<Arrival> {
        self.mailboxes[shard].try_send(arrival).err().map(flume::TrySendError::into_inner)
    }
}

pub(super) async fn receive(shard: Rc<Shard>, arrivals: flume::Receiver<Arrival>) {
    while let Ok(arrival) = arrivals.recv_async().await {
        shard.serve_connection(arrival);
    }
}
