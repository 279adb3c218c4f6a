//! `/_fleet/*`. Node ids are written as text, since JavaScript's numbers cannot hold them.

use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;

use crate::actors::control::{NodeId, OpStatus};
use crate::admin::{AdminRequest, AdminState, Answer, reply};
use crate::cluster::replication::membership::{Report, Survey};
use crate::model::{Problem, ProblemKind};

pub(in crate::admin) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default()
        .routes(routes!(show_members))
        .routes(routes!(show_health))
        .routes(routes!(show_op))
}

fn ids<'a>(nodes: impl IntoIterator<Item = &'a NodeId>) -> Vec<String> {
    nodes.into_iter().map(NodeId::to_string).collect()
}

fn gathered(survey: &Survey, body: &Value) -> Answer {
    let mut response = reply::ok(body);
    reply::mark_partial(&mut response, survey.is_partial());
    Ok(response)
}

/// What could not be learned of a member is null.
fn describe(node: NodeId, report: Option<&Report>) -> Value {
    json!({
        "node_id": node.to_string(),
        "is_leader": report.map(|report| report.leader == Some(node)),
        "term": report.map(|report| report.term),
        "last_applied": report.map(|report| report.applied),
        "state": report.map(|report| report.readiness.state()),
        "parked_intents": report.map(|report| report.parked),
        "bound_ports": report.map(|report| &report.bound_ports),
        "bind_failures": report.map(|report| &report.bind_failures),
        "bind_status_unavailable": report.is_none(),
        "write_path": report.map(|report| &report.write_path),
    })
}

/// List the fleet's members, with each one's progress and ports
#[utoipa::path(get, path = "/_fleet/members",
    responses((status = 200, description = "This node's view, and under `members` every node's")))]
async fn show_members(request: AdminRequest) -> Answer {
    let survey = request.admin.control.survey().await;
    let Survey { local, roster, reports } = &survey;
    let members = roster.members.iter().map(|(node, member)| {
        let mut row = describe(*node, reports.get(node));
        row["name"] = json!(member.name);
        row["address"] = json!(member.address);
        row["is_voter"] = json!(roster.is_voter(*node));
        row["reachable"] = json!(reports.contains_key(node));
        row
    });
    let mut body = describe(local.node, Some(local));
    body["current_leader"] = json!(local.leader.map(|leader| leader.to_string()));
    body["voters"] = json!(ids(&roster.voters));
    body["fleet_name"] = json!(local.fleet_name);
    body["fleet_name_unavailable"] =
        json!(!local.readiness.reconciled && local.fleet_name.is_none());
    body["members"] = members.collect();
    gathered(&survey, &body)
}

/// Show this node's readiness and the fleet's parked writes
#[utoipa::path(get, path = "/_fleet/health",
    responses((status = 200, description = "Readiness, isolation, the ring and parked writes")))]
async fn show_health(request: AdminRequest) -> Answer {
    let survey = request.admin.control.survey().await;
    let Survey { local, roster, reports } = &survey;
    let others = reports.values().filter(|report| report.node != local.node);
    let body = json!({
        "ready": local.readiness.is_ready(),
        "state": local.readiness.state(),
        "pending_gates": local.readiness.pending_gates(),
        "storage_failure": local.readiness.failure,
        "isolated": local.isolated,
        "ring": { "m_idx": roster.index, "members": ids(&roster.voters) },
        "parked_intents": local.parked,
        "parked_intents_fleet": local.parked + others.map(|report| report.parked).sum::<u64>(),
    });
    gathered(&survey, &body)
}

/// Show what became of a write
#[utoipa::path(get, path = "/_fleet/ops/{id}",
    responses((status = 200, description = "`pending`, `applied` or `failed`")))]
async fn show_op(request: AdminRequest) -> Answer {
    let status = match Uuid::try_parse(request.param("id")) {
        Ok(op_id) => request.admin.control.op_status(op_id).await,
        Err(_) => None,
    };
    let unknown = "this node knows no such op; only the node that accepted a write knows it \
                   before it is applied, and outcomes are kept for a day at most";
    Ok(reply::ok(&match status.ok_or_else(|| Problem::new(ProblemKind::NotFound, unknown))? {
        OpStatus::Pending => json!({ "state": "pending" }),
        OpStatus::Applied { revision } => json!({ "state": "applied", "revision": revision }),
        OpStatus::Failed { revision, problem } => {
            json!({ "state": "failed", "revision": revision, "detail": problem.message })
        }
    }))
}
