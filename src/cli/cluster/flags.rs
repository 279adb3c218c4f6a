//! The flags that place a node in a fleet.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueHint::{DirPath, FilePath};

use crate::cli::args::values;
use crate::cli::files;
use crate::model::Problem;
use crate::model::cluster_settings::{BarrierMode, ClusterSettings, STATE_FOLDER};

#[derive(Clone, clap::Args)]
pub struct ClusterFlags {
    /// Run as a member of a fleet; without it the flags below have no effect
    #[arg(long, env = "RIFT_CLUSTER")]
    pub(super) cluster: bool,
    /// Listen for other members here
    #[arg(long, env = "RIFT_CLUSTER_BIND", value_name = "HOST:PORT", value_parser = socket_address)]
    pub(super) cluster_bind: Option<SocketAddr>,
    /// Allow a wildcard or public --cluster-bind
    #[arg(long, env = "RIFT_CLUSTER_BIND_PUBLIC_OK")]
    cluster_bind_public_ok: bool,
    /// The address that other members dial [default: --cluster-bind]
    #[arg(long, env = "RIFT_CLUSTER_ADVERTISE", value_name = "HOST:PORT", value_parser = peer_address)]
    cluster_advertise: Option<String>,
    /// Peer ports of members to ask for admission, separated by commas
    #[arg(long, env = "RIFT_CLUSTER_SEEDS", value_name = "LIST", value_delimiter = ',')]
    cluster_seeds: Vec<String>,
    /// With no seeds and no stored state, found a new fleet
    #[arg(long, env = "RIFT_CLUSTER_ALLOW_SOLO")]
    cluster_allow_solo: bool,
    /// The secret that members share
    #[arg(long, env = "RIFT_CLUSTER_SECRET", hide_env_values = true, value_name = "SECRET")]
    cluster_secret: Option<String>,
    /// Read the secret from this file
    #[arg(long, env = "RIFT_CLUSTER_SECRET_FILE", value_name = "FILE", value_hint = FilePath)]
    cluster_secret_file: Option<PathBuf>,
    /// Use no secret: whoever reaches the peer port can join
    #[arg(long, env = "RIFT_CLUSTER_INSECURE")]
    cluster_insecure: bool,
    /// Keep identity, log and flow state here [default: <datadir>/_cluster, else .rift/_cluster]
    #[arg(long, env = "RIFT_CLUSTER_STATE_DIR", value_name = "DIR", value_hint = DirPath)]
    pub(super) cluster_state_dir: Option<PathBuf>,
    /// A label for this node in `cluster status`
    #[arg(long, env = "RIFT_CLUSTER_NODE_NAME", value_name = "NAME")]
    cluster_node_name: Option<String>,
    /// Time for leaving and draining after SIGTERM; give the supervisor twice this
    #[arg(long, env = "RIFT_CLUSTER_LEAVE_TIMEOUT", value_name = "SECONDS", default_value = "10", value_parser = seconds_or_zero)]
    cluster_leave_timeout: Duration,
    /// Serve /healthz and /readyz here
    #[arg(long, env = "RIFT_CLUSTER_PROBE_BIND", value_name = "[HOST:]PORT", default_value = "2526", value_parser = socket_address)]
    pub(super) cluster_probe_bind: SocketAddr,
    /// Whom a write waits for: ready-nodes, or none but the node that answers
    #[arg(long, env = "RIFT_CLUSTER_WRITE_BARRIER", value_name = "MODE", default_value = "ready-nodes", value_parser = barrier_mode)]
    cluster_write_barrier: BarrierMode,
    /// The longest wait for a member that lags
    #[arg(long, env = "RIFT_CLUSTER_WRITE_BARRIER_TIMEOUT", value_name = "SECONDS", default_value = "2", value_parser = values::seconds)]
    cluster_write_barrier_timeout: Duration,
    /// Answer writes with 202 as soon as they are on this node's disk
    #[arg(long, env = "RIFT_CLUSTER_ADMIN_ASYNC")]
    cluster_admin_async: bool,
    /// How often `async` flow state is synced to disk
    #[arg(long, env = "RIFT_CLUSTER_FLOW_FSYNC_INTERVAL_MS", value_name = "MS", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    cluster_flow_fsync_interval_ms: u32,
}

