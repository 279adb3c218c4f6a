//! Serves one connection of an `smtp` imposter. Each message is a request, and each is accepted.

use std::io;
use std::sync::Arc;

use rustls::ServerConfig;

use super::Stream;
use super::buffers::Inbox;
use super::connection::handshake;
use super::door::Client;
use crate::codec::smtp::{Conversation, Event};
use crate::model::Request;

pub(super) async fn serve(
    mut stream: Stream,
    mut client: Client,
    mut tls: Option<Arc<ServerConfig>>,
) -> io::Result<()> {
    let serving = client.serving.clone();
    let patience = serving.settings.idle_timeout;
    let mut inbox = Inbox::new(&serving.buffers);
    let mut reservation = serving.buffers.reservation();
    let mut replies = Vec::new();
    let mut conversation = Conversation::open(tls.is_some(), &mut replies);
    loop {
        let (used, event) = conversation.read(inbox.bytes(), &mut replies);
        inbox.consume(used);
        if let Event::Message(mail) = &event {
            let fields = mail.to_fields(client.peer.ip());
            if client.answer(Request::Fields(fields)).await.is_none() {
                return Ok(());
            }
            continue;
        }
        stream.send(&replies[..], patience).await?;
        replies.clear();
        match event {
            Event::StartTls if let Some(config) = tls.take() => {
                // Whatever came before the handshake must not pass for part of the secure session.
                inbox.consume(inbox.bytes().len());
                stream = handshake(config, &client).await?;
            }
            Event::NeedsInput if reservation.hold(conversation.bytes_held()) => {
                client.socket.set_deadline(Some(patience));
                if !inbox.fill(&mut stream, None).await? {
                    return Ok(());
                }
            }
            _ => return stream.finish().await,
        }
    }
}
