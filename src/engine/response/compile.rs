//! From a response as it is stored to a [`Response`], refusing what Mountebank refuses in its words.

use std::cell::Cell;
use std::sync::Arc;

use bytes::Bytes;
use rand::SeedableRng;
use serde_json::{Value, json};

use super::Draws;
use super::answer::{Is, Response, Shape, Source};
use super::behaviors::compile_stages;
use super::conditional::Conditional;
use super::delivery::Delivery;
use super::draft::Draft;
use super::fault::{Faults, connection_fault, unknown_fault};
use super::fill::Fill;
use super::form::{Form, body_key};
use super::generate::generate;
use super::raw_body::raw_body;
use super::route_pattern::RoutePattern;
use super::rules::{ResponseRules, Rules};
use super::state_ops::StateOp;
use super::stream::Stream;
use super::text::Text;
use super::tokens::Vocabulary;
use super::written::{Warnings, Written};
use crate::engine::recording::Proxy;
use crate::model::config::RESPONSE_TYPES;
use crate::model::json::{is_empty_list, is_truthy, truthy};
use crate::model::{Problem, Reply, Settings};
use crate::script::{Hook, Script, require_injection};

/// What a response takes from the stub and the imposter around it.
pub(super) struct Surroundings<'a> {
    pub stub: &'a Value,
    pub rules: &'a ResponseRules,
    pub route: Option<Arc<RoutePattern>>,
    /// The bytes that the stub may still generate.
    pub allowance: Cell<u64>,
}

const RIFT_KEYS: [&str; 6] = ["fault", "templated", "stateOps", "conditional", "script", "dataset"];

