//! A server to connect to, and on what terms.

use std::sync::Arc;

use rustls::sign::CertifiedKey;
use url::{Host, Position, Url};
use xxhash_rust::xxh3::Xxh3;

#[derive(Clone)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
    /// The value of a `Host` header.
    pub authority: String,
    /// Absent for a connection in the clear.
    pub tls: Option<TlsTerms>,
    /// Equal for endpoints that may share a connection.
    pub pool_key: u128,
}

#[derive(Clone, Default)]
pub struct TlsTerms {
    /// The client certificate.
    pub identity: Option<Arc<CertifiedKey>>,
    /// PEM certificates to trust besides the node's.
    pub roots: Option<String>,
    pub skips_verification: bool,
}

impl Endpoint {
    /// `terms` count if the scheme is `https`. `None` if the URL lacks a host or a port.
    pub fn new(url: &Url, terms: TlsTerms) -> Option<Self> {
        // Under a scheme that it does not know, such as `tcp`, the URL parser takes any host for a name.
        let (host, port) = (Host::parse(url.host_str()?).ok()?, url.port_or_known_default()?);
        let authority = url[Position::BeforeHost..Position::AfterPort].to_owned();
        let tls = (url.scheme() == "https").then_some(terms);
        let mut key = Xxh3::new();
        key.update(url.scheme().as_bytes());
        key.update(b"://");
        key.update(authority.as_bytes());
        if let Some(TlsTerms { identity, roots, skips_verification }) = &tls {
            key.update(&[u8::from(*skips_verification)]);
            key.update(roots.as_deref().unwrap_or_default().as_bytes());
            identity.iter().flat_map(|it| &it.cert).for_each(|certificate| key.update(certificate));
        }
        Some(Self { host, port, authority, tls, pool_key: key.digest128() })
    }
}

/// The URL's user and password as the value of an `Authorization` header.
pub fn basic_credentials(url: &Url) -> Option<String> {
    use base64::prelude::{BASE64_STANDARD, Engine};

    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let decoded: Vec<u8> = percent_encoding::percent_decode_str(&pair).collect();
    (pair != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(decoded)))
}
