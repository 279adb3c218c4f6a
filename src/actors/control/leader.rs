//! What only the leader decides: who joins, who votes and who goes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use openraft::{ChangeMembers, LogIdOptionExt, ReadPolicy};

use super::Control;
use super::requests::encode_request;
use crate::cluster::replication::membership::{
    Answer, Motion, Refusal, Request, judge_demotion, keep_enough_voters,
};
use crate::cluster::replication::{Member, NodeId, Roster};
use crate::limits::{
    MAX_MEMBERS, MAX_VOTERS, MEMBERSHIP_CALL_TIMEOUT, MEMBERSHIP_RETRY, PROMOTION_LAG,
    REPORT_TIMEOUT,
};
use crate::model::Dialect;
use crate::net::peer::{PeerError, Service};

impl Control {
    /// An index that covers every committed entry, proved by a fresh round of heartbeats.
    pub(super) async fn read_index(&self) -> Result<u64, Refusal> {
        let read = self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await;
        read.map(|id| id.index()).map_err(|_| Refusal::not_now("the leader has no quorum"))
    }

    pub(super) async fn decide(&self, motion: Motion) -> Result<Answer, Refusal> {
        let deciding = async {
            match motion {
                Motion::Confirm { node } => {
                    let index = self.read_index().await?;
                    self.publish_roster();
                    let is_member = self.roster().members.contains_key(&node);
                    Ok(if is_member { Answer::Confirmed { index } } else { Answer::NotAMember })
                }
                Motion::Join { node, member, fleet, dialect } => {
                    self.admit(node, member, fleet, dialect).await
                }
                Motion::Demote { node, roster_index } => self.demote(node, roster_index).await,
                Motion::Leave { node } => self.remove(node, false).await,
                Motion::Retire { node } => self.remove(node, true).await,
            }
        };
        let decided = tokio::time::timeout(MEMBERSHIP_CALL_TIMEOUT, deciding).await;
        decided.unwrap_or_else(|_| Err(Refusal::not_now("the leader could not commit in time")))
    }

    /// The sole right to change the membership, and the roster that it is to be judged against.
    async fn take_turn(&self) -> Result<(tokio::sync::MutexGuard<'_, ()>, Arc<Roster>), Refusal> {
        let turn = self.membership_turn.lock().await;
        self.read_index().await?;
        self.publish_roster();
        Ok((turn, self.roster()))
    }

    async fn change(
        &self,
        change: ChangeMembers<NodeId, Member>,
        retain: bool,
    ) -> Result<Answer, Refusal> {
        self.raft.change_membership(change, retain).await.map_err(Refusal::not_now)?;
        self.publish_roster();
        Ok(Answer::Changed(Roster::clone(&self.roster())))
    }

    /// Whether `node` answers at `address`.
    async fn knock(&self, node: NodeId, address: &str) -> Result<(), PeerError> {
        let Some(peers) = self.peers() else { return Ok(()) };
        let request = encode_request(&Request::Report);
        let call =
            peers.call_address(address, Some(node), Service::Membership, &request, REPORT_TIMEOUT);
        call.await.map(drop)
    }

    async fn admit(
        &self,
        node: NodeId,
        member: Member,
        their_fleet: Option<u64>,
        dialect: Dialect,
    ) -> Result<Answer, Refusal> {
        let fleet = self.identity.lock().fleet;
        let fleet = fleet.ok_or_else(|| Refusal::not_now("the leader is still joining"))?;
        if their_fleet.is_some_and(|theirs| theirs != fleet) {
            return Err(Refusal::Declined(
                "this node's state directory belongs to another fleet; fix --cluster-seeds, or \
                 start it with an empty directory"
                    .to_owned(),
            ));
        }
        if dialect != self.settings.dialect {
            let ours = self.settings.dialect.name();
            return Err(Refusal::Declined(format!(
                "a fleet speaks one dialect; start this node with --dialect {ours}"
            )));
        }
        let (_turn, roster) = self.take_turn().await?;
        let known = roster.members.get(&node);
        if known == Some(&member) {
            return Ok(Answer::Joined { fleet });
        }
        if known.is_none() && roster.members.len() >= MAX_MEMBERS {
            return Err(Refusal::Declined(format!(
                "the fleet has {MAX_MEMBERS} members, which is the limit; retire those that are gone"
            )));
        }
        self.knock(node, &member.address).await.map_err(|error| {
            Refusal::NotNow(format!(
                "the leader cannot reach this node ({error}); check --cluster-advertise"
            ))
        })?;
        let address = member.address.clone();
        self.change(ChangeMembers::SetNodes(BTreeMap::from([(node, member)])), true).await?;
        tracing::info!("node {node} is a member at {address}");
        Ok(Answer::Joined { fleet })
    }

