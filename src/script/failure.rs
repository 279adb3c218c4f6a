//! How a script went wrong, and the error that its user sees.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Hook, Script, analysis};
use crate::model::{Problem, ProblemKind};

pub type Outcome = Result<Value, Failure>;

/// Enough of a line to recognise it, where a whole script is written on one.
const QUOTED_CHARS: usize = 80;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// What happened, as a sentence or as `TypeError: …`.
    pub text: String,
    /// The `message` of a thrown error, which Mountebank reports as `data`.
    pub thrown: Option<String>,
    /// The line of the stub's own script, counted from 1.
    pub line: Option<usize>,
    /// Whether it ran out of time.
    pub late: bool,
    /// Whether the script threw something other than an `Error`.
    pub is_bare_throw: bool,
}

impl Failure {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn late(text: impl Into<String>) -> Self {
        Self { late: true, ..Self::new(text) }
    }

    pub(super) fn out_of_time(line: Option<usize>) -> Self {
        let text = "the script ran past its time limit, which `_rift.scriptEngine.timeoutMs` sets";
        Self { line, ..Self::late(text) }
    }

    /// The text, after the number and the start of the line of `source` that it concerns.
    pub(super) fn located(&self, source: &str) -> String {
        let line = match self.line {
            // QuickJS records no position inside an empty loop, and reports the last one before it.
            Some(line) if self.late => analysis::line_of_empty_loop(source, line).or(Some(line)),
            // Only an `Error` records where it was thrown.
            None if self.is_bare_throw => analysis::line_of_only_throw(source),
            line => line,
        };
        let Some(line) = line else { return self.text.clone() };
        // An error at the very end is found in the text that we wrap around the script.
        let Some((index, code)) = source.lines().enumerate().take(line).last() else {
            return self.text.clone();
        };
        let mut located = format!("line {} (`", index + 1);
        let mut code = code.trim().chars();
        located.extend(code.by_ref().take(QUOTED_CHARS));
        let cut = if code.next().is_some() { "..." } else { "" };
        let _ = write!(located, "{cut}`): {}", self.text);
        located
    }

    /// `place` names the imposter and the stub.
    pub fn into_problem(self, script: &Script, place: &str) -> Problem {
        let kind = match (script.hook(), self.late) {
            (Hook::Rift, false) => ProblemKind::ScriptError,
            (Hook::Rift, true) => ProblemKind::ScriptTimeout,
            (Hook::Predicate, true) => ProblemKind::PredicateInjectionTimeout,
            (_, true) => ProblemKind::InjectionTimeout,
            (_, false) => ProblemKind::InvalidInjection,
        };
        let lead = match script.hook() {
            Hook::Response => "invalid response injection",
            Hook::Predicate => "invalid predicate injection",
            Hook::Decorate => "invalid decorator injection",
            Hook::Generator => "invalid predicateGenerator injection",
            Hook::Wait => "invalid wait injection",
            Hook::EndOfRequest => "invalid endOfRequestResolver injection",
            Hook::Rift => "script failed",
        };
        let problem =
            Problem::new(kind, format!("{lead}: {place}: {}", self.located(script.source())));
        if script.hook() == Hook::Rift {
            return problem;
        }
        problem.with("source", script.source()).with("data", self.thrown.unwrap_or(self.text))
    }
}
