//! A response's `behaviors`, in stages that each end with a script or a command.

use std::time::Duration;

use serde_json::Value;

use super::Draws;
use super::fill::Fill;
use super::rules::ResponseRules;
use super::wait::{Wait, milliseconds};
use crate::limits::MAX_BEHAVIORS;
use crate::model::json::as_number;
use crate::model::{Problem, ProblemKind};
use crate::script::{Hook, Script, require_injection};

/// Behaviors that run together: waits and fills do not affect one another, so their order among
/// themselves matters only from fill to fill.
#[derive(Default)]
pub struct Stage {
    waits: Vec<Wait>,
    wait_scripts: Vec<Script>,
    pub(super) fills: Vec<Fill>,
    transform: Option<Transform>,
}

/// A behavior that takes the whole response and gives another.
pub enum Transform {
    Decorate(Script),
    /// A command line.
    Shell(String),
}

impl Stage {
    /// The sum of the waits that need no script.
    #[inline]
    pub fn delay(&self, draws: &mut Draws) -> Duration {
        self.waits.iter().map(|wait| wait.draw(draws)).sum()
    }

    pub fn wait_scripts(&self) -> &[Script] {
        &self.wait_scripts
    }

    pub fn has_fills(&self) -> bool {
        !self.fills.is_empty()
    }

    pub fn transform(&self) -> Option<&Transform> {
        self.transform.as_ref()
    }
}

impl Transform {
    /// The header that says that it failed.
    pub(super) fn marker(&self) -> &'static str {
        match self {
            Self::Decorate(_) => "x-rift-decorate-error",
            Self::Shell(_) => "x-rift-shelltransform-error",
        }
    }
}

const KINDS: [&str; 5] = ["wait", "copy", "lookup", "shellTransform", "decorate"];

pub(super) fn compile_stages(
    response: &Value,
    stub: &Value,
    rules: &ResponseRules,
) -> Result<Vec<Stage>, Problem> {
    let refuse = |message| Problem::bad_data(message).with_source(response).within("behaviors");
    let behaviors = match &response["behaviors"] {
        Value::Null => return Ok(Vec::new()),
        Value::Array(behaviors) if behaviors.len() <= MAX_BEHAVIORS => behaviors,
        _ => {
            return Err(refuse(format!("'behaviors' must be an array of {MAX_BEHAVIORS} at most")));
        }
    };
    let mut stages = Vec::<Stage>::new();
    for (index, behavior) in behaviors.iter().enumerate() {
        let mut stage = stages.pop_if(|last| last.transform.is_none()).unwrap_or_default();
        add_behavior(&mut stage, behavior, stub, rules).map_err(|problem| {
            problem.with_source(behavior).within(format_args!("behaviors[{index}]"))
        })?;
        stages.push(stage);
    }
    Ok(stages)
}

// Clients compare the messages below with Mountebank's.
fn add_behavior(
    stage: &mut Stage,
    behavior: &Value,
    stub: &Value,
    rules: &ResponseRules,
) -> Result<(), Problem> {
    let members = behavior.as_object();
    let members = members.ok_or_else(|| Problem::bad_data("a behavior must be an object"))?;
    let mut kinds = KINDS.into_iter().filter(|kind| members.contains_key(*kind));
    let kind = match (kinds.next(), kinds.next(), members.keys().next()) {
        (Some(kind), None, _) => kind,
        (Some(_), Some(_), _) => {
            return Err(Problem::bad_data("Each behavior object must have only one behavior type"));
        }
        (None, _, Some(key)) => {
            return Err(Problem::bad_data(format!("Unrecognized behavior: \"{key}\"")));
        }
        (None, _, None) => return Ok(()),
    };
    let field = Field { kind, path: kind.into(), value: &behavior[kind] };
    let allows_injection = rules.settings.allow_injection;
    match kind {
        "wait" => add_wait(stage, &field, stub, allows_injection)?,
        "copy" => stage.fills.push(Fill::copy(&field.as_root(), rules.rules.dialect)?),
        "lookup" => stage.fills.push(Fill::lookup(&field.as_root(), rules.rules.dialect)?),
        "decorate" => {
            let source = field.text("a JavaScript function")?;
            require_injection(allows_injection, stub)?;
            stage.transform = Some(Transform::Decorate(Script::new(Hook::Decorate, source)));
        }
        _ => {
            let command = field.text("the path to a command line application")?;
            if !allows_injection {
                let message = "Shell execution is not allowed unless mb is run with the --allowInjection flag";
                return Err(Problem::new(ProblemKind::InvalidInjection, message).with_source(stub));
            }
            stage.transform = Some(Transform::Shell(command.trim_end().to_owned()));
        }
    }
    Ok(())
}

fn add_wait(
    stage: &mut Stage,
    field: &Field<'_>,
    stub: &Value,
    allows_injection: bool,
) -> Result<(), Problem> {
    let written = field.value.get("inject").unwrap_or(field.value);
    let wait = match written {
        Value::String(text) => {
            require_injection(allows_injection, stub)?;
            let Some(ms) = as_number(written).or_else(|| leading_integer(text)) else {
                stage.wait_scripts.push(Script::new(Hook::Wait, text));
                return Ok(());
            };
            Wait::Fixed(milliseconds(ms))
        }
        Value::Number(_) => Wait::compile(written)
            .map_err(|_| field.refuse("must be an integer greater than or equal to 0"))?,
        // The stub is the source here, since a distribution alone does not say whose it is.
        Value::Object(members) if !members.is_empty() => Wait::compile(written)
            .map_err(|message| Problem::bad_data(message).with_source(stub).within("wait"))?,
        _ => return Err(field.refuse("must be a string or a number")),
    };
    stage.waits.push(wait);
    Ok(())
}

/// JavaScript's `parseInt`.
fn leading_integer(text: &str) -> Option<f64> {
    let text = text.trim_start();
    text[..text.find(|c: char| !c.is_ascii_digit())?].parse().ok()
}

/// A part of a behavior, which words its refusals as Mountebank does.
pub(super) struct Field<'a> {
    kind: &'static str,
    path: String,
    pub value: &'a Value,
}

impl<'a> Field<'a> {
    /// The same value, with paths that start at its members.
    fn as_root(&self) -> Self {
        Self { path: String::new(), ..*self }
    }

    fn member(&self, key: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { kind: self.kind, path: format!("{}{dot}{key}", self.path), value: &self.value[key] }
    }

    pub(super) fn optional(&self, key: &str) -> Option<Self> {
        Some(self.member(key)).filter(|member| !member.value.is_null())
    }

    pub(super) fn required(&self, key: &str) -> Result<Self, Problem> {
        self.optional(key).ok_or_else(|| self.member(key).refuse("required"))
    }

    /// A required member that is an object.
    pub(super) fn object(&self, key: &str) -> Result<Self, Problem> {
        let member = self.required(key)?;
        if member.value.is_object() { Ok(member) } else { Err(member.refuse("must be an object")) }
    }

    pub(super) fn text(&self, meaning: &str) -> Result<&'a str, Problem> {
        let refuse = || self.refuse(&format!("must be a string, representing {meaning}"));
        self.value.as_str().ok_or_else(refuse)
    }

    pub(super) fn refuse(&self, complaint: &str) -> Problem {
        Problem::bad_data(format!("{} behavior \"{}\" field {complaint}", self.kind, self.path))
    }
}
