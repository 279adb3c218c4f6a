//! Workloads that stress the choice of a stub. Each stub has a body of its own.

use serde_json::{Value, json};

use super::{Plan, answer, stub, varied};
use crate::Result;
use crate::servers::site::Site;
use crate::traffic::Exchange;
use crate::traffic::answer::{Body, Expect};

fn stubs(site: &Site, count: usize, predicates: impl Fn(usize) -> Value) -> Vec<Value> {
    (0..count).map(|n| stub(site, predicates(n), &format!("stub {n}"))).collect()
}

/// Requests for the last tenth of `count` stubs. `request` gets the stub and the variant.
fn late(
    site: &mut Site,
    count: usize,
    predicates: impl Fn(usize) -> Value,
    request: impl Fn(usize, usize, Expect) -> Exchange,
) -> Result<Plan> {
    let exchanges = varied(|variant| {
        let n = count - 1 - variant * 37 % (count / 10);
        request(n, variant, Expect::ok(format!("stub {n}")))
    });
    Plan::single(site, json!({ "stubs": stubs(site, count, predicates) }), exchanges)
}

fn by_path(n: usize) -> Value {
    json!([{ "equals": { "method": "GET", "path": format!("/api/items/{n}") } }])
}

pub fn paths(site: &mut Site, count: usize) -> Result<Plan> {
    late(site, count, by_path, |n, _, expect| Exchange::get(&format!("/api/items/{n}"), expect))
}

pub fn misses(site: &mut Site) -> Result<Plan> {
    let mut miss = answer(site, "no such item");
    miss["statusCode"] = 404.into();
    let fields = json!({ "stubs": stubs(site, 1_000, by_path), "defaultResponse": miss });
    let expect = Expect::Http { status: 404, body: Body::Exactly("no such item".into()) };
    let exchanges = varied(|n| Exchange::get(&format!("/api/items/x{n}"), expect.clone()));
    Plan::single(site, fields, exchanges)
}

pub fn regexes(site: &mut Site) -> Result<Plan> {
    late(
        site,
        200,
        |n| json!([{ "matches": { "path": format!(r"^/api/v\d+/service{n}/[a-z]+/\d+$") } }]),
        |n, variant, expect| Exchange::get(&format!("/api/v2/service{n}/users/{variant}"), expect),
    )
}

pub fn query(site: &mut Site) -> Result<Plan> {
    late(
        site,
        300,
        |n| json!([{ "equals": { "path": "/search", "query": { "sku": format!("sku-{n}") } } }]),
        |n, variant, expect| Exchange::get(&format!("/search?page={variant}&sku=sku-{n}"), expect),
    )
}

pub fn headers(site: &mut Site) -> Result<Plan> {
    late(
        site,
        300,
        |n| json!([{ "equals": { "path": "/account", "headers": { "X-Tenant": format!("t{n}") } } }]),
        |n, variant, expect| {
            let (tenant, trace) = (format!("t{n}"), variant.to_string());
            Exchange::http(
                "GET",
                "/account",
                &[("X-Trace", &trace), ("X-Tenant", &tenant)],
                "",
                expect,
            )
        },
    )
}

pub fn trees(site: &mut Site) -> Result<Plan> {
    let tree = |n| {
        json!([{ "and": [
            { "or": [
                { "equals": { "path": format!("/orders/{n}") } },
                { "startsWith": { "path": format!("/archive/{n}/") } },
            ] },
            { "not": { "equals": { "method": "DELETE" } } },
        ] }])
    };
    late(site, 100, tree, |n, variant, expect| match variant % 3 {
        0 => Exchange::get(&format!("/archive/{n}/{variant}"), expect),
        _ => Exchange::get(&format!("/orders/{n}"), expect),
    })
}

/// Only negations tell the stubs apart, so there is no value to look a stub up by.
pub fn unindexed(site: &mut Site) -> Result<Plan> {
    let predicates =
        |n| json!([{ "not": { "contains": { "headers": { "X-Seen": format!("<{n}>") } } } }]);
    late(site, 100, predicates, |n, variant, expect| {
        let seen: String = (0..n).map(|earlier| format!("<{earlier}>")).collect();
        Exchange::http("GET", &format!("/next/{variant}"), &[("X-Seen", &seen)], "", expect)
    })
}

fn post(content_type: &str, body: &str, expect: Expect) -> Exchange {
    Exchange::http("POST", "/orders", &[("Content-Type", content_type)], body, expect)
}

fn json_order(n: usize, variant: usize, expect: Expect) -> Exchange {
    let line = |line| json!({ "sku": format!("sku-{line}"), "count": line, "note": "leave it at the side door" });
    let lines: Vec<Value> = (0..15).map(line).collect();
    let order = json!({ "id": variant, "lines": lines, "shopper": { "account": format!("a{n}") } });
    post("application/json", &order.to_string(), expect)
}

pub fn json_body(site: &mut Site) -> Result<Plan> {
    let predicates =
        |n| json!([{ "equals": { "body": { "shopper": { "account": format!("a{n}") } } } }]);
    late(site, 80, predicates, json_order)
}

pub fn jsonpath(site: &mut Site) -> Result<Plan> {
    let selector = json!({ "selector": "$.shopper.account" });
    late(
        site,
        80,
        |n| json!([{ "equals": { "body": format!("a{n}") }, "jsonpath": selector }]),
        json_order,
    )
}

pub fn xpath(site: &mut Site) -> Result<Plan> {
    let selector = json!({ "selector": "//shopper/account" });
    let predicates = |n| json!([{ "equals": { "body": format!("a{n}") }, "xpath": selector }]);
    late(site, 40, predicates, |n, variant, expect| {
        let lines: String = (0..15)
            .map(|line| {
                format!(r#"<line sku="sku-{line}"><note>leave it at the side door</note></line>"#)
            })
            .collect();
        let shopper = format!("<shopper><account>a{n}</account></shopper>");
        post(
            "application/xml",
            &format!(r#"<order id="{variant}">{lines}{shopper}</order>"#),
            expect,
        )
    })
}
