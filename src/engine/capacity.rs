//! How many requests an imposter serves at once, and what it says to the rest.

use serde::Deserialize;
use serde_json::{Value, json};

use super::response::{ResponseRules, Responses};
use crate::limits::MAX_CAPACITY;
use crate::model::Problem;

pub struct Capacity {
    /// Requests in service on one node.
    pub concurrent: usize,
    /// Requests waiting for a place, first come first served.
    pub queue: usize,
    /// Holds the one response that a request gets when the queue is full too.
    pub refusal: Responses,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    concurrent: usize,
    #[serde(default)]
    queue: usize,
    refusal: Option<Value>,
}

impl Capacity {
    pub fn compile(written: &Value, rules: &ResponseRules) -> Result<Self, Problem> {
        let Written { concurrent, queue, refusal } = serde_path_to_error::deserialize(written)
            .map_err(|error| {
                Problem::bad_data(format!("capacity: {error}")).with_source(written)
            })?;
        if concurrent == 0 || concurrent.max(queue) > MAX_CAPACITY {
            let message = format!(
                "capacity: `concurrent` must be at least 1, and it and `queue` at most {MAX_CAPACITY}"
            );
            return Err(Problem::bad_data(message).with_source(written));
        }
        let refusal = refusal
            .unwrap_or_else(|| json!({"is": {"statusCode": 503, "headers": {"Retry-After": "1"}}}));
        let refusal = Responses::compile(&json!({"responses": [refusal]}), rules)
            .map_err(|problem| Problem { path: "refusal".into(), ..problem })?;
        Ok(Self { concurrent, queue, refusal })
    }
}
