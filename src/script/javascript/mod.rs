//! JavaScript on QuickJS: one heap, the scripts compiled in it, and the states that it holds.

mod convert;
mod errors;
mod guard;
mod hooks;
mod modules;
mod natives;
mod rift;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use rquickjs::context::EvalOptions;
use rquickjs::function::IntoArgs;
use rquickjs::{
    Context, Ctx, FromJs, Function, IntoJs, Object, Persistent, Result, TypedArray, Value,
};

use self::convert::{to_js, to_json};
use self::guard::{Guard, Stop};
pub use self::modules::is_node_module;
pub use self::rift::check_syntax;
use super::{CallId, Event, Handle, Host, Job, StateKey};
use crate::model::Headers;

/// The file name under which a stub's own script appears in stack traces.
const SCRIPT_FILE: &str = "<script>";

/// What the engine shares with the native functions.
struct Realm {
    guard: Rc<Guard>,
    /// The last member of Node's API that this turn asked for in vain.
    missing: Cell<Option<String>>,
    /// Whether this turn runs a `_rift.script`, whose own text may be inside an `eval`.
    is_rift: Cell<bool>,
    /// Promises rejected with no handler so far, and their reasons. Emptied after every turn.
    rejected: RefCell<Vec<[Persistent<Value<'static>>; 2]>>,
}

/// Values must be dropped before their context, so `context` comes last.
pub struct JavaScript {
    kept: Kept,
    realm: Rc<Realm>,
    is_full: bool,
    context: Context,
}

struct Kept {
    /// The exports of `boot.cjs`.
    boot: Persistent<Object<'static>>,
    logger: Persistent<Value<'static>>,
    compiled: HashMap<u128, Persistent<Function<'static>>>,
    /// Each imposter's `state`, and the older one that only response scripts see.
    states: HashMap<StateKey, [Persistent<Value<'static>>; 2]>,
}

impl JavaScript {
    pub fn new(host: Rc<dyn Host>, heap_limit_bytes: usize) -> Result<Self> {
        let (context, guard) = Guard::new_context(host, heap_limit_bytes)?;
        let realm = Rc::new(Realm {
            guard,
            missing: Cell::default(),
            is_rift: Cell::default(),
            rejected: RefCell::default(),
        });
        let tracker = realm.clone();
        context.runtime().set_host_promise_rejection_tracker(Some(Box::new(
            move |ctx, promise, reason, is_handled| {
                let promise = Persistent::save(&ctx, promise);
                let mut rejected = tracker.rejected.borrow_mut();
                if !is_handled {
                    rejected.push([promise, Persistent::save(&ctx, reason)]);
                } else if let Some(index) =
                    rejected.iter().rposition(|[known, _]| *known == promise)
                {
                    rejected.remove(index);
                }
            },
        )));
        context.runtime().set_loader(modules::Imports, modules::Imports);
        let kept = context.with(|ctx| -> Result<Kept> {
            let boot = modules::boot(&ctx, natives::create(&ctx, &realm)?)?;
            Ok(Kept {
                logger: Persistent::save(&ctx, boot.get::<_, Value>("logger")?),
                boot: Persistent::save(&ctx, boot),
                compiled: HashMap::default(),
                states: HashMap::default(),
            })
        })?;
        Ok(Self { kept, realm, is_full: false, context })
    }

    pub fn start(&mut self, call: CallId, job: &Job<'_>) {
        self.turn(call, &mut |ctx, kept, realm| {
            let answer = match *job {
                Job::Hook { script, request, input, state } => {
                    let run = hooks::Run {
                        ctx: ctx.clone(),
                        kept,
                        realm,
                        call,
                        script,
                        request,
                        input,
                        state,
                    };
                    return run.start();
                }
                Job::Template { path, text } => kept.call(&ctx, "renderTemplate", (path, text))?,
                Job::Formatter { module, function, arguments } => {
                    let arguments = to_js(&ctx, &arguments.into())?;
                    return kept.call(&ctx, "callFormatter", (call, module, function, arguments));
                }
                Job::TakeState(key) => match kept.states.remove(&key) {
                    Some([state, legacy]) => kept.call(&ctx, "packState", (state, legacy))?,
                    None => Value::new_null(ctx.clone()),
                },
                Job::ForgetState(key) => kept.states.remove(&key).is_some().into_js(&ctx)?,
                Job::AdoptState(key, text) => {
                    let states: rquickjs::Array = kept.call(&ctx, "unpackState", (text,))?;
                    kept.states.insert(key, [states.get(0)?, states.get(1)?]);
                    Value::new_null(ctx.clone())
                }
            };
            realm.guard.host.finish(call, Ok(to_json(&realm.guard, &answer)?));
            Ok(())
        });
    }

