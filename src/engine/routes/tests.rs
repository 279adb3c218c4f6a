use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::model::route::{Clauses, Target, parse_routes};

fn request(method: &str, host: &str, target: &str, headers: &str) -> HttpRequest<'static> {
    let mut request = HttpRequest::new(method.to_owned(), target.to_owned());
    request.header_block = format!("Host: {host}\r\n{headers}").into_bytes().into();
    request
}

fn table(routes: &[(&str, i32, Value)]) -> RouteTable {
    let written = routes.iter().map(|(id, priority, clauses)| {
        json!({"id": id, "priority": priority, "match": clauses, "target": {"port": 1}})
    });
    RouteTable::compile(&parse_routes(&json!({"routes": written.collect::<Value>()})).unwrap())
}

#[test]
fn order_is_priority_then_host_then_prefix_then_headers_then_id() {
    let header = json!([{"name": "a", "value": "1"}]);
    let table = table(&[
        ("b-bare", 0, json!({})),
        ("a-method", 0, json!({"method": "get"})),
        ("header", 0, json!({"headers": header})),
        ("short", 0, json!({"path_prefix": "/a/"})),
        ("long", 0, json!({"path_prefix": "/ab"})),
        ("wildcard", 0, json!({"host": "*.test"})),
        ("exact", 0, json!({"host": "a.test"})),
        ("urgent", 1, json!({})),
    ]);
    let order: Vec<&str> = table.routes().iter().map(|route| route.id.as_str()).collect();
    assert_eq!(
        order,
        ["urgent", "exact", "wildcard", "long", "short", "header", "a-method", "b-bare"]
    );
}

#[test]
fn clauses_hold_only_at_their_boundaries() {
    let tenant = json!({"headers": [{"name": "X-Tenant", "value": "Acme"}]});
    for (clauses, host, target, headers, expected) in [
        (json!({"host": "*.Pay.test"}), "API.pay.test:8080", "/", "", true),
        (json!({"host": "*.pay.test"}), "a.b.pay.test", "/", "", true),
        (json!({"host": "*.pay.test"}), "pay.test", "/", "", false),
        (json!({"host": "*.pay.test"}), "evilpay.test", "/", "", false),
        (json!({"host": "[::1]"}), "[::1]:80", "/", "", true),
        (json!({"host": "[::1]"}), "[::1]", "/", "", true),
        (json!({"path_prefix": "/api/v1/"}), "h", "/api/v1?x=/", "", true),
        (json!({"path_prefix": "/api/v1"}), "h", "/api/v1/users", "", true),
        (json!({"path_prefix": "/api/v1"}), "h", "/api/v1x", "", false),
        (json!({"method": "get"}), "h", "/", "", true),
        (tenant.clone(), "h", "/", "x-tenant: Acme\r\n", true),
        (tenant.clone(), "h", "/", "x-tenant: acme\r\n", false),
        (tenant, "h", "/", "x-tenant: other\r\nx-tenant: Acme\r\n", false),
    ] {
        let found =
            table(&[("only", 0, clauses.clone())]).find(&request("GET", host, target, headers));
        assert_eq!(found.is_some(), expected, "{clauses} for {host}{target} {headers}");
    }
}

#[test]
fn stripping_keeps_the_query_and_at_least_a_slash() {
    for (target, stripped) in [("/pay/7?a=1", "/7?a=1"), ("/pay", "/"), ("/pay?a=1", "/?a=1")] {
        let mut request = HttpRequest::new("GET", target);
        strip_target(&mut request, "/pay".len());
        assert_eq!(request.target, stripped);
    }
}

fn maybe(choices: &'static [&'static str]) -> impl Strategy<Value = Option<String>> {
    proptest::option::of(select(choices).prop_map(str::to_owned))
}

fn any_route() -> impl Strategy<Value = Route> {
    let header = (select(&["a", "A", "b"][..]), select(&["1", "2"][..]))
        .prop_map(|(name, value)| HeaderClause { name: name.into(), value: value.into() });
    let clauses = (
        maybe(&["a.test", "B.a.test", "*.test", "*.a.test"]),
        maybe(&["/", "/a", "/a/", "/ab", "/a/b"]),
        proptest::collection::vec(header, 0..3),
        maybe(&["GET", "post"]),
    )
        .prop_map(|(host, path_prefix, headers, method)| Clauses {
            host,
            path_prefix,
            headers,
            method,
        });
    (any::<u32>(), 0..2, clauses, proptest::bool::weighted(0.9)).prop_map(
        |(id, priority, clauses, enabled)| {
            let target = Target { port: 1, strip_prefix: false, set_host: None };
            Route { id: id.to_string(), priority, clauses, target, enabled, warnings: Vec::new() }
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(1_000) })]

    #[test]
    fn the_compiled_table_agrees_with_a_scan_in_any_written_order(
        routes in proptest::collection::vec(any_route(), 0..24),
        method in select(&["GET", "POST"][..]),
        host in select(&["a.test", "b.A.test:1", "test", ".test", "c.test"][..]),
        target in select(&["/", "/a", "/a/b/c", "/ab?x", "/abc"][..]),
        headers in select(&["", "a: 1\r\n", "A: 2\r\nb: 1\r\n", "b: 2\r\na: 1\r\na: 2\r\n"][..]),
    ) {
        let request = request(method, host, target, headers);
        let table = RouteTable::compile(&routes);
        let scanned = table.routes().iter().position(|route| failed_clause(route, &request).is_none());
        prop_assert_eq!(table.find(&request), scanned);
        let reversed: Vec<Route> = routes.into_iter().rev().collect();
        let reversed = RouteTable::compile(&reversed);
        prop_assert_eq!(reversed.routes(), table.routes());
    }
}
