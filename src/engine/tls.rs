//! What an `https` imposter says about TLS.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::CertifiedKey;
use serde_json::Value;

use crate::codec::tls;
use crate::model::json::{one_or_many, truthy};
use crate::model::{Problem, Settings};

#[derive(Debug, Default)]
pub struct TlsRules {
    /// The node's default identity is used if this is absent.
    pub identity: Option<Arc<CertifiedKey>>,
    pub client_verifier: Option<Arc<dyn ClientCertVerifier>>,
}

impl TlsRules {
    /// The imposter's fields that its listener depends on.
    pub const FIELDS: [&str; 6] =
        ["cert", "key", "passphrase", "mutualAuth", "rejectUnauthorized", "ca"];

    pub fn compile(fields: &Value, settings: &Settings) -> Result<Self, Problem> {
        let text = |key: &str| truthy(fields, key).map(|value| value.as_str().unwrap_or_default());
        let identity = match (text("cert"), text("key")) {
            (Some(cert), Some(key)) => Some(tls::identity(cert, key, text("passphrase"))?),
            (None, None) if settings.self_signed_tls || settings.default_tls.is_some() => None,
            (None, None) => {
                return Err(Problem::bad_data(
                    "--no-self-signed-tls is set; give the imposter `cert` and `key`",
                ));
            }
            _ => return Err(Problem::bad_data("give `cert` and `key` together, or neither")),
        };
        let verifies = truthy(fields, "mutualAuth").is_some()
            && truthy(fields, "rejectUnauthorized").is_some();
        let client_verifier = verifies.then(|| client_verifier(&fields["ca"])).transpose()?;
        Ok(Self { identity, client_verifier })
    }
}

fn client_verifier(authorities: &Value) -> Result<Arc<dyn ClientCertVerifier>, Problem> {
    let mut roots = RootCertStore::empty();
    for pem in one_or_many(authorities) {
        tls::add_roots(&mut roots, "ca", pem.as_str().unwrap_or_default())?;
    }
    WebPkiClientVerifier::builder_with_provider(roots.into(), tls::provider())
        .build()
        .map_err(|error| Problem::bad_data(format!("`ca` cannot verify clients: {error}")))
}
