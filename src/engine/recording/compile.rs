//! From `proxy` and `defaultForward` as they are written to a [`Proxy`].

use std::time::Duration;

use serde_json::{Map, Value};
use url::Url;

use super::{Endpoint, Generator, Mode, Proxy, Timing, TlsTerms, basic_credentials, members};
use crate::codec::tls::identity;
use crate::limits::{DEFAULT_UPSTREAM_TIMEOUT, MAX_UPSTREAM_TIMEOUT};
use crate::model::headers::push_header;
use crate::model::json::{as_number, one_or_many, to_text, truthy};
use crate::model::{Headers, Problem, ProblemKind, Protocol, Settings};
use crate::script::require_injection;

const CONFINING_KEYS: [&str; 6] = [
    "space",
    "scenarioName",
    "requiredScenarioState",
    "newScenarioState",
    "whenScenarioStateIs",
    "willSetStateTo",
];

impl Proxy {
    /// `stub` holds the response whose `proxy` is `written`.
    pub fn compile(
        written: &Value,
        stub: &Value,
        protocol: Protocol,
        settings: &Settings,
    ) -> Result<Self, Problem> {
        Self::read(written, stub, protocol, settings).map_err(|mut problem| {
            if truthy(written, "key").is_some() {
                let is_public =
                    |(key, _): &(&String, &Value)| !matches!(key.as_str(), "key" | "passphrase");
                let public =
                    members(written).filter(is_public).map(|(key, it)| (key.clone(), it.clone()));
                problem.details.insert("source".into(), public.collect());
            }
            problem.with_source(stub).within("proxy")
        })
    }

    /// The transparent proxy of a `defaultForward`, whose URL may have a path.
    pub fn forwarding(
        address: &Value,
        protocol: Protocol,
        settings: &Settings,
    ) -> Result<Self, Problem> {
        let proxy =
            Self::toward(address, "defaultForward", TlsTerms::default(), protocol, settings);
        let usable = proxy.and_then(|proxy| match &proxy.endpoint {
            Ok(_) => Ok(proxy),
            Err(problem) => Err(Problem::bad_data(&problem.message)),
        });
        usable.map_err(|problem| problem.within("defaultForward"))
    }

    fn read(
        written: &Value,
        stub: &Value,
        protocol: Protocol,
        settings: &Settings,
    ) -> Result<Self, Problem> {
        let to = truthy(written, "to").ok_or_else(|| Problem::bad_data("Missing to"))?;
        let mut proxy = Self::toward(to, "proxy.to", tls_terms(written)?, protocol, settings)
            .map_err(|problem| problem.within("to"))?;
        if !proxy.base_path.is_empty() {
            let message = format!("proxy.to must not contain a path '{}'", proxy.base_path);
            return Err(Problem::bad_data(message).within("to"));
        }
        proxy.read_mode(written)?;
        proxy.read_headers(written)?;
        if let Some(limit) = written.get("timeoutMs").filter(|it| !it.is_null()) {
            let most = MAX_UPSTREAM_TIMEOUT.as_millis();
            let ms = as_number(limit).filter(|ms| *ms > 0.0 && *ms <= most as f64);
            let ms =
                ms.ok_or_else(|| must_be("timeoutMs", &format!("above 0 and at most {most}")))?;
            proxy.timeout = Duration::from_secs_f64(ms / 1e3);
        }
        proxy.keeps_open = truthy(written, "keepalive").is_some();
        proxy.decorator = text(written, "addDecorateBehavior")?.map(str::to_owned);
        if let Some(generators) = truthy(written, "predicateGenerators") {
            let generators =
                generators.as_array().ok_or_else(|| must_be("predicateGenerators", "an array"))?;
            for (index, generator) in generators.iter().enumerate() {
                let compiled = Generator::compile(generator, protocol);
                proxy.generators.push(
                    compiled
                        .map_err(|it| it.within(format_args!("predicateGenerators[{index}]")))?,
                );
            }
        }
        if proxy.decorator.is_some() || proxy.generators.iter().any(|it| it.script().is_some()) {
            require_injection(settings.allow_injection, stub)?;
        }
        // A scenario's name alone is a label.
        if CONFINING_KEYS.iter().any(|&key| key != "scenarioName" && truthy(stub, key).is_some()) {
            let given = |&key: &&str| Some((key.to_owned(), stub.get(key)?.clone()));
            proxy.confinement = CONFINING_KEYS.iter().filter_map(given).collect();
        }
        for key in
            ["ciphers", "secureProtocol"].into_iter().filter(|key| truthy(written, key).is_some())
        {
            proxy.warnings.push(format!(
                "proxy.{key} has no effect: TLS 1.2 or 1.3 is used, with modern ciphers"
            ));
        }
        Ok(proxy)
    }

