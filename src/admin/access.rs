//! Who may use the admin API at all, before any credential is looked at.
//!
//! Without a key, whoever reaches the API can rewrite every mock. So by default only this machine
//! may, and not on behalf of a web page that happens to be open in its browser.

use std::net::{IpAddr, SocketAddr};

use axum::response::Response;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS, HOST, ORIGIN, VARY,
};
use http::{HeaderMap, HeaderValue, StatusCode};

use super::reply;
use crate::model::{Problem, ProblemKind, Settings};

pub(super) fn check(
    settings: &Settings,
    headers: &HeaderMap,
    peer: SocketAddr,
) -> Result<(), Problem> {
    let forbid = |message: String| Err(Problem::new(ProblemKind::Forbidden, message));
    let address = peer.ip().to_canonical();
    let keyless = settings.api_key.is_none();
    if !settings.admits(peer) {
        return forbid(format!("--localOnly or --ipWhitelist shuts {address} out"));
    }
    let opened = settings.host.is_some() || settings.ip_whitelist.is_some();
    if keyless && !opened && !address.is_loopback() {
        return forbid(format!(
            "the admin API answers only this machine, and you are {address}; start the server \
             with --api-key, or open it with --host or --ipWhitelist"
        ));
    }
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let host = text(HOST).unwrap_or_default();
    if keyless && address.is_loopback() && !is_this_machine(settings, host_name(&host)) {
        return forbid(format!(
            "the Host `{host}` is not this machine's; allow it with --origin http://{host}, or \
             start the server with --api-key"
        ));
    }
    let Some(origin) = text(ORIGIN) else { return Ok(()) };
    // A balancer may rewrite `Host`. A page cannot forge what its browser says about the site.
    let is_own = authority(&origin).eq_ignore_ascii_case(&host)
        || headers.get("sec-fetch-site").is_some_and(|site| site == "same-origin");
    if is_own || allowed_origin(settings, headers).is_some() {
        return Ok(());
    }
    forbid(format!("pages from {origin} may not use the admin API; allow them with --origin"))
}

/// A name that its owner points at 127.0.0.1 would otherwise give their pages our origin.
fn is_this_machine(settings: &Settings, name: &str) -> bool {
    let is = |other: &str| name.eq_ignore_ascii_case(other);
    let own_name = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    name.is_empty()
        || name.parse::<IpAddr>().is_ok()
        || name.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
        || settings.host.as_deref().is_some_and(is)
        || settings.origins.iter().any(|origin| origin == "*" || is(host_name(authority(origin))))
        || is(&own_name())
}

fn authority(origin: &str) -> &str {
    origin.split_once("://").map_or(origin, |(_, authority)| authority).trim_end_matches('/')
}

/// Without its port, brackets or final dot.
fn host_name(authority: &str) -> &str {
    match authority.strip_prefix('[') {
        Some(literal) => literal.split_once(']').map_or(literal, |(address, _)| address),
        None => authority.split_once(':').map_or(authority, |(name, _)| name).trim_end_matches('.'),
    }
}

/// The request's `Origin`, if `--origin` allows it.
pub(super) fn allowed_origin(settings: &Settings, headers: &HeaderMap) -> Option<HeaderValue> {
    let origin = headers.get(ORIGIN)?;
    let allows = |allowed: &String| {
        allowed == "*"
            || allowed.trim_end_matches('/').as_bytes().eq_ignore_ascii_case(origin.as_bytes())
    };
    settings.origins.iter().any(allows).then(|| origin.clone())
}

/// The answer to a browser that asks what it may send.
pub(super) fn preflight(asked: &HeaderMap) -> Response {
    let mut response = reply::with_status(StatusCode::NO_CONTENT, Response::default());
    let headers = response.headers_mut();
    let methods = HeaderValue::from_static("GET,HEAD,PUT,PATCH,POST,DELETE");
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, methods);
    if let Some(wanted) = asked.get(ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    response
}

pub(super) fn share_with(response: &mut Response, origin: HeaderValue) {
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    headers.append(VARY, HeaderValue::from_static("Origin, Access-Control-Request-Headers"));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(settings: &Settings, peer: &str, headers: &[(&'static str, &'static str)]) -> bool {
        let pair = |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        check(settings, &headers.iter().map(pair).collect(), peer.parse().unwrap()).is_ok()
    }

    #[test]
    fn other_machines_need_a_key_or_an_explicit_opening() {
        let remote = "192.0.2.7:1";
        let listed = |network: &str| Some(vec![network.parse().unwrap()]);
        let default = Settings::default;
        assert!(admits(&default(), "[::ffff:127.0.0.1]:1", &[]));
        assert!(!admits(&default(), remote, &[]));
        assert!(admits(&Settings { api_key: Some("k".into()), ..default() }, remote, &[]));
        assert!(admits(&Settings { host: Some("0.0.0.0".into()), ..default() }, remote, &[]));
        assert!(admits(
            &Settings { ip_whitelist: listed("192.0.2.0/24"), ..default() },
            remote,
            &[]
        ));
        assert!(!admits(
            &Settings { ip_whitelist: listed("10.0.0.0/8"), ..default() },
            remote,
            &[]
        ));
    }

    #[test]
    fn only_this_machines_names_pass_as_host() {
        let passes = |host| admits(&Settings::default(), "127.0.0.1:1", &[("host", host)]);
        for host in ["localhost:2525", "LOCALHOST.", "a.localhost", "127.0.0.2:1", "[::1]:2525"] {
            assert!(passes(host), "{host}");
        }
        for host in ["other.test", "localhost.other.test:2525", "127.0.0.1.other.test"] {
            assert!(!passes(host), "{host}");
        }
    }
}
