//! Turns stored configuration into imposters, doing the work for each stub once.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::Value;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::capacity::Capacity;
use super::imposter::{CompiledStub, Imposter, Stub, Traits};
use super::matching::{Predicates, StubIndex};
use super::recording::growth;
use super::response::{ResponseRules, Responses};
use super::tls::TlsRules;
use crate::limits::VALIDATED_STUBS;
use crate::model::config::{ImposterConfig, NewStub, protocol_of};
use crate::model::flow::{FlowSettings, Gate};
use crate::model::json::truthy;
use crate::model::{Problem, Protocol, Settings};
use crate::script::{Hook, Script, require_injection, time_limit};

pub struct Compiler {
    settings: Arc<Settings>,
    /// Stubs compiled to validate a write, by a hash of their text and their imposter's fields,
    /// so that applying the write does not compile them again.
    validated: Mutex<HashMap<u128, Arc<CompiledStub>>>,
}

impl Compiler {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, validated: Mutex::default() }
    }

    /// Checks an imposter's fields, and these stubs as part of it. Each comes as a tree, which is
    /// dropped before the next is asked for, and as it will be stored, which is handed back.
    pub fn validate(
        &self,
        fields: &Value,
        stubs: impl Iterator<Item = Result<(Value, NewStub), Problem>>,
    ) -> Result<Vec<NewStub>, Problem> {
        let traits = self.compile_traits(fields)?;
        let (mut compiled, mut texts) = (Vec::new(), Vec::new());
        for (position, stub) in stubs.enumerate() {
            let (stub, text) = stub?;
            compiled.push((
                cache_key(&traits, &text.json),
                self.compile_stub(&traits, position, &stub, &text.space)?,
            ));
            texts.push(text);
        }
        let mut validated = self.validated.lock();
        if validated.len() > VALIDATED_STUBS {
            validated.clear();
        }
        validated.extend(compiled);
        Ok(texts)
    }

    /// Drops what validation left behind. A write still on its way then compiles when applied.
    pub fn forget_validated(&self) {
        drop(std::mem::take(&mut *self.validated.lock()));
    }

    /// `previous` is what the port served before. Its unchanged stubs are reused.
    pub fn compile(
        &self,
        config: &Arc<ImposterConfig>,
        previous: Option<&Imposter>,
    ) -> Result<Imposter, Problem> {
        let previous = previous.filter(|previous| previous.config.created == config.created);
        let traits = match previous.filter(|previous| previous.config.fields == config.fields) {
            Some(previous) => previous.traits.clone(),
            None => Arc::new(self.compile_traits(&config.fields)?),
        };
        let earlier =
            previous.iter().flat_map(|previous| previous.stubs.iter().zip(&previous.config.stubs));
        let earlier: HashMap<u64, _> =
            earlier.map(|(stub, stored)| (stub.key, (stub, stored))).collect();
        let same_traits = previous.is_some_and(|previous| Arc::ptr_eq(&previous.traits, &traits));

        let mut stubs = Vec::with_capacity(config.stubs.len());
        for (position, stored) in config.stubs.iter().enumerate() {
            let before = earlier.get(&stored.key);
            let unchanged = before.filter(|(_, was)| same_traits && was.json == stored.json);
            let grown = || {
                let (stub, was) = before.filter(|_| same_traits)?;
                let added = growth(&was.json, &stored.json)?;
                let added = Arc::into_inner(
                    self.compile_stub(&traits, position, &added, &stored.space).ok()?,
                )?;
                let responses = stub.compiled.responses.followed_by(added.responses)?;
                Some(Arc::new(CompiledStub { responses, ..added }))
            };
            let validated =
                || self.validated.lock().get(&cache_key(&traits, &stored.json)).cloned();
            let compiled = match unchanged
                .map(|(stub, _)| stub.compiled.clone())
                .or_else(grown)
                .or_else(validated)
            {
                Some(compiled) => compiled,
                None => {
                    let stub = serde_json::from_str(&stored.json)
                        .map_err(|error| Problem::bad_data(error.to_string()))?;
                    self.compile_stub(&traits, position, &stub, &stored.space)?
                }
            };
            let cursor = before.map(|(stub, _)| stub.cursor.clone()).unwrap_or_default();
            stubs.push(Stub { key: stored.key, compiled, cursor });
        }
        let predicates: Vec<&Predicates> =
            stubs.iter().map(|stub| &stub.compiled.predicates).collect();
        let index = StubIndex::build(&predicates);
        Ok(Imposter {
            config: config.clone(),
            port_text: config.port.to_string(),
            traits,
            stubs,
            index,
        })
    }

    fn compile_traits(&self, fields: &Value) -> Result<Traits, Problem> {
        let settings = &self.settings;
        let protocol = protocol_of(fields);
        time_limit(fields)?;
        let rules = ResponseRules::compile(fields, protocol, settings)?;
        let capacity = truthy(fields, "capacity").map(|written| Capacity::compile(written, &rules));
        let resolver =
            truthy(fields, "endOfRequestResolver").map(|written| self.compile_resolver(written));
        Ok(Traits {
            protocol,
            flow: FlowSettings::parse(fields)?,
            records: settings.mock || truthy(fields, "recordRequests").is_some(),
            tls: (protocol == Protocol::Https)
                .then(|| TlsRules::compile(fields, settings))
                .transpose()?,
            capacity: capacity.transpose().map_err(|problem| problem.within("capacity"))?,
            end_of_request: resolver
                .transpose()
                .map_err(|problem| problem.within("endOfRequestResolver"))?,
            rules,
            fingerprint: xxh3_64(fields.to_string().as_bytes()),
        })
    }

    fn compile_resolver(&self, written: &Value) -> Result<Script, Problem> {
        require_injection(self.settings.allow_injection, written)?;
        let source = written["inject"].as_str().ok_or_else(|| {
            Problem::bad_data(
                "write `endOfRequestResolver` as {\"inject\": \"function (data) {...}\"}",
            )
            .with_source(written)
        })?;
        Ok(Script::new(Hook::EndOfRequest, source))
    }

    fn compile_stub(
        &self,
        traits: &Traits,
        position: usize,
        stub: &Value,
        space: &Option<Arc<str>>,
    ) -> Result<Arc<CompiledStub>, Problem> {
        let compile = || {
            let predicates = match &stub["predicates"] {
                Value::Null => &[][..],
                Value::Array(predicates) => predicates,
                _ => return Err(Problem::bad_data("'predicates' must be an array")),
            };
            Ok(Arc::new(CompiledStub {
                responses: Responses::compile(stub, &traits.rules)?,
                predicates: Predicates::compile(
                    predicates,
                    traits.protocol,
                    self.settings.allow_injection,
                )?,
                gate: Gate::parse(stub)?,
                space: space.clone(),
            }))
        };
        compile()
            .map_err(|problem| problem.with_source(stub).within(format_args!("stubs[{position}]")))
    }
}

fn cache_key(traits: &Traits, json: &str) -> u128 {
    xxh3_128_with_seed(json.as_bytes(), traits.fingerprint)
}
