//! A user's conversations and their messages.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use leat_core::effect::Turn;
use leat_core::{Map, Status, map, print};
use leat_runtime::masked;
use leat_store::{Chat, ChatOrder, ConversationId, Db, Rating, StoredTurn};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::events::resources;
use super::runs::require;
use super::{User, files_of, seconds, success};
use crate::apps::App;
use crate::error::{ApiError, Result};
use crate::files::with_file_links;
use crate::{Server, Shared};

impl Server {
    pub(crate) async fn chat(&self, app: &App, user: &str, id: &str) -> Result<Chat> {
        let app = app.conversations();
        let user = user.to_owned();
        let id = id.to_owned();
        self.store.read(move |db| db.chat(&app, &user, &id)).await?.ok_or_else(|| ApiError::not_found("conversation"))
    }

    /// Those of the conversation's last turn or, before it has one, of a first turn that is still under way.
    pub(crate) async fn earlier_inputs(&self, app: &App, user: &str, id: &str) -> Result<Map> {
        let chat = self.chat(app, user, id).await?;
        let read = move |db: &Db<'_>| {
            let runs = if chat.inputs.is_empty() { db.unfinished_runs(chat.id)? } else { Vec::new() };
            let Some(run) = runs.iter().rfind(|run| !matches!(run.status, Status::Failed | Status::Stopped)) else {
                return Ok(chat.inputs);
            };
            Ok(db.fields_of_start(run.key, &["inputs"])?.get("inputs").cloned().unwrap_or_default())
        };
        Ok(app.runtime.masker().unseal(&self.store.read(read).await?).as_object().cloned().unwrap_or_default())
    }

    /// The turns that wait for a person, each with its waiting text for an answer. Newest first.
    async fn waiting_turns(&self, chat: ConversationId) -> Result<Vec<StoredTurn>> {
        let mut turns = Vec::new();
        for row in self.store.read(move |db| db.unfinished_runs(chat)).await?.into_iter().rev() {
            if row.status == Status::Paused {
                let run = self.runs.status(&row.id).await?;
                let turn = map! { "query" => run.query, "answer" => run.result.waiting_text().unwrap_or_default() };
                turns.push(StoredTurn { run_id: row.id, at: row.started_at, rating: row.rating, turn: turn.into() });
            }
        }
        Ok(turns)
    }
}

#[derive(Deserialize, IntoParams)]
pub struct Page {
    #[serde(default)]
    user: String,
    /// For messages.
    conversation_id: Option<String>,
    /// The last conversation of the page before.
    last_id: Option<String>,
    /// The oldest message of the page before.
    first_id: Option<String>,
    limit: Option<u32>,
    /// `created_at` or `updated_at`, after `-` for the newest first.
    sort_by: Option<String>,
}

impl Page {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(20).clamp(1, 100) as usize
    }
}

fn paged(limit: usize, has_more: bool, data: impl Iterator<Item = Value>) -> Json<Value> {
    Json(json!({ "limit": limit, "has_more": has_more, "data": data.collect::<Value>() }))
}

/// A file is shown without its address, since there is no run to fetch it through.
fn shown(stored: &leat_core::Value) -> leat_core::Value {
    masked(stored).rewrite_strings(&|text| text.starts_with(leat_core::file::File::URL_PREFIX).then(String::new))
}

fn described(chat: &Chat) -> Value {
    json!({
        "id": chat.name,
        "name": print::text(&masked(&chat.title.as_str().into())),
        "inputs": shown(&chat.inputs),
        "status": "normal",
        "introduction": "",
        "created_at": seconds(chat.created_at),
        "updated_at": seconds(chat.updated_at),
    })
}

/// The user's conversations.
#[utoipa::path(get, path = "/v1/conversations", tag = "dify", params(Page),
    responses((status = 200, description = "A page of them")))]
