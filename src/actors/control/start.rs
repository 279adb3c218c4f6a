//! Opening the stored state and starting the control plane's tasks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use openraft::SnapshotPolicy;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Shards;
use super::network::{Network, Vouched};
use super::{Control, Counters, Raft, Shared, install};
use crate::cluster::replication::Member;
use crate::limits::*;
use crate::model::cluster_settings::{ClusterSettings, state_dir};
use crate::model::{Problem, ProblemKind, Settings};
use crate::net::peer::Peers;
use crate::storage::raft::{Change, Identity, Store};

impl Control {
    /// Loads and installs what this node has stored. Call it on the control thread, and then
    /// [`Self::join`] and [`Self::open`].
    pub async fn start(settings: Arc<Settings>, shards: Shards) -> Result<Self, Problem> {
        let store = open_store(&settings).await?;
        let disk = store.disk.clone();
        let control = match Self::assemble(settings, store, shards).await {
            Ok(control) => control,
            Err(problem) => {
                disk.close().await;
                return Err(problem);
            }
        };
        match control.take_office().await {
            Ok(()) => Ok(control),
            Err(problem) => {
                control.shutdown().await;
                Err(problem)
            }
        }
    }

    async fn assemble(
        settings: Arc<Settings>,
        store: Store,
        shards: Shards,
    ) -> Result<Self, Problem> {
        let Store { identity, log, machine, disk, parked } = store;
        let node = identity.node;
        let (peers, member) = match &settings.cluster {
            Some(cluster) => listen(cluster, node).await.map(|(peers, us)| (Some(peers), us))?,
            None => (None, Member::default()),
        };
        let (vouched, counters) = (Arc::new(Vouched::default()), Arc::new(Counters::default()));
        let network = Network::new(peers.clone(), vouched.clone(), counters.clone());
        let config = Arc::new(raft_config(peers.is_some(), disk.is_present()));
        let raft = match Raft::new(node, config, network, log.clone(), machine.clone()).await {
            Ok(raft) => raft,
            Err(error) => {
                if let Some(peers) = peers {
                    peers.close().await;
                }
                return Err(cannot_start(format!("the stored log is damaged: {error}")));
            }
        };
        // Raft's metrics are blank until it has handled its first message. If it has failed
        // instead, they say so and the monitor reports it.
        raft.is_initialized().await.ok();
        let view = Arc::new(install::next_view(&machine, &shards, None).await);
        let (replay, writes) = flume::bounded(WRITE_MAILBOX);
        let (barrier, holds) = flume::bounded(WRITE_MAILBOX);
        let control = Self(Arc::new(Shared {
            node,
            member,
            identity: Mutex::new(identity),
            raft,
            log,
            disk,
            runtime: tokio::runtime::Handle::current(),
            tasks: Mutex::new(Some(JoinSet::new())),
            stale: AtomicBool::new(peers.is_some()),
            applied: AtomicU64::new(view.applied),
            committed: AtomicU64::new(view.applied),
            view: ArcSwap::new(view.clone()),
            views: watch::Sender::new(view),
            roster: watch::Sender::new(machine.read(|replica, _| replica.roster.clone())),
            readiness: watch::Sender::default(),
            contact: watch::Sender::default(),
            vouched,
            started: Instant::now(),
            replay,
            barrier,
            membership_turn: Default::default(),
            leave_hook: Mutex::new(None),
            counters,
            machine,
            peers,
            settings,
        }));
        control.spawn(control.clone().install_changes(shards));
        control.spawn(control.clone().follow_roster());
        control.spawn(control.clone().monitor());
        control.spawn(control.clone().replay_writes(parked, writes));
        if let Some(peers) = &control.peers {
            control.spawn(control.clone().hold_writes(holds));
            control.spawn(control.clone().promote_learners());
            control.serve_raft(peers);
            control.serve_snapshots(peers);
            control.serve_forwards(peers);
            control.serve_polls(peers);
            control.serve_requests(peers);
        }
        Ok(control)
    }

    /// Founds a fleet if this node is to, and as the only voter leads it before anything is served.
    async fn take_office(&self) -> Result<(), Problem> {
        let membership = self.membership();
        if membership.nodes().next().is_none() {
            match self.cluster() {
                Some(cluster) if !cluster.seeds.is_empty() => return Ok(()),
                Some(cluster) if !cluster.allow_solo => {
                    return Err(Problem::bad_data(
                        "this node has no stored state and nobody to join; give --cluster-seeds, \
                         or --cluster-allow-solo to found a new fleet",
                    ));
                }
                _ => {}
            }
            self.remember_fleet(rand::random()).await?;
            let founder = BTreeMap::from([(self.node, self.member.clone())]);
            self.raft.initialize(founder).await.map_err(cannot_start)?;
        } else {
            let fleet = self.check_stored_role()?;
            if let Some(fleet) = fleet {
                self.remember_fleet(fleet).await?;
            }
            if !membership.voter_ids().eq([self.node]) {
                return Ok(());
            }
            self.raft.trigger().elect(false).await.map_err(cannot_start)?;
        }
        let mut contact = self.contact.subscribe();
        tokio::select! {
            _ = contact.wait_for(|contact| contact.leader.is_some()) => {}
            problem = self.failure() => return Err(problem),
        }
        tokio::select! {
            index = self.read_index() => self.serves(index.map_err(cannot_start)?).await,
            problem = self.failure() => return Err(problem),
        }
        self.publish_roster();
        Ok(())
    }

