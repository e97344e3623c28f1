//! The chat page, and its replies.

use std::time::Duration;

use axum::Json;
use axum::extract::{Multipart, Path, Query, State};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use leat_core::effect::{Extras, Turn};
use leat_core::{Map, Status};
use leat_runtime::{RunRequest, masked};
use leat_store::{ChatOrder, StoredTurn};
use serde::Deserialize;
use serde_json::{Value, json};

use super::approvals::form;
use super::apps::fields;
use super::render::{ErrorPage, fragment, page};
use super::visit::{VISITOR, Visit, form_inputs, uploads_only};
use crate::Shared;
use crate::error::{ApiError, Result};
use crate::files::Upload;
use crate::files::with_file_links;
use crate::sessions::set_cookie;
use crate::sse::event_stream;
use leat_runtime::runs::RunEvent;

/// The whole answer is rendered each time, so pieces that come faster than this are sent together.
const FRAME: Duration = Duration::from_millis(40);

fn reply(visit: &Visit, run_id: &str, answer: &str, extras: &Extras) -> Value {
    let answer = with_file_links(answer.into(), &format!("{}/runs/{run_id}/files/", visit.base));
    json!({ "answer": answer, "extras": extras, "run_id": visit.is_operator().then_some(run_id) })
}

#[derive(Deserialize)]
pub struct Which {
    c: Option<String>,
}

pub async fn show(
    State(server): State<Shared>,
    visit: Visit,
    headers: HeaderMap,
    Query(Which { c }): Query<Which>,
) -> std::result::Result<Response, ErrorPage> {
    let owner = visit.app.conversations();
    let user = visit.user.clone();
    let open = c.clone().unwrap_or_default();
    let read = move |db: &leat_store::Db<'_>| {
        let chat = db.chat(&owner, &user, &open)?.map(|chat| chat.id);
        let turns = chat.map(|chat| db.turns(chat, None, 200)).transpose()?;
        let last_run = chat.map(|chat| db.last_run_of(chat)).transpose()?.flatten();
        Ok((db.chats(&owner, &user, ChatOrder::default(), None, 50)?, turns, last_run))
    };
    let (chats, turns, last_run) = server.store.read(read).await?;
    let turn = |stored: &StoredTurn| {
        let Turn { query, answer, extras, .. } = masked(&stored.turn).to_record().unwrap_or_default();
        json!({ "query": query, "reply": reply(&visit, &stored.run_id, &answer, &extras) })
    };
    let asks_inputs = match c.as_ref().filter(|_| turns.is_some()) {
        Some(name) => server.earlier_inputs(&visit.app, &visit.user, name).await?.is_empty(),
        None => true,
    };
    // It is no turn yet, so the page's script follows it.
    let mut unfinished = Value::Null;
    if let Some(run) = last_run.filter(|run| !turns.iter().flatten().any(|turn| turn.run_id == run.id)) {
        unfinished = json!({ "query": server.runs.status(&run.id).await?.query, "run_id": run.id });
    }
    let graph = &visit.app.flow.graph;
    let agent = visit.app.flow.agent.as_ref().map(|agent| &agent.settings);
    let (greeting, menu_items) =
        agent.map_or((&graph.opening.statement, &graph.opening.questions), |it| (&it.greeting, &it.menu_items));
    let named = chats.iter().filter(|chat| !chat.title.is_empty());
    let context = json!({
        "title": graph.name,
        "about": visit.app.public_description(),
        "base": visit.base,
        "app": visit.is_operator().then_some(&visit.app.name),
        "conversation": c.filter(|_| turns.is_some()),
        "turns": turns.iter().flatten().rev().map(turn).collect::<Value>(),
        "unfinished": unfinished,
        "chats": named.map(|chat| json!({ "name": chat.name, "title": chat.title })).collect::<Value>(),
        "opening": { "answer": greeting.as_deref().unwrap_or_default(), "extras": { "menu_items": menu_items } },
        "writes_greeting": agent.is_some_and(|it| it.auto_greeting),
        "fields": fields(&visit.app.open_inputs()),
        "asks_inputs": asks_inputs,
        "takes_files": visit.takes_attachments(),
        "is_agent": agent.is_some(),
    });
    let shown = page("chat", context)?;
    Ok((visit.visitor.map(|visitor| set_cookie(&headers, VISITOR, &visitor, 400 * 24 * 3600)), shown).into_response())
}

#[derive(Deserialize)]
pub struct Said {
    query: String,
    conversation: Option<String>,
    #[serde(default)]
    inputs: Map,
    #[serde(default)]
    files: Vec<leat_core::Value>,
}

