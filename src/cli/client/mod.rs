//! Blocking HTTP for the commands that talk to a server, and for config URLs.

mod tls;

use std::net::IpAddr;
use std::time::Duration;

use serde_json::Value;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};

use crate::limits;
use crate::model::{Problem, ProblemKind, Settings};

fn is_this_machine(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// What an outgoing connection accepts as its server's certificate.
#[derive(Clone, Debug)]
pub(super) struct Trust {
    extra_roots: Option<String>,
    skip_verify: bool,
}

impl Trust {
    pub fn of(settings: &Settings) -> Self {
        Self {
            extra_roots: settings.upstream_ca.clone(),
            skip_verify: settings.upstream_tls_skip_verify,
        }
    }

    /// An agent for `url` that returns every status as a response.
    pub fn agent(&self, url: &str, timeout: Duration) -> ureq::Agent {
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(timeout))
            .user_agent(concat!("fissure/", env!("CARGO_PKG_VERSION")));
        if url::Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(is_this_machine)) {
            config = config.proxy(None);
        }
        let plain = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default());
        ureq::Agent::with_parts(
            config.build(),
            plain.chain(self.clone()),
            DefaultResolver::default(),
        )
    }
}

/// The admin API of the server that `--host`, `--port` and `--api-key` describe.
pub struct AdminClient {
    agent: ureq::Agent,
    origin: String,
    api_key: Option<String>,
}

impl AdminClient {
    pub(super) fn new(settings: &Settings, timeout: Duration) -> Self {
        let host = match settings.host.as_deref() {
            None | Some("0.0.0.0") => "127.0.0.1".to_owned(),
            Some("::") => "[::1]".to_owned(),
            Some(ipv6) if ipv6.contains(':') => format!("[{ipv6}]"),
            Some(host) => host.to_owned(),
        };
        let scheme = if settings.admin_tls { "https" } else { "http" };
        let origin = format!("{scheme}://{host}:{}", settings.port);
        let mut trust = Trust::of(settings);
        // Loopback never leaves the machine, and a generated certificate is in no file to name.
        trust.skip_verify |= is_this_machine(&host);
        Self { agent: trust.agent(&origin, timeout), origin, api_key: settings.api_key.clone() }
    }

    pub fn get(&self, path: &str) -> Result<Value, Problem> {
        self.send("GET", path, None)
    }

    /// The JSON of a 2xx answer, or null if it is empty. Any other answer is a problem that
    /// carries the server's own message.
    pub fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, Problem> {
        let url = format!("{}{path}", self.origin);
        let (status, text) = self.exchange(method, &url, body).map_err(|error| {
            let message = format!(
                "no answer from {} ({error}); start the server, or check --host, --port and --admin-tls",
                self.origin
            );
            Problem::new(ProblemKind::Unavailable, message)
        })?;
        let json = if text.is_empty() { Ok(Value::Null) } else { serde_json::from_str(&text) };
        let (kind, reason) = match (status.as_u16(), json) {
            (200..300, Ok(json)) => return Ok(json),
            (401, _) => (ProblemKind::Unauthorized, "give the server's key with --api-key".into()),
            (code, json) => {
                let kind = if code == 404 { ProblemKind::NotFound } else { ProblemKind::BadData };
                let json = json.unwrap_or_default();
                let message = json["errors"][0]["message"].as_str();
                (kind, message.unwrap_or("is this the admin port?").to_owned())
            }
        };
        Err(Problem::new(kind, format!("{method} {url} answered {status}: {reason}")))
    }

    fn exchange(
        &self,
        method: &str,
        url: &str,
        body: Option<&Value>,
    ) -> Result<(http::StatusCode, String), ureq::Error> {
        let mut request =
            http::Request::builder().method(method).uri(url).header("accept", "application/json");
        if let Some(key) = &self.api_key {
            // Mountebank reads the first and Rift the second, so `save` can export from either.
            request = request.header("x-api-key", key).header("authorization", key);
        }
        let mut response = match body {
            Some(json) => self
                .agent
                .run(request.header("content-type", "application/json").body(json.to_string())?),
            None => self.agent.run(request.body(())?),
        }?;
        let text =
            response.body_mut().with_config().limit(limits::SOURCE_BYTES).read_to_string()?;
        Ok((response.status(), text))
    }
}
