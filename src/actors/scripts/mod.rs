//! Runs scripts on the shards, and gives them files, timers and sockets.

pub mod config;

use super::shard::{Call, Services};
use crate::engine::Catalog;
use crate::model::Problem;
use crate::script::Script;

#[derive(Clone)]
pub struct ScriptHomes;

pub struct ShardScripts;

impl ShardScripts {
    pub fn new(_: &Services, _: usize) -> Self {
        Self
    }

    pub fn retain(&self, _: &Catalog) {}
}

pub async fn test(_: &Call, _: &Script) -> Result<bool, Problem> {
    Err(Problem::bad_data("scripts are not supported"))
}

pub async fn ends_request(_: &Call, _: &Script) -> bool {
    true
}
