//! `/imposters` and `/imposters/{port}`.

use std::sync::Arc;

use axum::response::Response;
use http::StatusCode;
use serde_json::{Value, json};
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::{IntoParams, PartialSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::journal::{self, Activity};
use super::views::{self, Form, Viewer};
use super::write::{Done, Subject, WriteAnswer, stamp_bind_failures, stamp_revision};
use super::{AdminRequest, AdminState, Answer, compute, off_thread, reply, sources};
use crate::actors::control::Write;
use crate::cluster::config::{Edit, Load, LoadMode, LoadedRoutes, Op};
use crate::model::config::ImposterConfig;
use crate::model::{Problem, ProblemKind};

/// Read by [`Viewer::asked`].
struct ViewFlags;

impl IntoParams for ViewFlags {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let flag = |name, description| {
            let parameter = ParameterBuilder::new().name(name).description(Some(description));
            parameter.parameter_in(ParameterIn::Query).schema(Some(bool::schema())).build()
        };
        vec![
            flag("replayable", "Show only what can be posted again"),
            flag("removeProxies", "Leave out proxy responses"),
        ]
    }
}

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default()
        .routes(routes!(list_imposters, create_imposter, replace_imposters, delete_imposters))
        .routes(routes!(get_imposter, delete_imposter))
        .routes(routes!(enable_imposter))
        .routes(routes!(disable_imposter))
        .routes(routes!(forget_recordings))
}

/// List the imposters, by port
#[utoipa::path(get, path = "/imposters", params(ViewFlags),
    responses((status = 200, description = "The imposters", body = ref("imposters"))))]
async fn list_imposters(request: AdminRequest) -> Answer {
    show_all(&request, Form::List).await
}

/// Create an imposter, or with `If-Match` replace one
#[utoipa::path(post, path = "/imposters", request_body = ref("imposter"),
    responses((status = 201, description = "It is listening", body = ref("imposter"))))]
async fn create_imposter(request: AdminRequest) -> WriteAnswer {
    let done = request.write(prepare_create(&request)).await?;
    let port = done.applied().opened().next().unwrap_or_default();
    undo_unless_bound(&request, &done, port).await?;
    let viewer = Viewer::new(&request, Form::Full);
    let mut response = match request.admin.control.view().config.imposters.get(&port).cloned() {
        Some(imposter) => render(viewer, imposter, Activity::default()).await?,
        None => already_gone(port),
    };
    reply::set_header(
        &mut response,
        "location",
        format!("{}/imposters/{port}", request.base_url()),
    );
    Ok(done.stamp(reply::with_status(StatusCode::CREATED, response), Subject::Imposter(port)))
}

async fn prepare_create(request: &AdminRequest) -> Result<Op, Problem> {
    let (admin, body) = (request.admin.clone(), request.body.clone());
    // Never inline, however small: it may look up a host name, or make a key.
    let (imposter, free_ports) = off_thread(move || {
        let imposter = admin.validator().imposter(&body)?;
        admin.check_bindable(&imposter)?;
        let free_ports = admin.free_ports_for(std::slice::from_ref(&imposter));
        Ok((imposter, free_ports))
    })
    .await?;
    let if_match = request.if_match(imposter.port.map_or(Subject::Imposters, Subject::Imposter))?;
    sources::share_certificate(&request.admin, std::slice::from_ref(&imposter)).await?;
    Ok(Op::Create { imposter, free_ports, if_match })
}

/// Another process can take a port between the check and the bind.
async fn undo_unless_bound(request: &AdminRequest, done: &Done, port: u16) -> Result<(), Problem> {
    let admin = &request.admin;
    let may_undo = admin.settings.cluster.is_none() && done.applied().replaced.is_empty();
    let failure = admin.control.view().installed.bind_failures.get(&port).cloned();
    let Some(reason) = failure.filter(|_| may_undo) else { return Ok(()) };
    let undo = Op::Delete { port, if_match: Some(done.applied().revision) };
    admin.control.write(Write::new(undo)).await?;
    Err(Problem::new(ProblemKind::PortInUse, reason))
}

