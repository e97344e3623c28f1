//! OpenAI's chat API, where a model is a chatflow or a published agent. The client holds the conversation.

use axum::extract::{Path, State};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};

use leat_core::effect::{Cause, Extras, Turn, Usage};
use leat_core::graph::AppMode;
use leat_project::RunError;

use leat_runtime::{Pending, RunRequest, RunResult};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::Shared;
use crate::apps::App;
use crate::auth::Caller;
use crate::dify::Inputs;
use crate::error::{ApiError, Result};
use crate::files::{Upload, with_file_links};
use crate::router::Routes;
use crate::sse::event_stream;
use leat_runtime::runs::RunEvent;

/// Those whose errors have OpenAI's shape.
pub const ROUTES: [&str; 2] = ["/v1/chat/completions", "/v1/models"];

pub fn routes() -> Routes {
    Routes::new().routes(routes!(models)).routes(routes!(model)).routes(routes!(complete))
}

pub fn error_body(error: &ApiError) -> Value {
    let kind = if error.status >= 500 { "server_error" } else { "invalid_request_error" };
    let code = if error.status == 401 { "invalid_api_key" } else { error.code };
    json!({ "error": { "message": error.message, "type": kind, "param": null, "code": code } })
}

fn described(app: &App) -> Value {
    json!({ "id": app.name, "object": "model", "created": 0, "owned_by": "leat" })
}

async fn find(server: &Shared, caller: &Caller, name: &str) -> Result<App> {
    let missing = || ApiError::new(404, "model_not_found", format!("there is no model `{name}` for this key"));
    if !caller.may_run(name) {
        return Err(missing());
    }
    let app = server.public_app(name).await.map_err(|error| if error.status == 404 { missing() } else { error })?;
    (app.mode() != AppMode::Workflow).then(|| caller.pin(app)).ok_or_else(missing)
}

/// The chatflows and published agents that the key may use.
#[utoipa::path(get, path = "/v1/models", tag = "openai", responses((status = 200, description = "The models")))]
async fn models(State(server): State<Shared>, Extension(caller): Extension<Caller>) -> Result<Json<Value>> {
    let apps = server.public_apps(&caller).await?;
    Ok(Json(json!({
        "object": "list",
        "data": apps.iter().filter(|app| app.mode() != AppMode::Workflow).map(described).collect::<Value>(),
    })))
}

/// One of them.
#[utoipa::path(get, path = "/v1/models/{name}", tag = "openai", responses((status = 200, description = "The model")))]
async fn model(
    State(server): State<Shared>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
) -> Result<Json<Value>> {
    Ok(Json(described(&find(&server, &caller, &name).await?)))
}

#[derive(Deserialize, ToSchema)]
struct Completion {
    model: String,
    /// The last is the query, and those before it are the earlier turns. System and tool messages are passed over.
    messages: Vec<Message>,
    stream: Option<bool>,
    stream_options: Option<Value>,
    user: Option<String>,
    /// The app's inputs, for clients that can send no other key.
    #[serde(default)]
    metadata: Inputs,
    #[serde(default)]
    inputs: Inputs,
}

#[derive(Deserialize, ToSchema)]
struct Message {
    role: String,
    /// Text, or a list of parts.
    #[serde(default)]
    content: Value,
}

impl Message {
    fn parts(&self) -> impl Iterator<Item = &Value> {
        self.content.as_array().into_iter().flatten()
    }

    fn text(&self) -> String {
        self.content
            .as_str()
            .into_iter()
            .chain(self.parts().filter_map(|part| part["text"].as_str()))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

async fn request_for(server: &Shared, app: &App, asked: &Completion) -> Result<RunRequest> {
    let said: Vec<_> = asked.messages.iter().filter(|it| matches!(&*it.role, "user" | "assistant")).collect();
    let (last, earlier) = said
        .split_last()
        .filter(|(last, _)| last.role == "user")
        .ok_or_else(|| ApiError::invalid("the last message must be the user's"))?;
    let mut history = Vec::<Turn>::new();
    for message in earlier {
        match history.last_mut().filter(|turn| turn.answer.is_empty()) {
            _ if message.role == "user" => history.push(Turn { query: message.text().into(), ..Turn::default() }),
            Some(turn) => turn.answer = message.text().into(),
            None => history.push(Turn { answer: message.text().into(), ..Turn::default() }),
        }
    }
    let user = asked.user.as_deref().unwrap_or_default();
    let mut files = Vec::new();
    for (url, part) in last
        .parts()
        .filter_map(|part| Some((part["image_url"]["url"].as_str().or(part["file"]["file_data"].as_str())?, part)))
    {
        files.push(match url.strip_prefix("data:").and_then(|data| data.split_once(";base64,")) {
            Some((media_type, data)) => {
                let bytes = BASE64_STANDARD
                    .decode(data)
                    .map_err(|error| ApiError::invalid(format!("a file is not base64: {error}")))?;
                let name = Upload::file_name(part["file"]["filename"].as_str().unwrap_or("image"));
                let upload = Upload {
                    file: bytes,
                    user: user.into(),
                    name,
                    media_type: Some(media_type.into()),
                    ..Upload::default()
                };
                server.keep_upload(&app.scope(), upload).await?.1.into()
            }
            None => server.fetch_file(url, &app.scope(), user).await?,
        });
    }
    let inputs = [&asked.metadata, &asked.inputs].into_iter().filter_map(|it| it.0.clone()).flatten().collect();
    Ok(RunRequest {
        inputs,
        query: Some(last.text()),
        user: asked.user.clone(),
        files,
        history,
        ..RunRequest::default()
    })
}

/// Answers the last message.
#[utoipa::path(post, path = "/v1/chat/completions", tag = "openai",
    responses((status = 200, description = "The completion, or its chunks")))]
