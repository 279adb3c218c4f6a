//! One node's copy of one partition, as its owner, a successor or a former holder.

use std::mem;

use super::entry::{read_changes, write_change};
use super::lead::{Lead, Need};
use super::messages::{Holding, Push, Receipt, Term};
use super::table::Table;
use super::{Holders, Keeping, NodeId, PartitionId, Stamp, Update};
use crate::limits::{FLOW_ANCESTRY, MAX_FLOW_PARTITION_BYTES, MIN_FLOW_BACKLOG_BYTES};
use crate::model::flow::Durability;

/// Called once a step's answer may go out. Dropped if that is not known by its deadline.
pub type Release = Box<dyn FnOnce() + Send>;

struct Waiter {
    term: Term,
    need: Need,
    deadline_ms: u64,
    release: Release,
}

struct Disk {
    /// The changes not yet handed to the disk. `None` when it needs the whole partition.
    backlog: Option<Vec<u8>>,
    handed: Stamp,
    saved: Stamp,
}

pub(super) struct Partition {
    id: PartitionId,
    pub table: Table,
    pub stamp: Stamp,
    /// The last stamps of the terms that this copy came through, oldest first.
    ancestry: Vec<Stamp>,
    is_restored: bool,
    follows_crash: bool,
    /// Under the newest ring known.
    pub holders: Holders,
    /// Present while this node is the owner and has taken over.
    pub lead: Option<Lead>,
    /// A request is waiting for the take-over, so this partition is fetched before others.
    pub is_awaited: bool,
    last_led: Option<Term>,
    pub tenure: u64,
    waiters: Vec<Waiter>,
    disk: Option<Disk>,
    /// The changes of the step under way.
    pub changes: Vec<u8>,
}

impl Partition {
    pub fn new(id: PartitionId, has_disk: bool) -> Self {
        let empty = Stamp::default();
        Self {
            id,
            table: Table::default(),
            stamp: empty,
            ancestry: Vec::new(),
            is_restored: false,
            follows_crash: false,
            holders: Holders::new(),
            lead: None,
            is_awaited: false,
            last_led: None,
            tenure: 0,
            waiters: Vec::new(),
            disk: has_disk.then(|| Disk { backlog: Some(Vec::new()), handed: empty, saved: empty }),
            changes: Vec::new(),
        }
    }

    pub fn has_copy(&self) -> bool {
        self.stamp != Stamp::default()
    }

    /// Whether anything besides this node's memory follows the partition.
    pub fn is_followed(&self) -> bool {
        self.disk.is_some() || self.holders.len() > 1
    }

    fn max_backlog(&self) -> usize {
        self.table.bytes().clamp(MIN_FLOW_BACKLOG_BYTES, MAX_FLOW_PARTITION_BYTES)
    }

    /// Records changes that the table already has.
    fn advance(&mut self, stamp: Stamp, changes: &[u8]) {
        if stamp.term != self.stamp.term && self.has_copy() {
            self.ancestry.push(self.stamp);
            self.ancestry.drain(..self.ancestry.len().saturating_sub(FLOW_ANCESTRY));
        }
        self.stamp = stamp;
        let max_backlog = self.max_backlog();
        if let Some(lead) = &mut self.lead {
            lead.owe(changes, max_backlog);
        }
        if let Some(disk) = &mut self.disk {
            disk.backlog.take_if(|backlog| backlog.len() > max_backlog);
            if let Some(backlog) = &mut disk.backlog {
                let durable = read_changes(changes).filter(|(_, entry)| !entry.volatile);
                durable.for_each(|(flow, entry)| write_change(backlog, flow, &entry));
            }
        }
    }

    pub fn apply(&mut self, update: &Update) {
        if let Some(ancestry) = &update.whole {
            (self.table, self.stamp, self.is_restored) = (Table::default(), update.stamp, false);
            self.ancestry.clone_from(ancestry);
            self.save_whole();
        }
        self.table.apply(&update.changes);
        self.advance(update.stamp, &update.changes);
    }

