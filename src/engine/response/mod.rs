//! Everything between the choice of a stub and the reply.

mod cycle;

use serde_json::Value;

use self::cycle::Cycle;
use crate::model::{Problem, Protocol, Settings};

/// The source of every random choice on one connection. Seed it with [`rand::SeedableRng`]; a seed
/// gives the same draws on every platform.
pub type Draws = rand::rngs::Xoshiro256PlusPlus;

/// What an imposter's own fields say about all of its responses.
pub struct ResponseRules {
    miss: Response,
}

impl ResponseRules {
    pub fn compile(_imposter_fields: &Value, _: Protocol, _: &Settings) -> Result<Self, Problem> {
        Ok(Self { miss: Response {} })
    }

    /// What answers when no stub matches.
    pub fn miss(&self) -> &Response {
        &self.miss
    }
}

pub struct Response {}

impl Response {
    /// The `responsePreview` of a debug report.
    pub fn preview(&self) -> Value {
        Value::Null
    }
}

/// The responses of one stub.
pub struct Responses {
    responses: Box<[Response]>,
    cycle: Cycle,
    warnings: Vec<String>,
}

impl Responses {
    pub fn compile(stub: &Value, _: &ResponseRules) -> Result<Self, Problem> {
        let written = stub["responses"].as_array().filter(|responses| !responses.is_empty());
        let written = written.ok_or_else(|| {
            Problem::bad_data("'responses' must be a non-empty array").with_source(stub)
        })?;
        let responses = written.iter().map(|_| Response {}).collect();
        Ok(Self { responses, cycle: Cycle::compile(stub, written)?, warnings: Vec::new() })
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
        &self.responses[index]
    }

    /// One message for each key that was accepted but has no effect.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
