//! Signing in to an MCP server with client credentials.

use std::sync::Arc;

use leat_core::effect::Failure;
use leat_net::Net;
use leat_net::oauth::{ClientCredentials, TokenSource};
use leat_settings::mcp::OAuthSettings;
use tokio::sync::OnceCell;
use url::Url;

use super::discovery::{Discovery, TokenEndpoint};

pub struct OAuth {
    settings: OAuthSettings,
    /// The MCP server's address, without the parts that may hold a key.
    server: Url,
    /// Set once the token endpoint is known.
    source: OnceCell<TokenSource>,
}

impl OAuth {
    pub fn new(settings: OAuthSettings, url: &Url) -> OAuth {
        let mut server = url.clone();
        server.set_query(None);
        server.set_fragment(None);
        let _ = server.set_username("");
        let _ = server.set_password(None);
        let source = settings.token_url.clone().map(|url| {
            let resource = server.as_str().trim_end_matches('/').to_owned();
            token_source(&settings, TokenEndpoint { url, trusted_host: true, scope: None, resource })
        });
        OAuth { settings, server, source: OnceCell::new_with(source) }
    }

    /// `None` until the server has asked for a token, and so has said where to get one.
    pub async fn token(&self, net: &Net) -> Result<Option<Arc<str>>, Failure> {
        match self.source.get() {
            Some(source) => source.token(net).await.map(Some),
            None => Ok(None),
        }
    }

    /// A new token, after a 401 with this `WWW-Authenticate`.
    pub async fn renew(&self, net: &Net, refused: Option<&str>, challenge: &str) -> Result<Arc<str>, Failure> {
        let discover = || async {
            let discovery = Discovery { net, server: &self.server, issuer: self.settings.issuer.as_deref() };
            discovery.token_endpoint(challenge).await.map(|endpoint| token_source(&self.settings, endpoint))
        };
        let source = self.source.get_or_try_init(discover).await?;
        if let Some(refused) = refused {
            source.discard(refused).await;
        }
        source.token(net).await
    }
}

/// The settings win over what was discovered.
fn token_source(settings: &OAuthSettings, endpoint: TokenEndpoint) -> TokenSource {
    TokenSource::new(ClientCredentials {
        token_url: endpoint.url,
        trusted_host: endpoint.trusted_host,
        client_id: settings.client_id.clone(),
        client_secret: settings.client_secret.clone(),
        scope: settings.scope.clone().or(endpoint.scope).filter(|scope| !scope.is_empty()),
        resource: settings.resource.clone().or(Some(endpoint.resource)).filter(|resource| !resource.is_empty()),
    })
}