impl ClusterFlags {
    /// A flag that was given in vain. The secret is not one, since commands read it too.
    pub fn unheeded(&self) -> Option<&'static str> {
        let flags = [
            ("--cluster-seeds", self.cluster_seeds.iter().any(|seed| !seed.trim().is_empty())),
            ("--cluster-bind", self.cluster_bind.is_some()),
            ("--cluster-advertise", self.cluster_advertise.is_some()),
            ("--cluster-allow-solo", self.cluster_allow_solo),
            ("--cluster-state-dir", self.cluster_state_dir.is_some()),
            ("--cluster-node-name", self.cluster_node_name.is_some()),
            ("--cluster-admin-async", self.cluster_admin_async),
        ];
        flags.into_iter().find(|(_, is_given)| *is_given && !self.cluster).map(|(name, _)| name)
    }

    /// Absent for a lone node.
    pub fn into_settings(self, datadir: Option<&Path>) -> Result<Option<ClusterSettings>, Problem> {
        if !self.cluster {
            return Ok(None);
        }
        let bind = self.checked_bind()?;
        let secret = self.secret()?;
        let seeds = self.cluster_seeds.iter().filter(|seed| !seed.trim().is_empty()).map(|seed| {
            peer_address(seed)
                .map_err(|fix| Problem::bad_data(format!("--cluster-seeds `{seed}`: {fix}")))
        });
        let default_state_dir = || datadir.unwrap_or(".rift".as_ref()).join(STATE_FOLDER);
        Ok(Some(ClusterSettings {
            bind,
            advertise: self.cluster_advertise,
            seeds: seeds.collect::<Result<_, _>>()?,
            allow_solo: self.cluster_allow_solo,
            secret,
            state_dir: self.cluster_state_dir.unwrap_or_else(default_state_dir),
            node_name: self.cluster_node_name,
            leave_timeout: self.cluster_leave_timeout,
            probe_bind: self.cluster_probe_bind,
            barrier: self.cluster_write_barrier,
            barrier_timeout: self.cluster_write_barrier_timeout,
            admin_async: self.cluster_admin_async,
            flow_fsync_interval: Duration::from_millis(self.cluster_flow_fsync_interval_ms.into()),
        }))
    }

    fn checked_bind(&self) -> Result<SocketAddr, Problem> {
        let refusal = match self.cluster_bind {
            None => "--cluster needs --cluster-bind, such as 10.0.0.5:4790".to_owned(),
            Some(bind) if !is_private(bind.ip()) && !self.cluster_bind_public_ok => format!(
                "--cluster-bind {bind} is a wildcard or public address; name a private one, or \
                 give --cluster-bind-public-ok"
            ),
            Some(bind) if bind.ip().is_unspecified() && self.cluster_advertise.is_none() => {
                format!("other members cannot dial --cluster-bind {bind}; give --cluster-advertise")
            }
            Some(bind) => return Ok(bind),
        };
        Err(Problem::bad_data(refusal))
    }

    pub(super) fn has_secret_flag(&self) -> bool {
        self.cluster_secret.is_some() || self.cluster_secret_file.is_some() || self.cluster_insecure
    }

    /// Absent with `--cluster-insecure`.
    pub(super) fn secret(&self) -> Result<Option<String>, Problem> {
        let given = (&self.cluster_secret, &self.cluster_secret_file, self.cluster_insecure);
        let (secret, source) = match given {
            (None, None, true) => return Ok(None),
            (Some(secret), None, false) => (secret.clone(), "--cluster-secret".to_owned()),
            (None, Some(path), false) => {
                (files::read_text(path)?, format!("the secret file {}", path.display()))
            }
            _ => {
                return Err(Problem::bad_data(
                    "give exactly one of --cluster-secret, --cluster-secret-file and \
                     --cluster-insecure",
                ));
            }
        };
        match secret.trim() {
            "" => Err(Problem::bad_data(format!("{source} is empty; give it a long random text"))),
            secret => Ok(Some(secret.to_owned())),
        }
    }
}

fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            // 100.64.0.0/10, which overlay networks and some pod ranges use, is not routed either.
            let is_shared = matches!(v4.octets(), [100, 64..128, ..]);
            v4.is_loopback() || v4.is_private() || v4.is_link_local() || is_shared
        }
        IpAddr::V6(v6) => v6.is_loopback() || v6.is_unique_local() || v6.is_unicast_link_local(),
    }
}

fn socket_address(text: &str) -> Result<SocketAddr, String> {
    let (host, port) = values::listener(text)?;
    let Some(host) = host else { return Ok((Ipv4Addr::UNSPECIFIED, port).into()) };
    let found = (host.as_str(), port).to_socket_addrs().ok().and_then(|mut all| all.next());
    found.ok_or_else(|| format!("`{host}` has no address"))
}

/// Left as a name, since it is looked up at every dial.
pub(super) fn peer_address(text: &str) -> Result<String, &'static str> {
    match values::listener(text) {
        Ok((Some(_), 1..)) => Ok(text.trim().to_owned()),
        _ => Err("write HOST:PORT, such as 10.0.0.5:4790, node-1:4790 or [fd00::5]:4790"),
    }
}

fn seconds_or_zero(text: &str) -> Result<Duration, &'static str> {
    if text.trim() == "0" { Ok(Duration::ZERO) } else { values::seconds(text) }
}

fn barrier_mode(text: &str) -> Result<BarrierMode, &'static str> {
    let modes = [BarrierMode::ReadyNodes, BarrierMode::None];
    let named = modes.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(text.trim()));
    named.ok_or("write ready-nodes or none")
}
