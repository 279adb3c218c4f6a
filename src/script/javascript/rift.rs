//! `_rift.script` in JavaScript. The `ctx` API itself is in `rift.cjs`.

use rquickjs::{Context, Ctx, Function, Object, Result, Runtime};

use super::convert::{define, to_js};
use super::hooks::Run;
use super::{SCRIPT_FILE, errors, evaluate};
use crate::script::Failure;
use crate::script::analysis::RiftShape;
use crate::script::rift::{REQUEST_MEMBERS, Surroundings};

/// Parsing happens on the caller's own stack, of which this much is sure to be free.
const CHECK_STACK_BYTES: usize = 256 << 10;

/// Wraps `body` on its first line, so that line numbers stay the user's. Every call gets fresh
/// variables, and the body may declare its own `delay` or `ctx`.
fn wrap<'js>(ctx: &Ctx<'js>, implicit: &[&str], body: &str) -> Result<Function<'js>> {
    let variables: String = implicit.iter().map(|name| format!("var {name}; ")).collect();
    let wrapped = format!(
        "(function (ctx, http, pass, delay, reset) {{ {variables}return (() => {{ {body}\n}})(); }})"
    );
    evaluate(ctx, wrapped, SCRIPT_FILE, false)
}

pub fn compile<'js>(ctx: &Ctx<'js>, code: &str) -> Result<Function<'js>> {
    let shape = RiftShape::of(code);
    if shape.defines_respond {
        return wrap(ctx, &shape.implicit, &format!("{code}\n; return respond(ctx);"));
    }
    if let Some(last) = shape.last_statement {
        let body = format!("{} return ({}\n);", &code[..last.start], &code[last]);
        match wrap(ctx, &shape.implicit, &body) {
            Ok(compiled) => return Ok(compiled),
            Err(error) => drop(errors::caught(ctx, error)),
        }
    }
    // Only `eval` gives the value of a final `if` or `try`, at the price of parsing on every call.
    let quoted = serde_json::Value::from(code);
    let body = format!(
        "const $ = eval({quoted}); return typeof respond === 'function' ? respond(ctx) : $;"
    );
    wrap(ctx, &shape.implicit, &body)
}

/// Parses the body of a function, and runs none of it.
pub fn check_syntax(code: &str, strict: bool) -> std::result::Result<(), Failure> {
    let context = Runtime::new().and_then(|runtime| {
        runtime.set_max_stack_size(CHECK_STACK_BYTES);
        Context::full(&runtime)
    });
    let context = context.map_err(|error| Failure::new(error.to_string()))?;
    context.with(|ctx| {
        // Throwing first keeps text that closes the function early from running.
        let wrapped = format!("throw null; (function () {{ {code}\n}})");
        let thrown = evaluate::<()>(&ctx, wrapped, SCRIPT_FILE, strict)
            .map_err(|error| errors::caught(&ctx, error));
        thrown.or_else(|thrown| {
            if thrown.is_null() { Ok(()) } else { Err(errors::describe(&thrown, false)) }
        })
    })
}

pub fn respond<'js>(
    run: &Run<'_, 'js>,
    compiled: Function<'js>,
    surroundings: &Surroundings,
) -> Result<()> {
    let (ctx, wanted) = (&run.ctx, &run.script.needs().request);
    run.realm.is_rift.set(true);
    let request = Object::new(ctx.clone())?;
    for name in REQUEST_MEMBERS.into_iter().filter(|name| wanted.has(name)) {
        define(&request, name, to_js(ctx, &surroundings.request_member(run.request, name))?)?;
    }
    let Surroundings { flow_id, stub_id, scenario, .. } = surroundings;
    let arguments =
        (run.call, compiled, request, flow_id.as_str(), stub_id.as_deref(), scenario.as_deref());
    run.kept.call(ctx, "respondRift", arguments)
}
