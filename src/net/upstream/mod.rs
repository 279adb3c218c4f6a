//! Connections to other servers, and a keep-alive HTTP/1 client on them.

mod client;
mod dial;
mod gateways;
mod names;
mod pool;
mod request;
mod response;
mod trust;

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use rustix::io::Errno;

pub use self::dial::Ends;
use self::gateways::Gateways;
use self::names::Names;
use self::pool::Pool;
pub use self::request::Outgoing;
pub use self::response::Fetched;
use self::trust::Trust;
pub use self::trust::{blocking_tls_config, explain as explain_tls};
use super::buffers::Buffers;
use super::tls::DefaultIdentity;
pub use crate::engine::recording::{Endpoint, TlsTerms};
use crate::limits::MAX_UPSTREAM_CALLS;
use crate::model::Settings;

#[derive(Debug, thiserror::Error)]
pub enum UpstreamError {
    #[error("its name does not resolve")]
    Unresolved,
    /// The connection was refused, reset or closed before any of an answer.
    #[error("{0}")]
    Unreachable(io::Error),
    #[error("TLS failed: {0}")]
    Tls(String),
    /// The server that `http_proxy` or `https_proxy` names is at fault.
    #[error("{0}")]
    Gateway(String),
    #[error("it did not answer in time")]
    TimedOut,
    #[error("its answer is not valid: {0}")]
    Broken(String),
    #[error("its answer is over the limit of {0} bytes, which --max-body-size sets")]
    TooLarge(usize),
    #[error("{0}")]
    Overloaded(&'static str),
}

impl From<io::Error> for UpstreamError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::TimedOut {
            return Self::TimedOut;
        } else if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE)) {
            return Self::Overloaded("too many open files to call the upstream; check `ulimit -n`");
        }
        match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(cause) => Self::Tls(trust::explain(cause)),
            None => Self::Unreachable(error),
        }
    }
}

impl From<UpstreamError> for io::Error {
    fn from(error: UpstreamError) -> Self {
        match error {
            UpstreamError::Unreachable(cause) => cause,
            UpstreamError::Unresolved => Self::new(io::ErrorKind::NotFound, error),
            UpstreamError::TimedOut => Self::new(io::ErrorKind::TimedOut, error),
            UpstreamError::Broken(_) => Self::new(io::ErrorKind::InvalidData, error),
            _ => Self::other(error),
        }
    }
}

/// What the clients of a node's shards share.
pub struct Outside {
    settings: Arc<Settings>,
    trust: Trust,
    gateways: Gateways,
    /// The large answers being received.
    body_bytes: Arc<AtomicUsize>,
    workers: Workers,
}

impl Outside {
    /// Without `workers`, looking up a name or reading the system's roots blocks the caller.
    pub fn new(
        settings: Arc<Settings>,
        default_identity: Arc<DefaultIdentity>,
        workers: Option<tokio::runtime::Handle>,
    ) -> Self {
        Self {
            settings,
            trust: Trust::new(default_identity),
            gateways: Gateways::read(|name| std::env::var(name).ok()),
            body_bytes: Arc::default(),
            workers: Workers(workers),
        }
    }
}

#[derive(Clone)]
struct Workers(Option<tokio::runtime::Handle>);

impl Workers {
    /// `None` if the node is stopping.
    async fn run<T: Send + 'static>(self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        match self.0 {
            Some(runtime) => runtime.spawn_blocking(work).await.ok(),
            None => Some(work()),
        }
    }
}

/// One shard's client.
pub struct Upstreams {
    outside: Arc<Outside>,
    names: Names,
    pool: Rc<Pool>,
    buffers: Buffers,
    calls: Rc<()>,
}

impl Upstreams {
    pub fn new(outside: Arc<Outside>) -> Self {
        Self {
            buffers: Buffers::new(outside.body_bytes.clone(), outside.settings.body_memory_budget),
            outside,
            names: Names::default(),
            pool: Rc::default(),
            calls: Rc::default(),
        }
    }

    /// Held for the length of a call.
    pub fn admit(&self) -> Result<Rc<()>, UpstreamError> {
        if Rc::strong_count(&self.calls) > MAX_UPSTREAM_CALLS {
            return Err(UpstreamError::Overloaded("too many calls to upstreams are unanswered"));
        }
        Ok(self.calls.clone())
    }
}

fn broken(cause: impl ToString) -> UpstreamError {
    UpstreamError::Broken(cause.to_string())
}
