//! The named workloads: a config, the requests for it, and the answers they must get.

mod matching;
pub mod own;
mod responses;
pub mod serving;
pub mod state;

use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::Result;
use crate::servers::Kind::{self, Bare, Fissure, Mountebank, Nginx, Rift};
use crate::servers::site::Site;
use crate::traffic::{Exchange, Lane, Traffic};

/// Requests that a workload goes round, so that no server gains by remembering the last one.
const VARIANTS: usize = 256;

pub enum Config {
    Document(Value),
    File(PathBuf),
}

/// A workload made ready for one server's ports.
pub struct Plan {
    pub config: Config,
    pub traffic: Traffic,
    pub front_door: Option<SocketAddr>,
    /// What nginx, the bare responder and the upstream answer to everything.
    pub only_body: Option<String>,
    /// Where a bare responder is started for the server to forward to.
    pub upstream: Option<SocketAddr>,
}

impl Plan {
    fn new(config: Config, lanes: Vec<Lane>) -> Self {
        let traffic = Traffic::new(lanes);
        Self { config, traffic, front_door: None, only_body: None, upstream: None }
    }

    /// One imposter with these `fields`, which gets all the requests.
    fn single(site: &mut Site, fields: Value, exchanges: Vec<Exchange>) -> Result<Self> {
        let address = site.listening_address()?;
        let config = Config::Document(json!({ "imposters": [imposter(address, fields)] }));
        Ok(Self::new(config, vec![Lane { address, exchanges }]))
    }

    fn with(mut self, change: impl FnOnce(&mut Traffic)) -> Self {
        change(&mut self.traffic);
        self
    }
}

pub fn imposter(address: SocketAddr, mut fields: Value) -> Value {
    fields["port"] = address.port().into();
    fields["host"] = address.ip().to_string().into();
    if fields["protocol"].is_null() {
        fields["protocol"] = "http".into();
    }
    fields
}

/// The fields of a response.
fn answer(site: &Site, body: &str) -> Value {
    match site.kind {
        // Mountebank closes the connection after each response unless the response says otherwise.
        Mountebank => json!({ "body": body, "headers": { "Connection": "keep-alive" } }),
        _ => json!({ "body": body }),
    }
}

fn stub(site: &Site, predicates: Value, body: &str) -> Value {
    json!({ "predicates": predicates, "responses": [{ "is": answer(site, body) }] })
}

pub fn path_stub(site: &Site, path: &str, body: &str) -> Value {
    stub(site, json!([{ "equals": { "method": "GET", "path": path } }]), body)
}

fn varied(exchange: impl Fn(usize) -> Exchange) -> Vec<Exchange> {
    (0..VARIANTS).map(exchange).collect()
}

pub struct Workload {
    pub name: &'static str,
    pub about: &'static str,
    /// The kind of work it stands for in the geometric mean, where each kind counts once.
    pub kind: Option<&'static str>,
    pub servers: &'static [Kind],
    pub plan: fn(&mut Site) -> Result<Plan>,
}

const ANY: &[Kind] = &[Fissure, Rift, Mountebank, Nginx, Bare];
const MOCKS: &[Kind] = &[Fissure, Rift, Mountebank];
const RIFT_DIALECT: &[Kind] = &[Fissure, Rift];

const fn workload(
    name: &'static str,
    servers: &'static [Kind],
    plan: fn(&mut Site) -> Result<Plan>,
    about: &'static str,
) -> Workload {
    Workload { name, about, kind: None, servers, plan }
}

impl Workload {
    const fn of_kind(self, kind: &'static str) -> Self {
        Self { kind: Some(kind), ..self }
    }
}

#[rustfmt::skip]
pub const ALL: &[Workload] = &[
    workload("static", ANY, serving::one_stub, "One static stub").of_kind("static"),
    workload("pipelined", ANY, serving::pipelined, "One static stub, 16 pipelined").of_kind("pipelined"),
    workload("paths", MOCKS, |site| matching::paths(site, 1_000), "A late stub among 1,000 paths").of_kind("paths"),
    workload("regexes", MOCKS, matching::regexes, "A late stub among 200 path regexes").of_kind("regexes"),
    workload("query", MOCKS, matching::query, "A late stub among 300 query values").of_kind("values"),
    workload("headers", MOCKS, matching::headers, "A late stub among 300 header values").of_kind("values"),
    workload("trees", MOCKS, matching::trees, "A late stub among 100 and/or/not trees").of_kind("trees"),
    workload("json", MOCKS, matching::json_body, "A late stub among 80 JSON body tests, 1 KB body").of_kind("json"),
    workload("jsonpath", MOCKS, matching::jsonpath, "A late stub among 80 JSONPath tests, 1 KB body").of_kind("json"),
    workload("xpath", MOCKS, matching::xpath, "A late stub among 40 XPath tests, 1 KB body").of_kind("xpath"),
    workload("recording", MOCKS, serving::recording, "One static stub with recordRequests").of_kind("recording"),
    workload("copy", MOCKS, responses::copy, "copy from the path by regex").of_kind("copy"),
    workload("inject", MOCKS, responses::inject, "A response from inject").of_kind("scripts"),
    workload("decorate", MOCKS, responses::decorate, "A response changed by decorate").of_kind("scripts"),
    workload("scenario", RIFT_DIALECT, state::gate, "A scenario gate").of_kind("scenario"),
    workload("download-64k", ANY, |site| serving::download(site, 64 << 10), "64 KiB response body").of_kind("large body"),
    workload("download-10m", ANY, |site| serving::download(site, 10 << 20), "10 MiB response body, 4 connections"),
    workload("upload-64k", ANY, |site| serving::upload(site, 64 << 10), "64 KiB request body"),
    workload("upload-10m", ANY, |site| serving::upload(site, 10 << 20), "10 MiB request body, 4 connections"),
    workload("browser", ANY, serving::browser, "A browser's request headers"),
    workload("connections-1", ANY, |site| serving::connections(site, 1), "One connection"),
    workload("connections-10k", ANY, |site| serving::connections(site, 10_000), "10,000 connections"),
    workload("churn", ANY, serving::churn, "A new connection for each request"),
    workload("gateway", RIFT_DIALECT, serving::gateway, "One static stub through the gateway"),
    workload("front-door", RIFT_DIALECT, serving::front_door, "The front door with 1,000 routes"),
    workload("imposters-2k", MOCKS, serving::imposters, "2,000 imposters, a connection to each"),
    workload("stubs-100k", RIFT_DIALECT, |site| matching::paths(site, 100_000), "A late stub among 100,000 paths"),
    workload("misses", MOCKS, matching::misses, "No match among 1,000 paths"),
    workload("unindexed", MOCKS, matching::unindexed, "A late stub among 100 that no index can narrow"),
    workload("templates", RIFT_DIALECT, responses::templates, "A templated body"),
    workload("lookup", RIFT_DIALECT, responses::lookup, "lookup in 100,000 rows"),
    workload("cycling", MOCKS, state::cycling, "Four responses in a cycle"),
    workload("transitions", RIFT_DIALECT, state::transitions, "A scenario transition on every request"),
    workload("proxy", &[Fissure, Rift, Mountebank, Nginx], responses::proxy, "proxyTransparent to the bare responder"),
    workload("tcp", &[Fissure, Mountebank], serving::tcp, "A tcp request and reply"),
    workload("wait-3k", MOCKS, |site| responses::wait(site, 3_000), "wait: 100 on 3,000 connections"),
    workload("wait-10k", MOCKS, |site| responses::wait(site, 10_000), "wait: 100 on 10,000 connections"),
];
