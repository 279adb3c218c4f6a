//! The order in which an admin request is decided.
//!
//! Gateway paths never get here: the shards serve them. Then come the peer and the origin, the
//! public routes, the credential, and last the route itself.

use std::net::SocketAddr;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{Method, Request, StatusCode, Uri};
use tower::ServiceExt;
use utoipa_axum::router::OpenApiRouter;

use super::{AdminState, Answer, access, openapi, reply, session};
use crate::model::{Problem, ProblemKind};

pub(super) struct Front {
    admin: AdminState,
    router: Router,
    /// The path of every route, such as `/imposters/{port}`.
    templates: Vec<String>,
}

impl Front {
    pub(super) fn new(admin: AdminState, routes: OpenApiRouter<AdminState>) -> Self {
        let (router, described) = routes.split_for_parts();
        let templates = described.paths.paths.keys().cloned().collect();
        let router = router
            .route("/openapi.json", axum::routing::get(openapi::serve))
            .merge(super::console::router())
            .method_not_allowed_fallback(wrong_method)
            .fallback(no_route)
            .with_state(admin.clone());
        Self { admin, router, templates }
    }

    pub(super) async fn handle(&self, request: Request<Bytes>, peer: SocketAddr) -> Response {
        let settings = &self.admin.settings;
        let origin = access::allowed_origin(settings, request.headers());
        let mut response = if origin.is_some() && request.method() == Method::OPTIONS {
            access::preflight(request.headers())
        } else {
            self.decide(request, peer).await.into_response()
        };
        reply::render_problem(&mut response, settings.dialect);
        if self.admin.control.is_stale() {
            reply::set_header(&mut response, "rift-cluster-stale", "true");
        }
        if let Some(origin) = origin {
            access::share_with(&mut response, origin);
        }
        response
    }

    async fn decide(&self, mut request: Request<Bytes>, peer: SocketAddr) -> Answer {
        access::check(&self.admin.settings, request.headers(), peer)?;
        if let Some(uri) = respell(&self.templates, request.uri()) {
            *request.uri_mut() = uri;
        }
        let path = request.uri().path();
        let is_public = matches!(path, "/session" | "/console") || path.starts_with("/console/");
        if !is_public {
            session::authenticate(&self.admin, request.method(), request.headers())?;
        }
        if self.admin.control.is_draining() && !path.starts_with("/_fleet/") {
            let message = "this node is shutting down; ask another";
            return Err(Problem::new(ProblemKind::Unavailable, message));
        }
        let Ok(response) = self.router.clone().oneshot(request.map(Body::from)).await;
        Ok(response)
    }
}

/// Routes ignore case and a trailing slash, and the router does not. This is the URI in the
/// spelling of the route that it means, if that differs.
fn respell(templates: &[String], uri: &Uri) -> Option<Uri> {
    let path = uri.path();
    let trimmed = path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path);
    let sent: Vec<&str> = trimmed.split('/').collect();
    // In the templates' order a literal segment comes before a parameter in the same place.
    let respelled = templates.iter().find_map(|template| {
        let wanted = template.split('/');
        (wanted.clone().count() == sent.len()).then_some(())?;
        let segments = wanted.zip(&sent).map(|(wanted, &sent)| match wanted.starts_with('{') {
            true => Some(sent),
            false => wanted.eq_ignore_ascii_case(sent).then_some(wanted),
        });
        Some(segments.collect::<Option<Vec<_>>>()?.join("/"))
    })?;
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    (respelled != path).then(|| format!("{respelled}{query}").parse().ok())?
}

async fn no_route(uri: Uri) -> Problem {
    let message = format!("the admin API has no {}; /openapi.json lists what it has", uri.path());
    Problem::new(ProblemKind::NotFound, message)
}

async fn wrong_method(method: Method, uri: Uri) -> Response {
    let message =
        format!("{} takes no {method}; the 'Allow' header lists what it takes", uri.path());
    let refusal = Problem::new(ProblemKind::NotFound, message).into_response();
    reply::with_status(StatusCode::METHOD_NOT_ALLOWED, refusal)
}
