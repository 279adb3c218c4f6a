//! `addWaitDistribution`: a recorded stub keeps one response for each status, drawn as often as it
//! was seen and after a wait that follows the times it took.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::members;
use crate::model::json::as_number;

/// The key under which a response counts its calls by their time in milliseconds.
const COUNTS: &str = "_latencies";

/// Times are counted in steps of this ratio, which keeps a thousandfold range in 350 entries.
const STEP: f64 = 1.02;

/// The points of the `wait`, in thousandths of the calls.
const MARKS: [(&str, u64); 10] = [
    ("min", 0),
    ("p10", 100),
    ("p25", 250),
    ("p50", 500),
    ("p75", 750),
    ("p90", 900),
    ("p95", 950),
    ("p99", 990),
    ("p99.9", 999),
    ("max", 1_000),
];

/// Makes a recorded response the first sample of its distribution.
pub(super) fn start(response: &mut Value, took: Duration) {
    let steps = (took.as_micros().max(1) as f64).log(STEP).round();
    let ms = STEP.powf(steps).round() / 1e3;
    describe(response, vec![(ms, 1)]);
}

/// Adds what a `proxyAlways` recorded to the responses of its stub.
pub(super) fn append(responses: &mut Vec<Value>, recorded: Vec<Value>) {
    // By the position of their response, so that a batch rewrites each once.
    let mut samples: Vec<Vec<(f64, u64)>> = Vec::new();
    for new in recorded {
        let is_its_kind = |old: &Value| {
            old[COUNTS].is_object() && old["is"]["statusCode"] == new["is"]["statusCode"]
        };
        match new.get(COUNTS).and_then(|_| responses.iter().position(is_its_kind)) {
            Some(position) => {
                samples.resize(responses.len(), Vec::new());
                samples[position].extend(counts_of(&new));
            }
            None => responses.push(new),
        }
    }
    for (response, mut counts) in responses.iter_mut().zip(samples).filter(|(_, it)| !it.is_empty())
    {
        counts.extend(counts_of(response));
        describe(response, counts);
    }
    // A stub with weights on only some responses could not be served.
    if responses.iter().any(|response| !response["weight"].is_null()) {
        for response in responses
            .iter_mut()
            .filter(|it| it["weight"].is_null())
            .filter_map(Value::as_object_mut)
        {
            let turns = response.shift_remove("repeat").filter(|it| !it.is_null());
            response.insert("weight".into(), turns.unwrap_or_else(|| 1.into()));
        }
    }
}

fn counts_of(response: &Value) -> impl Iterator<Item = (f64, u64)> {
    members(&response[COUNTS]).filter_map(|(ms, count)| {
        let ms = as_number(&ms.as_str().into()).filter(|ms| *ms >= 0.0)?;
        Some((ms, u32::try_from(count.as_u64()?).unwrap_or(u32::MAX).into()))
    })
}

/// Writes the counts, their sum as the weight, and their percentiles as the first wait.
fn describe(response: &mut Value, mut counts: Vec<(f64, u64)>) {
    counts.sort_by(|one, other| one.0.total_cmp(&other.0));
    let steps = counts.chunk_by(|one, other| one.0 == other.0);
    let counts: Vec<(f64, u64)> =
        steps.map(|step| (step[0].0, step.iter().map(|it| it.1).sum())).collect();
    let total: u64 = counts.iter().map(|(_, count)| count).sum();
    let time_at = |thousandths: u64| {
        let (rank, mut seen) = ((total * thousandths).div_ceil(1_000), 0);
        let reaches = |(_, count): &&(f64, u64)| {
            seen += count;
            seen >= rank
        };
        counts.iter().find(reaches).map_or(0.0, |(ms, _)| *ms)
    };
    let wait: Map<_, _> =
        MARKS.iter().map(|&(name, at)| (name.to_owned(), time_at(at).into())).collect();

    let mut behaviors = response["behaviors"].as_array().cloned().unwrap_or_default();
    match behaviors.iter_mut().find_map(|behavior| behavior.get_mut("wait")) {
        Some(earlier) => *earlier = wait.into(),
        None => behaviors.insert(0, json!({ "wait": wait })),
    }
    response["behaviors"] = behaviors.into();
    response["weight"] = total.into();
    response[COUNTS] =
        counts.iter().map(|(ms, count)| (ms.to_string(), Value::from(*count))).collect();
    response.as_object_mut().map(|response| response.shift_remove("repeat"));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(status: u16, ms: u64) -> Value {
        let mut response = json!({ "is": { "statusCode": status } });
        start(&mut response, Duration::from_millis(ms));
        response
    }

    #[test]
    fn each_status_keeps_its_share_and_its_percentiles_however_the_calls_are_batched() {
        let calls = || (1..=1_000).map(|ms| sample(200, ms)).chain((0..10).map(|_| sample(503, 2)));
        let (mut at_once, mut in_batches) = (Vec::new(), Vec::new());
        append(&mut at_once, calls().collect());
        calls()
            .collect::<Vec<_>>()
            .chunks(97)
            .for_each(|batch| append(&mut in_batches, batch.to_vec()));
        assert_eq!(at_once, in_batches);

        assert_eq!(at_once.iter().map(|it| &it["weight"]).collect::<Vec<_>>(), [1_000, 10]);
        for (name, ms) in [("min", 1.0), ("p50", 500.0), ("p99", 990.0), ("max", 1_000.0)] {
            let recorded = at_once[0]["behaviors"][0]["wait"][name].as_f64().unwrap();
            assert!((recorded / ms - 1.0).abs() < 0.011, "{name} is {recorded}");
        }
    }

    #[test]
    fn responses_that_meet_weighted_ones_get_weights() {
        let mut responses = vec![json!({ "is": {}, "repeat": 3 })];
        append(&mut responses, vec![sample(200, 5), json!({ "is": {} })]);
        assert_eq!(responses[0], json!({ "is": {}, "weight": 3 }));
        assert_eq!(responses[2], json!({ "is": {}, "weight": 1 }));
    }
}
