//! Turns what a script threw into a failure that names the line.

use rquickjs::{Coerced, Ctx, Error, Value};

use super::guard::Stop;
use super::{Realm, SCRIPT_FILE};
use crate::script::Failure;

/// What QuickJS calls code run by `eval`.
const EVAL_FILE: &str = "<input>";

/// The exception behind `error`, which must be taken before anything else runs.
pub fn caught<'js>(ctx: &Ctx<'js>, error: Error) -> Value<'js> {
    if !error.is_exception() {
        rquickjs::Exception::throw_message(ctx, &error.to_string());
    }
    ctx.catch()
}

/// What was thrown, apart from any limit that caused it.
pub fn describe(thrown: &Value<'_>, eval_is_script: bool) -> Failure {
    let text_of = |value: rquickjs::Result<Value<'_>>| {
        let text =
            value.and_then(|value| value.get::<Coerced<rquickjs::String>>()?.to_string_lossy());
        text.map_err(|_| thrown.ctx().catch()).ok()
    };
    let member = |name| {
        thrown.as_object().filter(|_| thrown.is_error()).and_then(|error| text_of(error.get(name)))
    };
    let mut failure =
        Failure::new(text_of(Ok(thrown.clone())).unwrap_or_else(|| "an error".to_owned()));
    failure.thrown = member("message");
    failure.is_bare_throw = !thrown.is_error();

    let (mut module, mut evaluated) = (None, None);
    for (file, line) in member("stack").unwrap_or_default().lines().filter_map(frame) {
        if file == EVAL_FILE {
            evaluated.get_or_insert(line);
        } else if file == SCRIPT_FILE {
            failure.line = evaluated.filter(|_| eval_is_script).or(Some(line));
            break;
        }
        if file.starts_with('/') {
            module.get_or_insert_with(|| format!(" (in {file}:{line})"));
        }
    }
    failure.text.extend(module);
    failure
}

/// The file and line of `at name (file:line:column)` or `at file:line:column`.
fn frame(text: &str) -> Option<(&str, usize)> {
    let place = text.trim().strip_prefix("at ")?;
    let place = place
        .strip_suffix(')')
        .and_then(|call| call.split_once(" ("))
        .map_or(place, |(_, place)| place);
    let mut parts = place.rsplitn(3, ':').skip(1);
    let line = parts.next()?.parse().ok()?;
    Some((parts.next()?, line))
}

impl Realm {
    pub fn failure(&self, thrown: &Value<'_>) -> Failure {
        let mut failure = describe(thrown, self.is_rift.get());
        match self.guard.stop() {
            Some(stop) => failure = self.stopped(stop, failure.line),
            // QuickJS says only "not a function".
            None if failure.text.starts_with("TypeError") => {
                let missing = self.missing.take();
                failure.text.extend(
                    missing.map(|name| format!("; Fissure does not provide Node's `{name}`")),
                );
            }
            None => {}
        }
        failure
    }

    pub fn stopped(&self, stop: Stop, line: Option<usize>) -> Failure {
        match stop {
            Stop::Time => Failure::out_of_time(line),
            Stop::Memory => {
                let limit = self.guard.heap_limit_bytes >> 20;
                Failure {
                    line,
                    ..Failure::new(format!("the script ran out of memory; it may use {limit} MiB"))
                }
            }
        }
    }
}
