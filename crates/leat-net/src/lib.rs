//! HTTP requests, and the guard on where data may send them.

mod authorities;
mod clients;
mod errors;
pub mod guard;
mod multipart;
pub mod oauth;
mod proxies;
pub mod redirects;
mod reply;

use std::collections::BTreeMap;
use std::time::Duration;

use leat_core::effect::{Failure, HttpBody, HttpRequest, Timeouts};
use leat_core::limits;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Client, Method, Response};
use tokio::time::timeout;
use url::Url;

pub use crate::authorities::CERTIFICATE_VARIABLES;
use crate::clients::{Clients, Options};
pub use crate::errors::transport_failure;
use crate::guard::Guard;
pub use crate::multipart::{Part, multipart};
pub use crate::proxies::{PROXY_VARIABLES, is_loopback};
use crate::redirects::{MAX_REDIRECTS, Redirects};
pub use crate::reply::{Reply, retry_after_ms};

/// A body smaller than this goes into the socket's buffer at once, so sending it takes no time worth allowing for.
const BUFFERED_BYTES: usize = 64 * 1024;

pub struct Net {
    tokens: oauth::Tokens,
    guard: Guard,
    clients: Clients,
    response_bytes: usize,
}

/// A request as it goes out on one hop of a chain of redirects.
struct Hop {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Body>,
    guarded: bool,
}

impl Net {
    /// It connects directly, and trusts the system's authorities.
    pub fn new(allow_hosts: Vec<String>, response_bytes: usize) -> Net {
        Net { tokens: Default::default(), guard: Guard::new(allow_hosts), clients: Default::default(), response_bytes }
    }

    /// Uses the proxies and the certificate authorities that these environment variables name.
    pub fn with_variables(self, variables: &BTreeMap<String, String>) -> Net {
        Net { clients: Clients::new(variables), ..self }
    }

    /// A client for a service that the settings name. It neither retries nor follows redirects.
    pub fn client_for(&self, url: &str) -> Result<Client, Failure> {
        self.clients.get(Url::parse(url).map_or(Ok(Options::default()), |url| self.options(&url))?)
    }

    /// A client for a library that makes its own requests, for the hop to `url` of a request that began at `first`.
    /// It gives a 307 or 308 as an error, which [`redirects::target_of`] reads.
    pub async fn client_for_hop(&self, first: &Url, url: &Url) -> Result<Client, Failure> {
        let options = Options { redirects: Redirects::AsErrors, ..self.options(url)? };
        self.client(url, url.host() != first.host(), options).await
    }

    pub async fn send(&self, request: &HttpRequest) -> Result<Reply, Failure> {
        let exchange = async {
            match &request.oauth {
                Some(client) => Box::pin(self.send_signed_in(request, client)).await,
                None => self.receive(request, self.follow(request).await).await,
            }
        };
        let Some(total) = request.timeouts.total else { return exchange.await };
        timeout(total, exchange).await.unwrap_or_else(|_| {
            let message = format!("{request}: timed out after {} s", total.as_secs_f64());
            Err(Failure::new(leat_core::effect::FailureKind::Transient, message)
                .hint("to wait longer, raise `timeout`"))
        })
    }

    /// As [`Net::send`], but a redirect is the reply. It suits a request whose body holds a secret.
    async fn send_once(&self, request: &HttpRequest) -> Result<Reply, Failure> {
        let response = async { self.exchange(&Hop::first(request)?, request.timeouts).await };
        self.receive(request, response.await).await
    }

    async fn receive(&self, request: &HttpRequest, response: Result<Response, Failure>) -> Result<Reply, Failure> {
        let reply = async {
            let mut response = response?;
            Ok(Reply {
                status: response.status().as_u16(),
                url: response.url().clone(),
                headers: std::mem::take(response.headers_mut()),
                bytes: self.read_body(response, request.timeouts).await?,
            })
        };
        reply
            .await
            .map_err(|failure: Failure| Failure { message: format!("{request}: {}", failure.message), ..failure })
    }

    /// A reply whose body has yet to be read. Redirects are followed here, so that each hop passes the guard and
    /// credentials stay with their origin.
    pub async fn follow(&self, request: &HttpRequest) -> Result<Response, Failure> {
        let mut hop = Hop::first(request)?;
        let first = hop.url.clone();
        for count in 0..=MAX_REDIRECTS {
            let response = self.exchange(&hop, request.timeouts).await;
            // Once a server has answered, nothing that goes wrong later shows that the request did nothing.
            let response =
                response.map_err(|failure| if count == 0 { failure } else { errors::after_redirect(failure) })?;
            let location = response.headers().get(header::LOCATION).map(|it| String::from_utf8_lossy(it.as_bytes()));
            match (response.status().as_u16(), location) {
                (status @ (301..=303 | 307 | 308), Some(location)) => hop.redirect(status, &location)?,
                _ => return Ok(response),
            }
            hop.guarded |= hop.url.host() != first.host();
        }
        Err(redirects::too_many())
    }

