//! The control plane: one replicated log that every config change goes through, whether the node
//! is alone or in a fleet.
//!
//! A write is parked ([`replay`]), forwarded to the leader ([`forward`]), committed by Raft
//! ([`network`], [`snapshots`]), swapped into the shards ([`install`]) and acknowledged once every
//! ready member serves it ([`barrier`]). [`monitor`] follows the leader and the members, and
//! [`lifecycle`] and [`leader`] are the two ends of joining and leaving.

mod barrier;
mod forward;
mod install;
mod leader;
mod lifecycle;
mod monitor;
mod network;
mod replay;
mod requests;
mod snapshots;
mod start;
mod write;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use self::lifecycle::{Confirmed, LeaveStage};
pub use self::requests::{decode_answer, encode_request};
pub use self::write::{Committed, OpStatus, Write, WriteError, Written};
use super::shard::{Installed, Shards};
use crate::cluster::config::ConfigState;
use crate::cluster::replication::Member;
pub use crate::cluster::replication::barrier::Warnings;
pub use crate::cluster::replication::membership::Readiness;
pub use crate::cluster::replication::{NodeId, RequestKey, Roster};
use crate::limits::CATCH_UP_WAIT;
use crate::model::Settings;
use crate::model::cluster_settings::ClusterSettings;
use crate::net::peer::Peers;
use crate::storage::raft::{Disk, Identity, Log, Machine, Types};

type Raft = openraft::Raft<Types, Machine>;

/// What this node serves.
pub struct View {
    /// The log index that every shard has swapped in.
    pub applied: u64,
    pub config: ConfigState,
    pub installed: Arc<Installed>,
}

/// Behind the `rift_cluster_*` metrics of the same names. All but `intents_pending` only grow.
#[derive(Debug, Default)]
pub struct Counters {
    pub intents_pending: AtomicU64,
    pub intents_superseded: AtomicU64,
    pub intents_expired: AtomicU64,
    pub dedup_hits: AtomicU64,
    pub pull_on_miss_retries: AtomicU64,
    pub snapshots_installed: AtomicU64,
    /// Snapshots that this node sent whole.
    pub snapshot_transfers: AtomicU64,
    pub snapshot_fetch_bytes: AtomicU64,
}

/// This node's hold on a leader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Contact {
    /// Absent while the node is stale, whomever it last followed.
    leader: Option<NodeId>,
    term: u64,
    /// It has been stale for so long that writes are not kept waiting.
    cut_off: bool,
}

/// The handle to the control plane. Its futures may be awaited on any thread.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

/// The state that the control plane's tasks share.
pub struct Shared {
    settings: Arc<Settings>,
    node: NodeId,
    /// This node as the roster should show it.
    member: Member,
    identity: Mutex<Identity>,
    raft: Raft,
    machine: Machine,
    log: Log,
    disk: Disk,
    peers: Option<Peers>,
    runtime: tokio::runtime::Handle,
    /// Absent once shut down.
    tasks: Mutex<Option<JoinSet<()>>>,

    view: ArcSwap<View>,
    views: watch::Sender<Arc<View>>,
    roster: watch::Sender<Arc<Roster>>,
    readiness: watch::Sender<Readiness>,
    contact: watch::Sender<Contact>,
    vouched: Arc<network::Vouched>,
    /// Copies of the above for shards, which read them while serving.
    stale: AtomicBool,
    applied: AtomicU64,
    /// The highest index known to be committed.
    committed: AtomicU64,
    started: Instant,

    replay: flume::Sender<replay::Message>,
    barrier: flume::Sender<barrier::Hold>,
    /// Held by the leader through each change of membership, so they happen one at a time.
    membership_turn: tokio::sync::Mutex<()>,
    leave_hook: Mutex<Option<lifecycle::LeaveHook>>,
    counters: Arc<Counters>,
}

impl Deref for Control {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Control {
    pub fn node_id(&self) -> NodeId {
        self.node
    }

    /// Absent on a lone node.
    pub fn peers(&self) -> Option<&Peers> {
        self.peers.as_ref()
    }

    /// Absent on a lone node.
    pub fn cluster(&self) -> Option<&ClusterSettings> {
        self.settings.cluster.as_ref()
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Writes waiting for the replay loop and for the barrier poller.
    pub fn mailbox_depths(&self) -> [(&'static str, usize); 2] {
        [("replay", self.replay.len()), ("barrier", self.barrier.len())]
    }

    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub fn watch_view(&self) -> watch::Receiver<Arc<View>> {
        self.views.subscribe()
    }

    pub fn roster(&self) -> Arc<Roster> {
        self.roster.borrow().clone()
    }

    pub fn watch_roster(&self) -> watch::Receiver<Arc<Roster>> {
        self.roster.subscribe()
    }

    pub fn readiness(&self) -> Readiness {
        self.readiness.borrow().clone()
    }

    pub fn is_draining(&self) -> bool {
        self.readiness.borrow().draining
    }

    /// Whether this node has no leader, or has not caught up since it started. One relaxed load.
    pub fn is_stale(&self) -> bool {
        self.stale.load(Relaxed)
    }

    /// Whether this node knows of a committed entry that it does not serve yet.
    pub fn is_behind(&self) -> bool {
        self.peers.is_some() && self.applied.load(Relaxed) < self.committed.load(Relaxed)
    }

    /// For a request that matched nothing while behind: waits a bounded time for what is known to
    /// be committed, and tells whether that is now served.
    pub async fn catch_up(&self) -> bool {
        self.counters.pull_on_miss_retries.fetch_add(1, Relaxed);
        let control = self.clone();
        self.runtime.spawn(async move { control.serves_committed().await }).await.unwrap_or(false)
    }

    /// The same wait, uncounted, for callers on the control thread.
    pub async fn serves_committed(&self) -> bool {
        let serving = self.serves(self.committed.load(Relaxed));
        tokio::time::timeout(CATCH_UP_WAIT, serving).await.is_ok()
    }

    /// Returns once every shard serves `index`.
    async fn serves(&self, index: u64) {
        self.watch_view().wait_for(|view| view.applied >= index).await.ok();
    }

    fn hear_of_commit(&self, index: u64) {
        self.committed.fetch_max(index, Relaxed);
    }

    /// Runs `task` on the control thread until [`Self::shutdown`].
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(tasks) = self.tasks.lock().as_mut() {
            tasks.spawn_on(task, &self.runtime);
        }
    }

    /// Ends every task, closes the peer port and releases the state directory.
    pub async fn shutdown(&self) {
        let tasks = self.tasks.lock().take();
        if let Some(mut tasks) = tasks {
            tasks.shutdown().await;
        }
        if let Some(peers) = &self.peers {
            peers.close().await;
        }
        self.raft.shutdown().await.ok();
        self.disk.close().await;
        // The hook holds a handle to this, so neither would ever be freed.
        self.leave_hook.lock().take();
    }
}
