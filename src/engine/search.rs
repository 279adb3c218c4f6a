//! Finds the stubs that could answer a request. It stops wherever the shard has to act first.

use smallvec::SmallVec;

use super::Imposter;
use super::matching::{Probe, Verdict};
use crate::model::Problem;
use crate::script::Script;

pub enum Found<'a> {
    /// Stubs whose predicates hold, in order. All but the last wait on a scenario state. If no
    /// gate is open, the search goes on.
    Candidates(SmallVec<[usize; 4]>),
    /// The answer goes to [`Search::answer`].
    NeedsScript {
        stub: usize,
        script: &'a Script,
    },
    Nothing,
}

#[derive(Default)]
pub struct Search {
    next: usize,
    /// What the scripts of stub `next` have said so far.
    answers: Vec<bool>,
    /// The keys of stubs whose scripts have run and failed to match, which a retry must not repeat.
    scripted: Vec<u64>,
}

impl Search {
    pub fn answer(&mut self, matched: bool) {
        self.answers.push(matched);
    }

    /// Starts over, for a newer version of the imposter.
    pub fn restart(&mut self) {
        self.next = 0;
    }

    pub fn advance<'a>(
        &mut self,
        imposter: &'a Imposter,
        probe: &Probe<'_>,
    ) -> Result<Found<'a>, Problem> {
        let mut candidates = SmallVec::new();
        let first = std::mem::replace(&mut self.next, usize::MAX);
        if first == usize::MAX {
            return Ok(Found::Nothing);
        }
        let mut flow_id = None;
        for position in imposter.index.candidates(probe).filter(|&position| position >= first) {
            let stub = &imposter.stubs[position];
            let compiled = &*stub.compiled;
            if let Some(space) = &compiled.space
                && **space != **flow_id.get_or_insert_with(|| imposter.flow_id(probe.request()))
            {
                continue;
            }
            if compiled.predicates.has_scripts() && self.scripted.contains(&stub.key) {
                continue;
            }
            let matched = match compiled.predicates.test(probe, &self.answers) {
                Ok(Verdict::Match) => true,
                Ok(Verdict::Miss) => false,
                // An open gate among the earlier stubs means that this one is never reached.
                _ if !candidates.is_empty() => {
                    self.next = position;
                    break;
                }
                Ok(Verdict::NeedsScript(script)) => {
                    self.next = position;
                    return Ok(Found::NeedsScript { stub: position, script });
                }
                Err(problem) => return Err(problem),
            };
            if !self.answers.is_empty() {
                self.answers.clear();
                self.scripted.push(stub.key);
            }
            if matched {
                candidates.push(position);
                if compiled.gate.as_ref().is_none_or(|gate| gate.required.is_none()) {
                    break;
                }
            }
        }
        Ok(if candidates.is_empty() { Found::Nothing } else { Found::Candidates(candidates) })
    }
}
