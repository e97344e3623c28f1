//! HTTP requests, and the guard on where data may send them.

mod clients;
mod errors;
pub mod guard;
mod multipart;
mod reply;

use std::time::Duration;

use leat_core::effect::{Failure, HttpBody, HttpRequest, Timeouts};
use leat_core::limits;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Method, Response};
use tokio::time::timeout;
use url::Url;

pub use crate::errors::transport_failure;
use crate::guard::Guard;
pub use crate::multipart::{Part, multipart};
pub use crate::reply::{Reply, retry_after_ms};

const MAX_REDIRECTS: usize = 10;

/// A body smaller than this goes into the socket's buffer at once, so sending it takes no time worth allowing for.
const BUFFERED_BYTES: usize = 64 * 1024;

pub struct Net {
    guard: Guard,
    clients: clients::Clients,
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
    pub fn new(allow_hosts: Vec<String>, response_bytes: usize) -> Net {
        Net { guard: Guard::new(allow_hosts), clients: Default::default(), response_bytes }
    }

    /// A client for a service that the settings name. It neither retries nor follows redirects.
    pub fn client_for(&self, url: &str) -> Result<reqwest::Client, Failure> {
        self.clients.get(!url.starts_with("http://"), false, Timeouts::default().connect)
    }

    pub async fn send(&self, request: &HttpRequest) -> Result<Reply, Failure> {
        let exchange = async {
            let mut response = self.follow(request).await?;
            let (status, url) = (response.status().as_u16(), response.url().clone());
            let headers = std::mem::take(response.headers_mut());
            Ok(Reply { status, url, headers, bytes: self.read_body(response, request.timeouts).await? })
        };
        exchange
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
        Err(Failure::fatal(format!("there were more than {MAX_REDIRECTS} redirects"))
            .hint("the server may be in a loop"))
    }

    async fn exchange(&self, hop: &Hop, timeouts: Timeouts) -> Result<Response, Failure> {
        let guarded = hop.guarded && self.guard.must_check_name(&hop.url)?;
        let client = self.clients.get(hop.url.scheme() == "https", guarded, timeouts.connect)?;
        let mut request = reqwest::Request::new(hop.method.clone(), hop.url.clone());
        *request.headers_mut() = hop.headers.clone();
        let bytes = hop.body.as_ref().and_then(Body::as_bytes);
        *request.body_mut() = bytes.map(|bytes| bytes.to_vec().into());
        let large = bytes.is_some_and(|bytes| bytes.len() > BUFFERED_BYTES);
        let seconds = timeouts.read + if large { timeouts.write } else { 0 };
        let sent = timeout(Duration::from_secs(seconds), client.execute(request)).await;
        sent.map_err(|_| errors::silence(seconds))?.map_err(|error| transport_failure(&error))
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
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_LENGTH);
        }
        let secured = (self.url.scheme(), url.scheme(), self.url.port(), url.port()) == ("http", "https", None, None);
        if url.origin() != self.url.origin() && !(secured && url.host() == self.url.host()) {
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
