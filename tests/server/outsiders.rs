//! The safe defaults, as a client on another machine meets them. A connection to this machine's
//! own network address comes from that address, and not from loopback.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::LazyLock;

use fissure::net::tls::generate;
use serde_json::{Value, json};

use crate::support::{Request, Response, Server, free_port};

static ADDRESS: LazyLock<Ipv4Addr> = LazyLock::new(|| {
    let routes = std::fs::read_to_string("/proc/net/fib_trie").unwrap();
    let lines: Vec<_> = routes.lines().collect();
    let own = lines.windows(2).filter(|pair| pair[1].trim() == "/32 host LOCAL");
    own.filter_map(|pair| pair[0].rsplit(' ').next()?.parse().ok())
        .find(|address: &Ipv4Addr| !address.is_loopback())
        .expect("these tests need an IPv4 address besides loopback")
});

const KEY: &str = "hush-api-key";

#[track_caller]
fn from_outside(request: &Request, port: u16) -> Response {
    request.try_send((*ADDRESS, port).into()).unwrap()
}

#[track_caller]
fn message(response: Response, status: u16) -> String {
    response.expect(status).json()["errors"][0]["message"].to_string()
}

fn with_key(server: &Server, request: Request) -> Response {
    from_outside(&request.header("Authorization", KEY), server.port)
}

fn create(server: &Server, mut imposter: Value) -> (u16, Response) {
    let port = free_port();
    imposter["port"] = port.into();
    (port, with_key(server, Request::post("/imposters").json(&imposter)))
}

fn responding(response: Value) -> Value {
    json!({"stubs": [{"responses": [response]}]})
}

#[test]
fn with_no_key_every_admin_route_is_closed_and_the_mocks_are_open() {
    let server = Server::start(&["--front-door", "0.0.0.0:0"]);
    let port = server.responding(json!([{"is": {"body": "open"}}]));
    let routes = json!({"routes": [{"id": "all", "target": {"port": port}}]});
    server.put("/front-door/routes", &routes).expect(200);

    let described = server.get("/openapi.json").json();
    let paths = described["paths"].as_object().unwrap().keys().map(String::as_str);
    for path in paths.chain(["/console", "/openapi.json", "/IMPOSTERS/"]) {
        let path = path.replace("{port}", &port.to_string()).replace(['{', '}'], "");
        for method in ["GET", "POST", "PUT", "DELETE"] {
            let posing = Request::new(method, &path)
                .header("Host", "localhost")
                .header("X-Forwarded-For", "127.0.0.1");
            let refusal = message(from_outside(&posing, server.port), 403);
            assert!(["--api-key", "--host", "--ipWhitelist"].iter().all(|it| refusal.contains(it)));
        }
    }
    for path in ["/__rift/../imposters".to_owned(), format!("/__rift/{}/imposters", server.port)] {
        assert_ne!(from_outside(&Request::get(&path), server.port).status, 200, "{path}");
    }
    let gateway = format!("/__rift/{port}/");
    for (port, path) in [(port, "/"), (server.port, &gateway), (server.front_door(), "/")] {
        assert_eq!(from_outside(&Request::get(path), port).text(), "open");
    }
}

#[test]
fn flags_open_the_admin_api_but_not_to_foreign_pages() {
    let (address, list) = (ADDRESS.to_string(), Request::get("/imposters"));
    for flags in [["--host", "0.0.0.0"], ["--ipWhitelist", &address], ["--api-key", KEY]] {
        let server = Server::start(&[&flags[..], &["--origin", "http://ui.test"]].concat());
        let keyless = if flags[0] == "--api-key" { 401 } else { 200 };
        from_outside(&list, server.port).expect(keyless);
        let own = format!("http://{address}:{}", server.port);
        for (origin, status) in [(&*own, 200), ("http://ui.test", 200), ("http://other.test", 403)]
        {
            with_key(&server, list.clone().header("Origin", origin)).expect(status);
        }
    }
}

#[test]
fn flags_shut_other_addresses_out_of_every_port() {
    for flags in [&["--localOnly"][..], &["--ipWhitelist", "127.0.0.0/8"]] {
        let metrics = free_port();
        let server = Server::start(&[flags, &["--metrics-port", &metrics.to_string()]].concat());
        for port in [server.port, server.imposter(json!({})), metrics] {
            let request = Request::get("/metrics");
            request.send(port).expect(200);
            assert!(request.try_send((*ADDRESS, port).into()).is_err(), "{flags:?}");
        }
    }
}

