//! What an operator chooses about a node's place in a fleet.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::Settings;

/// The folder under `--datadir` that holds a node's identity, log and flow state.
pub const STATE_FOLDER: &str = "_cluster";

/// Whom a write waits for before it is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierMode {
    ReadyNodes,
    /// Only the node that answers.
    None,
}

impl BarrierMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadyNodes => "ready-nodes",
            Self::None => "none",
        }
    }
}

/// Not `Debug`: it holds the secret.
#[derive(Clone)]
pub struct ClusterSettings {
    pub bind: SocketAddr,
    /// The `HOST:PORT` that peers dial. The bound address if absent.
    pub advertise: Option<String>,
    pub seeds: Vec<String>,
    /// Whether a node with no seeds and no stored state founds a fleet.
    pub allow_solo: bool,
    /// Absent only with `--cluster-insecure`.
    pub secret: Option<String>,
    pub state_dir: PathBuf,
    /// A label for people; identity is the stored id.
    pub node_name: Option<String>,
    pub leave_timeout: Duration,
    pub probe_bind: SocketAddr,
    pub barrier: BarrierMode,
    pub barrier_timeout: Duration,
    /// Whether admin writes answer 202 as soon as they are parked.
    pub admin_async: bool,
    pub flow_fsync_interval: Duration,
}

/// Where this node keeps what must survive it. Absent on a lone node without `--datadir`.
pub fn state_dir(settings: &Settings) -> Option<PathBuf> {
    match &settings.cluster {
        Some(cluster) => Some(cluster.state_dir.clone()),
        None => settings.datadir.as_ref().map(|datadir| datadir.join(STATE_FOLDER)),
    }
}
