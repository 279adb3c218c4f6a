//! Workloads that stress sockets, parsing and the ways in, with trivial stubs.

use serde_json::{Value, json};

use super::{Config, Plan, imposter, path_stub, stub, varied};
use crate::Result;
use crate::servers::site::Site;
use crate::traffic::answer::Expect;
use crate::traffic::{Exchange, Lane};

pub const PATH: &str = "/api/status";
pub const BODY: &str = r#"{"status":"ok","service":"orders"}"#;

pub fn fields(site: &Site) -> Value {
    json!({ "stubs": [path_stub(site, PATH, BODY)] })
}

pub fn requests(prefix: &str, headers: &[(&str, &str)]) -> Vec<Exchange> {
    varied(|n| {
        Exchange::http("GET", &format!("{prefix}{PATH}?n={n}"), headers, "", Expect::ok(BODY))
    })
}

fn fixed(site: &mut Site, fields: Value, exchanges: Vec<Exchange>, body: &str) -> Result<Plan> {
    Ok(Plan { only_body: Some(body.into()), ..Plan::single(site, fields, exchanges)? })
}

pub fn one_stub(site: &mut Site) -> Result<Plan> {
    fixed(site, fields(site), requests("", &[]), BODY)
}

pub fn pipelined(site: &mut Site) -> Result<Plan> {
    Ok(one_stub(site)?.with(|traffic| traffic.pipeline = 16))
}

pub fn connections(site: &mut Site, count: usize) -> Result<Plan> {
    Ok(one_stub(site)?.with(|traffic| traffic.connections = count))
}

pub fn recording(site: &mut Site) -> Result<Plan> {
    let mut fields = fields(site);
    fields["recordRequests"] = true.into();
    Plan::single(site, fields, requests("", &[]))
}

pub fn churn(site: &mut Site) -> Result<Plan> {
    let mut fields = fields(site);
    fields["stubs"][0]["responses"][0]["is"] = json!({ "body": BODY });
    let exchanges = requests("", &[("Connection", "close")]);
    Ok(fixed(site, fields, exchanges, BODY)?.with(|traffic| traffic.churn = true))
}

