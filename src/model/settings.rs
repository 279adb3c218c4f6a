//! Everything an operator chooses about one node.

mod log_book;
mod sources;

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

pub use self::log_book::{LogBook, LogEntry};
pub use self::sources::{
    ConfigDocument, History, Locator, Part, SourceKind, SourceReader, Sources,
};
use super::Dialect;
use super::cluster_settings::ClusterSettings;
use crate::limits;

/// The executor that each shard runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeKind {
    Glommio,
    /// A tokio current-thread executor, for where io_uring is denied.
    Portable,
}

impl RuntimeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Glommio => "glommio",
            Self::Portable => "portable",
        }
    }
}

/// A PEM certificate chain and its key.
#[derive(Clone, PartialEq, Eq)]
pub struct PemIdentity {
    pub cert: String,
    pub key: String,
}

/// Not `Debug`: it holds keys and secrets.
#[derive(Clone)]
pub struct Settings {
    /// The admin port; 0 picks a free one.
    pub port: u16,
    /// Where the admin port, and imposters without a `host`, listen. All interfaces if absent.
    pub host: Option<String>,
    /// A host (all interfaces if absent) and a port.
    pub front_door: Option<(Option<String>, u16)>,
    pub metrics_port: Option<u16>,
    /// By default, the cores that this process may use.
    pub shards: Option<usize>,
    /// By default glommio where io_uring is allowed.
    pub runtime: Option<RuntimeKind>,
    pub dialect: Dialect,
    pub api_key: Option<String>,
    pub local_only: bool,
    /// Peers allowed besides loopback. Everyone if absent.
    pub ip_whitelist: Option<Vec<ipnet::IpNet>>,
    pub origins: Vec<String>,
    pub allow_injection: bool,
    pub scripts_dir: Option<PathBuf>,
    /// Record requests on every imposter.
    pub mock: bool,
    /// Record `matches` on stubs, and fail requests whose templates or state ops fail.
    pub debug: bool,
    pub datadir: Option<PathBuf>,
    /// Makes the random draws on each connection repeat from run to run.
    pub seed: Option<u64>,
    pub max_body_bytes: usize,
    /// Request bodies being read at once, on the whole node; 0 is unlimited.
    pub body_memory_budget: usize,
    pub journal_max_bytes: usize,
    /// Memory for flow state on this node.
    pub flow_max_bytes: usize,
    /// How long a client may take over a request's head.
    pub header_timeout: Duration,
    /// How long a connection may sit between requests.
    pub idle_timeout: Duration,
    /// Connections that may wait to be accepted, for each listener.
    pub backlog: i32,
    pub http2: bool,
    /// For `https` imposters that bring no certificate.
    pub default_tls: Option<PemIdentity>,
    /// Whether a certificate is generated where none is given.
    pub self_signed_tls: bool,
    pub admin_tls: bool,
    pub front_door_tls: bool,
    /// Extra PEM roots for upstream certificates.
    pub upstream_ca: Option<String>,
    pub upstream_tls_skip_verify: bool,
    /// Fail the request when a behavior fails, on every imposter.
    pub strict_behaviors: bool,
    /// What `GET /config` adds to `options` for flags that only the command line acts on.
    pub shown_options: serde_json::Map<String, serde_json::Value>,
    /// Absent on a lone node.
    pub cluster: Option<ClusterSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            port: 2525,
            host: None,
            front_door: None,
            metrics_port: None,
            shards: None,
            runtime: None,
            dialect: Dialect::MOUNTEBANK,
            api_key: None,
            local_only: false,
            ip_whitelist: None,
            origins: Vec::new(),
            allow_injection: false,
            scripts_dir: None,
            mock: false,
            debug: false,
            datadir: None,
            seed: None,
            max_body_bytes: limits::DEFAULT_MAX_BODY_BYTES,
            body_memory_budget: limits::DEFAULT_BODY_MEMORY_BUDGET,
            journal_max_bytes: limits::DEFAULT_JOURNAL_BYTES,
            flow_max_bytes: limits::DEFAULT_FLOW_BYTES,
            header_timeout: limits::DEFAULT_HEADER_TIMEOUT,
            idle_timeout: limits::DEFAULT_IDLE_TIMEOUT,
            backlog: limits::DEFAULT_BACKLOG,
            http2: true,
            default_tls: None,
            self_signed_tls: true,
            admin_tls: false,
            front_door_tls: false,
            upstream_ca: None,
            upstream_tls_skip_verify: false,
            strict_behaviors: false,
            shown_options: serde_json::Map::new(),
            cluster: None,
        }
    }
}

impl Settings {
    /// Whether `--localOnly` and `--ipWhitelist` let this peer connect.
    pub fn admits(&self, peer: SocketAddr) -> bool {
        let address: IpAddr = peer.ip().to_canonical();
        let listed =
            |networks: &Vec<ipnet::IpNet>| networks.iter().any(|net| net.contains(&address));
        address.is_loopback() || (!self.local_only && self.ip_whitelist.as_ref().is_none_or(listed))
    }
}
