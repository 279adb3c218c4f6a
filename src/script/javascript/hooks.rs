//! Calls a script as Mountebank does, building only the arguments that it can reach.

use rquickjs::function::Args;
use rquickjs::{Coerced, Ctx, Function, IntoJs, Object, Persistent, Result, Value};
use serde_json::Value as Json;

use super::convert::{define, pairs_to_js, to_js, to_json};
use super::{Kept, Realm, SCRIPT_FILE, evaluate, rift};
use crate::limits::MAX_COMPILED_SCRIPTS;
use crate::model::{HttpRequest, Protocol, Request};
use crate::script::analysis::Role;
use crate::script::{CallId, Hook, Input, Script, StateKey};

pub struct Run<'a, 'js> {
    pub ctx: Ctx<'js>,
    pub kept: &'a mut Kept,
    pub realm: &'a Realm,
    pub call: CallId,
    pub script: &'a Script,
    pub request: &'a Request<'a>,
    pub input: &'a Input,
    pub state: StateKey,
}

/// The value of each [`Role`], or none where the script cannot tell it from `undefined`.
#[derive(Default)]
struct Arguments<'js>([Option<Value<'js>>; Role::Data as usize + 1]);

impl<'js> Arguments<'js> {
    fn set(&mut self, role: Role, value: Value<'js>) {
        self.0[role as usize] = Some(value);
    }

    fn get(&self, role: Role) -> Option<Value<'js>> {
        self.0[role as usize].clone()
    }

    fn apply(
        &self,
        function: &Function<'js>,
        roles: impl ExactSizeIterator<Item = Role>,
    ) -> Result<Value<'js>> {
        let mut list = Args::new(function.ctx().clone(), roles.len());
        list.push_args(roles.map(|role| self.get(role)))?;
        list.apply(function)
    }
}

