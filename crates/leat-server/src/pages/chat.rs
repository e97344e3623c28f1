//! The chat page. It is reached by a shared link, or by an operator as `/chat/@APP`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequestParts, Multipart, Path, Query, State};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use leat_core::effect::{Extras, Turn};
use leat_core::expr::Root;
use leat_core::{Map, Node, print};
use leat_runtime::{RunRequest, Status, conversations_of, masked};
use leat_store::{ChatOrder, StoredTurn};
use serde::Deserialize;
use serde_json::{Value, json};

use super::apps::fields;
use super::render::{ErrorPage, fragment, page};
use crate::apps::App;
use crate::auth::{Caller, unauthorized};
use crate::error::{ApiError, Result};
use crate::files::Upload;
use crate::live::Happening;
use crate::sessions::{cookie, require_own_page, set_cookie};
use crate::{Shared, keys};

const VISITOR: &str = "leat_visitor";

/// The whole answer is rendered each time, so pieces that come faster than this are sent together.
const FRAME: Duration = Duration::from_millis(40);

pub struct Visit {
    app: App,
    user: String,
    /// The page's own path.
    base: String,
    is_operator: bool,
    /// The cookie of a visitor, who has no other name.
    visitor: Option<String>,
}

impl FromRequestParts<Shared> for Visit {
    type Rejection = ErrorPage;

    async fn from_request_parts(parts: &mut Parts, server: &Shared) -> std::result::Result<Visit, ErrorPage> {
        let Path(mut named) = Path::<HashMap<String, String>>::from_request_parts(parts, server)
            .await
            .map_err(|_| ApiError::not_found("page"))?;
        let (door, gone) =
            (named.remove("door").unwrap_or_default(), || unauthorized("this link does not work, or no longer does"));
        let (app, visitor) = match door.strip_prefix('@') {
            Some(name) if server.caller_or_operator(&parts.method, &parts.headers).await? == Caller::Admin => {
                (server.app(name).await?, None)
            }
            Some(_) => return Err(gone().into()),
            None => {
                let link =
                    keys::find(&server.store, &door).await?.filter(|key| key.kind == keys::LINK).ok_or_else(gone)?;
                require_own_page(&parts.method, &parts.headers).and_then(|()| server.count_request(&link.id))?;
                let known = cookie(&parts.headers, VISITOR)
                    .filter(|it| it.len() == 32 && it.bytes().all(|byte| byte.is_ascii_hexdigit()));
                let app = server
                    .public_app(&link.app.unwrap_or_default())
                    .await
                    .map_err(|_| ApiError::new(404, "not_found", "this chat is not available now"))?;
                (app, Some(known.map_or_else(|| uuid::Uuid::new_v4().simple().to_string(), Into::into)))
            }
        };
        // The name is shown to operators, so it must not be the cookie itself.
        let user =
            visitor.as_ref().map_or("operator".into(), |cookie| format!("visitor-{}", &print::sha256(cookie)[..24]));
        let base = format!("/chat/{}", String::from_iter(print::url_encoded(&door)));
        app.is_chat()
            .then_some(Visit { app, user, base, is_operator: visitor.is_none(), visitor })
            .ok_or_else(|| ApiError::not_found("chat").into())
    }
}

impl Visit {
    fn reply(&self, server: &Shared, run_id: &str, answer: &str, extras: &Extras) -> Value {
        let answer = server.with_file_links(answer.into(), &format!("{}/runs/{run_id}/files/", self.base));
        json!({ "answer": answer, "extras": extras, "run_id": self.is_operator.then_some(run_id) })
    }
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
    let (owner, user, open) = (conversations_of(&visit.app.name), visit.user.clone(), c.clone().unwrap_or_default());
    let read = move |db: &leat_store::Db<'_>| {
        let turns = db.chat(&owner, &user, &open)?.map(|chat| db.turns(chat.id, None, 200)).transpose()?;
        Ok((db.chats(&owner, &user, ChatOrder::default(), None, 50)?, turns))
    };
    let (chats, turns) = server.store.read(read).await?;
    let turn = |stored: &StoredTurn| {
        let Turn { query, answer, extras, .. } = masked(&stored.turn).to_record().unwrap_or_default();
        json!({ "query": query, "reply": visit.reply(&server, &stored.run_id, &answer, &extras) })
    };
    let (graph, agent) = (&visit.app.flow.graph, visit.app.flow.agent.as_ref().map(|agent| &agent.settings));
    let (greeting, menu_items) =
        agent.map_or((&graph.opening.statement, &graph.opening.questions), |it| (&it.greeting, &it.menu_items));
    let shown = page(
        "chat",
        json!({
            "title": graph.name, "about": graph.description.as_ref().filter(|_| agent.is_none()), "base": visit.base, "app": visit.is_operator.then_some(&visit.app.name),
            "conversation": c.filter(|_| turns.is_some()), "turns": turns.iter().flatten().rev().map(turn).collect::<Value>(),
            "chats": chats.iter().filter(|chat| !chat.title.is_empty()).map(|chat| json!({ "name": chat.name, "title": chat.title })).collect::<Value>(),
            "opening": { "answer": greeting.as_deref().unwrap_or_default(), "extras": { "menu_items": menu_items } }, "writes_greeting": agent.is_some_and(|it| it.auto_greeting),
            "fields": fields(&graph.inputs), "takes_files": agent.is_some() || graph.nodes.iter().flat_map(Node::refs).any(|it| it.root == Root::Sys && &*it.field == "files"),
        }),
    )?;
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

