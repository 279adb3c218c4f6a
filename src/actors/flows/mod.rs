//! Flow state.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;

use crate::engine::Imposter;
use crate::model::Problem;

#[derive(Clone)]
pub struct Flows;

#[derive(Clone, Copy)]
pub struct Passed {
    pub stub: usize,
    pub position: u64,
}

pub enum Eventually<T> {
    Now(Result<T, Problem>),
    Later(BoxFuture<'static, Result<T, Problem>>),
}

fn unsupported<T>() -> Result<T, Problem> {
    Err(Problem::bad_data("flow state is not supported"))
}

impl Flows {
    pub fn pass_gate(&self, _: &Imposter, _: &str, _: &[usize]) -> Eventually<Option<Passed>> {
        Eventually::Now(unsupported())
    }

    pub fn next_position(&self, _: &Imposter, _: usize) -> Eventually<u64> {
        Eventually::Now(unsupported())
    }

    pub async fn scenarios(
        &self,
        _: &Imposter,
        _: &str,
    ) -> Result<BTreeMap<String, String>, Problem> {
        unsupported()
    }
}
