//! Asking and answering about the fleet: reports, surveys, and motions on their way to the leader.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;

use super::Control;
use crate::cluster::replication::NodeId;
use crate::cluster::replication::membership::{
    Answer, Motion, Refusal, Report, Request, Survey, WritePath,
};
use crate::limits::{MEMBERSHIP_CALL_TIMEOUT, REPORT_TIMEOUT, UNREACHABLE_AFTER};
use crate::net::peer::{PeerError, Peers, Service};

pub fn encode_request(request: &Request) -> Vec<u8> {
    serde_json::to_vec(request).expect("requests are plain data")
}

pub fn decode_answer(answer: Result<Bytes, PeerError>) -> Result<Answer, Refusal> {
    let answer = answer.map_err(|error| match error {
        PeerError::Refused(reason) => Refusal::Declined(reason.to_string()),
        other => Refusal::not_now(other),
    })?;
    serde_json::from_slice(&answer).map_err(Refusal::not_now)?
}

impl Control {
    pub fn report(&self) -> Report {
        let (view, contact) = (self.view(), *self.contact.borrow());
        let bind_failures = view.installed.bind_failures.clone();
        let ports = view.config.imposters.keys().copied();
        Report {
            node: self.node,
            readiness: self.readiness(),
            leader: contact.leader,
            term: contact.term,
            isolated: contact.leader.is_none(),
            applied: view.applied,
            parked: self.counters.intents_pending.load(Relaxed),
            fleet_name: view.config.fleet_name.clone(),
            bound_ports: ports.filter(|port| !bind_failures.contains_key(port)).collect(),
            bind_failures,
            write_path: self.cluster().map(|cluster| WritePath {
                write_barrier: cluster.barrier.name().to_owned(),
                write_barrier_timeout_seconds: cluster.barrier_timeout.as_secs_f64(),
                admin_async: cluster.admin_async,
                flow_fsync_interval_ms: cluster.flow_fsync_interval.as_millis() as u64,
            }),
        }
    }

    pub async fn survey(&self) -> Survey {
        let roster = self.roster();
        let reports = self.reports_of(roster.members.keys().copied().collect()).await;
        Survey { local: self.report(), roster: (*roster).clone(), reports }
    }

    /// The reports of those of `members` that answer.
    pub(super) async fn reports_of(&self, members: Vec<NodeId>) -> BTreeMap<NodeId, Report> {
        let reports = join_all(members.into_iter().map(|member| self.report_of(member))).await;
        reports.into_iter().flatten().map(|report| (report.node, report)).collect()
    }

    async fn report_of(&self, member: NodeId) -> Option<Report> {
        if member == self.node {
            return Some(self.report());
        }
        if self.peers()?.silence(member) >= UNREACHABLE_AFTER {
            return None;
        }
        match self.ask(member, Request::Report, REPORT_TIMEOUT).await {
            Ok(Answer::Report(report)) => Some(*report),
            _ => None,
        }
    }

    /// Puts `motion` to the leader, once.
    pub(super) async fn put(&self, motion: Motion) -> Result<Answer, Refusal> {
        let mut contacts = self.contact.subscribe();
        let leader = contacts.borrow_and_update().leader;
        match leader {
            None => Err(Refusal::not_now("the fleet has no leader that this node can reach")),
            Some(leader) if leader == self.node => self.decide(motion).await,
            Some(leader) => {
                let request = Request::ForLeader { motion, relayed: true };
                tokio::select! {
                    answer = self.ask(leader, request, MEMBERSHIP_CALL_TIMEOUT) => answer,
                    _ = contacts.changed() => Err(Refusal::not_now("the leader has changed")),
                }
            }
        }
    }

    async fn ask(
        &self,
        node: NodeId,
        request: Request,
        timeout: Duration,
    ) -> Result<Answer, Refusal> {
        let peers = self.peers().ok_or_else(|| Refusal::not_now("this node is alone"))?;
        decode_answer(
            peers.call(node, Service::Membership, &encode_request(&request), timeout).await,
        )
    }

    pub(super) fn serve_requests(&self, peers: &Peers) {
        self.serve(peers, Service::Membership, Self::on_request);
    }

    async fn on_request(self, body: Bytes) -> Option<Vec<u8>> {
        let answer = match serde_json::from_slice(&body).ok()? {
            Request::Report => Ok(Answer::Report(Box::new(self.report()))),
            Request::Survey => Ok(Answer::Survey(Box::new(self.survey().await))),
            Request::ForLeader { motion, relayed: true } => self.decide(motion).await,
            Request::ForLeader { motion, relayed: false } => self.put(motion).await,
        };
        serde_json::to_vec(&answer).ok()
    }
}
