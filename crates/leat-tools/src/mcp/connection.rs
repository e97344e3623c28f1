//! Opening a connection to a server, over stdio or streamable HTTP.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;
use leat_core::effect::{Failure, FailureKind};
use leat_net::Net;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use url::Url;

use super::process::Process;
use super::{McpServer, failures};

type Client = RunningService<RoleClient, ClientConfig>;

pub struct Connection {
    pub client: Client,
    _process: Option<Process>,
}

impl Connection {
    pub async fn open(
        server: &McpServer,
        root: &Path,
        variables: &BTreeMap<String, String>,
    ) -> Result<Connection, Failure> {
        match (&server.command, &server.url) {
            (Some(command), None) if server.headers.is_empty() => {
                let (process, pipes) = Process::start(command, &server.args, fill_all(&server.env, variables)?, root)?;
                match handshake(pipes, server.timeout_seconds).await {
                    Ok(client) => Ok(Connection { client, _process: Some(process) }),
                    Err(failure) => Err(process.explain(failure).await),
                }
            }
            (None, Some(url)) if server.args.is_empty() && server.env.is_empty() => {
                let transport = http(url, fill_all(&server.headers, variables)?)?;
                Ok(Connection { client: handshake(transport, server.timeout_seconds).await?, _process: None })
            }
            _ => Err(Failure::fatal("its settings must describe either a command or a URL")
                .hint("give `command`, with any `args` and `env`; or `url`, with any `headers`")),
        }
    }
}

async fn handshake<E, A>(transport: impl IntoTransport<RoleClient, E, A>, seconds: u64) -> Result<Client, Failure>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let leat = ClientConfig::new(ClientCapabilities::default(), Implementation::new("leat", env!("CARGO_PKG_VERSION")));
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let opened =
        tokio::time::timeout(Duration::from_secs(seconds), leat.serve_with_lifecycle(transport, lifecycle)).await;
    opened.map_err(|_| failures::silence(FailureKind::Unsent, seconds))?.map_err(|error| failures::of_handshake(&error))
}

fn http(url: &str, headers: Vec<(&str, String)>) -> Result<StreamableHttpClientTransport<reqwest::Client>, Failure> {
    if !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return Err(Failure::fatal("its `url` is not an HTTP address")
            .hint("it must begin with `http://` or `https://` and a host"));
    }
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    for (name, value) in headers {
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
            return Err(Failure::fatal(format!("header `{name}` has a character that a header cannot hold"))
                .hint("look for a line break in its value, or a space in its name"));
        };
        config.custom_headers.insert(name, value);
    }
    // Only the client is wanted, which follows no redirect and so keeps the headers from other hosts.
    let client = Net::new(Vec::new(), 0).client_for(url)?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn fill_all<'a>(
    values: &'a IndexMap<String, String>,
    variables: &BTreeMap<String, String>,
) -> Result<Vec<(&'a str, String)>, Failure> {
    values.iter().map(|(key, value)| Ok((key.as_str(), fill(key, value, variables)?))).collect()
}

/// Replaces each `${NAME}`. What is filled in is not read again.
fn fill(key: &str, mut rest: &str, variables: &BTreeMap<String, String>) -> Result<String, Failure> {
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