pub async fn list(State(server): State<Shared>, app: App, Query(page): Query<Page>) -> Result<Json<Value>> {
    require(app.is_chat(), "not_chat_app", &app)?;
    let after = match page.last_id.as_deref().filter(|id| !id.is_empty()) {
        Some(id) => Some(server.chat(&app, &page.user, id).await?),
        None => None,
    };
    let sort = page.sort_by.as_deref().filter(|it| !it.is_empty()).unwrap_or("-updated_at");
    let limit = page.limit();
    if !matches!(sort.strip_prefix('-').unwrap_or(sort), "created_at" | "updated_at") {
        return Err(ApiError::invalid("`sort_by` is `created_at` or `updated_at`, after `-` for the newest first"));
    }
    let order = ChatOrder { by_creation: sort.ends_with("created_at"), oldest_first: !sort.starts_with('-') };
    let chats = server
        .store
        .read(move |db| db.chats(&app.conversations(), &page.user, order, after.as_ref(), limit as i64 + 1))
        .await?;
    Ok(paged(limit, chats.len() > limit, chats.iter().take(limit).map(described)))
}

/// The newest messages of a conversation, oldest first.
#[utoipa::path(get, path = "/v1/messages", tag = "dify", params(Page),
    responses((status = 200, description = "A page of them")))]
pub async fn messages(State(server): State<Shared>, app: App, Query(page): Query<Page>) -> Result<Json<Value>> {
    require(app.is_chat(), "not_chat_app", &app)?;
    let id = page.conversation_id.as_deref().ok_or_else(|| ApiError::invalid("`conversation_id` is required"))?;
    let chat = server.chat(&app, &page.user, id).await?;
    let limit = page.limit();
    let waiting = match page.first_id.as_deref().filter(|id| !id.is_empty()) {
        Some(first) => turn(&server, &app, &page.user, first).await.map(|_| Vec::new())?,
        None => server.waiting_turns(chat.id).await?,
    };
    let turns = server.store.read(move |db| db.turns(chat.id, page.first_id.as_deref(), limit as i64 + 1)).await?;
    let message = |StoredTurn { run_id, at, rating, turn }: &StoredTurn, status: &str| {
        let Turn { query, answer, extras, .. } = masked(turn).to_record().unwrap_or_default();
        json!({
            "id": run_id,
            "conversation_id": chat.name,
            "inputs": shown(&chat.inputs),
            "query": query,
            "answer": with_file_links(answer.to_string(), &files_of(run_id)),
            "message_files": [],
            "agent_thoughts": [],
            "feedback": rating.rating.as_ref().map(|it| json!({ "rating": it, "content": rating.comment })),
            "status": status,
            "retriever_resources": resources(&extras.sources.unwrap_or_default()),
            "created_at": seconds(*at),
        })
    };
    let answered = turns.iter().take(limit).rev().map(|turn| message(turn, "normal"));
    Ok(paged(limit, turns.len() > limit, answered.chain(waiting.iter().rev().map(|turn| message(turn, "paused")))))
}

#[derive(Deserialize, ToSchema)]
pub struct Rename {
    #[serde(flatten)]
    user: User,
    name: Option<String>,
    /// Name it after its last message.
    auto_generate: Option<bool>,
}

/// Renames a conversation.
#[utoipa::path(post, path = "/v1/conversations/{id}/name", tag = "dify",
    responses((status = 200, description = "The conversation")))]
pub async fn rename(
    State(server): State<Shared>,
    app: App,
    Path(id): Path<String>,
    Json(asked): Json<Rename>,
) -> Result<Json<Value>> {
    let mut chat = server.chat(&app, asked.user.required()?, &id).await?;
    let name = asked.name.filter(|name| !name.trim().is_empty());
    if name.is_none() && asked.auto_generate != Some(true) {
        return Err(ApiError::invalid("give `name`, or `auto_generate: true`"));
    }
    let rename = move |db: &Db<'_>| {
        let last = db.turns(chat.id, None, 1)?.pop().and_then(|last| masked(&last.turn).get("query").map(print::text));
        chat.title = name.unwrap_or_else(|| print::excerpt(&last.unwrap_or_default(), 60));
        db.rename_chat(chat.id, &chat.title).map(|()| chat)
    };
    Ok(Json(described(&server.store.write(rename).await?)))
}

