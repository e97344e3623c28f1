//! Tools that are not flows: the built-in ones, those of MCP servers, endpoints, and a plan's.

use leat_core::diagnostic::suggest;
use leat_core::effect::{Failure, FailureKind, HttpBody, HttpRequest, Method, ToolRequest};
use leat_core::tool::{Catalog, Lookup, ToolSpec};
use leat_core::{Map, Value, map, print};
use leat_project::Problem;
use leat_settings::Plugin;
use leat_tools::{BUILT_IN, Context, Workspace};

use super::CallScope;
use crate::runtime::Runtime;

pub fn look_up(runtime: &Runtime, name: &str) -> Lookup {
    match runtime.workspace.as_ref().and_then(|_| Workspace::spec(name)) {
        Some(spec) => Lookup::Known(spec),
        None => runtime.project.tool(name),
    }
}

/// Asks an MCP server, if need be.
pub async fn spec(runtime: &Runtime, name: &str) -> Result<ToolSpec, Failure> {
    match look_up(runtime, name) {
        Lookup::Known(spec) => Ok(spec),
        Lookup::Unknown { message, hint } => Err(Failure::fatal(message).hint(hint)),
        Lookup::Remote if runtime.project.is_endpoint(name) => Ok(ToolSpec::unknown(name.into())),
        Lookup::Remote => {
            let (server, tool) = name.split_once('/').unwrap_or_default();
            let tools = runtime.services.mcp.tools(server).await?;
            let found = tools.iter().find(|spec| &*spec.name == tool).ok_or_else(|| {
                let hint = suggest(tool, tools.iter().map(|spec| &*spec.name), "its tools");
                Failure::fatal(format!("MCP server `{server}` has no tool `{tool}`")).hint(hint)
            })?;
            Ok(ToolSpec { name: name.into(), ..found.clone() })
        }
    }
}

/// The inputs as the tool takes them.
pub fn accept(spec: &ToolSpec, ToolRequest { name, inputs, unset }: &ToolRequest) -> Result<Map, Problem> {
    // To a remote tool null may mean "clear this", which an input that nobody gave must not say.
    let mut inputs = inputs.clone();
    inputs.retain(|input, _| !unset.contains(input) || spec.requires(input));
    leat_tools::accept(spec, &inputs).map_err(|fault| {
        let takes = print::list(spec.properties().into_iter().flat_map(Map::keys), "and");
        Problem::invalid(format!("the inputs do not suit tool `{name}`: {fault}")).hint(format!("it takes {takes}"))
    })
}

pub async fn call(runtime: &Runtime, request: &ToolRequest, scope: &CallScope) -> Result<Map, Failure> {
    let Runtime { project, services, workspace, .. } = runtime;
    if project.is_endpoint(&request.name) {
        return call_endpoint(runtime, request, scope).await;
    }
    let inputs = accept(&spec(runtime, &request.name).await?, request)?;
    if let Some(workspace) = workspace {
        return workspace.call(&request.name, &inputs);
    }
    let Some(tool) = BUILT_IN.iter().find(|tool| tool.name == &*request.name) else {
        let (server, tool) = request.name.split_once('/').unwrap_or_default();
        return services.mcp.call(server, tool, inputs, &scope.files).await;
    };
    let context = Context {
        net: &services.net,
        files: &scope.files,
        sandbox: &services.sandbox,
        documents: &services.documents,
        tenant: &scope.tenant,
        settings: &project.settings.tools,
        timezone: project.settings.timezone.as_deref(),
        variables: &project.variables,
    };
    (tool.call)(inputs, &context).await
}

/// A JSON object gives its keys as fields, and any other reply is the `text`.
async fn call_endpoint(
    runtime: &Runtime,
    ToolRequest { name, inputs, .. }: &ToolRequest,
    scope: &CallScope,
) -> Result<Map, Failure> {
    let Some((Plugin::Endpoint { url, key_secret }, tool)) = runtime.project.bound_plugin(name) else {
        return Err(Failure::wrong_outcome());
    };
    let bearer = |secret: &String| match runtime.project.secrets.get(secret.as_str()) {
        Some(key) => Ok(("Authorization".into(), format!("Bearer {}", print::text(key)).into())),
        None => Err(Failure::fatal(format!("secret `{secret}` is not set")).hint(format!("set LEAT_SECRET_{secret}"))),
    };
    let request = HttpRequest {
        method: Method::Post,
        url: url.replace("{tool}", &String::from_iter(print::url_encoded(tool))),
        headers: key_secret.iter().map(bearer).collect::<Result<_, _>>()?,
        body: Some(HttpBody::Json(inputs.clone().into())),
        trusted_host: true,
        ..HttpRequest::default()
    };
    let reply = super::http::send(runtime, &request, &scope.files).await?;
    if !(200..300).contains(&reply.status) {
        let message = format!("{request} answered {}: {}", reply.status, print::excerpt(&reply.body, 500));
        return Err(Failure::new(FailureKind::of_status(reply.status), message));
    }
    Ok(match Value::from_json(&reply.body) {
        Ok(Value::Object(fields)) => (*fields).clone(),
        _ if reply.files.is_empty() => map! { "text" => reply.body },
        _ => map! { "files" => reply.files },
    })
}