    pub fn restore(&mut self, update: &Update, follows_crash: bool) {
        self.apply(update);
        (self.is_restored, self.follows_crash) = (self.has_copy(), follows_crash);
        self.disk = Some(Disk { backlog: Some(Vec::new()), handed: self.stamp, saved: self.stamp });
    }

    pub fn note_lost_disk(&mut self) {
        (self.is_restored, self.follows_crash) = (true, true);
    }

    pub fn discard(&mut self) {
        let (stamp, whole) = (Stamp::default(), Some(Vec::new()));
        self.apply(&Update { partition: self.id, stamp, whole, changes: Vec::new() });
    }

    pub fn whole(&self, with_volatile: bool) -> Update {
        let (whole, changes) = (Some(self.ancestry.clone()), self.table.to_changes(with_volatile));
        Update { partition: self.id, stamp: self.stamp, whole, changes }
    }

    /// Begins to own the partition, from this copy.
    pub fn take_over(&mut self, term: Term) {
        if self.last_led.replace(term) != Some(self.stamp.term) {
            self.tenure += 1;
        }
        self.lead = Some(Lead::new(&self.holders[1..], self.stamp));
        (self.is_restored, self.is_awaited) = (false, false);
        self.advance(Stamp { term, step: 1 }, &[]);
    }

    /// Ends a step. Returns what its answer still has to wait for.
    pub fn commit(&mut self, keeping: Keeping) -> Option<Need> {
        let is_hasty = keeping.hasty || keeping.durability == Durability::None;
        let is_sync = !is_hasty && keeping.durability == Durability::Sync;
        if !self.changes.is_empty() {
            let mut changes = mem::take(&mut self.changes);
            let step = self.stamp.step + 1;
            self.advance(Stamp { step, ..self.stamp }, &changes);
            changes.clear();
            changes.shrink_to(MIN_FLOW_BACKLOG_BYTES);
            self.changes = changes;
            let due = &mut self.lead.as_mut()?.due;
            due.held = if is_hasty { due.held } else { step };
            due.synced = if is_sync { step } else { due.synced };
        }
        // A step that only reads waits too: what it saw must not be lost after it has been shown.
        let due = self.lead.as_ref()?.due;
        let need = match (is_hasty, is_sync) {
            (true, _) => Need::TERM_START,
            (false, true) => due,
            (false, false) => Need { held: due.held, ..Need::TERM_START },
        };
        (!self.meets(need)).then_some(need)
    }

    fn saved(&self) -> Stamp {
        self.disk.as_ref().map_or(self.stamp, |disk| disk.saved)
    }

    fn meets(&self, need: Need) -> bool {
        self.saved() >= Stamp { step: need.synced, ..self.stamp }
            && self.lead.as_ref().is_some_and(|Lead { reached, .. }| {
                reached.held >= need.held && reached.synced >= need.synced
            })
    }

    pub fn wait(&mut self, need: Need, deadline_ms: u64, release: Release) {
        self.waiters.push(Waiter { term: self.stamp.term, need, deadline_ms, release });
    }

    pub fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub fn drop_overdue_waiters(&mut self, now_ms: u64) {
        self.waiters.retain(|waiter| waiter.deadline_ms > now_ms);
    }

    fn release_waiters(&mut self) {
        if !self.has_waiters() || !self.meets(Need::TERM_START) {
            return;
        }
        let mut waiters = mem::take(&mut self.waiters);
        let is_safe = |waiter: &mut Waiter| {
            (waiter.term == self.stamp.term && self.meets(waiter.need))
                || waiter.is_within(&self.ancestry)
        };
        waiters.extract_if(.., is_safe).for_each(|waiter| (waiter.release)());
        self.waiters = waiters;
    }

    /// Releases the steps that a hand-over overtook and that the next owner turns out to have.
    pub fn release_inherited(&mut self, ancestry: &[Stamp]) {
        let inherited = self.waiters.extract_if(.., |waiter| waiter.is_within(ancestry));
        inherited.for_each(|waiter| (waiter.release)());
    }