    /// Refuses flags that contradict the stored state. Gives the stored fleet.
    fn check_stored_role(&self) -> Result<Option<u64>, Problem> {
        let Identity { fleet, fleet_dialect, .. } = *self.identity.lock();
        let contradiction = match (fleet_dialect, self.cluster()) {
            (Some(_), None) => {
                "the stored state is that of a fleet member; start with --cluster, or use \
                 another --datadir"
                    .to_owned()
            }
            (Some(stored), Some(_)) if stored != self.settings.dialect => {
                format!(
                    "this node's fleet speaks one dialect; start with --dialect {}",
                    stored.name()
                )
            }
            (None, Some(cluster)) if fleet.is_some() && !cluster.seeds.is_empty() => {
                "the stored state is that of a lone node and cannot be merged into another fleet; \
                 drop --cluster-seeds to found a fleet with it, or use another --cluster-state-dir"
                    .to_owned()
            }
            _ => return Ok(fleet),
        };
        Err(Problem::bad_data(contradiction))
    }

    pub(super) async fn remember_fleet(&self, fleet: u64) -> Result<(), Problem> {
        let fleet_dialect = self.cluster().map(|_| self.settings.dialect);
        let identity = Identity { node: self.node, fleet: Some(fleet), fleet_dialect };
        if *self.identity.lock() != identity {
            self.disk.write(Change::Identity(identity.clone())).await.map_err(cannot_start)?;
            *self.identity.lock() = identity;
        }
        Ok(())
    }
}

fn cannot_start(reason: impl std::fmt::Display) -> Problem {
    Problem::new(ProblemKind::Internal, format!("cannot start the control plane: {reason}"))
}

async fn open_store(settings: &Settings) -> Result<Store, Problem> {
    let Some(directory) = state_dir(settings) else { return Ok(Store::in_memory()) };
    let opening = tokio::task::spawn_blocking(move || {
        Store::open(&directory).map_err(|error| {
            let message =
                format!("cannot use the state directory {}: {error}", directory.display());
            Problem::new(ProblemKind::Internal, message)
        })
    });
    opening.await.map_err(cannot_start)?
}

async fn listen(cluster: &ClusterSettings, node: u64) -> Result<(Peers, Member), Problem> {
    let listener = TcpListener::bind(cluster.bind).await.map_err(|error| {
        let message =
            format!("cannot listen for peers on {} (--cluster-bind): {error}", cluster.bind);
        Problem::new(ProblemKind::PortInUse, message)
    })?;
    let bound = listener.local_addr().map_err(cannot_start)?;
    let address = cluster.advertise.clone().unwrap_or_else(|| bound.to_string());
    if cluster.secret.is_none() {
        tracing::warn!(
            "INSECURE: with --cluster-insecure, anyone who can reach {bound} can join this fleet \
             and change its config"
        );
    }
    let peers = Peers::start(listener, node, cluster.secret.as_deref()).map_err(cannot_start)?;
    tracing::info!("node {node} listens for peers at {address}");
    Ok((peers, Member { address, name: cluster.node_name.clone() }))
}

fn raft_config(is_fleet: bool, is_stored: bool) -> openraft::Config {
    let millis = |duration: Duration| duration.as_millis() as u64;
    let snapshot_entries = if is_stored { SNAPSHOT_ENTRIES } else { MEMORY_LOG_ENTRIES };
    openraft::Config {
        heartbeat_interval: millis(RAFT_HEARTBEAT),
        election_timeout_min: millis(RAFT_ELECTION_TIMEOUT.start),
        election_timeout_max: millis(RAFT_ELECTION_TIMEOUT.end),
        // A node that was paused or cut off must not unseat a healthy leader on its return.
        enable_pre_vote: Some(true),
        // A lone node has nobody to watch or reassure, so it runs no timers.
        enable_tick: is_fleet,
        enable_heartbeat: is_fleet,
        enable_elect: is_fleet,
        broadcast_submitted_on_append: Some(true),
        backoff: Some(format!("{0}ms ...{0}ms", millis(RAFT_HEARTBEAT))),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(snapshot_entries),
        max_in_snapshot_log_to_keep: if is_fleet { SNAPSHOT_KEPT_ENTRIES } else { 0 },
        install_snapshot_timeout: millis(RAFT_TRANSFER_TIMEOUT),
        api_channel_size: Some(RAFT_MAILBOX),
        notification_channel_size: Some(RAFT_MAILBOX),
        ..openraft::Config::default()
    }
}
