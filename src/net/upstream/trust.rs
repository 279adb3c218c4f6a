//! Which upstream certificates are believed.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{
    WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name,
};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio::sync::OnceCell;

use super::{Outside, TlsTerms, UpstreamError};
use crate::codec::tls::{certificates, provider};
use crate::net::tls::DefaultIdentity;

pub(super) struct Trust {
    own: Arc<DefaultIdentity>,
    system_roots: OnceCell<Arc<RootCertStore>>,
    /// For endpoints with no terms of their own. Sharing it lets them resume sessions.
    usual: OnceCell<Arc<ClientConfig>>,
}

impl Trust {
    pub fn new(own: Arc<DefaultIdentity>) -> Self {
        Self { own, system_roots: OnceCell::new(), usual: OnceCell::new() }
    }
}

impl Outside {
    pub(super) async fn tls_config(
        &self,
        terms: &TlsTerms,
    ) -> Result<Arc<ClientConfig>, UpstreamError> {
        if let TlsTerms { identity: None, roots: None, skips_verification: false } = terms {
            return self.trust.usual.get_or_try_init(|| self.build_config(terms)).await.cloned();
        }
        self.build_config(terms).await
    }

    async fn build_config(&self, terms: &TlsTerms) -> Result<Arc<ClientConfig>, UpstreamError> {
        let is_checking = !terms.skips_verification && !self.settings.upstream_tls_skip_verify;
        let roots = if is_checking { Some(self.system_roots().await) } else { None };
        let pems = self.settings.upstream_ca.iter().chain(&terms.roots).map(|pem| &pem[..]);
        let builder = verifying(roots, pems, self.trust.own.clone())?;
        Ok(Arc::new(match terms.identity.clone() {
            Some(identity) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        }))
    }

    async fn system_roots(&self) -> Arc<RootCertStore> {
        let load = || async {
            Arc::new(
                self.workers
                    .clone()
                    .run(read_system_roots)
                    .await
                    .unwrap_or_else(RootCertStore::empty),
            )
        };
        self.trust.system_roots.get_or_init(load).await.clone()
    }
}

fn read_system_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

/// For commands and config URLs. It reads the system's roots from disk.
pub fn blocking_tls_config(
    extra_roots: Option<&str>,
    skips_verification: bool,
) -> Result<ClientConfig, UpstreamError> {
    let roots = (!skips_verification).then(|| Arc::new(read_system_roots()));
    Ok(verifying(roots, extra_roots.into_iter(), Arc::default())?.with_no_client_auth())
}

/// Without the system's `roots`, any certificate is believed.
fn verifying<'p>(
    roots: Option<Arc<RootCertStore>>,
    pems: impl Iterator<Item = &'p str>,
    own: Arc<DefaultIdentity>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, UpstreamError> {
    let is_checking = roots.is_some();
    let mut roots = roots.unwrap_or_else(|| Arc::new(RootCertStore::empty()));
    let mut listed = Vec::new();
    for pem in pems {
        listed.extend(certificates("ca", pem).map_err(|it| UpstreamError::Tls(it.message))?);
    }
    if !listed.is_empty() {
        Arc::make_mut(&mut roots).add_parsable_certificates(listed.iter().cloned());
    }
    let provider = provider();
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { is_checking, roots, listed, own, algorithms };
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| UpstreamError::Tls(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier)))
}

pub fn explain(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(_) => format!(
            "{error}; trust its certificate or issuer with --upstream-ca-file, or pass --upstream-tls-skip-verify"
        ),
        _ => error.to_string(),
    }
}

struct Verifier {
    is_checking: bool,
    roots: Arc<RootCertStore>,
    /// What the operator or a script named. A server may present one of these itself, as with a
    /// self-signed certificate, which a chain check refuses if it is marked as an authority.
    listed: Vec<CertificateDer<'static>>,
    own: Arc<DefaultIdentity>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Verifier").finish_non_exhaustive()
    }
}

impl Verifier {
    fn knows(&self, certificate: &CertificateDer<'_>) -> bool {
        let own = self.own.peek().and_then(|own| certificates("cert", &own.cert).ok());
        self.listed.iter().chain(own.iter().flatten().take(1)).any(|known| known == certificate)
    }
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.is_checking && !self.knows(certificate) {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                issuers,
                now,
                self.algorithms.all,
            )?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    // Unchecked, a signature proves nothing, and testing it would refuse X.509 v1 certificates.
    fn verify_tls12_signature(
        &self,
        text: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        match self.is_checking {
            true => crypto::verify_tls12_signature(text, by, signed, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        text: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        match self.is_checking {
            true => crypto::verify_tls13_signature(text, by, signed, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
