//! Access tokens by OAuth's client credentials grant (RFC 6749, section 4.4).

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
pub use leat_core::effect::ClientCredentials;
use leat_core::effect::{Failure, FailureKind, HttpBody, HttpRequest, Method};
use leat_core::lock;
use leat_core::{Value, print};
use tokio::sync::Mutex;

use crate::{Net, Reply, retry_after_ms};

/// A token is renewed this long before it expires, or at half its life if that is later.
const MARGIN: Duration = Duration::from_secs(30);

/// Keeps one token. Callers that need a new one at the same time share one request.
pub struct TokenSource {
    credentials: ClientCredentials,
    current: Mutex<Option<Token>>,
}

struct Token {
    value: Arc<str>,
    renew_at: Option<Instant>,
}

/// Where a request carries the client's id and secret.
#[derive(Clone, Copy)]
enum Placement {
    Header,
    Body,
}

impl TokenSource {
    pub fn new(credentials: ClientCredentials) -> TokenSource {
        TokenSource { credentials, current: Mutex::default() }
    }

    /// The kept token, or a new one if that is about to expire.
    pub async fn token(&self, net: &Net) -> Result<Arc<str>, Failure> {
        let mut current = self.current.lock().await;
        if let Some(token) = current.as_ref().filter(|token| token.renew_at.is_none_or(|at| Instant::now() < at)) {
            return Ok(token.value.clone());
        }
        let token = Grant(&self.credentials).fetch(net).await.map_err(|failure| Failure {
            // The call that needed the token has not been made.
            kind: if failure.kind == FailureKind::Transient { FailureKind::Unsent } else { failure.kind },
            message: format!("cannot get an OAuth token: {}", failure.message),
            ..failure
        })?;
        Ok(current.insert(token).value.clone())
    }

    /// Forgets a token that a server has refused, unless it has been replaced already.
    pub async fn discard(&self, refused: &str) {
        self.current.lock().await.take_if(|token| &*token.value == refused);
    }
}

/// How many clients' tokens are kept. A flow may fill in a client or a scope for each of its users.
const MOST_CLIENTS: usize = 10_000;

const MASK: &str = "[secret:oauth_token]";

/// The tokens of the clients that flows sign in as.
#[derive(Default)]
pub(crate) struct Tokens(std::sync::Mutex<HashMap<ClientCredentials, Arc<TokenSource>>>);

impl Tokens {
    fn source(&self, credentials: &ClientCredentials) -> Arc<TokenSource> {
        let mut sources = lock(&self.0);
        if sources.len() >= MOST_CLIENTS {
            sources.clear();
        }
        sources.entry(credentials.clone()).or_insert_with(|| Arc::new(TokenSource::new(credentials.clone()))).clone()
    }
}

impl Net {
    /// A token that is refused is renewed once. No token is left in the reply, so none reaches a run or the store.
    pub(crate) async fn send_signed_in(
        &self,
        request: &HttpRequest,
        client: &ClientCredentials,
    ) -> Result<Reply, Failure> {
        let source = self.tokens.source(client);
        let mut may_renew = true;
        loop {
            let token = source.token(self).await?;
            let mut signed = request.clone();
            signed.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
            signed.headers.push(("Authorization".into(), format!("Bearer {token}").into()));
            let reply = self.receive(&signed, self.follow(&signed).await).await?;
            if reply.status != 401 || !std::mem::take(&mut may_renew) {
                return Ok(without_token(reply, &token));
            }
            source.discard(&token).await;
        }
    }
}

fn without_token(mut reply: Reply, token: &str) -> Reply {
    // A very short one, as a mock gives, would match ordinary text.
    if token.len() < 4 {
        return reply;
    }
    let masked = |text: &str| text.replace(token, MASK).replace(&token.replace('/', "\\/"), MASK);
    if let Ok(text) = str::from_utf8(&reply.bytes) {
        reply.bytes = masked(text).into_bytes();
    }
    for value in reply.headers.values_mut() {
        if let Some(clean) = value.to_str().ok().and_then(|text| masked(text).parse().ok()) {
            *value = clean;
        }
    }
    reply
}

