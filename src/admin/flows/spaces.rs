//! Reading `/imposters/{port}/spaces`.

use serde::Serialize;
use serde_json::json;

use super::scenarios;
use crate::actors::flows::Space;
use crate::admin::reply::{self, Answer};
use crate::admin::request::AdminRequest;
use crate::admin::{journal, off_thread, views};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    space: String,
    entry_count: usize,
    /// Null on a lone node.
    owner: Option<String>,
}

#[derive(Serialize)]
struct Rows {
    spaces: Vec<Row>,
    partial: bool,
}

/// List the flows that hold state, with their owners
#[utoipa::path(get, path = "/imposters/{port}/spaces",
    responses((status = 200, description = "The flows over the whole fleet, sorted by id")))]
pub(super) async fn list(request: AdminRequest) -> Answer {
    let imposter = request.imposter()?;
    let listing = request.admin.flows.spaces(&imposter).await;
    let is_fleet = request.admin.settings.cluster.is_some();
    let render = move || {
        let row = |Space { id, keys, owner }| Row {
            space: id,
            entry_count: keys,
            owner: is_fleet.then(|| owner.to_string()),
        };
        let partial = listing.is_partial;
        let mut response =
            reply::ok(&Rows { spaces: listing.spaces.into_iter().map(row).collect(), partial });
        reply::mark_partial(&mut response, partial);
        Ok(response)
    };
    off_thread(render).await
}

/// Read one space: its stubs, its scenarios and, in a fleet, its owner
#[utoipa::path(get, path = "/imposters/{port}/spaces/{flow}",
    responses((status = 200, description = "The space, whether or not it is in use")))]
pub(super) async fn get(request: AdminRequest) -> Answer {
    let (imposter, flow, flows) =
        (request.imposter()?, request.param("flow"), &request.admin.flows);
    let scenarios = scenarios::states(flows, &imposter, flow).await?;
    let requests = journal::count_in_flow(&request.admin, &imposter, flow).await;
    let mut space = json!({
        "space": flow,
        "stubs": views::space_stubs(&imposter.config, flow),
        "scenarios": scenarios,
        "numberOfRequests": requests.value,
    });
    if let Some(owner) = flows.flow_owner(&imposter, flow) {
        space["owner"] = owner.to_string().into();
    }
    let mut response = reply::ok(&space);
    reply::mark_partial(&mut response, requests.partial);
    Ok(response)
}
