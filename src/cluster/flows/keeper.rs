//! All the flows on one node. Any thread may take a step; only the flow's partition is locked.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::key::partition_of;
use super::partition::Partition;
use super::standing::Standing;
use super::steps::visible_entries;
use super::{Edit, Holders, Home, Keeping, NodeId, PartitionId, Release, Ring, Stamp, Update};
use crate::limits::{FLOW_CALL_TIMEOUT, FLOW_PARTITIONS};

#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Never steps back, and keeps counting while the process or the machine is suspended.
    pub steady_ms: u64,
    pub unix_ms: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub node: NodeId,
    /// Greater than at any earlier start of this node.
    pub boot: u64,
    pub partitions: usize,
    pub has_disk: bool,
    pub max_bytes: usize,
    pub lease_ms: u64,
    /// Longer than any other node's `lease_ms` can last by this node's clock.
    pub lease_wait_ms: u64,
}

impl Setup {
    /// A fleet of one, whose lease never ends.
    pub fn lone(max_bytes: usize) -> Self {
        Self {
            node: 0,
            boot: 1,
            partitions: FLOW_PARTITIONS,
            has_disk: false,
            max_bytes,
            lease_ms: u64::MAX,
            lease_wait_ms: 0,
        }
    }
}

/// Why a step was not taken. Nothing was changed, so it is safe to try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Elsewhere(NodeId),
    /// This node is the owner, but has not heard from the earlier holders yet.
    HandingOver,
    /// This node's lease ran out this long ago.
    Unleased {
        for_ms: u64,
    },
}

pub struct Executed<T> {
    pub result: T,
    /// The partition and its holders, if there is now something for successors or the disk.
    pub changed: Option<(PartitionId, Holders)>,
}

pub struct Keeper {
    pub(super) setup: Setup,
    partitions: Box<[CachePadded<Mutex<Partition>>]>,
    /// Locked before any partition, and never by a step.
    pub(super) standing: Mutex<Standing>,
    /// Zero until the first lease.
    pub(super) lease_ends_ms: AtomicU64,
    bytes: CachePadded<AtomicUsize>,
    refusals_for_room: AtomicU64,
}

impl Keeper {
    pub fn new(setup: Setup) -> Self {
        let partition = |id| Mutex::new(Partition::new(id as PartitionId, setup.has_disk)).into();
        Self {
            setup,
            partitions: (0..setup.partitions).map(partition).collect(),
            standing: Mutex::default(),
            lease_ends_ms: AtomicU64::new(0),
            bytes: CachePadded::default(),
            refusals_for_room: AtomicU64::new(0),
        }
    }

    /// Takes every partition, for good. Call it after [`Self::restore`].
    pub fn stand_alone(&self) {
        self.renew(&[Ring { index: 0, voters: vec![self.setup.node] }], 0, 0);
        self.advance(0, |_, _| true);
    }

    pub fn node(&self) -> NodeId {
        self.setup.node
    }

    pub fn partitions(&self) -> Range<PartitionId> {
        0..self.partitions.len() as PartitionId
    }

    pub fn partition_of(&self, key: &[u8]) -> PartitionId {
        partition_of(key, self.partitions.len())
    }

    /// Every use of a partition goes through here, which keeps the count of memory right.
    pub(super) fn with<T>(&self, id: PartitionId, visit: impl FnOnce(&mut Partition) -> T) -> T {
        let mut partition = self.partitions[usize::from(id)].lock();
        let before = partition.table.bytes();
        let result = visit(&mut partition);
        let growth = partition.table.bytes().wrapping_sub(before);
        if growth != 0 {
            self.bytes.fetch_add(growth, Ordering::Relaxed);
        }
        result
    }

    /// Takes a step if this node may. If its answer has to wait, `waiter` is asked for the
    /// [`Release`] that will say when it can go out.
    pub fn execute<T>(
        &self,
        key: &[u8],
        keeping: Keeping,
        now: Now,
        step: impl FnOnce(&mut Edit) -> T,
        waiter: impl FnOnce() -> Release,
    ) -> Result<Executed<T>, Refusal> {
        let id = self.partition_of(key);
        self.with(id, |partition| {
            if let Some(&owner) = partition.holders.first().filter(|it| **it != self.setup.node) {
                return Err(Refusal::Elsewhere(owner));
            }
            match self.lease_ends_ms.load(Ordering::Acquire) {
                0 => return Err(Refusal::Unleased { for_ms: 0 }),
                ends_ms if ends_ms <= now.steady_ms => {
                    return Err(Refusal::Unleased { for_ms: now.steady_ms - ends_ms });
                }
                _ if partition.lead.is_none() => {
                    partition.is_awaited = true;
                    return Err(Refusal::HandingOver);
                }
                _ => {}
            }
            let result = self.edit(partition, key, keeping, now, step);
            let changed = (!partition.changes.is_empty()).then(|| (id, partition.holders.clone()));
            if let Some(need) = partition.commit(keeping) {
                let deadline_ms = now.steady_ms + FLOW_CALL_TIMEOUT.as_millis() as u64;
                partition.wait(need, deadline_ms, waiter());
            }
            Ok(Executed { result, changed })
        })
    }

