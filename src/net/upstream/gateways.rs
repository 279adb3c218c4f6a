//! The forward proxies that `http_proxy` and `https_proxy` name, and the hosts that `no_proxy` spares.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use super::{Endpoint, TlsTerms, UpstreamError};
use crate::engine::recording::basic_credentials;

pub(super) struct Gateway {
    pub variable: &'static str,
    pub endpoint: Endpoint,
    /// The value of `Proxy-Authorization`.
    pub credentials: Option<String>,
}

pub(super) struct Gateways {
    /// For `http`, then for `https`. An error names a variable that cannot be used.
    by_scheme: [Option<Result<Gateway, &'static str>>; 2],
    spared: Vec<Spared>,
}

enum Spared {
    Everything,
    Network(IpNet),
    /// The host and every name under it, on one port or on all.
    Host(String, Option<u16>),
}

impl Gateways {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let given = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        let gateway = |name| given(name).map(|text| Gateway::parse(name, text.trim()).ok_or(name));
        let spared = given("no_proxy").or_else(|| given("NO_PROXY")).unwrap_or_default();
        Self {
            by_scheme: ["http_proxy", "https_proxy"].map(gateway),
            spared: spared
                .split([',', ' '])
                .filter(|it| !it.is_empty())
                .map(Spared::parse)
                .collect(),
        }
    }

    pub fn toward(&self, endpoint: &Endpoint) -> Result<Option<&Gateway>, UpstreamError> {
        let gateway = self.by_scheme[usize::from(endpoint.tls.is_some())].as_ref();
        let gateway = gateway.filter(|_| !self.spared.iter().any(|it| it.covers(endpoint)));
        gateway.map(Result::as_ref).transpose().map_err(|variable| {
            UpstreamError::Gateway(format!("{variable} must be a URL such as http://proxy:3128"))
        })
    }
}

impl Gateway {
    fn parse(variable: &'static str, text: &str) -> Option<Self> {
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url =
            Url::parse(&format!("{scheme}{text}")).ok().filter(|url| url.scheme() == "http")?;
        let endpoint = Endpoint::new(&url, TlsTerms::default())?;
        Some(Self { variable, endpoint, credentials: basic_credentials(&url) })
    }

    pub fn failure(&self, cause: impl std::fmt::Display) -> UpstreamError {
        let Self { variable, endpoint, .. } = self;
        UpstreamError::Gateway(format!("the {variable} at {} failed: {cause}", endpoint.authority))
    }
}

impl Spared {
    fn parse(entry: &str) -> Self {
        if entry == "*" {
            return Self::Everything;
        }
        if let Ok(network) = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
            return Self::Network(network);
        }
        let with_port =
            entry.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
        let (host, port) = with_port.unwrap_or((entry, None));
        Self::Host(host.trim_start_matches(['*', '.']).to_ascii_lowercase(), port)
    }

    fn covers(&self, endpoint: &Endpoint) -> bool {
        match (self, &endpoint.host) {
            (Self::Everything, _) => true,
            (Self::Network(network), Host::Ipv4(address)) => {
                network.contains(&IpAddr::V4(*address))
            }
            (Self::Network(network), Host::Ipv6(address)) => {
                network.contains(&IpAddr::V6(*address))
            }
            (Self::Network(_), Host::Domain(_)) => false,
            (Self::Host(_, Some(port)), _) if *port != endpoint.port => false,
            (Self::Host(spared, _), Host::Domain(name)) => {
                name.strip_suffix(spared).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            }
            (Self::Host(spared, _), address) => *spared == address.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_spares_names_their_subdomains_networks_and_single_ports() {
        let gateways = Gateways::read(|name| match name {
            "http_proxy" => Some("gateway.invalid:3128".into()),
            "NO_PROXY" => Some(".Corp.invalid, 10.0.0.0/8,::1,one.invalid:81,127.0.0.1:82".into()),
            _ => None,
        });
        for (url, is_direct) in [
            ("http://corp.invalid", true),
            ("http://api.corp.invalid", true),
            ("http://megacorp.invalid", false),
            ("http://10.1.2.3", true),
            ("http://[::1]:8080", true),
            ("http://one.invalid:81", true),
            ("http://one.invalid", false),
            ("http://127.0.0.1:82", true),
            ("http://127.0.0.1:83", false),
            ("https://one.invalid", true),
        ] {
            let endpoint = Endpoint::new(&url.parse().unwrap(), TlsTerms::default()).unwrap();
            assert_eq!(gateways.toward(&endpoint).unwrap().is_none(), is_direct, "{url}");
        }
    }
}
