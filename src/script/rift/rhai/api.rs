//! The `ctx` object and the result functions, as Rhai sees them.

use std::rc::Rc;

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString};
use serde_json::Value;

use super::convert::{to_dynamic, to_json};
use crate::model::Request;
use crate::model::headers::header_text;
use crate::script::rift::{Decision, REQUEST_MEMBERS, Surroundings, call_state};
use crate::script::{Host, Level};

/// What `logger.debug` is called once compiled.
pub const DEBUG_METHOD: &str = "Debug";

type Fallible<T> = Result<T, Box<EvalAltResult>>;

#[derive(Clone)]
pub struct Context(Rc<(Request<'static>, Surroundings)>);

impl Context {
    pub fn new(request: Request<'static>, surroundings: Surroundings) -> Self {
        Self(Rc::new((request, surroundings)))
    }
}

/// `ctx.request`, each member of which is worked out when it is read.
#[derive(Clone)]
pub struct RequestView(Context);

impl RequestView {
    fn member(&self, name: &str) -> Value {
        let (request, surroundings) = &*self.0.0;
        surroundings.request_member(request, name)
    }

    pub fn to_json(&self) -> Value {
        REQUEST_MEMBERS.iter().map(|&name| (name, self.member(name))).collect()
    }
}

#[derive(Clone)]
struct Flow(ImmutableString);

#[derive(Clone)]
struct Store;

#[derive(Clone)]
struct Logger;

pub fn register(engine: &mut Engine, host: &Rc<dyn Host>) {
    register_context(engine, host);
    register_state(engine, host);
    register_results(engine, host);

    let clock = host.clone();
    engine.register_fn("timestamp_header", move || httpdate::fmt_http_date(clock.now()));
    // The standard `sleep` would block the whole core.
    let refusal = "sleep() is not available; return delay(ms) instead";
    engine.register_fn("sleep", move |_: i64| -> Fallible<()> { Err(refusal.into()) });
    engine.register_fn("sleep", move |_: f64| -> Fallible<()> { Err(refusal.into()) });
}

fn register_context(engine: &mut Engine, host: &Rc<dyn Host>) {
    let reader = host.clone();
    engine
        .register_type_with_name::<Context>("ctx")
        .register_type_with_name::<RequestView>("request")
        .register_type_with_name::<Logger>("logger")
        .register_get("request", |context: &mut Context| RequestView(context.clone()))
        .register_get("flowId", |context: &mut Context| context.0.1.flow_id.clone())
        .register_get("state", |context: &mut Context| Flow(context.0.1.flow_id.as_str().into()))
        .register_get("store", |_: &mut Context| Store)
        .register_get("logger", |_: &mut Context| Logger)
        .register_get("stub", move |context: &mut Context| -> Fallible<Dynamic> {
            Ok(to_dynamic(context.0.1.stub(&*reader)?))
        })
        // Rhai falls back to the indexer for a property that has no getter.
        .register_indexer_get(|request: &mut RequestView, name: &str| {
            to_dynamic(request.member(name))
        })
        .register_fn("header", |request: &mut RequestView, name: &str| {
            let value = request.0.0.0.http().and_then(|request| request.headers().get(name));
            value.map_or(Dynamic::UNIT, |value| header_text(value).into_owned().into())
        });
    for (name, level) in Level::NAMED {
        let (host, name) = (host.clone(), if level == Level::Debug { DEBUG_METHOD } else { name });
        engine.register_fn(name, move |_: &mut Logger, text: Dynamic| {
            host.log(level, &text.to_string())
        });
    }
}

fn register_state(engine: &mut Engine, host: &Rc<dyn Host>) {
    engine
        .register_type_with_name::<Flow>("state")
        .register_type_with_name::<Store>("store")
        .register_fn("flow", |_: &mut Store, id: Dynamic| Flow(id.to_string().into()));
    for (name, method, arity) in [
        ("clear", "clear", 0),
        ("get", "get", 1),
        ("exists", "exists", 1),
        ("delete", "delete", 1),
        ("incr", "incr", 1),
        ("ttl", "ttl", 1),
        ("ttl", "ttl", 2),
        ("get_or", "getOr", 2),
        ("set", "set", 2),
        ("incr_by", "incrBy", 2),
        ("cas", "cas", 3),
    ] {
        let host = host.clone();
        let call = move |flow: &mut Flow, arguments: &[Dynamic]| -> Fallible<Dynamic> {
            let arguments: Result<Vec<_>, _> =
                arguments.iter().map(|value| to_json(value, &*host)).collect();
            Ok(to_dynamic(call_state(&*host, &flow.0, method, &arguments?)?))
        };
        match arity {
            0 => engine.register_fn(name, move |flow: &mut Flow| call(flow, &[])),
            1 => engine.register_fn(name, move |flow: &mut Flow, key: Dynamic| call(flow, &[key])),
            2 => engine.register_fn(name, move |flow: &mut Flow, key: Dynamic, value: Dynamic| {
                call(flow, &[key, value])
            }),
            _ => engine.register_fn(
                name,
                move |flow: &mut Flow, key: Dynamic, old: Dynamic, new: Dynamic| {
                    call(flow, &[key, old, new])
                },
            ),
        };
    }
}

fn register_results(engine: &mut Engine, host: &Rc<dyn Host>) {
    let host = host.clone();
    engine
        .register_type_with_name::<Decision>("result")
        .register_fn("pass", || Decision::Pass)
        .register_fn("reset", || Decision::Reset)
        .register_fn("delay", |ms: i64| Decision::Delay(ms.max(0).unsigned_abs()))
        .register_fn("delay", |ms: f64| Decision::Delay(ms as u64))
        .register_fn("http", |status: i64| Decision::Http {
            status,
            headers: Vec::new(),
            body: String::new(),
        })
        .register_fn("http", move |status: i64, body: Dynamic| -> Fallible<Decision> {
            let (headers, body) = match to_json(&body, &*host)? {
                Value::Null => (Vec::new(), String::new()),
                Value::String(text) => (Vec::new(), text),
                other => {
                    (vec![("Content-Type".into(), "application/json".into())], other.to_string())
                }
            };
            Ok(Decision::Http { status, headers, body })
        })
        .register_fn("header", |decision: &mut Decision, name: &str, value: Dynamic| {
            if let Decision::Http { headers, .. } = decision {
                headers.push((name.to_owned(), value.to_string()));
            }
            decision.clone()
        });
}
