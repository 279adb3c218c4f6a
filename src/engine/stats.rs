//! What one imposter has served: kept by each shard, and added up when read.

mod times;

use std::hash::Hash;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use self::times::Times;
use crate::limits::{TRACKED_MISS_BYTES, TRACKED_MISSES};
use crate::model::{HttpResponse, Reply, Request};

/// Any other method counts as the last, so that clients cannot grow the set.
pub const METHODS: [&str; 8] =
    ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "OTHER"];

/// A method's place in [`METHODS`].
#[inline]
pub fn method_number(method: &str) -> u8 {
    METHODS.iter().position(|known| *known == method).unwrap_or(METHODS.len() - 1) as u8
}

/// How a `_rift.script` ended.
#[derive(Clone, Copy, Debug)]
pub enum ScriptResult {
    Pass,
    /// It chose a status, a delay or a reset.
    Fault,
    Error,
    Timeout,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    pub requests: u64,
    /// By stub key.
    pub hits: HashMap<u64, u64>,
    pub misses: u64,
    /// Exact up to `TRACKED_MISSES` distinct paths on a shard, and lower bounds beyond.
    pub missed_paths: HashMap<Box<str>, u64>,
    pub statuses: HashMap<u16, u64>,
    /// The statuses of `_rift.fault` errors.
    pub injected_statuses: HashMap<u16, u64>,
    pub connection_faults: u64,
    /// Turned away by the imposter's `capacity`.
    pub refused: u64,
    /// For requests with no delay: from the shard seeing one to its answer being ready to write.
    pub prompt: Times,
    /// For the others: the delay asked for, what we added to it, and the two together.
    pub asked: Times,
    pub lateness: Times,
    pub delayed: Times,
    /// Sampled, and weighted to stand for every request.
    pub matching: Times,
    pub responding: Times,
    /// By [`ScriptResult`].
    pub scripts: [Times; 4],
}

impl Stats {
    pub fn note_miss(&mut self, request: &Request<'_>) {
        self.misses += 1;
        let Some(http) = request.http() else { return };
        let path = http.split_target().0;
        let path = &path[..path.floor_char_boundary(TRACKED_MISS_BYTES)];
        if let Some(count) = self.missed_paths.get_mut(path) {
            *count += 1;
        } else if self.missed_paths.len() < TRACKED_MISSES {
            self.missed_paths.insert(path.into(), 1);
        } else {
            // Misra and Gries: a frequent path outlasts any number of rare ones.
            self.missed_paths.retain(|_, count| {
                *count -= 1;
                *count > 0
            });
        }
    }

    #[inline]
    pub fn note_answer(&mut self, reply: &Reply, asked: Duration, taken: Duration) {
        match reply {
            Reply::Http(response) => self.note_status(response),
            Reply::Fault(_) => self.connection_faults += 1,
            Reply::Data(_) => {}
        }
        if asked.is_zero() {
            return self.prompt.record(taken, 1);
        }
        self.asked.record(asked, 1);
        self.lateness.record(taken.saturating_sub(asked), 1);
        self.delayed.record(taken, 1);
    }

    #[inline]
    fn note_status(&mut self, response: &HttpResponse) {
        *self.statuses.entry(response.status()).or_default() += 1;
        if response.status() >= 400 && response.headers().get("x-rift-fault").is_some() {
            *self.injected_statuses.entry(response.status()).or_default() += 1;
        }
    }

    pub fn note_script(&mut self, result: ScriptResult, taken: Duration) {
        self.scripts[result as usize].record(taken, 1);
    }

    pub fn add(&mut self, other: &Self) {
        self.add_totals(other);
        add_counts(&mut self.hits, &other.hits);
        add_counts(&mut self.missed_paths, &other.missed_paths);
    }

    /// Adds all but the counts by stub and by path.
    pub fn add_totals(&mut self, other: &Self) {
        self.requests += other.requests;
        self.misses += other.misses;
        self.connection_faults += other.connection_faults;
        self.refused += other.refused;
        add_counts(&mut self.statuses, &other.statuses);
        add_counts(&mut self.injected_statuses, &other.injected_statuses);
        self.prompt.add(&other.prompt);
        self.asked.add(&other.asked);
        self.lateness.add(&other.lateness);
        self.delayed.add(&other.delayed);
        self.matching.add(&other.matching);
        self.responding.add(&other.responding);
        self.scripts.iter_mut().zip(&other.scripts).for_each(|(own, theirs)| own.add(theirs));
    }

    /// Answers with a 5xx status, and broken connections.
    pub fn errors(&self) -> u64 {
        let failed = self.statuses.iter().filter(|(status, _)| **status >= 500);
        self.connection_faults + failed.map(|(_, count)| count).sum::<u64>()
    }

    /// Over all answered requests: the delay asked for, our overhead, and the time delivered.
    pub fn timings(&self) -> [Times; 3] {
        let mut all = [&self.asked, &self.lateness, &self.delayed].map(Times::clone);
        if self.prompt.count() > 0 {
            all[0].record(Duration::ZERO, self.prompt.count());
        }
        all[1..].iter_mut().for_each(|times| times.add(&self.prompt));
        all
    }
}

pub fn add_counts<K: Clone + Eq + Hash>(sums: &mut HashMap<K, u64>, counts: &HashMap<K, u64>) {
    counts.iter().for_each(|(key, count)| *sums.entry(key.clone()).or_default() += count);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Headers, HttpRequest};

    #[test]
    fn merged_shards_keep_the_delay_asked_apart_from_the_overhead() {
        let reply = Reply::Http(HttpResponse::new(200, Headers::default(), ""));
        let mut shards = [Stats::default(), Stats::default()];
        for ms in 0..1_000 {
            let asked = Duration::from_millis(ms);
            shards[ms as usize % 2].note_answer(&reply, asked, asked + Duration::from_micros(200));
        }
        let mut merged: Stats =
            serde_json::from_str(&serde_json::to_string(&shards[0]).unwrap()).unwrap();
        merged.add(&shards[1]);
        let [asked, overhead, delivered] = merged.timings();
        assert_eq!([&asked, &overhead, &delivered].map(Times::count), [1_000; 3]);
        assert!((asked.percentile_ms(99.0).unwrap() / 989.0 - 1.0).abs() < 0.01);
        assert_eq!(
            (asked.percentile_ms(0.1), overhead.percentile_ms(100.0)),
            (Some(0.0), Some(0.2))
        );
    }

    #[test]
    fn a_frequent_unmatched_path_outlasts_any_number_of_rare_ones() {
        let mut stats = Stats::default();
        for number in 0..20_000 {
            let path =
                if number % 10 == 9 { "/frequent".to_owned() } else { format!("/rare/{number}") };
            stats.note_miss(&Request::Http(HttpRequest::new("GET", path)));
        }
        assert!(stats.missed_paths.len() <= TRACKED_MISSES);
        assert!((1_900..=2_000).contains(&stats.missed_paths["/frequent"]));
    }
}
