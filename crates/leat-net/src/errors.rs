//! What a transport error means for a retry, in words that name its cause.

use std::error::Error;
use std::io;

use leat_core::effect::{Failure, FailureKind};
use rustls::CertificateError;

use crate::guard::Refused;

const CHECK_SERVICE: &str = "check the address, and that the service is running";
const CHECK_PROXY: &str = "check the address and password in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, and that the proxy \
    allows this host; to go round the proxy, add the host to NO_PROXY";
const CHECK_AUTHORITY: &str = "if a private authority signed it, put that authority's certificate in SSL_CERT_FILE";

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| match (*error).downcast_ref::<io::Error>() {
        // Its `source` skips the error that it wraps.
        Some(error) => error.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => (*error).source(),
    })
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

pub fn transport_failure(error: &(dyn Error + 'static)) -> Failure {
    // The HTTP library does not export the types of its proxy errors.
    let is_from_proxy = causes(error).any(|cause| {
        let said = cause.to_string();
        said.starts_with("tunnel error") || said.starts_with("SOCKS error")
    });
    if is_from_proxy { proxied_failure(error) } else { failure(error, "could not connect", CHECK_SERVICE) }
}

/// Of a request that is known to have gone to a proxy.
pub fn proxied_failure(error: &(dyn Error + 'static)) -> Failure {
    failure(error, "could not connect through the proxy", CHECK_PROXY)
}

fn failure(error: &(dyn Error + 'static), unconnected: &str, hint: &str) -> Failure {
    if let Some(refused) = causes(error).find_map(|cause| cause.downcast_ref::<Refused>()) {
        return refused.into();
    }
    if causes(error).filter_map(|cause| cause.downcast_ref::<reqwest::Error>()).any(reqwest::Error::is_connect) {
        let hint = match causes(error).find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(
                CertificateError::UnknownIssuer | CertificateError::BadSignature,
            )) => CHECK_AUTHORITY,
            Some(rustls::Error::InvalidCertificate(_)) => "check the address, and the server's certificate",
            _ => hint,
        };
        return Failure::new(FailureKind::Unsent, format!("{unconnected}: {}", root_cause(error))).hint(hint);
    }
    Failure::new(FailureKind::Transient, format!("the reply was lost: {}", root_cause(error)))
}

pub fn silence(seconds: u64) -> Failure {
    Failure::new(FailureKind::Transient, format!("timed out after {seconds} s without a reply"))
        .hint("to wait longer, raise `read` in the step's `timeout`")
}

pub fn after_redirect(failure: Failure) -> Failure {
    let message = format!("after a redirect, {}", failure.message);
    Failure { kind: failure.kind.max(FailureKind::Transient), message, ..failure }
}
