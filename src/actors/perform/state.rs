//! What a response reads from its request's flow, and writes to it.

use serde_json::Value;

use super::steps::{Run, placed};
use crate::actors::shard::Call;
use crate::engine::response::{Failure, StateOp};
use crate::limits::MAX_STATE_ATTEMPTS;
use crate::model::flow::{FlowCommand, FlowReply};
use crate::model::{Problem, ProblemKind};

const MARKER: &str = "x-rift-state-ops-error";

async fn send(call: &Call, commands: &[FlowCommand]) -> Result<Vec<FlowReply>, Problem> {
    if commands.is_empty() {
        return Ok(Vec::new());
    }
    call.shard.services.flows.run(&call.imposter, &call.flow_id(), commands).await
}

/// The values of those of the keys that exist, read in one step.
pub(super) async fn read<'k>(
    call: &Call,
    keys: &'k [String],
) -> Result<Vec<(&'k str, Value)>, Problem> {
    let gets: Vec<_> = keys.iter().map(|key| FlowCommand::Get { key: key.clone() }).collect();
    let replies = keys.iter().zip(send(call, &gets).await?);
    Ok(replies.filter_map(|(key, reply)| Some((key.as_str(), reply.into_value()?))).collect())
}

/// Runs the state ops in order. Those that need no reading first go to the owner together.
pub(super) async fn write(run: &mut Run<'_, '_>) -> Result<(), Failure> {
    let response = run.response;
    let mut batch = Vec::new();
    for op in response.state_ops() {
        if !op.reads().is_empty() || response.is_debugged() {
            flush(run, &mut batch).await?;
        }
        if op.reads().is_empty() {
            batch.push(command(run, op, &[])?);
        } else {
            read_and_set(run, op).await?;
        }
    }
    flush(run, &mut batch).await
}

fn command(
    run: &mut Run<'_, '_>,
    op: &StateOp,
    state: &[(&str, Value)],
) -> Result<FlowCommand, Failure> {
    let response = run.response;
    let command = run.in_scene(state, |scene, draws| response.state_command(op, scene, draws));
    command.map_err(|failure| Failure::marked(failure.problem, MARKER))
}

async fn flush(run: &Run<'_, '_>, batch: &mut Vec<FlowCommand>) -> Result<(), Failure> {
    let replies = send(run.call, &std::mem::take(batch)).await?;
    replies.into_iter().try_for_each(|reply| check(run, reply))
}

fn check(run: &Run<'_, '_>, reply: FlowReply) -> Result<(), Failure> {
    let FlowReply::Failed(cause) = reply else { return Ok(()) };
    let problem = Problem::new(ProblemKind::Internal, format!("a state op failed: {cause}"));
    let problem = placed(problem, run.call);
    tracing::warn!("{problem}");
    if run.response.is_debugged() { Err(Failure::marked(problem, MARKER)) } else { Ok(()) }
}

async fn read_and_set(run: &mut Run<'_, '_>, op: &StateOp) -> Result<(), Failure> {
    let mut state = read(run.call, op.reads()).await?;
    for _ in 0..MAX_STATE_ATTEMPTS {
        let command = command(run, op, &state)?;
        let reply = send(run.call, std::slice::from_ref(&command)).await?.pop();
        let (key, current) = match (command, reply.unwrap_or(FlowReply::Done)) {
            (
                FlowCommand::CompareAndSet { key, .. },
                current @ (FlowReply::Value(_) | FlowReply::Missing),
            ) => (key, current.into_value()),
            (_, reply) => return check(run, reply),
        };
        state.retain(|(name, _)| *name != key);
        let name = op.reads().iter().find(|name| **name == key);
        state.extend(name.map(String::as_str).zip(current));
    }
    let message = "too many requests are setting one key at once; use increment, or no filter";
    Err(Failure::marked(placed(Problem::new(ProblemKind::Unavailable, message), run.call), MARKER))
}
