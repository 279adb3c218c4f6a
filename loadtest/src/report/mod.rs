//! The results of a run: the JSON document, and the ratios worked out from its rounds.

pub mod baseline;
pub mod chart;
pub mod table;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::stats::{Ratio, geometric_mean, median};
use crate::{Result, read_json};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Report {
    format: u32,
    pub command: String,
    pub machine: String,
    /// Settings that change costs; a baseline counts only if they are the same.
    pub conditions: String,
    /// The first is the one under test.
    pub servers: Vec<Entrant>,
    /// The index of the server that the others are compared with.
    pub reference: usize,
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub struct Entrant {
    pub name: String,
    pub version: String,
    pub overall: Option<Overall>,
}

/// The geometric mean of a server's advantage over the kinds of work that it and the reference ran.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Overall {
    pub advantage: Ratio,
    pub kinds: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub about: String,
    pub kind: Option<String>,
    /// Of each round's cost.
    pub unit: String,
    /// One for each server.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cell {
    /// With no rounds and no failure, the server cannot run the workload.
    pub rounds: Vec<Round>,
    pub failure: Option<String>,
    /// The reference's cost over this one, round by round.
    pub ratios: Vec<f64>,
    pub advantage: Option<Ratio>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Round {
    /// Lower is better.
    pub cost: f64,
    pub load: Option<Load>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Load {
    pub requests: u64,
    pub per_second: f64,
    pub offered_per_second: Option<f64>,
    pub generator_cpu_us: f64,
    pub memory_mib: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub p999_ms: f64,
    pub max_ms: f64,
}

impl From<f64> for Round {
    fn from(cost: f64) -> Self {
        Self { cost, load: None }
    }
}

impl Cell {
    /// A failure voids the earlier rounds: the speed of a server that answers wrongly means nothing.
    pub fn record(&mut self, round: Result<Round>) {
        match round {
            Ok(round) if self.failure.is_none() => self.rounds.push(round),
            Ok(_) => {}
            Err(error) => *self = Self { failure: Some(error.to_string()), ..Self::default() },
        }
    }

    pub fn costs(&self) -> Vec<f64> {
        self.rounds.iter().map(|round| round.cost).collect()
    }

    pub fn median_load(&self, figure: fn(&Load) -> f64) -> Option<f64> {
        median(self.rounds.iter().filter_map(|round| round.load.as_ref()).map(figure))
    }
}

impl Row {
    pub fn new(name: &str, about: &str, unit: &str, servers: usize) -> Self {
        let cells = vec![Cell::default(); servers];
        Self { name: name.into(), about: about.into(), kind: None, unit: unit.into(), cells }
    }

    fn compare_with(&mut self, reference: usize) {
        let theirs = self.cells[reference].costs();
        for (_, cell) in self.cells.iter_mut().enumerate().filter(|(index, _)| *index != reference)
        {
            let ratios: Vec<_> = theirs.iter().zip(cell.costs()).map(|(a, b)| a / b).collect();
            if !ratios.is_empty() && ratios.iter().all(|ratio| ratio.is_normal() && *ratio > 0.0) {
                cell.advantage = Some(Ratio::paired(&ratios));
                cell.ratios = ratios;
            }
        }
    }
}

impl Report {
    /// `servers` are names and versions.
    pub fn new(
        servers: Vec<(String, String)>,
        reference: usize,
        conditions: String,
        mut rows: Vec<Row>,
    ) -> Self {
        rows.iter_mut().for_each(|row| row.compare_with(reference));
        let entrant =
            |(index, (name, version))| Entrant { name, version, overall: overall(&rows, index) };
        let servers = servers.into_iter().enumerate().map(entrant).collect();
        let arguments: Vec<_> = std::env::args_os().skip(1).map(without_folders).collect();
        let command = format!("loadtest {}", arguments.join(" "));
        Self { format: FORMAT, command, machine: machine(), conditions, servers, reference, rows }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let report: Self = read_json(path)?;
        let count = report.servers.len();
        if report.format != FORMAT {
            let found = report.format;
            return Err(format!("{} has format {found}, not {FORMAT}", path.display()).into());
        }
        if report.reference >= count || report.rows.iter().any(|row| row.cells.len() != count) {
            return Err(format!("{}: the rows do not match the servers", path.display()).into());
        }
        Ok(report)
    }

    pub fn subject_failed(&self) -> bool {
        self.rows.iter().any(|row| row.cells[0].failure.is_some())
    }
}

fn overall(rows: &[Row], server: usize) -> Option<Overall> {
    let mut kinds: BTreeMap<&str, Vec<&[f64]>> = BTreeMap::new();
    for row in rows.iter().filter(|row| row.cells[server].advantage.is_some()) {
        if let Some(kind) = &row.kind {
            kinds.entry(kind).or_default().push(&row.cells[server].ratios);
        }
    }
    let rounds = kinds.values().flatten().map(|ratios| ratios.len()).min()?;
    let mean_of_round = |round: usize| {
        let of_kind = |rows: &Vec<&[f64]>| {
            geometric_mean(&rows.iter().map(|ratios| ratios[round]).collect::<Vec<_>>())
        };
        geometric_mean(&kinds.values().map(of_kind).collect::<Vec<_>>())
    };
    let means: Vec<_> = (0..rounds).map(mean_of_round).collect();
    Some(Overall { advantage: Ratio::paired(&means), kinds: kinds.len() })
}

/// Reports get published, and where a file lay on one machine helps no reader.
fn without_folders(argument: OsString) -> String {
    let path = Path::new(&argument);
    path.file_name().filter(|_| path.is_absolute()).unwrap_or(&argument).display().to_string()
}

fn machine() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let cpus = read("/proc/cpuinfo");
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
    let cores = cpus.lines().filter(|line| line.starts_with("processor")).count();
    format!("{model}, {cores} cores, Linux {}", read("/proc/sys/kernel/osrelease").trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is a name, which is also its kind, then our costs and the reference's.
    pub fn report(rows: &[(&str, &[f64], &[f64])]) -> Report {
        let rows = rows.iter().map(|(name, ours, theirs)| {
            let mut row = Row { kind: Some(name.to_string()), ..Row::new(name, name, "µs", 2) };
            for (cell, costs) in row.cells.iter_mut().zip([ours, theirs]) {
                costs.iter().for_each(|cost| cell.record(Ok((*cost).into())));
            }
            row
        });
        let servers = ["ours", "theirs"].map(|name| (name.to_owned(), "1".to_owned()));
        Report::new(servers.into(), 1, String::new(), rows.collect())
    }

    #[test]
    fn pairing_cancels_drift_between_rounds() {
        let report = report(&[("a", &[10.0, 20.0, 15.0], &[20.0, 40.0, 30.0])]);
        let (low, high) = report.rows[0].cells[0].advantage.unwrap().interval.unwrap();
        assert!(low > 1.999 && high < 2.001);
    }

    #[test]
    fn each_kind_counts_once_and_only_if_both_ran_it() {
        let rows: [(_, &[_], &[_]); 4] = [
            ("a", &[1.0], &[1.0]),
            ("a", &[1.0], &[4.0]),
            ("b", &[1.0], &[8.0]),
            ("c", &[1.0], &[]),
        ];
        let overall = report(&rows).servers[0].overall.unwrap();
        assert_eq!(overall.kinds, 2);
        assert!((overall.advantage.value - 4.0).abs() < 1e-9);
    }

    #[test]
    fn a_failure_voids_every_round() {
        let mut cell = Cell::default();
        for round in [Ok(1.0.into()), Err("wrong".into()), Ok(1.0.into())] {
            cell.record(round);
        }
        assert_eq!((cell.costs(), cell.failure.as_deref()), (vec![], Some("wrong")));
    }
}
