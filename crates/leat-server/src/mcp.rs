//! An MCP server: published flows and agents as tools, a checker, and the management of agents.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use leat_core::agent::Patch;
use leat_core::tool::{ToolSpec, plain_names};
use leat_core::{Map, Source, Value, map, print};
use leat_project::{Problem, settings_schema};
use leat_runtime::agents::{Agents, Edit};
use leat_runtime::{RunRequest, checks};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::Shared;
use crate::apps::App;
use crate::auth::{Caller, KeyName};
use crate::error::{ApiError, Result as ApiResult};
use crate::files::with_file_links;

#[derive(Clone)]
struct Mcp {
    server: Shared,
    caller: Caller,
    /// Over HTTP a dropped connection cancels a request, though it must not stop a run, and a local path is of no use.
    is_local: bool,
}

enum Target {
    Check,
    ListAgents,
    GetAgent,
    UpdateAgent,
    App(App),
}

/// Serves one client on stdin and stdout, until it hangs up.
pub async fn serve_stdio(server: Shared) -> Result<(), Problem> {
    let broken = |error: &dyn std::fmt::Display| {
        Problem::failed(format!("the MCP session broke: {error}")).hint("`leat mcp` is for an MCP client to start")
    };
    server.watch_files();
    let session = Mcp { server, caller: Caller::Admin(KeyName::default()), is_local: true }
        .serve(rmcp::transport::stdio())
        .await
        .map_err(|error| broken(&error))?;
    session.waiting().await.map(drop).map_err(|error| broken(&error))
}

