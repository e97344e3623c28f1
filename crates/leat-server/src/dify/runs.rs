//! Starting, stopping and streaming runs.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use leat_core::graph::AppMode;
use leat_core::json::unmark;
use leat_core::{Map, Value};
use leat_runtime::RunRequest;
use serde::Deserialize;
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::events::EventWriter;
use super::{Inputs, User, files_of, success};
use crate::Shared;
use crate::apps::App;
use crate::error::{ApiError, Result};
use crate::files::with_file_links;
use crate::sse::event_stream;
use leat_runtime::runs::LiveRun;

#[derive(Deserialize, ToSchema)]
pub struct Ask {
    #[serde(default)]
    inputs: Inputs,
    /// Required in a chat.
    query: Option<String>,
    #[serde(flatten)]
    user: User,
    response_mode: Option<ResponseMode>,
    /// Without one, a chat starts a conversation.
    conversation_id: Option<String>,
    /// Each has `upload_file_id` or `url`.
    #[schema(value_type = Option<Vec<Object>>)]
    files: Option<Vec<Value>>,
}

#[derive(PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum ResponseMode {
    Blocking,
    Streaming,
}

/// Runs a workflow.
#[utoipa::path(post, path = "/v1/workflows/run", tag = "dify",
    responses((status = 200, description = "The run, or its events")))]
pub async fn run_workflow(State(server): State<Shared>, app: App, Json(ask): Json<Ask>) -> Result<Response> {
    require(app.mode() == AppMode::Workflow, "not_workflow_app", &app)?;
    answer(server, app, ask, None, Map::new()).await
}

/// Sends a message to a chatflow or an agent.
#[utoipa::path(post, path = "/v1/chat-messages", tag = "dify",
    responses((status = 200, description = "The answer, or its events")))]
pub async fn chat(State(server): State<Shared>, app: App, Json(ask): Json<Ask>) -> Result<Response> {
    require(app.is_chat(), "not_chat_app", &app)?;
    ask.query.as_ref().ok_or_else(|| ApiError::invalid("`query` is required"))?;
    if app.flow.graph.dify_mode == Some(AppMode::AgentChat) && ask.response_mode != Some(ResponseMode::Streaming) {
        return Err(ApiError::invalid("an agent app answers only with `response_mode: streaming`"));
    }
    let (conversation, earlier) = match ask.conversation_id.as_deref().filter(|id| !id.is_empty()) {
        Some(id) => (id.to_owned(), server.earlier_inputs(&app, ask.user.required()?, id).await?),
        None => (uuid::Uuid::new_v4().to_string(), Map::new()),
    };
    answer(server, app, ask, Some(conversation), earlier).await
}

/// Runs a completion app.
#[utoipa::path(post, path = "/v1/completion-messages", tag = "dify",
    responses((status = 200, description = "The answer, or its events")))]
pub async fn complete(State(server): State<Shared>, app: App, Json(mut ask): Json<Ask>) -> Result<Response> {
    require(
        app.mode() == AppMode::Completion || (app.is_chat() && app.flow.graph.dify_mode.is_none()),
        "app_unavailable",
        &app,
    )?;
    let given = ask.inputs.0.as_ref().and_then(|inputs| inputs.get("query")?.as_str()).map(Into::into);
    ask.query = ask.query.or(given);
    answer(server, app, ask, None, Map::new()).await
}

pub fn require(suits: bool, code: &'static str, app: &App) -> Result<()> {
    suits.then_some(()).ok_or_else(|| {
        ApiError::new(400, code, format!("this route does not suit an app whose mode is `{}`", app.mode().name()))
    })
}

