//! `/admin/imposters/{port}/flow-state`.

use serde_json::{Value, json};

use crate::admin::reply::{self, Answer};
use crate::admin::request::AdminRequest;
use crate::model::flow::FlowCommand;
use crate::model::{Problem, ProblemKind};

fn flow_and_key(request: &AdminRequest) -> (&str, &str) {
    (request.param("flow"), request.param("key"))
}

async fn run(request: &AdminRequest, command: FlowCommand) -> Result<Option<Value>, Problem> {
    let imposter = request.imposter()?;
    let replies = request.admin.flows.run_at_owner(&imposter, request.param("flow"), &[command]);
    Ok(replies.await?.pop().and_then(|reply| reply.into_value()))
}

/// Read one key of a flow
#[utoipa::path(get, path = "/admin/imposters/{port}/flow-state/{flow}/{key}",
    responses((status = 200, description = "The key and its value")))]
pub(super) async fn get(request: AdminRequest) -> Answer {
    let (flow, key) = flow_and_key(&request);
    let value =
        run(&request, FlowCommand::Get { key: key.to_owned() }).await?.ok_or_else(|| {
            Problem::new(ProblemKind::NotFound, format!("flow '{flow}' has no key '{key}'"))
        })?;
    Ok(reply::ok(&json!({ "flowId": flow, "key": key, "value": value })))
}

/// Set one key of a flow
#[utoipa::path(put, path = "/admin/imposters/{port}/flow-state/{flow}/{key}", request_body = ref("flowValue"),
    responses((status = 200, description = "The key and its new value")))]
pub(super) async fn put(request: AdminRequest) -> Answer {
    let (flow, key) = flow_and_key(&request);
    request.imposter()?;
    let value = request.json()?.get_mut("value").map(Value::take);
    let value =
        value.ok_or_else(|| Problem::bad_data("send the key's value as {\"value\": ...}"))?;
    run(&request, FlowCommand::Set { key: key.to_owned(), value: value.clone() }).await?;
    Ok(reply::ok(&json!({ "flowId": flow, "key": key, "value": value })))
}

/// Delete one key of a flow
#[utoipa::path(delete, path = "/admin/imposters/{port}/flow-state/{flow}/{key}",
    responses((status = 200, description = "The key is gone, or was never there")))]
pub(super) async fn delete(request: AdminRequest) -> Answer {
    let (flow, key) = flow_and_key(&request);
    run(&request, FlowCommand::Delete { key: key.to_owned() }).await?;
    Ok(reply::ok(&json!({ "flowId": flow, "key": key, "deleted": true })))
}

/// Delete every key of a flow, scenario states included
#[utoipa::path(delete, path = "/admin/imposters/{port}/flow-state/{flow}",
    responses((status = 200, description = "The flow is empty")))]
pub(super) async fn clear(request: AdminRequest) -> Answer {
    run(&request, FlowCommand::Clear).await?;
    Ok(reply::ok(&json!({ "flowId": request.param("flow"), "cleared": true })))
}
