use serde_json::{Value, json};

use crate::support::{Request, Server, free_port};

fn with_front_door(flags: &[&str]) -> Server {
    Server::start(&[&["--front-door", "127.0.0.1:0"], flags].concat())
}

fn named(server: &Server, name: &str) -> u16 {
    server.imposter(json!({"recordRequests": true, "defaultResponse": {"body": name}}))
}

fn last_request(server: &Server, port: u16) -> Value {
    server.get(&format!("/imposters/{port}")).json()["requests"]
        .as_array_mut()
        .unwrap()
        .pop()
        .unwrap()
}

#[test]
fn routes_pick_the_imposter_and_rewrite_only_when_asked() {
    let server = with_front_door(&[]);
    let (pay, search) = (named(&server, "pay"), named(&server, "search"));
    let routes = json!({"routes": [
        {"id": "prefix", "match": {"path_prefix": "/pay"}, "target": {"port": pay, "strip_prefix": true, "set_host": "inner.test"}},
        {"id": "host", "match": {"host": "search.test"}, "target": {"port": search}},
    ]});
    server.put("/front-door/routes", &routes).expect(200);

    assert_eq!(Request::get("/pay/7?x=1").send(server.front_door()).text(), "pay");
    let seen = last_request(&server, pay);
    assert_eq!(
        (&seen["path"], &seen["query"], &seen["headers"]["Host"]),
        (&json!("/7"), &json!({"x": "1"}), &json!("inner.test"))
    );

    assert_eq!(
        Request::get("/pay/7").header("Host", "Search.Test:80").send(server.front_door()).text(),
        "search"
    );
    let seen = last_request(&server, search);
    assert_eq!(
        (&seen["path"], &seen["headers"]["Host"]),
        (&json!("/pay/7"), &json!("Search.Test:80"))
    );
}

#[test]
fn a_missing_route_and_a_missing_imposter_are_different_404s() {
    let server = with_front_door(&[]);
    let later = free_port();
    let routes = json!({"routes": [{"id": "early", "match": {"path_prefix": "/a"}, "target": {"port": later}}]});
    server.put("/front-door/routes", &routes).expect(200);
    let marker = |path| {
        Request::get(path)
            .send(server.front_door())
            .expect(404)
            .header("x-rift-front-door")
            .map(str::to_owned)
    };
    assert_eq!(marker("/b").as_deref(), Some("no-route"));
    assert_eq!(marker("/imposters").as_deref(), Some("no-route"));
    assert_eq!(marker("/a"), None);

    server.imposter(json!({"port": later}));
    Request::get("/a").send(server.front_door()).expect(200);
    server.delete("/front-door/routes/early").expect(200);
    assert_eq!(marker("/a").as_deref(), Some("no-route"));
}

#[test]
fn the_gateway_answers_on_the_admin_port_and_the_front_door() {
    let server = with_front_door(&[]);
    let port = named(&server, "behind");
    let tcp = server.imposter(json!({"protocol": "tcp"}));
    for door in [server.port, server.front_door()] {
        for (rest, path) in [("/orders/7?a=1", "/orders/7"), ("", "/"), ("?a=1", "/")] {
            assert_eq!(Request::post(&format!("/__rift/{port}{rest}")).send(door).text(), "behind");
            assert_eq!(last_request(&server, port)["path"], path);
        }
        Request::get("/__rift/http/x").send(door).expect(400);
        Request::get(&format!("/__rift/{tcp}/x")).send(door).expect(400);
        Request::get(&format!("/__rift/{}/x", free_port())).send(door).expect(404);
    }
}

