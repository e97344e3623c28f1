//! The chat page. The server renders each reply, and the page's script sends messages and puts replies in place.

mod actions;
mod opening;
mod turns;
mod visit;
mod words;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use leat_core::Map;
use leat_core::lock;
use leat_store::ChatOrder;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::turns::{Reader, transcript};
use self::visit::{VISITOR, Visit};
use super::apps::fields;
use super::render::{ErrorPage, fragment};
use crate::Shared;
use crate::sessions::{set_cookie, set_cookie_in_frame};

const VISITOR_SECONDS: i64 = 400 * 24 * 3600;

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/chat/{door}", get(show))
        .route("/chat/{door}/embed.js", get(async || super::assets::asset(Path("embed.js".into())).await))
        .route("/chat/{door}/messages", post(actions::send))
        .route("/chat/{door}/approvals/{token}", post(actions::answer))
        .route("/chat/{door}/files", post(actions::upload))
        .route("/chat/{door}/waiting", get(actions::waiting))
        .route("/chat/{door}/runs/{id}", get(actions::follow))
        .route("/chat/{door}/runs/{id}/retry", post(actions::retry))
        .route("/chat/{door}/runs/{id}/stop", post(actions::stop))
        .route("/chat/{door}/runs/{id}/rating", post(actions::rate))
        .route("/chat/{door}/runs/{id}/files/{name}", get(actions::file))
}

#[derive(Deserialize)]
struct Params {
    c: Option<String>,
}

async fn show(
    State(server): State<Shared>,
    visit: Visit,
    headers: HeaderMap,
    Query(Params { c }): Query<Params>,
) -> Result<Response, ErrorPage> {
    let owner = visit.app.conversations();
    let user = visit.user.clone();
    let read = move |db: &leat_store::Db<'_>| {
        Ok((db.chats(&owner, &user, ChatOrder::default(), None, 50)?, db.chat(&owner, &user, &c.unwrap_or_default())?))
    };
    let (chats, open) = server.store.read(read).await?;
    let (turns, inputs) = match &open {
        Some(chat) => (
            transcript(&server, &Reader::of(&visit), chat.id).await?,
            server.earlier_inputs(&visit.app, &visit.user, &chat.name).await?,
        ),
        None => (Vec::new(), Map::new()),
    };
    let agent = visit.app.flow.agent.as_ref().map(|agent| &agent.settings);
    let mut asked = visit.app.open_inputs();
    asked.retain(|input| !input.hidden);
    let named = chats.iter().filter(|chat| !chat.title.is_empty());
    let context = json!({
        "words": visit.words,
        "title": visit.app.flow.graph.name,
        "about": visit.app.public_description(),
        "base": visit.base,
        "app": visit.is_operator().then_some(&visit.app.name),
        "settings_fault": lock(&server.settings_fault).as_ref().filter(|_| visit.is_operator()),
        "conversation": open.as_ref().map(|chat| &chat.name),
        "turns": turns,
        "chats": named.map(|chat| json!({ "name": chat.name, "title": chat.title })).collect::<Value>(),
        "opening": opening::of(&visit.app, &inputs),
        "writes_greeting": open.is_none() && agent.is_some_and(|it| it.auto_greeting),
        "fields": fields(if inputs.is_empty() { &asked } else { &[] }),
        "takes_files": visit.takes_attachments(),
        "is_agent": agent.is_some(),
    });
    let page = Html(fragment("chat", context)?);
    let Some(visitor) = visit.visitor else { return Ok(page.into_response()) };
    let is_framed = headers.get("sec-fetch-dest").is_some_and(|it| it == "iframe");
    let cookie = match is_framed {
        true => set_cookie_in_frame(VISITOR, &visitor, VISITOR_SECONDS),
        false => set_cookie(&headers, VISITOR, &visitor, VISITOR_SECONDS),
    };
    let policy = [(header::CONTENT_SECURITY_POLICY, super::policy_framed_by(&server.settings.embed_origins))];
    Ok((cookie, policy, page).into_response())
}
