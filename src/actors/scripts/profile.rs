//! What one revision of an imposter means for its scripts.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use super::caller::{Access, Terms};
use crate::actors::flows::Owner;
use crate::engine::Imposter;
use crate::limits::DEFAULT_SCRIPT_TIMEOUT;
use crate::model::config::ImposterConfig;
use crate::script::{Hook, Script, StateKey, time_limit};

pub struct Profile {
    pub config: Arc<ImposterConfig>,
    pub terms: Rc<Terms>,
    /// `_rift.script` never outlasts its limit, whatever it waits for.
    pub rift_terms: Rc<Terms>,
    /// The owners last seen of its own home and of the common one.
    pub last_owners: [Cell<Option<Owner>>; 2],
    /// Shared by every revision of the imposter, for [`Terms::imposter`].
    lifetime: Rc<()>,
    joins_common: OnceCell<bool>,
    /// By stub key: its text, and whether it has a script that reaches both `state` and `global`.
    /// Passed on to the next revision, so that an edit costs only what it changed.
    verdicts: RefCell<HashMap<u64, (Arc<str>, bool)>>,
}

impl Profile {
    pub fn new(imposter: &Imposter, earlier: Option<&Self>) -> Self {
        let config = imposter.config.clone();
        let chosen = time_limit(&config.fields).unwrap_or_default();
        let name =
            config.fields["name"].as_str().map(|name| format!(" {name}")).unwrap_or_default();
        let revised = earlier.filter(|earlier| earlier.config.created == config.created);
        let lifetime = revised.map(|earlier| earlier.lifetime.clone()).unwrap_or_default();
        let terms = |is_patient| {
            Rc::new(Terms {
                label: format!("{}:{}{name}", imposter.protocol.name(), config.port),
                limit: chosen.unwrap_or(DEFAULT_SCRIPT_TIMEOUT),
                is_patient,
                access: Access::Everything,
                imposter: Rc::downgrade(&lifetime),
            })
        };
        Self {
            terms: terms(chosen.is_none()),
            rift_terms: terms(false),
            last_owners: Default::default(),
            joins_common: OnceCell::new(),
            verdicts: RefCell::new(
                earlier.map(|earlier| earlier.verdicts.take()).unwrap_or_default(),
            ),
            lifetime,
            config,
        }
    }

    pub fn key(&self) -> StateKey {
        StateKey { port: self.config.port, created: self.config.created }
    }

    /// Whether its state must live in the engine that holds `global`, because one script needs both.
    pub fn joins_common(&self) -> bool {
        *self.joins_common.get_or_init(|| {
            let earlier = self.verdicts.take();
            let mut verdicts = self.verdicts.borrow_mut();
            for stub in &self.config.stubs {
                let known =
                    earlier.get(&stub.key).filter(|(json, _)| Arc::ptr_eq(json, &stub.json));
                let verdict =
                    known.map_or_else(|| stub_needs_both(&stub.json), |(_, verdict)| *verdict);
                verdicts.insert(stub.key, (stub.json.clone(), verdict));
            }
            verdicts.values().any(|(_, verdict)| *verdict)
        })
    }
}

fn stub_needs_both(json: &str) -> bool {
    (json.contains("\"inject\"") || json.contains("ecorate"))
        && serde_json::from_str::<Value>(json).is_ok_and(|stub| {
            needs_both(&stub["predicates"], Hook::Predicate)
                || needs_both(&stub["responses"], Hook::Response)
        })
}

/// `inject` is the hook that a key of that name means at this place.
fn needs_both(value: &Value, inject: Hook) -> bool {
    let script = |hook, source: &Value| {
        let script = source.as_str().map(|source| Script::new(hook, source));
        script.is_some_and(|script| script.needs().state && script.needs().global)
    };
    match value {
        Value::Array(items) => items.iter().any(|item| needs_both(item, inject)),
        Value::Object(members) => members.iter().any(|(key, member)| match key.as_str() {
            "inject" => script(inject, member),
            "decorate" | "addDecorateBehavior" => script(Hook::Decorate, member),
            "not" | "and" | "or" | "behaviors" | "proxy" => needs_both(member, inject),
            _ => false,
        }),
        _ => false,
    }
}
