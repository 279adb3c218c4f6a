//! Config files and URLs: applied at start, and again by `POST /admin/reload`.

use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::write::{Subject, WriteAnswer};
use super::{AdminRequest, AdminState, Context, off_thread, reply};
use crate::actors::control::{Write, Written};
use crate::cluster::config::{Applied, Certificate, Load, LoadMode, LoadedRoutes, Op};
use crate::model::config::{NewImposter, protocol_of};
use crate::model::json::truthy;
use crate::model::settings::{ConfigDocument, Part, SourceKind, SourceReader};
use crate::model::{Dialect, Problem, ProblemKind, Protocol};

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default().routes(routes!(reload))
}

pub(super) async fn load_at_start(admin: &AdminState) -> Result<(), Problem> {
    let is_blank = admin.control.view().config.revision == 0;
    if let Some(reader) = admin.sources.imported.as_ref().filter(|_| is_blank) {
        load(admin, LoadMode::Adopt, read(reader).await?).await?;
    }
    let Some(reader) = &admin.sources.configured else { return Ok(()) };
    let documents = read(reader).await?;
    let is_config_file = |document: &ConfigDocument| document.kind == SourceKind::ConfigFile;
    if admin.settings.cluster.is_none() {
        // Mountebank's config file replaces what was stored; Rift's sources add to it.
        let replaces =
            documents.iter().any(is_config_file) && admin.settings.dialect != Dialect::RIFT;
        return load(admin, if replaces { LoadMode::Start } else { LoadMode::Reload }, documents)
            .await;
    }
    let (files, listed): (Vec<_>, Vec<_>) = documents.into_iter().partition(is_config_file);
    if let Some(name) = files.first().map(|file| file.name.clone()) {
        let is_seeded = || admin.control.view().config.seeded;
        if !is_seeded() {
            admin.control.reconcile().await;
        }
        if is_seeded() {
            tracing::info!(
                "{name} was not applied, because this fleet is already seeded; POST /admin/reload \
                 applies it"
            );
        } else {
            load(admin, LoadMode::Seed, files).await?;
        }
    }
    load(admin, LoadMode::Import, listed).await
}

async fn read(reader: &SourceReader) -> Result<Vec<ConfigDocument>, Problem> {
    let reader = reader.clone();
    off_thread(move || reader()).await
}

async fn load(
    admin: &AdminState,
    mode: LoadMode,
    documents: Vec<ConfigDocument>,
) -> Result<(), Problem> {
    if documents.is_empty() {
        return Ok(());
    }
    let (op, mut warnings) = prepare(admin, mode, documents).await?;
    if mode == LoadMode::Import {
        // With nothing new to import, a member that restarts before its peers need not wait.
        if admin.control.view().config.is_unchanged_by(&op) {
            return Ok(());
        }
        admin.control.reconcile().await;
    }
    let written = admin.control.write(Write::new(op)).await?;
    if let Written::Done(committed) = written {
        warnings.extend(left_alone(&committed.applied));
        let removed = |port| {
            format!(
                "stored imposter {port} is removed, as the config file replaces what was stored"
            )
        };
        warnings.extend(committed.applied.deleted.iter().map(removed));
        log_findings(admin, &committed.applied);
    }
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(())
}

async fn prepare(
    admin: &AdminState,
    mode: LoadMode,
    documents: Vec<ConfigDocument>,
) -> Result<(Op, Vec<String>), Problem> {
    let context = admin.clone();
    let (load, warnings) = off_thread(move || validate(&context, mode, &documents)).await?;
    share_certificate(admin, &load.imposters).await?;
    Ok((Op::Load(load), warnings))
}