    async fn demote(&self, node: NodeId, roster_index: u64) -> Result<Answer, Refusal> {
        let (_turn, roster) = self.take_turn().await?;
        if !roster.is_voter(node) {
            return Ok(Answer::Changed(Roster::clone(&roster)));
        }
        let reports = self.reports_of(roster.members.keys().copied().collect()).await;
        let standings =
            reports.into_iter().map(|(node, report)| (node, report.readiness)).collect();
        judge_demotion(&roster, node, &standings)?;
        if node == self.node {
            return Err(Refusal::not_now("it has not handed over the leadership"));
        }
        if roster_index != roster.index {
            return Err(Refusal::not_now("the voters have changed"));
        }
        self.change(ChangeMembers::RemoveVoters(BTreeSet::from([node])), true).await
    }

    /// Takes out a learner that asks to go, or any member that `must_be_gone` and is.
    async fn remove(&self, node: NodeId, must_be_gone: bool) -> Result<Answer, Refusal> {
        let (_turn, roster) = self.take_turn().await?;
        let Some(member) = roster.members.get(&node) else { return Ok(Answer::NotAMember) };
        if must_be_gone {
            self.check_gone(node, &member.address).await?;
        } else if roster.is_voter(node) {
            return Err(Refusal::Declined("it is still a voter".to_owned()));
        }
        keep_enough_voters(&roster, node)?;
        let gone = BTreeSet::from([node]);
        let change = if roster.is_voter(node) {
            ChangeMembers::RemoveVoters(gone)
        } else {
            ChangeMembers::RemoveNodes(gone)
        };
        let changed = self.change(change, false).await?;
        tracing::info!("node {node} is no longer a member");
        Ok(changed)
    }

    async fn check_gone(&self, node: NodeId, address: &str) -> Result<(), Refusal> {
        let objection = match self.knock(node, address).await {
            Err(PeerError::Unreachable(_) | PeerError::WrongNode(_)) => return Ok(()),
            _ if node == self.node => "it is the leader; stop it with SIGTERM instead".to_owned(),
            Ok(()) => format!("it is alive at {address}; stop it with SIGTERM instead"),
            Err(error) => {
                format!("it may be alive ({error}); stop what listens at {address} first")
            }
        };
        Err(Refusal::Declined(format!("node {node} was not removed: {objection}")))
    }

    /// While this node leads, gives a vote to each learner that has caught up and is ready.
    pub(super) async fn promote_learners(self) {
        loop {
            tokio::time::sleep(MEMBERSHIP_RETRY).await;
            for learner in self.learners_in_step() {
                if self.promote(learner).await.is_some() {
                    tracing::info!("node {learner} is now a voter");
                }
            }
        }
    }

    fn learners_in_step(&self) -> Vec<NodeId> {
        let metrics = self.metrics();
        let membership = metrics.membership_config.membership();
        if membership.voter_ids().count() >= MAX_VOTERS {
            return Vec::new();
        }
        let last = metrics.last_log_index.unwrap_or(0);
        let in_step = |learner: &NodeId| {
            let matched = metrics.replication.as_ref().and_then(|all| all.get(learner)?.index());
            matched.is_some_and(|matched| matched + PROMOTION_LAG >= last)
                && self.peers().is_some_and(|peers| peers.is_up(*learner))
        };
        membership.non_write_voter_ids().filter(in_step).collect()
    }

    async fn promote(&self, learner: NodeId) -> Option<Answer> {
        // The turn is taken first, so that a learner that has begun to leave says so in its report.
        let (_turn, roster) = self.take_turn().await.ok()?;
        let report = self.reports_of(vec![learner]).await.remove(&learner)?;
        if !report.readiness.is_ready() || roster.voters.len() >= MAX_VOTERS {
            return None;
        }
        self.change(ChangeMembers::AddVoterIds(BTreeSet::from([learner])), true).await.ok()
    }
}
