//! What the node says about itself.

use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::write::{Subject, WriteAnswer};
use super::{AdminRequest, AdminState, Answer, Context, off_thread, reply};
use crate::cluster::config::Op;
use crate::limits::FLEET_NAME_CHARS;
use crate::model::Problem;

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default()
        .routes(routes!(home))
        .routes(routes!(health))
        .routes(routes!(config))
        .routes(routes!(logs))
        .routes(routes!(name_fleet))
}

/// Link to the main resources
#[utoipa::path(get, path = "/", responses((status = 200, description = "The links")))]
async fn home(request: AdminRequest) -> Answer {
    let link = |name| (name, json!({ "href": format!("{}/{name}", request.base_url()) }));
    let links = Value::from_iter(["imposters", "config", "logs"].map(link));
    Ok(reply::ok(&json!({ "_links": links })))
}

/// Say that the server is up
#[utoipa::path(get, path = "/health", responses((status = 200, description = "It is")))]
async fn health() -> Answer {
    Ok(reply::ok(&json!({ "status": "ok" })))
}

/// Show the version, the options in effect and the process
#[utoipa::path(get, path = "/config",
    responses((status = 200, description = "The node's settings, without keys or secrets")))]
async fn config(request: AdminRequest) -> Answer {
    let admin = &request.admin;
    let process = json!({
        "nodeVersion": "none",
        "architecture": std::env::consts::ARCH,
        "platform": std::env::consts::OS,
        "rss": resident_bytes(),
        "heapTotal": 0,
        "heapUsed": 0,
        "uptime": admin.started.elapsed().as_secs_f64(),
        "cwd": std::env::current_dir().unwrap_or_default().to_string_lossy(),
    });
    Ok(reply::ok(&json!({
        "version": env!("CARGO_PKG_VERSION"),
        "options": options(admin),
        // Rift's SDKs look here for the options of its C interface, of which we have none.
        "serveOptions": [],
        "process": process,
    })))
}

fn options(admin: &Context) -> Value {
    let settings = &admin.settings;
    let whitelist = match &settings.ip_whitelist {
        Some(networks) => networks.iter().map(ToString::to_string).collect(),
        None => json!(["*"]),
    };
    let path = |path: &Option<std::path::PathBuf>| path.as_ref().map(|it| it.display().to_string());
    let mut options = json!({
        "port": admin.admin_port,
        "host": settings.host,
        "allowInjection": settings.allow_injection,
        "localOnly": settings.local_only,
        "ipWhitelist": whitelist,
        "debug": settings.debug,
        "mock": settings.mock.then_some(true),
        "origin": Some(&settings.origins).filter(|origins| !origins.is_empty()),
        "datadir": path(&settings.datadir),
        "scriptsDir": path(&settings.scripts_dir),
        "dialect": settings.dialect.name(),
        "runtime": admin.shards.runtime().name(),
        "shards": admin.shards.count(),
        "cluster": settings.cluster.is_some(),
    });
    if let Value::Object(options) = &mut options {
        options.retain(|_, value| !value.is_null());
        options.extend(settings.shown_options.clone());
    }
    options
}

pub(super) fn resident_bytes() -> Option<usize> {
    let pages = std::fs::read_to_string("/proc/self/statm").ok()?;
    Some(pages.split(' ').nth(1)?.parse::<usize>().ok()? * rustix::param::page_size())
}

/// Show this node's latest log entries
#[utoipa::path(get, path = "/logs",
    params(("startIndex" = Option<u64>, Query), ("endIndex" = Option<u64>, Query, description = "Inclusive")),
    responses((status = 200, description = "The entries, oldest first")))]
async fn logs(request: AdminRequest) -> Answer {
    let (first, last) = (request.query_number("startIndex")?, request.query_number("endIndex")?);
    let book = request.admin.logs.clone();
    off_thread(move || Ok(reply::ok(&json!({ "logs": book.entries(first, last) })))).await
}

#[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
struct FleetName {
    #[schema(min_length = 1, max_length = 128)]
    name: String,
}

/// Set the label that the console shows for the fleet
#[utoipa::path(put, path = "/admin/fleet/name", request_body = FleetName,
    responses((status = 200, description = "The name", body = FleetName)))]
async fn name_fleet(request: AdminRequest) -> WriteAnswer {
    request.if_match(Subject::Fleet)?;
    let named: FleetName = request.json_as()?;
    let length = named.name.chars().count();
    if !(1..=FLEET_NAME_CHARS).contains(&length) || named.name.contains(char::is_control) {
        let message = format!(
            "'name' takes 1 to {FLEET_NAME_CHARS} characters, none of them a control character"
        );
        return Err(Problem::bad_data(message).into());
    }
    let done = request.write(async { Ok(Op::NameFleet(named.name.clone())) }).await?;
    Ok(done.stamp(reply::ok(&named), Subject::Fleet))
}
