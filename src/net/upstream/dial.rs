//! Opening a connection: by name, through a forward proxy, inside TLS.

use std::io;
use std::net::SocketAddr;

use rustls::pki_types::ServerName;
use tokio::io::AsyncWriteExt;
use tokio_rustls::TlsConnector;
use url::Host;

use super::gateways::Gateway;
use super::response::Head;
use super::{Endpoint, UpstreamError, Upstreams};
use crate::limits::UPSTREAM_ADDRESS_TIMEOUT;
use crate::model::headers::push_header;
use crate::net::buffers::Inbox;
use crate::net::{Socket, Stream, runtime};

/// The two addresses of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Ends {
    pub local: SocketAddr,
    pub remote: SocketAddr,
}

impl Upstreams {
    /// A direct connection that is the caller's alone. The caller bounds the wait.
    pub async fn connect(&self, endpoint: &Endpoint) -> Result<(Stream, Ends), UpstreamError> {
        self.dial(endpoint, None).await
    }

    /// Keeps a connection from [`Self::connect`] open for as long as an idle one is.
    pub fn leave_open(&self, endpoint: &Endpoint, stream: Stream, ends: Ends) {
        self.pool.put(!endpoint.pool_key, stream, ends);
    }

    pub(super) async fn dial(
        &self,
        endpoint: &Endpoint,
        gateway: Option<&Gateway>,
    ) -> Result<(Stream, Ends), UpstreamError> {
        let (socket, ends) = match gateway {
            None => self.open(endpoint).await?,
            Some(gateway) => {
                self.open(&gateway.endpoint).await.map_err(|it| gateway.failure(it))?
            }
        };
        let Some(terms) = &endpoint.tls else { return Ok((Stream::Plain(socket), ends)) };
        if let Some(gateway) = gateway {
            let tunnel = self.tunnel(Stream::Plain(socket.clone()), gateway, endpoint).await;
            tunnel.map_err(|it| gateway.failure(it))?;
        }
        let name = match &endpoint.host {
            Host::Ipv4(address) => ServerName::from(*address),
            Host::Ipv6(address) => ServerName::from(*address),
            Host::Domain(name) => name
                .clone()
                .try_into()
                .map_err(|_| UpstreamError::Tls(format!("{name} is not a DNS name")))?,
        };
        let connector = TlsConnector::from(self.outside.tls_config(terms).await?);
        Ok((Stream::Tls(Box::new(connector.connect(name, socket).await?.into())), ends))
    }

    async fn open(&self, endpoint: &Endpoint) -> Result<(Socket, Ends), UpstreamError> {
        let addresses = self.names.resolve(&endpoint.host, &self.outside.workers).await;
        let mut failure = UpstreamError::Unresolved;
        for (position, &address) in addresses.iter().enumerate() {
            let remote = SocketAddr::new(address, endpoint.port);
            let connecting = Socket::connect(remote);
            let connected = match position + 1 == addresses.len() {
                true => Some(connecting.await),
                false => runtime::timeout(UPSTREAM_ADDRESS_TIMEOUT, connecting).await,
            };
            match connected.unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into())) {
                Ok(socket) => {
                    let ends = Ends { local: socket.local_addr()?, remote };
                    return Ok((socket, ends));
                }
                Err(error) => failure = error.into(),
            }
        }
        Err(failure)
    }

    async fn tunnel(
        &self,
        mut stream: Stream,
        gateway: &Gateway,
        to: &Endpoint,
    ) -> Result<(), UpstreamError> {
        let address = format!("{}:{}", to.host, to.port);
        let mut request = format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n").into_bytes();
        gateway
            .credentials
            .iter()
            .for_each(|it| push_header(&mut request, "Proxy-Authorization", it));
        request.extend_from_slice(b"\r\n");
        stream.write_all(&request).await?;
        match Head::read(&mut stream, &mut Inbox::new(&self.buffers)).await?.status {
            200..=299 => Ok(()),
            status => {
                Err(UpstreamError::Gateway(format!("it refused a tunnel with status {status}")))
            }
        }
    }
}
