//! Streamable HTTP. The MCP library makes each request, and this adds credentials and follows redirects.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use leat_core::effect::Failure;
use leat_net::Net;
use leat_net::redirects::{self, MAX_REDIRECTS};
use leat_settings::mcp::{McpServer, Variables, fill, fill_all};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::Sse;
use url::Url;

use super::failures::carried;
use super::oauth::OAuth;

pub type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// It outlives connections, and so does its token.
#[derive(Clone)]
pub struct HttpClient {
    net: Arc<Net>,
    url: Url,
    /// From the settings. Any of them may hold a key.
    headers: Headers,
    oauth: Option<Arc<OAuth>>,
}

/// One sending of a request.
struct Hop {
    client: reqwest::Client,
    uri: Arc<str>,
    token: Option<String>,
    headers: Headers,
}

impl HttpClient {
    pub fn new(url: &str, server: &McpServer, variables: &Variables, net: Arc<Net>) -> Result<HttpClient, Failure> {
        let url = Url::parse(&fill("url", url, variables)?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Failure::fatal("its `url` is not an HTTP address")
                .hint("it must begin with `http://` or `https://` and a host")
        })?;
        let mut headers = Headers::new();
        for (name, value) in fill_all(&server.headers, variables)? {
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
                return Err(Failure::fatal(format!("header `{name}` has a character that a header cannot hold"))
                    .hint("look for a line break in its value, or a space in its name"));
            };
            headers.insert(name, value);
        }
        if server.oauth.is_some() && headers.contains_key(&AUTHORIZATION) {
            return Err(
                Failure::fatal("it has both `oauth` and an `Authorization` header").hint("take one of them out")
            );
        }
        let settings = server.oauth.as_ref().map(|oauth| oauth.filled(variables)).transpose()?;
        let oauth = settings.map(|settings| Arc::new(OAuth::new(settings, &url)));
        Ok(HttpClient { net, url, headers, oauth })
    }

    pub fn transport(&self) -> StreamableHttpClientTransport<HttpClient> {
        let config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str());
        StreamableHttpClientTransport::with_client(self.clone(), config)
    }

    /// A 401 shows that the request did nothing, so it is sent once more with a new token.
    async fn send<T, F>(&self, headers: Headers, request: impl Fn(Hop) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let Some(oauth) = &self.oauth else { return self.follow(&headers, None, &request).await };
        let token = oauth.token(&self.net).await.map_err(carried)?;
        let challenge = match self.follow(&headers, token.as_deref(), &request).await {
            Err(ref error) if let Some(challenge) = challenge_of(error) => challenge.to_owned(),
            other => return other,
        };
        let token = oauth.renew(&self.net, token.as_deref(), &challenge).await.map_err(carried)?;
        self.follow(&headers, Some(&token), &request).await
    }

    async fn follow<T, F>(
        &self,
        headers: &Headers,
        token: Option<&str>,
        request: &impl Fn(Hop) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut url = self.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let client = self.net.client_for_hop(&self.url, &url).await.map_err(carried)?;
            let mut hop = Hop { client, uri: url.as_str().into(), token: None, headers: headers.clone() };
            let has_credentials = redirects::keeps_credentials(&self.url, &url);
            if has_credentials {
                hop.token = token.map(str::to_owned);
                hop.headers.extend(self.headers.clone());
            }
            url = match request(hop).await {
                Err(Error::Client(ref error)) if let Some(target) = redirects::target_of(error) => target.clone(),
                Err(error) if !has_credentials && challenge_of(&error).is_some() => return Err(moved(&url)),
                other => return other.map_err(|error| without_secrets(error, token)),
            };
        }
        Err(carried(redirects::too_many()))
    }
}

/// The `WWW-Authenticate` of a 401, which may be empty. `None` for any other error.
fn challenge_of(error: &Error) -> Option<&str> {
    match error {
        Error::AuthRequired(error) => Some(&error.www_authenticate_header),
        // Without that header, the library gives the status only as text.
        Error::UnexpectedServerResponse(said) if said.starts_with("HTTP 401") => Some(""),
        Error::Client(error) if error.status().is_some_and(|status| status == 401) => Some(""),
        _ => None,
    }
}

fn moved(target: &Url) -> Error {
    let message = format!("it redirects to {}, which refused access", target.origin().ascii_serialization());
    carried(
        Failure::fatal(message)
            .hint("credentials do not follow a redirect to another origin, so make `url` the final address"),
    )
}

/// The address may hold a key, and a server may quote the token that it refuses.
fn without_secrets(error: Error, token: Option<&str>) -> Error {
    match (error, token) {
        (Error::Client(error), _) => Error::Client(error.without_url()),
        (Error::UnexpectedServerResponse(said), Some(token)) => {
            Error::UnexpectedServerResponse(said.replace(token, "***").into())
        }
        (other, _) => other,
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        _uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let post = |hop: Hop| {
            let message = message.clone();
            let session = session.clone();
            async move { hop.client.post_message(hop.uri, message, session, hop.token, hop.headers).await }
        };
        self.send(headers, post).await
    }

    async fn get_stream(
        &self,
        _uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, Error> {
        let get = |hop: Hop| {
            let session = session.clone();
            let last_event = last_event.clone();
            async move { hop.client.get_stream(hop.uri, session, last_event, hop.token, hop.headers).await }
        };
        self.send(headers, get).await
    }

    async fn delete_session(
        &self,
        _uri: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let delete = |hop: Hop| {
            let session = session.clone();
            async move { hop.client.delete_session(hop.uri, session, hop.token, hop.headers).await }
        };
        self.send(headers, delete).await
    }
}
