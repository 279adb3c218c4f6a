//! A distribution of durations.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::limits::MAX_TRACKED_TIME;

/// Microseconds, to within 1%. It takes no memory until it has a value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(u64, u64)>", into = "Vec<(u64, u64)>")]
pub struct Times(Option<Box<Histogram<u64>>>);

impl Times {
    #[inline]
    pub fn record(&mut self, time: Duration, count: u64) {
        let time = time.min(MAX_TRACKED_TIME);
        self.record_micros(time.as_secs() * 1_000_000 + u64::from(time.subsec_micros()), count);
    }

    #[inline]
    fn record_micros(&mut self, micros: u64, count: u64) {
        let empty = || Box::new(Histogram::new(2).expect("two digits are a valid precision"));
        self.0
            .get_or_insert_with(empty)
            .record_n(micros, count)
            .expect("the histogram resizes itself");
    }

    pub fn add(&mut self, other: &Self) {
        other.counts().for_each(|(micros, count)| self.record_micros(micros, count));
    }

    /// Each distinct value in microseconds, ascending, with how often it was seen.
    pub fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().flat_map(|histogram| {
            let steps = histogram.iter_recorded();
            steps.map(|step| {
                (histogram.median_equivalent(step.value_iterated_to()), step.count_at_value())
            })
        })
    }

    pub fn count(&self) -> u64 {
        self.0.as_ref().map_or(0, |histogram| histogram.len())
    }

    /// `None` if nothing has been recorded.
    pub fn percentile_ms(&self, percentile: f64) -> Option<f64> {
        let histogram = self.0.as_ref().filter(|histogram| !histogram.is_empty())?;
        Some(
            histogram.median_equivalent(histogram.value_at_percentile(percentile)) as f64 / 1_000.0,
        )
    }
}

impl From<Vec<(u64, u64)>> for Times {
    fn from(counts: Vec<(u64, u64)>) -> Self {
        let mut times = Self::default();
        counts
            .into_iter()
            .for_each(|(micros, count)| times.record(Duration::from_micros(micros), count));
        times
    }
}

impl From<Times> for Vec<(u64, u64)> {
    fn from(times: Times) -> Self {
        times.counts().collect()
    }
}
