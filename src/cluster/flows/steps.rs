//! What a request does to a flow: passing a scenario gate, moving a cursor, running commands.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entry::{Entry, NEVER, write_change};
use super::table::{Flow, Table};
use super::{NodeId, Scope};
use crate::limits::{MAX_FLOW_PARTITION_BYTES, MAX_FLOW_VALUE_DEPTH, SMALL_FLOW_VALUE_BYTES};
use crate::model::flow::{Durability, FlowCommand, FlowReply, Gate, Piece, stored_form};
use crate::model::json::{depth, to_text};
use crate::model::{Problem, ProblemKind};

const FIRST_STATE_JSON: &[u8] = b"\"Started\"";

/// Starts the keys of cursors. It occurs in no UTF-8 text, so no client can name one.
const HIDDEN: u8 = 0xff;

/// The 503 for any step that could not be taken.
pub fn flow_unavailable(detail: impl Into<String>) -> Problem {
    let detail = detail.into();
    Problem::new(ProblemKind::BackendUnavailable, format!("flow state is unavailable: {detail}"))
        .with("feature", "flowState")
        .with("detail", detail)
}

/// How a step's writes are kept.
#[derive(Clone, Copy, Debug, Default, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Keeping {
    pub ttl_ms: Option<u64>,
    pub durability: Durability,
    /// Answer without waiting for a successor, whatever the durability.
    pub hasty: bool,
}

/// Where a gated stub's cursor lives in each flow.
#[derive(Clone, Copy, Debug, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct CursorKey([u8; 19]);

impl CursorKey {
    /// Names the imposter too, because several can share a flow.
    pub fn new(imposter: Scope, stub_key: u64) -> Self {
        let mut key = [HIDDEN; 19];
        key[1..9].copy_from_slice(&imposter.created.to_le_bytes());
        key[9..11].copy_from_slice(&imposter.port.to_le_bytes());
        key[11..].copy_from_slice(&stub_key.to_le_bytes());
        Self(key)
    }
}

/// A stub whose predicates hold.
#[derive(Clone, Debug, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Candidate<G> {
    pub gate: G,
    /// Present if the stub cycles.
    pub cursor: Option<CursorKey>,
}

/// A step in the form that can wait or travel to its owner.
#[derive(Clone, Debug, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub enum Step {
    Pass(Vec<Candidate<Gate>>),
    Advance,
    /// A JSON array of [`FlowCommand`].
    Run(String),
    Locate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// Which candidate passed, and its cursor.
    Passed(Option<(usize, u64)>),
    Position(u64),
    Replies(Vec<FlowReply>),
    Tenure(u64),
    /// What a `Tenure` means to a node that had to ask another for it.
    Owner(NodeId),
}

impl Step {
    pub fn take(&self, flow: &mut Edit) -> Result<Outcome, Problem> {
        match self {
            Self::Pass(candidates) => {
                let borrowed =
                    candidates.iter().map(|it| Candidate { gate: &it.gate, cursor: it.cursor });
                flow.pass(borrowed).map(Outcome::Passed)
            }
            Self::Advance => Ok(Outcome::Position(flow.advance())),
            Self::Run(commands) => {
                let commands: Vec<FlowCommand> =
                    serde_json::from_str(commands).map_err(|error| {
                        Problem::bad_data(format!("this value cannot be kept in a flow: {error}"))
                    })?;
                flow.run(&commands).map(Outcome::Replies)
            }
            Self::Locate => Ok(Outcome::Tenure(flow.tenure)),
        }
    }
}

/// One flow, held for the length of a step.
pub struct Edit<'a> {
    pub(super) table: &'a mut Table,
    pub(super) key: &'a [u8],
    pub(super) keeping: Keeping,
    pub(super) unix_ms: u64,
    /// The node's flow memory, and its bound.
    pub(super) memory: (usize, usize),
    /// Gathers the changes, unless no successor or disk wants them.
    pub(super) changes: Option<&'a mut Vec<u8>>,
    pub(super) was_refused_room: bool,
    /// Changes whenever another node may have owned the flow in between.
    pub tenure: u64,
}

