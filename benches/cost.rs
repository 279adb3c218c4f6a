//! Holds each main path to a budget of allocations and instructions per request, which noise
//! cannot move. It serves real requests from an embedded node, and needs valgrind.

use std::alloc::System;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Command, ExitCode};

use fissure::model::settings::RuntimeKind;
use fissure::{Node, bind_front_door};
use serde_json::{Value, json};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const WARM_UP: usize = 500;
const REQUESTS: usize = 4_000;
/// The end of every expected answer.
const MARK: &str = "=7";

struct Path {
    name: &'static str,
    imposter: Value,
    request: String,
    /// The most allowed per request. One connection sends one request at a time, so instructions
    /// include a whole turn of the shard's loop, and the client's few. They have 15% to spare.
    allocations: f64,
    instructions: f64,
}

fn paths() -> Vec<Path> {
    let is = || json!({"is": {"body": MARK}});
    let only = |response: Value| json!({"stubs": [{"responses": [response]}]});
    let among = |count: usize, predicate: fn(usize) -> Value| {
        let stub = |number| json!({"predicates": [predicate(number)], "responses": [is()]});
        json!({"stubs": (0..count).rev().map(stub).collect::<Value>()})
    };
    let get = || "GET /orders/7?id=7 HTTP/1.1\r\nHost: shop.test\r\n\r\n".to_owned();
    let post = |body: String| {
        format!(
            "POST / HTTP/1.1\r\nHost: shop.test\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    let lines = 0..20;
    let order = json!({"lines": lines.clone().map(|line| json!({"sku": format!("Item-{line}"), "count": line})).collect::<Value>(), "id": 7});
    let xml_lines: String =
        lines.map(|line| format!("<line sku=\"Item-{line}\">{line}</line>")).collect();
    let copy = json!({"from": {"query": "id"}, "into": "ID", "using": {"method": "regex", "selector": "\\d+"}});
    let path = |name, imposter, request, allocations, instructions| Path {
        name,
        imposter,
        request,
        allocations,
        instructions,
    };
    vec![
        path("static", only(is()), get(), 0.0, 7_500.0),
        path("front door", only(is()), get(), 0.0, 8_900.0),
        path(
            "1,000 paths",
            among(1_000, |id| json!({"equals": {"path": format!("/orders/{id}")}})),
            get(),
            0.0,
            9_100.0,
        ),
        path(
            "200 regexes",
            among(200, |id| json!({"matches": {"path": format!("^/[a-z]+/{id}$")}})),
            get(),
            0.0,
            10_100.0,
        ),
        path(
            "300 query values",
            among(300, |id| json!({"equals": {"query": {"id": id}}})),
            get(),
            0.0,
            11_000.0,
        ),
        path(
            "80 JSON tests",
            among(80, |id| json!({"equals": {"body": {"id": id}}})),
            post(order.to_string()),
            3.0,
            32_100.0,
        ),
        path(
            "40 XPath tests",
            among(40, |id| json!({"equals": {"body": id}, "xpath": {"selector": "/order/id"}})),
            post(format!("<order>{xml_lines}<id>7</id></order>")),
            15.0,
            102_200.0,
        ),
        path(
            "recording",
            json!({"recordRequests": true, "stubs": [{"responses": [is()]}]}),
            get(),
            0.0,
            8_200.0,
        ),
        path(
            "scenario gate",
            json!({"stubs": [{"requiredScenarioState": "Started", "responses": [is()]}]}),
            get(),
            0.0,
            8_500.0,
        ),
        path(
            "copy",
            only(json!({"is": {"body": "=ID"}, "behaviors": [{"copy": copy}]})),
            get(),
            9.0,
            15_100.0,
        ),
        path(
            "inject",
            only(json!({"inject": "config => ({body: '=' + config.request.query.id})"})),
            get(),
            14.0,
            37_400.0,
        ),
    ]
}

/// Serves `count` requests after the warm-up, and returns how many allocations they made.
fn serve(path: &Path, count: usize) -> usize {
    // valgrind does not follow io_uring.
    let node = Node::local_with(|settings| {
        (settings.runtime, settings.allow_injection) = (Some(RuntimeKind::Portable), true)
    })
    .unwrap();
    let mut imposter = path.imposter.clone();
    imposter["protocol"] = "http".into();
    imposter["defaultResponse"] = json!({"body": format!("missed {MARK}")});
    let own = SocketAddr::from(([127, 0, 0, 1], node.add_imposter(&imposter).unwrap()));
    node.set_routes(
        &json!([{"id": "shop", "match": {"host": "shop.test"}, "target": {"port": own.port()}}]),
    )
    .unwrap();
    let door = bind_front_door(&node, SocketAddr::new(own.ip(), 0)).unwrap();
    let mut stream =
        TcpStream::connect(if path.name == "front door" { door.local_addr() } else { own })
            .unwrap();

    let (mut answer, expected) = ([0; 1_024], format!("\r\n\r\n{MARK}"));
    let mut exchange = |_| {
        stream.write_all(path.request.as_bytes()).unwrap();
        let length = stream.read(&mut answer).unwrap();
        assert!(
            answer[..length].ends_with(expected.as_bytes()),
            "{}",
            answer[..length].escape_ascii()
        );
    };
    (0..WARM_UP).for_each(&mut exchange);
    let region = Region::new(ALLOCATOR);
    (0..count).for_each(exchange);
    region.change().allocations + region.change().reallocations
}

/// All the instructions of a process that serves `count` requests.
fn instructions(path: &Path, count: usize) -> f64 {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]);
    let ended = valgrind
        .arg(std::env::current_exe().unwrap())
        .args([path.name, &count.to_string()])
        .output();
    let ended = ended.expect("valgrind is installed");
    let report = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success(), "{report}");
    let total = report.split_once("refs:").and_then(|(_, rest)| rest.lines().next());
    total.unwrap().trim().replace(',', "").parse().unwrap()
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [name, count] = &arguments[..]
        && let Ok(count) = count.parse()
    {
        serve(paths().iter().find(|path| path.name == name).unwrap(), count);
        return ExitCode::SUCCESS;
    }
    let mut verdict = ExitCode::SUCCESS;
    println!("{:<18}{:>22}{:>24}", "per request", "allocations (budget)", "instructions (budget)");
    for path in paths() {
        let allocations = serve(&path, REQUESTS) as f64 / REQUESTS as f64;
        let instructions =
            (instructions(&path, REQUESTS) - instructions(&path, 0)) / REQUESTS as f64;
        // Rounding forgives the odd timer or journal segment, which no single request pays for.
        let over = allocations.round() > path.allocations || instructions > path.instructions;
        let allocations = format!("{allocations:.2} ({})", path.allocations);
        let instructions = format!("{instructions:.0} ({})", path.instructions);
        println!(
            "{:<18}{allocations:>22}{instructions:>24}{}",
            path.name,
            if over { "  OVER" } else { "" }
        );
        if over {
            verdict = ExitCode::FAILURE;
        }
    }
    verdict
}
