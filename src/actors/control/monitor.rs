//! Following Raft: who leads, whom to link to, when to trim the log, and whether it has stopped.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::type_config::alias::StoredMembershipOf;
use openraft::{Instant as _, LogIdOptionExt, RaftMetrics, ServerState};

use super::{Contact, Control};
use crate::limits::{CUT_OFF_AFTER, LINK_TICK, MEMORY_LOG_BYTES, SNAPSHOT_LOG_BYTES, STALE_AFTER};
use crate::model::{Problem, ProblemKind};
use crate::storage::raft::Types;

type Membership = Arc<StoredMembershipOf<Types>>;

/// What was last asked of Raft to shrink the log, so that each thing is asked once.
#[derive(Default)]
struct Trimming {
    snapshot_through: Option<u64>,
    purge_through: Option<u64>,
}

impl Control {
    pub(super) fn metrics(&self) -> RaftMetrics<Types> {
        self.raft.metrics().borrow_watched().clone()
    }

    /// The newest membership in this node's log, committed or not.
    pub(super) fn membership(&self) -> Membership {
        self.raft.metrics().borrow_watched().membership_config.clone()
    }

    /// Returns only once this node's log has stopped for good.
    pub(super) async fn failure(&self) -> Problem {
        let mut readiness = self.readiness.subscribe();
        let failed = readiness.wait_for(|readiness| readiness.failure.is_some()).await;
        let reason = failed.ok().and_then(|readiness| readiness.failure.clone());
        Problem::new(ProblemKind::Internal, reason.unwrap_or_default())
    }

    pub(super) fn fail(&self, cause: impl std::fmt::Display) {
        let cause = self.disk.failure().map_or_else(|| cause.to_string(), str::to_owned);
        let reason = format!(
            "this node cannot write its state directory ({cause}); it goes on serving its last \
             config, and takes writes again once the disk is mended and the node restarted"
        );
        self.readiness.send_if_modified(|readiness| {
            let is_news = readiness.failure.is_none();
            if is_news {
                tracing::error!("{reason}");
                readiness.failure = Some(reason);
            }
            is_news
        });
    }

    pub(super) async fn monitor(self) {
        let mut watched = self.raft.metrics();
        let mut linked = None;
        let mut trimming = Trimming::default();
        loop {
            let metrics = watched.borrow_and_update().clone();
            if let Err(fatal) = &metrics.running_state {
                self.fail(fatal);
                break;
            }
            let members = Some(
                [&metrics.committed_membership_config, &metrics.membership_config]
                    .map(Membership::clone),
            );
            if linked != members {
                self.link(members.iter().flatten());
                linked = members;
            }
            self.update_contact(&metrics);
            self.trim_log(&metrics, &mut trimming).await;
            tokio::select! {
                changed = watched.changed() => if changed.is_err() { break },
                () = tokio::time::sleep(LINK_TICK), if self.peers.is_some() => {}
            }
        }
        self.contact.send_modify(|contact| contact.leader = None);
        self.update_staleness();
    }

    pub(super) fn update_staleness(&self) {
        let is_current = self.contact.borrow().leader.is_some() && self.readiness.borrow().awaited;
        self.stale.store(self.peers.is_some() && !is_current, Relaxed);
    }

    fn link<'a>(&self, memberships: impl Iterator<Item = &'a Membership>) {
        let Some(peers) = &self.peers else { return };
        let members: std::collections::BTreeMap<_, _> =
            memberships.flat_map(|membership| membership.nodes()).collect();
        peers.retain(|node| members.contains_key(&node));
        members.iter().for_each(|(node, member)| peers.introduce(**node, &member.address));
    }

    fn update_contact(&self, metrics: &RaftMetrics<Types>) {
        if metrics.state == ServerState::Leader {
            if metrics.membership_config.voter_ids().eq([self.node]) {
                self.vouched.note(Duration::ZERO);
            } else if let Some(acknowledged) = metrics.last_quorum_acked {
                self.vouched.note(acknowledged.into_inner().elapsed());
            }
        }
        let age = self.vouched.age();
        let is_stale = age.is_none_or(|age| age >= STALE_AFTER);
        let contact = Contact {
            leader: metrics.current_leader.filter(|_| !is_stale),
            term: metrics.current_term,
            cut_off: age.unwrap_or_else(|| self.started.elapsed()) >= CUT_OFF_AFTER,
        };
        let before = *self.contact.borrow();
        if before == contact {
            return;
        }
        self.contact.send_replace(contact);
        if self.peers.is_none() {
            return;
        }
        self.update_staleness();
        if let Some(leader) = contact.leader {
            tracing::info!("node {leader} leads the fleet in term {}", contact.term);
        } else if contact.cut_off && !before.cut_off {
            tracing::warn!(
                "this node has no leader: its answers are marked stale and writes parked"
            );
        }
    }

    /// Raft snapshots by the count of entries; this does so by their size.
    async fn trim_log(&self, metrics: &RaftMetrics<Types>, asked: &mut Trimming) {
        let limit = if self.disk.is_present() { SNAPSHOT_LOG_BYTES } else { MEMORY_LOG_BYTES };
        if self.log.bytes() <= limit {
            return;
        }
        let (snapshot, applied) = (metrics.snapshot.index(), metrics.last_applied.index());
        if let Some(through) = snapshot.filter(|_| snapshot > metrics.purged.index()) {
            if asked.purge_through.replace(through) != snapshot {
                self.raft.trigger().purge_log(through).await.ok();
            }
        } else if applied > snapshot && asked.snapshot_through < applied {
            asked.snapshot_through = applied;
            self.raft.trigger().snapshot().await.ok();
        }
    }
}
