//! The peer port: admitting connections and passing their calls to the handlers.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::Shared;
use super::frame::{self, ANSWERED, Frame, Outbox, UNANSWERED};
use crate::limits::{LINK_COMPLAINT_INTERVAL, LINK_CONNECTIONS, LINK_HANDSHAKE_TIMEOUT, LINK_TICK};

/// The means to answer one call, from any thread. Dropping it fails the call.
pub struct Responder {
    outbox: Arc<Outbox>,
    call: u32,
    answered: bool,
}

impl Responder {
    pub fn send(mut self, body: &[u8]) {
        self.answered = self.outbox.push(self.call, ANSWERED, body);
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if !self.answered {
            self.outbox.push(self.call, UNANSWERED, &[]);
        }
    }
}

/// The reasons for refusal that were logged lately, and when.
type Complaints = Mutex<Vec<(String, Instant)>>;

pub(super) async fn accept(listener: TcpListener, acceptor: TlsAcceptor, peers: Arc<Shared>) {
    let mut connections = JoinSet::new();
    let complaints = Arc::new(Complaints::default());
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Most likely out of descriptors, which only time can mend.
            tokio::time::sleep(LINK_TICK).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        if connections.len() < LINK_CONNECTIONS {
            connections.spawn(serve(socket, acceptor.clone(), peers.clone(), complaints.clone()));
        }
    }
}

async fn serve(
    socket: TcpStream,
    acceptor: TlsAcceptor,
    peers: Arc<Shared>,
    complaints: Arc<Complaints>,
) -> io::Result<()> {
    let origin = socket.peer_addr()?.ip();
    let admission = peers.credentials.admit(&acceptor, socket);
    let (stream, from) =
        tokio::time::timeout(LINK_HANDSHAKE_TIMEOUT, admission).await?.inspect_err(|error| {
            if error.kind() == io::ErrorKind::PermissionDenied {
                complain(&complaints, format!("refused a peer at {origin}: {error}"));
            }
        })?;
    let (reader, writer) = tokio::io::split(stream);
    let outbox = Arc::new(Outbox::default());
    let dispatch = |Frame { call, tag, body }| {
        let responder = Responder { outbox: outbox.clone(), call, answered: false };
        if let Some(slot) = peers.handlers.get(usize::from(tag))
            && let Some(handler) = &*slot.load()
        {
            handler(from, body, responder);
        }
    };
    tokio::select! {
        // Reading first lets the answers to a batch of calls leave in one write.
        biased;
        ended = frame::read_all(reader, dispatch) => ended,
        ended = outbox.write_all(writer) => ended,
    }
}

fn complain(complaints: &Complaints, complaint: String) {
    let mut recent = complaints.lock();
    recent.retain(|(_, at)| at.elapsed() < LINK_COMPLAINT_INTERVAL);
    if recent.len() < LINK_CONNECTIONS && recent.iter().all(|(said, _)| *said != complaint) {
        tracing::warn!("{complaint}");
        recent.push((complaint, Instant::now()));
    }
}
