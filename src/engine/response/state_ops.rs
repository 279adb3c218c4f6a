//! `_rift.stateOps`: writes to the request's flow.

use super::Draws;
use super::failure::Failure;
use super::filler::Filler;
use super::text::{Escape, Text};
use super::tokens::{Token, Vocabulary};
use super::written::{Warnings, Written};
use crate::model::Problem;
use crate::model::flow::{FlowCommand, Piece, stored_form};

pub struct StateOp(Op);

enum Op {
    Fixed(FlowCommand),
    Set {
        key: String,
        value: Text,
        /// The keys to fetch first. There are none unless a filter is applied to one, since the
        /// flow's owner joins plain values itself.
        reads: Vec<String>,
    },
}

impl StateOp {
    pub(super) fn compile(written: Written<'_>, warnings: &mut Warnings) -> Result<Self, Problem> {
        let key = || written.require("key")?.text().map(str::to_owned);
        let name = written.require("op")?;
        let (op, known): (_, &[_]) = match name.text()? {
            "set" => {
                let value = written.require("value")?.text()?;
                (compile_set(key()?, value, warnings), &["op", "key", "value"])
            }
            "increment" => {
                let by = written
                    .get("by")
                    .map(|by| by.value.as_i64().ok_or_else(|| by.must_be("an integer")));
                let by = by.transpose()?.unwrap_or(1);
                (Op::Fixed(FlowCommand::Increment { key: key()?, by }), &["op", "key", "by"])
            }
            "delete" => (Op::Fixed(FlowCommand::Delete { key: key()? }), &["op", "key"]),
            "clearFlow" => (Op::Fixed(FlowCommand::Clear), &["op"]),
            _ => return Err(name.must_be("set, increment, delete or clearFlow")),
        };
        written.warn_of_unknown(known, warnings)?;
        Ok(Self(op))
    }

    /// The keys whose values the command is made from.
    pub fn reads(&self) -> &[String] {
        match &self.0 {
            Op::Fixed(_) => &[],
            Op::Set { reads, .. } => reads,
        }
    }

    /// A `set` made from the fetched value of its own key is a compare-and-set, to be made again
    /// from a fresh value if it does not take.
    pub(super) fn command(
        &self,
        filler: &Filler,
        draws: &mut Draws,
    ) -> Result<FlowCommand, Failure> {
        let (key, text, reads) = match &self.0 {
            Op::Fixed(command) => return Ok(command.clone()),
            Op::Set { key, value, reads } => (key.clone(), value, reads),
        };
        if reads.is_empty() && text.state_keys().next().is_some() {
            return Ok(FlowCommand::SetJoined { key, pieces: pieces(text, filler, draws)? });
        }
        let value = stored_form(filler.string(text, draws)?);
        if !reads.contains(&key) {
            return Ok(FlowCommand::Set { key, value });
        }
        let fetched = filler.scene.state.iter().find(|(name, _)| *name == key);
        let expected = fetched.map(|(_, value)| value.clone()).unwrap_or_default();
        Ok(FlowCommand::CompareAndSet { key, expected, value })
    }
}

fn compile_set(key: String, value: &str, warnings: &mut Warnings) -> Op {
    let vocabulary = Vocabulary { expressions: true, request: true, ..Vocabulary::default() };
    let mut value = Text::compile(value, Escape::None, vocabulary);
    for hole in &mut value.holes {
        if let Token::Expression(expression) = &mut hole.token {
            expression.bind_previous(&key);
            warnings.extend(expression.warning());
        }
    }
    let filters_state = value.expressions().any(|it| it.state_key().is_some() && it.has_filters());
    let reads = value.state_keys().filter(|_| filters_state).map(str::to_owned).collect();
    Op::Set { key, value, reads }
}

fn pieces(text: &Text, filler: &Filler, draws: &mut Draws) -> Result<Vec<Piece>, Failure> {
    let text_piece = |bytes: &[u8]| Piece::Text(String::from_utf8_lossy(bytes).into_owned());
    let (mut pieces, mut pending, mut written) = (Vec::new(), Vec::new(), 0);
    for hole in &text.holes {
        pending.extend_from_slice(&text.fixed[written..hole.at]);
        written = hole.at;
        match hole.expression().and_then(|expression| expression.state_key()) {
            Some(key) => {
                pieces.extend([text_piece(&pending), Piece::Key(key.to_owned())]);
                pending.clear();
            }
            None => filler.write_hole(hole, &mut pending, draws)?,
        }
    }
    pending.extend_from_slice(&text.fixed[written..]);
    pieces.push(text_piece(&pending));
    Ok(pieces)
}
