//! Which of a stub's responses answers: in turn, with `repeat`, or drawn by `weight`.

use rand::RngExt;
use serde_json::Value;

use super::Draws;
use crate::limits::MAX_REPEAT;
use crate::model::Problem;
use crate::model::json::as_number;

#[derive(Debug)]
pub(super) enum Cycle {
    Single,
    /// For each response, the position in the lap at which its turn ends.
    Turns(Vec<u64>),
    /// For each response, the sum of the weights up to and including its own.
    Weights(Vec<f64>),
}

impl Cycle {
    pub(super) fn compile(stub: &Value, responses: &[Value]) -> Result<Self, Problem> {
        let is_weighted = responses.iter().any(|response| !response["weight"].is_null());
        let (mut turns, mut weights) = (Vec::new(), Vec::new());
        for (index, response) in responses.iter().enumerate() {
            let locate = |problem: Problem| problem.within(format_args!("responses[{index}]"));
            let repeat = repeat_of(response).map_err(locate)?;
            if is_weighted {
                let weight = weight_of(response, repeat)
                    .map_err(|message| locate(Problem::bad_data(message).with_source(stub)))?;
                weights.push(weights.last().unwrap_or(&0.0) + weight);
            } else if responses.len() > 1 {
                turns.push(turns.last().map_or(repeat, |end: &u64| end.saturating_add(repeat)));
            }
        }
        match weights.last() {
            Some(total) if total.is_normal() => Ok(Self::Weights(weights)),
            Some(_) => Err(Problem::bad_data("the weights must add up to a number above 0")
                .with_source(stub)
                .within("responses")),
            None if turns.is_empty() => Ok(Self::Single),
            None => Ok(Self::Turns(turns)),
        }
    }

    pub(super) fn followed_by(&self, more: &Self) -> Option<Self> {
        let Self::Turns(ends) = self else { return None };
        let later = match more {
            Self::Single => &[1][..],
            Self::Turns(later) => later,
            Self::Weights(_) => return None,
        };
        let later = later.iter().map(|end| end.saturating_add(ends[ends.len() - 1]));
        Some(Self::Turns(ends.iter().copied().chain(later).collect()))
    }

    pub(super) fn lap(&self) -> Option<u64> {
        match self {
            Self::Turns(ends) => ends.last().copied(),
            Self::Single | Self::Weights(_) => None,
        }
    }

    #[inline]
    pub(super) fn pick(&self, position: u64, draws: &mut Draws) -> usize {
        match self {
            Self::Single => 0,
            Self::Turns(ends) => {
                let position = position % ends[ends.len() - 1];
                ends.partition_point(|&end| end <= position)
            }
            Self::Weights(sums) => {
                let (total, earlier) = (sums[sums.len() - 1], &sums[..sums.len() - 1]);
                let drawn = draws.random::<f64>() * total;
                earlier.partition_point(|&sum| sum <= drawn)
            }
        }
    }
}

fn repeat_of(response: &Value) -> Result<u64, Problem> {
    let written = &response["repeat"];
    match as_number(written) {
        None if written.is_null() => Ok(1),
        Some(times) if times > 0.0 => Ok((times.ceil() as u64).min(MAX_REPEAT)),
        _ => Err(Problem::bad_data("\"repeat\" field must be an integer greater than 0")
            .with_source(response)
            .within("repeat")),
    }
}

fn weight_of(response: &Value, repeat: u64) -> Result<f64, String> {
    let written = &response["weight"];
    match as_number(written) {
        None if written.is_null() => {
            Err("only some responses of this stub have a weight; give one to each or to none"
                .into())
        }
        Some(_) if repeat > 1 => {
            Err("a weighted response is drawn, not cycled; remove its repeat or the weights".into())
        }
        Some(weight) if weight >= 0.0 => Ok(weight),
        _ => Err(format!("a weight must be a number, 0 or more, not {written}")),
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use serde_json::json;

    use super::*;

    fn cycle(responses: Value) -> Result<Cycle, Problem> {
        Cycle::compile(&json!({}), responses.as_array().unwrap())
    }

    fn picks(cycle: &Cycle, count: u64) -> Vec<usize> {
        let mut draws = Draws::seed_from_u64(1);
        (0..count).map(|position| cycle.pick(position, &mut draws)).collect()
    }

    #[test]
    fn each_response_is_repeated_and_the_lap_wraps_round() {
        let cycle = cycle(json!([{ "repeat": 2 }, {}, { "repeat": "3" }])).unwrap();
        assert_eq!(cycle.lap(), Some(6));
        assert_eq!(picks(&cycle, 9), [0, 0, 1, 2, 2, 2, 0, 0, 1]);
    }

    #[test]
    fn one_response_needs_no_cursor_even_when_repeated() {
        assert_eq!(cycle(json!([{ "repeat": 5 }])).unwrap().lap(), None);
    }

    #[test]
    fn weights_give_their_share_and_zero_is_never_drawn() {
        let weights = [0.0, 9.0, 0.0, 1.0, 0.0].map(|weight| json!({ "weight": weight }));
        let cycle = cycle(json!(weights)).unwrap();
        assert_eq!(cycle.lap(), None);
        let mut counts = [0; 5];
        picks(&cycle, 20_000).into_iter().for_each(|index| counts[index] += 1);
        assert!((1_850..2_150).contains(&counts[3]), "{counts:?}");
        assert_eq!(counts[1] + counts[3], 20_000);
    }

    #[test]
    fn bad_weights_and_repeats_are_refused_at_their_place() {
        for (responses, path) in [
            (json!([{ "weight": 1 }, {}]), "responses[1]"),
            (json!([{ "weight": -1 }]), "responses[0]"),
            (json!([{ "weight": "heavy" }]), "responses[0]"),
            (json!([{ "weight": 1, "repeat": 2 }]), "responses[0]"),
            (json!([{ "weight": 0 }, { "weight": 0 }]), "responses"),
            (json!([{}, { "repeat": 0 }]), "responses[1].repeat"),
        ] {
            assert_eq!(cycle(responses).unwrap_err().path, path);
        }
    }
}