#[test]
fn the_gateway_needs_no_key_and_passes_none_on() {
    let server = Server::start(&["--api-key", "open-sesame"]);
    let admin = |request: Request| request.header("x-api-key", "open-sesame").send(server.port);
    let port = free_port();
    admin(
        Request::post("/imposters")
            .json(&json!({"protocol": "http", "port": port, "recordRequests": true})),
    )
    .expect(201);
    let path = format!("/__rift/{port}/");
    Request::get(&path).header("Authorization", "Bearer theirs").send(server.port).expect(200);
    admin(
        Request::get(&path)
            .header("Authorization", "open-sesame")
            .header("Cookie", "a=1; rift_session=s; b=2"),
    )
    .expect(200);

    let recorded = admin(Request::get(&format!("/imposters/{port}")));
    assert!(!recorded.text().contains("open-sesame"));
    let requests = &recorded.json()["requests"];
    assert_eq!(requests[0]["headers"]["Authorization"], "Bearer theirs");
    assert_eq!(requests[1]["headers"]["Cookie"], "a=1; b=2");
}

#[test]
fn a_stub_in_a_space_answers_only_its_flow() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({
        "_rift": {"flowState": {"flowIdSource": "header:X-Team"}},
        "stubs": [
            {"space": "a", "responses": [{"is": {"body": "for a"}}]},
            {"responses": [{"is": {"body": "for all"}}]},
        ],
    }));
    assert_eq!(Request::get("/").header("x-team", "a").send(port).text(), "for a");
    assert_eq!(Request::get("/").header("x-team", "A").send(port).text(), "for all");
    assert_eq!(Request::get("/").send(port).text(), "for all");
}

#[test]
fn the_debug_header_explains_each_stub_and_moves_nothing() {
    let server = Server::start(&[]);
    let port = server.imposter(json!({"stubs": [
        {"space": "other", "responses": [{"is": {}}]},
        {"requiredScenarioState": "later", "responses": [{"is": {}}]},
        {"predicates": [{"equals": {"method": "GET"}}, {"equals": {"path": "/a"}}], "responses": [{"is": {"body": "one"}}, {"is": {"body": "two"}}]},
    ]}));
    let report = |path| {
        Request::get(path).header("X-Rift-Debug", "True").send(port).json()["matchResult"].take()
    };
    let reasons: Vec<Value> = report("/b")["allStubs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stub| stub["why"].clone())
        .collect();
    assert_eq!(reasons[0]["reason"], "skippedSpace");
    assert_eq!(reasons[1], json!({"reason": "skippedScenarioState", "state": "Started"}));
    assert_eq!(reasons[2], json!({"reason": "failedPredicate", "predicateIndex": 1}));

    let hit = report("/a");
    assert_eq!(
        (&hit["stubIndex"], &hit["responsePreview"]["bodyPreview"]),
        (&json!(2), &json!("one"))
    );
    assert_eq!(Request::get("/a").send(port).text(), "one");
}

#[test]
fn a_made_up_request_can_be_explained_without_a_trace_or_served() {
    let server = Server::start(&[]);
    let predicates = [json!({"equals": {"headers": {"Cookie": "b=2"}, "body": "hi"}})];
    let port = server.imposter(
        json!({"stubs": [{"predicates": predicates, "responses": [{"is": {"statusCode": 202}}]}]}),
    );
    let trial = json!({"method": "POST", "headers": {"Cookie": ["a=1", "b=2"]}, "body": "hi"});
    assert_eq!(
        server.post(&format!("/imposters/{port}/explain"), &trial).json()["matchResult"]["stubIndex"],
        0
    );
    assert_eq!(server.post(&format!("/imposters/{port}/try"), &trial).json()["statusCode"], 202);
    assert_eq!(server.get(&format!("/imposters/{port}")).json()["numberOfRequests"], 1);
    server
        .post(&format!("/imposters/{port}/try"), &json!({"path": "/ HTTP/1.1\r\nA: b"}))
        .expect(400);
}

#[test]
fn a_page_opened_through_the_admin_port_is_sandboxed() {
    let server = Server::start(&[]);
    for wait in [0, 1] {
        let path = format!(
            "/__rift/{}/",
            server.responding(json!([{"is": {}, "behaviors": [{"wait": wait}]}]))
        );
        let policy = |accept| {
            Request::get(&path)
                .header("Accept", accept)
                .send(server.port)
                .header("content-security-policy")
                .is_some()
        };
        assert_eq!([policy("text/html,*/*"), policy("*/*")], [true, false]);
    }
}
