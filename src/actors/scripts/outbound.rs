//! Scripts' calls to other servers.

use std::cell::{Cell, RefCell};
use std::io;
use std::pin::pin;
use std::rc::Rc;

use bytes::BytesMut;
use futures_util::future::select;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use url::{Position, Url};

use super::handles::Events;
use crate::codec::tls;
use crate::limits::{MAX_SCRIPT_DATA_BYTES, MAX_SCRIPT_WAIT, SCRIPT_SOCKET_READ_BYTES};
use crate::model::Headers;
use crate::net::runtime;
use crate::net::upstream::{Endpoint, Outgoing, TlsTerms, UpstreamError, Upstreams};
use crate::script::{Event, HttpCall};

/// What a script has written to a socket and the peer has not yet been sent.
#[derive(Default)]
pub struct Outbox {
    bytes: RefCell<Vec<u8>>,
    is_ended: Cell<bool>,
    changed: Notify,
}

impl Outbox {
    pub fn write(&self, data: &[u8]) -> Result<(), String> {
        if self.is_ended.get() {
            return Err("write after end".to_owned());
        }
        if self.bytes.borrow().len() + data.len() > MAX_SCRIPT_DATA_BYTES {
            return Err(format!(
                "over {} MiB would be waiting on this socket",
                MAX_SCRIPT_DATA_BYTES >> 20
            ));
        }
        self.bytes.borrow_mut().extend_from_slice(data);
        self.changed.notify_one();
        Ok(())
    }

    pub fn end(&self) {
        self.is_ended.set(true);
        self.changed.notify_one();
    }

    /// Returns only on failure, or when the peer is still there long after the end.
    async fn drain_into(&self, mut writer: impl AsyncWrite + Unpin) -> io::Result<()> {
        loop {
            let bytes = self.bytes.take();
            if !bytes.is_empty() {
                writer.write_all(&bytes).await?;
            } else if self.is_ended.get() {
                writer.shutdown().await?;
                runtime::sleep(MAX_SCRIPT_WAIT).await;
                return Err(io::ErrorKind::TimedOut.into());
            } else {
                self.changed.notified().await;
            }
        }
    }
}

pub async fn http(upstreams: Rc<Upstreams>, call: HttpCall, events: Events) {
    events
        .send(exchange(&upstreams, &call).await.unwrap_or_else(|error| {
            failed(&error, &call.url[Position::BeforeHost..Position::AfterPort])
        }))
        .await;
}

async fn exchange(upstreams: &Upstreams, call: &HttpCall) -> io::Result<Event> {
    let identity = call.identity.as_ref().map(|(identity, passphrase)| {
        tls::identity(&identity.cert, &identity.key, passphrase.as_deref())
    });
    let terms = TlsTerms {
        identity: identity
            .transpose()
            .map_err(|problem| io::Error::new(io::ErrorKind::InvalidInput, problem))?,
        roots: call.roots.clone(),
        skips_verification: !call.verify_certificate,
    };
    let endpoint = Endpoint::new(&call.url, terms).ok_or(io::ErrorKind::InvalidInput)?;
    let request = Outgoing {
        method: &call.method,
        target: &call.url[Position::BeforePath..Position::AfterQuery],
        passed_on: Headers::default(),
        headers: Headers(&call.header_block),
        body: &call.body,
    };
    let fetched =
        upstreams.fetch(&endpoint, request, MAX_SCRIPT_WAIT, drop).await.map_err(io_error)?;
    Ok(Event::Response {
        status: fetched.status,
        header_block: fetched.headers().0.to_vec(),
        body: fetched.body,
    })
}

pub async fn tcp(
    upstreams: Rc<Upstreams>,
    host: String,
    port: u16,
    outbox: Rc<Outbox>,
    events: Events,
) {
    let address =
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let ended = converse(&upstreams, &address, &outbox, &events).await;
    events.send(ended.map_or_else(|error| failed(&error, &address), |()| Event::Ended)).await;
}

async fn converse(
    upstreams: &Upstreams,
    address: &str,
    outbox: &Outbox,
    events: &Events,
) -> io::Result<()> {
    let url = Url::parse(&format!("tcp://{address}")).ok();
    let endpoint = url
        .and_then(|url| Endpoint::new(&url, TlsTerms::default()))
        .ok_or(io::ErrorKind::InvalidInput)?;
    let connected = runtime::timeout(MAX_SCRIPT_WAIT, upstreams.connect(&endpoint)).await;
    let (stream, _) = connected.ok_or(io::ErrorKind::TimedOut)?.map_err(io_error)?;
    events.send(Event::Connected).await;
    let (reader, writer) = tokio::io::split(stream);
    select(pin!(relay(reader, events)), pin!(outbox.drain_into(writer))).await.factor_first().0
}

async fn relay(mut reader: impl AsyncRead + Unpin, events: &Events) -> io::Result<()> {
    loop {
        let mut piece = BytesMut::with_capacity(SCRIPT_SOCKET_READ_BYTES);
        if reader.read_buf(&mut piece).await? == 0 {
            return Ok(());
        }
        events.send(Event::Data(piece.freeze())).await;
    }
}

/// Scripts tell a missing host from a missing file by the error's code.
fn io_error(error: UpstreamError) -> io::Error {
    match error {
        UpstreamError::Unresolved => io::Error::new(io::ErrorKind::HostUnreachable, error),
        other => other.into(),
    }
}

fn failed(error: &io::Error, address: &str) -> Event {
    Event::Failed(io::Error::new(error.kind(), format!("{address}: {error}")))
}
