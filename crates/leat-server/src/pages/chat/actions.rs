//! What the chat page's script asks of the server.

use std::time::Duration;

use axum::Json;
use axum::extract::{Multipart, Path, Query, State};
use axum::response::Response;
use axum::response::sse::{Event, KeepAlive};
use futures_util::{StreamExt, stream};
use leat_core::{Map, Status};
use leat_runtime::runs::{LiveRun, Owner, RunEvent};
use leat_runtime::{RunRequest, RunResult};
use leat_store::{Db, Rating};
use serde::Deserialize;
use serde_json::{Value, json};

use super::turns::{Reader, version};
use super::visit::{Visit, form_inputs, uploads_only};
use crate::error::{ApiError, Result};
use crate::files::Upload;
use crate::pages::render::fragment;
use crate::sse::event_stream;
use crate::{Server, Shared};

/// The whole answer is rendered each time, so pieces that come faster than this are sent together.
const FRAME: Duration = Duration::from_millis(40);

/// A page shows no more turns that have not ended.
const MOST_WAITING: usize = 40;

type RunPath = Path<(String, String)>;

#[derive(Deserialize)]
pub struct NewMessage {
    query: String,
    conversation: Option<String>,
    #[serde(default)]
    inputs: Map,
    #[serde(default)]
    files: Vec<leat_core::Value>,
}

pub async fn send(State(server): State<Shared>, visit: Visit, Json(message): Json<NewMessage>) -> Result<Response> {
    let app = &visit.app;
    let user = &visit.user;
    let (conversation, mut inputs) = match message.conversation {
        Some(name) => (name.clone(), server.earlier_inputs(app, user, &name).await?),
        None => (uuid::Uuid::new_v4().to_string(), Map::new()),
    };
    if inputs.is_empty() {
        inputs = form_inputs(&app.flow.graph.inputs, message.inputs);
        server.resolve_inputs(&app.flow.graph.inputs, &mut inputs, &app.scope(), user).await?;
    }
    let files =
        server.resolve_files(&Vec::from_iter(message.files.iter().map(uploads_only)), &app.scope(), user).await?;
    let request = RunRequest {
        inputs,
        files,
        query: Some(message.query),
        conversation: Some(conversation),
        user: Some(user.clone()),
        ..RunRequest::default()
    };
    let conversation = request.conversation.clone();
    let run = server.start(app, request, true).await.map_err(|error| for_visitors(&visit, error))?;
    Ok(frames(&server, &visit, run.owner.run_id.clone(), Some(&run), conversation))
}

/// Goes on with the same run and today's file, so that nothing which has been done is done twice.
pub async fn retry(State(server): State<Shared>, visit: Visit, Path((_, id)): RunPath) -> Result<Response> {
    server.own_run(&visit.app, &id, Some(&visit.user)).await?;
    let resume = async { Ok(server.runs.resume(server.runs.resumption_as_mended(&id).await?).await?) };
    let run = resume.await.map_err(|error| for_visitors(&visit, error))?;
    Ok(frames(&server, &visit, id, Some(&run), None))
}

fn for_visitors(visit: &Visit, error: ApiError) -> ApiError {
    match error.code {
        code if visit.is_operator() || code == "invalid_param" => error,
        code => ApiError::new(error.status, code, &visit.words["cannot_answer"]),
    }
}

pub async fn follow(State(server): State<Shared>, visit: Visit, Path((_, id)): RunPath) -> Result<Response> {
    server.own_run(&visit.app, &id, Some(&visit.user)).await?;
    let live = server.runs.live(&id);
    Ok(frames(&server, &visit, id, live.as_deref(), None))
}

/// Streams a reply as it grows, with all of it in each event. It ends at a pause too, since a browser has only six
/// connections to a server, and the page then polls `waiting`.
fn frames(
    server: &Server,
    visit: &Visit,
    run_id: String,
    live: Option<&LiveRun>,
    conversation: Option<String>,
) -> Response {
    let reader = Reader::of(visit);
    let events =
        server.runs.follow(&run_id, live, false).filter(|it| std::future::ready(!matches!(it, RunEvent::Step(..))));
    let running = RunResult { status: Status::Running, ..RunResult::default() };
    let mut answer = String::new();
    let frame = move |events: Vec<RunEvent>| {
        let mut ended = None;
        for event in events {
            match event {
                RunEvent::Text(more) => answer.push_str(&more),
                RunEvent::Replace(whole) => answer = whole.to_string(),
                RunEvent::Ended(result) => ended = Some(result),
                _ => {}
            }
        }
        let reply = reader.reply(&run_id, &answer, ended.as_deref().unwrap_or(&running), &Rating::default());
        let html = fragment("reply", json!({ "reply": reply, "words": reader.words })).unwrap_or_default();
        let data = json!({ "conversation": conversation, "run": run_id, "status": reply["status"], "version": reply["version"], "html": html });
        Event::default().data(data.to_string())
    };
    // The first event tells the page the run's id, so that it can stop it or find it again.
    let paced = stream::iter([Vec::new()]).chain(events.ready_chunks(4096)).map(frame).then(|frame| async move {
        tokio::time::sleep(FRAME).await;
        frame
    });
    event_stream(paced, KeepAlive::default())
}

#[derive(Deserialize)]
pub struct Waiting {
    /// With commas between.
    runs: String,
}

/// The version of each of these runs that is the visitor's.
pub async fn waiting(
    State(server): State<Shared>,
    visit: Visit,
    Query(Waiting { runs }): Query<Waiting>,
) -> Result<Json<Value>> {
    let read = move |db: &Db<'_>| {
        let mut versions = json!({});
        for id in runs.split(',').take(MOST_WAITING) {
            let is_theirs = |owner: Owner| visit.app.has(&owner) && owner.user == visit.user;
            if let Some(run) = db.run(id)?.filter(|run| is_theirs(Owner::of(run))) {
                versions[id] =
                    version(run.status, db.approvals(run.key)?.iter().map(|approval| &approval.token)).into();
            }
        }
        Ok(versions)
    };
    Ok(Json(server.store.read(read).await?))
}

pub async fn stop(State(server): State<Shared>, visit: Visit, Path((_, id)): RunPath) -> Result<Json<Value>> {
    server.own_run(&visit.app, &id, Some(&visit.user)).await?;
    server.stop(&id).await.map(|()| Json(json!({})))
}

#[derive(Deserialize)]
pub struct NewRating {
    rating: Option<String>,
}

pub async fn rate(
    State(server): State<Shared>,
    visit: Visit,
    Path((_, id)): RunPath,
    Json(NewRating { rating }): Json<NewRating>,
) -> Result<Json<Value>> {
    server.rate(&visit.app, &visit.user, id, Rating { rating, comment: None }).await.map(|()| Json(json!({})))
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