pub async fn send(State(server): State<Shared>, visit: Visit, Json(said): Json<Said>) -> Result<Response> {
    let app = &visit.app;
    let user = &visit.user;
    let (conversation, mut inputs) = match said.conversation {
        Some(name) => (name.clone(), server.earlier_inputs(app, user, &name).await?),
        None => (uuid::Uuid::new_v4().to_string(), Map::new()),
    };
    if inputs.is_empty() {
        inputs = form_inputs(&app.flow.graph.inputs, said.inputs);
        server.resolve_inputs(&app.flow.graph.inputs, &mut inputs, &app.scope(), user).await?;
    }
    let request = RunRequest {
        inputs,
        files: server.resolve_files(&Vec::from_iter(said.files.iter().map(uploads_only)), &app.scope(), user).await?,
        query: Some(said.query),
        user: Some(user.clone()),
        conversation: Some(conversation.clone()),
        ..RunRequest::default()
    };
    let for_visitors = |error: ApiError| {
        if visit.is_operator() || error.code == "invalid_param" {
            error
        } else {
            ApiError::new(error.status, error.code, "This chat cannot answer just now.")
        }
    };
    let run = server.start(app, request, true).await.map_err(for_visitors)?;
    let events = server.runs.follow(&run.owner.run_id, Some(&run), true);
    Ok(frames(visit, run.owner.run_id.clone(), Some(conversation), events))
}

#[derive(Deserialize)]
pub struct Decision {
    action: String,
    #[serde(default)]
    inputs: Map,
}

pub async fn answer(
    State(server): State<Shared>,
    visit: Visit,
    Path((_, token)): Path<(String, String)>,
    Json(given): Json<Decision>,
) -> Result<Json<Value>> {
    let form = server.own_form(&visit.app, Some(&visit.user), &token).await?;
    server.submit_form(&visit.app, &visit.user, &token, &given.action, form_inputs(&form.fields, given.inputs)).await?;
    Ok(Json(json!({})))
}

pub async fn follow(
    State(server): State<Shared>,
    visit: Visit,
    Path((_, id)): Path<(String, String)>,
) -> Result<Response> {
    server.own_run(&visit.app, &id, Some(&visit.user)).await?;
    let events = server.runs.follow(&id, server.runs.live(&id).as_deref(), true);
    Ok(frames(visit, id, None, events))
}

/// Streams a reply as it grows. Each event has all of it, as `html`.
fn frames(
    visit: Visit,
    run_id: String,
    conversation: Option<String>,
    events: impl Stream<Item = RunEvent> + Send + 'static,
) -> Response {
    let mut answer = String::new();
    let frame = move |events: Vec<RunEvent>| {
        let mut ended = None;
        for event in events {
            ended = None;
            match event {
                RunEvent::Text(more) => answer.push_str(&more),
                RunEvent::Replace(whole) => answer = whole.to_string(),
                RunEvent::Ended(result) => ended = Some(result),
                _ => {}
            }
        }
        let (extras, error) = ended.as_ref().map(|it| (it.extras.clone(), it.error.as_ref())).unwrap_or_default();
        let mut reply = reply(&visit, &run_id, &answer, &extras);
        reply["status"] = json!(ended.as_ref().map_or(Status::Running, |it| it.status));
        reply["waiting"] = json!(ended.as_ref().and_then(|it| it.waiting_text()));
        reply["approvals"] = ended.iter().flat_map(|it| it.users_approvals()).map(form).collect();
        reply["base"] = json!(visit.base);
        reply["error"] = json!(error.filter(|_| visit.is_operator()).map(|error| &error.message));
        let html = fragment("reply", json!({ "reply": reply })).unwrap_or_default();
        let data = json!({ "conversation": conversation, "status": reply["status"], "html": html });
        Event::default().data(data.to_string())
    };
    let shown = events.filter(|it| std::future::ready(!matches!(it, RunEvent::Step(..))));
    let paced = shown.ready_chunks(4096).map(frame).then(|frame| async move {
        tokio::time::sleep(FRAME).await;
        frame
    });
    event_stream(paced, KeepAlive::default())
}

pub async fn upload(State(server): State<Shared>, visit: Visit, form: Multipart) -> Result<Json<Value>> {
    if !visit.takes_files() {
        return Err(ApiError::invalid("this chat takes no files"));
    }
    let (id, _) =
        server.keep_upload(&visit.app.scope(), Upload { user: visit.user, ..Upload::read(form).await? }).await?;
    Ok(Json(json!({ "upload_file_id": id })))
}

pub async fn file(
    State(server): State<Shared>,
    visit: Visit,
    Path((_, id, name)): Path<(String, String, String)>,
) -> Result<Response> {
    server.own_run(&visit.app, &id, Some(&visit.user)).await?;
    server.file_of_run(&id, &name).await
}
