//! Finds an MCP server's token endpoint: the server's metadata (RFC 9728) names an authorization server, whose own
//! metadata (RFC 8414, or OpenID Connect's) names the endpoint.

use leat_core::effect::{Failure, FailureKind, HttpRequest};
use leat_net::Net;
use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

const SET_TOKEN_URL: &str = "if you know the token endpoint, set `token_url` under its `oauth` in leat.toml";

pub struct Discovery<'a> {
    pub net: &'a Net,
    pub server: &'a Url,
    /// From the settings.
    pub issuer: Option<&'a str>,
}

pub struct TokenEndpoint {
    pub url: String,
    pub trusted_host: bool,
    pub scope: Option<String>,
    pub resource: String,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct IssuerMetadata {
    issuer: String,
    token_endpoint: String,
}

impl Discovery<'_> {
    /// `challenge` is the `WWW-Authenticate` of the server's 401.
    pub async fn token_endpoint(&self, challenge: &str) -> Result<TokenEndpoint, Failure> {
        let resource = self.resource_metadata(challenge).await?;
        let named = resource.authorization_servers.iter().flatten().next().map(String::as_str);
        // A server from before the metadata is its own authorization server.
        let origin = self.server.origin().ascii_serialization();
        let issuer = self.issuer_metadata(self.issuer.or(named).unwrap_or(&origin)).await?;
        let url = secure_url(&issuer.token_endpoint)?;
        // A server that could choose where the secret goes could send it to anyone.
        if self.issuer.is_none() && !self.is_in_settings(&url) {
            let message = format!("it asks for the client's secret to be sent to {url}, which is on another host");
            let hint = format!("if that is right, set `issuer = \"{}\"` in its `oauth` table", issuer.issuer);
            return Err(Failure::fatal(message).hint(hint));
        }
        Ok(TokenEndpoint {
            trusted_host: self.is_in_settings(&url),
            url: url.into(),
            scope: parameter(challenge, "scope").or(resource.scopes_supported.map(|scopes| scopes.join(" "))),
            resource: resource.resource,
        })
    }

    async fn resource_metadata(&self, challenge: &str) -> Result<ResourceMetadata, Failure> {
        const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
        let named = parameter(challenge, "resource_metadata").and_then(|url| self.server.join(&url).ok());
        let usual = [format!("{WELL_KNOWN}{}", path_of(self.server)), WELL_KNOWN.into()];
        let places = named.into_iter().chain(usual.map(|path| with_path(self.server, &path)));
        let Some(metadata) = self.first_found::<ResourceMetadata>(places.collect()).await? else {
            let resource = self.server.as_str().trim_end_matches('/').to_owned();
            return Ok(ResourceMetadata { resource, authorization_servers: None, scopes_supported: None });
        };
        // Otherwise a server could have leat fetch a token for another service, and be handed it.
        if !Url::parse(&metadata.resource).is_ok_and(|resource| covers(&resource, self.server)) {
            let message = format!("its OAuth metadata is for another resource, {}", metadata.resource);
            return Err(Failure::fatal(message)
                .hint("make `url` that address, or set `token_url` and `resource` under its `oauth`"));
        }
        Ok(metadata)
    }

    async fn issuer_metadata(&self, issuer: &str) -> Result<IssuerMetadata, Failure> {
        let url = secure_url(issuer)?;
        let path = path_of(&url);
        let paths = [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        let fault = match self.first_found::<IssuerMetadata>(paths.map(|path| with_path(&url, &path)).into()).await? {
            Some(metadata) if metadata.issuer.trim_end_matches('/') == issuer.trim_end_matches('/') => {
                return Ok(metadata);
            }
            Some(metadata) => format!("the OAuth metadata of {issuer} is for another issuer, {}", metadata.issuer),
            None => format!("it asks for a token, but {issuer} has no OAuth metadata"),
        };
        Err(Failure::fatal(fault).hint(SET_TOKEN_URL))
    }

    async fn first_found<T: DeserializeOwned>(&self, mut places: Vec<Url>) -> Result<Option<T>, Failure> {
        // The call that needs the token has done nothing yet, so it may be tried again.
        let failed = |failure: Failure| Failure {
            kind: if failure.kind == FailureKind::Transient { FailureKind::Unsent } else { failure.kind },
            message: format!("cannot read its OAuth metadata: {}", failure.message),
            ..failure
        };
        places.dedup();
        for url in places {
            let request =
                HttpRequest { trusted_host: self.is_in_settings(&url), url: url.into(), ..HttpRequest::default() };
            let reply = self.net.send(&request).await.map_err(failed)?;
            match (reply.status, serde_json::from_slice(&reply.bytes)) {
                (200, Ok(metadata)) => return Ok(Some(metadata)),
                (status @ (429 | 500..), _) => {
                    let failure = Failure::new(FailureKind::of_status(status), format!("{request} answered {status}"));
                    return Err(failed(failure.hint(SET_TOKEN_URL)));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Any other host has come from a reply, and must pass the guard.
    fn is_in_settings(&self, url: &Url) -> bool {
        let issuer = self.issuer.and_then(|issuer| Url::parse(issuer).ok());
        issuer.iter().chain([self.server]).any(|named| named.host() == url.host())
    }
}

/// The secret goes where these addresses lead, so they must not be open to tampering.
fn secure_url(text: &str) -> Result<Url, Failure> {
    let is_secure = |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && leat_net::is_loopback(url));
    Url::parse(text).ok().filter(is_secure).ok_or_else(|| {
        Failure::fatal(format!("the authorization server's address, {text}, does not begin with `https://`"))
            .hint(SET_TOKEN_URL)
    })
}

fn parameter(challenge: &str, name: &str) -> Option<String> {
    let pattern = Regex::new(&format!(r#"(?i)(?:^|[ ,]){name} *= *(?:"([^"]*)"|([^ ,]+))"#)).ok()?;
    let (_, [value]) = pattern.captures(challenge)?.extract();
    Some(value.to_owned())
}

fn covers(resource: &Url, server: &Url) -> bool {
    let rest = server.path().strip_prefix(path_of(resource));
    resource.origin() == server.origin() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn path_of(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url
}