#[test]
fn the_key_alone_runs_no_script_and_reads_no_file_elsewhere() {
    let server = Server::start(&["--api-key", KEY]);
    let elsewhere = tempfile::NamedTempFile::new().unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), server.dir.path().join("link.csv")).unwrap();
    let (script, to) = ("() => ({})", format!("http://127.0.0.1:{}", free_port()));
    let behaving = |behavior| responding(json!({"is": {}, "_behaviors": behavior}));
    let lookup = |path: Value| {
        let key = json!({"from": "path", "using": {"method": "regex", "selector": "."}});
        let source = json!({"csv": {"path": path, "keyColumn": "id"}});
        behaving(json!({"lookup": [{"key": key, "fromDataSource": source, "into": "$row"}]}))
    };
    let buried = json!({"and": [{"or": [{"not": {"inject": script}}]}]});
    for imposter in [
        responding(json!({"inject": script})),
        responding(json!({"_rift": {"script": {"code": "http(200)"}}})),
        responding(json!({"_rift": {"script": {"file": elsewhere.path()}}})),
        responding(json!({"proxy": {"to": to, "addDecorateBehavior": script}})),
        responding(json!({"proxy": {"to": to, "predicateGenerators": [{"inject": script}]}})),
        behaving(json!({"decorate": script})),
        behaving(json!({"wait": script})),
        behaving(json!({"shellTransform": ["true"]})),
        json!({"stubs": [{"predicates": [buried], "responses": [{"is": {}}]}]}),
        json!({"protocol": "tcp", "endOfRequestResolver": {"inject": script}}),
        lookup(json!(elsewhere.path())),
        lookup(json!("absent/../../other.csv")),
        lookup(json!("link.csv")),
    ] {
        let refusal = message(create(&server, imposter.clone()).1, 400);
        assert!(refusal.contains("--allowInjection"), "{imposter}: {refusal}");
    }
}

#[test]
fn an_upstream_cannot_make_a_recording_that_runs_a_script() {
    let server = Server::start(&["--api-key", KEY]);
    let body =
        json!({"inject": "() => ({ body: 'ran' })", "behaviors": [{"shellTransform": "true"}]});
    let (origin, _) = create(&server, responding(json!({"is": {"body": body}})));
    let (port, _) = create(
        &server,
        responding(json!({"proxy": {"to": format!("http://{}:{origin}", *ADDRESS)}})),
    );
    for _ in ["live", "replayed"] {
        assert_eq!(from_outside(&Request::get("/"), port).json(), body);
    }
}

#[test]
fn a_proxy_refuses_a_stranger_and_no_secret_shows_anywhere() {
    let server = Server::start(&["--api-key", KEY, "--loglevel", "debug"]);
    let stranger = generate().unwrap();
    let (own, _) = create(&server, json!({"protocol": "https"}));
    let (other, _) =
        create(&server, json!({"protocol": "https", "cert": stranger.cert, "key": stranger.key}));
    let mut shown = String::new();
    for (host, upstream, status) in
        [("localhost".to_owned(), own, 200), (ADDRESS.to_string(), other, 500)]
    {
        let to = format!("https://me:hush-password@{host}:{upstream}");
        let proxy = json!({"to": to, "predicateGenerators": [{"matches": {"headers": true}}]});
        let mut imposter = responding(json!({"proxy": proxy}));
        imposter["recordRequests"] = true.into();
        let (port, _) = create(&server, imposter);
        shown +=
            &with_key(&server, Request::get(&format!("/__rift/{port}/"))).expect(status).text();
        shown += &with_key(&server, Request::get(&format!("/imposters/{port}?removeProxies=true")))
            .text();
    }
    shown += &create(&server, json!({"protocol": "https", "cert": "none", "key": stranger.key}))
        .1
        .expect(400)
        .text();
    for path in ["/config", "/logs", "/metrics", "/imposters"] {
        shown += &with_key(&server, Request::get(path)).expect(200).text();
    }
    shown += &server.output();
    let credentials = "bWU6aHVzaC1wYXNzd29yZA";
    for secret in ["hush", credentials, stranger.key.lines().nth(1).unwrap()] {
        assert!(!shown.contains(secret), "{secret} is in {shown}");
    }
}

#[test]
fn an_oversized_request_costs_only_its_connection() {
    let server = Server::start(&["--max-body-size", "1000"]);
    let port = server.imposter(json!({}));
    for port in [port, server.port] {
        from_outside(&Request::post("/").body([0; 1_001]), port).expect(413);
        from_outside(&Request::get("/").header("A", &"a".repeat(70_000)), port).expect(431);
    }
    from_outside(&Request::get("/"), port).expect(200);
}

#[test]
fn a_port_that_another_process_holds_on_one_address_is_not_shared() {
    let (server, port) = (Server::start(&[]), free_port());
    let imposter = json!({"protocol": "http", "port": port});
    let holder = TcpListener::bind((*ADDRESS, port)).unwrap();
    assert!(server.post("/imposters", &imposter).text().contains("in use"));
    drop(holder);

    let (rival, port) = (Server::start(&[]), free_port());
    rival.imposter(
        json!({"port": port, "host": ADDRESS.to_string(), "defaultResponse": {"body": "first"}}),
    );
    let imposter = json!({"protocol": "http", "port": port});
    assert!(server.post("/imposters", &imposter).text().contains("in use"));
    assert_eq!(from_outside(&Request::get("/"), port).text(), "first");
}
