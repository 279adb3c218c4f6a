//! The calling side of the connections to one member.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::frame::{self, ANSWERED, Frame, Outbox};
use super::handshake::Credentials;
use super::{Lane, PeerError, Service};
use crate::cluster::replication::NodeId;
use crate::limits::{
    LINK_MESSAGE_BYTES, LINK_PENDING_CALLS, LINK_REFUSED_PAUSE, LINK_RESET_AFTER, LINK_TICK,
    UNREACHABLE_AFTER,
};

type Answer = Result<Bytes, PeerError>;

/// Heartbeats go by this call number, and nobody waits for them.
const HEARTBEAT_CALL: u32 = 0;

/// The answer to a call that is already on its way. Dropping this does not recall it.
pub struct Call(oneshot::Receiver<Answer>);

impl Call {
    pub(super) fn failed(error: PeerError) -> Self {
        let (sender, receiver) = oneshot::channel();
        sender.send(Err(error)).ok();
        Self(receiver)
    }
}

impl Future for Call {
    type Output = Answer;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Answer> {
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or(Err(PeerError::Lost)))
    }
}

#[derive(Default)]
struct Pending {
    last_call: u32,
    waiting: foldhash::HashMap<u32, (oneshot::Sender<Answer>, Instant)>,
    /// While set, calls fail with it at once.
    barred: Option<PeerError>,
}

#[derive(Default)]
struct Connection {
    /// Locked before the outbox, so that a failure clears both as one.
    pending: Mutex<Pending>,
    outbox: Outbox,
    reset: Notify,
}

impl Connection {
    fn fail_all(&self, error: &PeerError, bar: bool) {
        let mut pending = self.pending.lock();
        self.outbox.clear();
        for (_, (caller, _)) in pending.waiting.drain() {
            caller.send(Err(error.clone())).ok();
        }
        if bar {
            pending.barred = Some(error.clone());
        }
    }
}

pub(super) struct Link {
    node: NodeId,
    pub address: String,
    /// By [`Lane`].
    connections: [Connection; 3],
    /// Ticks rather than time, so that a pause of this process is not blamed on the peer.
    silent_ticks: AtomicU32,
    dial_failed: AtomicBool,
    last_clock_ms: AtomicU64,
    closed: Notify,
}

impl Link {
    pub fn new(node: NodeId, address: &str) -> Self {
        let link = Self {
            node,
            address: address.to_owned(),
            connections: Default::default(),
            silent_ticks: AtomicU32::new(0),
            dial_failed: AtomicBool::new(false),
            last_clock_ms: AtomicU64::new(0),
            closed: Notify::new(),
        };
        link.send_heartbeat();
        link
    }

    pub fn call(&self, service: Service, body: &[u8], timeout: Duration) -> Call {
        let connection = &self.connections[service.lane() as usize];
        let (sender, receiver) = oneshot::channel();
        let deadline = Instant::now() + timeout;
        let mut pending = connection.pending.lock();
        if let Some(error) = &pending.barred {
            return Call::failed(error.clone());
        }
        let call = pending.last_call.checked_add(1).unwrap_or(HEARTBEAT_CALL + 1);
        if pending.waiting.len() >= LINK_PENDING_CALLS
            || !connection.outbox.push(call, service as u8, body)
        {
            return Call::failed(PeerError::Overloaded);
        }
        pending.last_call = call;
        pending.waiting.insert(call, (sender, deadline));
        Call(receiver)
    }

    pub fn silence(&self) -> Duration {
        LINK_TICK.saturating_mul(self.silent_ticks.load(Relaxed).saturating_sub(1))
    }

    pub fn is_up(&self) -> bool {
        !self.dial_failed.load(Relaxed) && self.silence() < UNREACHABLE_AFTER
    }

    pub fn last_clock_ms(&self) -> u64 {
        self.last_clock_ms.load(Relaxed)
    }

    pub fn close(&self) {
        self.connections.iter().for_each(|lane| lane.fail_all(&PeerError::Lost, true));
        self.closed.notify_one();
    }

