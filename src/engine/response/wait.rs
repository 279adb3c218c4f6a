//! Delays: fixed, uniform, or following the percentiles that a user measured.

use std::time::Duration;

use rand::RngExt;
use serde_json::{Map, Value};

use super::Draws;
use crate::limits::MAX_WAIT;
use crate::model::json::as_number;

#[derive(Debug)]
pub(super) enum Wait {
    Fixed(Duration),
    Uniform { min_ms: f64, max_ms: f64 },
    Curve(Curve),
}

/// A quantile function, drawn as straight lines between points on log-odds and log-time axes. On
/// those axes service latencies lie close to a line, so two percentiles already give a lifelike
/// hump and tail, and every percentile that was asked for is met exactly.
#[derive(Debug)]
pub(super) struct Curve {
    /// At least two, ascending.
    points: Box<[Point]>,
    min_ms: f64,
    max_ms: f64,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    log_odds: f64,
    log_ms: f64,
}

/// `min` and `max` stand at one request in 10,000, or further out if a percentile is that rare.
const EDGE_SHARE: f64 = 1e-4;

/// A time in milliseconds. One that is negative or not a number is no wait.
pub fn milliseconds(ms: f64) -> Duration {
    Duration::from_nanos((ms * 1e6).round() as u64).min(MAX_WAIT)
}

impl Wait {
    /// A number of milliseconds, or an object of `min`, `max` and percentiles.
    pub(super) fn compile(written: &Value) -> Result<Self, String> {
        match written {
            Value::Object(members) => Self::distribution(members),
            other => time_of("a wait", other).map(|ms| Self::Fixed(milliseconds(ms))),
        }
    }

    fn distribution(members: &Map<String, Value>) -> Result<Self, String> {
        let mut marks = Vec::with_capacity(members.len());
        for (key, value) in members {
            let share = share_of(key).ok_or_else(|| {
                format!("unknown key `{key}` in a wait; use min, max or percentiles such as p99.9")
            })?;
            marks.push((share, time_of(key, value)?, key));
        }
        marks.sort_by(|one, other| one.0.total_cmp(&other.0));
        for ((share, ms, key), (next_share, next_ms, next)) in
            marks.iter().zip(marks.iter().skip(1))
        {
            if share == next_share {
                return Err(format!("{key} and {next} are the same percentile; keep one"));
            } else if ms > next_ms {
                return Err(format!("{key} ({ms} ms) must not be above {next} ({next_ms} ms)"));
            }
        }
        let marks: Vec<_> = marks.into_iter().map(|(share, ms, _)| (share, ms)).collect();
        Ok(match marks[..] {
            [] | [(0.0, _)] => return Err("a wait needs max or a percentile such as p50".into()),
            [(1.0, max_ms)] => Self::Uniform { min_ms: 0.0, max_ms },
            [(0.0, min_ms), (1.0, max_ms)] => Self::Uniform { min_ms, max_ms },
            [(_, ms)] => Self::Fixed(milliseconds(ms)),
            _ => Self::Curve(Curve::through(&marks)),
        })
    }

    pub(super) fn draw(&self, draws: &mut Draws) -> Duration {
        match self {
            Self::Fixed(time) => *time,
            Self::Uniform { min_ms, max_ms } => {
                milliseconds(min_ms + (max_ms - min_ms) * draws.random::<f64>())
            }
            Self::Curve(curve) => milliseconds(curve.quantile_ms(draws.random())),
        }
    }
}

impl Curve {
    fn through(marks: &[(f64, f64)]) -> Self {
        let tails =
            marks.iter().map(|(share, _)| share.min(1.0 - share)).filter(|&tail| tail > 0.0);
        let edge = tails.fold(EDGE_SHARE, |edge, tail| edge.min(tail / 10.0));
        let edge_odds = -log_odds(edge);
        let point = |&(share, ms): &(f64, f64)| Point {
            log_odds: log_odds(share).clamp(-edge_odds, edge_odds),
            log_ms: ms.ln_1p(),
        };
        Self {
            points: marks.iter().map(point).collect(),
            min_ms: if marks[0].0 == 0.0 { marks[0].1 } else { 0.0 },
            max_ms: marks[marks.len() - 1].1,
        }
    }

