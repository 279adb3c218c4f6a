//! Calls between the members of a fleet, over long-lived, encrypted connections.
//!
//! A node dials each peer once per [`Lane`], so that bulk transfers never queue ahead of
//! heartbeats. Any thread may queue a call or an answer; the control thread writes out all that
//! has gathered in one go.

pub mod frame;
mod handshake;
mod inbound;
mod link;
#[cfg(test)]
mod tests;
mod tls;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arc_swap::{ArcSwap, ArcSwapOption};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use self::handshake::Credentials;
pub use self::inbound::Responder;
pub use self::link::Call;
use self::link::Link;
use crate::cluster::replication::NodeId;
use crate::limits::LINK_TICK;

/// What a call is for. Calls of one service to one node are handled in the order they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Heartbeat = 0,
    Append = 1,
    LargeAppend = 2,
    Forward = 3,
    Barrier = 4,
    Membership = 5,
    Flows = 6,
    FlowCopies = 7,
    FlowTransfer = 8,
    Scripts = 9,
    Journal = 11,
    Election = 12,
    Snapshot = 13,
    Observe = 14,
}

const SERVICES: usize = 15;

/// The services that share a connection.
#[derive(Clone, Copy)]
enum Lane {
    Control,
    Requests,
    Bulk,
}

impl Service {
    fn lane(self) -> Lane {
        match self {
            Self::Heartbeat | Self::Append | Self::Election | Self::Barrier | Self::Membership => {
                Lane::Control
            }
            Self::Flows | Self::FlowCopies | Self::Scripts => Lane::Requests,
            Self::LargeAppend
            | Self::Snapshot
            | Self::Forward
            | Self::FlowTransfer
            | Self::Observe
            | Self::Journal => Lane::Bulk,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PeerError {
    /// No connection could be made. The call was not sent.
    #[error("{0}")]
    Unreachable(Arc<str>),
    /// Something accepted the connection and did not say who it is. The call was not sent.
    #[error("{0}")]
    Unidentified(Arc<str>),
    /// Another node lives at the address. The call was not sent.
    #[error("{0}")]
    WrongNode(Arc<str>),
    /// The secrets or protocol versions differ. The call was not sent.
    #[error("{0}")]
    Refused(Arc<str>),
    /// The call was not sent.
    #[error("too many calls to it are waiting")]
    Overloaded,
    /// The peer dropped the call: it is starting, stopping or overloaded, or could not read it.
    #[error("it gave no answer")]
    Unanswered,
    #[error("the connection to it broke")]
    Lost,
    #[error("it did not answer in time")]
    TimedOut,
}

impl PeerError {
    /// Whether the peer may have acted on the call.
    pub fn may_have_arrived(&self) -> bool {
        matches!(self, Self::Unanswered | Self::Lost | Self::TimedOut)
    }
}

type Handler = Box<dyn Fn(NodeId, Bytes, Responder) + Send + Sync>;

/// Milliseconds since the Unix epoch, by this node's clock.
pub fn unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

/// This node's links to the other members.
#[derive(Clone)]
pub struct Peers(Arc<Shared>);

struct Shared {
    credentials: Arc<Credentials>,
    links: ArcSwap<BTreeMap<NodeId, Arc<Link>>>,
    handlers: [ArcSwapOption<Handler>; SERVICES],
    /// Also held while `links` is replaced. Absent once closed.
    tasks: Mutex<Option<JoinSet<()>>>,
    runtime: tokio::runtime::Handle,
}

impl Peers {
    /// Starts answering on `listener`. Call it on the thread that is to run the links.
    pub fn start(listener: TcpListener, node: NodeId, secret: Option<&str>) -> io::Result<Self> {
        let acceptor = tls::acceptor()?;
        let mut credentials = Credentials::new(node, secret)?;
        credentials.home = Some(listener.local_addr()?.ip());
        let peers = Self(Arc::new(Shared {
            credentials: Arc::new(credentials),
            links: ArcSwap::default(),
            handlers: Default::default(),
            tasks: Mutex::new(None),
            runtime: tokio::runtime::Handle::current(),
        }));
        peers.serve(Service::Heartbeat, |_, _, responder| responder.send(&unix_ms().to_le_bytes()));
        let mut tasks = JoinSet::new();
        tasks.spawn(inbound::accept(listener, acceptor, peers.0.clone()));
        tasks.spawn(peers.clone().keep_time());
        *peers.0.tasks.lock() = Some(tasks);
        Ok(peers)
    }

    pub fn node_id(&self) -> NodeId {
        self.0.credentials.node
    }

    /// Queues a call at once, from any thread. Awaiting it needs no timer and no runtime.
    pub fn call(&self, node: NodeId, service: Service, body: &[u8], timeout: Duration) -> Call {
        match self.0.links.load().get(&node) {
            Some(link) => link.call(service, body, timeout),
            None => Call::failed(PeerError::Unreachable("it is not a member".into())),
        }
    }

    /// Makes one call over a connection of its own to `address`, where `expected` must answer.
    pub async fn call_address(
        &self,
        address: &str,
        expected: Option<NodeId>,
        service: Service,
        body: &[u8],
        timeout: Duration,
    ) -> Result<Bytes, PeerError> {
        link::call_once(&self.0.credentials, address, expected, service, body, timeout).await
    }

    /// Handles a service's calls on the control thread. `handler` gets the caller, the body and
    /// the means to answer, and must not block.
    pub fn serve(
        &self,
        service: Service,
        handler: impl Fn(NodeId, Bytes, Responder) + Send + Sync + 'static,
    ) {
        self.0.handlers[service as usize].store(Some(Arc::new(Box::new(handler))));
    }

    /// Handles each call in a task of its own. `None` leaves the call unanswered.
    pub fn serve_async<F>(
        &self,
        service: Service,
        handler: impl Fn(NodeId, Bytes) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Option<Vec<u8>>> + Send + 'static,
    {
        self.serve(service, move |from, body, responder| {
            let answer = handler(from, body);
            tokio::spawn(async move {
                if let Some(answer) = answer.await {
                    responder.send(&answer);
                }
            });
        });
    }

    /// Whether `node` is a member that answers heartbeats.
    pub fn is_up(&self, node: NodeId) -> bool {
        self.0.links.load().get(&node).is_some_and(|link| link.is_up())
    }

    /// How long `node` has left heartbeats unanswered, not counting time this process stood still.
    pub fn silence(&self, node: NodeId) -> Duration {
        self.0.links.load().get(&node).map_or(Duration::ZERO, |link| link.silence())
    }

    /// What `node`'s clock read in its last answer to a heartbeat, as [`unix_ms`].
    pub fn last_clock_ms(&self, node: NodeId) -> u64 {
        self.0.links.load().get(&node).map_or(0, |link| link.last_clock_ms())
    }

    /// Links to `node` at `address`, in place of any link to it at another.
    pub fn introduce(&self, node: NodeId, address: &str) {
        let mut tasks = self.0.tasks.lock();
        let Some(tasks) = tasks.as_mut() else { return };
        let links = self.0.links.load();
        if node == self.node_id() || links.get(&node).is_some_and(|link| link.address == address) {
            return;
        }
        let link = Arc::new(Link::new(node, address));
        while tasks.try_join_next().is_some() {}
        tasks.spawn_on(link.clone().run(self.0.credentials.clone()), &self.0.runtime);
        let mut links = BTreeMap::clone(&links);
        if let Some(replaced) = links.insert(node, link) {
            replaced.close();
        }
        self.0.links.store(Arc::new(links));
    }

    /// Closes the links to nodes that `keep` rejects.
    pub fn retain(&self, keep: impl Fn(NodeId) -> bool) {
        let _replacing = self.0.tasks.lock();
        let mut links = BTreeMap::clone(&self.0.links.load());
        links.extract_if(.., |node, _| !keep(*node)).for_each(|(_, link)| link.close());
        self.0.links.store(Arc::new(links));
    }

    /// Closes the peer port and every link, and lets go of the handlers.
    pub async fn close(&self) {
        let tasks = self.0.tasks.lock().take();
        self.retain(|_| false);
        self.0.handlers.iter().for_each(|handler| handler.store(None));
        if let Some(mut tasks) = tasks {
            tasks.shutdown().await;
        }
    }

    async fn keep_time(self) {
        loop {
            tokio::time::sleep(LINK_TICK).await;
            self.0.links.load().values().for_each(|link| link.tick());
        }
    }
}

/// One call to the member at `address` from a program that is not a member.
pub async fn call_as_operator(
    address: &str,
    secret: Option<&str>,
    service: Service,
    body: &[u8],
    timeout: Duration,
) -> Result<Bytes, PeerError> {
    let credentials = Credentials::new(0, secret)
        .map_err(|error| PeerError::Unreachable(error.to_string().into()))?;
    link::call_once(&credentials, address, None, service, body, timeout).await
}
