//! The actor that polls members until they serve a write, and each member's side of a poll.

use std::time::Instant;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::oneshot;

use super::Control;
use crate::cluster::replication::barrier::{Barrier, Polled, Progress, Warnings};
use crate::cluster::replication::{NodeId, wire};
use crate::limits::{BARRIER_POLL_INTERVAL, BARRIER_POLL_TIMEOUT, WRITE_MAILBOX};
use crate::model::cluster_settings::{BarrierMode, ClusterSettings};
use crate::net::peer::{PeerError, Peers, Service};

/// A committed write whose acknowledgement is to be held. Senders wait for room.
pub(super) struct Hold {
    index: u64,
    released: oneshot::Sender<Warnings>,
}

impl Control {
    /// Returns once `index` may be acknowledged, or with nothing if the node is shutting down.
    pub(super) async fn pass_barrier(&self, index: u64) -> Option<Warnings> {
        if self.peers.is_none() {
            self.serves(index).await;
            let local_bind_failures = self.view().installed.bind_failures.clone();
            return Some(Warnings { local_bind_failures, ..Warnings::default() });
        }
        let (released, release) = oneshot::channel();
        self.barrier.send_async(Hold { index, released }).await.ok()?;
        release.await.ok()
    }

    pub(super) async fn hold_writes(self, mailbox: flume::Receiver<Hold>) {
        let (Some(peers), Some(cluster)) = (self.peers(), self.cluster()) else { return };
        let mut held = FuturesUnordered::new();
        loop {
            tokio::select! {
                Ok(hold) = mailbox.recv_async(), if held.len() < WRITE_MAILBOX => {
                    held.push(self.hold(peers, cluster, hold));
                }
                Some(()) = held.next() => {}
            }
        }
    }

    async fn hold(&self, peers: &Peers, cluster: &ClusterSettings, Hold { index, released }: Hold) {
        let mut barrier = Barrier::new(index, self.node, cluster.barrier_timeout, Instant::now());
        let mut polls = FuturesUnordered::new();
        loop {
            let now = Instant::now();
            // Read afresh each time: only once this node has the write does it know every member
            // that joined before it.
            let membership = self.membership();
            if cluster.barrier == BarrierMode::ReadyNodes {
                for (member, _) in membership.nodes() {
                    barrier.admit(*member, peers.silence(*member), now);
                }
            }
            if let Some(mut warnings) = barrier.release(now) {
                // A member that left meanwhile takes no traffic.
                warnings.unreachable.retain(|node| membership.get_node(node).is_some());
                released.send(warnings).ok();
                return;
            }
            polls.extend(
                barrier.take_due(now).into_iter().map(|member| self.poll(peers, member, index)),
            );
            tokio::select! {
                biased;
                Some((member, polled)) = polls.next() => barrier.on_polled(member, polled),
                () = tokio::time::sleep_until(barrier.wake_at().into()) => {}
            }
        }
    }

    /// The link makes sure that it is `member` who answers, whoever else is at its address.
    async fn poll(&self, peers: &Peers, member: NodeId, index: u64) -> (NodeId, Polled) {
        if member == self.node {
            return (member, Polled::Answered(self.progress_towards(index).await));
        }
        let call = peers.call(member, Service::Barrier, &index.to_le_bytes(), BARRIER_POLL_TIMEOUT);
        let polled = match call.await {
            Ok(answer) => wire::decode(&answer).map_or(Polled::Silent, Polled::Answered),
            Err(PeerError::Unreachable(_) | PeerError::WrongNode(_) | PeerError::Refused(_)) => {
                Polled::Rejected
            }
            Err(_) => Polled::Silent,
        };
        (member, polled)
    }

    pub(super) fn serve_polls(&self, peers: &Peers) {
        self.serve(peers, Service::Barrier, Self::on_poll);
    }

    async fn on_poll(self, body: Bytes) -> Option<Vec<u8>> {
        let index = u64::from_le_bytes(*body.first_chunk()?);
        Some(wire::encode(&self.progress_towards(index).await).to_vec())
    }

    /// Holds the poll for one interval at most, and answers the moment that `index` is served.
    async fn progress_towards(&self, index: u64) -> Progress {
        self.hear_of_commit(index);
        let is_awaited = || {
            let readiness = self.readiness.borrow();
            readiness.awaited && !readiness.draining && readiness.failure.is_none()
        };
        tokio::time::timeout(BARRIER_POLL_INTERVAL, self.serves(index)).await.ok();
        let view = self.view();
        let bind_failures = view.installed.bind_failures.clone();
        Progress { applied: view.applied, ready: is_awaited(), bind_failures }
    }
}