/// Deletes a conversation. `user` is in a JSON body or in the query.
#[utoipa::path(delete, path = "/v1/conversations/{id}", tag = "dify", params(User), request_body = Option<User>,
    responses((status = 204, description = "It is gone")))]
pub async fn delete(
    State(server): State<Shared>,
    app: App,
    Path(id): Path<String>,
    Query(user): Query<User>,
    body: Bytes,
) -> Result<StatusCode> {
    let user = serde_json::from_slice(&body).ok().filter(|it: &User| it.user.is_some()).unwrap_or(user);
    let chat = server.chat(&app, user.required()?, &id).await?;
    server.store.write(move |db| db.delete_chat(chat.id)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// A conversation's variables.
#[utoipa::path(get, path = "/v1/conversations/{id}/variables", tag = "dify", params(Page),
    responses((status = 200, description = "A page of them")))]
pub async fn variables(
    State(server): State<Shared>,
    app: App,
    Path(id): Path<String>,
    Query(page): Query<Page>,
) -> Result<Json<Value>> {
    let chat = server.chat(&app, &page.user, &id).await?;
    let declared = &app.flow.graph.conversation;
    let values = shown(&chat.variables);
    let limit = page.limit();
    let rest = &declared
        [declared.iter().position(|it| Some(&*it.name) == page.last_id.as_deref()).map_or(0, |last| last + 1)..];
    let variable = |it: &leat_core::input::Input| {
        json!({
            "id": it.name,
            "name": it.name,
            "value_type": it.ty,
            "value": values.get(&it.name).unwrap_or(&it.default),
            "description": it.description,
            "created_at": seconds(chat.created_at),
            "updated_at": seconds(chat.updated_at),
        })
    };
    Ok(paged(limit, rest.len() > limit, rest.iter().take(limit).map(variable)))
}

#[derive(Deserialize, ToSchema)]
pub struct Feedback {
    #[serde(flatten)]
    user: User,
    /// `like`, `dislike`, or null to take it back.
    rating: Option<String>,
    /// What the user has to say of it.
    content: Option<String>,
}

/// Rates a message.
#[utoipa::path(post, path = "/v1/messages/{id}/feedbacks", tag = "dify",
    responses((status = 200, description = "Success")))]
pub async fn feedback(
    State(server): State<Shared>,
    app: App,
    Path(id): Path<String>,
    Json(given): Json<Feedback>,
) -> Result<Json<Value>> {
    let user = given.user.required()?;
    if turn(&server, &app, user, &id).await.is_err() {
        server.own_run(&app, &id, Some(user)).await?;
    }
    if !matches!(given.rating.as_deref(), None | Some("like" | "dislike")) {
        return Err(ApiError::invalid("`rating` is `like`, `dislike` or null"));
    }
    let comment = given.content.map(|text| app.runtime.masker().text(&text).into_owned());
    let rating = Rating { rating: given.rating, comment: comment.filter(|text| !text.is_empty()) };
    server.store.write(move |db| db.rate(&id, &rating)).await?;
    Ok(success())
}

/// The questions that an agent suggested after a message.
#[utoipa::path(get, path = "/v1/messages/{id}/suggested", tag = "dify", params(User),
    responses((status = 200, description = "The questions")))]
pub async fn suggested(
    State(server): State<Shared>,
    app: App,
    Path(id): Path<String>,
    Query(user): Query<User>,
) -> Result<Json<Value>> {
    let suggestions = turn(&server, &app, user.required()?, &id).await?.extras.suggestions;
    Ok(Json(json!({ "result": "success", "data": suggestions.unwrap_or_default() })))
}

async fn turn(server: &Server, app: &App, user: &str, id: &str) -> Result<Turn> {
    let app = app.conversations();
    let user = user.to_owned();
    let id = id.to_owned();
    let found = server.store.read(move |db| Ok(db.chat_of_turn(&app, &user, &id)?.and(db.turn_of_run(&id)?))).await?;
    found.and_then(|it| masked(&it.turn).to_record().ok()).ok_or_else(|| ApiError::not_found("message"))
}
