//! Runs Rhai: `_rift.script`, and a `decorate` that is not a JavaScript function.

mod api;
mod convert;

use std::rc::Rc;

use foldhash::HashMap;
use rhai::packages::{Package, StandardPackage};
use rhai::{AST, CallFnOptions, Dynamic, EvalAltResult, OptimizationLevel, Scope};
use serde_json::{Value, json};

use self::api::{Context, DEBUG_METHOD};
use super::{Decision, NOT_A_DECISION, Surroundings};
use crate::limits;
use crate::model::Request;
use crate::model::json::to_text;
use crate::script::{Failure, Host, Input, Level, Library, Outcome, Script};

/// Operations between two questions to the host, which cost about as much as one operation.
const OPERATIONS_PER_CHECK: u64 = 16;

pub struct Rhai {
    engine: rhai::Engine,
    host: Rc<dyn Host>,
    compiled: HashMap<u128, AST>,
}

/// An engine with no functions and no way to read modules from disk.
fn bounded_engine() -> rhai::Engine {
    let mut engine = rhai::Engine::new_raw();
    engine
        .set_max_expr_depths(limits::MAX_RHAI_EXPRESSION_DEPTH, limits::MAX_RHAI_EXPRESSION_DEPTH)
        .set_max_call_levels(limits::MAX_RHAI_CALL_DEPTH)
        .set_max_string_size(limits::MAX_SCRIPT_DATA_BYTES)
        .set_max_array_size(limits::MAX_RHAI_ITEMS)
        .set_max_map_size(limits::MAX_RHAI_ITEMS);
    engine
}

pub fn check_syntax(code: &str) -> Result<(), Failure> {
    let mut engine = bounded_engine();
    engine.set_optimization_level(OptimizationLevel::None);
    compile(&engine, code).map(drop)
}

/// Rhai reserves `debug` and refuses it as a method, so each `logger.debug` that the parser stops
/// at is given another name of the same length.
fn compile(engine: &rhai::Engine, code: &str) -> Result<AST, Failure> {
    let mut code = code.to_owned();
    loop {
        let error = match engine.compile(&code) {
            Ok(ast) => return Ok(ast),
            Err(error) => error,
        };
        let (line, column) = (error.1.line().unwrap_or(1), error.1.position().unwrap_or(1));
        let line_start: usize = code.split_inclusive('\n').take(line - 1).map(str::len).sum();
        let at = code[line_start..].char_indices().nth(column - 1).map(|(at, _)| line_start + at);
        match at.filter(|&at| code[..at].ends_with('.') && code[at..].starts_with("debug")) {
            Some(at) => code.replace_range(at..at + DEBUG_METHOD.len(), DEBUG_METHOD),
            None => return Err(describe(error.into())),
        }
    }
}

impl Rhai {
    pub fn new(host: &Rc<dyn Host>, library: &Library) -> Self {
        let mut engine = bounded_engine();
        let standard = library.rhai.get_or_init(|| StandardPackage::new().as_shared_module());
        engine.register_global_module(standard.clone());
        api::register(&mut engine, host);

        let [printer, debugger, watcher] = [host; 3].map(Rc::clone);
        engine.on_print(move |text| printer.log(Level::Info, text));
        engine.on_debug(move |text, _, _| debugger.log(Level::Debug, text));
        engine.on_progress(move |operations| {
            if watcher.stack_is_low() {
                return Some(Dynamic::FALSE);
            }
            (operations % OPERATIONS_PER_CHECK == 0 && watcher.must_stop()).then_some(Dynamic::TRUE)
        });
        Self { engine, host: host.clone(), compiled: HashMap::default() }
    }

    pub fn run(&mut self, script: &Script, request: &Request<'_>, input: &Input) -> Outcome {
        if !self.compiled.contains_key(&script.id()) {
            let ast = compile(&self.engine, script.source())?;
            if self.compiled.len() >= limits::MAX_COMPILED_SCRIPTS {
                self.compiled.clear();
            }
            self.compiled.insert(script.id(), ast);
        }
        let ast = &self.compiled[&script.id()];
        match input {
            Input::Rift(surroundings) => self.respond(ast, request, surroundings),
            Input::Response(response) => self.decorate(ast, request, response.clone()),
            Input::None | Input::Binary => {
                Err(Failure::new("this hook takes JavaScript, not Rhai"))
            }
        }
    }

    fn respond(&self, ast: &AST, request: &Request<'_>, surroundings: &Surroundings) -> Outcome {
        let context = Context::new(request.clone().into_owned(), surroundings.clone());
        let mut scope = Scope::new();
        scope.push("ctx", context.clone());
        let result: Result<Dynamic, _> =
            if ast.iter_functions().any(|function| function.name == "respond") {
                let options = CallFnOptions::new().rewind_scope(false);
                self.engine.call_fn_with_options(options, &mut scope, ast, "respond", (context,))
            } else {
                self.engine.eval_ast_with_scope(&mut scope, ast)
            };
        let result = result.map_err(|error| describe(*error))?;
        let decision = if result.is_unit() { Some(Decision::Pass) } else { result.try_cast() };
        Ok(json!(decision.ok_or_else(|| Failure::new(NOT_A_DECISION))?))
    }

    /// The script sees a whole response with a text body. Only what it changes is kept, so that
    /// `defaultResponse` still fills the rest.
    fn decorate(&self, ast: &AST, request: &Request<'_>, mut response: Value) -> Outcome {
        let shown = json!({
            "statusCode": response.get("statusCode").unwrap_or(&json!(200)),
            "headers": response.get("headers").unwrap_or(&json!({})),
            "body": response.get("body").map(to_text).unwrap_or_default(),
        });
        let mut scope = Scope::new();
        scope.push("request", convert::to_dynamic(request.to_json().into()));
        scope.push("response", convert::to_dynamic(shown.clone()));
        self.engine.run_ast_with_scope(&mut scope, ast).map_err(|error| describe(*error))?;

        let changed = scope.get("response").map(|response| convert::to_json(response, &*self.host));
        let (Some(Value::Object(changed)), Some(members)) =
            (changed.transpose().map_err(Failure::new)?, response.as_object_mut())
        else {
            return Err(Failure::new("`response` must stay a map"));
        };
        members.extend(changed.into_iter().filter(|(name, value)| shown[name] != *value));
        Ok(response)
    }
}

fn describe(mut error: EvalAltResult) -> Failure {
    let mut line = error.position().line();
    while let EvalAltResult::ErrorInFunctionCall(_, _, inner, _) = error {
        error = *inner;
        line = error.position().line().or(line);
    }
    match error.clear_position() {
        EvalAltResult::ErrorTerminated(late, _) if late.as_bool() == Ok(true) => {
            Failure::out_of_time(line)
        }
        EvalAltResult::ErrorTerminated(..) => Failure { line, ..Failure::new("Stack overflow") },
        other => Failure { line, ..Failure::new(other.to_string()) },
    }
}
