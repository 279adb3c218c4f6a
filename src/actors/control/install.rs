//! Carrying what the log has applied to those who use it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Shards;
use super::{Control, View};
use crate::storage::raft::Machine;

/// Installs the newest config, skipping any that were overtaken meanwhile.
pub(super) async fn next_view(machine: &Machine, shards: &Shards, last: Option<&View>) -> View {
    let (config, applied) = machine.read(|replica, index| (replica.config.clone(), index));
    let installed = match last {
        Some(last) if last.config.revision == config.revision => last.installed.clone(),
        _ => shards.install(&config).await,
    };
    View { applied, config, installed }
}

impl Control {
    /// Apart from Raft, which therefore never waits for a compile or a busy shard.
    pub(super) async fn install_changes(self, shards: Shards) {
        let mut applied = self.machine.watch_applied();
        while applied.wait_for(|index| *index > self.applied.load(Relaxed)).await.is_ok() {
            let view = Arc::new(next_view(&self.machine, &shards, Some(&self.view())).await);
            self.view.store(view.clone());
            self.applied.store(view.applied, Relaxed);
            self.views.send_replace(view);
        }
    }

    pub(super) async fn follow_roster(self) {
        let mut applied = self.machine.watch_applied();
        loop {
            self.publish_roster();
            if applied.changed().await.is_err() {
                return;
            }
        }
    }

    pub(super) fn publish_roster(&self) {
        let (newest, index) = self.machine.read(|replica, index| (replica.roster.clone(), index));
        self.hear_of_commit(index);
        self.roster.send_if_modified(|roster| {
            !Arc::ptr_eq(&std::mem::replace(roster, newest.clone()), &newest)
        });
    }
}
