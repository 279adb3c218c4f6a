//! This node's own way into a fleet and out of it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::Control;
use super::requests::{decode_answer, encode_request};
use crate::cluster::replication::membership::{
    Answer, Motion, Refusal, Request, keep_enough_voters,
};
use crate::limits::{
    CUT_OFF_AFTER, JOIN_TIMEOUT, LEAVE_RESERVE, MEMBERSHIP_CALL_TIMEOUT, MEMBERSHIP_RETRY,
    READMISSION_RETRY,
};
use crate::model::{Problem, ProblemKind};
use crate::net::peer::Service;

/// Proof that the fleet had a leader with a quorum after it was asked for.
#[derive(Clone, Copy, Debug)]
pub struct Confirmed {
    /// Covers every write acknowledged before then. This node's log has applied it.
    pub index: u64,
    pub roster_index: u64,
}

/// When a leaving node's other state is asked whether the leave may go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaveStage {
    /// It still votes. Asked again if the voters change before it stops.
    Before,
    /// It no longer votes, but is still linked and follows the log.
    Demoted,
}

pub(super) type LeaveHook = Arc<dyn Fn(LeaveStage) -> BoxFuture<'static, bool> + Send + Sync>;

impl Control {
    /// One round trip to the leader and one round of its heartbeats. Call it on the control thread.
    pub async fn confirm(&self) -> Result<Confirmed, Problem> {
        let confirming = async {
            let Answer::Confirmed { index } = self.put(Motion::Confirm { node: self.node }).await?
            else {
                return Err(Refusal::not_now("this node is not a member"));
            };
            self.machine.watch_applied().wait_for(|applied| *applied >= index).await.ok();
            self.publish_roster();
            Ok(Confirmed { index, roster_index: self.roster().index })
        };
        let confirmed = timeout(MEMBERSHIP_CALL_TIMEOUT, confirming).await;
        confirmed
            .unwrap_or_else(|_| Err(Refusal::not_now("this node is still catching up")))
            .map_err(|refusal| Problem::new(ProblemKind::Unavailable, refusal.to_string()))
    }

    /// Returns once this node is a member. A new node has then caught up too; one that resumes
    /// from disk waits for nobody, since the others may be waiting for it.
    pub async fn join(&self) -> Result<(), Problem> {
        if self.membership().nodes().next().is_none() {
            self.seek_first_admission().await?;
            self.readiness.send_modify(|readiness| readiness.joined = true);
            tokio::select! {
                () = self.reconcile() => {}
                problem = self.failure() => return Err(problem),
            }
        }
        if self.membership().get_node(&self.node).is_some() {
            self.readiness.send_modify(|readiness| readiness.joined = true);
        }
        if self.peers.is_some() {
            self.spawn(self.clone().stay_admitted());
        }
        Ok(())
    }

    /// No imposter that this node has ever served was created later.
    pub fn last_log_index(&self) -> u64 {
        self.metrics().last_log_index.unwrap_or(0)
    }

    /// Lets the node become ready as soon as it serves all that has been acknowledged.
    pub fn open(&self) {
        let control = self.clone();
        self.spawn(async move {
            // Barriers wait for this node only from when it is nearly there. A write that passed
            // it by before then is covered by the second round.
            control.reconcile().await;
            control.readiness.send_modify(|readiness| readiness.awaited = true);
            control.update_staleness();
            control.reconcile().await;
            control.readiness.send_modify(|readiness| readiness.reconciled = true);
            if control.peers.is_some() {
                tracing::info!("node {} is ready", control.node);
            }
        });
    }

    /// Returns once there is a leader and this node serves all that was acknowledged before.
    pub async fn reconcile(&self) {
        loop {
            self.contact.subscribe().wait_for(|contact| contact.leader.is_some()).await.ok();
            match self.confirm().await {
                Ok(confirmed) => return self.serves(confirmed.index).await,
                Err(_) => sleep(MEMBERSHIP_RETRY).await,
            }
        }
    }

    async fn seek_first_admission(&self) -> Result<(), Problem> {
        tracing::info!("asking the seeds for admission, for up to {} s", JOIN_TIMEOUT.as_secs());
        let deadline = Instant::now() + JOIN_TIMEOUT;
        let refusal = loop {
            match self.seek_admission().await {
                Ok(()) => return Ok(()),
                Err(Refusal::NotNow(_)) if Instant::now() < deadline => {
                    sleep(MEMBERSHIP_RETRY).await
                }
                Err(refusal) => break refusal,
            }
        };
        let message = format!("cannot join the fleet through --cluster-seeds: {refusal}");
        Err(Problem::new(ProblemKind::Unavailable, message))
    }

    /// Asks the seeds and every remembered member at once.
    async fn seek_admission(&self) -> Result<(), Refusal> {
        let (Some(peers), Some(cluster)) = (self.peers(), self.cluster()) else { return Ok(()) };
        let motion = Motion::Join {
            node: self.node,
            member: self.member.clone(),
            fleet: self.identity.lock().fleet,
            dialect: self.settings.dialect,
        };
        let request = encode_request(&Request::ForLeader { motion, relayed: false });
        let membership = self.membership();
        let others = membership.nodes().filter(|(node, _)| **node != self.node);
        let mut addresses: Vec<&String> = others.map(|(_, member)| &member.address).collect();
        addresses.extend(&cluster.seeds);
        if membership.get_node(&self.node).is_some() {
            addresses.push(&self.member.address);
        }
        addresses.sort();
        addresses.dedup();
        let mut answers = FuturesUnordered::new();
        for address in addresses {
            let service = Service::Membership;
            answers.push(peers.call_address(
                address,
                None,
                service,
                &request,
                MEMBERSHIP_CALL_TIMEOUT,
            ));
        }
        let (mut declined, mut reasons) = (None, Vec::new());
        while let Some(answer) = answers.next().await {
            match decode_answer(answer) {
                Ok(Answer::Joined { fleet }) => {
                    return self.remember_fleet(fleet).await.map_err(Refusal::not_now);
                }
                Ok(_) => {}
                Err(Refusal::NotNow(reason)) => reasons.push(reason),
                Err(refusal) => declined = Some(refusal),
            }
        }
        Err(declined.unwrap_or_else(|| Refusal::NotNow(reasons.join("; "))))
    }

