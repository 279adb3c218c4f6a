//! `/imposters/{port}/scenarios`.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::actors::flows::Flows;
use crate::admin::reply::{self, Answer};
use crate::admin::request::AdminRequest;
use crate::engine::Imposter;
use crate::model::Problem;
use crate::model::flow::FlowCommand;
use crate::model::json::to_text;

/// Every scenario that a stub names, even if only as a label.
fn names(imposter: &Imposter) -> BTreeSet<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Named {
        scenario_name: Option<String>,
    }
    let stubs = imposter.config.stubs.iter().filter(|stub| stub.json.contains("\"scenarioName\""));
    stubs.filter_map(|stub| serde_json::from_str::<Named>(&stub.json).ok()?.scenario_name).collect()
}

/// `[{name, state}]`, sorted by name.
pub(super) async fn states(
    flows: &Flows,
    imposter: &Imposter,
    flow_id: &str,
) -> Result<Value, Problem> {
    let states = flows.states(imposter, flow_id, names(imposter)).await?;
    Ok(states.iter().map(|(name, state)| json!({ "name": name, "state": state })).collect())
}

/// Returns the flow's scenarios to their first state, and leaves its other keys alone.
pub(in crate::admin) async fn reset_scenarios(
    flows: &Flows,
    imposter: &Imposter,
    flow_id: &str,
) -> Result<(), Problem> {
    let mut names = names(imposter);
    // Gates without a `scenarioName` share the scenario whose name is empty.
    let gates = imposter.stubs.iter().filter_map(|stub| stub.compiled.gate.as_ref());
    names.extend(gates.map(|gate| gate.scenario.clone()));
    let deletions: Vec<_> = names.into_iter().map(|key| FlowCommand::Delete { key }).collect();
    if !deletions.is_empty() {
        flows.run_at_owner(imposter, flow_id, &deletions).await?;
    }
    Ok(())
}

/// The flow that the body or else the query names. By default, the imposter's own.
fn flow_id(request: &AdminRequest, body: &Value, imposter: &Imposter) -> Result<String, Problem> {
    match &body["flowId"] {
        Value::Null => Ok(request.query("flowId").unwrap_or_else(|| imposter.port_text.clone())),
        id @ (Value::String(_) | Value::Number(_)) => Ok(to_text(id).into_owned()),
        other => Err(Problem::bad_data(format!("'flowId' must be a string, not {other}"))),
    }
}

fn object_body(request: &AdminRequest) -> Result<Value, Problem> {
    let body = Some(request.json()?).filter(Value::is_object);
    body.ok_or_else(|| Problem::bad_data("the body must be a JSON object"))
}

/// Read the state of every scenario in one flow
#[utoipa::path(get, path = "/imposters/{port}/scenarios",
    params(("flowId" = Option<String>, Query, description = "By default, the port")),
    responses((status = 200, description = "The scenarios, sorted by name")))]
pub(super) async fn list(request: AdminRequest) -> Answer {
    let imposter = request.imposter()?;
    let flow_id = flow_id(&request, &Value::Null, &imposter)?;
    let scenarios = states(&request.admin.flows, &imposter, &flow_id).await?;
    Ok(reply::ok(&json!({ "flowId": flow_id, "scenarios": scenarios })))
}

/// Put a scenario in a state
#[utoipa::path(put, path = "/imposters/{port}/scenarios/{name}/state", request_body = ref("scenarioState"),
    responses((status = 200, description = "The scenario and its new state")))]
pub(super) async fn set_state(request: AdminRequest) -> Answer {
    let (imposter, body, name) =
        (request.imposter()?, object_body(&request)?, request.param("name"));
    let (flow_id, state) = (flow_id(&request, &body, &imposter)?, &body["state"]);
    if !state.is_string() {
        return Err(Problem::bad_data("send the scenario's new state as {\"state\": \"name\"}"));
    }
    let set = [FlowCommand::Set { key: name.to_owned(), value: state.clone() }];
    request.admin.flows.run_at_owner(&imposter, &flow_id, &set).await?;
    Ok(reply::ok(&json!({ "flowId": flow_id, "name": name, "state": state })))
}

/// Return every scenario in one flow to `Started`
#[utoipa::path(post, path = "/imposters/{port}/scenarios/reset", request_body = ref("flow"),
    responses((status = 200, description = "The flow's scenarios are reset")))]
pub(super) async fn reset(request: AdminRequest) -> Answer {
    let imposter = request.imposter()?;
    let flow_id = flow_id(&request, &object_body(&request)?, &imposter)?;
    reset_scenarios(&request.admin.flows, &imposter, &flow_id).await?;
    Ok(reply::ok(&json!({ "flowId": flow_id, "reset": true })))
}
