//! Faults: `_rift.fault`, and the names of the ways to break a connection.

use std::time::Duration;

use rand::RngExt;
use serde_json::{Value, json};

use super::Draws;
use super::form::Form;
use super::rules::Rules;
use super::tokens::Vocabulary;
use super::wait::{Wait, milliseconds, time_of};
use super::written::{Warnings, Written};
use crate::model::json::{as_number, to_text};
use crate::model::{ConnectionFault, Problem, Reply};

const ERROR_MARKER: &[u8] = b"x-rift-fault: error\r\n";

pub(super) fn connection_fault(name: &Value) -> Option<ConnectionFault> {
    Some(match name.as_str()? {
        "CONNECTION_RESET_BY_PEER" | "reset" => ConnectionFault::Reset,
        "EMPTY_RESPONSE" | "empty" => ConnectionFault::Empty,
        "RANDOM_DATA_THEN_CLOSE" | "random" | "garbage" => ConnectionFault::RandomData,
        "MALFORMED_RESPONSE_CHUNK" | "malformed" => ConnectionFault::MalformedChunk,
        _ => return None,
    })
}

pub(super) fn unknown_fault(name: &Value) -> String {
    format!(
        "the fault {name} is unknown and never fires; use CONNECTION_RESET_BY_PEER, \
         EMPTY_RESPONSE, RANDOM_DATA_THEN_CLOSE or MALFORMED_RESPONSE_CHUNK"
    )
}

/// The parts of a `_rift.fault`, each with its probability.
pub(super) struct Faults {
    latency: Option<(f64, Wait)>,
    /// The broken connection, then the error: the first one drawn replaces the response.
    replacements: Vec<(f64, Reply)>,
}

impl Faults {
    pub(super) fn compile(
        written: Written<'_>,
        rules: &Rules,
        warnings: &mut Warnings,
    ) -> Result<Self, Problem> {
        written.warn_of_unknown(&["latency", "tcp", "error"], warnings)?;
        let latency = written.get("latency").map(|it| latency(it, warnings)).transpose()?;
        let mut replacements = Vec::new();
        if let Some(tcp) = written.get("tcp") {
            replacements.extend(breakage(tcp, warnings)?);
        }
        if let Some(error) = written.get("error") {
            replacements.push(error_reply(error, rules, warnings)?);
        }
        Ok(Self { latency, replacements })
    }

    /// The time to add, and what to send in place of the response.
    pub(super) fn draw(&self, draws: &mut Draws) -> (Duration, Option<&Reply>) {
        let latency = self.latency.as_ref().filter(|(chance, _)| draws.random_bool(*chance));
        let delay = latency.map_or(Duration::ZERO, |(_, wait)| wait.draw(draws));
        let drawn = self.replacements.iter().find(|(chance, _)| draws.random_bool(*chance));
        (delay, drawn.map(|(_, reply)| reply))
    }
}

fn probability(part: &Written<'_>, warnings: &mut Warnings) -> Result<f64, Problem> {
    let Some(written) = part.get("probability") else { return Ok(1.0) };
    let chance = as_number(written.value).ok_or_else(|| written.must_be("a number from 0 to 1"))?;
    let within = chance.clamp(0.0, 1.0);
    if within != chance {
        warnings.push(format!("{} is {chance}, and acts as {within}", written.path));
    }
    Ok(within)
}

fn latency(written: Written<'_>, warnings: &mut Warnings) -> Result<(f64, Wait), Problem> {
    written.warn_of_unknown(&["probability", "ms", "minMs", "maxMs"], warnings)?;
    let time = |key: &str| {
        let time = |it: Written<'_>| time_of(&it.path, it.value).map_err(|why| it.refuse(why));
        written.get(key).map(time).transpose()
    };
    let (min_ms, max_ms) = (time("minMs")?.unwrap_or(0.0), time("maxMs")?.unwrap_or(0.0));
    let wait = match time("ms")? {
        Some(ms) => Wait::Fixed(milliseconds(ms)),
        None => Wait::Uniform { min_ms, max_ms: max_ms.max(min_ms) },
    };
    Ok((probability(&written, warnings)?, wait))
}

fn breakage(
    written: Written<'_>,
    warnings: &mut Warnings,
) -> Result<Option<(f64, Reply)>, Problem> {
    let (chance, name) = if written.value.is_string() {
        (1.0, written.value)
    } else {
        written.warn_of_unknown(&["probability", "type"], warnings)?;
        let chance = as_number(&written.value["probability"]).filter(|it| (0.0..=1.0).contains(it));
        let name = Some(&written.value["type"]).filter(|name| name.is_string());
        chance.zip(name).ok_or_else(|| {
            written.must_be("a fault's name, or its `type` with a `probability` from 0 to 1")
        })?
    };
    let fault = connection_fault(name);
    if fault.is_none() {
        warnings.push(unknown_fault(name));
    }
    Ok(fault.map(|fault| (chance, Reply::Fault(fault))))
}

fn error_reply(
    written: Written<'_>,
    rules: &Rules,
    warnings: &mut Warnings,
) -> Result<(f64, Reply), Problem> {
    written.require_http(rules.protocol)?;
    written.warn_of_unknown(&["probability", "status", "body", "headers"], warnings)?;
    let fields = json!({
        "statusCode": written.get("status").map_or("503".into(), |status| to_text(status.value)),
        "headers": written.value["headers"],
        "body": written.value["body"],
    });
    let rules = rules.without_defaults();
    let reply = Form::compile(&fields, Vocabulary::default(), &rules)
        .and_then(|form| Ok(form.fixed_parts()?.into_reply(&rules, ERROR_MARKER, None)))
        .map_err(|failure| written.refuse(failure.problem.message))?;
    Ok((probability(&written, warnings)?, reply))
}
