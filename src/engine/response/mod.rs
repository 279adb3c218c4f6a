//! Everything between the choice of a stub and the reply.

mod answer;
mod behaviors;
mod compile;
mod conditional;
mod cycle;
mod delivery;
mod draft;
mod expression;
mod failure;
mod fault;
mod fill;
mod filler;
mod form;
mod generate;
mod preview;
mod raw_body;
mod route_pattern;
mod rules;
mod selector;
mod state_ops;
mod stream;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod wait;
mod written;

use std::sync::Arc;

use serde_json::Value;

pub use self::answer::{Is, Response, Source};
pub use self::behaviors::{Stage, Transform};
use self::compile::Surroundings;
use self::cycle::Cycle;
pub use self::failure::Failure;
pub use self::filler::{Scene, TableShelf};
pub use self::preview::preview;
use self::route_pattern::RoutePattern;
pub use self::rules::ResponseRules;
pub use self::state_ops::StateOp;
pub use self::table::{Table, TableFault, TableSource};
pub use self::tokens::holds_tokens;
pub use self::wait::milliseconds;
use self::written::Written;
use crate::limits::MAX_GENERATED_BYTES;
use crate::model::Problem;

/// The source of every random choice on one connection. Seed it with [`rand::SeedableRng`]; a seed
/// gives the same draws on every platform.
pub type Draws = rand::rngs::Xoshiro256PlusPlus;

/// The responses of one stub.
pub struct Responses {
    responses: Arc<[Response]>,
    /// What a proxy has added since, in the batches that it came in, each after its first index.
    recorded: Vec<(usize, Arc<[Response]>)>,
    cycle: Cycle,
    warnings: Vec<String>,
}

impl Responses {
    pub fn compile(stub: &Value, rules: &ResponseRules) -> Result<Self, Problem> {
        let written = stub["responses"].as_array().filter(|responses| !responses.is_empty());
        let written = written.ok_or_else(|| {
            Problem::bad_data("'responses' must be a non-empty array").with_source(stub)
        })?;
        let route = Written::root(stub).get("routePattern").map(|pattern| pattern.text());
        let route = route.transpose()?.map(|pattern| Arc::new(RoutePattern::new(pattern)));
        let around = Surroundings { stub, rules, route, allowance: MAX_GENERATED_BYTES.into() };
        let (mut responses, mut warnings) = (Vec::with_capacity(written.len()), Vec::new());
        for (index, response) in written.iter().enumerate() {
            let mut noted = Vec::new();
            responses.push(Response::compile(response, &around, &mut noted).map_err(
                |problem| problem.with_source(response).within(format_args!("responses[{index}]")),
            )?);
            warnings.extend(noted.iter().map(|warning| format!("responses[{index}]: {warning}")));
        }
        Ok(Self {
            responses: responses.into(),
            recorded: Vec::new(),
            cycle: Cycle::compile(stub, written)?,
            warnings,
        })
    }

    /// The number of positions in a lap, if the stub cycles and so needs a cursor.
    pub fn lap(&self) -> Option<u64> {
        self.cycle.lap()
    }

    /// The index of the response for the cursor's `position`, which may be beyond the first lap.
    #[inline]
    pub fn pick(&self, position: u64, draws: &mut Draws) -> usize {
        self.cycle.pick(position, draws)
    }

    #[inline]
    pub fn get(&self, index: usize) -> &Response {
        self.responses.get(index).unwrap_or_else(|| {
            let (first, batch) =
                &self.recorded[self.recorded.partition_point(|it| it.0 <= index) - 1];
            &batch[index - first]
        })
    }

    /// These and then `more`, which were just compiled, unless it takes compiling them together.
    pub fn followed_by(&self, more: Self) -> Option<Self> {
        let cycle = self.cycle.followed_by(&more.cycle).filter(|_| more.warnings.is_empty())?;
        let count =
            self.recorded.last().map_or(self.responses.len(), |(first, it)| first + it.len());
        let recorded = self.recorded.iter().cloned().chain([(count, more.responses)]).collect();
        Some(Self {
            responses: self.responses.clone(),
            recorded,
            cycle,
            warnings: self.warnings.clone(),
        })
    }

    /// The index of a response that is one of these.
    pub fn index_of(&self, response: &Response) -> Option<usize> {
        let recorded = self.recorded.iter().flat_map(|(_, batch)| batch.iter());
        self.responses.iter().chain(recorded).position(|own| std::ptr::eq(own, response))
    }

    /// One message for each key that was accepted but has no effect.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
