//! What serving a request asks of flow state.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;
use smallvec::SmallVec;

use super::calls::{Attempt, Call};
use super::counters::{COMPARE_AND_SET, Paths, count, label};
use super::{Eventually, Flows, internal, now};
use crate::cluster::flows::{
    Candidate, CursorKey, Edit, FlowKey, Keeping, Kind, Outcome, Scope, Step, not_a_state,
};
use crate::cluster::replication::NodeId;
use crate::engine::Imposter;
use crate::model::Problem;
use crate::model::flow::{Durability, FIRST_STATE, FlowCommand, FlowReply};

/// The stub that answers, and the position of its cursor before this request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passed {
    pub stub: usize,
    pub position: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// `tenure` changes whenever another node may have been the owner in between.
    Here { tenure: u64 },
    /// That node checks again when it is called.
    Peer(NodeId),
}

/// A repeated turn is better than waiting for a successor on every cycling response.
const CURSOR_KEEPING: Keeping =
    Keeping { ttl_ms: None, durability: Durability::Async, hasty: true };

fn own_scope(imposter: &Imposter) -> Scope {
    Scope { created: imposter.config.created, port: imposter.config.port }
}

pub(super) fn flow_scope(imposter: &Imposter) -> Scope {
    if imposter.flow.fleet_scope { Scope::FLEET } else { own_scope(imposter) }
}

fn flow_key(imposter: &Imposter, flow_id: &str) -> FlowKey {
    FlowKey::new(flow_scope(imposter), Kind::Flow, flow_id.as_bytes())
}

fn keeping(imposter: &Imposter) -> Keeping {
    Keeping { ttl_ms: imposter.flow.ttl_ms, durability: imposter.flow.durability, hasty: false }
}

fn cycles(imposter: &Imposter, stub: usize) -> bool {
    imposter.stubs[stub].compiled.responses.lap().is_some()
}

pub(super) fn mismatch(outcome: &Outcome) -> Problem {
    internal(format!("a flow's owner answered another question: {outcome:?}"))
}

fn replies(outcome: Result<Outcome, Problem>) -> Result<Vec<FlowReply>, Problem> {
    match outcome? {
        Outcome::Replies(replies) => Ok(replies),
        other => Err(mismatch(&other)),
    }
}

impl Flows {
    /// Takes a step at the flow's owner: `here` if that is this node, or else `portable`.
    fn take(
        &self,
        key: &FlowKey,
        keeping: Keeping,
        paths: &Paths,
        here: impl FnOnce(&mut Edit) -> Result<Outcome, Problem>,
        portable: impl FnOnce() -> Step,
    ) -> Eventually<Outcome> {
        let attempt = self.0.store.attempt(self.0.fleet.as_ref(), key.bytes(), keeping, here);
        count(if matches!(attempt, Attempt::Elsewhere(_)) { &paths.forward } else { &paths.owner });
        match (attempt, &self.0.fleet) {
            (Attempt::Taken(outcome), _) => outcome,
            (attempt, Some(fleet)) => {
                let call = Call { key: key.bytes().to_vec(), keeping, step: portable() };
                Eventually::later(fleet.clone().pursue(call, attempt))
            }
            (_, None) => Eventually::Now(Err(internal("a lone node does not own its flows"))),
        }
    }

    /// `candidates` are the stubs whose predicates hold, in order, ending at the first that needs no
    /// state. Picks the first whose gate holds, and moves its scenario and its cursor in that step.
    pub fn pass_gate(
        &self,
        imposter: &Imposter,
        flow_id: &str,
        candidates: &[usize],
    ) -> Eventually<Option<Passed>> {
        let gated = || {
            candidates.iter().map_while(|&index| {
                let stub = &imposter.stubs[index];
                let cursor = || CursorKey::new(own_scope(imposter), stub.key);
                let gate = stub.compiled.gate.as_ref()?;
                Some(Candidate { gate, cursor: cycles(imposter, index).then(cursor) })
            })
        };
        let outcome = self.take(
            &flow_key(imposter, flow_id),
            keeping(imposter),
            &self.counters().steps,
            |flow| flow.pass(gated()).map(Outcome::Passed),
            || {
                Step::Pass(
                    gated()
                        .map(|it| Candidate { gate: it.gate.clone(), cursor: it.cursor })
                        .collect(),
                )
            },
        );
        let plain = || {
            let stub =
                *candidates.iter().find(|&&it| imposter.stubs[it].compiled.gate.is_none())?;
            Some((stub, cycles(imposter, stub).then(|| Cursor::of(imposter, stub))))
        };
        match outcome {
            Eventually::Now(outcome) => self.settle(outcome, candidates, plain),
            Eventually::Later(outcome) => {
                let (flows, candidates, plain) = (self.clone(), candidates.to_vec(), plain());
                Eventually::later(async move {
                    flows.settle(outcome.await, &candidates, || plain).await
                })
            }
        }
    }

