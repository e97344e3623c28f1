//! libpq's `sslrootcert`, `verify-ca` and `verify-full`, which the PostgreSQL library does not know.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use postgres::config::Host;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Database;
use crate::{Error, Result};

/// Who may sign the server's certificate.
#[derive(Clone)]
pub enum Trust {
    /// The name is always checked, since anyone can get a certificate from a public authority.
    System { cert_file: Option<PathBuf> },
    /// Only the authorities in `sslrootcert`.
    File { path: PathBuf, checks_name: bool },
}

/// The URL as the library takes it, and the trust that it asked for.
pub fn split(database: &Database) -> (String, Trust) {
    let url = &*database.url;
    // libpq's other form is `host=db user=ann`.
    let is_url = url.contains("://");
    let separator = if is_url { "&" } else { " " };
    let host_start = url.find('@').unwrap_or(0);
    let query_start = url[host_start..].find('?').map_or(url.len(), |at| host_start + at + 1);
    let (head, query) = url.split_at(if is_url { query_start } else { 0 });

    let mut root_cert = None;
    let mut checks_name = false;
    let mut kept = Vec::new();
    for parameter in query.split(separator) {
        match parameter.split_once('=') {
            Some(("sslrootcert", value)) => root_cert = Some(percent_decode_str(value).decode_utf8_lossy()),
            Some(("sslmode", mode @ ("verify-ca" | "verify-full"))) => {
                checks_name = mode == "verify-full";
                kept.push("sslmode=require");
            }
            _ => kept.push(parameter),
        }
    }
    if root_cert.as_deref() == Some("system") {
        kept.push("sslmode=require");
    }
    let trust = match root_cert.as_deref() {
        None | Some("" | "system") => Trust::System { cert_file: database.cert_file.clone() },
        Some(path) => Trust::File { path: database.folder.join(path), checks_name },
    };
    (format!("{head}{}", kept.join(separator)), trust)
}

/// Whether the way to it may leave this machine's own network. A name with no dot is one such as a container's.
pub fn may_be_far(host: &Host) -> bool {
    let Host::Tcp(name) = host else { return false };
    match name.parse() {
        Ok(IpAddr::V4(address)) => !(address.is_loopback() || address.is_private()),
        Ok(IpAddr::V6(address)) => !(address.is_loopback() || address.is_unique_local()),
        Err(_) => name.contains('.'),
    }
}

impl Trust {
    /// Files are read for each connection, so that a new certificate needs no restart.
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        let untrusted = |error: rustls::Error| Error::Untrusted(error.to_string());
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let verifier: Arc<dyn ServerCertVerifier> = match self {
            Trust::System { cert_file } => {
                // The server may offer no TLS, so a bad file is no fault yet.
                let extra = cert_file.iter().flat_map(|path| read_certificates(path).unwrap_or_default());
                let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(extra, provider.clone());
                Arc::new(verifier.map_err(untrusted)?)
            }
            Trust::File { path, checks_name } => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(read_certificates(path)?);
                let algorithms = provider.signature_verification_algorithms;
                Arc::new(PrivateAuthority { roots, checks_name: *checks_name, algorithms })
            }
        };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(untrusted)?.dangerous().with_custom_certificate_verifier(verifier);
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

/// The certificates in a PEM file that can serve as authorities.
fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let bytes =
        std::fs::read(path).map_err(|error| Error::Untrusted(format!("cannot read {}: {error}", path.display())))?;
    let is_usable = |certificate: &CertificateDer<'_>| RootCertStore::empty().add(certificate.clone()).is_ok();
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(&bytes).flatten().filter(is_usable).collect();
    if certificates.is_empty() {
        return Err(Error::Untrusted(format!("{} holds no certificate", path.display())));
    }
    Ok(certificates)
}

/// Makes rustls's usual checks, except that checking the host's name is optional.
#[derive(Debug)]
struct PrivateAuthority {
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for PrivateAuthority {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        let certificate = ParsedCertificate::try_from(end_entity)?;
        verify_server_cert_signed_by_trust_anchor(&certificate, &self.roots, intermediates, now, self.algorithms.all)?;
        if self.checks_name {
            verify_server_name(&certificate, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_host_may_go_without_tls() {
        let is_far = |name: &str| may_be_far(&Host::Tcp(name.into()));
        assert!(["db.example.com", "203.0.113.9", "2001:db8::1"].into_iter().all(is_far));
        assert!(!["localhost", "db", "127.0.0.1", "10.1.2.3", "::1"].into_iter().any(is_far));
    }
}
