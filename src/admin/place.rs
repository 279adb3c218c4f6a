//! Says where in a written config a refusal arose.

use crate::model::{Problem, ProblemKind};

/// How the refusals that Mountebank also makes of a stub or an imposter begin.
const MOUNTEBANKS_WORDS: [&str; 20] = [
    "'protocol' is a required field",
    "invalid value for 'port'",
    "'mode' must be one of",
    "'stubs' must be an array",
    "'responses' must be a non-empty array",
    "unrecognized response type",
    "each response object must have only one response type",
    "\"repeat\" field must be",
    "Each behavior object must have only one behavior type",
    "Unrecognized behavior",
    "wait behavior \"",
    "copy behavior \"",
    "lookup behavior \"",
    "decorate behavior \"",
    "shellTransform behavior \"",
    "Missing to",
    "proxy.to must not contain a path",
    "missing predicate",
    "the matches predicate is not allowed in binary mode",
    "malformed xpath predicate selector",
];

/// Starts the message with the path, unless the words are Mountebank's, which its clients compare
/// whole. A message about one of an imposter's own fields names that field already.
pub(super) fn name(mut problem: Problem) -> Problem {
    let is_mountebanks = problem.kind == ProblemKind::InvalidInjection
        || problem.message.ends_with("protocol is not yet supported")
        || MOUNTEBANKS_WORDS.iter().any(|words| problem.message.starts_with(words));
    if problem.path.contains('[') && !is_mountebanks {
        problem.message = problem.to_string();
    }
    problem
}