    /// `plain` is the candidate outside any scenario, which answers if no gate held.
    fn settle(
        &self,
        outcome: Result<Outcome, Problem>,
        candidates: &[usize],
        plain: impl FnOnce() -> Option<(usize, Option<Cursor>)>,
    ) -> Eventually<Option<Passed>> {
        Eventually::Now(match outcome {
            Ok(Outcome::Passed(Some((index, position)))) => {
                Ok(candidates.get(index).map(|&stub| Passed { stub, position }))
            }
            Ok(Outcome::Passed(None)) => match plain() {
                Some((stub, Some(cursor))) => {
                    return self
                        .turn(cursor)
                        .map(move |at| Ok(Some(Passed { stub, position: at? })));
                }
                plain => Ok(plain.map(|(stub, _)| Passed { stub, position: 0 })),
            },
            Ok(other) => Err(mismatch(&other)),
            Err(problem) => Err(problem),
        })
    }

    /// Moves the cursor of a stub that cycles and has no gate. It never fails: without an owner,
    /// this node's own cursor answers.
    pub fn next_position(&self, imposter: &Imposter, stub: usize) -> Eventually<u64> {
        if self.0.store.saver.is_none() {
            return Eventually::Now(Ok(imposter.stubs[stub]
                .cursor
                .fetch_add(1, Ordering::Relaxed)));
        }
        self.turn(Cursor::of(imposter, stub))
    }

    fn turn(&self, cursor: Cursor) -> Eventually<u64> {
        let Cursor { scope, stub_key, own, is_local } = cursor;
        let paths = &self.counters().turns;
        if self.0.store.saver.is_none() || (is_local && self.0.fleet.is_some()) {
            count(&paths.local);
            return Eventually::Now(Ok(own.fetch_add(1, Ordering::Relaxed)));
        }
        let key = FlowKey::new(scope, Kind::Cursor, &stub_key.to_le_bytes());
        let here = |flow: &mut Edit| Ok(Outcome::Position(flow.advance()));
        let flows = self.clone();
        self.take(&key, CURSOR_KEEPING, paths, here, || Step::Advance).map(move |outcome| {
            if let Ok(Outcome::Position(position)) = outcome {
                // A fallback then carries on from about where the fleet was.
                own.store(position.wrapping_add(1), Ordering::Relaxed);
                return Ok(position);
            }
            count(&flows.counters().sequence_fallbacks);
            Ok(own.fetch_add(1, Ordering::Relaxed))
        })
    }

    /// Runs the commands with nothing in between, for a script, a template or a state op. Reads
    /// may come from this node's copy, if the imposter allows that.
    pub fn run(
        &self,
        imposter: &Imposter,
        flow_id: &str,
        commands: &[FlowCommand],
    ) -> Eventually<Vec<FlowReply>> {
        if imposter.flow.local_reads && commands.iter().all(FlowCommand::is_read) {
            let key = flow_key(imposter, flow_id);
            if let Some(replies) =
                self.keeper().read_copy(key.bytes(), now(), |flow| flow.run(commands))
            {
                count(&self.counters().steps.local);
                return self.tally(commands, Eventually::Now(replies.map(Outcome::Replies)));
            }
        }
        self.run_at_owner(imposter, flow_id, commands)
    }

    /// Like [`Self::run`], but never from a copy.
    pub fn run_at_owner(
        &self,
        imposter: &Imposter,
        flow_id: &str,
        commands: &[FlowCommand],
    ) -> Eventually<Vec<FlowReply>> {
        let outcome = self.take_commands(&flow_key(imposter, flow_id), keeping(imposter), commands);
        self.tally(commands, outcome)
    }

    /// Runs the commands on a flow of the server's own, which is copied and handed over like any
    /// other but which no client can list, read or clear.
    pub fn run_on_claim(
        &self,
        imposter: &Imposter,
        name: &str,
        commands: &[FlowCommand],
    ) -> Eventually<Vec<FlowReply>> {
        let key = FlowKey::new(own_scope(imposter), Kind::Subject, name.as_bytes());
        self.take_commands(&key, Keeping::default(), commands).map(replies)
    }

