//! Keeps the fleet's counts, journals and statistics whole when members go, or knows that they are
//! not.
//!
//! A member that stops hands its share to an heir ([`hand_over`]). One that starts without having
//! done so, or that sees another vanish from the roster, notes the [`gaps`], and reads are marked
//! partial until the user starts counting afresh.

mod gaps;
mod hand_over;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use self::gaps::{Gaps, PARTS};
pub(super) use self::gaps::{Part, Shortfall};
pub(super) use self::hand_over::Notice;
use super::journal::Target;
use super::{Admin, AdminState};
use crate::cluster::replication::NodeId;
use crate::engine::journal::Journal;
use crate::engine::stats::Stats;
use crate::limits::INHERITANCE_UPKEEP_PERIOD;
use crate::net::peer::unix_ms;

/// What departed members served of one imposter.
#[derive(Default)]
pub(super) struct Estate {
    pub requests: u64,
    pub stats: Option<Box<Stats>>,
    /// Its entries are numbered by their time. Lock it off the control thread, as a removal is slow.
    pub journal: Option<Arc<Mutex<Journal>>>,
}

#[derive(Default)]
pub(super) struct Inheritance {
    pub estates: BTreeMap<Target, Estate>,
    pub gaps: Gaps,
    /// A read that spans a change in this may have seen a share twice, or not at all.
    pub notices_heard: u64,
    /// The roster as last seen. Absent while this node catches up on old changes to it.
    members: Option<BTreeSet<NodeId>>,
    /// Members that have left and handed over, and that this node's roster still lists.
    excused: BTreeSet<NodeId>,
    /// The log indexes, the first excluded, of imposters that this node may have served before it
    /// started, and that its log has not brought back yet.
    forgotten: (u64, u64),
}

fn now_micros() -> u64 {
    (unix_ms() + 1) * 1_000
}

fn targets(admin: &AdminState) -> Vec<Target> {
    admin.control.view().config.imposters.values().map(|it| Target::of(it)).collect()
}

/// This node's inheritance, up to date with its log.
pub(super) fn of(admin: &AdminState) -> MutexGuard<'_, Inheritance> {
    let mut inheritance = admin.inheritance.lock();
    let Inheritance { gaps, members, excused, forgotten: (after, through), .. } = &mut *inheritance;
    if after < through {
        let view = admin.control.view();
        let noted = view.applied.min(*through);
        let imposters = view.config.imposters.values();
        for imposter in imposters.filter(|it| (*after + 1..=noted).contains(&it.created)) {
            for part in PARTS {
                gaps.note_loss(Target::of(imposter), part, now_micros());
            }
        }
        *after = noted;
    }
    if let Some(members) = members {
        let roster = admin.control.roster();
        for gone in members.extract_if(.., |node| !roster.members.contains_key(node)) {
            if !excused.remove(&gone) && gone != admin.control.node_id() {
                gaps.expect(gone, &targets(admin), Instant::now());
            }
        }
        members.extend(roster.members.keys());
    }
    inheritance
}

impl Admin {
    /// Call it on a member before anything else runs. `has_handed_over` is about its last run.
    pub fn follow_departures(&self, has_handed_over: bool) {
        let admin = self.context.clone();
        if !has_handed_over {
            admin.inheritance.lock().forgotten = (0, admin.control.last_log_index());
        }
        self.context.control.spawn(async move {
            admin.control.reconcile().await;
            admin.inheritance.lock().members = Some(BTreeSet::new());
            let mut rosters = admin.control.watch_roster();
            loop {
                keep_up(&admin);
                tokio::time::timeout(INHERITANCE_UPKEEP_PERIOD, rosters.changed()).await.ok();
            }
        });
    }
}

fn keep_up(admin: &AdminState) {
    let (view, mut inheritance) = (admin.control.view(), of(admin));
    let may_exist = |Target { port, created }| {
        created > view.applied
            || view.config.imposters.get(&port).is_some_and(|it| it.created == created)
    };
    inheritance.gaps.give_up_on_overdue(Instant::now(), now_micros());
    inheritance.gaps.retain(may_exist);
    inheritance.estates.retain(|target, _| may_exist(*target));
}

impl Inheritance {
    pub fn journal(&self, target: Target) -> Option<Arc<Mutex<Journal>>> {
        self.estates.get(&target)?.journal.clone()
    }

    pub fn clear(&mut self, target: Target, part: Part) {
        self.gaps.note_clear(target, part);
        match (self.estates.get_mut(&target), part) {
            (Some(estate), Part::Requests) => (estate.requests, estate.journal) = (0, None),
            (Some(estate), Part::Stats) => estate.stats = None,
            (None, _) => {}
        }
    }

    pub fn note_removal(&mut self, target: Target) {
        self.gaps.note_removal(target, now_micros());
    }
}
