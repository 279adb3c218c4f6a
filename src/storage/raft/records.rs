//! Raft's values in our own terms, so that what is stored and sent does not change with the library.

use std::collections::{BTreeMap, BTreeSet};

use openraft::impls::leader_id_adv::LeaderId;
use openraft::{EntryPayload, Membership};
use rkyv::Archive;

use super::{Entry, LogId, Vote};
use crate::cluster::replication::{Command, Member, NodeId};

#[derive(
    Clone, Copy, Archive, rkyv::Serialize, rkyv::Deserialize, serde::Serialize, serde::Deserialize,
)]
pub struct Position {
    term: u64,
    leader: NodeId,
    index: u64,
}

impl From<LogId> for Position {
    fn from(id: LogId) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<Position> for LogId {
    fn from(Position { term, leader, index }: Position) -> Self {
        Self::new(LeaderId { term, node_id: leader }, index)
    }
}

#[derive(
    Clone, Copy, Archive, rkyv::Serialize, rkyv::Deserialize, serde::Serialize, serde::Deserialize,
)]
pub struct Ballot {
    term: u64,
    candidate: NodeId,
    elected: bool,
}

impl From<Vote> for Ballot {
    fn from(Vote { leader_id, committed }: Vote) -> Self {
        Self { term: leader_id.term, candidate: leader_id.node_id, elected: committed }
    }
}

impl From<Ballot> for Vote {
    fn from(Ballot { term, candidate, elected }: Ballot) -> Self {
        Self { leader_id: LeaderId { term, node_id: candidate }, committed: elected }
    }
}

#[derive(
    Clone, Archive, rkyv::Serialize, rkyv::Deserialize, serde::Serialize, serde::Deserialize,
)]
pub struct Members {
    /// Two sets while a change is half done.
    voters: Vec<BTreeSet<NodeId>>,
    nodes: BTreeMap<NodeId, Member>,
}

impl From<&Membership<NodeId, Member>> for Members {
    fn from(membership: &Membership<NodeId, Member>) -> Self {
        let nodes = membership.nodes().map(|(node, member)| (*node, member.clone())).collect();
        Self { voters: membership.get_joint_config().clone(), nodes }
    }
}

impl From<Members> for Membership<NodeId, Member> {
    fn from(Members { voters, nodes }: Members) -> Self {
        // Only the membership of a node that has none yet is invalid.
        Self::new(voters, nodes).unwrap_or_default()
    }
}

#[derive(Archive, rkyv::Serialize, rkyv::Deserialize)]
enum Payload {
    Blank,
    Command(Command),
    Members(Members),
}

#[derive(Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Record {
    position: Position,
    payload: Payload,
}

impl From<&Entry> for Record {
    fn from(entry: &Entry) -> Self {
        let payload = match &entry.payload {
            EntryPayload::Blank => Payload::Blank,
            EntryPayload::Normal(command) => Payload::Command(command.clone()),
            EntryPayload::Membership(membership) => Payload::Members(membership.into()),
        };
        Self { position: entry.log_id.into(), payload }
    }
}

impl From<Record> for Entry {
    fn from(record: Record) -> Self {
        let payload = match record.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Command(command) => EntryPayload::Normal(command),
            Payload::Members(members) => EntryPayload::Membership(members.into()),
        };
        Self { log_id: record.position.into(), payload }
    }
}

/// The size of the op in an entry.
pub fn op_bytes(entry: &Entry) -> usize {
    match &entry.payload {
        EntryPayload::Normal(command) => command.intent.op.len(),
        EntryPayload::Blank | EntryPayload::Membership(_) => 0,
    }
}