    pub fn deliver(&mut self, call: CallId, handle: Handle, event: Event) {
        self.turn(call, &mut |ctx, kept, _| {
            let bytes = |data: &[u8]| TypedArray::<u8>::new_copy(ctx.clone(), data)?.into_js(&ctx);
            let (kind, details) = match &event {
                Event::Tick => ("tick", Vec::new()),
                Event::Connected => ("connect", Vec::new()),
                Event::Cancelled => ("cancel", Vec::new()),
                Event::Ended => ("end", Vec::new()),
                Event::Data(data) => ("data", vec![bytes(data)?]),
                Event::Failed(error) => ("error", vec![natives::system_error(&ctx, error, "")?]),
                Event::Response { status, header_block, body } => {
                    let headers = Headers(header_block).iter();
                    let raw: Vec<String> = headers
                        .flat_map(|line| [line.name_text().into(), line.value_text().into()])
                        .collect();
                    let reason = http::StatusCode::from_u16(*status)
                        .ok()
                        .and_then(|code| code.canonical_reason());
                    let reason = reason.unwrap_or_default().into_js(&ctx)?;
                    (
                        "response",
                        vec![status.into_js(&ctx)?, reason, raw.into_js(&ctx)?, bytes(body)?],
                    )
                }
            };
            kept.call(&ctx, "deliver", (handle, kind, details))
        });
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Runs `work` and every promise job that follows from it, blaming `call` for what goes wrong.
    fn turn(
        &mut self,
        call: CallId,
        work: &mut dyn for<'js> FnMut(Ctx<'js>, &mut Kept, &Realm) -> Result<()>,
    ) {
        let (realm, kept, guard) = (&*self.realm, &mut self.kept, &self.realm.guard);
        guard.begin(&self.context);
        realm.missing.set(None);
        realm.is_rift.set(false);
        self.context.with(|ctx| {
            let fail = |thrown: Value<'_>| guard.host.finish(call, Err(realm.failure(&thrown)));
            if let Err(error) = work(ctx.clone(), kept, realm) {
                fail(errors::caught(&ctx, error));
            }
            while let Err(error) = ctx.drain_jobs() {
                fail(error.into_value(&ctx).unwrap_or_else(|error| errors::caught(&ctx, error)));
            }
            // Describing a reason can run script code, which can reject further promises.
            while let Some([_, reason]) = realm.rejected.take().into_iter().next() {
                reason.restore(&ctx).into_iter().for_each(fail);
            }
        });
        if let Some(stop) = guard.stop() {
            guard.host.finish(call, Err(realm.stopped(stop, None)));
            if stop == Stop::Memory {
                self.context.runtime().run_gc();
                self.is_full = guard.heap_bytes() > guard.heap_limit_bytes / 10 * 9;
            }
        }
    }
}

impl Kept {
    fn call<'js, R: FromJs<'js>>(
        &self,
        ctx: &Ctx<'js>,
        name: &str,
        arguments: impl IntoArgs<'js>,
    ) -> Result<R> {
        self.boot.clone().restore(ctx)?.get::<_, Function>(name)?.call(arguments)
    }
}

fn evaluate<'js, R: FromJs<'js>>(
    ctx: &Ctx<'js>,
    source: String,
    file: &str,
    strict: bool,
) -> Result<R> {
    if ["RegExp.$", "RegExp.lastMatch"].iter().any(|name| source.contains(name)) {
        ctx.eval::<(), _>("RegExp.keepLastMatch?.()")?;
    }
    let mut options = EvalOptions::default();
    options.strict = strict;
    options.filename = Some(file.to_owned());
    ctx.eval_with_options(source, options)
}
