use serde_json::json;

use crate::support::{Request, Server, free_port};

#[test]
fn metrics_use_the_peers_names_and_outlast_a_reset_of_the_statistics() {
    let server = Server::start(&["--front-door", "127.0.0.1:0"]);
    let failing = json!({"is": {}, "_rift": {"fault": {"error": {"status": 502}}}});
    let port = server.imposter(json!({"name": "say \"hi\"\n", "stubs": [{"predicates": [{"equals": {"path": "/fail"}}], "responses": [failing]}]}));
    server
        .put("/front-door/routes", &json!({"routes": [{"id": "all", "target": {"port": port}}]}))
        .expect(200);
    Request::post("/fail").send(server.front_door()).expect(502);
    server.delete("/stats").expect(200);
    Request::get("/lost").send(port);

    let page = server.get("/metrics").expect(200);
    assert!(page.header("content-type").unwrap().starts_with("text/plain; version=0.0.4"));
    let scope = format!(r#"imposter="[http:{port} say \"hi\"\n] ""#);
    for line in [
        format!("mb_request_total{{{scope}}} 2"),
        format!("mb_no_match_total{{{scope}}} 1"),
        format!("mb_predicate_match_duration_seconds_count{{{scope}}} 2"),
        format!(r#"rift_imposter_requests_total{{port="{port}"}} 2"#),
        format!(r#"rift_error_status_total{{status="502",rule_id="{port}"}} 1"#),
        r#"rift_requests_total{method="POST",status="502"} 1"#.into(),
        r#"fissure_route_requests_total{route="all"} 1"#.into(),
        "rift_cluster_sequence_fallbacks_total 0".into(),
        "# TYPE rift_imposters_total gauge".into(),
    ] {
        assert!(page.text().lines().any(|found| found == line), "no `{line}` in\n{}", page.text());
    }
}

#[test]
fn the_metrics_port_needs_no_key_and_serves_nothing_else() {
    let open = free_port();
    let server = Server::start(&["--api-key", "key", "--metrics-port", &open.to_string()]);
    server.get("/metrics").expect(401);
    assert!(
        Request::get("/metrics").send(open).expect(200).text().contains("rift_imposters_total 0")
    );
    for path in ["/imposters", "/config", "/__rift/1/"] {
        assert!(
            Request::get(path)
                .header("x-api-key", "key")
                .send(open)
                .expect(404)
                .text()
                .contains("only GET /metrics")
        );
    }
}