    /// `name` is the key that holds the address.
    fn toward(
        address: &Value,
        name: &str,
        terms: TlsTerms,
        protocol: Protocol,
        settings: &Settings,
    ) -> Result<Self, Problem> {
        let example = if protocol.is_http() { "http://host:8080" } else { "tcp://host:8080" };
        let invalid = || Problem::bad_data(format!("{name} must be a URL such as {example}"));
        let written = address.as_str().ok_or_else(invalid)?;
        let mut url = Url::parse(written).map_err(|_| invalid())?;
        let mut headers = Vec::new();
        let address = match basic_credentials(&url) {
            Some(credentials) => {
                push_header(&mut headers, "Authorization", credentials);
                url.set_password(None).and(url.set_username("")).map_err(|()| invalid())?;
                url.as_str().trim_end_matches('/')
            }
            None => written,
        };
        let unusable =
            |message| Err(Problem::new(ProblemKind::InvalidProxy, message).with("source", address));
        let endpoint = match (protocol, url.scheme()) {
            (Protocol::Tcp { .. }, "tcp")
            | (Protocol::Http | Protocol::Https, "http" | "https") => {
                Ok(Endpoint::new(&url, terms).ok_or_else(invalid)?)
            }
            (Protocol::Tcp { .. }, _) => unusable("Unable to proxy to any protocol other than tcp"),
            (Protocol::Smtp, _) => unusable("an smtp imposter cannot proxy"),
            _ => return Err(invalid()),
        };
        let base_path = if protocol.is_http() { url.path().trim_end_matches('/') } else { "" };
        Ok(Self {
            address: address.to_owned(),
            warnings: endpoint.as_ref().err().map(|it| it.message.clone()).into_iter().collect(),
            endpoint,
            base_path: base_path.to_owned(),
            mode: Mode::Transparent,
            timeout: DEFAULT_UPSTREAM_TIMEOUT,
            credentials_length: headers.len(),
            headers,
            keeps_open: false,
            generators: Vec::new(),
            timing: Timing::AtOnce,
            decorator: None,
            confinement: Map::new(),
            dialect: settings.dialect,
        })
    }

    fn read_mode(&mut self, written: &Value) -> Result<(), Problem> {
        const MODES: &str = "proxyOnce, proxyAlways or proxyTransparent";
        self.mode = match truthy(written, "mode").map(to_text).as_deref() {
            None | Some("proxyOnce") => Mode::Once,
            Some("proxyAlways") => Mode::Always,
            Some("proxyTransparent") => Mode::Transparent,
            Some(_) if self.dialect.rift_errors => return Err(must_be("mode", MODES)),
            Some(other) => {
                self.warnings
                    .push(format!("proxy.mode `{other}` acts as proxyOnce; write {MODES}"));
                Mode::Once
            }
        };
        self.timing = match ["addWaitBehavior", "addWaitDistribution"]
            .map(|key| truthy(written, key).is_some())
        {
            [false, false] => Timing::AtOnce,
            [true, false] => Timing::AsMeasured,
            [false, true] if self.mode == Mode::Always => Timing::Distribution,
            [_, true] => {
                let message = "addWaitDistribution needs the mode proxyAlways, and takes the place of addWaitBehavior";
                return Err(Problem::bad_data(message).within("addWaitDistribution"));
            }
        };
        Ok(())
    }

    fn read_headers(&mut self, written: &Value) -> Result<(), Problem> {
        let Some(injected) = truthy(written, "injectHeaders") else { return Ok(()) };
        let injected = injected.as_object().ok_or_else(|| must_be("injectHeaders", "an object"))?;
        let mut lines = Vec::new();
        for (name, values) in injected {
            for value in one_or_many(values) {
                let value = to_text(value);
                if http::HeaderName::try_from(name).is_err()
                    || http::HeaderValue::from_bytes(value.as_bytes()).is_err()
                {
                    let message = format!(
                        "injectHeaders cannot send {name:?}: its name or value holds a forbidden character"
                    );
                    return Err(Problem::bad_data(message).within("injectHeaders"));
                }
                push_header(&mut lines, name, &*value);
            }
        }
        if Headers(&lines).get("authorization").is_some() {
            (self.headers, self.credentials_length) = (Vec::new(), 0);
        }
        self.headers.extend(lines);
        Ok(())
    }
}

fn tls_terms(written: &Value) -> Result<TlsTerms, Problem> {
    let identity = match (text(written, "cert")?, text(written, "key")?) {
        (None, None) => None,
        (Some(cert), Some(key)) => Some(identity(cert, key, text(written, "passphrase")?)?),
        _ => {
            return Err(Problem::bad_data(
                "a proxy's client certificate needs both `cert` and `key`",
            ));
        }
    };
    Ok(TlsTerms { identity, ..TlsTerms::default() })
}

pub(super) fn text<'a>(written: &'a Value, key: &str) -> Result<Option<&'a str>, Problem> {
    truthy(written, key).map(|it| it.as_str().ok_or_else(|| must_be(key, "a string"))).transpose()
}

pub(super) fn must_be(key: &str, wanted: &str) -> Problem {
    Problem::bad_data(format!("a proxy's `{key}` must be {wanted}")).within(key)
}
