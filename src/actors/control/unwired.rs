//! What the control plane needs of the shards, until it is wired to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::config::ConfigState;

#[derive(Default)]
pub struct Installed {
    pub bind_failures: BTreeMap<u16, String>,
}

pub struct Shards;

impl Shards {
    pub async fn install(&self, _: &ConfigState) -> Arc<Installed> {
        Arc::default()
    }
}
