//! The tools of MCP servers. A server is connected to on first use, and again if that connection has died.

mod connection;
mod failures;
mod process;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use leat_core::effect::{Failure, FailureKind};
use leat_core::tool::ToolSpec;
use leat_core::{Map, Value, map, print};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Mutex, OnceCell};

use self::connection::Connection;

/// An MCP server: either a `command` to start, or a `url`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// A program that speaks MCP on stdin and stdout. It is started in this file's folder, without a shell.
    pub command: Option<String>,
    /// The arguments of `command`.
    #[serde(default)]
    pub args: Vec<String>,
    /// Environment variables for `command`, which otherwise gets only PATH, HOME and the like. Values may hold
    /// `${NAME}`.
    #[serde(default)]
    pub env: IndexMap<String, String>,
    /// The address of a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// Headers to send to `url`. Values may hold `${NAME}`.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// How long to wait for the server to start, and for each reply.
    #[serde(default = "default_timeout_seconds")]
    #[schemars(range(min = 1))]
    pub timeout_seconds: u64,
}

fn default_timeout_seconds() -> u64 {
    120
}

pub struct Mcp {
    servers: IndexMap<String, Server>,
    root: PathBuf,
    variables: Arc<BTreeMap<String, String>>,
}

struct Server {
    settings: McpServer,
    connection: Mutex<Option<Arc<Connection>>>,
    tools: OnceCell<Arc<Vec<ToolSpec>>>,
}

impl Mcp {
    pub fn new(servers: IndexMap<String, McpServer>, root: PathBuf, variables: Arc<BTreeMap<String, String>>) -> Mcp {
        let server = |settings| Server { settings, connection: Mutex::default(), tools: OnceCell::new() };
        Mcp { servers: servers.into_iter().map(|(name, settings)| (name, server(settings))).collect(), root, variables }
    }

    pub fn has(&self, server: &str) -> bool {
        self.servers.contains_key(server)
    }

    /// Its tools, under their bare names. The server is asked once.
    pub async fn tools(&self, server: &str) -> Result<Arc<Vec<ToolSpec>>, Failure> {
        let list = || async {
            let tools = self.ask(server, |connection| async move { connection.client.list_all_tools().await }).await?;
            let specs = tools.into_iter().map(|tool| ToolSpec {
                name: tool.name.into(),
                description: tool.description.unwrap_or_default().into(),
                schema: Value::of(&tool.input_schema),
                fields: None,
            });
            Ok(Arc::new(specs.collect()))
        };
        self.server(server)?.tools.get_or_try_init(list).await.cloned()
    }

    /// Gives `text`, `data` and `content`.
    pub async fn call(&self, server: &str, tool: &str, inputs: Map) -> Result<Map, Failure> {
        let arguments = inputs.iter().map(|(name, value)| (name.to_string(), value.to_json())).collect();
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let reply = self.ask(server, |connection| async move { connection.client.call_tool(request).await }).await?;
        outputs(tool, reply).map_err(|failure| of_server(server, failure))
    }

    fn server(&self, name: &str) -> Result<&Server, Failure> {
        self.servers
            .get(name)
            .ok_or_else(|| Failure::fatal(format!("there is no MCP server `{name}`")).hint("add it to leat.toml"))
    }

    async fn ask<T, F>(&self, name: &str, request: impl FnOnce(Arc<Connection>) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, ServiceError>>,
    {
        let server = self.server(name)?;
        let connection = self.connect(server).await.map_err(|failure| of_server(name, failure))?;
        let seconds = server.settings.timeout_seconds;
        let failure = match tokio::time::timeout(Duration::from_secs(seconds), request(connection.clone())).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(error)) => {
                if matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_)) {
                    // Another call may have replaced it already.
                    server.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
                }
                failures::of_request(&error)
            }
            Err(_) => failures::silence(FailureKind::Transient, seconds),
        };
        Err(of_server(name, failure))
    }

    async fn connect(&self, server: &Server) -> Result<Arc<Connection>, Failure> {
        let mut slot = server.connection.lock().await;
        slot.take_if(|connection| connection.client.is_transport_closed());
        if let Some(connection) = &*slot {
            return Ok(connection.clone());
        }
        // Boxed, since the handshake's future is large and would swell those of all callers.
        let connection = Box::pin(Connection::open(&server.settings, &self.root, &self.variables)).await?;
        Ok(slot.insert(Arc::new(connection)).clone())
    }
}

fn of_server(name: &str, failure: Failure) -> Failure {
    Failure { message: format!("MCP server `{name}`: {}", failure.message), ..failure }
}

fn outputs(tool: &str, reply: CallToolResult) -> Result<Map, Failure> {
    let parts: Vec<_> = reply.content.iter().filter_map(|part| Some(part.as_text()?.text.as_str())).collect();
    let text = parts.join("\n");
    let structured = reply.structured_content.map(Value::from);
    if reply.is_error == Some(true) {
        let said = structured.filter(|_| text.is_empty()).map_or(text, |data| data.to_string());
        return Err(Failure::new(FailureKind::Fault, format!("`{tool}` failed: {}", print::excerpt(&said, 4000))));
    }
    let data = structured.or_else(|| Value::from_json(&text).ok());
    Ok(map! { "text" => text, "data" => data, "content" => Value::of(&reply.content) })
}