fn validate(
    admin: &Context,
    mode: LoadMode,
    documents: &[ConfigDocument],
) -> Result<(Load, Vec<String>), Problem> {
    let has_front_door = admin.settings.front_door.is_some();
    let owns_table = has_front_door && matches!(mode, LoadMode::Start | LoadMode::Reload);
    let mut routes = if owns_table { LoadedRoutes::Absent } else { LoadedRoutes::Untouched };
    let (mut imposters, mut warnings) = (Vec::new(), Vec::new());
    for document in documents {
        for index in 0..document.imposters.len() {
            let imposter = admin.validator().document_imposter(document, index)?;
            let locate = |problem: Problem| document.locate(Part::Imposter(index), problem);
            admin.check_bindable(&imposter).map_err(locate)?;
            imposters.push(imposter);
        }
        let Some(written) = &document.routes else { continue };
        let table = super::routes::read_table(written);
        let (table, doubts) = table.map_err(|problem| document.locate(Part::Routes, problem))?;
        warnings.extend(doubts.into_iter().map(|doubt| format!("{}: {doubt}", document.name)));
        if has_front_door {
            routes = LoadedRoutes::Table(table);
        } else {
            warnings.push(format!(
                "{}: the `routes` block is ignored, because nothing listens for it; start the \
                 server with --front-door",
                document.name
            ));
        }
    }
    let free_ports = admin.free_ports_for(&imposters);
    Ok((Load { mode, imposters, free_ports, routes }, warnings))
}

fn log_findings(admin: &AdminState, applied: &Applied) {
    let changed = [&applied.created, &applied.replaced, &applied.stub_patched];
    super::warnings::log_for(admin, changed.into_iter().flatten().copied());
}

fn left_alone(applied: &Applied) -> impl Iterator<Item = String> {
    applied.left_alone.iter().map(|port| {
        format!(
            "port {port} keeps the imposter that was made through the API; to use the configured \
             one, delete it and reload"
        )
    })
}

/// Gives a fleet its default certificate ahead of the first imposter that needs one, so that every
/// member presents the same.
pub(super) async fn share_certificate(
    admin: &AdminState,
    imposters: &[NewImposter],
) -> Result<(), Problem> {
    let settings = &admin.settings;
    let generates = settings.self_signed_tls && settings.default_tls.is_none();
    let lacks_one = settings.cluster.is_some() && admin.control.view().config.certificate.is_none();
    let needs_one = |imposter: &NewImposter| {
        protocol_of(&imposter.fields) == Protocol::Https
            && truthy(&imposter.fields, "cert").is_none()
    };
    if generates && lacks_one && imposters.iter().any(needs_one) {
        let identity = off_thread(crate::net::tls::generate).await?;
        let offer = Op::OfferCertificate(Certificate { cert: identity.cert, key: identity.key });
        admin.control.write(Write::new(offer)).await?;
    }
    Ok(())
}

/// The ports that a bulk write changed, by kind of change.
pub(super) fn changes(applied: &Applied) -> Value {
    json!({
        "created": applied.created,
        "replaced": applied.replaced,
        "stubPatched": applied.stub_patched,
        "toggled": applied.toggled,
        "deleted": applied.deleted,
    })
}

/// Read the config sources again and apply them, all or nothing
#[utoipa::path(post, path = "/admin/reload",
    responses((status = 200, description = "The ports that changed, and any warnings")))]
async fn reload(request: AdminRequest) -> WriteAnswer {
    let admin = &request.admin;
    request.if_match(Subject::Imposters)?;
    let Some(reader) = &admin.sources.configured else {
        let message = "There is nothing to reload: this node has no --configfile or --imposters";
        return Ok(reply::ok(&json!({ "message": message })));
    };
    let mut warnings = Vec::new();
    let done = request.write(async {
        let prepared = async { prepare(admin, LoadMode::Reload, read(reader).await?).await };
        let (op, found) = prepared.await.map_err(refuse_reload)?;
        warnings = found;
        Ok(op)
    });
    let done = done.await?;
    warnings.extend(left_alone(done.applied()));
    log_findings(admin, done.applied());
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let mut report = changes(done.applied());
    report["message"] = "Reloaded".into();
    if !warnings.is_empty() {
        report["warnings"] = warnings.into();
    }
    Ok(done.stamp(reply::ok(&report), Subject::Imposters))
}

/// The fault is in the server's files rather than in the request, hence a 500.
fn refuse_reload(problem: Problem) -> Problem {
    let kind = match problem.kind {
        ProblemKind::InvalidInjection | ProblemKind::Unavailable => problem.kind,
        _ => ProblemKind::Internal,
    };
    let message = format!("nothing was reloaded: {problem}");
    tracing::error!("{message}");
    Problem { kind, message, ..problem }
}
