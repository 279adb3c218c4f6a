//! The front door's route table.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::request::parse_body;
use super::trial::Trial;
use super::write::{Subject, WriteAnswer, stamp_revision};
use super::{AdminRequest, AdminState, Answer, compute, reply};
use crate::cluster::config::Op;
use crate::engine::routes::{failed_clause, rewrite};
use crate::model::Problem;
use crate::model::route::{Route, parse_routes};

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default()
        .routes(routes!(get_routes, replace_routes))
        .routes(routes!(delete_route))
        .routes(routes!(resolve_route))
}

/// The routes of a written table, and its warnings, which stay out of the log.
pub(super) fn read_table(written: &Value) -> Result<(Vec<Route>, Vec<String>), Problem> {
    let mut routes = parse_routes(written)?;
    let warnings =
        routes.iter_mut().flat_map(|route| std::mem::take(&mut route.warnings)).collect();
    Ok((routes, warnings))
}

/// Show the route table
#[utoipa::path(get, path = "/front-door/routes",
    responses((status = 200, description = "The routes, as written", body = ref("routeTable"))))]
async fn get_routes(request: AdminRequest) -> Answer {
    let view = request.admin.control.view();
    let mut response = reply::ok(&BTreeMap::from([("routes", &view.config.routes)]));
    stamp_revision(&mut response, Subject::Routes, view.config.routes_revision);
    Ok(response)
}

/// Replace the route table, as a unit
#[utoipa::path(put, path = "/front-door/routes", request_body = ref("routeTable"),
    responses((status = 200, description = "The table as stored", body = ref("routeTable"))))]
async fn replace_routes(request: AdminRequest) -> WriteAnswer {
    let (if_match, body) = (request.if_match(Subject::Routes)?, request.body.clone());
    // Read as `{}`, a forgotten body would empty the table.
    if body.trim_ascii().is_empty() {
        return Err(Problem::bad_data(r#"send the table; {"routes": []} empties it"#).into());
    }
    let (routes, stored) = compute(body.len(), move || {
        let (routes, warnings) = read_table(&parse_body(&body)?)?;
        let mut stored = json!({ "routes": routes });
        if !warnings.is_empty() {
            stored["warnings"] = warnings.into();
        }
        Ok((routes, reply::ok(&stored)))
    })
    .await?;
    let done = request.write(async { Ok(Op::PutRoutes { routes, if_match }) }).await?;
    Ok(done.stamp(stored, Subject::Routes))
}

/// Delete one route
#[utoipa::path(delete, path = "/front-door/routes/{id}",
    responses((status = 200, description = "The route as it was")))]
async fn delete_route(request: AdminRequest) -> WriteAnswer {
    let (id, if_match) = (request.param("id").to_owned(), request.if_match(Subject::Routes)?);
    let routes = request.admin.control.view().config.routes.clone();
    let removed = match routes.iter().find(|route| route.id == id) {
        Some(route) => reply::ok(route),
        None => reply::ok(&json!({ "id": id })),
    };
    let done = request.write(async { Ok(Op::DeleteRoute { id, if_match }) }).await?;
    Ok(done.stamp(removed, Subject::Routes))
}

/// Say which route would take a request, and why each other would not
#[utoipa::path(post, path = "/front-door/resolve", request_body = Trial,
    responses((status = 200, description = "The outcome, and every route in evaluation order")))]
async fn resolve_route(request: AdminRequest) -> Answer {
    let mut trial = request.json_as::<Trial>()?.into_request()?;
    let view = request.admin.control.view();
    let table = &view.installed.catalog.routes;
    let winner = table.find(&trial).map(|rank| &table.routes()[rank]);
    let verdict = |route: &Route| match failed_clause(route, &trial) {
        Some(clause) => json!({ "id": route.id, "matches": false, "failedClause": clause }),
        None => json!({ "id": route.id, "matches": true }),
    };
    let evaluated: Vec<Value> = table.routes().iter().map(verdict).collect();
    let (outcome, target) = match winner {
        Some(route) => {
            rewrite(route, &mut trial);
            let port = route.target.port;
            let host = trial.headers().get("host").map(String::from_utf8_lossy);
            let exists = view.config.imposters.contains_key(&port);
            ("route", json!({ "port": port, "exists": exists, "path": trial.target, "host": host }))
        }
        None if trial.target.starts_with("/__rift/") => ("gateway", Value::Null),
        None => ("no-route", Value::Null),
    };
    let report =
        json!({ "outcome": outcome, "route": winner, "target": target, "routes": evaluated });
    let mut response = reply::ok(&report);
    stamp_revision(&mut response, Subject::Routes, view.config.routes_revision);
    Ok(response)
}
