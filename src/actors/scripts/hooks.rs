//! Each hook as its caller sees it: what goes in, and what its result must be.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use serde_json::{Map, Value, json};

use super::caller::{Caller, FlowAccess};
use crate::actors::flows::Flows;
use crate::actors::shard::{Call, Served};
use crate::engine::stats::ScriptResult;
use crate::model::flow::{FlowCommand, FlowReply};
use crate::model::headers::push_header;
use crate::model::json::is_truthy;
use crate::model::{Problem, Protocol, Reply};
use crate::script::rift::{Decision, Surroundings};
use crate::script::{Failure, Input, Job, Script, require_injection};

async fn run(call: &Call, script: &Script, input: Input) -> Result<Value, Problem> {
    check_allowed(call)?;
    let outcome = call.shard.scripts.0.run(&call.imposter, script, &call.request, input).await?;
    outcome.map_err(|failure| failure.into_problem(script, &call.place()))
}

/// A stored or replicated stub can reach a node that was started without the flag.
fn check_allowed(call: &Call) -> Result<(), Problem> {
    if call.shard.services.settings.allow_injection {
        return Ok(());
    }
    require_injection(false, &call.place().into())
}

fn as_response(call: &Call, script: &Script, result: Value) -> Result<Map<String, Value>, Problem> {
    match result {
        Value::Object(response) => Ok(response),
        Value::Null => Err(Failure::new("the script gave null or undefined as its response")
            .into_problem(script, &call.place())),
        _ => Ok(Map::new()),
    }
}

/// Runs a response `inject`, and gives an object.
pub async fn respond(call: &Call, script: &Script) -> Result<Value, Problem> {
    as_response(call, script, run(call, script, Input::None).await?).map(Value::Object)
}

pub async fn test(call: &Call, script: &Script) -> Result<bool, Problem> {
    Ok(is_truthy(&run(call, script, Input::None).await?))
}

/// Members that the script never mentions stay out of the engine, so a large body costs nothing
/// and keeps every digit.
pub async fn decorate(call: &Call, script: &Script, response: Value) -> Result<Value, Problem> {
    let mut kept = if let Value::Object(members) = response { members } else { Map::new() };
    let mut shown = Map::new();
    kept.retain(|name, value| {
        let is_shown = script.needs().response.has(name);
        if is_shown {
            shown.insert(name.clone(), value.take());
        }
        !is_shown
    });
    let changed =
        as_response(call, script, run(call, script, Input::Response(shown.into())).await?)?;
    if kept.is_empty() {
        return Ok(changed.into());
    }
    kept.extend(changed);
    Ok(kept.into())
}

/// As with `setTimeout`, a result that is not a positive number means no wait.
pub async fn wait_ms(call: &Call, script: &Script) -> Result<f64, Problem> {
    Ok(run(call, script, Input::None).await?.as_f64().unwrap_or_default().max(0.0))
}

/// Runs a predicate generator's `inject`.
pub async fn generate(call: &Call, script: &Script) -> Result<Vec<Value>, Problem> {
    let Value::Array(predicates) = run(call, script, Input::None).await? else {
        return Err(Failure::new("the script must return an array of predicates")
            .into_problem(script, &call.place()));
    };
    Ok(predicates)
}

/// Whether the `data` of the call's request is complete. A failure means "not yet".
pub async fn ends_request(call: &Call, script: &Script) -> bool {
    let is_binary = call.imposter.protocol == Protocol::Tcp { binary: true };
    let result = run(call, script, if is_binary { Input::Binary } else { Input::None }).await;
    result.inspect_err(|problem| tracing::error!("{problem}")).is_ok_and(|ends| is_truthy(&ends))
}

/// Runs a `_rift.script`, and gives the reply and how long to wait before sending it.
pub async fn respond_rift(
    call: &Call,
    script: &Script,
    path_params: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>,
) -> Result<(Reply, Duration), Problem> {
    check_allowed(call)?;
    let (imposter, scripts, services) =
        (&call.imposter, &call.shard.scripts.0, &call.shard.services);
    let input = Input::Rift(Surroundings {
        flow_id: call.flow_id().into_owned(),
        path_params: path_params
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        stub_id: call
            .stub
            .and_then(|stub| imposter.config.stubs[stub].id.as_deref())
            .map(str::to_owned),
        scenario: call
            .stub
            .and_then(|stub| Some(imposter.stubs[stub].compiled.gate.as_ref()?.scenario.clone())),
    });
    let profile = scripts.profile(imposter);
    let mut caller = Caller::new(profile.rift_terms.clone());
    caller.flows = Some(Box::new(ImposterFlows(services.flows.clone(), imposter.clone())));
    caller.trace = services.settings.debug.then(RefCell::default);
    let (caller, started) = (Rc::new(caller), Instant::now());
    let job = Job::Hook { script, request: &call.request, input: &input, state: profile.key() };
    let outcome = scripts.any_worker(script).call(&caller, &job).await;

    let (decision, taken) = (outcome.and_then(Decision::from_outcome), started.elapsed());
    let result = match &decision {
        Ok(Decision::Pass) => ScriptResult::Pass,
        Ok(_) => ScriptResult::Fault,
        Err(failure) if failure.late => ScriptResult::Timeout,
        Err(_) => ScriptResult::Error,
    };
    imposter.ledger.borrow_mut().stats.note_script(result, taken);

    let reply = decision.and_then(|decision| {
        let mut headers = Vec::new();
        push_header(&mut headers, "x-rift-script", script.language().name());
        if let Some(logs) = &caller.trace {
            let (decision, ms) = (decision.summary(), taken.as_millis() as u64);
            let trace = json!([{ "hook": "respond", "decision": decision, "durationMs": ms, "logs": logs.take() }]);
            push_header(&mut headers, "x-rift-script-trace", trace.to_string().replace('\x7f', " "));
        }
        decision.into_reply(headers)
    });
    reply.map_err(|failure| failure.into_problem(script, &call.place()))
}

struct ImposterFlows(Flows, Rc<Served>);

impl FlowAccess for ImposterFlows {
    fn run(
        &self,
        flow_id: &str,
        command: FlowCommand,
    ) -> LocalBoxFuture<'static, Result<FlowReply, Problem>> {
        let replies = self.0.run(&self.1, flow_id, &[command]);
        Box::pin(async move { Ok(replies.await?.pop().unwrap_or(FlowReply::Missing)) })
    }

    fn scenario_state(
        &self,
        flow_id: &str,
        scenario: &str,
    ) -> LocalBoxFuture<'static, Result<Value, Problem>> {
        let (states, scenario) = (self.0.scenarios(&self.1, flow_id), scenario.to_owned());
        Box::pin(async move { Ok(states.await?.remove(&scenario).into()) })
    }
}