struct Grant<'a>(&'a ClientCredentials);

impl Grant<'_> {
    async fn fetch(&self, net: &Net) -> Result<Token, Failure> {
        let asked_at = Instant::now();
        // The standard has every server take the header, but some take only the body.
        let mut request = self.request(Placement::Header);
        let mut reply = net.send_once(&request).await?;
        if may_want_body(&reply) {
            request = self.request(Placement::Body);
            reply = net.send_once(&request).await?;
        }
        if !(200..300).contains(&reply.status) {
            return Err(self.refusal(&request, &reply));
        }
        let body = json(&reply);
        let value =
            body.get("access_token").and_then(Value::as_str).filter(|token| !token.is_empty()).ok_or_else(|| {
                Failure::fatal(format!("{request} gave no `access_token`"))
                    .hint("check that `token_url` is the token endpoint")
            })?;
        // Some servers give the number as a string.
        let seconds = body.get("expires_in").and_then(|seconds| print::text(seconds).parse().ok());
        let life = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let renew_at = life.and_then(|life| asked_at.checked_add(life - MARGIN.min(life / 2)));
        Ok(Token { value: value.into(), renew_at })
    }

    fn request(&self, placement: Placement) -> HttpRequest {
        let mut headers = vec![("accept".into(), "application/json".into())];
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(self.0.scope.as_deref().map(|scope| ("scope", scope)));
        form.extend(self.0.resource.as_deref().map(|resource| ("resource", resource)));
        match placement {
            Placement::Header => headers.push(("authorization".into(), format!("Basic {}", self.basic()).into())),
            Placement::Body => {
                form.extend([("client_id", &*self.0.client_id), ("client_secret", &*self.0.client_secret)])
            }
        }
        HttpRequest {
            method: Method::Post,
            url: self.0.token_url.clone(),
            headers,
            body: Some(HttpBody::Form(form.into_iter().map(|(name, value)| (name.into(), value.into())).collect())),
            trusted_host: self.0.trusted_host,
            ..HttpRequest::default()
        }
    }

    fn basic(&self) -> String {
        let encoded = |text| String::from_iter(print::url_encoded(text));
        BASE64_STANDARD.encode(format!("{}:{}", encoded(&self.0.client_id), encoded(&self.0.client_secret)))
    }

    fn refusal(&self, request: &HttpRequest, reply: &Reply) -> Failure {
        let body = json(reply);
        let mut message = format!("{request} answered {}", reply.status);
        for said in ["error", "error_description"].into_iter().filter_map(|key| body.get(key)?.as_str()) {
            let said = said.replace(&self.basic(), "***").replace(&self.0.client_secret, "***");
            message = format!("{message}: {}", print::excerpt(&said, 300));
        }
        let hint = match (reply.status, body.get("error").and_then(Value::as_str)) {
            (_, Some("invalid_scope")) => "check `scope`",
            (_, Some("invalid_target")) => "check `resource`",
            (_, Some("unauthorized_client" | "unsupported_grant_type")) => {
                "allow this client the client credentials grant"
            }
            (400 | 401 | 403, _) => "check `client_id` and `client_secret`",
            (429 | 500.., _) => "try again later",
            _ => "check that `token_url` is exactly the token endpoint; redirects are not followed",
        };
        let failure = Failure::new(FailureKind::of_status(reply.status), message).hint(hint);
        Failure { retry_after_ms: retry_after_ms(&reply.headers), ..failure }
    }
}

fn may_want_body(reply: &Reply) -> bool {
    let body = json(reply);
    let is_about_grant = matches!(
        body.get("error").and_then(Value::as_str),
        Some("invalid_scope" | "invalid_target" | "unsupported_grant_type")
    );
    matches!(reply.status, 400 | 401) && !is_about_grant
}

fn json(reply: &Reply) -> Value {
    Value::from_json(&reply.text()).unwrap_or_default()
}
