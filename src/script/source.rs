//! A script as a stub holds it: its text, the hook it serves, and what it can reach.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;

use super::{Failure, Needs, analysis, javascript, rift};
use crate::model::json::as_number;
use crate::model::{Problem, ProblemKind};

/// The place in a stub that calls a script, which fixes its arguments and its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Hook {
    Response,
    Predicate,
    Decorate,
    Generator,
    Wait,
    EndOfRequest,
    /// `_rift.script`.
    Rift,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Language {
    JavaScript,
    Rhai,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::JavaScript => "javascript",
            Self::Rhai => "rhai",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Script(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    hook: Hook,
    language: Language,
    source: Box<str>,
    id: u128,
    needs: OnceLock<Needs>,
}

impl Script {
    /// A script for one of Mountebank's hooks. A syntax error shows when it is first run.
    pub fn new(hook: Hook, source: &str) -> Self {
        let is_rhai = hook == Hook::Decorate && !analysis::starts_as_function(source);
        Self::build(hook, if is_rhai { Language::Rhai } else { Language::JavaScript }, source)
    }

    /// A `_rift.script`, whose syntax is checked now.
    pub fn rift(engine: &str, code: &str) -> Result<Self, Problem> {
        let (language, checked) = match engine {
            "rhai" => (Language::Rhai, rift::rhai::check_syntax(code)),
            "javascript" | "js" => (Language::JavaScript, javascript::check_syntax(code, false)),
            _ => {
                let message = format!("unknown script engine `{engine}`; use rhai or javascript");
                return Err(Problem::bad_data(message));
            }
        };
        checked.map_err(|failure| Problem::bad_data(invalid(language, code, &failure)))?;
        if analysis::lacks_entry_point(code) {
            let message =
                "the script only defines functions, so none would run; name one `respond(ctx)`";
            return Err(Problem::bad_data(message));
        }
        Ok(Self::build(Hook::Rift, language, code))
    }

    /// Why a script from [`Script::new`] would fail on every call without running at all.
    pub fn syntax_fault(&self) -> Option<String> {
        let (language, source) = (self.language(), self.source());
        let checked = match language {
            Language::Rhai => rift::rhai::check_syntax(source),
            Language::JavaScript => {
                javascript::check_syntax(&format!("return ({source}\n);"), true)
            }
        };
        checked.err().map(|failure| invalid(language, source, &failure))
    }

    fn build(hook: Hook, language: Language, source: &str) -> Self {
        let seed = (hook as u64) << 8 | language as u64;
        let id = xxhash_rust::xxh3::xxh3_128_with_seed(source.as_bytes(), seed);
        Self(Arc::new(Inner { hook, language, source: source.into(), id, needs: OnceLock::new() }))
    }

    pub fn hook(&self) -> Hook {
        self.0.hook
    }

    pub fn language(&self) -> Language {
        self.0.language
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// Equal for equal scripts, so that stubs with the same text share one compiled copy.
    pub fn id(&self) -> u128 {
        self.0.id
    }

    pub fn needs(&self) -> &Needs {
        self.0.needs.get_or_init(|| match self.language() {
            Language::JavaScript => Needs::of(self.hook(), self.source()),
            Language::Rhai => Needs::whole_request(),
        })
    }
}

fn invalid(language: Language, source: &str, failure: &Failure) -> String {
    format!("invalid {} script: {}", language.name(), failure.located(source))
}

impl PartialEq for Script {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

/// The time limit that an imposter's fields set for its scripts, if they set one.
pub fn time_limit(imposter_fields: &Value) -> Result<Option<Duration>, Problem> {
    let given = &imposter_fields["_rift"]["scriptEngine"]["timeoutMs"];
    let limit = as_number(given).filter(|ms| (1.0..=f64::from(u32::MAX)).contains(ms));
    if limit.is_none() && !given.is_null() {
        let message = format!(
            "timeoutMs must be a number of milliseconds from 1 to {}, not {given}",
            u32::MAX
        );
        return Err(Problem::bad_data(message).within("_rift.scriptEngine.timeoutMs"));
    }
    Ok(limit.map(|ms| Duration::from_secs_f64(ms / 1e3)))
}

/// Refuses a script unless the operator allowed them. `source` is the stub that holds it.
pub fn require_injection(allowed: bool, source: &Value) -> Result<(), Problem> {
    // Clients compare this message with Mountebank's.
    const REFUSAL: &str =
        "JavaScript injection is not allowed unless mb is run with the --allowInjection flag";
    if allowed {
        return Ok(());
    }
    Err(Problem::new(ProblemKind::InvalidInjection, REFUSAL).with_source(source))
}
