//! The conditions of `--fail-if`.

use serde_json::Value;

/// Words that stand for a comparison.
const SHORTHANDS: [(&str, &str); 3] =
    [("saturated", "busy>90"), ("late", "overhead.p99>5"), ("missed", "misses>0")];
const COUNTS: [&str; 4] = ["requests", "misses", "errors", "refused"];
const PERCENTILES: [&str; 5] = ["p50", "p90", "p99", "p99.9", "max"];

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    written: String,
    figure: Figure,
    is_above: bool,
    limit: f64,
}

#[derive(Clone, Debug, PartialEq)]
enum Figure {
    Count(&'static str),
    Busy,
    Overhead(&'static str),
}

impl Condition {
    pub fn parse(written: &str) -> Result<Self, String> {
        let text = SHORTHANDS
            .iter()
            .find(|(word, _)| *word == written)
            .map_or(written, |(_, meaning)| meaning);
        let parse = || {
            let (name, limit) = text.split_once(['>', '<'])?;
            let among = |names: &[&'static str], name: &str| {
                names.iter().copied().find(|known| *known == name)
            };
            let (figure, unit) = match name.trim().split_once('.') {
                Some(("overhead", percentile)) => {
                    (Figure::Overhead(among(&PERCENTILES, percentile)?), "ms")
                }
                _ if name.trim() == "busy" => (Figure::Busy, "%"),
                _ => (Figure::Count(among(&COUNTS, name.trim())?), ""),
            };
            let limit = limit
                .trim()
                .trim_end_matches(unit)
                .parse()
                .ok()
                .filter(|limit: &f64| limit.is_finite())?;
            Some(Self { written: written.to_owned(), figure, is_above: text.contains('>'), limit })
        };
        parse().ok_or_else(|| {
            format!(
                "write saturated, late or missed, or a comparison such as 'overhead.p99>2' of busy, {} or overhead.{{{}}}",
                COUNTS.join(", "),
                PERCENTILES.join(",")
            )
        })
    }

    /// What was found, if the condition holds of these statistics.
    pub fn breach(&self, stats: &Value) -> Option<String> {
        let (value, found) = match self.figure {
            Figure::Count(name) => {
                // A request that no route claimed has missed too.
                let unrouted = stats["unrouted"].as_f64().filter(|_| name == "misses");
                let count = stats[name].as_f64()? + unrouted.unwrap_or(0.0);
                (count, format!("{name} is {count}"))
            }
            Figure::Busy => {
                let peaks = stats["shards"]
                    .as_array()?
                    .iter()
                    .filter_map(|shard| shard["busyPercent"]["peak"].as_f64());
                let peak = peaks.fold(0.0, f64::max);
                (peak, format!("a shard was {peak}% busy"))
            }
            Figure::Overhead(percentile) => {
                let ms = stats["overheadMs"][percentile].as_f64()?;
                (ms, format!("the overhead's {percentile} is {ms} ms"))
            }
        };
        let holds = if self.is_above { value > self.limit } else { value < self.limit };
        holds.then(|| format!("{}: {found}", self.written))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_condition_holds_only_past_its_limit() {
        let stats = json!({
            "requests": 10, "misses": 0, "unrouted": 2,
            "overheadMs": {"p99": 5.0, "p99.9": 7.5},
            "shards": [{"busyPercent": {"peak": 20.0}}, {"busyPercent": {"peak": 93.5}}],
        });
        let breach = |text| Condition::parse(text).unwrap().breach(&stats);
        assert_eq!(breach("saturated").unwrap(), "saturated: a shard was 93.5% busy");
        assert_eq!(breach("missed").unwrap(), "missed: misses is 2");
        let held = ["late", "busy > 95%", "overhead.p99.9>7ms", "requests<10", "requests<11"]
            .map(|text| breach(text).is_some());
        assert_eq!(held, [false, false, true, false, true]);
        assert!(
            ["slow", "busy", "overhead.p98>1", "misses>x", "busy>NaN"]
                .iter()
                .all(|text| Condition::parse(text).is_err())
        );
    }
}