/// Streams the reply as it grows. Each event has all of it, as `html`.
pub async fn send(State(server): State<Shared>, visit: Visit, Json(mut said): Json<Said>) -> Result<Response> {
    let (app, user) = (&visit.app, &visit.user);
    server.resolve_inputs(&app.flow.graph.inputs, &mut said.inputs, &app.name, user).await?;
    let (conversation, earlier) = match said.conversation {
        Some(name) => (name.clone(), app.project.unsealed(&server.chat(&app.name, user, &name).await?.inputs)),
        None => (uuid::Uuid::new_v4().to_string(), leat_core::Value::Null),
    };
    let (inputs, files) = (
        earlier.as_object().cloned().unwrap_or_default().into_iter().chain(said.inputs).collect(),
        server.resolve_files(&said.files, &app.name, user).await?,
    );
    let request = RunRequest {
        inputs,
        files,
        query: Some(said.query),
        user: Some(user.clone()),
        conversation: Some(conversation.clone()),
        ..RunRequest::default()
    };
    let for_visitors = |error: ApiError| {
        if visit.is_operator || error.code == "invalid_param" {
            error
        } else {
            ApiError::new(error.status, error.code, "This chat cannot answer just now.")
        }
    };
    let run = server.start(app, request, true).await.map_err(for_visitors)?;
    let (id, mut answer) = (run.owner.run_id.clone(), String::new());
    let frames = server
        .follow(&id, Some(&run), true)
        .filter(|it| std::future::ready(!matches!(it, Happening::Step(..))))
        .ready_chunks(4096)
        .map(move |happenings| {
            let mut ended = None;
            for happening in happenings {
                ended = None;
                match happening {
                    Happening::Text(more) => answer.push_str(&more),
                    Happening::Replace(whole) => answer = whole.to_string(),
                    Happening::Ended(result) => ended = Some(result),
                    _ => {}
                }
            }
            let mut reply =
                visit.reply(&server, &id, &answer, &ended.as_ref().map(|it| it.extras.clone()).unwrap_or_default());
            reply["status"] = json!(ended.as_ref().map_or(Status::Running, |it| it.status));
            reply["error"] = json!(
                ended
                    .as_ref()
                    .and_then(|it| it.error.as_ref())
                    .filter(|_| visit.is_operator)
                    .map(|error| &error.message)
            );
            let html = fragment("reply", json!({ "reply": reply })).unwrap_or_default();
            Ok::<_, Infallible>(
                Event::default()
                    .data(json!({ "conversation": conversation, "status": reply["status"], "html": html }).to_string()),
            )
        });
    let paced = frames.then(|frame| async move { (tokio::time::sleep(FRAME).await, frame).1 });
    Ok(([("x-accel-buffering", "no")], Sse::new(paced).keep_alive(KeepAlive::default())).into_response())
}

pub async fn upload(State(server): State<Shared>, visit: Visit, form: Multipart) -> Result<Json<Value>> {
    let (id, _) = server.keep_upload(&visit.app.name, Upload { user: visit.user, ..Upload::read(form).await? }).await?;
    Ok(Json(json!({ "upload_file_id": id })))
}

pub async fn file(
    State(server): State<Shared>,
    visit: Visit,
    Path((_, id, name)): Path<(String, String, String)>,
) -> Result<Response> {
    server.own_run(&id, &visit.app.name, Some(&visit.user)).await?;
    server.file_of_run(&id, &name).await
}
