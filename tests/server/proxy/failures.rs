use serde_json::{Value, json};

use super::upstream::{Act, Upstream, ok};
use super::{by_path, proxying, stubs, transparent};
use crate::support::{Request, Server, free_port};

fn error(port: u16, status: u16) -> Value {
    Request::get("/").send(port).expect(status).json()["errors"][0].take()
}

#[test]
fn an_upstream_that_is_not_there_gives_mountebanks_errors_without_credentials() {
    let (server, refusing) = (Server::start(&[]), format!("127.0.0.1:{}", free_port()));
    for (to, message) in [
        (
            format!("http://me:secret@{refusing}"),
            format!("Unable to connect to \"http://{refusing}\""),
        ),
        ("http://nowhere.invalid".into(), "Cannot resolve \"http://nowhere.invalid\"".into()),
    ] {
        let port = server.imposter(proxying(&to, json!({})));
        assert_eq!(error(port, 500), json!({"code": "invalid proxy", "message": message}));
        assert_eq!(stubs(&server, port).len(), 1);
    }
}

#[test]
fn a_broken_or_hanging_upstream_records_nothing_and_frees_the_claim() {
    let upstream = Upstream::start(|seen| match seen.number {
        0 => Act::Send(b"SSH-2.0-server\r\n".into()),
        1 => Act::SendAndClose(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf".into()),
        2 => Act::Send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n".into()),
        3 => Act::Send(b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n".into()),
        4 => Act::Send(Vec::new()),
        5 => Act::Send(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf".into()),
        _ => ok("mended"),
    });
    let server = Server::start(&[]);
    let port = server.imposter(proxying(&upstream.url, json!({"timeoutMs": 1500})));
    for (status, named) in [
        (502, "not HTTP"),
        (502, "middle"),
        (502, "chunk"),
        (502, "--max-body-size"),
        (504, "timeoutMs"),
        (504, "timeoutMs"),
    ] {
        let message = error(port, status)["message"].to_string();
        assert!(message.contains(named) && message.contains(&upstream.url), "{message}");
    }
    assert_eq!(stubs(&server, port).len(), 1);
    assert_eq!(Request::get("/").send(port).text(), "mended");
}

#[test]
fn a_proxy_that_leads_back_to_itself_is_stopped_and_records_nothing() {
    let door = free_port();
    let server = Server::start(&["--front-door", &format!("127.0.0.1:{door}")]);
    let url = |port| format!("http://localhost:{port}");
    let add = |port: u16, to: u16, options| {
        let mut imposter = proxying(&url(to), options);
        imposter["port"] = port.into();
        server.imposter(imposter)
    };
    let [alone, one, other, routed, last] = [0; 5].map(|_| free_port());
    add(alone, alone, by_path("proxyOnce"));
    add(one, other, by_path("proxyOnce"));
    add(other, one, by_path("proxyAlways"));
    add(routed, last, by_path("proxyOnce"));
    add(last, door, by_path("proxyOnce"));
    server
        .put("/front-door/routes", &json!({"routes": [{"id": "all", "target": {"port": routed}}]}))
        .expect(200);
    for port in [alone, one, other, routed, last] {
        assert!(error(port, 502)["message"].to_string().contains("came back"));
        assert_eq!(stubs(&server, port).len(), 1);
    }

    let end = server.imposter(json!({"recordRequests": true, "defaultResponse": {"body": "end"}}));
    let chain = (0..3).fold(end, |to, _| add(free_port(), to, transparent()));
    assert_eq!(Request::get("/").send(chain).text(), "end");
    let seen = server.get(&format!("/imposters/{end}")).json()["requests"][0]["headers"].take();
    assert_eq!(seen, json!({"host": format!("localhost:{end}")}));
}

#[test]
fn a_bad_proxy_is_refused_by_the_name_of_its_key() {
    let server = Server::start(&[]);
    let to = "http://nowhere.invalid";
    for (to, options, named) in [
        ("", json!({}), "Missing to"),
        ("nowhere.invalid:80", json!({}), "proxy.to must be a URL"),
        ("http://nowhere.invalid/a", json!({}), "must not contain a path '/a'"),
        (to, json!({"timeoutMs": 0}), "timeoutMs"),
        (to, json!({"injectHeaders": {"A": "b\r\nC: d"}}), "injectHeaders"),
        (to, json!({"addWaitDistribution": true}), "proxyAlways"),
        (to, json!({"addDecorateBehavior": "() => {}"}), "--allowInjection"),
        (to, json!({"predicateGenerators": [{"inject": "() => []"}]}), "--allowInjection"),
        (to, json!({"predicateGenerators": [{"path": true}]}), "matches"),
        (
            to,
            json!({"predicateGenerators": [{"matches": {}, "predicateOperator": "near"}]}),
            "predicateOperator",
        ),
        (to, json!({"key": "hush", "cert": "none"}), "`key`"),
    ] {
        let refusal = server.post("/imposters", &proxying(to, options)).expect(400).text();
        assert!(refusal.contains(named) && !refusal.contains("hush"), "{refusal}");
    }
}

#[test]
fn a_generated_predicate_that_cannot_be_served_fails_the_request_and_not_the_imposter() {
    let (server, upstream) = (Server::start(&["--allowInjection"]), Upstream::counting());
    let generators = json!([{"inject": "() => [{ near: {} }]"}]);
    let port = server.imposter(proxying(&upstream.url, json!({"predicateGenerators": generators})));
    assert!(error(port, 500)["message"].to_string().contains("generated predicate"));
    assert_eq!((upstream.seen().len(), stubs(&server, port).len()), (0, 1));
}
