//! Figures that were gathered for one scrape, in the form that prometheus-client prints.

use std::collections::BTreeMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::engine::stats::Times;

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
enum Figure {
    Count(u64),
    Level(f64),
    /// The sum, and the count up to each bound and above the one before.
    Histogram(f64, Vec<(f64, u64)>),
}

#[derive(Debug)]
struct Family {
    kind: MetricType,
    help: &'static str,
    series: BTreeMap<Labels, Figure>,
}

/// Figures under the same name and labels add up, so shards can be put in one after another.
#[derive(Debug, Default)]
pub(super) struct Page(BTreeMap<&'static str, Family>);

/// A name and its help text.
pub(super) type Metric = (&'static str, &'static str);
pub(super) type LabelRefs<'a> = &'a [(&'static str, &'a dyn fmt::Display)];

impl Page {
    fn figure(
        &mut self,
        (name, help): Metric,
        kind: MetricType,
        labels: LabelRefs<'_>,
        zero: Figure,
    ) -> &mut Figure {
        let family = self.0.entry(name).or_insert(Family { kind, help, series: BTreeMap::new() });
        family
            .series
            .entry(labels.iter().map(|(name, value)| (*name, value.to_string())).collect())
            .or_insert(zero)
    }

    pub fn count(&mut self, metric: Metric, labels: LabelRefs<'_>, count: u64) {
        if let Figure::Count(total) =
            self.figure(metric, MetricType::Counter, labels, Figure::Count(0))
        {
            *total += count;
        }
    }

    pub fn level(&mut self, metric: Metric, labels: LabelRefs<'_>, level: f64) {
        *self.figure(metric, MetricType::Gauge, labels, Figure::Level(0.0)) = Figure::Level(level);
    }

    /// A counter that is not a whole number.
    pub fn seconds(&mut self, metric: Metric, labels: LabelRefs<'_>, seconds: f64) {
        *self.figure(metric, MetricType::Counter, labels, Figure::Level(0.0)) =
            Figure::Level(seconds);
    }

    /// `values` are measurements, in the unit of `bounds`, with how often each was seen.
    pub fn histogram(
        &mut self,
        metric: Metric,
        labels: LabelRefs<'_>,
        bounds: &[f64],
        values: impl Iterator<Item = (f64, u64)>,
        sum: f64,
    ) {
        let empty = bounds.iter().chain(&[f64::INFINITY]).map(|&bound| (bound, 0)).collect();
        if let Figure::Histogram(total, buckets) =
            self.figure(metric, MetricType::Histogram, labels, Figure::Histogram(0.0, empty))
        {
            *total += sum;
            values.for_each(|(value, count)| {
                buckets[bounds.partition_point(|&bound| bound < value)].1 += count
            });
        }
    }

    /// Nothing is shown until there is a value. `micros_per_unit` is the unit of `bounds`.
    pub fn times(
        &mut self,
        metric: Metric,
        labels: LabelRefs<'_>,
        (bounds, micros_per_unit): (&[f64], f64),
        times: &Times,
    ) {
        let values =
            || times.counts().map(|(micros, count)| (micros as f64 / micros_per_unit, count));
        if times.count() > 0 {
            self.histogram(
                metric,
                labels,
                bounds,
                values(),
                values().map(|(value, count)| value * count as f64).sum(),
            );
        }
    }

    pub fn into_text(self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).expect("writing to a string cannot fail");
        text
    }
}

impl Collector for Page {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for (name, Family { kind, help, series }) in &self.0 {
            // The encoder adds this ending to a counter itself.
            let name = name
                .strip_suffix("_total")
                .filter(|_| matches!(kind, MetricType::Counter))
                .unwrap_or(name);
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            for (labels, figure) in series {
                let mut line = family.encode_family(labels)?;
                match figure {
                    Figure::Count(count) => {
                        line.encode_counter::<NoLabelSet, _, u64>(count, None)?
                    }
                    Figure::Level(level) => line.encode_gauge(level)?,
                    Figure::Histogram(sum, buckets) => {
                        let count = buckets.iter().map(|(_, count)| count).sum();
                        line.encode_histogram::<NoLabelSet>(*sum, count, buckets, None)?;
                    }
                }
            }
        }
        Ok(())
    }
}