async fn complete(
    State(server): State<Shared>,
    Extension(caller): Extension<Caller>,
    Json(asked): Json<Completion>,
) -> Result<Response> {
    let app = find(&server, &caller, &asked.model).await?;
    let mut request = request_for(&server, &app, &asked).await?;
    let streams = asked.stream == Some(true);
    server
        .resolve_inputs(
            &app.flow.graph.inputs,
            &mut request.inputs,
            &app.scope(),
            asked.user.as_deref().unwrap_or_default(),
        )
        .await?;
    let run = server.start(&app, request, streams).await?;
    let id = run.owner.run_id.clone();
    let created = run.owner.started_at / 1000;
    let links = caller.files_of(&id);
    let object = move |kind: &str, choices: Value| {
        json!({
            "id": format!("chatcmpl-{id}"),
            "object": kind,
            "created": created,
            "model": asked.model,
            "choices": choices,
        })
    };
    if !streams {
        let result = run.result().await;
        if let Some(error) = &result.error {
            return Err(run_error(error));
        }
        let content = with_file_links(result.answer.clone().unwrap_or_default() + &afterword(&result), &links);
        let message = json!({ "role": "assistant", "content": content });
        let mut reply = object(
            "chat.completion",
            json!([{ "index": 0, "message": message, "finish_reason": result.finish_reason.unwrap_or_default() }]),
        );
        reply["usage"] = usage(result.usage);
        reply["leat"] = extras(&result);
        return Ok(Json(reply).into_response());
    }
    let wants_usage = asked.stream_options.is_some_and(|options| options["include_usage"] == true);
    let chunk = move |delta: Value, finish: Value| {
        object("chat.completion.chunk", json!([{ "index": 0, "delta": delta, "finish_reason": finish }]))
    };
    let first = chunk(json!({ "role": "assistant", "content": "" }), Value::Null);
    let chunks = server.runs.follow(&run.owner.run_id, Some(&run), false).flat_map(move |event| {
        let text = |text: String| {
            (!text.is_empty()).then(|| chunk(json!({ "content": with_file_links(text, &links) }), Value::Null))
        };
        stream::iter(match &event {
            RunEvent::Text(more) => Vec::from_iter(text(more.to_string())),
            // The protocol cannot take text back.
            RunEvent::Replace(whole) => Vec::from_iter(text(format!("\n\n{whole}"))),
            RunEvent::Ended(result) if let Some(error) = &result.error => {
                vec![error_body(&run_error(error))]
            }
            RunEvent::Ended(result) => {
                let mut last = chunk(json!({}), json!(result.finish_reason.unwrap_or_default()));
                last["leat"] = extras(result);
                let mut counts = chunk(Value::Null, Value::Null);
                counts["choices"] = json!([]);
                counts["usage"] = usage(result.usage);
                [text(afterword(result)), Some(last), wants_usage.then_some(counts)].into_iter().flatten().collect()
            }
            _ => Vec::new(),
        })
    });
    let lines =
        stream::iter([first]).chain(chunks).map(|chunk| chunk.to_string()).chain(stream::iter(["[DONE]".to_owned()]));
    Ok(event_stream(lines.map(|line| Event::default().data(line)), KeepAlive::default()))
}

/// Clients try again after a 5xx, and take a 400 for a mistake of their own.
fn run_error(error: &RunError) -> ApiError {
    let usual = ApiError::of_run("completion_request_error", error);
    match error.cause {
        Some(Cause::Provider) => usual.with_code(502, "provider_error"),
        Some(Cause::ContentFilter) => usual.with_code(400, "content_filter"),
        Some(Cause::Budget) => usual.with_code(429, "insufficient_quota"),
        Some(Cause::Unconfirmed | Cause::SideEffect) | None => usual,
    }
}

fn usage(usage: Usage) -> Value {
    json!({
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": { "cached_tokens": usage.cached_tokens },
        "completion_tokens_details": { "reasoning_tokens": usage.reasoning_tokens },
    })
}

/// With the approvals that the user may answer, on Dify's route for forms.
fn extras(result: &RunResult) -> Value {
    let mut extras = json!(result.extras);
    if result.users_approvals().next().is_some() {
        extras["pending"] = json!(Vec::from_iter(result.users_approvals()));
    }
    extras
}

/// What the user has to be told, and the protocol has no place for.
fn afterword(result: &RunResult) -> String {
    match &result.extras {
        _ if let Some(waiting) = Pending::waiting_text(&result.pending) => waiting.into(),
        Extras { form: Some(form), .. } => format!("\n\n{form}"),
        _ => String::new(),
    }
}
