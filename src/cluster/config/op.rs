//! The changes that the log carries, and their outcomes.

use serde::{Deserialize, Serialize};

use crate::model::config::{NewImposter, NewStub};
use crate::model::route::Route;

/// One atomic change. It was validated by the node that accepted it; what depends on the order of
/// writes (ports in use, stub indexes, revisions) is judged when it is applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    Create {
        imposter: NewImposter,
        /// Candidates for a missing port. The first that no imposter has is taken.
        free_ports: Vec<u16>,
        /// With it, the imposter at that revision is replaced.
        if_match: Option<u64>,
    },
    Delete {
        port: u16,
        if_match: Option<u64>,
    },
    DeleteAll,
    Load(Load),
    Edit {
        port: u16,
        /// The digest of the imposter's fields that the edit's stubs were validated against.
        validated_for: Option<u64>,
        if_match: Option<u64>,
        edit: Edit,
    },
    /// What proxies saw. Recordings whose imposter or proxy stub has gone are dropped.
    Record {
        port: u16,
        created: u64,
        recordings: Vec<Recording>,
    },
    PutRoutes {
        routes: Vec<Route>,
        if_match: Option<u64>,
    },
    DeleteRoute {
        id: String,
        if_match: Option<u64>,
    },
    NameFleet(String),
    RotateSessions,
    /// Sets the certificate of `https` imposters that bring none, unless there is one already.
    OfferCertificate(Certificate),
}

/// Many imposters at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub mode: LoadMode,
    pub imposters: Vec<NewImposter>,
    pub free_ports: Vec<u16>,
    pub routes: LoadedRoutes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoadMode {
    /// `PUT /imposters`. With `reconcile`, what did not change keeps its runtime state.
    Replace { reconcile: bool },
    /// A lone node's config file at start, which replaces whatever was stored.
    Start,
    /// A fleet's config file at start. It only adds, and does nothing once the fleet is seeded.
    Seed,
    /// Makes the imposters that came from config sources equal to these, and leaves the rest.
    Reload,
    /// A fleet's `--imposters` at start. Adds or replaces whatever differs from the last import, so
    /// that restarting a node undoes no edit, and never deletes.
    Import,
    /// What another server left in the data directory, added as if through the API.
    Adopt,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LoadedRoutes {
    Untouched,
    /// The sources have no routes, which empties a table that came from them.
    Absent,
    Table(Vec<Route>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    /// At the end if there is no index.
    Add {
        stub: NewStub,
        index: Option<usize>,
    },
    Replace {
        at: StubAddress,
        stub: NewStub,
    },
    Remove {
        at: StubAddress,
    },
    ReplaceAll(Vec<NewStub>),
    RemoveSpace(String),
    /// Drops what proxies recorded and rewinds every stub's cycle.
    ForgetRecordings,
    Enable(bool),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StubAddress {
    Index(usize),
    /// The first stub with this id.
    Id(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    /// The key of the stub that holds the proxy.
    pub proxy_key: u64,
    pub placement: Placement,
    /// `{predicates, responses}`, already in the stored form.
    pub stub: NewStub,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// Just before the proxy's stub, unless this request signature is already recorded.
    Once { signature: u64 },
    /// After the responses of the first later stub with the same predicates, else at the end.
    Always,
}

/// A PEM certificate and its key.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    pub cert: String,
    pub key: String,
}

impl std::fmt::Debug for Certificate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Certificate").finish_non_exhaustive()
    }
}

/// Where and when the log placed an op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Commit {
    /// Above 0, and above that of every earlier op.
    pub index: u64,
    pub unix_ms: u64,
    /// The node that accepted the op.
    pub writer: u64,
    /// For a late replay, the index that the writer had applied when it parked the op. Such an op
    /// may not overwrite or delete what another node has written since.
    pub parked_at: Option<u64>,
}

/// What an op did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Applied {
    /// The op's log index.
    pub revision: u64,
    pub created: Vec<u16>,
    /// These lost their runtime state.
    pub replaced: Vec<u16>,
    pub stub_patched: Vec<u16>,
    pub toggled: Vec<u16>,
    pub deleted: Vec<u16>,
    /// Ports that a config source names but an imposter made through the API holds.
    pub left_alone: Vec<u16>,
    /// The port of each imposter of a [`Load`], in the order given.
    #[serde(default)]
    pub loaded: Vec<u16>,
}

impl Applied {
    /// The ports whose listeners the op opened anew.
    pub fn opened(&self) -> impl Iterator<Item = u16> {
        self.created.iter().chain(&self.replaced).copied()
    }
}
