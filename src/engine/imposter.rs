//! A compiled imposter: immutable, and shared by every shard.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::capacity::Capacity;
use super::matching::{Predicates, StubIndex};
use super::response::{ResponseRules, Responses};
use super::routes::RouteTable;
use super::tls::TlsRules;
use crate::model::config::ImposterConfig;
use crate::model::flow::{FlowSettings, Gate};
use crate::model::{Protocol, Request};
use crate::script::Script;

/// Everything that a node serves at one log index.
#[derive(Default)]
pub struct Catalog {
    pub imposters: BTreeMap<u16, Arc<Imposter>>,
    pub routes: Arc<RouteTable>,
}

pub struct Imposter {
    pub config: Arc<ImposterConfig>,
    pub port_text: String,
    /// Reached through `Deref`. Stub edits leave it as it is.
    pub(super) traits: Arc<Traits>,
    pub stubs: Vec<Stub>,
    pub index: StubIndex,
}

/// What an imposter's own fields compile to.
pub struct Traits {
    pub protocol: Protocol,
    pub flow: FlowSettings,
    pub rules: ResponseRules,
    pub records: bool,
    pub tls: Option<TlsRules>,
    pub capacity: Option<Capacity>,
    /// A tcp imposter's `endOfRequestResolver`.
    pub end_of_request: Option<Script>,
    /// Tells these fields from any others in the cache of compiled stubs.
    pub(super) fingerprint: u64,
}

impl std::ops::Deref for Imposter {
    type Target = Traits;

    fn deref(&self) -> &Traits {
        &self.traits
    }
}

impl Imposter {
    pub fn flow_id<'a>(&'a self, request: &'a Request<'_>) -> Cow<'a, str> {
        self.flow.flow_id(request, &self.port_text)
    }
}

pub struct Stub {
    pub key: u64,
    pub compiled: Arc<CompiledStub>,
    /// How many responses this node has handed out in turn. It outlives edits of other stubs.
    pub cursor: Arc<AtomicU64>,
}

pub struct CompiledStub {
    pub predicates: Predicates,
    pub responses: Responses,
    pub gate: Option<Gate>,
    pub space: Option<Arc<str>>,
}