/// Replace every imposter, all or nothing
#[utoipa::path(put, path = "/imposters", request_body = ref("imposters"),
    params(("reconcile" = Option<bool>, Query,
        description = "Keep the runtime state of imposters that barely change")),
    responses((status = 200, description = "The new imposters", body = ref("imposters"))))]
async fn replace_imposters(request: AdminRequest) -> WriteAnswer {
    let reconcile = request.flag("reconcile") == Some(true);
    let done = request.write(prepare_replace(&request, reconcile)).await?;
    let lists_changes = reconcile || request.admin.settings.dialect == crate::model::Dialect::RIFT;
    let extra = if lists_changes { sources::changes(done.applied()) } else { json!({}) };
    // In the order sent, which is how a client learns which free port each imposter got.
    let view = request.admin.control.view();
    let sent = done.applied().loaded.iter().filter_map(|port| view.config.imposters.get(port));
    let (sent, viewer) = (sent.cloned().collect(), Viewer::new(&request, Form::List));
    let response = show_many(&request, viewer, sent, extra).await?;
    Ok(done.stamp(response, Subject::Imposters))
}

async fn prepare_replace(request: &AdminRequest, reconcile: bool) -> Result<Op, Problem> {
    request.if_match(Subject::Imposters)?;
    let (admin, body) = (request.admin.clone(), request.body.clone());
    let load = off_thread(move || {
        let imposters = admin.validator().imposters(&body)?;
        imposters.iter().try_for_each(|imposter| admin.check_bindable(imposter))?;
        let (mode, free_ports) =
            (LoadMode::Replace { reconcile }, admin.free_ports_for(&imposters));
        Ok(Load { mode, imposters, free_ports, routes: LoadedRoutes::Untouched })
    })
    .await?;
    sources::share_certificate(&request.admin, &load.imposters).await?;
    Ok(Op::Load(load))
}

/// Delete every imposter
#[utoipa::path(delete, path = "/imposters", params(ViewFlags),
    responses((status = 200, description = "The imposters as they were", body = ref("imposters"))))]
async fn delete_imposters(request: AdminRequest) -> WriteAnswer {
    request.if_match(Subject::Imposters)?;
    let last = show_all(&request, Form::Replayable).await?;
    Ok(request.write(async { Ok(Op::DeleteAll) }).await?.stamp(last, Subject::Imposters))
}

/// Show an imposter, with what it has recorded on every node
#[utoipa::path(get, path = "/imposters/{port}", params(ViewFlags),
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
async fn get_imposter(request: AdminRequest) -> Answer {
    let imposter = request.config()?;
    let (port, revision) = (imposter.port, imposter.revision);
    let mut response = show(&request, Viewer::asked(&request, Form::Full), imposter).await?;
    stamp_revision(&mut response, Subject::Imposter(port), revision);
    stamp_bind_failures(&mut response, &request.admin, [port]);
    Ok(response)
}

/// Delete an imposter
#[utoipa::path(delete, path = "/imposters/{port}", params(ViewFlags),
    responses((status = 200, description = "The imposter as it was; `{}` if there was none")))]
async fn delete_imposter(request: AdminRequest) -> WriteAnswer {
    let Ok(port) = request.port() else { return Ok(reply::ok(&json!({}))) };
    let if_match = request.if_match(Subject::Imposter(port))?;
    let last = match request.config() {
        Ok(imposter) => show(&request, Viewer::asked(&request, Form::Full), imposter).await?,
        Err(_) => reply::ok(&json!({})),
    };
    let done = request.write(async { Ok(Op::Delete { port, if_match }) }).await?;
    Ok(done.stamp(last, Subject::Imposter(port)))
}

/// Let a disabled imposter answer again
#[utoipa::path(post, path = "/imposters/{port}/enable",
    responses((status = 200, description = "It is enabled")))]
