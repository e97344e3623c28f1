//! A user's conversations.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use leat_core::{Map, Status, print};
use leat_runtime::masked;
use leat_store::{Chat, ChatOrder, Db};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::runs::require;
use super::{User, seconds};
use crate::apps::App;
use crate::error::{ApiError, Result};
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
}

#[derive(Deserialize, IntoParams)]
pub struct Page {
    #[serde(default)]
    pub user: String,
    /// For messages.
    pub conversation_id: Option<String>,
    /// The last conversation of the page before.
    last_id: Option<String>,
    /// The oldest message of the page before.
    pub first_id: Option<String>,
    limit: Option<u32>,
    /// `created_at` or `updated_at`, after `-` for the newest first.
    sort_by: Option<String>,
}

impl Page {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(20).clamp(1, 100) as usize
    }
}

pub fn paged(limit: usize, has_more: bool, data: impl Iterator<Item = Value>) -> Json<Value> {
    Json(json!({ "limit": limit, "has_more": has_more, "data": data.collect::<Value>() }))
}

/// A file is shown without its address, since there is no run to fetch it through.
pub fn shown(stored: &leat_core::Value) -> leat_core::Value {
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
