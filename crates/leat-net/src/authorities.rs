//! The certificate authorities that `SSL_CERT_FILE` and `SSL_CERT_DIR` name in place of the system's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use leat_core::effect::Failure;
use reqwest::Certificate;
use rustls::RootCertStore;
use rustls_native_certs::load_certs_from_paths;

pub use leat_settings::CERTIFICATE_VARIABLES;

#[derive(Default)]
pub struct Authorities {
    file: Option<PathBuf>,
    folders: Vec<PathBuf>,
}

impl Authorities {
    pub fn new(variables: &BTreeMap<String, String>) -> Authorities {
        let get = |name: &str| variables.get(name).filter(|value| !value.is_empty());
        Authorities {
            file: get("SSL_CERT_FILE").map(PathBuf::from),
            folders: get("SSL_CERT_DIR").into_iter().flat_map(std::env::split_paths).collect(),
        }
    }

    /// `None` if the system's are to be used.
    pub fn load(&self) -> Result<Option<Vec<Certificate>>, Failure> {
        let Some(first) = self.file.as_ref().or(self.folders.first()) else { return Ok(None) };
        let from_file = load_certs_from_paths(self.file.as_deref(), None);
        let from_folders = self.folders.iter().flat_map(|folder| load_certs_from_paths(None, Some(folder)).certs);
        // One certificate that the TLS library cannot read must not spoil a whole bundle.
        let usable = from_file
            .certs
            .into_iter()
            .chain(from_folders)
            .filter(|der| RootCertStore::empty().add(der.clone()).is_ok());
        let certificates: Vec<_> = usable.filter_map(|der| Certificate::from_der(&der).ok()).collect();
        if certificates.is_empty() {
            let name = if self.file.is_some() { "SSL_CERT_FILE" } else { "SSL_CERT_DIR" };
            let fault = from_file.errors.first().map_or(format!("{} has none", first.display()), ToString::to_string);
            return Err(Failure::fatal(format!("{name} gives no certificates: {fault}"))
                .hint("it must name the authorities' certificates, in PEM form; unset it to use the system's"));
        }
        Ok(Some(certificates))
    }
}
