//! Following the voters: renewing the lease, taking partitions over, and giving them up to leave.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::fleet::Fleet;
use super::steady_ms;
use crate::actors::control::{Control, LeaveStage};
use crate::cluster::flows::{Question, Reply, Ring, Rings};
use crate::cluster::replication::{NodeId, Roster};
use crate::limits::{
    FLOW_HAND_OVER_TIMEOUT, FLOW_LEASE, FLOW_LEASE_RENEWAL, FLOW_SURVEY_PAUSE,
    MAX_FLOW_SURVEY_PAUSE,
};

fn rings(roster: &Roster) -> Rings {
    let all = roster.earlier.iter().cloned().chain([(roster.index, roster.voters.clone())]);
    all.filter(|(_, voters)| !voters.is_empty())
        .map(|(index, voters)| Ring { index, voters })
        .collect()
}

impl Fleet {
    pub async fn follow_roster(self: Arc<Self>) {
        let mut roster = self.roster.clone();
        loop {
            let rings = rings(&roster.borrow_and_update());
            self.store.keeper.adopt(&rings, steady_ms());
            self.stir.notify_one();
            if roster.changed().await.is_err() {
                return;
            }
        }
    }

    pub async fn keep_lease(self: Arc<Self>, control: Control) {
        let (mut roster, mut was_renewed) = (self.roster.clone(), false);
        loop {
            let asked_at_ms = steady_ms();
            let confirm = async {
                let confirmed = control.confirm().await.ok()?;
                let current =
                    roster.wait_for(|roster| roster.index >= confirmed.roster_index).await;
                current.ok().map(|roster| rings(&roster))
            };
            let rings = timeout(FLOW_LEASE / 2, confirm).await.ok().flatten();
            if let Some(rings) = &rings {
                self.store.keeper.renew(rings, asked_at_ms, steady_ms());
                if !was_renewed {
                    self.stir.notify_one();
                }
            }
            was_renewed = rings.is_some();
            sleep(if was_renewed { FLOW_LEASE_RENEWAL } else { FLOW_SURVEY_PAUSE }).await;
        }
    }

    /// Asks whatever the keeper wants asked, one survey and one fetch per node and ring at a time.
    pub async fn take_over(self: Arc<Self>) {
        let (mut asks, mut open) = (JoinSet::new(), BTreeSet::new());
        loop {
            let roster = self.roster.borrow().clone();
            let wants = self.store.keeper.advance(steady_ms(), |node, ring| {
                roster.index < ring.index || roster.members.contains_key(&node)
            });
            if wants.took_over {
                self.announce_terms();
            }
            let is_waiting = !wants.awaited.is_empty();
            *self.awaited.lock() = wants.awaited;
            if let Some((ring, since_ms)) = self.store.keeper.ring() {
                self.keep_links_to(&ring.voters);
                for (node, question) in wants.questions {
                    let ask = (node, ring.index, matches!(question, Question::Survey(_)));
                    if open.insert(ask) {
                        let fleet = self.clone();
                        asks.spawn(async move {
                            let pause = fleet.ask(node, question, since_ms).await;
                            if !pause.is_zero() {
                                sleep(pause).await;
                            }
                            ask
                        });
                    }
                }
            }
            tokio::select! {
                Some(Ok(ask)) = asks.join_next() => drop(open.remove(&ask)),
                () = self.stir.notified() => {}
                // A silent owner's lease runs out with no message to say so.
                () = sleep(FLOW_SURVEY_PAUSE), if is_waiting => {}
            }
        }
    }

    /// Returns how long to wait before asking the node the same again.
    async fn ask(
        self: &Arc<Self>,
        node: NodeId,
        question: Question,
        ring_since_ms: u64,
    ) -> Duration {
        let is_fetch = matches!(question, Question::Fetch { .. });
        let Some(reply) = self.exchange(node, question).await else {
            if is_fetch {
                self.store.keeper.forget(node);
            }
            return FLOW_SURVEY_PAUSE;
        };
        let has_copies = matches!(&reply, Reply::Fetched { wholes, .. } if !wholes.is_empty());
        self.store.keeper.hear(node, reply, steady_ms());
        self.stir.notify_one();
        if has_copies {
            self.announce_terms();
            return Duration::ZERO;
        }
        let ring_age = Duration::from_millis(steady_ms().saturating_sub(ring_since_ms));
        (ring_age / 4).clamp(FLOW_SURVEY_PAUSE, MAX_FLOW_SURVEY_PAUSE)
    }

    /// A new term serves once its first step is on this disk and a successor's.
    fn announce_terms(self: &Arc<Self>) {
        self.store.save_soon();
        self.other_voters().into_iter().for_each(|node| self.link(node).copies.add_all());
    }

    /// Whether the leave may go on.
    pub async fn leave(self: Arc<Self>, stage: LeaveStage) -> bool {
        let keeper = &self.store.keeper;
        let hand_over = async {
            let mut farewell = keeper.farewell();
            loop {
                let mut voters = self.other_voters();
                voters.retain(|node| self.peers.is_up(*node));
                if voters.is_empty() {
                    return false;
                }
                let survey = |node: &NodeId| self.ask(*node, Question::Survey(keeper.rings()), 0);
                timeout(MAX_FLOW_SURVEY_PAUSE, join_all(voters.iter().map(survey))).await.ok();
                let ring = keeper.ring().map(|(ring, _)| ring.index);
                if farewell.as_ref().map(|farewell| farewell.ring) != ring {
                    farewell = keeper.farewell();
                }
                let is_done = match stage {
                    LeaveStage::Before => farewell.as_ref().is_some_and(|it| keeper.may_leave(it)),
                    LeaveStage::Demoted => keeper.is_relieved(),
                };
                if is_done {
                    return true;
                }
                sleep(FLOW_SURVEY_PAUSE).await;
            }
        };
        let is_done = timeout(FLOW_HAND_OVER_TIMEOUT, hand_over).await == Ok(true);
        if !is_done {
            tracing::warn!(
                "no other voter took this node's flows over in time; they stay on its disk"
            );
        }
        is_done
    }
}
