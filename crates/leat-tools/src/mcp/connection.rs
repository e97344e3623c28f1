//! Opening a connection to a server, over stdio or streamable HTTP.

use std::path::Path;
use std::time::Duration;

use leat_core::effect::{Failure, FailureKind};
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::IntoTransport;

use super::http::HttpClient;
use super::process::Process;
use super::{McpServer, failures};

type Client = RunningService<RoleClient, ClientConfig>;

pub struct Connection {
    pub client: Client,
    _process: Option<Process>,
}

impl Connection {
    pub async fn over_stdio(
        command: &str,
        server: &McpServer,
        env: Vec<(&str, String)>,
        root: &Path,
    ) -> Result<Connection, Failure> {
        let (process, pipes) = Process::start(command, &server.args, env, root)?;
        match handshake(pipes, server.timeout_seconds).await {
            Ok(client) => Ok(Connection { client, _process: Some(process) }),
            Err(failure) => Err(process.explain(failure).await),
        }
    }

    pub async fn over_http(http: &HttpClient, server: &McpServer) -> Result<Connection, Failure> {
        Ok(Connection { client: handshake(http.transport(), server.timeout_seconds).await?, _process: None })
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
    opened
        .map_err(|_| failures::timed_out(FailureKind::Unsent, seconds))?
        .map_err(|error| failures::of_handshake(&error))
}
