//! Resolves `_rift.script` to `{engine, code}` once, so that no node reads a file while serving.

use serde_json::{Value, json};

use crate::model::Problem;

/// Reads the script file that a config names, or says why it may not be read.
pub type ScriptFiles<'a> = &'a dyn Fn(&str) -> Result<String, Problem>;

/// Resolves every entry of the imposter's `_rift.scripts`.
pub(super) fn inline_library(fields: &mut Value, files: ScriptFiles<'_>) -> Result<(), Problem> {
    let default_engine = default_engine(fields).to_owned();
    let library = match fields.pointer_mut("/_rift/scripts") {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Object(library)) => library,
        Some(other) => {
            let problem = Problem::bad_data("'_rift.scripts' must map names to scripts");
            return Err(problem.with_source(other).within("_rift.scripts"));
        }
    };
    for (name, script) in library {
        let resolved = match source(script) {
            Ok(("ref", _)) => Err(Problem::bad_data("a named script cannot itself be a 'ref'")),
            Ok(source) => resolve(script, source, &default_engine, files),
            Err(problem) => Err(problem),
        };
        *script = resolved.map_err(|problem| {
            problem.with_source(script).within(format_args!("_rift.scripts.{name}"))
        })?;
    }
    Ok(())
}

pub(super) fn inline(
    script: &mut Value,
    fields: &Value,
    files: ScriptFiles<'_>,
) -> Result<(), Problem> {
    let resolved = source(script).and_then(|source| match source {
        ("ref", name) => fields["_rift"]["scripts"].get(name).cloned().ok_or_else(|| {
            Problem::bad_data(format!("the imposter's '_rift.scripts' has no script `{name}`"))
        }),
        source => resolve(script, source, default_engine(fields), files),
    });
    *script = resolved.map_err(|problem| problem.with_source(script))?;
    Ok(())
}

fn default_engine(fields: &Value) -> &str {
    fields["_rift"]["scriptEngine"]["defaultEngine"].as_str().unwrap_or("rhai")
}

/// Which of `code`, `file` and `ref` the script has, and its text.
fn source(script: &Value) -> Result<(&'static str, &str), Problem> {
    let mut given = ["code", "file", "ref"].into_iter().filter(|key| !script[key].is_null());
    let only = given.next().filter(|_| given.next().is_none());
    only.and_then(|key| Some((key, script[key].as_str()?))).ok_or_else(|| {
        Problem::bad_data("a script needs exactly one of 'code', 'file' and 'ref', as a string")
    })
}

fn resolve(
    script: &Value,
    (key, text): (&str, &str),
    default_engine: &str,
    files: ScriptFiles<'_>,
) -> Result<Value, Problem> {
    let extension = text.rsplit_once('.').filter(|_| key == "file").map(|(_, end)| end);
    let engine = match (&script["engine"], extension.map(str::to_ascii_lowercase).as_deref()) {
        (Value::Null, Some("rhai")) => "rhai",
        (Value::Null, Some("js")) => "javascript",
        (Value::Null, _) => default_engine,
        (stated, _) => stated.as_str().unwrap_or_default(),
    };
    if !matches!(engine, "rhai" | "javascript" | "js") {
        let message = format!("unknown script engine `{engine}`; use `rhai` or `javascript`");
        return Err(Problem::bad_data(message));
    }
    let code = if key == "file" { files(text)? } else { text.to_owned() };
    Ok(json!({ "engine": engine, "code": code }))
}
