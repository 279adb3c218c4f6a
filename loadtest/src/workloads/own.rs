//! A user's own config file and list of requests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Config, Plan};
use crate::servers::site::{Site, loopback};
use crate::traffic::answer::{Body, Expect};
use crate::traffic::{Exchange, Lane};
use crate::{Result, read_json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    /// None is the front door.
    port: Option<u16>,
    method: Option<String>,
    path: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<Value>,
    expect: Expectation,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Expectation {
    status: u16,
    body: Option<String>,
    body_contains: Option<String>,
}

impl Request {
    fn exchange(&self) -> Result<Exchange> {
        let method = self.method.as_deref().unwrap_or("GET").to_ascii_uppercase();
        if !self.path.starts_with('/') || self.path.contains(char::is_whitespace) {
            return Err("`path` must start with / and have its spaces written as %20".into());
        }
        let headers: Vec<_> =
            self.headers.iter().map(|(name, value)| (&**name, &**value)).collect();
        let mut texts = headers.iter().flat_map(|(name, value)| [*name, *value]).chain([&*method]);
        if texts.any(|text| text.contains(['\r', '\n'])) {
            return Err("the method or a header contains a line break".into());
        }
        if headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-length")) {
            return Err("leave Content-Length out; it is worked out from `body`".into());
        }
        let body = match (&self.expect.body, &self.expect.body_contains) {
            (Some(_), Some(_)) => return Err("give `body` or `bodyContains`, not both".into()),
            (Some(text), None) => Body::Exactly(text.clone()),
            (None, text) => Body::Containing(text.clone().unwrap_or_default()),
        };
        let sent = match &self.body {
            None => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(document) => document.to_string(),
        };
        let expect = Expect::Http { status: self.expect.status, body };
        Ok(Exchange::http(&method, &self.path, &headers, &sent, expect))
    }
}

pub struct Own {
    config: PathBuf,
    by_port: BTreeMap<Option<u16>, Vec<Exchange>>,
}

impl Own {
    pub fn read(config: &Path, list: &Path) -> Result<Self> {
        let mut by_port: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, request) in read_json::<Vec<Request>>(list)?.iter().enumerate() {
            let place = |error| format!("{}, request {}: {error}", list.display(), index + 1);
            by_port.entry(request.port).or_default().push(request.exchange().map_err(place)?);
        }
        if by_port.is_empty() {
            return Err(format!("{} lists no requests", list.display()).into());
        }
        let config =
            config.canonicalize().map_err(|error| format!("{}: {error}", config.display()))?;
        Ok(Self { config, by_port })
    }

    pub fn needs_front_door(&self) -> bool {
        self.by_port.contains_key(&None)
    }

    pub fn plan(&self, site: &mut Site) -> Result<Plan> {
        let mut lanes = Vec::new();
        for (port, exchanges) in &self.by_port {
            let address = port.map_or_else(|| site.spare_address(), |port| Ok(loopback(port)))?;
            site.listening.push(address);
            lanes.push(Lane { address, exchanges: exchanges.clone() });
        }
        // None sorts first.
        let front_door = self.needs_front_door().then(|| lanes[0].address);
        Ok(Plan { front_door, ..Plan::new(Config::File(self.config.clone()), lanes) })
    }
}
