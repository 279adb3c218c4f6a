//! A node's place in the fleet: its ring, its lease, and what it asks and tells other nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use super::claim::{Verdict, judge};
use super::messages::{Holding, Term};
use super::{Keeper, NodeId, PartitionId, Pushes, Question, Reply, Ring, Rings, Stamp, Update};
use crate::limits::FLOW_BATCH_BYTES;

#[derive(Default)]
pub(super) struct Standing {
    rings: Rings,
    /// When this node first saw the newest ring. Every lease from before it was asked for earlier.
    adopted_at_ms: u64,
    /// What other nodes held once they knew the newest ring.
    surveys: BTreeMap<NodeId, Vec<Holding>>,
}

impl Standing {
    fn ring(&self) -> Option<u64> {
        self.rings.last().map(|ring| ring.index)
    }

    fn voters(&self) -> &[NodeId] {
        self.rings.last().map_or(&[], |ring| &ring.voters)
    }
}

/// What has to be asked before this node's hand-overs can finish.
#[derive(Debug, Default)]
pub struct Wants {
    pub questions: BTreeMap<NodeId, Question>,
    /// Partitions were taken over, so successors and the disk have something new.
    pub took_over: bool,
    /// The nodes that a take-over is waiting for.
    pub awaited: BTreeSet<NodeId>,
}

/// What a node held when it set out to leave.
pub struct Farewell {
    pub ring: u64,
    stamps: Vec<Stamp>,
}

impl Keeper {
    pub fn rings(&self) -> Rings {
        self.standing.lock().rings.clone()
    }

    /// The newest ring, and when this node first saw it.
    pub fn ring(&self) -> Option<(Ring, u64)> {
        let standing = self.standing.lock();
        Some((standing.rings.last()?.clone(), standing.adopted_at_ms))
    }

    /// Moves to a newer ring, from whatever source, and stops acting under the old one.
    pub fn adopt(&self, rings: &[Ring], now_ms: u64) {
        let mut standing = self.standing.lock();
        let Some(newest) = rings.last().filter(|ring| Some(ring.index) > standing.ring()) else {
            return;
        };
        *standing =
            Standing { rings: rings.to_vec(), adopted_at_ms: now_ms, ..Standing::default() };
        for id in self.partitions() {
            self.with(id, |partition| {
                (partition.lead, partition.holders) = (None, newest.holders(id))
            });
        }
    }

    /// Starts or extends the lease. The leader, with a quorum behind it, must have confirmed after
    /// `asked_at_ms` that no ring newer than `rings` was committed.
    pub fn renew(&self, rings: &[Ring], asked_at_ms: u64, now_ms: u64) {
        self.adopt(rings, now_ms);
        let ends_ms = asked_at_ms.saturating_add(self.setup.lease_ms);
        self.lease_ends_ms.fetch_max(ends_ms, Ordering::Release);
    }

    /// Until its first lease, a restarted node may be on a ring that it had promised to leave.
    fn is_confirmed(&self) -> bool {
        self.lease_ends_ms.load(Ordering::Acquire) > 0
    }

