//! The conversations of all apps, with their ratings, and one conversation.

use axum::extract::{Path, Query, State};
use leat_store::{ChatFilter, ChatSummary};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::chat::{Reader, transcript};
use super::render::{Page, page};
use crate::Shared;
use crate::error::ApiError;

const PER_PAGE: usize = 50;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Params {
    app: String,
    rating: String,
    before: Option<i64>,
}

fn described(chat: &ChatSummary) -> Value {
    let app = chat.owner.strip_prefix('/').and_then(|scope| scope.split('/').next());
    json!({ "app": app.unwrap_or(&chat.owner), "of": chat })
}

pub async fn list(State(server): State<Shared>, Query(params): Query<Params>) -> Page {
    let limit = PER_PAGE as i64 + 1;
    let filter =
        ChatFilter { app: Some(params.app.clone()), rating: Some(params.rating.clone()), before: params.before, limit };
    let chats = server.store.read(move |db| db.chat_summaries(&filter)).await?;
    page(
        "conversations",
        json!({
            "chats": chats.iter().take(PER_PAGE).map(described).collect::<Value>(),
            "has_more": chats.len() > PER_PAGE,
            "which": params,
            "apps": server.app_names().await?,
        }),
    )
}

pub async fn show(State(server): State<Shared>, Path(key): Path<i64>) -> Page {
    let filter = ChatFilter { before: Some(key.saturating_add(1)), limit: 1, ..ChatFilter::default() };
    let found = server.store.read(move |db| db.chat_summaries(&filter)).await?.pop();
    let chat = found.filter(|chat| chat.key == key).ok_or_else(|| ApiError::not_found("conversation"))?;
    let reader = Reader::reviewer();
    let turns = transcript(&server, &reader, chat.id()).await?;
    page("conversation", json!({ "chat": described(&chat), "turns": turns, "words": reader.words }))
}