    pub fn holding(&self) -> Holding {
        let is_serving = self.meets(Need::TERM_START);
        let successors = self.lead.iter().flat_map(|lead| &lead.successors);
        Holding {
            stamp: self.stamp,
            saved: self.saved(),
            is_restored: self.is_restored,
            may_have_lost_steps: self.is_restored && self.follows_crash,
            ancestry: is_serving.then(|| self.ancestry.clone()),
            is_settled: is_serving && successors.into_iter().all(|it| it.has.synced > 0),
        }
    }

    /// What the successor lacks, and whether it must be synced there.
    pub fn push_for(&mut self, node: NodeId) -> Option<(Push, bool)> {
        let (partition, stamp, has_volatile) = (self.id, self.stamp, self.table.has_had_volatile);
        let lead = self.lead.as_mut()?;
        let sync_due = lead.due.synced;
        let successor = lead.successor(node)?;
        let sync = successor.has.synced < sync_due;
        if !sync && !successor.is_in_doubt && successor.has.held >= stamp.step {
            return None;
        }
        let boot = successor.boot.unwrap_or_default();
        let (after, changes) = match &successor.backlog {
            Some(backlog) => (successor.after, backlog.clone()),
            None if successor.boot.is_some() => {
                successor.backlog = Some(Vec::new());
                (successor.after, successor.sent) = (stamp, (stamp, 0));
                return Some((
                    Push { update: self.whole(true), after: stamp, boot, has_volatile },
                    sync,
                ));
            }
            // The refusal of this will carry the boot number.
            None => (stamp, Vec::new()),
        };
        successor.sent = (stamp, changes.len());
        Some((
            Push {
                update: Update { partition, stamp, whole: None, changes },
                after,
                boot,
                has_volatile,
            },
            sync,
        ))
    }

    pub fn receive(&mut self, push: &Push, boot: u64) -> Receipt {
        let Push { update, after, .. } = push;
        let is_in_term = !self.is_restored && self.stamp.term == update.stamp.term;
        let is_known = is_in_term && self.stamp >= update.stamp;
        let fits = match update.whole {
            Some(_) => push.boot == boot && self.stamp <= update.stamp,
            // A restored copy has vouched for nothing in a later term, so that can begin from it.
            None if self.is_restored => {
                self.stamp == *after && after.term < update.stamp.term && !push.has_volatile
            }
            None => self.stamp == *after || (is_in_term && self.stamp > *after),
        };
        if fits && !is_known {
            self.apply(update);
            self.is_restored = false;
        }
        Receipt { partition: self.id, stamp: update.stamp, is_held: fits || is_known }
    }

    pub fn note_receipt(&mut self, node: NodeId, boot: u64, receipt: Receipt, synced: bool) {
        if let Some(lead) = self.lead.as_mut().filter(|_| receipt.stamp.term == self.stamp.term) {
            lead.note(node, boot, receipt, synced);
            self.release_waiters();
        }
    }

    pub fn save_whole(&mut self) {
        if let Some(disk) = &mut self.disk {
            disk.backlog = None;
        }
    }

    /// How many of this term's steps are not on disk yet.
    pub fn unsaved_steps(&self) -> u64 {
        let saved = self.saved();
        if saved.term == self.stamp.term { self.stamp.step - saved.step } else { self.stamp.step }
    }

    pub fn take_unsaved(&mut self) -> Option<Update> {
        let disk = self.disk.as_mut()?;
        if mem::replace(&mut disk.handed, self.stamp) == self.stamp && disk.backlog.is_some() {
            return None;
        }
        let Some(backlog) = &mut disk.backlog else {
            disk.backlog = Some(Vec::new());
            return Some(self.whole(false));
        };
        // The buffer stays, so that steps allocate nothing.
        let changes = backlog.clone();
        backlog.clear();
        backlog.shrink_to(2 * MIN_FLOW_BACKLOG_BYTES);
        Some(Update { partition: self.id, stamp: self.stamp, whole: None, changes })
    }

    pub fn note_saved(&mut self, stamp: Stamp) {
        if let Some(disk) = &mut self.disk {
            disk.saved = stamp;
        }
        self.release_waiters();
    }
}

impl Waiter {
    fn is_within(&self, ancestry: &[Stamp]) -> bool {
        ancestry.iter().any(|last| last.term == self.term && last.step >= self.need.held)
    }
}