pub fn browser(site: &mut Site) -> Result<Plan> {
    let cookie =
        format!("session={}; theme=dark; consent={}", "5f3a9c".repeat(30), "yn".repeat(90));
    let headers = [
        ("User-Agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0"),
        ("Accept", "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,*/*;q=0.8"),
        ("Accept-Encoding", "gzip, deflate, br, zstd"),
        ("Accept-Language", "en-GB,en;q=0.9,de;q=0.7"),
        ("Cache-Control", "max-age=0"),
        ("Connection", "keep-alive"),
        ("Referer", "https://shop.test/catalogue/shoes?colour=red&size=42&sort=price"),
        ("Sec-Ch-Ua", r#""Chromium";v="140", "Not=A?Brand";v="24""#),
        ("Sec-Ch-Ua-Mobile", "?0"),
        ("Sec-Ch-Ua-Platform", r#""Linux""#),
        ("Sec-Fetch-Dest", "document"),
        ("Sec-Fetch-Mode", "navigate"),
        ("Sec-Fetch-Site", "same-origin"),
        ("Upgrade-Insecure-Requests", "1"),
        ("Cookie", &cookie),
    ];
    fixed(site, fields(site), requests("", &headers), BODY)
}

/// Text with no repeating period, so that a shifted or repeated piece fails the check.
fn filler(bytes: usize) -> String {
    (0..bytes / 16).map(|n| format!("{n:015} ")).collect()
}

/// Fewer connections for huge bodies, or one request on each would outlast a round.
fn sized(plan: Plan, bytes: usize) -> Plan {
    plan.with(|traffic| traffic.connections = if bytes > 1 << 20 { 4 } else { 64 })
}

pub fn download(site: &mut Site, bytes: usize) -> Result<Plan> {
    let body = filler(bytes);
    let fields = json!({ "stubs": [path_stub(site, "/file", &body)] });
    let exchanges = (0..2).map(|n| Exchange::get(&format!("/file?n={n}"), Expect::ok(&body)));
    Ok(sized(fixed(site, fields, exchanges.collect(), &body)?, bytes))
}

pub fn upload(site: &mut Site, bytes: usize) -> Result<Plan> {
    let body = filler(bytes);
    let predicates = json!([{ "equals": { "method": "POST", "path": "/file" } }]);
    let fields = json!({ "stubs": [stub(site, predicates, BODY)] });
    let post = |n| Exchange::http("POST", &format!("/file?n={n}"), &[], &body, Expect::ok(BODY));
    Ok(sized(fixed(site, fields, (0..2).map(post).collect(), BODY)?, bytes))
}

/// The gateway of the front door, with no routes.
pub fn gateway(site: &mut Site) -> Result<Plan> {
    let mut plan = one_stub(site)?;
    let address = site.listening_address()?;
    let prefix = format!("/__rift/{}", plan.traffic.lanes[0].address.port());
    plan.traffic.lanes = vec![Lane { address, exchanges: requests(&prefix, &[]) }];
    Ok(Plan { front_door: Some(address), ..plan })
}

/// An imposter that answers with its own number, so that reaching another one is caught.
fn numbered_imposter(site: &mut Site, number: usize) -> Result<(Lane, Value)> {
    let address = site.listening_address()?;
    let body = format!("service {number}");
    let fields = json!({ "stubs": [path_stub(site, PATH, &body)] });
    let exchanges = vec![Exchange::get(PATH, Expect::ok(body))];
    Ok((Lane { address, exchanges }, imposter(address, fields)))
}

fn numbered_imposters(site: &mut Site, count: usize) -> Result<(Vec<Lane>, Vec<Value>)> {
    (0..count).map(|number| numbered_imposter(site, number)).collect()
}

pub fn imposters(site: &mut Site) -> Result<Plan> {
    let (lanes, imposters) = numbered_imposters(site, 2_000)?;
    Ok(Plan::new(Config::Document(json!({ "imposters": imposters })), lanes))
}

pub fn front_door(site: &mut Site) -> Result<Plan> {
    let (targets, imposters) = numbered_imposters(site, 7)?;
    let (routes, exchanges): (Vec<_>, _) = (0..1_000)
        .map(|n| {
            let target = &targets[n % targets.len()];
            let expect = target.exchanges[0].expect.clone();
            let (host, prefix) = (format!("service-{n}.test"), format!("/service-{n}"));
            let by_host = n % 2 == 0;
            let (clause, exchange) = if by_host {
                (
                    json!({ "host": host }),
                    Exchange::http("GET", PATH, &[("Host", &host)], "", expect),
                )
            } else {
                (
                    json!({ "path_prefix": prefix }),
                    Exchange::get(&format!("{prefix}{PATH}"), expect),
                )
            };
            let target = json!({ "port": target.address.port(), "strip_prefix": !by_host });
            (json!({ "id": format!("route-{n}"), "match": clause, "target": target }), exchange)
        })
        .unzip();
    let address = site.listening_address()?;
    let config =
        Config::Document(json!({ "imposters": imposters, "routes": { "routes": routes } }));
    Ok(Plan { front_door: Some(address), ..Plan::new(config, vec![Lane { address, exchanges }]) })
}

pub fn tcp(site: &mut Site) -> Result<Plan> {
    let stubs = ["STOCK", "PRICE"].map(|command| {
        json!({
            "predicates": [{ "startsWith": { "data": command } }],
            "responses": [{ "is": { "data": format!("{command} 42\n") } }],
        })
    });
    let exchanges = varied(|n| {
        let command = ["STOCK", "PRICE"][n % 2];
        let expect = Expect::Raw(format!("{command} 42\n").into());
        Exchange { request: format!("{command} item-{n}\n").into(), expect }
    });
    Plan::single(site, json!({ "protocol": "tcp", "stubs": stubs }), exchanges)
}
