//! The stub that a proxy records.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Proxy, Timing, latencies};
use crate::engine::response::{ResponseRules, Responses};
use crate::limits::{MAX_RECORDED_JSON_DEPTH, MAX_RECORDING_BYTES};
use crate::model::Problem;
use crate::model::config::NewStub;
use crate::model::json::depth;

impl Proxy {
    /// `fields` are the answer after the proxy's own behaviors. An error says why every node could
    /// not serve the stub, which must then stay out of the log.
    pub fn recording(
        &self,
        predicates: Vec<Value>,
        fields: &Value,
        took: Duration,
        rules: &ResponseRules,
    ) -> Result<NewStub, Problem> {
        let mut is = fields.as_object().cloned().unwrap_or_default();
        let ms = took.as_millis() as u64;
        // It marks the response as recorded, so a behavior that drops it does not get its way.
        is.insert("_proxyResponseTime".into(), ms.into());
        let wait = (self.timing == Timing::AsMeasured && ms > 0).then(|| json!({ "wait": ms }));
        let decorate = self.decorator.as_ref().map(|source| json!({ "decorate": source }));
        let behaviors: Vec<Value> = wait.into_iter().chain(decorate).collect();

        let mut response = json!({});
        response["is"] = is.into();
        if !behaviors.is_empty() {
            response["behaviors"] = behaviors.into();
        }
        if self.timing == Timing::Distribution {
            latencies::start(&mut response, took);
        }
        let mut stub = Value::from(self.confinement.clone());
        if self.dialect.markers {
            stub["recordedFrom"] = self.address.as_str().into();
        }
        stub["predicates"] = predicates.into();
        // Last, where more can be added without parsing the rest.
        stub["responses"] = vec![response].into();

        // A body lies four levels down.
        if depth(&stub) > MAX_RECORDED_JSON_DEPTH + 4 {
            return Err(Problem::bad_data(format!(
                "it nests more than {MAX_RECORDED_JSON_DEPTH} levels deep"
            )));
        }
        let recorded = NewStub::new(&stub);
        if recorded.json.len() > MAX_RECORDING_BYTES {
            return Err(Problem::bad_data(format!(
                "it takes more than {} MiB",
                MAX_RECORDING_BYTES >> 20
            )));
        }
        Responses::compile(&stub, rules).map(|_| recorded)
    }
}