/// A conversation keeps its `earlier` inputs unless they are given again.
async fn answer(
    server: Shared,
    app: App,
    ask: Ask,
    conversation: Option<String>,
    mut earlier: Map,
) -> Result<Response> {
    let user = ask.user.required()?;
    let mut given = ask.inputs.0.unwrap_or_default();
    server.resolve_inputs(&app.flow.graph.inputs, &mut given, &app.scope(), user).await?;
    earlier.extend(given);
    earlier.extend(app.pinned.clone());
    let files = server.resolve_files(&ask.files.unwrap_or_default(), &app.scope(), user).await?;
    let streams = ask.response_mode == Some(ResponseMode::Streaming);
    let request = RunRequest {
        inputs: earlier.clone(),
        query: ask.query,
        user: Some(user.into()),
        files,
        conversation: conversation.clone(),
        ..RunRequest::default()
    };
    let run = server.start(&app, request, streams).await?;
    let mut writer = EventWriter::new(&app, run.owner.clone(), conversation, earlier.into());
    if streams {
        return Ok(events(&server, writer, Some(&run), false));
    }
    let result = run.result().await;
    run.steps().iter().for_each(|step| writer.count(step));
    let body = match (&result.error, app.mode()) {
        (_, AppMode::Workflow) => {
            json!({
                "task_id": run.owner.run_id,
                "workflow_run_id": run.owner.run_id,
                "data": writer.run(&result, leat_store::now()),
            })
        }
        (Some(error), _) => return Err(ApiError::of_run("completion_request_error", error)),
        (None, _) => writer.message(&result),
    };
    Ok((
        [(header::CONTENT_TYPE, "application/json")],
        with_file_links(unmark(body.to_string()), &files_of(&run.owner.run_id)),
    )
        .into_response())
}

fn events(server: &Shared, mut writer: EventWriter, live: Option<&LiveRun>, through_pauses: bool) -> Response {
    writer.answer = through_pauses.then(String::new);
    let first = writer.opening();
    let id = writer.owner.run_id.clone();
    let rest = server.runs.follow(&id, live, through_pauses).flat_map(move |event| stream::iter(writer.write(event)));
    let event =
        move |data: serde_json::Value| Event::default().data(with_file_links(unmark(data.to_string()), &files_of(&id)));
    let ping = KeepAlive::new().interval(Duration::from_secs(10)).event(Event::default().event("ping"));
    event_stream(stream::iter(first).chain(rest).map(event), ping)
}

#[derive(Deserialize, IntoParams)]
pub struct Reopen {
    user: String,
    /// Also tell of the steps that have run already.
    include_state_snapshot: Option<String>,
    /// Stay open while the run waits for a person.
    continue_on_pause: Option<String>,
}

/// Opens a run's stream again.
#[utoipa::path(get, path = "/v1/workflow/{run_id}/events", tag = "dify", params(Reopen),
    responses((status = 200, description = "Its events")))]
pub async fn reopen(
    State(server): State<Shared>,
    app: App,
    Path(run_id): Path<String>,
    Query(asked): Query<Reopen>,
) -> Result<Response> {
    let owner = server.own_run(&app, &run_id, Some(&asked.user)).await?;
    let live = server.runs.live(&run_id);
    if let Some(run) = &live {
        server.runs.wait_until_stored(run).await;
    }
    let [snapshot, through_pauses] = [asked.include_state_snapshot, asked.continue_on_pause]
        .map(|it| it.is_some_and(|it| it == "1" || it.eq_ignore_ascii_case("true")));
    let run = server.runs.show(&run_id).await?;
    let mut writer = EventWriter::new(&app, owner, run.conversation, run.inputs);
    let ended = run.result.steps.iter().flatten().enumerate().filter(|(_, step)| !snapshot && !step.is_open());
    writer.past = ended.map(|(position, _)| position).collect();
    writer.ended_at = run.ended_at_ms.filter(|_| run.result.pending.is_empty());
    Ok(events(&server, writer, live.as_deref(), through_pauses))
}

macro_rules! stop_route {
    ($name:ident, $path:literal) => {
        /// Stops a run. One that has ended is left as it is.
        #[utoipa::path(post, path = $path, tag = "dify", responses((status = 200, description = "Success")))]
        pub async fn $name(
            State(server): State<Shared>,
            app: App,
            Path(task_id): Path<String>,
            Json(user): Json<User>,
        ) -> Result<Json<serde_json::Value>> {
            server.own_run(&app, &task_id, Some(user.required()?)).await?;
            server.stop(&task_id).await.map(|()| success())
        }
    };
}

stop_route!(stop_workflow, "/v1/workflows/tasks/{task_id}/stop");
stop_route!(stop_chat, "/v1/chat-messages/{task_id}/stop");
stop_route!(stop_completion, "/v1/completion-messages/{task_id}/stop");