impl<'js> Run<'_, 'js> {
    pub fn start(mut self) -> Result<()> {
        let compiled = self.compiled()?;
        if let Input::Rift(surroundings) = self.input {
            return rift::respond(&self, compiled, surroundings);
        }
        let (hook, arguments) = (self.script.hook(), self.arguments()?);
        // Mountebank evaluates the text anew for each call, so no closure in it keeps anything.
        let function = arguments.apply(&compiled, hook.ambient().iter().map(|(_, role)| *role))?;
        let Some(function) = function.as_function() else {
            return Err(rquickjs::Exception::throw_type(&self.ctx, "the script is not a function"));
        };
        let result = arguments.apply(function, hook.arguments().iter().copied())?;

        let is_truthy = || result.get::<Coerced<bool>>().map(|truth| truth.0);
        let answer = match hook {
            Hook::Predicate | Hook::EndOfRequest => is_truthy()?.into(),
            Hook::Wait => result.get::<Coerced<f64>>()?.0.into(),
            _ if is_thenable(&result)? => {
                return self.kept.call(
                    &self.ctx,
                    "settle",
                    (self.call, result, arguments.get(Role::Response)),
                );
            }
            Hook::Response if result.is_undefined() => return Ok(()),
            Hook::Decorate if !is_truthy()? => {
                self.json(&arguments.get(Role::Response).into_js(&self.ctx)?)?
            }
            _ => self.json(&result)?,
        };
        self.realm.guard.host.finish(self.call, Ok(answer));
        Ok(())
    }

    pub fn json(&self, value: &Value<'js>) -> Result<Json> {
        to_json(&self.realm.guard, value)
    }

    fn compiled(&mut self) -> Result<Function<'js>> {
        if let Some(compiled) = self.kept.compiled.get(&self.script.id()) {
            return compiled.clone().restore(&self.ctx);
        }
        let (hook, source) = (self.script.hook(), self.script.source());
        let compiled: Function = if hook == Hook::Rift {
            rift::compile(&self.ctx, source)?
        } else {
            let names: Vec<&str> = hook.ambient().iter().map(|(name, _)| *name).collect();
            // A file written as a module works in Mountebank, whose own `module` is in scope.
            let module = if source.contains("module.exports") { "const module = {};" } else { "" };
            let wrapped =
                format!("(function ({}) {{ {module} return ({source}\n); }})", names.join(", "));
            evaluate(&self.ctx, wrapped, SCRIPT_FILE, true)?
        };
        if self.kept.compiled.len() >= MAX_COMPILED_SCRIPTS {
            self.kept.compiled.clear();
        }
        self.kept.compiled.insert(self.script.id(), Persistent::save(&self.ctx, compiled.clone()));
        Ok(compiled)
    }

    fn arguments(&mut self) -> Result<Arguments<'js>> {
        let (ctx, hook, needs) = (&self.ctx, self.script.hook(), self.script.needs());
        let mut arguments = Arguments::default();
        arguments.set(Role::Logger, self.kept.logger.clone().restore(ctx)?);
        if hook == Hook::EndOfRequest {
            let data =
                self.request.to_json().get("data").map(|data| to_js(ctx, data)).transpose()?;
            let is_binary = matches!(self.input, Input::Binary);
            let data = if is_binary {
                self.kept.call(ctx, "fromBase64", (data,))?
            } else {
                data.into_js(ctx)?
            };
            arguments.set(Role::Data, data);
            return Ok(arguments);
        }
        if needs.state {
            if !self.kept.states.contains_key(&self.state) {
                let fresh = || {
                    Object::new(ctx.clone()).map(|state| Persistent::save(ctx, state.into_value()))
                };
                self.kept.states.insert(self.state, [fresh()?, fresh()?]);
            }
            let [state, legacy] = self.kept.states[&self.state].clone();
            arguments.set(Role::State, state.restore(ctx)?);
            arguments.set(Role::LegacyState, legacy.restore(ctx)?);
        }
        if needs.callback && hook == Hook::Response {
            arguments.set(Role::Callback, self.kept.call(ctx, "callbackFor", (self.call,))?);
        }
        if let Input::Response(response) = self.input {
            arguments.set(Role::Response, to_js(ctx, response)?);
        }

        let (config, request) = (Object::new(ctx.clone())?, Object::new(ctx.clone())?);
        arguments.set(Role::Request, request.clone().into_value());
        for (name, role) in [
            ("request", Role::Request),
            ("response", Role::Response),
            ("state", Role::State),
            ("logger", Role::Logger),
            ("callback", Role::Callback),
        ] {
            if needs.config.has(name)
                && let Some(value) = arguments.get(role)
            {
                define(&config, name, value)?;
            }
        }
        self.fill_request(&request, &config)?;
        arguments.set(Role::Config, config.into_value());
        Ok(arguments)
    }

    /// The fields go on `config` too, so that it can stand for the `request` of older scripts.
    fn fill_request(&self, request: &Object<'js>, config: &Object<'js>) -> Result<()> {
        let needs = self.script.needs();
        let fill = |name: &str, value: &dyn Fn() -> Result<Option<Value<'js>>>| -> Result<()> {
            let targets = [(request, needs.request.has(name)), (config, needs.config.has(name))];
            if targets.iter().any(|(_, wanted)| *wanted)
                && let Some(value) = value()?
            {
                for (object, _) in targets.iter().filter(|(_, wanted)| *wanted) {
                    define(object, name, value.clone())?;
                }
            }
            Ok(())
        };
        match self.request {
            Request::Http(http) => Protocol::Http
                .request_fields()
                .iter()
                .try_for_each(|name| fill(name, &|| http_field(&self.ctx, http, name))),
            Request::Fields(fields) => fields
                .all()
                .iter()
                .try_for_each(|(name, value)| fill(name, &|| to_js(&self.ctx, value).map(Some))),
        }
    }
}

fn http_field<'js>(
    ctx: &Ctx<'js>,
    request: &HttpRequest<'_>,
    name: &str,
) -> Result<Option<Value<'js>>> {
    let value = match name {
        "requestFrom" => request.request_from().into_js(ctx),
        "method" => request.method.as_ref().into_js(ctx),
        "path" => request.path().as_ref().into_js(ctx),
        "query" => pairs_to_js(ctx, &mut request.query()),
        "headers" => pairs_to_js(
            ctx,
            &mut request.headers().iter().map(|line| (line.name_text(), line.value_text())),
        ),
        "body" => request.body_text().as_ref().into_js(ctx),
        "ip" => request.peer.ip().to_string().into_js(ctx),
        _ => return request.form().map(|mut form| pairs_to_js(ctx, &mut form)).transpose(),
    };
    value.map(Some)
}

fn is_thenable(value: &Value<'_>) -> Result<bool> {
    let then = value
        .as_object()
        .map(|object| object.get::<_, Value>(rquickjs::atom::PredefinedAtom::Then));
    Ok(then.transpose()?.is_some_and(|then| then.is_function()))
}
