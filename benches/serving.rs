//! Parsing a request and routing it, without sockets.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use fissure::codec::http1::RequestDecoder;
use fissure::engine::routes::RouteTable;
use fissure::model::HttpRequest;
use fissure::model::route::parse_routes;
use serde_json::{Value, json};

fn parsing(criterion: &mut Criterion) {
    let plain = "GET /orders/7?view=full HTTP/1.1\r\nHost: shop.test\r\n";
    let many_headers: String =
        (0..15).map(|line| format!("X-Header-{line}: {}\r\n", "v".repeat(40))).collect();
    let chunks = format!("40\r\n{}\r\n", "x".repeat(64)).repeat(16);
    for (name, bytes) in [
        ("one header", format!("{plain}\r\n")),
        ("sixteen headers", format!("{plain}{many_headers}\r\n")),
        ("sixteen chunks", format!("{plain}Transfer-Encoding: chunked\r\n\r\n{chunks}0\r\n\r\n")),
    ] {
        let mut decoder = RequestDecoder::new(([127, 0, 0, 1], 1).into(), 1 << 20);
        assert_eq!(decoder.decode(bytes.as_bytes()).unwrap().0, bytes.len());
        criterion.bench_function(&format!("parse/{name}"), |bencher| {
            bencher.iter(|| decoder.decode(black_box(bytes.as_bytes())));
        });
    }
}

fn routing(criterion: &mut Criterion) {
    let clauses = |by: &str, number: usize| match by {
        "host" => json!({"host": format!("service-{number}.test")}),
        "prefix" => json!({"path_prefix": format!("/service-{number}")}),
        _ => json!({"headers": [{"name": "X-Service", "value": number.to_string()}]}),
    };
    for by in ["host", "prefix", "header"] {
        let mut group = criterion.benchmark_group(format!("route by {by}"));
        for count in [1, 1_000, 10_000] {
            let route = |number: usize| json!({"id": number.to_string(), "match": clauses(by, number), "target": {"port": 1}});
            let routes: Value = (1..=count).map(route).collect();
            let table = RouteTable::compile(&parse_routes(&json!({ "routes": routes })).unwrap());
            let mut request = HttpRequest::new("GET", format!("/service-{count}/orders/7"));
            request.header_block =
                format!("Host: service-{count}.test\r\nX-Service: {count}\r\n").into_bytes().into();
            assert_eq!(table.routes()[table.find(&request).unwrap()].id, count.to_string());
            group.bench_function(BenchmarkId::from_parameter(count), |bencher| {
                bencher.iter(|| table.find(black_box(&request)));
            });
        }
    }
}

criterion_group!(benches, parsing, routing);
criterion_main!(benches);