    /// Takes over every partition that it can, and says what is needed for the rest.
    /// `is_member` must say yes unless the node is known to have been removed from the fleet, by
    /// a roster no older than the given ring.
    pub fn advance(&self, now_ms: u64, is_member: impl Fn(NodeId, &Ring) -> bool) -> Wants {
        let standing = self.standing.lock();
        let Some(newest) = standing.rings.last().filter(|_| self.is_confirmed()) else {
            return Wants::default();
        };
        let (ring, is_member) = (newest.index, |node| is_member(node, newest));
        let (me, mut wants) = (self.setup.node, Wants::default());
        let is_unheard = |node: &NodeId| *node != me && !standing.surveys.contains_key(node);
        let has_waited = now_ms >= standing.adopted_at_ms + self.setup.lease_wait_ms;
        let mut surveyed: BTreeSet<_> =
            standing.voters().iter().copied().filter(is_unheard).collect();
        let mut fetched = BTreeMap::<NodeId, Vec<_>>::new();
        for id in self.partitions() {
            self.with(id, |partition| {
                let Some(&owner) = partition.holders.first() else { return };
                if owner != me {
                    let is_spare = partition.has_copy() && !partition.holders.contains(&me);
                    surveyed.extend((is_spare || partition.has_waiters()).then_some(owner));
                    return;
                }
                if partition.lead.is_some() {
                    return;
                }
                let mine = partition.holding();
                let others =
                    standing.surveys.iter().map(|(node, all)| (*node, &all[usize::from(id)]));
                let heard: Vec<_> = others.chain([(me, &mine)]).collect();
                match judge(&standing.rings, id, &heard, has_waited, is_member) {
                    Verdict::Take { from, .. } if from == me => {
                        partition.take_over(Term { ring, boot: self.setup.boot });
                        wants.took_over = true;
                    }
                    Verdict::Take { from, stamp } => {
                        let wanted = fetched.entry(from).or_default();
                        wanted.insert(
                            if partition.is_awaited { 0 } else { wanted.len() },
                            (id, stamp),
                        );
                    }
                    Verdict::Wait { position } => {
                        let holders = standing.rings[position].holders(id);
                        wants.awaited.extend(holders.into_iter().filter(is_unheard));
                    }
                }
            });
        }
        let survey = |node: &NodeId| (*node, Question::Survey(standing.rings.clone()));
        wants.questions.extend(surveyed.union(&wants.awaited).map(survey));
        let fetch = |(node, wanted)| (node, Question::Fetch { ring, wanted });
        wants.questions.extend(fetched.into_iter().map(fetch));
        wants
    }

    /// The next batch for one successor, drawn from `due` until the batch is full.
    pub fn pushes_for(
        &self,
        node: NodeId,
        due: impl Iterator<Item = PartitionId>,
    ) -> Option<Pushes> {
        let standing = self.standing.lock();
        let mut batch = Pushes { ring: standing.ring()?, sync: false, pushes: Vec::new() };
        let mut bytes = 0;
        for (push, sync) in due.filter_map(|id| self.with(id, |partition| partition.push_for(node)))
        {
            bytes += push.update.changes.len();
            batch.sync |= sync;
            batch.pushes.push(push);
            if bytes >= FLOW_BATCH_BYTES {
                break;
            }
        }
        (!batch.pushes.is_empty()).then_some(batch)
    }

    /// Makes the next pushes to this successor check every copy that it should have.
    pub fn doubt(&self, node: NodeId) {
        for id in self.partitions() {
            self.with(id, |partition| {
                if let Some(successor) =
                    partition.lead.as_mut().and_then(|lead| lead.successor(node))
                {
                    successor.is_in_doubt = true;
                }
            });
        }
    }

    /// A reply that says `synced` must be held back until the disk has everything taken so far.
    pub fn answer(&self, question: &Question, now_ms: u64) -> Reply {
        if let Question::Survey(rings) = question {
            self.adopt(rings, now_ms);
        }
        let standing = self.standing.lock();
        match question {
            Question::Survey(_) => Reply::Surveyed {
                rings: standing.rings.clone(),
                holdings: self.partitions().map(|id| self.with(id, |it| it.holding())).collect(),
            },
            Question::Fetch { ring, wanted } if standing.ring() == Some(*ring) => {
                Reply::Fetched { ring: *ring, wholes: self.wholes(wanted) }
            }
            Question::Push(batch) if standing.ring() == Some(batch.ring) && self.is_confirmed() => {
                let boot = self.setup.boot;
                let receive = |push: &super::Push| {
                    self.with(push.update.partition, |it| it.receive(push, boot))
                };
                Reply::Pushed {
                    boot,
                    synced: batch.sync,
                    receipts: batch.pushes.iter().map(receive).collect(),
                }
            }
            Question::Fetch { .. } | Question::Push(_) => Reply::OutOfStep(standing.rings.clone()),
        }
    }

