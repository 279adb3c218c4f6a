use serde_json::json;

use super::{error, message};
use crate::support::{Request, Response, Server};

fn get_with(server: &Server, headers: &[(&str, &str)]) -> Response {
    let request = Request::get("/imposters");
    headers
        .iter()
        .fold(request, |request, (name, value)| request.header(name, value))
        .send(server.port)
}

fn log_in(server: &Server) -> String {
    let login = server.post("/session", &json!({ "apiKey": "secret" })).expect(200);
    login.header("set-cookie").unwrap().split(';').next().unwrap().to_owned()
}

#[test]
fn the_first_credential_present_decides() {
    let server = Server::start(&["--api-key", "secret"]);
    assert_eq!(error(server.get("/health"), 401)["code"], "unauthorized");
    let cookie = log_in(&server);
    let cases: [(&[(&str, &str)], u16); 7] = [
        (&[("Authorization", "secret")], 200),
        (&[("x-api-key", "secret")], 200),
        (&[("Cookie", &format!("other=1; {cookie}"))], 200),
        (&[("Authorization", "Bearer secret")], 401),
        (&[("Authorization", "wrong"), ("x-api-key", "secret")], 401),
        (&[("x-api-key", "wrong"), ("Cookie", &cookie)], 401),
        (&[("Cookie", &cookie.replace('=', "=9"))], 401),
    ];
    for (headers, status) in cases {
        assert_eq!(get_with(&server, headers).status, status, "{headers:?}");
    }
    let config = Request::get("/config").header("x-api-key", "secret").send(server.port);
    assert!(!config.expect(200).text().contains("secret"));
}

#[test]
fn a_session_works_over_plain_http_and_needs_the_csrf_header_to_write() {
    let server = Server::start(&["--api-key", "secret"]);
    server.post("/session", &json!({ "apiKey": "wrong" })).expect(401);
    let login = server.post("/session", &json!({ "apiKey": "secret" }));
    let attributes = login.header("set-cookie").unwrap().split_once("; ").unwrap().1;
    assert_eq!(attributes, "HttpOnly; SameSite=Strict; Path=/; Max-Age=28800");

    let cookie = log_in(&server);
    for (path, status) in [("/imposters", 200), ("/session", 204)] {
        let change = Request::new("DELETE", path).header("Cookie", &cookie);
        change.send(server.port).expect(403);
        change.header("X-Rift-CSRF", "1").send(server.port).expect(status);
    }
}

#[test]
fn rotating_voids_every_session() {
    let server = Server::start(&["--api-key", "secret"]);
    let cookie = log_in(&server);
    Request::post("/session/rotate").send(server.port).expect(401);
    Request::post("/session/rotate").header("x-api-key", "secret").send(server.port).expect(204);
    get_with(&server, &[("Cookie", &cookie)]).expect(401);
    get_with(&server, &[("Cookie", &log_in(&server))]).expect(200);
}

#[test]
fn pages_from_elsewhere_cannot_use_a_keyless_api() {
    let server = Server::start(&[]);
    assert!(
        message(get_with(&server, &[("Origin", "http://other.test")]), 403).contains("--origin")
    );
    get_with(&server, &[("Origin", "null")]).expect(403);
    get_with(&server, &[("Host", "other.test"), ("Origin", "http://other.test")]).expect(403);
    get_with(&server, &[("Host", "localhost:9"), ("Origin", "http://localhost:9")]).expect(200);
    server.post("/session", &json!({ "apiKey": "" })).expect(400);
}

#[test]
fn an_allowed_origin_gets_cors_headers() {
    let server = Server::start(&["--origin", "http://ui.test", "--api-key", "secret"]);
    let preflight = Request::new("OPTIONS", "/imposters")
        .header("Origin", "http://ui.test")
        .header("Access-Control-Request-Method", "POST")
        .header("Access-Control-Request-Headers", "x-api-key");
    let preflight = preflight.send(server.port).expect(204);
    assert_eq!(preflight.header("access-control-allow-headers"), Some("x-api-key"));

    let from = |origin| get_with(&server, &[("Origin", origin), ("x-api-key", "secret")]);
    let allowed = from("http://ui.test").expect(200);
    assert_eq!(allowed.header("access-control-allow-origin"), Some("http://ui.test"));
    assert_eq!(from("http://other.test").expect(403).header("access-control-allow-origin"), None);
}