impl Edit<'_> {
    fn get(&self, key: &[u8]) -> Option<Entry<'_>> {
        live_entry(self.table.flow(self.key), key, self.unix_ms)
    }

    fn value(&self, key: &str) -> Result<Option<Value>, Problem> {
        self.get(key.as_bytes()).map(|entry| parse(&entry)).transpose()
    }

    fn write(&mut self, entry: &Entry) {
        self.table.put(self.key, entry);
        if let Some(changes) = &mut self.changes {
            write_change(changes, self.key, entry);
        }
    }

    fn put(&mut self, key: &[u8], value: &[u8]) {
        let expires_at = self.keeping.ttl_ms.map_or(NEVER, |ttl| self.unix_ms.saturating_add(ttl));
        let volatile = self.keeping.durability == Durability::None;
        self.write(&Entry { key, value, expires_at, volatile });
    }

    fn remove(&mut self, key: &[u8]) {
        if let Some(entry) = self.table.flow(self.key).and_then(|flow| flow.get(key)) {
            self.write(&Entry::removal(key, entry.volatile));
        }
    }

    /// Refuses a write that needs memory the node does not have. Live flows get twice the room of
    /// new ones, so that journeys under way can finish.
    fn make_room(&mut self, key: &[u8], length: usize) -> Result<(), Problem> {
        let (used, bound) = self.memory;
        let fits_partition = self.table.bytes() + key.len() + length <= MAX_FLOW_PARTITION_BYTES;
        if used < bound && fits_partition {
            return Ok(());
        }
        let flow = self.table.flow(self.key);
        let old_length = flow.and_then(|flow| flow.get(key)).map(|entry| entry.value.len());
        let grows =
            old_length.is_none_or(|old_length| length > old_length.max(SMALL_FLOW_VALUE_BYTES));
        if !grows || (fits_partition && flow.is_some() && used / 2 < bound) {
            return Ok(());
        }
        self.was_refused_room = true;
        Err(flow_unavailable(if fits_partition {
            format!(
                "flows have filled their {bound} bytes on this node; raise --flow-max-bytes, set \
                 _rift.flowState.ttlSeconds, or clear the flows that are finished"
            )
        } else {
            format!(
                "a flow cannot grow past {} MiB; delete keys, or spread them over more flows",
                MAX_FLOW_PARTITION_BYTES >> 20
            )
        }))
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<FlowReply, Problem> {
        if depth(value) > MAX_FLOW_VALUE_DEPTH {
            return Err(Problem::bad_data(format!(
                "the value for `{key}` nests more than {MAX_FLOW_VALUE_DEPTH} levels deep; store \
                 it as a string"
            )));
        }
        let text = value.to_string();
        self.make_room(key.as_bytes(), text.len())?;
        self.put(key.as_bytes(), text.as_bytes());
        Ok(FlowReply::Done)
    }

    /// Picks the first candidate whose gate holds, and moves its scenario and its cursor.
    pub fn pass<G: Borrow<Gate>>(
        &mut self,
        candidates: impl Iterator<Item = Candidate<G>>,
    ) -> Result<Option<(usize, u64)>, Problem> {
        let flow = self.table.flow(self.key);
        for (index, Candidate { gate, cursor }) in candidates.enumerate() {
            let gate = gate.borrow();
            let scenario = gate.scenario.as_bytes();
            let entry = live_entry(flow, scenario, self.unix_ms);
            let state = entry.map_or(FIRST_STATE_JSON, |entry| entry.value);
            if let Some(required) = &gate.required
                && required.json().as_bytes() != state
            {
                if !state.starts_with(b"\"") {
                    return Err(not_a_state(&gate.scenario));
                }
                continue;
            }
            // Writing the same state again matters only for its expiry.
            let expires =
                self.keeping.ttl_ms.is_some() || entry.is_some_and(|it| it.expires_at != NEVER);
            let next = gate.next.as_ref().map(|next| next.json().as_bytes());
            let next = next.filter(|next| expires || entry.is_none() || *next != state);
            if let Some(CursorKey(key)) = &cursor {
                self.make_room(key, 0)?;
            }
            if let Some(next) = next {
                self.make_room(scenario, next.len())?;
                self.put(scenario, next);
            }
            return Ok(Some((index, cursor.map_or(0, |CursorKey(key)| self.count(&key)))));
        }
        Ok(None)
    }

    /// Moves the cursor that is this whole flow. There is one per stub, so it needs no room.
    pub fn advance(&mut self) -> u64 {
        self.count(&[HIDDEN])
    }

    fn count(&mut self, key: &[u8]) -> u64 {
        let stored = self.get(key).and_then(|entry| entry.value.try_into().ok());
        let position = stored.map_or(0, u64::from_le_bytes);
        self.put(key, &position.wrapping_add(1).to_le_bytes());
        position
    }

    /// A refusal for memory ends the run. The commands before it stand.
    pub fn run(&mut self, commands: &[FlowCommand]) -> Result<Vec<FlowReply>, Problem> {
        commands.iter().map(|command| self.run_one(command)).collect()
    }

    fn run_one(&mut self, command: &FlowCommand) -> Result<FlowReply, Problem> {
        let found = |value: Option<Value>| value.map_or(FlowReply::Missing, FlowReply::Value);
        match command {
            FlowCommand::Get { key } => self.value(key).map(found),
            FlowCommand::Set { key, value } => self.set(key, value),
            FlowCommand::SetJoined { key, pieces } => {
                let text = self.join(pieces)?;
                self.set(key, &stored_form(text))
            }
            FlowCommand::Increment { key, by } => {
                let old = self.value(key)?.and_then(|value| value.as_i64()).unwrap_or(0);
                let Some(sum) = old.checked_add(*by) else {
                    return Ok(FlowReply::Failed(format!(
                        "adding {by} to `{key}` ({old}) overflows"
                    )));
                };
                self.set(key, &sum.into()).map(|_| FlowReply::Value(sum.into()))
            }
            FlowCommand::CompareAndSet { key, expected, value } => match self.value(key)? {
                current if current.as_ref().unwrap_or(&Value::Null) == expected => {
                    self.set(key, value)
                }
                current => Ok(found(current)),
            },
            FlowCommand::Delete { key } => {
                self.remove(key.as_bytes());
                Ok(FlowReply::Done)
            }
            FlowCommand::Clear => {
                self.keys().iter().for_each(|key| self.remove(key));
                Ok(FlowReply::Done)
            }
            FlowCommand::Expire { key: Some(key), seconds } => {
                Ok(self.expire(key.as_bytes(), *seconds))
            }
            FlowCommand::Expire { key: None, seconds } => {
                for key in self.keys() {
                    self.expire(&key, *seconds);
                }
                Ok(FlowReply::Done)
            }
        }
    }

    fn keys(&self) -> Vec<Vec<u8>> {
        let entries = self.table.flow(self.key).into_iter().flat_map(Flow::entries);
        entries.map(|entry| entry.key.to_vec()).collect()
    }

    fn join(&self, pieces: &[Piece]) -> Result<String, Problem> {
        let mut text = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(piece) => text.push_str(piece),
                Piece::Key(key) => text.extend(self.value(key)?.as_ref().map(to_text)),
            }
            // Enough to be refused; the remaining pieces could be many times as much.
            if text.len() > MAX_FLOW_PARTITION_BYTES {
                break;
            }
        }
        Ok(text)
    }

    fn expire(&mut self, key: &[u8], seconds: i64) -> FlowReply {
        let Some(Entry { value, volatile, .. }) = self.get(key) else {
            return FlowReply::Missing;
        };
        let value = if seconds > 0 { value.to_vec() } else { Vec::new() };
        let expires_at = self.unix_ms.saturating_add(seconds.unsigned_abs().saturating_mul(1000));
        self.write(&Entry { key, value: &value, expires_at, volatile });
        FlowReply::Done
    }
}

fn live_entry<'a>(flow: Option<&'a Flow>, key: &[u8], unix_ms: u64) -> Option<Entry<'a>> {
    flow?.get(key).filter(|entry| entry.expires_at > unix_ms)
}

/// The keys that a client can read: neither expired nor cursors.
pub(super) fn visible_entries(
    flow: &Flow,
    unix_ms: u64,
) -> impl Iterator<Item = (&str, Entry<'_>)> {
    let live = flow.entries().filter(move |entry| entry.expires_at > unix_ms);
    live.filter_map(|entry| Some((str::from_utf8(entry.key).ok()?, entry)))
}

fn parse(entry: &Entry) -> Result<Value, Problem> {
    serde_json::from_slice(entry.value).map_err(|error| {
        Problem::new(ProblemKind::Internal, format!("a flow's value cannot be read back: {error}"))
    })
}

/// The 500 for a scenario whose key was overwritten with something other than a string.
pub fn not_a_state(scenario: &str) -> Problem {
    let message = format!(
        "the flow's key `{scenario}` is the state of a scenario but does not hold a string; store \
         other values under another key, and reset the scenario"
    );
    Problem::new(ProblemKind::Internal, message)
}
