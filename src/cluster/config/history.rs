//! Who wrote what last, so that a late replay cannot undo a newer write.

use serde::{Deserialize, Serialize};

use super::Commit;
use crate::model::{Problem, ProblemKind};

const SUPERSEDED: &str = "superseded";

/// The newest write to one thing, and the newest by any other node. That is enough to find, for
/// every node, the newest write that is not its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Writes {
    newest: u64,
    newest_writer: u64,
    newest_by_another: u64,
}

impl Writes {
    pub(super) fn note(&mut self, commit: Commit) {
        if commit.writer != self.newest_writer {
            self.newest_by_another = self.newest;
        }
        (self.newest, self.newest_writer) = (commit.index, commit.writer);
    }

    pub(super) fn allow_overwrite(
        self,
        commit: Commit,
        subject: impl std::fmt::Display,
    ) -> Result<(), Problem> {
        let own_is_newest = commit.writer == self.newest_writer;
        let foreign = if own_is_newest { self.newest_by_another } else { self.newest };
        if commit.parked_at.is_none_or(|seen| foreign <= seen) {
            return Ok(());
        }
        let message = format!(
            "{SUPERSEDED}: while this write waited, another node changed {subject} (revision \
             {foreign}); send it again if it is still wanted"
        );
        Err(Problem::new(ProblemKind::Conflict, message).with("reason", SUPERSEDED))
    }
}

/// Whether an op failed because it was replayed after a newer write.
pub fn is_superseded(problem: &Problem) -> bool {
    problem.details.get("reason").is_some_and(|reason| reason == SUPERSEDED)
}

/// What is known of an imposter's past.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct History {
    /// Whether a config source made it, and so a reload may change it.
    pub(super) from_source: bool,
    pub(super) any: Writes,
    pub(super) stubs: Writes,
    pub(super) switch: Writes,
}
