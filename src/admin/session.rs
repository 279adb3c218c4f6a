//! The API key, and the cookie that stands for it in a browser.
//!
//! A cookie is its expiry, signed with the key and the fleet's session epoch. So every node accepts
//! it, none stores it, and changing the key or rotating the epoch voids it.

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderMap, Method, StatusCode};
use ring::hmac;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::write::{Subject, WriteAnswer};
use super::{AdminRequest, AdminState, Answer, Context, reply};
use crate::cluster::config::Op;
use crate::limits::{INLINE_WORK_BYTES, SESSION_SECONDS};
use crate::model::{Problem, ProblemKind};
use crate::net::peer::unix_ms;

const COOKIE_NAME: &str = "rift_session";

pub(super) fn router() -> OpenApiRouter<AdminState> {
    OpenApiRouter::default().routes(routes!(log_in, log_out)).routes(routes!(rotate_sessions))
}

/// The first credential present decides: `Authorization`, `x-api-key`, then the cookie.
pub(super) fn authenticate(
    admin: &Context,
    method: &Method,
    headers: &HeaderMap,
) -> Result<(), Problem> {
    let Some(key) = &admin.settings.api_key else { return Ok(()) };
    if let Some(offered) = headers.get(AUTHORIZATION).or_else(|| headers.get("x-api-key")) {
        return check_key(key, offered.as_bytes());
    }
    let lines = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    if !cookies.any(|cookie| cookie.name() == COOKIE_NAME && is_live(admin, key, cookie.value())) {
        return Err(unauthorized());
    }
    if method.is_safe() { Ok(()) } else { require_csrf(headers) }
}

/// Compares signatures rather than keys, so that the time taken says nothing about the key.
fn check_key(key: &str, offered: &[u8]) -> Result<(), Problem> {
    let signer = hmac::Key::new(hmac::HMAC_SHA256, &[]);
    hmac::verify(&signer, offered, hmac::sign(&signer, key.as_bytes()).as_ref())
        .map_err(|_| unauthorized())
}

fn unauthorized() -> Problem {
    let message = "send the API key, bare, in the 'Authorization' or the 'x-api-key' header";
    Problem::new(ProblemKind::Unauthorized, message)
}

/// A page on another site can make a browser send the cookie, but not a header of its choosing.
fn require_csrf(headers: &HeaderMap) -> Result<(), Problem> {
    if headers.contains_key("x-rift-csrf") {
        return Ok(());
    }
    let message = "a change made with the session cookie needs an 'X-Rift-CSRF' header";
    Err(Problem::new(ProblemKind::Forbidden, message))
}

fn signer(key: &str) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes())
}

fn claim(admin: &Context, expiry: u64) -> String {
    let epoch = admin.control.view().config.session_epoch;
    format!("session {} {epoch} {expiry}", admin.session_salt)
}

fn is_live(admin: &Context, key: &str, token: &str) -> bool {
    let parts = token.split_once('.').and_then(|(expiry, signature)| {
        Some((expiry.parse::<u64>().ok()?, BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?))
    });
    parts.is_some_and(|(expiry, signature)| {
        expiry > unix_ms() / 1000
            && hmac::verify(&signer(key), claim(admin, expiry).as_bytes(), &signature).is_ok()
    })
}

fn configured_key(admin: &Context) -> Result<&str, Problem> {
    let refusal = || Problem::bad_data("this server has no --api-key, so it needs no session");
    admin.settings.api_key.as_deref().ok_or_else(refusal)
}

/// `Secure` only over TLS, since a browser drops such a cookie when it comes over plain HTTP.
fn set_cookie(response: &mut Response, request: &AdminRequest, token: &str, seconds: u64) {
    let over_tls =
        request.admin.settings.admin_tls || request.header("x-forwarded-proto") == Some(b"https");
    let cookie = Cookie::build((COOKIE_NAME, token))
        .http_only(true)
        .secure(over_tls)
        .same_site(SameSite::Strict)
        .max_age(Duration::seconds(seconds as i64))
        .path("/");
    reply::set_header(response, "set-cookie", cookie);
}

fn logged_out(request: &AdminRequest) -> Response {
    let mut response = reply::with_status(StatusCode::NO_CONTENT, Response::default());
    set_cookie(&mut response, request, "", 0);
    response
}

/// Trade the API key for a session cookie
#[utoipa::path(post, path = "/session", request_body = ref("login"),
    responses((status = 200, description = "Logged in; the cookie is set")))]
async fn log_in(request: AdminRequest) -> Answer {
    let key = configured_key(&request.admin)?;
    // Anyone can send this, so a large body is not parsed. The usual error would echo the key.
    let body = (request.body.len() <= INLINE_WORK_BYTES).then(|| request.json().ok()).flatten();
    let body = body.ok_or_else(|| Problem::bad_data(r#"send {"apiKey": "..."}"#))?;
    check_key(key, body["apiKey"].as_str().unwrap_or_default().as_bytes())
        .map_err(|_| Problem::new(ProblemKind::Unauthorized, "'apiKey' is not the API key"))?;
    let expiry = unix_ms() / 1000 + SESSION_SECONDS;
    let signature = hmac::sign(&signer(key), claim(&request.admin, expiry).as_bytes());
    let token = format!("{expiry}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
    let mut response = reply::ok(&serde_json::json!({ "expiresInSeconds": SESSION_SECONDS }));
    set_cookie(&mut response, &request, &token, SESSION_SECONDS);
    Ok(response)
}

/// Clear the session cookie
#[utoipa::path(delete, path = "/session", responses((status = 204, description = "Logged out")))]
async fn log_out(request: AdminRequest) -> Answer {
    require_csrf(&request.head.headers)?;
    Ok(logged_out(&request))
}

/// Void every session cookie, on every node
#[utoipa::path(post, path = "/session/rotate",
    responses((status = 204, description = "Every cookie is void")))]
async fn rotate_sessions(request: AdminRequest) -> WriteAnswer {
    configured_key(&request.admin)?;
    let done = request.write(async { Ok(Op::RotateSessions) }).await?;
    Ok(done.stamp(logged_out(&request), Subject::Fleet))
}