    /// Asks for admission at every start and whenever cut off: this node may have left, been
    /// retired or moved.
    async fn stay_admitted(self) {
        let mut contacts = self.contact.subscribe();
        let mut last_refusal = None;
        while !self.is_draining() {
            match self.seek_admission().await {
                Ok(()) => {
                    self.readiness.send_modify(|readiness| readiness.joined = true);
                    sleep(CUT_OFF_AFTER).await;
                    contacts.wait_for(|contact| contact.cut_off).await.ok();
                }
                Err(refusal) => {
                    if matches!(refusal, Refusal::Declined(_))
                        && last_refusal.as_ref() != Some(&refusal)
                    {
                        tracing::warn!("this node was refused admission: {refusal}");
                        last_refusal = Some(refusal);
                    }
                    sleep(READMISSION_RETRY).await;
                }
            }
        }
    }

    /// `hook` answers false to keep the node a member, with its state on disk.
    pub fn on_leave(
        &self,
        hook: impl Fn(LeaveStage) -> BoxFuture<'static, bool> + Send + Sync + 'static,
    ) {
        *self.leave_hook.lock() = Some(Arc::new(hook));
    }

    /// Fails the readiness probe, gives up this node's vote and flows, and drains. The node stays a
    /// learner through the drain, so that it goes on serving current config, and is removed last.
    /// Returns whether it was removed.
    pub async fn leave(&self) -> bool {
        self.readiness.send_modify(|readiness| readiness.draining = true);
        let Some(cluster) = self.cluster() else { return false };
        if !self.readiness.borrow().awaited && self.membership().get_node(&self.node).is_none() {
            return false;
        }
        let deadline = Instant::now() + cluster.leave_timeout;
        let drained = deadline - LEAVE_RESERVE.min(cluster.leave_timeout / 2);
        let mut obstacle = "the time ran out".to_owned();
        let leaving = async {
            let withdrawn = self.withdraw(&mut obstacle).await;
            self.readiness.send_modify(|readiness| readiness.handing_over = false);
            sleep_until(drained).await;
            withdrawn?;
            self.settle_parked(&mut obstacle).await;
            loop {
                match self.put(Motion::Leave { node: self.node }).await {
                    Ok(_) => return Some(()),
                    Err(refusal) => obstacle = refusal.to_string(),
                }
                sleep(MEMBERSHIP_RETRY).await;
            }
        };
        let has_left = timeout_at(deadline, leaving).await == Ok(Some(()));
        if has_left {
            tracing::info!("node {} has left the fleet", self.node);
        } else {
            tracing::warn!(
                "node {} stops as a member, with its state on disk: {obstacle}",
                self.node
            );
        }
        has_left
    }

    /// Becomes a learner on which nothing depends. `obstacle` says what it last waited for.
    async fn withdraw(&self, obstacle: &mut String) -> Option<()> {
        self.settle_parked(obstacle).await;
        self.readiness.send_modify(|readiness| readiness.handing_over = true);
        loop {
            match self.give_up_vote().await {
                Ok(()) => break,
                Err(Refusal::NotNow(reason)) => *obstacle = reason,
                Err(Refusal::Declined(reason)) => {
                    *obstacle = reason;
                    return None;
                }
            }
            sleep(MEMBERSHIP_RETRY).await;
        }
        *obstacle = "others have not taken over its flows".to_owned();
        self.roster.subscribe().wait_for(|roster| !roster.is_voter(self.node)).await.ok();
        self.ask_hook(LeaveStage::Demoted).await.then_some(())
    }

    async fn give_up_vote(&self) -> Result<(), Refusal> {
        let roster = self.roster();
        if self.raft.is_leader() {
            let reports = self.reports_of(roster.voters.clone()).await.into_values();
            let staying = reports.filter(|report| report.readiness.is_ready());
            if let Some(heir) = staying.max_by_key(|report| report.applied) {
                self.raft.trigger().transfer_leader(heir.node).await.map_err(Refusal::not_now)?;
            }
        }
        keep_enough_voters(&roster, self.node)?;
        if roster.is_voter(self.node) && !self.ask_hook(LeaveStage::Before).await {
            return Err(Refusal::not_now("it could not hand its flows over"));
        }
        self.put(Motion::Demote { node: self.node, roster_index: roster.index }).await.map(drop)
    }

    async fn ask_hook(&self, stage: LeaveStage) -> bool {
        let hook = self.leave_hook.lock().clone();
        match hook {
            Some(hook) => hook(stage).await,
            None => true,
        }
    }

    async fn settle_parked(&self, obstacle: &mut String) {
        while self.counters.intents_pending.load(Relaxed) > 0 {
            "it has parked writes".clone_into(obstacle);
            sleep(MEMBERSHIP_RETRY).await;
        }
    }
}