async fn enable_imposter(request: AdminRequest) -> WriteAnswer {
    switch(&request, true, "Imposter enabled").await
}

/// Make an imposter answer 503, keeping its port and its state
#[utoipa::path(post, path = "/imposters/{port}/disable",
    responses((status = 200, description = "It is disabled")))]
async fn disable_imposter(request: AdminRequest) -> WriteAnswer {
    switch(&request, false, "Imposter disabled").await
}

async fn switch(request: &AdminRequest, enabled: bool, message: &str) -> WriteAnswer {
    let done = request.edit(move |_, _| Ok(Edit::Enable(enabled))).await?;
    Ok(done.stamp(reply::ok(&json!({ "message": message })), Subject::Imposter(request.port()?)))
}

/// Remove what the imposter's proxies recorded
#[utoipa::path(delete, path = "/imposters/{port}/savedProxyResponses",
    responses((status = 200, description = "The imposter", body = ref("imposter"))))]
pub(super) async fn forget_recordings(request: AdminRequest) -> WriteAnswer {
    let done = request.edit(|_, _| Ok(Edit::ForgetRecordings)).await?;
    show_edited(&request, &done).await
}

/// The reply to an edit of the imposter that the path names.
pub(super) async fn show_edited(request: &AdminRequest, done: &Done) -> WriteAnswer {
    let port = request.port()?;
    let response = match request.config() {
        Ok(imposter) => show(request, Viewer::asked(request, Form::Full), imposter).await?,
        Err(_) => already_gone(port),
    };
    Ok(done.stamp(response, Subject::Imposter(port)))
}

/// The write succeeded, and a later one has deleted what there was to show.
fn already_gone(port: u16) -> Response {
    reply::ok(&json!({ "port": port }))
}

pub(super) async fn show(
    request: &AdminRequest,
    viewer: Viewer,
    imposter: Arc<ImposterConfig>,
) -> Answer {
    let mut gathered =
        journal::activities(&request.admin, std::slice::from_ref(&imposter), viewer.form).await?;
    let mut response = render(viewer, imposter, gathered.value.remove(0)).await?;
    reply::mark_partial(&mut response, gathered.partial);
    Ok(response)
}

async fn render(viewer: Viewer, imposter: Arc<ImposterConfig>, seen: Activity) -> Answer {
    let weight = views::weight(&imposter, &seen);
    compute(weight, move || {
        let mut out = String::with_capacity(2 * weight);
        viewer.imposter(&mut out, &imposter, &seen);
        Ok(reply::from_compact(out.as_bytes()))
    })
    .await
}

async fn show_all(request: &AdminRequest, usual: Form) -> Answer {
    let imposters = request.admin.control.view().config.imposters.values().cloned().collect();
    show_many(request, Viewer::asked(request, usual), imposters, json!({})).await
}

/// `{"imposters": [...]}`, followed by the members of `extra`.
async fn show_many(
    request: &AdminRequest,
    viewer: Viewer,
    imposters: Vec<Arc<ImposterConfig>>,
    extra: Value,
) -> Answer {
    let gathered = journal::activities(&request.admin, &imposters, viewer.form).await?;
    let partial = gathered.partial;
    let shown: Vec<_> = imposters.into_iter().zip(gathered.value).collect();
    let weight = shown.iter().map(|(imposter, seen)| views::weight(imposter, seen)).sum();
    let mut response = compute(weight, move || {
        let mut out = String::from("{\"imposters\":");
        views::push_array(&mut out, &shown, |out, (imposter, seen)| {
            viewer.imposter(out, imposter, seen)
        });
        for (key, value) in extra.as_object().into_iter().flatten() {
            out.push_str(&format!(",\"{key}\":{value}"));
        }
        out.push('}');
        Ok(reply::from_compact(out.as_bytes()))
    })
    .await?;
    reply::mark_partial(&mut response, partial);
    Ok(response)
}