    fn send_heartbeat(&self) {
        let outbox = &self.connections[Lane::Control as usize].outbox;
        outbox.push(HEARTBEAT_CALL, Service::Heartbeat as u8, &[]);
    }

    /// Sends a heartbeat and fails the calls whose time is up.
    pub fn tick(&self) {
        let silent_ticks = self.silent_ticks.fetch_add(1, Relaxed).wrapping_add(1);
        let reset_ticks = LINK_RESET_AFTER.div_duration_f64(LINK_TICK) as u32;
        let now = Instant::now();
        for connection in &self.connections {
            let mut pending = connection.pending.lock();
            for (_, (caller, _)) in pending.waiting.extract_if(|_, (_, deadline)| *deadline <= now)
            {
                caller.send(Err(PeerError::TimedOut)).ok();
            }
            if silent_ticks.is_multiple_of(reset_ticks) {
                connection.reset.notify_waiters();
            }
        }
        self.send_heartbeat();
    }

    pub async fn run(self: Arc<Self>, credentials: Arc<Credentials>) {
        let lanes = self.connections.iter().map(|lane| self.keep_connected(lane, &credentials));
        tokio::select! {
            _ = join_all(lanes) => {}
            () = self.closed.notified() => {}
        }
    }

    /// Dials whenever there is something to send and no connection.
    async fn keep_connected(&self, connection: &Connection, credentials: &Credentials) {
        loop {
            connection.outbox.wait().await;
            let stream = match credentials.dial(&self.address, Some(self.node)).await {
                Ok(stream) => stream,
                Err(error) => {
                    self.on_dial_failure(connection, error).await;
                    continue;
                }
            };
            if self.dial_failed.swap(false, Relaxed) {
                tracing::info!("node {} at {} is reachable again", self.node, self.address);
            }
            self.silent_ticks.store(0, Relaxed);
            let (reader, writer) = tokio::io::split(stream);
            tokio::select! {
                _ = frame::read_all(reader, |frame| self.on_answer(connection, frame)) => {}
                _ = connection.outbox.write_all(writer) => {}
                () = connection.reset.notified() => {}
            }
            connection.fail_all(&PeerError::Lost, false);
        }
    }

    async fn on_dial_failure(&self, connection: &Connection, error: PeerError) {
        let refused = matches!(error, PeerError::Refused(_) | PeerError::WrongNode(_));
        if !self.dial_failed.swap(true, Relaxed) {
            tracing::warn!("node {} is unreachable: {error}", self.node);
        }
        connection.fail_all(&error, true);
        tokio::time::sleep(if refused { LINK_REFUSED_PAUSE } else { LINK_TICK / 2 }).await;
        // A link closed meanwhile stays barred.
        connection.pending.lock().barred.take_if(|barred| *barred == error);
    }

    fn on_answer(&self, connection: &Connection, Frame { call, tag, mut body }: Frame) {
        self.silent_ticks.store(0, Relaxed);
        if call == HEARTBEAT_CALL {
            self.last_clock_ms.store(body.try_get_u64_le().unwrap_or(0), Relaxed);
            return;
        }
        let waiting = connection.pending.lock().waiting.remove(&call);
        if let Some((caller, _)) = waiting {
            caller.send(answer(tag, body)).ok();
        }
    }
}

fn answer(tag: u8, body: Bytes) -> Answer {
    if tag == ANSWERED { Ok(body) } else { Err(PeerError::Unanswered) }
}

pub(super) async fn call_once(
    credentials: &Credentials,
    address: &str,
    expected: Option<NodeId>,
    service: Service,
    body: &[u8],
    timeout: Duration,
) -> Answer {
    let mut stream = credentials.dial(address, expected).await?;
    let exchange = async {
        frame::write_one(&mut stream, service as u8, body).await?;
        frame::read_one(&mut stream, LINK_MESSAGE_BYTES).await
    };
    let answered = tokio::time::timeout(timeout, exchange).await.or(Err(PeerError::TimedOut))?;
    let frame = answered.or(Err(PeerError::Lost))?;
    answer(frame.tag, frame.body)
}
