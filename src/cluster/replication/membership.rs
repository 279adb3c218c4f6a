//! What members ask of each other about the fleet, and the rules by which the leader answers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Member, NodeId, Roster};
use crate::limits::MIN_VOTERS;
use crate::model::Dialect;

/// Asked of any member, which relays to the leader what only the leader can decide.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// How the member that is asked stands.
    Report,
    /// The same, for every member.
    Survey,
    ForLeader {
        motion: Motion,
        relayed: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Motion {
    /// Makes a node a member, or brings its address and name up to date.
    Join { node: NodeId, member: Member, fleet: Option<u64>, dialect: Dialect },
    /// Asks for an index that covers every write acknowledged so far.
    Confirm { node: NodeId },
    /// Gives up a vote, if the voters are still those of `roster_index`.
    Demote { node: NodeId, roster_index: u64 },
    /// Takes a learner out at its own request.
    Leave { node: NodeId },
    /// Takes out a member that is gone.
    Retire { node: NodeId },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    Report(Box<Report>),
    Survey(Box<Survey>),
    Joined { fleet: u64 },
    Confirmed { index: u64 },
    Changed(Roster),
    NotAMember,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    /// Asking again soon may succeed.
    #[error("{0}")]
    NotNow(String),
    #[error("{0}")]
    Declined(String),
}

impl Refusal {
    pub fn not_now(reason: impl ToString) -> Self {
        Self::NotNow(reason.to_string())
    }
}

/// How far a node is from taking traffic.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readiness {
    pub joined: bool,
    /// Barriers wait for this node. Set before `reconciled`, so that no write slips between them.
    pub awaited: bool,
    pub reconciled: bool,
    pub draining: bool,
    /// Set from when a leaver asks to give up its vote until others hold its flows.
    pub handing_over: bool,
    /// Why this node's log has stopped.
    pub failure: Option<String>,
}

impl Readiness {
    pub fn pending_gates(&self) -> Vec<&'static str> {
        let gates = [
            ("cluster-joined", self.joined),
            ("cluster-reconciled", self.reconciled),
            ("storage", self.failure.is_none()),
        ];
        gates.into_iter().filter_map(|(name, open)| (!open).then_some(name)).collect()
    }

    pub fn is_ready(&self) -> bool {
        self.joined && self.reconciled && !self.draining && self.failure.is_none()
    }

    pub fn state(&self) -> &'static str {
        match (self.draining, self.is_ready()) {
            (true, _) => "draining",
            (false, true) => "ready",
            (false, false) => "not-ready",
        }
    }
}

/// A member's flags for the write path, which should be the same on all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WritePath {
    pub write_barrier: String,
    pub write_barrier_timeout_seconds: f64,
    pub admin_async: bool,
    pub flow_fsync_interval_ms: u64,
}

/// One node's account of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub node: NodeId,
    pub readiness: Readiness,
    pub leader: Option<NodeId>,
    pub term: u64,
    pub isolated: bool,
    pub applied: u64,
    pub parked: u64,
    pub fleet_name: Option<String>,
    pub bound_ports: Vec<u16>,
    pub bind_failures: BTreeMap<u16, String>,
    /// Absent on a lone node.
    pub write_path: Option<WritePath>,
}

/// The fleet as one node sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub local: Report,
    pub roster: Roster,
    /// Of the members that answered, the surveyor included.
    pub reports: BTreeMap<NodeId, Report>,
}

impl Survey {
    pub fn is_partial(&self) -> bool {
        self.roster.members.keys().any(|node| !self.reports.contains_key(node))
    }
}

pub fn keep_enough_voters(roster: &Roster, leaver: NodeId) -> Result<(), Refusal> {
    if roster.is_voter(leaver) && roster.voters.len() <= MIN_VOTERS {
        return Err(Refusal::Declined(format!(
            "without node {leaver} the fleet would have fewer than {MIN_VOTERS} voters; \
             add a node first"
        )));
    }
    Ok(())
}

/// Whether the voter `leaver` may give up its vote, given how the members that answered stand.
pub fn judge_demotion(
    roster: &Roster,
    leaver: NodeId,
    standings: &BTreeMap<NodeId, Readiness>,
) -> Result<(), Refusal> {
    keep_enough_voters(roster, leaver)?;
    let remaining: BTreeSet<_> = roster.voters.iter().filter(|node| **node != leaver).collect();
    let is_staying = |node: &&&NodeId| standings.get(**node).is_some_and(Readiness::is_ready);
    if remaining.iter().filter(is_staying).count() <= remaining.len() / 2 {
        return Err(Refusal::not_now("too few of the other voters are ready and staying"));
    }
    match standings.iter().find(|(node, other)| other.handing_over && !roster.is_voter(**node)) {
        Some((node, _)) => Err(Refusal::NotNow(format!("node {node} is leaving first"))),
        None => Ok(()),
    }
}
