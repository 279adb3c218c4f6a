//! Comparing the first server of a run with the first server of a saved one.

use super::Report;
use super::table::{markdown, ratio};
use crate::Result;
use crate::stats::{Ratio, Side};

pub struct Comparison {
    pub table: String,
    pub regressed: bool,
}

/// A regression is a cost whose whole confidence interval is more than `tolerance_percent` higher.
pub fn compare(now: &Report, before: &Report, tolerance_percent: f64) -> Result<Comparison> {
    if now.conditions != before.conditions {
        let (now, before) = (&now.conditions, &before.conditions);
        return Err(format!("the baseline ran with {before}, this run with {now}").into());
    }
    // The same peer in both runs measures how the machine has drifted between them.
    let (peer, old_peer) = (&now.servers[now.reference], &before.servers[before.reference]);
    let same_peer = peer.name == old_peer.name && peer.version == old_peer.version;
    let mut lines =
        vec![["Workload", "Cost against baseline", "Basis", "Verdict"].map(String::from).to_vec()];
    let mut regressed = false;
    for row in &now.rows {
        let Some(old) = before.rows.iter().find(|old| old.name == row.name) else { continue };
        let (new, old) = (&row.cells[0], &old.cells[0]);
        if old.rounds.is_empty() {
            continue;
        }
        if new.rounds.is_empty() {
            regressed = true;
            lines.push([&row.name, "", "", "NO LONGER RUNS"].map(String::from).to_vec());
            continue;
        }
        let (change, basis) = if same_peer && new.advantage.is_some() && old.advantage.is_some() {
            (Ratio::unpaired(&old.ratios, &new.ratios), format!("relative to {}", peer.name))
        } else {
            (Ratio::unpaired(&new.costs(), &old.costs()), "absolute".to_owned())
        };
        let side = change.against(1.0 + tolerance_percent / 100.0);
        regressed |= side == Side::Beyond;
        let verdict = match side {
            Side::Within => "no regression",
            Side::Unclear => "within the noise",
            Side::Beyond => "REGRESSION",
        };
        lines.push(vec![row.name.clone(), ratio(change), basis, verdict.into()]);
    }
    if lines.len() == 1 {
        return Err("the baseline has none of this run's workloads".into());
    }
    Ok(Comparison { table: markdown(&lines), regressed })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::tests::report;

    fn regressed(ours: &[f64], theirs: &[f64]) -> bool {
        let before = report(&[("a", &[10.0, 10.1, 9.9], &[20.0, 20.0, 20.0])]);
        compare(&report(&[("a", ours, theirs)]), &before, 5.0).unwrap().regressed
    }

    #[test]
    fn a_clear_slowdown_or_a_lost_workload_is_a_regression() {
        assert!(regressed(&[12.0, 12.1, 11.9], &[20.0, 20.0, 20.0]));
        assert!(regressed(&[12.0, 12.1, 11.9], &[]));
        assert!(regressed(&[], &[20.0, 20.0, 20.0]));
    }

    #[test]
    fn noise_a_slower_machine_or_a_gain_is_not() {
        assert!(!regressed(&[9.0, 15.0, 11.0], &[20.0, 20.0, 20.0]));
        assert!(!regressed(&[12.0, 12.1, 11.9], &[24.0, 24.0, 24.0]));
        assert!(!regressed(&[5.0, 5.0, 5.1], &[20.0, 20.0, 20.0]));
    }

    #[test]
    fn runs_with_nothing_in_common_are_refused() {
        assert!(
            compare(&report(&[("a", &[1.0], &[])]), &report(&[("b", &[1.0], &[])]), 5.0).is_err()
        );
    }
}
