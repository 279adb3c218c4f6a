//! Serves one connection of a `tcp` imposter. Each read is a request, unless a resolver says to wait.

use std::io;
use std::net::SocketAddr;

use serde_json::Map;

use super::Stream;
use super::buffers::Inbox;
use super::door::Client;
use crate::model::{Protocol, Reply, Request, request_from};

pub(super) async fn serve(mut stream: Stream, mut client: Client, binary: bool) -> io::Result<()> {
    let serving = client.serving.clone();
    let mut inbox = Inbox::new(&serving.buffers);
    let mut reservation = serving.buffers.reservation();
    let patience = serving.settings.idle_timeout;
    loop {
        // Protocols over raw TCP keep quiet connections for as long as they like.
        client.socket.set_deadline(None);
        if !inbox.fill(&mut stream, None).await? {
            return Ok(());
        }
        let length = inbox.bytes().len();
        if length > serving.settings.max_body_bytes || !reservation.hold(length) {
            tracing::warn!(
                "closing the tcp connection from {}: its request passed {length} bytes without an end",
                client.peer
            );
            return Ok(());
        }
        let request = tcp_request(client.peer, inbox.bytes(), binary);
        if let Some(is_whole) = client.door.ends_request(&request)
            && !is_whole.await
        {
            continue;
        }
        inbox.consume(length);
        inbox.rest();
        reservation.hold(0);
        let Some(answer) = client.answer(request).await else { return Ok(()) };
        match answer.reply {
            Reply::Data(data) => stream.send(data, patience).await?,
            Reply::Http(response) => stream.send(&response.body()[..], patience).await?,
            Reply::Fault(fault) => return stream.break_with(fault, patience).await,
        }
    }
}

/// What predicates and scripts see of `data`.
pub fn tcp_request(peer: SocketAddr, data: &[u8], binary: bool) -> Request<'static> {
    let data = Protocol::Tcp { binary }.data_text(data);
    let mut fields = Map::with_capacity(3);
    fields.insert("requestFrom".into(), request_from(peer).into());
    fields.insert("data".into(), data.into());
    fields.insert("ip".into(), peer.ip().to_string().into());
    Request::Fields(fields.into())
}