    /// Reads this node's copy, which may be behind. `None` if it keeps none up to date.
    /// The step must not write.
    pub fn read_copy<T>(
        &self,
        key: &[u8],
        now: Now,
        step: impl FnOnce(&mut Edit) -> T,
    ) -> Option<T> {
        self.with(self.partition_of(key), |partition| {
            let is_kept = partition.has_copy() && partition.holders.contains(&self.setup.node);
            is_kept.then(|| self.edit(partition, key, Keeping::default(), now, step))
        })
    }

    fn edit<T>(
        &self,
        partition: &mut Partition,
        key: &[u8],
        keeping: Keeping,
        now: Now,
        step: impl FnOnce(&mut Edit) -> T,
    ) -> T {
        let changes = partition.is_followed().then_some(&mut partition.changes);
        let mut edit = Edit {
            table: &mut partition.table,
            key,
            keeping,
            unix_ms: now.unix_ms,
            memory: (self.bytes.load(Ordering::Relaxed), self.setup.max_bytes),
            changes,
            was_refused_room: false,
            tenure: partition.tenure,
        };
        let result = step(&mut edit);
        if edit.was_refused_room {
            self.refusals_for_room.fetch_add(1, Ordering::Relaxed);
        }
        result
    }

    pub fn holders(&self, id: PartitionId) -> Holders {
        self.with(id, |partition| partition.holders.clone())
    }

    /// Visits each flow of a partition that this node owns, with its number of keys. Returns
    /// whether that is all of them, which it is not during a hand-over.
    pub fn visit_owned(
        &self,
        id: PartitionId,
        now: Now,
        mut visit: impl FnMut(Home, usize),
    ) -> bool {
        self.with(id, |partition| {
            if partition.lead.is_none() {
                return partition.holders.first().is_some_and(|owner| *owner != self.setup.node);
            }
            for flow in partition.table.flows() {
                let keys = visible_entries(flow, now.unix_ms).count();
                if let Some(home) = Home::of(flow.key()).filter(|_| keys > 0) {
                    visit(home, keys);
                }
            }
            true
        })
    }

    /// Frees expired keys, and the flows that `is_dead` says can never be used again. Every node
    /// does so by itself, so nothing is sent or saved. Returns how many flows were examined.
    pub fn sweep(
        &self,
        id: PartitionId,
        now: Now,
        is_dead: Option<impl Fn(Home) -> bool>,
    ) -> usize {
        self.with(id, |Partition { table, .. }| {
            let examined = table.sweep_expired(now.unix_ms);
            let Some(is_dead) = is_dead else { return examined };
            let examined = examined + table.flows().len();
            table.retain(|flow| !Home::of(flow.key()).is_some_and(&is_dead));
            examined
        })
    }

    pub fn drop_overdue_waiters(&self, now: Now) {
        self.partitions().for_each(|id| self.with(id, |it| it.drop_overdue_waiters(now.steady_ms)));
    }

    /// Replays one record of the disk, before anything else is done. `follows_crash` is false only
    /// if the node saved everything after the last step that it took or vouched for.
    pub fn restore(&self, update: &Update, follows_crash: bool) {
        self.with(update.partition, |partition| partition.restore(update, follows_crash));
    }

    /// Takes the place of [`Self::restore`] for a voter whose flow state was deleted, so that its
    /// empty partitions are not taken as proof that they never held anything.
    pub fn note_lost_disk(&self) {
        self.partitions().for_each(|id| self.with(id, Partition::note_lost_disk));
    }

    /// The next record for the disk. Records must be written in the order they were taken.
    pub fn take_unsaved(&self, id: PartitionId) -> Option<Update> {
        self.with(id, Partition::take_unsaved)
    }

    pub fn note_saved(&self, id: PartitionId, stamp: Stamp) {
        self.with(id, |partition| partition.note_saved(stamp));
    }

    /// Makes the next record of the partition stand on its own.
    pub fn save_whole(&self, id: PartitionId) {
        self.with(id, Partition::save_whole);
    }

    /// Whether some copy is still as an earlier crash left it.
    pub fn may_have_lost_steps(&self) -> bool {
        self.partitions().any(|id| self.with(id, |it| it.holding().may_have_lost_steps))
    }

    pub fn unsaved_steps(&self) -> u64 {
        self.partitions().map(|id| self.with(id, |partition| partition.unsaved_steps())).sum()
    }

    /// Flows on this node, copies included.
    pub fn flow_count(&self) -> usize {
        self.partitions().map(|id| self.with(id, |partition| partition.table.flows().len())).sum()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub fn refusals_for_room(&self) -> u64 {
        self.refusals_for_room.load(Ordering::Relaxed)
    }
}
