//! What the signing library may use: the project's variables and network, files, programs, and leat's cryptography.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use aws_lc_rs::{digest, hmac, rand};
use bytes::Bytes;
use leat_net::Net;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

use super::{Variables, variable};

const GOOGLE_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const TIMEOUT: Duration = Duration::from_secs(30);

/// `google_token_url` is the one that a file of credentials names, which the library would pass over.
pub fn new(variables: &Variables, net: &Arc<Net>, google_token_url: Option<String>) -> Context {
    let home_dir = variable(variables, &["HOME"]).map(Into::into);
    let sts_url = variable(variables, &["AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"]).map(Into::into);
    let set = variables.iter().filter(|(_, value)| !value.is_empty());
    Context::new()
        .with_env(StaticEnv { home_dir, envs: set.map(|(name, value)| (name.clone(), value.clone())).collect() })
        .with_http_send(Http { net: net.clone(), google_token_url, sts_url })
        .with_file_read(System)
        .with_command_execute(System)
        .with_crypto(System)
}

struct Http {
    net: Arc<Net>,
    google_token_url: Option<String>,
    /// The library goes by it for a web identity, but not for a profile's role.
    sts_url: Option<String>,
}

impl Http {
    fn url_for(&self, uri: &http::Uri) -> String {
        let is_sts = uri.host().is_some_and(|host| host.starts_with("sts.") && host.ends_with(".amazonaws.com"));
        match (&self.google_token_url, &self.sts_url, uri.path_and_query()) {
            (Some(url), ..) if uri == GOOGLE_TOKEN_URL => url.clone(),
            (_, Some(url), Some(path)) if is_sts => format!("{}{path}", url.trim_end_matches('/')),
            _ => uri.to_string(),
        }
    }
}

impl std::fmt::Debug for Http {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Http")
    }
}

impl HttpSend for Http {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let (head, body) = request.into_parts();
        let url = self.url_for(&head.uri);
        let client = self.net.client_for(&url).map_err(|failure| Error::config_invalid(failure.message))?;
        let lost = |error: reqwest::Error| {
            let cause = leat_net::transport_failure(&error).message;
            Error::unexpected(format!("{}: {cause}", head.uri.host().unwrap_or_default())).set_retryable(true)
        };
        let request = client.request(head.method.clone(), &url).headers(head.headers.clone()).body(body);
        let response = request.timeout(TIMEOUT).send().await.map_err(lost)?;
        let mut reply = http::Response::new(Bytes::new());
        *reply.status_mut() = response.status();
        *reply.headers_mut() = response.headers().clone();
        *reply.body_mut() = response.bytes().await.map_err(lost)?;
        Ok(reply)
    }
}

#[derive(Debug)]
struct System;

impl FileRead for System {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        tokio::fs::read(path).await.map_err(|error| Error::unexpected(format!("cannot read {path}")).with_source(error))
    }
}

/// For the `credential_process` of an AWS profile.
impl CommandExecute for System {
    async fn command_execute<'a>(&'a self, program: &'a str, args: &'a [&'a str]) -> Result<CommandOutput> {
        let output = tokio::process::Command::new(program).args(args).kill_on_drop(true).output().await;
        let output = output.map_err(|error| Error::command_unavailable(format!("cannot run {program}: {error}")))?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

impl CryptoProvider for System {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, private_key_pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let damaged = || Error::credential_invalid("the private key is damaged");
        let der = PrivatePkcs8KeyDer::from_pem_slice(private_key_pem).map_err(|_| damaged())?;
        let key = RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).map_err(|_| damaged())?;
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &rand::SystemRandom::new(), message, &mut signature).map_err(|_| damaged())?;
        Ok(signature)
    }
}

fn sized<const N: usize>(bytes: impl AsRef<[u8]>) -> Result<[u8; N]> {
    bytes.as_ref().try_into().map_err(|_| Error::unexpected("a digest has the wrong size"))
}
