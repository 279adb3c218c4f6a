//! When a committed write may be acknowledged: once every member that takes traffic serves it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::NodeId;
use crate::limits::{BARRIER_POLL_INTERVAL, UNREACHABLE_AFTER};

/// A member's answer to a poll.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize,
)]
pub struct Progress {
    pub applied: u64,
    pub ready: bool,
    pub bind_failures: BTreeMap<u16, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Polled {
    Answered(Progress),
    /// The poll or its answer was lost or late.
    Silent,
    /// Nothing is at the member's address, or something that is not the member.
    Rejected,
}

/// The members for which a write's acknowledgement does not vouch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Warnings {
    pub unapplied: BTreeSet<NodeId>,
    pub unreachable: BTreeSet<NodeId>,
    /// The ports that the accepting node could not bind, with the reasons.
    pub local_bind_failures: BTreeMap<u16, String>,
    /// For each port, the other members that could not bind it.
    pub unbound: BTreeMap<u16, BTreeSet<NodeId>>,
}

impl Warnings {
    /// The value of `Rift-Cluster-Warnings` for a write to `port`.
    pub fn header(&self, port: Option<u16>) -> Option<String> {
        let unbound = port.and_then(|port| self.unbound.get(&port));
        let lists = [
            ("unapplied", Some(&self.unapplied)),
            ("unreachable", Some(&self.unreachable)),
            ("unbound", unbound),
        ];
        let mut parts = Vec::new();
        for (name, nodes) in lists {
            let ids: Vec<_> = nodes.into_iter().flatten().map(NodeId::to_string).collect();
            if !ids.is_empty() {
                parts.push(format!("{name}={}", ids.join(",")));
            }
        }
        let local = port.and_then(|port| self.local_bind_failures.get(&port));
        parts.extend(local.map(|reason| format!("local-engine={reason}")));
        (!parts.is_empty()).then(|| parts.join(","))
    }
}

#[derive(Debug)]
struct Awaited {
    /// Absent once it has answered.
    unreachable_at: Option<Instant>,
    next_poll_at: Instant,
    in_flight: bool,
}

#[derive(Debug)]
pub struct Barrier {
    index: u64,
    local: NodeId,
    deadline: Instant,
    admitted: BTreeSet<NodeId>,
    awaited: BTreeMap<NodeId, Awaited>,
    warnings: Warnings,
}

impl Barrier {
    /// Waits for `local`, the accepting node, whether or not it is ready.
    pub fn new(index: u64, local: NodeId, timeout: Duration, now: Instant) -> Self {
        let awaited = Awaited { unreachable_at: None, next_poll_at: now, in_flight: false };
        Self {
            index,
            local,
            deadline: now + timeout,
            admitted: BTreeSet::from([local]),
            awaited: BTreeMap::from([(local, awaited)]),
            warnings: Warnings::default(),
        }
    }

    /// Waits for `member` too, unless it was admitted before or has been silent too long already.
    pub fn admit(&mut self, member: NodeId, silence: Duration, now: Instant) {
        if !self.admitted.insert(member) {
            return;
        }
        if silence >= UNREACHABLE_AFTER {
            self.warnings.unreachable.insert(member);
            return;
        }
        let unreachable_at = Some(now + UNREACHABLE_AFTER);
        self.awaited
            .insert(member, Awaited { unreachable_at, next_poll_at: now, in_flight: false });
    }

    /// The members to poll now. Each poll must end in one call of [`Self::on_polled`].
    pub fn take_due(&mut self, now: Instant) -> Vec<NodeId> {
        let mut due = Vec::new();
        for (member, awaited) in &mut self.awaited {
            if !awaited.in_flight && awaited.next_poll_at <= now {
                awaited.in_flight = true;
                awaited.next_poll_at = now + BARRIER_POLL_INTERVAL;
                due.push(*member);
            }
        }
        due
    }

    pub fn on_polled(&mut self, member: NodeId, polled: Polled) {
        let Some(awaited) = self.awaited.get_mut(&member) else { return };
        awaited.in_flight = false;
        match polled {
            Polled::Answered(progress) if progress.applied >= self.index => {
                self.awaited.remove(&member);
                self.note_bind_failures(member, progress.bind_failures);
            }
            Polled::Answered(progress) if !progress.ready && member != self.local => {
                self.awaited.remove(&member);
            }
            Polled::Answered(_) => awaited.unreachable_at = None,
            Polled::Rejected if awaited.unreachable_at.is_some() => {
                self.awaited.remove(&member);
                self.warnings.unreachable.insert(member);
            }
            Polled::Rejected | Polled::Silent => {}
        }
    }

    /// The warnings to send, once the write may be acknowledged.
    pub fn release(&mut self, now: Instant) -> Option<Warnings> {
        let is_over = now >= self.deadline;
        let given_up = |_: &NodeId, awaited: &mut Awaited| {
            awaited.unreachable_at.is_some_and(|at| is_over || now >= at)
        };
        self.warnings.unreachable.extend(self.awaited.extract_if(.., given_up).map(|(id, _)| id));
        if !is_over && !self.awaited.is_empty() {
            return None;
        }
        self.warnings.unapplied.extend(self.awaited.keys());
        Some(std::mem::take(&mut self.warnings))
    }

    /// When there is next something to do, if no poll ends first.
    pub fn wake_at(&self) -> Instant {
        let times = self.awaited.values().flat_map(|awaited| {
            [awaited.unreachable_at, (!awaited.in_flight).then_some(awaited.next_poll_at)]
        });
        times.flatten().fold(self.deadline, Instant::min)
    }

    fn note_bind_failures(&mut self, member: NodeId, failures: BTreeMap<u16, String>) {
        if member == self.local {
            self.warnings.local_bind_failures = failures;
            return;
        }
        for port in failures.into_keys() {
            self.warnings.unbound.entry(port).or_default().insert(member);
        }
    }
}