    fn wholes(&self, wanted: &[(PartitionId, Stamp)]) -> Vec<Update> {
        let (mut wholes, mut bytes) = (Vec::new(), 0);
        for &(id, stamp) in wanted {
            if let Some(whole) = self.with(id, |it| (it.stamp >= stamp).then(|| it.whole(true))) {
                bytes += whole.changes.len();
                wholes.push(whole);
            }
            if bytes >= FLOW_BATCH_BYTES {
                break;
            }
        }
        wholes
    }

    /// Takes in the reply to a question that this boot of the node asked.
    pub fn hear(&self, from: NodeId, reply: Reply, now_ms: u64) {
        match reply {
            Reply::Pushed { boot, synced, receipts } => {
                for receipt in receipts {
                    self.with(receipt.partition, |it| it.note_receipt(from, boot, receipt, synced));
                }
            }
            Reply::Surveyed { rings, holdings } => {
                self.adopt(&rings, now_ms);
                self.hear_survey(from, rings.last().map(|ring| ring.index), holdings);
            }
            Reply::Fetched { wholes, .. } if wholes.is_empty() => self.forget(from),
            Reply::Fetched { ring, wholes } => {
                let standing = self.standing.lock();
                for whole in wholes.iter().filter(|_| standing.ring() == Some(ring)) {
                    self.with(whole.partition, |partition| {
                        if partition.lead.is_none() {
                            partition.apply(whole);
                            partition.take_over(Term { ring, boot: self.setup.boot });
                        }
                    });
                }
            }
            Reply::OutOfStep(rings) => {
                self.adopt(&rings, now_ms);
                self.forget(from);
            }
        }
    }

    fn hear_survey(&self, from: NodeId, ring: Option<u64>, holdings: Vec<Holding>) {
        let mut standing = self.standing.lock();
        if standing.ring() != ring || holdings.len() != self.setup.partitions {
            return;
        }
        for (id, holding) in self.partitions().zip(&holdings) {
            let Some(ancestry) = &holding.ancestry else { continue };
            self.with(id, |partition| {
                partition.release_inherited(ancestry);
                let is_spare =
                    partition.has_copy() && !partition.holders.contains(&self.setup.node);
                if is_spare && holding.is_settled && self.is_confirmed() {
                    partition.discard();
                }
            });
        }
        standing.surveys.insert(from, holdings);
    }

    /// Stops counting on what a node said it held, because it no longer supplies it.
    pub fn forget(&self, node: NodeId) {
        self.standing.lock().surveys.remove(&node);
    }

    pub fn farewell(&self) -> Option<Farewell> {
        let standing = self.standing.lock();
        let stamps =
            self.partitions().map(|id| self.with(id, |partition| partition.stamp)).collect();
        Some(Farewell { ring: standing.ring()?, stamps })
    }

    /// Whether, by the latest surveys, other voters have on disk all that this node held, so that
    /// it may give up its vote. It must stay a member until [`Self::is_relieved`].
    pub fn may_leave(&self, farewell: &Farewell) -> bool {
        let standing = self.standing.lock();
        let surveys = || standing.voters().iter().filter_map(|voter| standing.surveys.get(voter));
        let is_covered =
            |(id, stamp): (usize, &Stamp)| surveys().any(|all| all[id].saved >= *stamp);
        standing.ring() == Some(farewell.ring) && farewell.stamps.iter().enumerate().all(is_covered)
    }

    /// Whether this node is out of the ring, and new owners serve every partition that it held.
    pub fn is_relieved(&self) -> bool {
        let standing = self.standing.lock();
        let is_served = |id: PartitionId| {
            let holding = |all: &Vec<Holding>| all[usize::from(id)].ancestry.is_some();
            standing.surveys.values().any(holding)
        };
        !standing.voters().contains(&self.setup.node)
            && self.partitions().all(|id| is_served(id) || !self.with(id, |it| it.has_copy()))
    }
}
