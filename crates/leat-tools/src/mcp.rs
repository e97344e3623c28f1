//! The tools of MCP servers. A server is connected to on first use, and again if that connection has died.

mod connection;
mod discovery;
mod failures;
mod http;
mod oauth;
mod outputs;
mod process;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use leat_core::effect::{Failure, FailureKind};
use leat_core::tool::ToolSpec;
use leat_core::{Map, Name, Value};
use leat_net::Net;
use leat_settings::McpServer;
use leat_settings::mcp::{Variables, fill, fill_all};
use leat_store::Files;
use rmcp::ServiceError;
use rmcp::model::CallToolRequestParams;
use tokio::sync::{Mutex, OnceCell};

use self::connection::Connection;
use self::http::HttpClient;
use self::outputs::outputs;

pub struct Mcp {
    servers: IndexMap<String, Arc<Server>>,
    root: PathBuf,
    variables: Arc<Variables>,
    net: Arc<Net>,
}

struct Server {
    settings: McpServer,
    http: OnceCell<HttpClient>,
    connection: Mutex<Option<Arc<Connection>>>,
    tools: OnceCell<Arc<Vec<ToolSpec>>>,
}

impl Mcp {
    pub fn new(servers: IndexMap<String, McpServer>, root: PathBuf, variables: Arc<Variables>, net: Arc<Net>) -> Mcp {
        let server =
            |settings| Server { settings, http: OnceCell::new(), connection: Mutex::default(), tools: OnceCell::new() };
        Mcp {
            servers: servers.into_iter().map(|(name, settings)| (name, Arc::new(server(settings)))).collect(),
            root,
            variables,
            net,
        }
    }

    /// Takes over the connections of `earlier` to the servers that are set up as they were.
    pub fn keeping(mut self, earlier: &Mcp) -> Mcp {
        for (name, server) in self.servers.iter_mut().filter(|_| Arc::ptr_eq(&self.net, &earlier.net)) {
            let settings = &server.settings;
            let same_values = settings.filled_values(&self.variables).eq(settings.filled_values(&earlier.variables));
            if let Some(kept) = earlier.servers.get(name).filter(|kept| kept.settings == *settings && same_values) {
                *server = kept.clone();
            }
        }
        self
    }

    /// The secrets in the servers' settings, under names for masking them.
    pub fn secrets(&self) -> impl Iterator<Item = (Name, Value)> {
        self.servers.iter().filter_map(|(name, server)| {
            let secret = fill("client_secret", &server.settings.oauth.as_ref()?.client_secret, &self.variables).ok()?;
            Some((format!("mcp.{name}.client_secret").into(), secret.into()))
        })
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

    /// Gives `text`, `data`, `content`, and `files`, which it puts in the store.
    pub async fn call(&self, server: &str, tool: &str, inputs: Map, store: &Files) -> Result<Map, Failure> {
        let arguments = inputs.iter().map(|(name, value)| (name.to_string(), value.to_json())).collect();
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let reply = self.ask(server, |connection| async move { connection.client.call_tool(request).await }).await?;
        outputs(tool, reply, store).await.map_err(|failure| of_server(server, failure))
    }

    fn server(&self, name: &str) -> Result<&Server, Failure> {
        self.servers
            .get(name)
            .map(Arc::as_ref)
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
            Err(_) => failures::timed_out(FailureKind::Transient, seconds),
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
        let connection = Box::pin(self.open(server)).await?;
        Ok(slot.insert(Arc::new(connection)).clone())
    }

    async fn open(&self, server: &Server) -> Result<Connection, Failure> {
        let settings = &server.settings;
        match (&settings.command, &settings.url) {
            (Some(command), None) if settings.headers.is_empty() && settings.oauth.is_none() => {
                let mut env = process::network_variables(&self.variables);
                env.extend(fill_all(&settings.env, &self.variables)?);
                Connection::over_stdio(command, settings, env, &self.root).await
            }
            (None, Some(url)) if settings.args.is_empty() && settings.env.is_empty() => {
                let new = || async { HttpClient::new(url, settings, &self.variables, self.net.clone()) };
                Connection::over_http(server.http.get_or_try_init(new).await?, settings).await
            }
            _ => Err(Failure::fatal("its settings must describe either a command or a URL")
                .hint("give `command`, with any `args` and `env`; or `url`, with any `headers` and `oauth`")),
        }
    }
}

fn of_server(name: &str, failure: Failure) -> Failure {
    Failure { message: format!("MCP server `{name}`: {}", failure.message), ..failure }
}
