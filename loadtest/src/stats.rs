//! Ratios with confidence intervals. Noise on a shared machine multiplies costs, so all of it
//! works on logarithms.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    pub value: f64,
    /// Two-sided, 95%. One round gives none.
    pub interval: Option<(f64, f64)>,
}

impl Ratio {
    /// The geometric mean of ratios whose two sides were measured in the same round.
    pub fn paired(ratios: &[f64]) -> Self {
        let logs = Logs::of(ratios);
        Self::around(logs.mean, logs.squared_error, logs.freedom)
    }

    /// `above / below` for samples from separate runs, by Welch's method.
    pub fn unpaired(above: &[f64], below: &[f64]) -> Self {
        let (above, below) = (Logs::of(above), Logs::of(below));
        let squared_error = above.squared_error + below.squared_error;
        let fewest = above.freedom.min(below.freedom);
        let freedom = if fewest == 0 || squared_error == 0.0 {
            fewest
        } else {
            let share = |logs: &Logs| logs.squared_error.powi(2) / logs.freedom as f64;
            fewest.max((squared_error.powi(2) / (share(&above) + share(&below))) as usize)
        };
        Self::around(above.mean - below.mean, squared_error, freedom)
    }

    fn around(mean: f64, squared_error: f64, freedom: usize) -> Self {
        let interval = (freedom > 0).then(|| {
            let margin = student_t(freedom) * squared_error.sqrt();
            ((mean - margin).exp(), (mean + margin).exp())
        });
        Self { value: mean.exp(), interval }
    }

    pub fn against(self, limit: f64) -> Side {
        match self.interval {
            Some((_, high)) if high <= limit => Side::Within,
            Some((low, _)) if low > limit => Side::Beyond,
            _ => Side::Unclear,
        }
    }
}

/// Where a whole confidence interval lies, relative to an upper limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Within,
    Beyond,
    Unclear,
}

struct Logs {
    mean: f64,
    squared_error: f64,
    freedom: usize,
}

impl Logs {
    fn of(values: &[f64]) -> Self {
        let mean = geometric_mean(values).ln();
        let freedom = values.len().saturating_sub(1);
        let squares: f64 = values.iter().map(|value| (value.ln() - mean).powi(2)).sum();
        Self { mean, squared_error: squares / (freedom.max(1) * values.len()) as f64, freedom }
    }
}

/// The 97.5th percentile of Student's t: tabled while the series in `1 / freedom` is poor.
fn student_t(freedom: usize) -> f64 {
    const TABLE: [f64; 9] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];
    let inverse = 1.0 / freedom as f64;
    let series = 1.96 + inverse * (2.372 + inverse * (2.823 + inverse * 2.556));
    TABLE.get(freedom - 1).copied().unwrap_or(series)
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_near(actual: f64, expected: f64) {
        assert!((actual / expected - 1.0).abs() < 1e-3, "{actual} is not {expected}");
    }

    #[test]
    fn the_median_takes_the_middle_or_the_mean_of_two() {
        assert_eq!(median([9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median([9.0, 1.0, 2.0, 4.0]), Some(3.0));
        assert_eq!(median([]), None);
    }

    #[test]
    fn the_series_for_t_agrees_with_the_tables() {
        for (freedom, tabled) in [(10, 2.228), (19, 2.093), (30, 2.042), (120, 1.980)] {
            assert_near(student_t(freedom), tabled);
        }
    }

    #[test]
    fn a_paired_interval_matches_one_worked_on_paper() {
        // Logarithms 1, 2, 3: mean 2, standard error 1/√3, t = 4.303.
        let ratio = Ratio::paired(&[1.0, 2.0, 3.0].map(f64::exp));
        let (low, high) = ratio.interval.unwrap();
        assert_near(ratio.value.ln(), 2.0);
        assert_near(low.ln(), -0.4843);
        assert_near(high.ln(), 4.4843);
    }

    #[test]
    fn an_unpaired_interval_uses_welchs_degrees_of_freedom() {
        // Squared errors 1/3 and 4/3 give 2.94 degrees of freedom, rounded down to 2.
        let ratio = Ratio::unpaired(&[4.0, 5.0, 6.0].map(f64::exp), &[0.0, 2.0, 4.0].map(f64::exp));
        assert_near(ratio.value.ln(), 3.0);
        assert_near(ratio.interval.unwrap().1.ln(), 3.0 + 4.303 * (5.0f64 / 3.0).sqrt());
    }

    #[test]
    fn one_round_decides_nothing() {
        assert_eq!(Ratio::paired(&[9.0]).against(1.02), Side::Unclear);
        assert_eq!(Ratio::unpaired(&[9.0], &[1.0, 1.0]).against(1.02), Side::Unclear);
    }

    #[test]
    fn a_limit_is_decided_only_by_the_whole_interval() {
        let side = |ratios: [f64; 4]| Ratio::paired(&ratios).against(1.02);
        assert_eq!(side([1.0, 1.005, 0.995, 1.002]), Side::Within);
        assert_eq!(side([1.05, 1.055, 1.045, 1.052]), Side::Beyond);
        assert_eq!(side([0.9, 1.1, 0.95, 1.05]), Side::Unclear);
    }
}
