//! A script as a stub holds it: its text, the hook it serves, and what it can reach.

use std::sync::Arc;

use serde_json::Value;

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

#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    hook: Hook,
    language: Language,
    source: Arc<str>,
}

impl Script {
    /// A script for one of Mountebank's hooks. A syntax error shows when it is first run.
    pub fn new(hook: Hook, source: &str) -> Self {
        Self { hook, language: Language::JavaScript, source: source.into() }
    }

    /// A `_rift.script`, whose syntax is checked now.
    pub fn rift(engine: &str, code: &str) -> Result<Self, Problem> {
        let language = match engine {
            "rhai" => Language::Rhai,
            "javascript" | "js" => Language::JavaScript,
            _ => {
                let message = format!("unknown script engine `{engine}`; use rhai or javascript");
                return Err(Problem::bad_data(message));
            }
        };
        Ok(Self { hook: Hook::Rift, language, source: code.into() })
    }

    pub fn hook(&self) -> Hook {
        self.hook
    }

    pub fn language(&self) -> Language {
        self.language
    }

    pub fn source(&self) -> &str {
        &self.source
    }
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