    fn take_commands(
        &self,
        key: &FlowKey,
        keeping: Keeping,
        commands: &[FlowCommand],
    ) -> Eventually<Outcome> {
        self.take(
            key,
            keeping,
            &self.counters().steps,
            |flow| flow.run(commands).map(Outcome::Replies),
            || Step::Run(serde_json::to_string(commands).expect("commands have only string keys")),
        )
    }

    fn tally(
        &self,
        commands: &[FlowCommand],
        outcome: Eventually<Outcome>,
    ) -> Eventually<Vec<FlowReply>> {
        let labels: SmallVec<[usize; 4]> = commands.iter().map(label).collect();
        let flows = self.clone();
        outcome.map(move |outcome| {
            let replies = replies(outcome);
            let counters = flows.counters();
            for (index, label) in labels.into_iter().enumerate() {
                let reply = replies.as_ref().ok().and_then(|replies| replies.get(index));
                let has_failed = matches!(reply, None | Some(FlowReply::Failed(_)));
                count(&counters.commands[label][usize::from(has_failed)]);
                if label == COMPARE_AND_SET && reply.is_some_and(|it| *it != FlowReply::Done) {
                    count(&counters.cas_conflicts);
                }
            }
            replies
        })
    }

    /// The state of every scenario that gates or is moved by a stub. Moves nothing.
    pub fn scenarios(
        &self,
        imposter: &Imposter,
        flow_id: &str,
    ) -> Eventually<BTreeMap<String, String>> {
        let gates = imposter.stubs.iter().filter_map(|stub| stub.compiled.gate.as_ref());
        self.states(imposter, flow_id, gates.map(|gate| gate.scenario.clone()))
    }

    /// The states of the scenarios with these names.
    pub fn states(
        &self,
        imposter: &Imposter,
        flow_id: &str,
        names: impl IntoIterator<Item = String>,
    ) -> Eventually<BTreeMap<String, String>> {
        let mut states: BTreeMap<_, _> =
            names.into_iter().map(|name| (name, String::new())).collect();
        if states.is_empty() {
            return Eventually::Now(Ok(states));
        }
        let reads: Vec<_> =
            states.keys().map(|name| FlowCommand::Get { key: name.clone() }).collect();
        self.run_at_owner(imposter, flow_id, &reads).map(move |replies| {
            for ((name, state), reply) in states.iter_mut().zip(replies?) {
                *state = match reply.into_value() {
                    None => FIRST_STATE.to_owned(),
                    Some(Value::String(state)) => state,
                    Some(_) => return Err(not_a_state(name)),
                };
            }
            Ok(states)
        })
    }

    /// The one node that may act on something of an imposter's, such as its script state. It waits
    /// out a hand-over, and fails at once if the owner is known to be down or has no lease.
    pub fn owner_of(&self, imposter: &Imposter, subject: &str) -> Eventually<Owner> {
        self.locate(own_scope(imposter), subject)
    }

    /// Like [`Self::owner_of`], for something that belongs to no imposter.
    pub fn owner_of_fleet(&self, subject: &str) -> Eventually<Owner> {
        self.locate(Scope::FLEET, subject)
    }

    fn locate(&self, scope: Scope, subject: &str) -> Eventually<Owner> {
        let Some(fleet) = &self.0.fleet else {
            return Eventually::Now(Ok(Owner::Here { tenure: 0 }));
        };
        fleet.locate(FlowKey::new(scope, Kind::Subject, subject.as_bytes()))
    }

    /// The node that the ring gives this flow to, up or not. `None` on a lone node.
    pub fn flow_owner(&self, imposter: &Imposter, flow_id: &str) -> Option<NodeId> {
        self.0.fleet.as_ref()?;
        let partition = self.keeper().partition_of(flow_key(imposter, flow_id).bytes());
        self.keeper().holders(partition).first().copied()
    }
}

/// What moving an ungated stub's cursor needs, free of the imposter's lifetime.
struct Cursor {
    scope: Scope,
    stub_key: u64,
    own: Arc<AtomicU64>,
    is_local: bool,
}

impl Cursor {
    fn of(imposter: &Imposter, stub: usize) -> Self {
        let stub = &imposter.stubs[stub];
        let is_local = imposter.flow.local_cycling;
        Self { scope: own_scope(imposter), stub_key: stub.key, own: stub.cursor.clone(), is_local }
    }
}
