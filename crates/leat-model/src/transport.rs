//! One request to a provider, with its credentials, and the bytes of its reply.

use std::time::Duration;

use bytes::Bytes;
use leat_core::effect::{Failure, FailureKind};
use leat_core::limits;
use reqwest::Response;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};

use crate::errors::{self, Error, ProviderError};
use crate::protocols::Protocol;
use crate::routes::{Auth, Target};
use crate::{Json, Models};

/// How much of an error's body is read. Its message comes long before that.
const ERROR_BYTES: usize = 1 << 20;

impl Models {
    /// Gives a reply whose status is a success, and whose body has yet to be read.
    pub(crate) async fn post(
        &self,
        target: &Target,
        protocol: Protocol,
        url: &str,
        body: Json,
    ) -> Result<Response, Error> {
        let client = self.net.client_for(url)?;
        let request = client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string()).build();
        drop(body);
        let mut request = request.map_err(|_| {
            Failure::fatal("the provider's base URL is not an HTTP address")
                .hint("it must begin with `http://` or `https://` and a host")
        })?;
        for (name, value) in protocol.headers() {
            request.headers_mut().insert(*name, HeaderValue::from_static(value));
        }
        match &target.auth {
            Auth::Key { variable, key } => {
                let (name, value) = match target.quirks.key_header.or(protocol.key_header()) {
                    Some(name) => (HeaderName::from_static(name), key.clone()),
                    None => (AUTHORIZATION, format!("Bearer {key}")),
                };
                let value = HeaderValue::try_from(value).map_err(|_| {
                    Failure::fatal(format!("the key in {variable} has a character that no key has"))
                        .hint("copy it again")
                })?;
                request.headers_mut().insert(name, value);
            }
            Auth::Cloud(cloud) => Box::pin(self.clouds.sign(*cloud, &mut request)).await?,
            Auth::None(_) | Auth::Missing(_) => {}
        }
        let mut response = self.patiently(client.execute(request)).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let most = self.limits.response_bytes.min(ERROR_BYTES);
        // The status says enough where the body is lost.
        let body = self.read_up_to(&mut response, most).await.unwrap_or_default();
        Err(ProviderError::of_response(response.status().as_u16(), response.headers(), &String::from_utf8_lossy(&body)))
    }

    pub(crate) async fn read_whole(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        let limit = self.limits.response_bytes;
        let body = self.read_up_to(&mut response, limit.saturating_add(1)).await?;
        if body.len() > limit { Err(errors::too_large(limit)) } else { Ok(body) }
    }

    async fn read_up_to(&self, response: &mut Response, most: usize) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while body.len() < most
            && let Some(chunk) = self.next_chunk(response).await?
        {
            body.extend_from_slice(&chunk[..chunk.len().min(most - body.len())]);
        }
        Ok(body)
    }

    pub(crate) async fn next_chunk(&self, response: &mut Response) -> Result<Option<Bytes>, Failure> {
        self.patiently(response.chunk()).await
    }

    async fn patiently<T>(&self, work: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
        let seconds = self.limits.model_timeout_seconds;
        let failure = match tokio::time::timeout(Duration::from_secs(seconds), work).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) => leat_net::transport_failure(&error),
            Err(_) => Failure::new(FailureKind::Transient, format!("timed out after {seconds} s of silence"))
                .hint(limits::raise("model_timeout_seconds")),
        };
        Err(errors::outage(failure))
    }
}
