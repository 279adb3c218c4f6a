//! PEM keys and certificates, as users paste them into configs.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::sign::CertifiedKey;

use crate::model::Problem;

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, and builds without CMake")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Every certificate in `pem`, which came from the field or flag `name`.
pub fn certificates(name: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| {
        Problem::bad_data(format!(
            "`{name}` holds no certificate; give PEM text from BEGIN CERTIFICATE to END"
        ))
    })
}

pub fn add_roots(roots: &mut RootCertStore, name: &str, pem: &str) -> Result<(), Problem> {
    certificates(name, pem)?.into_iter().try_for_each(|certificate| {
        let unusable =
            |error| Problem::bad_data(format!("`{name}` cannot be used as a root: {error}"));
        roots.add(certificate).map_err(unusable)
    })
}

/// A chain with its key. No error repeats any part of the key.
pub fn identity(
    cert: &str,
    key: &str,
    passphrase: Option<&str>,
) -> Result<Arc<CertifiedKey>, Problem> {
    let signer = provider().key_provider.load_private_key(private_key(key, passphrase)?).map_err(|_| {
        Problem::bad_data("`key` is not usable; give an RSA key of 2048 bits or more, or a P-256, P-384 or Ed25519 key")
    })?;
    let identity = CertifiedKey::new(certificates("cert", cert)?, signer);
    // Any other error means a certificate that rustls cannot parse but can still send, such as X.509 v1.
    if identity.keys_match() == Err(rustls::InconsistentKeys::KeyMismatch.into()) {
        return Err(Problem::bad_data(
            "`key` does not belong to `cert`; give the key it was issued for",
        ));
    }
    Ok(Arc::new(identity))
}

fn private_key(pem: &str, passphrase: Option<&str>) -> Result<PrivateKeyDer<'static>, Problem> {
    if !pem.contains("ENCRYPTED") {
        return PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| {
            Problem::bad_data(
                "`key` holds no private key; give PEM text from BEGIN PRIVATE KEY to END",
            )
        });
    }
    let decrypt = || {
        let (_, document) = pkcs8::SecretDocument::from_pem(pem.trim()).ok()?;
        let encrypted = pkcs8::EncryptedPrivateKeyInfoRef::try_from(document.as_bytes()).ok()?;
        let plain = encrypted.decrypt(passphrase?).ok()?;
        Some(PrivatePkcs8KeyDer::from(plain.as_bytes().to_vec()).into())
    };
    decrypt().ok_or_else(|| {
        Problem::bad_data("`key` is encrypted; give its `passphrase` (PKCS #8), or decrypt it with `openssl pkey`")
    })
}
