//! The time to find a request's stub among many, and to compile and index the stubs.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use fissure::engine::matching::{Predicates, Probe, StubIndex, Verdict};
use fissure::model::{HttpRequest, Protocol, Request};
use serde_json::{Value, json};

const BROWSER_HEADERS: &str = "Host: shop.example.com\r\nConnection: keep-alive\r\nCache-Control: max-age=0\r\n\
    sec-ch-ua: \"Chromium\";v=\"130\", \"Not?A_Brand\";v=\"99\"\r\nsec-ch-ua-mobile: ?0\r\nsec-ch-ua-platform: \"Linux\"\r\n\
    User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 Safari/537.36\r\n\
    Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r\n\
    Sec-Fetch-Site: same-origin\r\nSec-Fetch-Mode: navigate\r\nSec-Fetch-User: ?1\r\nSec-Fetch-Dest: document\r\n\
    Referer: https://shop.example.com/\r\nAccept-Encoding: gzip, deflate, br\r\nAccept-Language: en-GB,en;q=0.9\r\n\
    Cookie: session=4f6c1d0e9b8a7c65d4e3f2a1b0c9d8e7; theme=dark; consent=all\r\n";

/// In `predicates`, `#` stands for a stub's number. In the request it is the last stub's.
struct Workload {
    name: &'static str,
    sizes: &'static [usize],
    predicates: Value,
    target: &'static str,
    body: String,
}

fn workloads() -> Vec<Workload> {
    let fields = |name, predicates, target| Workload {
        name,
        sizes: &[1_000, 100_000],
        predicates,
        target,
        body: String::new(),
    };
    let item = |line| json!({"sku": format!("SKU-{line:04}"), "name": "Blue fountain pen", "quantity": line, "price": 12.5, "gift": false});
    let items: Vec<_> = (0..11).map(item).collect();
    let json = json!({"order": {"items": items, "customer": {"name": "A customer", "tier": "gold"}, "id": "order-#"}});
    let json = |name, predicates| Workload {
        name,
        sizes: &[80],
        predicates,
        target: "/orders",
        body: json.to_string(),
    };
    let item = |line| {
        format!(
            "<item sku=\"SKU-{line:04}\"><name>Blue fountain pen</name><quantity>{line}</quantity></item>"
        )
    };
    let xml = format!(
        "<order id=\"order-#\">{}<status>open-#</status></order>",
        (0..12).map(item).collect::<String>()
    );
    let xml = |name, predicates| Workload {
        name,
        sizes: &[40],
        predicates,
        target: "/orders",
        body: xml.clone(),
    };
    let tree = json!([{"and": [
        {"or": [{"equals": {"method": "GET"}}, {"equals": {"method": "POST"}}]},
        {"or": [{"startsWith": {"path": "/v1/#/"}}, {"startsWith": {"path": "/v2/#/"}}]},
        {"not": {"exists": {"headers": {"X-Skip": true}}}},
    ]}]);
    vec![
        fields(
            "path",
            json!([{"equals": {"method": "POST", "path": "/api/items/#"}}]),
            "/api/items/#",
        ),
        fields(
            "regex",
            json!([{"matches": {"path": r"^/api/service#/users/\d+$"}}]),
            "/api/service#/users/42",
        ),
        fields(
            "inner regex",
            json!([{"matches": {"path": r"/v\d+/service#/[a-z]+"}}]),
            "/api/v2/service#/users",
        ),
        fields(
            "query",
            json!([{"equals": {"path": "/search", "query": {"id": "#"}}}]),
            "/search?q=blue+pen&page=2&id=#",
        ),
        fields("header", json!([{"equals": {"headers": {"X-Tenant": "Tenant-#"}}}]), "/"),
        fields("and-or-not", tree, "/v2/#/orders"),
        json("json body", json!([{"equals": {"body": {"order": {"id": "order-#"}}}}])),
        json(
            "jsonpath",
            json!([{"equals": {"body": "order-#"}, "jsonpath": {"selector": "$.order.id"}}]),
        ),
        json(
            "jsonpath filters",
            json!([{"exists": {"body": true}, "jsonpath": {"selector": "$[?(@.id=='order-#')]"}}]),
        ),
        xml(
            "xpath",
            json!([{"equals": {"body": "open-#"}, "xpath": {"selector": "//order/status"}}]),
        ),
        xml(
            "xpath filters",
            json!([{"exists": {"body": true}, "xpath": {"selector": "//order[@id='order-#']"}}]),
        ),
    ]
}

fn compile(stubs: &[Vec<Value>]) -> Vec<Predicates> {
    stubs
        .iter()
        .map(|stub| Predicates::compile(stub, Protocol::Http, false).expect("valid"))
        .collect()
}

fn find(stubs: &[Predicates], index: &StubIndex, request: &Request<'_>) -> Option<usize> {
    let probe = Probe::new(request);
    index
        .candidates(&probe)
        .find(|&stub| matches!(stubs[stub].test(&probe, &[]), Ok(Verdict::Match)))
}

fn matching(criterion: &mut Criterion) {
    for Workload { name, sizes, predicates, target, body } in workloads() {
        for &size in sizes {
            let (numbered, last) =
                (|text: &str, number: usize| text.replace('#', &number.to_string()), size - 1);
            let template = predicates.to_string();
            let written: Vec<_> = (0..size)
                .map(|stub| serde_json::from_str(&numbered(&template, stub)).expect("JSON"))
                .collect();
            let stubs = compile(&written);
            let listed: Vec<_> = stubs.iter().collect();
            let index = StubIndex::build(&listed);
            let request = Request::Http(HttpRequest {
                header_block: format!("{BROWSER_HEADERS}X-Tenant: Tenant-{last}\r\n")
                    .into_bytes()
                    .into(),
                body: numbered(&body, last).into_bytes().into(),
                ..HttpRequest::new("POST", numbered(target, last))
            });
            assert_eq!(find(&stubs, &index, &request), Some(last), "{name}");
            criterion.bench_function(&format!("find/{name}/{size}"), |bencher| {
                bencher.iter(|| find(&stubs, &index, black_box(&request)))
            });
            if size == 1_000 {
                criterion.bench_function(&format!("compile/{name}"), |bencher| {
                    bencher.iter(|| compile(&written))
                });
                criterion.bench_function(&format!("index/{name}"), |bencher| {
                    bencher.iter(|| StubIndex::build(&listed))
                });
            }
        }
    }
}

/// The allocator that the server uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

criterion_group!(benches, matching);
criterion_main!(benches);
