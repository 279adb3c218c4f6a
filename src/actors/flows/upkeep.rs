//! Ending overdue waits, and freeing keys that expired or whose imposter is gone.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Store, now};
use crate::actors::control::{Control, View};
use crate::cluster::flows::{Home, Kind, Scope};
use crate::limits::{
    FLOW_PARTITIONS, FLOW_UPKEEP_PERIOD, FLOWS_SWEPT_PER_PERIOD, MAX_FLOW_CALLS_PER_OWNER,
};

/// The imposters and stubs that existed at one log index.
#[derive(Default)]
struct Living {
    applied: u64,
    imposters: BTreeSet<Scope>,
    stubs: BTreeSet<u64>,
}

impl Living {
    fn of(view: &View) -> Self {
        let imposters = || view.config.imposters.values();
        Self {
            applied: view.applied,
            imposters: imposters().map(|it| Scope { created: it.created, port: it.port }).collect(),
            stubs: imposters().flat_map(|it| &it.stubs).map(|stub| stub.key).collect(),
        }
    }

    /// Another node may be ahead in the log, so what is newer than anything here counts as alive.
    fn has_outlived(&self, Home { scope, kind, id }: Home) -> bool {
        let is_gone = |key: u64| Some(&key) < self.stubs.last() && !self.stubs.contains(&key);
        (scope != Scope::FLEET && scope.created <= self.applied && !self.imposters.contains(&scope))
            || (kind == Kind::Cursor
                && id.try_into().is_ok_and(|key| is_gone(u64::from_le_bytes(key))))
    }
}

pub(super) async fn run(store: Arc<Store>, control: Control) {
    let keeper = &store.keeper;
    let mut partitions = keeper.partitions().cycle();
    let (mut living, mut unchecked) = (Living::default(), 0);
    loop {
        tokio::time::sleep(FLOW_UPKEEP_PERIOD).await;
        let now = now();
        if store.waiting_room.available_permits() < MAX_FLOW_CALLS_PER_OWNER {
            keeper.drop_overdue_waiters(now);
        }
        if keeper.bytes() == 0 {
            continue;
        }
        let view = control.view();
        if view.applied != living.applied {
            // Twice round, for flows that requests still in flight write just after a deletion.
            (living, unchecked) = (Living::of(&view), 2 * FLOW_PARTITIONS);
        }
        drop(view);
        let mut examined = 0;
        for partition in partitions.by_ref().take(FLOW_PARTITIONS) {
            let is_dead = (unchecked > 0).then_some(|home: Home| living.has_outlived(home));
            unchecked = unchecked.saturating_sub(1);
            let flows = keeper.sweep(partition, now, is_dead);
            examined += flows;
            if examined >= FLOWS_SWEPT_PER_PERIOD {
                break;
            }
            if flows > 0 {
                tokio::task::yield_now().await;
            }
        }
    }
}
