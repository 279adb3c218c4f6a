//! Recorded requests and request counts. Each member keeps its own; a read gathers them all.

mod cursors;
mod filter;
mod gather;
mod local;
mod shown;
mod verify;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::response::Response;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(super) use self::cursors::Cursors;
pub use self::filter::Filter;
pub(super) use self::gather::{Question, serve_members};
use self::local::Read;
pub(super) use self::local::Target;
use self::shown::{Compact, Detail};
pub use super::members::Gathered;
use super::views::{Form, Viewer, push_array};
use super::write::WriteAnswer;
use super::{AdminRequest, AdminState, Answer, compute, imposters, reply};
use crate::engine::Imposter;
use crate::model::config::ImposterConfig;
use crate::model::json::is_truthy;
use crate::model::{Dialect, Problem};

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default()
        .routes(routes!(list_saved_requests, clear_saved_requests))
        .routes(routes!(list_requests, clear_requests))
        .routes(routes!(verify::verify))
}

/// What an imposter has served, as compact JSON.
#[derive(Default)]
pub(super) struct Activity {
    pub(super) count: u64,
    pub(super) requests: Vec<Compact>,
    /// By stub key; kept only under `--debug`.
    pub(super) matches: BTreeMap<u64, Vec<Compact>>,
}

/// As much of each imposter's activity as `form` shows.
pub(super) async fn activities(
    admin: &AdminState,
    imposters: &[Arc<ImposterConfig>],
    form: Form,
) -> Result<Gathered<Vec<Activity>>, Problem> {
    let mut all: Vec<_> = imposters.iter().map(|_| Activity::default()).collect();
    if form == Form::Replayable {
        return Ok(Gathered { value: all, partial: false });
    }
    let counts = gather::counts(admin, imposters.iter().map(|it| Target::of(it)).collect()).await?;
    let mut partial = counts.partial;
    for ((imposter, seen), count) in imposters.iter().zip(&mut all).zip(counts.value) {
        seen.count = count;
        if form == Form::List {
            continue;
        }
        if records(admin, imposter) {
            let is_rift = admin.settings.dialect == Dialect::RIFT;
            let detail = Some(if is_rift { Detail::WithOutcome } else { Detail::Request });
            let found = gather::read(admin, Read { detail, ..Read::of(imposter) }).await?;
            (seen.requests, partial) = (found.value.entries, partial || found.partial);
        }
        if admin.settings.debug {
            let found = gather::matches(admin, Target::of(imposter)).await?;
            (seen.matches, partial) = (found.value, partial || found.partial);
        }
    }
    Ok(Gathered { value: all, partial })
}

fn records(admin: &AdminState, imposter: &ImposterConfig) -> bool {
    admin.settings.mock || is_truthy(&imposter.fields["recordRequests"])
}

/// How many recorded requests belong to a flow.
pub async fn count_in_flow(admin: &AdminState, imposter: &Imposter, flow: &str) -> Gathered<u64> {
    let read = Read { filter: Filter::of_flow(flow), ..Read::of(&imposter.config) };
    match gather::read(admin, read).await {
        Ok(found) => Gathered { value: found.value.total, partial: found.partial },
        Err(_) => Gathered { value: 0, partial: true },
    }
}

/// Removes a flow's recorded requests, and says whether a member was missed.
pub(super) async fn clear_flow(
    admin: &AdminState,
    imposter: &ImposterConfig,
    flow: &str,
) -> Result<bool, Problem> {
    gather::clear(admin, Target::of(imposter), Filter::of_flow(flow)).await
}

/// List the recorded requests of every node, oldest first
#[utoipa::path(get, path = "/imposters/{port}/savedRequests",
    params(
        ("match" = Option<Vec<String>>, Query,
            description = "`method=M`, `path=P`, `header:NAME=VALUE` or `flow_id=ID`; all must hold"),
        ("since" = Option<u64>, Query, description = "An earlier reply's `x-rift-next-index`"),
        ("limit" = Option<u64>, Query, description = "Only this many, the newest")),
    responses((status = 200, description = "The requests", body = Vec<Object>)))]
async fn list_saved_requests(request: AdminRequest) -> Answer {
    let read = Read {
        filter: Filter::parse(request.queries("match"))?,
        since: request.query_number("since")?,
        newest: request.query_number("limit")?,
        cursor: request.admin.settings.cluster.as_ref().map(|_| request.admin.cursors.mint()),
        detail: Some(Detail::WithOutcome),
        ..Read::of(&*request.config()?)
    };
    let (cursor, has_since) = (read.cursor, read.since.is_some());
    let Gathered { value: found, partial } = gather::read(&request.admin, read).await?;
    let entries = found.entries;
    let weight = entries.iter().map(|entry| entry.get().len()).sum();
    let mut response = compute(weight, move || {
        let mut out = String::with_capacity(2 * weight);
        push_array(&mut out, entries, |out, entry| out.push_str(entry.get()));
        Ok(reply::from_compact(out.as_bytes()))
    })
    .await?;
    // The cursor would skip what a missing member holds.
    if !found.is_provisional {
        reply::set_header(&mut response, "x-rift-next-index", cursor.unwrap_or(found.last_index));
    }
    mark_truncated(&mut response, has_since && found.truncated);
    reply::mark_partial(&mut response, partial);
    Ok(response)
}

fn mark_truncated(response: &mut Response, truncated: bool) {
    if truncated {
        reply::set_header(response, "x-rift-truncated", "true");
    }
}

/// Clear the recorded requests on every node, and without `match` the count too
#[utoipa::path(delete, path = "/imposters/{port}/savedRequests",
    params(("match" = Option<Vec<String>>, Query, description = "As when listing")),
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
async fn clear_saved_requests(request: AdminRequest) -> Answer {
    let (imposter, filter) = (request.config()?, Filter::parse(request.queries("match"))?);
    let partial = gather::clear(&request.admin, Target::of(&imposter), filter).await?;
    let mut response =
        imposters::show(&request, Viewer::new(&request, Form::Full), imposter).await?;
    reply::mark_partial(&mut response, partial);
    Ok(response)
}

/// The same as listing `savedRequests`
#[utoipa::path(get, path = "/imposters/{port}/requests",
    responses((status = 200, description = "The requests", body = Vec<Object>)))]
async fn list_requests(request: AdminRequest) -> Answer {
    list_saved_requests(request).await
}

/// Clear `savedProxyResponses`; or with `match`, or in Rift's dialect, `savedRequests`
#[utoipa::path(delete, path = "/imposters/{port}/requests",
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
async fn clear_requests(request: AdminRequest) -> WriteAnswer {
    if request.admin.settings.dialect.requests_means_journal || request.query("match").is_some() {
        return Ok(clear_saved_requests(request).await?);
    }
    imposters::forget_recordings(request).await
}
