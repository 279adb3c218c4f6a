//! Configuring and questioning a node from the program that started it.

use std::net::{Ipv4Addr, SocketAddr};

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Node, StartOptions, internal};
use crate::actors::shard::AdminCall;
use crate::model::{Problem, ProblemKind, Settings};

impl Node {
    /// Starts a node for a test: one shard, on loopback, with its admin API on a free port.
    pub fn local() -> Result<Self, Problem> {
        Self::local_with(|_| {})
    }

    /// As [`Node::local`], after `adjust` has changed the settings.
    ///
    /// ```
    /// let node = fissure::Node::local_with(|settings| settings.allow_injection = true)?;
    /// assert_eq!(node.admin("GET", "/config", None)?["options"]["allowInjection"], true);
    /// # Ok::<(), fissure::Problem>(())
    /// ```
    pub fn local_with(adjust: impl FnOnce(&mut Settings)) -> Result<Self, Problem> {
        let mut settings = Settings {
            port: 0,
            host: Some("127.0.0.1".into()),
            shards: Some(1),
            ..Settings::default()
        };
        adjust(&mut settings);
        Self::start(settings, StartOptions::default())
    }

    /// Creates an imposter, written as in a config file, and returns its port. Leave `port` out to
    /// get a free one.
    pub fn add_imposter(&self, imposter: &Value) -> Result<u16, Problem> {
        let created = self.admin("POST", "/imposters", Some(imposter))?;
        serde_json::from_value(created["port"].clone()).map_err(internal)
    }

    /// Replaces the front door's table with this array of routes.
    pub fn set_routes(&self, routes: &Value) -> Result<(), Problem> {
        self.admin("PUT", "/front-door/routes", Some(&json!({ "routes": routes }))).map(drop)
    }

    /// How many recorded requests to `port` satisfy every predicate in the array. The imposter
    /// needs `"recordRequests": true`. Without it, or once its journal has evicted requests, this
    /// is an error rather than a count that is too low.
    pub fn count_requests(&self, port: u16, predicates: &Value) -> Result<u64, Problem> {
        let asked = json!({ "predicates": predicates });
        let found = self.admin("POST", &format!("/imposters/{port}/verify"), Some(&asked))?;
        if let Some(warning) = found["warning"].as_str() {
            return Err(Problem::bad_data(format!("imposter {port}: {warning}")));
        }
        found["matched"].as_u64().ok_or_else(|| internal("verify gave no count"))
    }

    /// Makes any call of the admin API, without a socket. A refusal is an error with its message.
    pub fn admin(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, Problem> {
        let peer = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let head = http::Request::builder().method(method).uri(path);
        let head = head.header("host", format!("localhost:{}", self.admin_addr().port()));
        let head =
            self.settings.api_key.iter().fold(head, |head, key| head.header("x-api-key", key));
        let body = body.map(Value::to_string).unwrap_or_default();
        let request =
            head.body(body.into()).map_err(|error| Problem::bad_data(error.to_string()))?;

        let (reply, replied) = oneshot::channel();
        self.running.admin.send(AdminCall { request, peer, reply }).map_err(internal)?;
        let response = self
            .wait_for(replied)
            .and_then(Result::ok)
            .ok_or_else(|| internal("the call failed"))?
            .response;
        let text = || String::from_utf8_lossy(response.body()).into_owned();
        let document =
            serde_json::from_slice(response.body()).unwrap_or_else(|_| Value::String(text()));
        let kind = match response.status() {
            ..400 => return Ok(document),
            404 => ProblemKind::NotFound,
            409 => ProblemKind::Conflict,
            400..500 => ProblemKind::BadData,
            _ => ProblemKind::Internal,
        };
        Err(Problem::new(
            kind,
            document["errors"][0]["message"].as_str().map_or_else(text, str::to_owned),
        ))
    }

    /// Runs `work` on the control thread, and blocks in a way that is allowed inside any runtime.
    pub(super) fn wait_for<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (sender, result) = flume::bounded(1);
        self.running.runtime.spawn(async move { drop(sender.send(work.await)) });
        result.recv().ok()
    }
}