    fn quantile_ms(&self, share: f64) -> f64 {
        let odds = log_odds(share.max(f64::MIN_POSITIVE));
        let inner = &self.points[1..self.points.len() - 1];
        let segment = inner.partition_point(|point| point.log_odds <= odds);
        let (from, to) = (self.points[segment], self.points[segment + 1]);
        let along = (odds - from.log_odds) / (to.log_odds - from.log_odds);
        (from.log_ms + along * (to.log_ms - from.log_ms)).exp_m1().clamp(self.min_ms, self.max_ms)
    }
}

fn log_odds(share: f64) -> f64 {
    (share / (1.0 - share)).ln()
}

/// The share of requests that are no slower than the time under this key.
fn share_of(key: &str) -> Option<f64> {
    let percent = match key.to_ascii_lowercase().as_str() {
        "min" => 0.0,
        "max" => 100.0,
        other => other.strip_prefix('p')?.parse().ok()?,
    };
    (0.0..=100.0).contains(&percent).then_some(percent / 100.0)
}

pub(super) fn time_of(name: &str, written: &Value) -> Result<f64, String> {
    as_number(written)
        .filter(|ms| *ms >= 0.0)
        .ok_or_else(|| format!("{name} must be a number of milliseconds, 0 or more, not {written}"))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use serde_json::json;

    use super::*;

    fn sorted_ms(written: Value) -> Vec<f64> {
        let (wait, mut draws) = (Wait::compile(&written).unwrap(), Draws::seed_from_u64(7));
        let mut times: Vec<_> = (0..200_000).map(|_| wait.draw(&mut draws)).collect();
        times.sort();
        times.iter().map(|time| time.as_secs_f64() * 1e3).collect()
    }

    fn assert_percentile(times: &[f64], percent: f64, asked_ms: f64) {
        let drawn = times[(times.len() as f64 * percent / 100.0) as usize];
        assert!((drawn / asked_ms - 1.0).abs() < 0.02, "p{percent} is {drawn}, not {asked_ms}");
    }

    #[test]
    fn draws_meet_the_percentiles_asked_for_and_stay_within_the_bounds() {
        let times = sorted_ms(json!({ "p99": 200, "p50": 20, "P90": 60, "min": 5, "max": 1000 }));
        for (percent, ms) in [(50.0, 20.0), (90.0, 60.0), (99.0, 200.0)] {
            assert_percentile(&times, percent, ms);
        }
        assert_eq!((times[0], times[times.len() - 1]), (5.0, 1000.0));
    }

    #[test]
    fn without_max_nothing_is_slower_than_the_highest_percentile() {
        let times = sorted_ms(json!({ "p50": 0.25, "p99.9": 0.75 }));
        assert_percentile(&times, 50.0, 0.25);
        assert_eq!(times[times.len() - 1], 0.75);
    }

    #[test]
    fn min_and_max_alone_are_uniform() {
        let times = sorted_ms(json!({ "min": "10", "max": 50 }));
        assert_percentile(&times, 25.0, 20.0);
        assert_percentile(&times, 75.0, 40.0);
    }

    #[test]
    fn a_bad_distribution_is_refused_by_the_name_of_its_key() {
        for (written, named) in [
            (json!({ "p50": 20, "p99": 10 }), "p50 (20 ms) must not be above p99"),
            (json!({ "min": 20, "max": 10 }), "min (20 ms)"),
            (json!({ "p50": 20, "p50.0": 20 }), "p50.0"),
            (json!({ "p999": 20 }), "p999"),
            (json!({ "mean": 20 }), "mean"),
            (json!({ "p50": -1 }), "p50"),
            (json!({ "min": 1 }), "max"),
        ] {
            let message = Wait::compile(&written).unwrap_err();
            assert!(message.contains(named), "{message}");
        }
    }
}
