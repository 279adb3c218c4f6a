//! Starts the right protocol on an accepted connection.

use std::io;
use std::sync::Arc;

use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;

use super::door::Client;
use super::runtime::Scope;
use super::{Stream, http1, smtp, tcp};

/// What a listener's connections speak.
#[derive(Clone)]
pub enum Speaks {
    /// HTTP/1, and HTTP/2 for a client that opens with its preface.
    Http {
        tls: Option<Arc<ServerConfig>>,
        max_body_bytes: usize,
    },
    Tcp {
        binary: bool,
    },
    /// The configuration is for `STARTTLS`.
    Smtp(Option<Arc<ServerConfig>>),
}

impl Speaks {
    /// Each protocol is a task of its own size, so a plain connection pays for no other's state.
    pub fn spawn(&self, scope: Scope, client: Client) {
        let plain = Stream::Plain(client.socket.clone());
        match self.clone() {
            Self::Http { tls: None, max_body_bytes } => {
                scope.spawn(http1::serve(plain, client, max_body_bytes))
            }
            Self::Http { tls: Some(tls), max_body_bytes } => scope.spawn(async move {
                let stream = Box::pin(handshake(tls, &client)).await?;
                http1::serve(stream, client, max_body_bytes).await
            }),
            Self::Tcp { binary } => scope.spawn(tcp::serve(plain, client, binary)),
            Self::Smtp(tls) => scope.spawn(smtp::serve(plain, client, tls)),
        }
    }
}

pub(super) async fn handshake(config: Arc<ServerConfig>, client: &Client) -> io::Result<Stream> {
    client.socket.set_deadline(Some(client.serving.settings.header_timeout));
    let accepted = TlsAcceptor::from(config).accept(client.socket.clone()).await;
    let secured = accepted.inspect_err(|error| {
        tracing::debug!("TLS handshake with {} failed: {error}", client.peer)
    })?;
    Ok(Stream::Tls(Box::new(secured.into())))
}