impl Response {
    pub(super) fn compile(
        response: &Value,
        around: &Surroundings<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self, Problem> {
        let written = Written::root(response);
        let rift = written.get("_rift");
        rift.iter().try_for_each(|rift| rift.warn_of_unknown(&RIFT_KEYS, warnings))?;
        let kind = kind_of(response)?;
        let mut compiled = Self::blank(&around.rules.rules);
        compiled.route = around.route.clone();
        compiled.stages = compile_stages(response, around.stub, around.rules)?;
        compiled.add_delivery(&written, kind, &around.allowance)?;

        if !matches!(kind, "is" | "script") && rift.is_some() {
            warnings.push(format!("_rift has no effect on a response of the type {kind}"));
        }
        if matches!(kind, "fault" | "script") && !std::mem::take(&mut compiled.stages).is_empty() {
            warnings.push(format!("behaviors have no effect on a response of the type {kind}"));
        }
        let fields = &response["is"];
        if is_truthy(fields) && !fields.is_object() && !is_empty_list(fields) {
            let key = body_key(compiled.rules.protocol);
            warnings.push(format!(
                "`is` has no effect unless it is an object, as in {{\"{key}\": ...}}"
            ));
        }
        let allows_injection = around.rules.settings.allow_injection;
        match (kind, &rift) {
            ("inject", _) => {
                require_injection(allows_injection, around.stub)?;
                let source = written.require("inject")?.text()?;
                compiled.source = Source::Inject(Script::new(Hook::Response, source));
                compiled.delivery.markers = compiled.rules.marker("x-rift-inject");
            }
            ("proxy", _) => {
                let (protocol, settings) = (compiled.rules.protocol, &around.rules.settings);
                let mut proxy =
                    Proxy::compile(&response["proxy"], around.stub, protocol, settings)?;
                warnings.append(&mut proxy.warnings);
                compiled.source = Source::Proxy(Box::new(proxy));
                compiled.delivery.markers = compiled.rules.marker("x-rift-proxy");
            }
            ("script", Some(rift)) => {
                require_injection(allows_injection, around.stub)?;
                compiled.source = Source::Script(rift_script(rift, &compiled.rules, warnings)?);
            }
            ("fault", _) => {
                if connection_fault(&response["fault"]).is_none() {
                    warnings.push(unknown_fault(&response["fault"]));
                }
                compiled.set_is(&json!({ "fault": response["fault"] }), false, warnings);
            }
            (_, None) => compiled.set_is(&response["is"], false, warnings),
            (_, Some(rift)) => {
                compiled.add_rift_effects(rift, warnings)?;
                compiled.set_is(&response["is"], rift.flag("templated")? == Some(true), warnings);
            }
        }
        compiled.note_needs();
        Ok(compiled)
    }

    /// The imposter's defaults alone.
    pub(super) fn unmatched(rules: &Arc<Rules>) -> Self {
        let mut miss = Self::blank(rules);
        let name =
            if rules.defaults.is_null() { "x-rift-no-match" } else { "x-rift-default-response" };
        miss.delivery.markers = rules.marker(name);
        miss.set_is(&Value::Null, false, &mut Warnings::new());
        miss
    }

    pub(super) fn forwarding(
        address: &Written<'_>,
        rules: &Arc<Rules>,
        settings: &Settings,
    ) -> Result<Self, Problem> {
        let proxy = Proxy::forwarding(address.value, rules.protocol, settings)?;
        let mut miss = Self::blank(&Arc::new(rules.without_defaults()));
        miss.source = Source::Proxy(Box::new(proxy));
        miss.delivery.markers = rules.marker("x-rift-default-forward");
        miss.note_needs();
        Ok(miss)
    }

    fn blank(rules: &Arc<Rules>) -> Self {
        Self {
            rules: rules.clone(),
            source: Source::Is(Is(Shape::Fixed(Reply::Data(Bytes::new())))),
            stages: Vec::new(),
            faults: None,
            delivery: Delivery::default(),
            route: None,
            state_keys: Vec::new(),
            state_ops: Vec::new(),
            tables: Vec::new(),
            needs_performing: false,
        }
    }

    fn add_delivery(
        &mut self,
        response: &Written<'_>,
        kind: &str,
        allowance: &Cell<u64>,
    ) -> Result<(), Problem> {
        if let Some(stream) = response.get("stream") {
            stream.require_http(self.rules.protocol)?;
            if matches!(kind, "fault" | "script") {
                return Err(stream.refuse("stream needs an is, inject or proxy response"));
            }
            self.delivery.stream = Some(Box::new(Stream::compile(stream)?));
        }
        if let Some(written) = response.get("generate") {
            let key = body_key(self.rules.protocol);
            if kind != "is" || truthy(&response.value["is"], key).is_some() {
                return Err(written.refuse(format!("generate needs an is response with no {key}")));
            }
            self.delivery.generated = Some(generate(written, allowance)?);
        }
        Ok(())
    }

    fn add_rift_effects(
        &mut self,
        rift: &Written<'_>,
        warnings: &mut Warnings,
    ) -> Result<(), Problem> {
        if let Some(fault) = rift.get("fault") {
            self.faults = Some(Box::new(Faults::compile(fault, &self.rules, warnings)?));
        }
        if let Some(conditional) = rift.get("conditional") {
            conditional.require_http(self.rules.protocol)?;
            self.delivery.conditional = Conditional::compile(conditional, warnings)?.map(Box::new);
        }
        if let Some(ops) = rift.get("stateOps") {
            let ops = ops.items()?.map(|op| StateOp::compile(op, warnings));
            self.state_ops = ops.collect::<Result<_, _>>()?;
        }
        if rift.get("dataset").is_some() {
            warnings.push("_rift.dataset has no effect; use a lookup behavior".into());
        }
        Ok(())
    }

    fn set_is(&mut self, fields: &Value, is_templated: bool, warnings: &mut Warnings) {
        // What an upstream sent is replayed as it came, whatever looks like a token in it.
        let is_recorded = fields.get("_proxyResponseTime").is_some() || raw_body(fields).is_some();
        let has_rift_tokens = self.rules.protocol.is_http() && (is_templated || !is_recorded);
        let vocabulary = Vocabulary {
            expressions: is_templated,
            request: has_rift_tokens,
            dates: has_rift_tokens,
            ..Vocabulary::of_fills(self.stages.first().map_or(&[], |stage| &stage.fills))
        };
        let mut state_keys = Vec::new();
        let mut note = |text: &Text| {
            state_keys.extend(text.state_keys().map(str::to_owned));
            warnings.extend(text.expressions().filter_map(|expression| expression.warning()));
        };
        let shape = if self.has_transforms() || !Form::suits(fields, vocabulary, &self.rules) {
            let draft = Draft::compile(fields, vocabulary);
            draft.each_text(&mut note);
            let fields = if fields.is_object() { fields.clone() } else { json!({}) };
            Shape::Draft(Box::new((fields, draft)))
        } else {
            let shape = Form::compile(fields, vocabulary, &self.rules).and_then(|form| {
                form.texts().into_iter().for_each(note);
                self.delivery.shape(form, &self.rules)
            });
            shape.unwrap_or_else(|failure| Shape::Broken(Box::new(failure)))
        };
        state_keys.sort();
        state_keys.dedup();
        (self.source, self.state_keys) = (Source::Is(Is(shape)), state_keys);
    }

    fn note_needs(&mut self) {
        let fills = self.stages.iter().flat_map(|stage| &stage.fills);
        self.tables = fills.filter_map(Fill::table).cloned().collect();
        self.needs_performing = !matches!(self.source, Source::Is(_))
            || self.has_transforms()
            || self.stages.iter().any(|stage| !stage.wait_scripts().is_empty())
            || !self.state_keys.is_empty()
            || !self.state_ops.is_empty();
    }
}

impl Delivery {
    /// Does now whatever work is the same for every request.
    fn shape(&mut self, form: Form, rules: &Rules) -> Result<Shape, super::Failure> {
        if form.is_fixed() && self.is_steady() {
            let reply = self.reply(form.fixed_parts()?, None, rules, &mut Draws::seed_from_u64(0));
            return reply.map(Shape::Fixed);
        }
        let body = self.generated.as_ref().or(form.fixed_body()).filter(|_| self.stream.is_none());
        if let Some((conditional, body)) = self.conditional.as_mut().zip(body) {
            conditional.fix_body(body);
        }
        Ok(Shape::Form(Box::new(form)))
    }
}

fn kind_of(response: &Value) -> Result<&'static str, Problem> {
    let refuse = |message: &str| Err(Problem::bad_data(message).with_source(response));
    let mut kinds = RESPONSE_TYPES.into_iter().filter(|kind| truthy(response, kind).is_some());
    let has_script = !response["_rift"]["script"].is_null();
    match (kinds.next(), kinds.next()) {
        (Some(_), Some(_)) => refuse("each response object must have only one response type"),
        (Some("is"), _) if has_script => refuse("_rift.script never runs beside `is`; keep one"),
        (Some(kind), None) => Ok(kind),
        (None, _) if has_script => Ok("script"),
        (None, _) if ["_rift", "generate"].iter().any(|key| response[key].is_object()) => Ok("is"),
        (None, _) => refuse("unrecognized response type"),
    }
}

fn rift_script(
    rift: &Written<'_>,
    rules: &Rules,
    warnings: &mut Warnings,
) -> Result<Script, Problem> {
    let script = rift.require("script")?;
    script.require_http(rules.protocol)?;
    script.warn_of_unknown(&["engine", "code"], warnings)?;
    let idle = ["fault", "templated", "dataset"].into_iter().filter_map(|key| rift.get(key));
    warnings.extend(idle.map(|key| format!("{} has no effect beside _rift.script", key.path)));
    let (engine, code) = (script.require("engine")?.text()?, script.require("code")?.text()?);
    Script::rift(engine, code).map_err(|it| it.with_source(script.value).within(&script.path))
}
