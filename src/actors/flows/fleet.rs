//! What flows need only in a fleet: a link to each other voter, and the tasks behind them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::Store;
use super::calls::CallQueue;
use super::copies::CopyQueue;
use crate::actors::control::Control;
use crate::cluster::replication::{NodeId, Roster};
use crate::limits::FLOW_LEASE;
use crate::net::peer::{Peers, Service};

pub(super) struct Fleet {
    pub store: Arc<Store>,
    pub peers: Peers,
    pub roster: watch::Receiver<Arc<Roster>>,
    /// Wakes the hand-over task, because something that it decides by has changed.
    pub stir: Notify,
    /// The nodes that this node's unfinished take-overs wait for.
    pub awaited: Mutex<BTreeSet<NodeId>>,
    links: RwLock<BTreeMap<NodeId, RunningLink>>,
    is_stopped: AtomicBool,
    runtime: Handle,
}

/// Dropping it ends the link's tasks.
type RunningLink = (Arc<Link>, JoinSet<()>);

pub(super) struct Link {
    pub node: NodeId,
    pub calls: CallQueue,
    pub copies: CopyQueue,
}

impl Fleet {
    fn new(store: Arc<Store>, peers: Peers, roster: watch::Receiver<Arc<Roster>>) -> Arc<Self> {
        Arc::new(Self {
            store,
            peers,
            roster,
            stir: Notify::new(),
            awaited: Mutex::default(),
            links: RwLock::default(),
            is_stopped: AtomicBool::new(false),
            runtime: Handle::current(),
        })
    }

    pub fn start(
        store: Arc<Store>,
        peers: Peers,
        control: &Control,
        tasks: &mut JoinSet<()>,
    ) -> Arc<Self> {
        let fleet = Self::new(store, peers, control.watch_roster());
        let this = fleet.clone();
        fleet
            .peers
            .serve(Service::Flows, move |_, body, responder| this.serve_calls(&body, responder));
        for service in [Service::FlowCopies, Service::FlowTransfer] {
            let this = fleet.clone();
            fleet.peers.serve(service, move |from, body, responder| {
                this.serve_errand(from, &body, responder)
            });
        }
        // Weak, because the tasks below hold the control plane.
        let this = Arc::downgrade(&fleet);
        control.on_leave(move |stage| {
            let this = this.upgrade();
            Box::pin(async move {
                let Some(fleet) = this else { return false };
                fleet.leave(stage).await
            })
        });
        tasks.spawn(fleet.clone().follow_roster());
        tasks.spawn(fleet.clone().keep_lease(control.clone()));
        tasks.spawn(fleet.clone().take_over());
        tasks.spawn(fleet.clone().repair());
        fleet
    }

    /// From now on this node neither takes steps for others nor vouches for copies, so the last
    /// sync holds everything that it has acknowledged.
    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        for service in [Service::Flows, Service::FlowCopies, Service::FlowTransfer] {
            self.peers.serve(service, |_, _, _| ());
        }
        self.links.write().clear();
    }

    pub fn link(self: &Arc<Self>, node: NodeId) -> Arc<Link> {
        if let Some((link, _)) = self.links.read().get(&node) {
            return link.clone();
        }
        let (calls, queued) = CallQueue::new();
        let link = Arc::new(Link { node, calls, copies: CopyQueue::default() });
        let mut links = self.links.write();
        if self.is_stopped.load(Ordering::Relaxed) {
            return link;
        }
        let start = || {
            let mut tasks = JoinSet::new();
            tasks.spawn_on(self.clone().send_calls(node, queued), &self.runtime);
            tasks.spawn_on(self.clone().send_copies(link.clone()), &self.runtime);
            (link, tasks)
        };
        links.entry(node).or_insert_with(start).0.clone()
    }

    pub fn keep_links_to(&self, voters: &[NodeId]) {
        self.links.write().retain(|node, _| voters.contains(node));
    }

    pub fn other_voters(&self) -> Vec<NodeId> {
        let voters = self.store.keeper.ring().map(|(ring, _)| ring.voters).unwrap_or_default();
        voters.into_iter().filter(|voter| *voter != self.peers.node_id()).collect()
    }

    /// A node silent for this long could not act as an owner anyway. A shorter silence may be load.
    pub fn is_silent(&self, node: NodeId) -> bool {
        self.peers.silence(node) >= FLOW_LEASE
    }

    /// How errors name a node.
    pub fn describe(&self, node: NodeId) -> String {
        match self.roster.borrow().members.get(&node) {
            Some(member) => match &member.name {
                Some(name) => format!("node {node} ({name}, {})", member.address),
                None => format!("node {node} ({})", member.address),
            },
            None => format!("node {node}"),
        }
    }

    /// Sleeps on the control thread's timer, so that it can be awaited on a shard.
    pub async fn pause(&self, duration: Duration) {
        self.runtime.spawn(async move { tokio::time::sleep(duration).await }).await.ok();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::net::TcpListener;

    use super::super::calls::{Attempt, Call};
    use super::*;
    use crate::cluster::flows::{Keeping, Outcome, Setup, Step};
    use crate::model::Settings;

    /// The runtime has one thread, so the link's task cannot send the call before the owner leaves.
    #[tokio::test]
    async fn a_call_queued_for_an_owner_that_leaves_goes_to_the_next_owner() {
        const LEAVER: NodeId = 2;
        let store = Store::open(&Settings::default(), Setup::lone(usize::MAX), true).unwrap();
        store.keeper.stand_alone();
        let peers = Peers::start(TcpListener::bind("127.0.0.1:0").await.unwrap(), 1, None).unwrap();
        let fleet = Fleet::new(Arc::new(store), peers, watch::channel(Arc::default()).1);
        let call = Call { key: vec![1], keeping: Keeping::default(), step: Step::Advance };
        let mut answer = Box::pin(fleet.clone().pursue(call, Attempt::Elsewhere(LEAVER)));
        assert!(answer.as_mut().now_or_never().is_none());
        assert!(fleet.links.read().contains_key(&LEAVER));

        fleet.keep_links_to(&[]);
        let answer = tokio::time::timeout(Duration::from_secs(20), answer).await;
        assert_eq!(answer.expect("the call is never answered").unwrap(), Outcome::Position(0));
    }
}
