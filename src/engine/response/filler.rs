//! Filling the holes of a text from one request.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;
use std::time::SystemTime;

use serde::de::IgnoredAny;
use serde_json::Value;
use smallvec::SmallVec;

use super::Draws;
use super::expression::Expression;
use super::failure::Failure;
use super::fill::{Fill, Found};
use super::route_pattern::RoutePattern;
use super::table::{Table, TableSource};
use super::text::{Escape, Hole, Text};
use super::tokens::{Token, Vocabulary};
use crate::engine::matching::Probe;
use crate::limits::MAX_RENDERED_BYTES;
use crate::model::{Problem, ProblemKind};

/// The lookup files that have been read.
pub trait TableShelf {
    /// `None` where the file is missing or lacks the key column.
    fn table(&self, source: &Arc<TableSource>) -> Option<&Table>;
}

/// A request, and what its response may need from outside the engine.
#[derive(Clone, Copy)]
pub struct Scene<'a, 'r> {
    pub probe: &'a Probe<'r>,
    pub tables: &'a dyn TableShelf,
    /// The values of the flow's keys that the response reads.
    pub state: &'a [(&'a str, Value)],
    /// When the stub was written, in seconds since the Unix epoch.
    pub written_at: u64,
    pub clock: fn() -> SystemTime,
}

pub(super) struct Filler<'a, 'r> {
    pub scene: Scene<'a, 'r>,
    pub route: Option<&'a RoutePattern>,
    /// An expression that fails then fails the request, instead of giving no text.
    is_strict: bool,
    fills: &'a [Fill],
    /// One for each fill.
    found: SmallVec<[Found<'a>; 2]>,
    now: OnceCell<SystemTime>,
}

/// Room for a typical value in each hole, so that the buffer seldom grows.
const BYTES_PER_HOLE: usize = 40;

impl<'a, 'r> Filler<'a, 'r> {
    pub(super) fn new(
        scene: Scene<'a, 'r>,
        fills: &'a [Fill],
        route: Option<&'a RoutePattern>,
        is_strict: bool,
    ) -> Result<Self, Failure> {
        let mut found = SmallVec::new();
        for fill in fills {
            found.push(fill.select(scene)?);
        }
        Ok(Self { scene, route, is_strict, fills, found, now: OnceCell::new() })
    }

    /// One instant for the whole response.
    pub(super) fn now(&self) -> SystemTime {
        *self.now.get_or_init(self.scene.clock)
    }

    pub(super) fn bytes<'t>(
        &self,
        text: &'t Text,
        draws: &mut Draws,
    ) -> Result<Cow<'t, [u8]>, Failure> {
        if text.is_fixed() {
            return Ok(Cow::Borrowed(&text.fixed));
        }
        let mut out = Vec::with_capacity(text.fixed.len() + BYTES_PER_HOLE * text.holes.len());
        self.write(text, &mut out, draws)?;
        Ok(Cow::Owned(out))
    }

    pub(super) fn string(&self, text: &Text, draws: &mut Draws) -> Result<String, Failure> {
        Ok(String::from_utf8_lossy(&self.bytes(text, draws)?).into_owned())
    }

    fn write(&self, text: &Text, out: &mut Vec<u8>, draws: &mut Draws) -> Result<(), Failure> {
        let mut written = 0;
        for hole in &text.holes {
            out.extend_from_slice(&text.fixed[written..hole.at]);
            written = hole.at;
            self.write_hole(hole, out, draws)?;
            if out.len() > MAX_RENDERED_BYTES {
                let message =
                    format!("its tokens make the response over {MAX_RENDERED_BYTES} bytes");
                return Err(Problem::new(ProblemKind::BehaviorError, message).into());
            }
        }
        out.extend_from_slice(&text.fixed[written..]);
        Ok(())
    }

    pub(super) fn write_hole(
        &self,
        hole: &Hole,
        out: &mut Vec<u8>,
        draws: &mut Draws,
    ) -> Result<(), Failure> {
        match &hole.token {
            Token::Copied { fill, index, otherwise } => {
                let results = self.found[*fill].results();
                let Some(first) = results.first() else { return self.write(otherwise, out, draws) };
                let chosen = results.get(index.unwrap_or(self.fills[*fill].bare_index(results)));
                let text = chosen.unwrap_or(first);
                // What a regex cuts out of a JSON request is escaped already.
                let is_escaped = hole.escape == Escape::Quoted
                    && self.fills[*fill].cuts_raw_body()
                    && is_json_string_content(text);
                if is_escaped { Escape::None } else { hole.escape }.write(out, text);
                if let (Some(index), None) = (index, chosen) {
                    out.extend_from_slice(format!("[{index}]").as_bytes());
                }
            }
            Token::Cell { fill, column, otherwise } => {
                let Some(cell) = self.found[*fill].cell(column) else {
                    return self.write(otherwise, out, draws);
                };
                // A cell is the user's own text, so later behaviors fill its tokens.
                let later = Vocabulary { next_fill: fill + 1, ..Vocabulary::of_fills(self.fills) };
                if later.may_find(cell) {
                    return self.write(&Text::compile(cell, hole.escape, later), out, draws);
                }
                hole.escape.write(out, cell);
            }
            Token::Expression(expression) => self.write_expression(expression, hole, out, draws)?,
        }
        Ok(())
    }

    fn write_expression(
        &self,
        expression: &Expression,
        hole: &Hole,
        out: &mut Vec<u8>,
        draws: &mut Draws,
    ) -> Result<(), Failure> {
        let lands_in_json =
            matches!(hole.escape, Escape::Json | Escape::JsonLater | Escape::Quoted);
        match expression.evaluate(self, lands_in_json, draws) {
            Ok(text) => hole.escape.write(out, &text),
            Err(cause) if self.is_strict => {
                let problem = Problem::new(ProblemKind::Internal, expression.complaint(&cause));
                return Err(Failure::marked(problem, "x-rift-template-error"));
            }
            Err(_) => {}
        }
        Ok(())
    }
}

fn is_json_string_content(text: &str) -> bool {
    text.contains('\\') && serde_json::from_str::<IgnoredAny>(&format!("\"{text}\"")).is_ok()
}
