//! What `leat.toml` says of an MCP server.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use leat_core::effect::Failure;
use schemars::JsonSchema;
use serde::Deserialize;

/// An MCP server: either a `command` to start, or a `url`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// A program that speaks MCP on stdin and stdout. It is started in this file's folder, without a shell.
    pub command: Option<String>,
    /// The arguments of `command`.
    #[serde(default)]
    pub args: Vec<String>,
    /// Environment variables for `command`, which otherwise gets only PATH, HOME, the proxies and the like. Values may
    /// hold `${NAME}`.
    #[serde(default)]
    pub env: IndexMap<String, String>,
    /// The address of a server that speaks streamable HTTP. It may hold `${NAME}`.
    pub url: Option<String>,
    /// Headers to send to `url`. Values may hold `${NAME}`.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// Signs in to `url` with OAuth's client credentials.
    pub oauth: Option<OAuthSettings>,
    /// How long to wait for the server to start, and for each reply.
    #[serde(default = "default_timeout_seconds")]
    #[schemars(range(min = 1))]
    pub timeout_seconds: u64,
}

/// A client that is registered with an authorization server. Values may hold `${NAME}`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuthSettings {
    /// The client's id.
    pub client_id: String,
    /// The client's secret, which is masked wherever it would be shown.
    pub client_secret: String,
    /// The token endpoint. Without it, the endpoint is discovered.
    pub token_url: Option<String>,
    /// The authorization server whose token endpoint is discovered. By default, the one that the MCP server names.
    pub issuer: Option<String>,
    /// Scopes, separated by spaces. By default, those that discovery finds.
    pub scope: Option<String>,
    /// What the token is for. By default the MCP server's address; if it is empty, none is sent.
    pub resource: Option<String>,
}

fn default_timeout_seconds() -> u64 {
    120
}

pub type Variables = BTreeMap<String, String>;

impl McpServer {
    /// Each of its values that may name variables, as they fill it.
    pub fn filled_values(&self, variables: &Variables) -> impl Iterator<Item = Option<String>> {
        let oauth = self.oauth.iter().flat_map(|oauth| {
            let optional = [&oauth.token_url, &oauth.issuer, &oauth.scope, &oauth.resource].into_iter().flatten();
            optional.chain([&oauth.client_id, &oauth.client_secret])
        });
        let values = self.env.values().chain(&self.url).chain(self.headers.values()).chain(oauth);
        values.map(|value| fill("", value, variables).ok())
    }
}

impl OAuthSettings {
    pub fn filled(&self, variables: &Variables) -> Result<OAuthSettings, Failure> {
        let optional =
            |key, value: &Option<String>| value.as_ref().map(|value| fill(key, value, variables)).transpose();
        Ok(OAuthSettings {
            client_id: fill("client_id", &self.client_id, variables)?,
            client_secret: fill("client_secret", &self.client_secret, variables)?,
            token_url: optional("token_url", &self.token_url)?,
            issuer: optional("issuer", &self.issuer)?,
            scope: optional("scope", &self.scope)?,
            resource: optional("resource", &self.resource)?,
        })
    }
}

pub fn fill_all<'a>(
    values: &'a IndexMap<String, String>,
    variables: &Variables,
) -> Result<Vec<(&'a str, String)>, Failure> {
    values.iter().map(|(key, value)| Ok((key.as_str(), fill(key, value, variables)?))).collect()
}

/// Replaces each `${NAME}`. What is filled in is not read again.
pub fn fill(key: &str, mut rest: &str, variables: &Variables) -> Result<String, Failure> {
    let mut filled = String::new();
    while let Some((before, opened)) = rest.split_once("${") {
        let (name, after) = opened
            .split_once('}')
            .ok_or_else(|| Failure::fatal(format!("`{key}` has a `${{` that is not closed")).hint("write `${NAME}`"))?;
        let value = variables.get(name).ok_or_else(|| {
            Failure::fatal(format!("`{key}` needs {name}, which is not set"))
                .hint("set it in the environment or in .env")
        })?;
        filled.extend([before, value]);
        rest = after;
    }
    Ok(filled + rest)
}