/// It keeps no sessions, so each request is held to its own key. That key is also why any `Host` will do.
pub async fn over_http(
    State(server): State<Shared>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Response {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(server.settings.body_bytes);
    let mcp = Mcp { server, caller, is_local: false };
    StreamableHttpService::new(move || Ok(mcp.clone()), Arc::new(NeverSessionManager::default()), config)
        .handle(request)
        .await
        .into_response()
}

impl Mcp {
    async fn offered(&self) -> ApiResult<Vec<(ToolSpec, Target)>> {
        let text = |about: &str| map! { "type" => "string", "description" => about };
        let name = || map! { "name" => text("The agent's name.") };
        let mut update = name();
        update.extend(map! {
            "if_revision" => map! {
                "type" => "integer",
                "description" => "Refuse, unless the agent is at this revision.",
            },
        });
        let mut tools = vec![
            (spec("check_flow", CHECK, object(map! { "text" => text("The whole YAML file.") })), Target::Check),
            (spec("list_agents", "Lists the stored agents.", object(Map::new())), Target::ListAgents),
            (spec("get_agent", "Gives all the settings of a stored agent.", object(name())), Target::GetAgent),
            (spec("update_agent", UPDATE, settings_schema(update, Patch::schemas())), Target::UpdateAgent),
        ];
        tools.retain(|_| self.caller.is_admin());
        for app in self.server.public_apps(&self.caller).await? {
            let inputs = map! {
                "query" => text("What to ask it."),
                "conversation" => text("Any name. Calls that share one are one conversation."),
            };
            let spec = match &app.flow.agent {
                Some(agent) => {
                    // Its task is part of its prompt, which is for its owner alone.
                    let task = if self.caller.is_admin() { &*agent.settings.task } else { "" };
                    let about = format!("Asks the agent {}. {}", agent.name, print::excerpt(task, 500));
                    spec(&agent.name, about.trim_end(), object(inputs))
                }
                None if app.flow.graph.published_as_tool => app.flow.as_tool().without(&app.pinned),
                None => continue,
            };
            tools.push((spec, Target::App(app)));
        }
        let names = plain_names(tools.iter().map(|(spec, _)| &*spec.name));
        tools.iter_mut().zip(names).for_each(|((spec, _), name)| spec.name = name);
        Ok(tools)
    }

    async fn call(
        &self,
        spec: &ToolSpec,
        target: Target,
        mut inputs: Map,
        stop: &CancellationToken,
    ) -> ApiResult<Value> {
        let runtime = self.server.runtime();
        // A patch has rules of its own: null means something, and no type is converted.
        if !matches!(target, Target::UpdateAgent) {
            if let Target::App(app) = &target {
                inputs.retain(|name, _| !app.pinned.contains_key(name));
            }
            inputs = spec
                .accept(&inputs)
                .map_err(|fault| Problem::invalid(format!("the inputs do not suit `{}`: {fault}", spec.name)))?;
        }
        let mut take = |name: &str| inputs.shift_remove(name).as_ref().and_then(Value::as_str).map(str::to_owned);
        Ok(match target {
            Target::Check => {
                let checked = checks::check_source(
                    &runtime,
                    Source::new("flow.yaml", take("text").unwrap_or_default()),
                    &runtime.project.root.join("flow.yaml"),
                )
                .await;
                let ok = !checked.diagnostics.iter().any(|it| it.is_error());
                json!({ "ok": ok, "diagnostics": checked.located().collect::<Vec<_>>() }).into()
            }
            Target::ListAgents => json!({ "agents": Agents::of(&runtime).list().await? }).into(),
            Target::GetAgent => Value::of(&Agents::of(&runtime).get(&take("name").unwrap_or_default()).await?),
            Target::UpdateAgent => {
                let name = take("name").ok_or_else(|| Problem::invalid("`name` is required"))?;
                let if_revision = inputs.shift_remove("if_revision").unwrap_or_default().to_record();
                let if_revision = if_revision.map_err(|_| Problem::invalid("`if_revision` must be a whole number"))?;
                Value::of(&Agents::of(&runtime).edit(&name, Edit::Patch(Edit::read_patch(inputs)?), if_revision).await?)
            }
            Target::App(app) => {
                let query = take("query");
                let conversation = app.flow.agent.as_ref().and_then(|_| take("conversation"));
                inputs.extend(query.clone().map(|query| ("query".into(), query.into())));
                inputs.retain(|name, _| app.flow.graph.inputs.iter().any(|input| input.name == *name));
                self.server.resolve_inputs(&app.flow.graph.inputs, &mut inputs, &app.scope(), "").await?;
                let run = self
                    .server
                    .start(&app, RunRequest { inputs, query, conversation, ..RunRequest::default() }, false)
                    .await?;
                if self.is_local && stop.run_until_cancelled(run.result()).await.is_none() {
                    run.cancel();
                }
                let outputs = Arc::unwrap_or_clone(run.result().await).into_outputs()?;
                let links = if self.is_local {
                    runtime.services.stores.files.local_url()
                } else {
                    self.caller.files_of(&run.owner.run_id)
                };
                outputs.rewrite_strings(&|text| {
                    text.contains(leat_core::file::File::URL_PREFIX).then(|| with_file_links(text.into(), &links))
                })
            }
        })
    }
}

const CHECK: &str =
    "Checks the text of a flow or an agent without running it, and gives every problem with its line and a hint.";
const UPDATE: &str = "Changes the settings that are given, and no others. Null resets one. To add or remove a tool, a skill or a \
    knowledge base, use its `_add` or `_remove` key: giving the list itself replaces all of it.";

fn spec(name: &str, description: &str, schema: Map) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), schema: schema.into(), fields: None }
}

/// The first property is the one that is required.
fn object(properties: Map) -> Map {
    let required: Value = properties.keys().take(1).cloned().map(Value::from).collect();
    map! { "type" => "object", "properties" => properties, "required" => required, "additionalProperties" => false }
}

fn internal(error: ApiError) -> ErrorData {
    ErrorData::internal_error(error.message, None)
}

impl ServerHandler for Mcp {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("leat", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |(spec, _): (ToolSpec, _)| {
            let schema: rmcp::model::JsonObject = spec.schema.to_record().unwrap_or_default();
            Tool::new(spec.name.to_string(), spec.description.to_string(), schema)
        };
        Ok(ListToolsResult::with_all_items(self.offered().await.map_err(internal)?.into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let found = self.offered().await.map_err(internal)?.into_iter().find(|(spec, _)| *spec.name == *request.name);
        let (spec, target) =
            found.ok_or_else(|| ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None))?;
        let inputs = request.arguments.into_iter().flatten().map(|(name, value)| (name.into(), value.into())).collect();
        let result = match self.call(&spec, target, inputs, &context.ct).await {
            Ok(outputs) => CallToolResult::structured(outputs.to_json()),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(
                [Some(error.message), error.hint].into_iter().flatten().collect::<Vec<_>>().join("\n"),
            )]),
        };
        Ok(result.into())
    }
}