    async fn exchange(&self, hop: &Hop, timeouts: Timeouts) -> Result<Response, Failure> {
        let options = Options { connect_seconds: timeouts.connect, ..self.options(&hop.url)? };
        let client = self.client(&hop.url, hop.guarded, options).await?;
        let mut request = reqwest::Request::new(hop.method.clone(), hop.url.clone());
        *request.headers_mut() = hop.headers.clone();
        let bytes = hop.body.as_ref().and_then(Body::as_bytes);
        *request.body_mut() = bytes.map(|bytes| bytes.to_vec().into());
        let large = bytes.is_some_and(|bytes| bytes.len() > BUFFERED_BYTES);
        let seconds = timeouts.read + if large { timeouts.write } else { 0 };
        let sent = timeout(Duration::from_secs(seconds), client.execute(request)).await;
        sent.map_err(|_| errors::silence(seconds))?.map_err(|error| match self.clients.proxies.for_url(&hop.url) {
            Ok(Some(_)) => errors::proxied_failure(&error),
            _ => transport_failure(&error),
        })
    }

    fn options(&self, url: &Url) -> Result<Options, Failure> {
        let proxy = self.clients.proxies.for_url(url)?;
        let tls = proxy.iter().chain([url]).any(|url| url.scheme() == "https");
        Ok(Options { tls, ..Options::default() })
    }

    /// A `guarded` address has come from data.
    async fn client(&self, url: &Url, guarded: bool, options: Options) -> Result<Client, Failure> {
        if !guarded || !self.guard.must_check_name(url)? {
            return self.clients.get(options);
        }
        if self.clients.proxies.for_url(url)?.is_some() {
            guard::check_for_proxy(url).await?;
            return self.clients.get(options);
        }
        self.clients.get(Options { public_only: true, ..options })
    }

    async fn read_body(&self, mut response: Response, timeouts: Timeouts) -> Result<Vec<u8>, Failure> {
        let too_large = || {
            let message = format!("the reply is larger than {} bytes", self.response_bytes);
            Err(Failure::fatal(message).hint(limits::raise("response_bytes")))
        };
        if response.content_length().is_some_and(|length| length > self.response_bytes as u64) {
            return too_large();
        }
        let mut bytes = Vec::new();
        loop {
            let chunk = timeout(Duration::from_secs(timeouts.read), response.chunk()).await;
            match chunk.map_err(|_| errors::silence(timeouts.read))?.map_err(|error| transport_failure(&error))? {
                Some(chunk) if bytes.len() + chunk.len() > self.response_bytes => return too_large(),
                Some(chunk) => bytes.extend_from_slice(&chunk),
                None => return Ok(bytes),
            }
        }
    }
}

impl Hop {
    fn first(request: &HttpRequest) -> Result<Hop, Failure> {
        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            let (Ok(name), Ok(value)) =
                (HeaderName::try_from(&**name), HeaderValue::from_bytes(value.trim().as_bytes()))
            else {
                let message =
                    format!("header `{name}` has a line break or another character that a header cannot hold");
                return Err(Failure::fatal(message).hint("send such text in the query or the body"));
            };
            headers.append(name, value);
        }
        let method = Method::from_bytes(request.method.name().as_bytes()).expect("every method is a token");
        let body = request.body.as_ref().map(encode_body);
        match &body {
            Some((media_type, _)) => drop(headers.entry(header::CONTENT_TYPE).or_insert(media_type.clone())),
            // Some servers refuse these methods without a length.
            None if matches!(method, Method::POST | Method::PUT | Method::PATCH) => {
                headers.insert(header::CONTENT_LENGTH, HeaderValue::from(0));
            }
            None => {}
        }
        let url = web_url(Url::parse(&request.url))?;
        Ok(Hop { method, url, headers, body: body.map(|(_, body)| body), guarded: !request.trusted_host })
    }

    fn redirect(&mut self, status: u16, location: &str) -> Result<(), Failure> {
        let url = web_url(self.url.join(location))?;
        if (status == 303 && self.method != Method::HEAD) || (status < 303 && self.method == Method::POST) {
            self.method = Method::GET;
            self.body = None;
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_LENGTH);
        }
        if !redirects::keeps_credentials(&self.url, &url) {
            // Any header may hold a key, so only those that cannot are kept.
            let harmless = [header::ACCEPT, header::ACCEPT_LANGUAGE, header::CONTENT_TYPE, header::USER_AGENT];
            self.headers =
                harmless.into_iter().filter_map(|name| Some((name.clone(), self.headers.remove(name)?))).collect();
        }
        self.url = url;
        Ok(())
    }
}

fn web_url(parsed: Result<Url, url::ParseError>) -> Result<Url, Failure> {
    let url = parsed.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        Failure::fatal("this is not an HTTP address").hint("it must begin with `http://` or `https://` and a host")
    })
}

fn encode_body(body: &HttpBody) -> (HeaderValue, Body) {
    let (media_type, text) = match body {
        HttpBody::Bytes { media_type, bytes } => {
            let media_type =
                HeaderValue::from_str(media_type).unwrap_or(HeaderValue::from_static("application/octet-stream"));
            return (media_type, bytes.to_vec().into());
        }
        HttpBody::Multipart(_) | HttpBody::File(_) => unreachable!("the runtime reads the files first"),
        HttpBody::Text(text) => ("text/plain; charset=utf-8", text.to_string()),
        HttpBody::Json(json) => ("application/json", json.to_string()),
        HttpBody::Form(pairs) => {
            let pairs = pairs.iter().map(|(name, value)| (&**name, &**value));
            (
                "application/x-www-form-urlencoded",
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish(),
            )
        }
    };
    (HeaderValue::from_static(media_type), text.into())
}
