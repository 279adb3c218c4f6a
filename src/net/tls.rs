//! TLS for listeners.

use std::sync::{Arc, OnceLock};

use rustls::ServerConfig;
use rustls::server::{ServerSessionMemoryCache, WebPkiClientVerifier};
use rustls::sign::SingleCertAndKey;

use crate::codec::tls;
use crate::engine::tls::TlsRules;
use crate::limits::TLS_SESSIONS;
use crate::model::settings::PemIdentity;
use crate::model::{Problem, ProblemKind};

/// A new self-signed certificate for this machine's loopback names.
pub fn generate() -> Result<PemIdentity, Problem> {
    let generate = || {
        let key = rcgen::KeyPair::generate()?;
        let mut wanted =
            rcgen::CertificateParams::new(["localhost", "127.0.0.1", "::1"].map(String::from))?;
        wanted.distinguished_name.push(rcgen::DnType::CommonName, "localhost");
        Ok(PemIdentity { cert: wanted.self_signed(&key)?.pem(), key: key.serialize_pem() })
    };
    generate().map_err(|error: rcgen::Error| {
        Problem::new(ProblemKind::Internal, format!("cannot generate a certificate: {error}"))
    })
}

/// The identity of listeners that have none of their own: the operator's, else the fleet's, else
/// one generated when it is first needed.
#[derive(Default)]
pub struct DefaultIdentity(OnceLock<PemIdentity>);

impl DefaultIdentity {
    /// Has no effect once there is one.
    pub fn offer(&self, identity: PemIdentity) {
        self.0.get_or_init(|| identity);
    }

    /// The identity if there is one yet. Unlike `get`, it leaves room for the fleet's.
    pub fn peek(&self) -> Option<&PemIdentity> {
        self.0.get()
    }

    pub fn get(&self) -> Result<&PemIdentity, Problem> {
        if self.0.get().is_none() {
            self.offer(generate()?);
        }
        Ok(self.0.wait())
    }
}

/// `fallback` is asked for only if `rules` name no identity.
pub fn server_config(
    rules: &TlsRules,
    fallback: impl FnOnce() -> Result<PemIdentity, Problem>,
    alpn: &[&str],
) -> Result<Arc<ServerConfig>, Problem> {
    let identity = match &rules.identity {
        Some(identity) => identity.clone(),
        None => fallback().and_then(|pem| tls::identity(&pem.cert, &pem.key, None))?,
    };
    let unusable = |error: rustls::Error| {
        Problem::new(ProblemKind::Internal, format!("cannot set up TLS: {error}"))
    };
    let mut config = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .with_client_cert_verifier(
            rules.client_verifier.clone().unwrap_or_else(WebPkiClientVerifier::no_client_auth),
        )
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    config.ticketer = rustls::crypto::ring::Ticketer::new().map_err(unusable)?;
    config.session_storage = ServerSessionMemoryCache::new(TLS_SESSIONS);
    config.alpn_protocols = alpn.iter().map(|&protocol| protocol.into()).collect();
    Ok(Arc::new(config))
}
