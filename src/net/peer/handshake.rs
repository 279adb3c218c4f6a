//! The greeting that opens a connection: protocol version, proof of the secret, and node ids.

use std::io;
use std::net::{IpAddr, SocketAddr};

use ring::hmac;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use super::{PeerError, frame, tls};
use crate::cluster::replication::NodeId;
use crate::limits::{LINK_CONNECT_TIMEOUT, LINK_GREETING_BYTES, LINK_HANDSHAKE_TIMEOUT};

/// Raised by any change to a message between members that an older node would misread.
const PROTOCOL_VERSION: u32 = 1;

/// Each side proves the secret over different key material, so a proof cannot be echoed back.
const DIALLER: &[u8] = b"EXPORTER-fissure-dialler";
const LISTENER: &[u8] = b"EXPORTER-fissure-listener";

/// JSON, so that nodes of any two versions can at least tell each other that they differ.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Hello {
    version: u32,
    from: NodeId,
    expected: Option<NodeId>,
    proof: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
enum Verdict {
    Identified { node: NodeId, proof: Vec<u8> },
    Refused(String),
}

pub(super) struct Credentials {
    pub node: NodeId,
    pub version: u32,
    /// The address that this node listens on, if it does.
    pub home: Option<IpAddr>,
    key: hmac::Key,
    connector: TlsConnector,
}

impl Credentials {
    pub fn new(node: NodeId, secret: Option<&str>) -> io::Result<Self> {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.unwrap_or_default().as_bytes());
        Ok(Self { node, version: PROTOCOL_VERSION, home: None, key, connector: tls::connector()? })
    }

    fn prove(&self, session: &[u8]) -> Vec<u8> {
        hmac::sign(&self.key, session).as_ref().to_vec()
    }

    pub async fn dial(
        &self,
        address: &str,
        expected: Option<NodeId>,
    ) -> Result<client::TlsStream<TcpStream>, PeerError> {
        let socket = connect(address, self.home).await.map_err(|error| {
            PeerError::Unreachable(format!("cannot connect to {address}: {error}").into())
        })?;
        let greeting = timeout(LINK_HANDSHAKE_TIMEOUT, self.greet(socket, expected));
        let greeted = greeting.await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let (stream, verdict) = greeted.map_err(|error| {
            let message = format!("{address} does not answer as a member's peer port: {error}");
            PeerError::Unidentified(message.into())
        })?;
        match (verdict, expected) {
            (Verdict::Refused(reason), _) => {
                Err(PeerError::Refused(format!("{address} refused this node: {reason}").into()))
            }
            (Verdict::Identified { node, .. }, Some(expected)) if node != expected => {
                let message = format!("wrong node id: {address} is node {node}, not {expected}");
                Err(PeerError::WrongNode(message.into()))
            }
            (Verdict::Identified { .. }, _) => Ok(stream),
        }
    }

    async fn greet(
        &self,
        socket: TcpStream,
        expected: Option<NodeId>,
    ) -> io::Result<(client::TlsStream<TcpStream>, Verdict)> {
        let name = socket.peer_addr()?.ip().into();
        let mut stream = self.connector.connect(name, socket).await?;
        let [ours, theirs] = session_keys(stream.get_ref().1)?;
        let hello =
            Hello { version: self.version, from: self.node, expected, proof: self.prove(&ours) };
        say(&mut stream, &hello).await?;
        let verdict = hear(&mut stream).await?;
        if let Verdict::Identified { proof, .. } = &verdict {
            hmac::verify(&self.key, &theirs, proof)
                .map_err(|_| io::Error::other("it cannot prove the cluster secret"))?;
        }
        Ok((stream, verdict))
    }

    /// Answers a dialler, who must prove the secret first. Gives the stream and the dialler's id.
    pub async fn admit(
        &self,
        acceptor: &TlsAcceptor,
        socket: TcpStream,
    ) -> io::Result<(server::TlsStream<TcpStream>, NodeId)> {
        tune(&socket)?;
        let mut stream = acceptor.accept(socket).await?;
        let [theirs, ours] = session_keys(stream.get_ref().1)?;
        let hello: Hello = hear(&mut stream).await?;
        let refusal = if hello.version != self.version {
            Some(format!(
                "wrong protocol version: the dialler speaks {} and the listener {}; \
                 run the same release on both",
                hello.version, self.version
            ))
        } else if hmac::verify(&self.key, &theirs, &hello.proof).is_err() {
            Some("wrong cluster secret; give every node the same --cluster-secret".to_owned())
        } else {
            None
        };
        if let Some(reason) = refusal {
            say(&mut stream, &Verdict::Refused(reason.clone())).await?;
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
        }
        say(&mut stream, &Verdict::Identified { node: self.node, proof: self.prove(&ours) })
            .await?;
        match hello.expected {
            Some(expected) if expected != self.node => {
                let reason = format!(
                    "wrong node id: node {} expects node {expected} here, but this is node {}; \
                     if {expected} is gone for good, retire it with `fissure cluster remove-node`",
                    hello.from, self.node
                );
                Err(io::Error::new(io::ErrorKind::PermissionDenied, reason))
            }
            _ => Ok((stream, hello.from)),
        }
    }
}

/// The key material that the dialler and the listener each sign.
fn session_keys<Side>(session: &rustls::ConnectionCommon<Side>) -> io::Result<[[u8; 32]; 2]> {
    let export =
        |label| session.export_keying_material([0; 32], label, None).map_err(io::Error::other);
    Ok([export(DIALLER)?, export(LISTENER)?])
}

async fn say(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    frame::write_one(stream, 0, &body).await
}

async fn hear<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    Ok(serde_json::from_slice(&frame::read_one(stream, LINK_GREETING_BYTES).await?.body)?)
}

/// Looks the name up afresh and tries each result.
async fn connect(address: &str, home: Option<IpAddr>) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the name has no address");
    let lookup = timeout(LINK_HANDSHAKE_TIMEOUT, tokio::net::lookup_host(address));
    let candidates: Vec<_> = lookup.await??.collect();
    for candidate in candidates {
        match timeout(LINK_CONNECT_TIMEOUT, connect_from(home, candidate)).await {
            Ok(Ok(socket)) => return tune(&socket).map(|()| socket),
            Ok(Err(error)) => failure = error,
            Err(elapsed) => failure = elapsed.into(),
        }
    }
    Err(failure)
}

/// Members on one machine dial from their own loopback addresses, or all would seem 127.0.0.1.
async fn connect_from(home: Option<IpAddr>, target: SocketAddr) -> io::Result<TcpStream> {
    match (home, target.ip()) {
        (Some(IpAddr::V4(home)), IpAddr::V4(host)) if home.is_loopback() && host.is_loopback() => {
            let socket = TcpSocket::new_v4()?;
            socket.bind((home, 0).into())?;
            socket.connect(target).await
        }
        _ => TcpStream::connect(target).await,
    }
}

fn tune(socket: &TcpStream) -> io::Result<()> {
    // Keep-alives end the connections of a dialler that vanished, which would otherwise pile up.
    let keepalive = socket2::TcpKeepalive::new()
        .with_time(LINK_HANDSHAKE_TIMEOUT)
        .with_interval(LINK_HANDSHAKE_TIMEOUT);
    socket2::SockRef::from(socket).set_tcp_keepalive(&keepalive)?;
    socket.set_nodelay(true)
}
