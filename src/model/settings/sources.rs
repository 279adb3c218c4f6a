//! Config documents, as the command line reads them and the admin layer applies them.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::model::{Problem, Request};

/// Reads every document afresh. It blocks on the disk or the network.
pub type SourceReader = Arc<dyn Fn() -> Result<Vec<ConfigDocument>, Problem> + Send + Sync>;

/// Turns a JSON path inside one part of a document into a place such as
/// `mocks.json:12: imposters[1].stubs[0]`.
pub type Locator = Arc<dyn Fn(Part, &str) -> String + Send + Sync>;

/// Where a node's configuration comes from, besides the admin API.
#[derive(Clone, Default)]
pub struct Sources {
    /// `--configfile` and `--imposters`, read at start and on every reload. Among the documents,
    /// no port appears twice and at most one has routes.
    pub configured: Option<SourceReader>,
    /// What another server left in `--datadir`. Read only while nothing has ever been stored, and
    /// applied before `configured`, as if written through the API.
    pub imported: Option<SourceReader>,
    /// Filled by reading `imported`.
    pub histories: Arc<Mutex<Vec<History>>>,
}

/// What an imported imposter had done so far.
pub struct History {
    pub port: u16,
    /// For each stub, how far it was into the lap of its responses.
    pub turns_taken: Vec<usize>,
    /// Oldest first, each with its Unix time in microseconds.
    pub requests: Vec<(u64, Request<'static>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// `--configfile`, which at start replaces whatever a lone node had stored.
    ConfigFile,
    /// An entry of `--imposters`.
    Listed,
    /// An imposter that another server left in `--datadir`.
    Imported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// An index into [`ConfigDocument::imposters`].
    Imposter(usize),
    Routes,
}

/// One file or URL, rendered and parsed. Its imposters and routes are as written, not validated.
#[derive(Clone)]
pub struct ConfigDocument {
    /// The path or URL, without credentials.
    pub name: String,
    pub kind: SourceKind,
    /// What script files are relative to. Absent for a URL, which may not read files.
    pub directory: Option<PathBuf>,
    pub imposters: Vec<Value>,
    /// The `routes` block: `{"routes": [...]}`.
    pub routes: Option<Value>,
    pub locator: Locator,
}

impl ConfigDocument {
    /// Moves the path of a problem found in `part` into its message, with the file and the line.
    pub fn locate(&self, part: Part, mut problem: Problem) -> Problem {
        let place = (self.locator)(part, &std::mem::take(&mut problem.path));
        problem.message = format!("{place}: {}", problem.message);
        problem
    }
}
