//! The console: static files that are built into the binary and talk only to the admin API.

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::Uri;

use super::AdminState;
use crate::model::{Problem, ProblemKind};

#[derive(rust_embed::Embed)]
#[folder = "src/admin/console/assets"]
struct Assets;

const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) fn router() -> Router<AdminState> {
    ["/console", "/console/", "/console/{file}"]
        .into_iter()
        .fold(Router::new(), |router, path| router.route(path, get(serve)))
}

async fn serve(uri: Uri) -> Result<Response, Problem> {
    let name = uri
        .path()
        .strip_prefix("/console/")
        .filter(|name| !name.is_empty())
        .unwrap_or("index.html");
    let file = Assets::get(name)
        .ok_or_else(|| Problem::new(ProblemKind::NotFound, "the console is at /console"))?;
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        ("content-type", media_type),
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "no-cache"),
    ];
    Ok((headers, file.data).into_response())
}
