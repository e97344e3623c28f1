//! Links that share an app's chat page.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use leat_store::KeyKind;
use serde_json::{Value, json};

use crate::Shared;
use crate::error::{ApiError, Result};
use crate::keys::{self, Key};

/// Makes a link to the app's chat page. It is shown only this once, and reaches nothing else.
#[utoipa::path(post, path = "/api/apps/{name}/links", tag = "apps",
    responses((status = 201, description = "Its `id` and `path`")))]
pub async fn create(State(server): State<Shared>, Path(name): Path<String>) -> Result<(StatusCode, Json<Value>)> {
    if !server.public_app(&name).await?.is_chat() {
        return Err(ApiError::new(400, "not_chat_app", "only a chatflow or an agent has a chat page"));
    }
    let secret = keys::create(&server.store, Key { kind: KeyKind::Link, app: Some(name), ..Key::default() }).await?;
    Ok((StatusCode::CREATED, Json(json!({ "id": keys::id_of(&secret), "path": format!("/chat/{secret}") }))))
}

/// Makes a link stop working.
#[utoipa::path(delete, path = "/api/links/{id}", tag = "apps",
    responses((status = 204, description = "It is revoked")))]
pub async fn revoke(State(server): State<Shared>, Path(id): Path<String>) -> Result<StatusCode> {
    let revoke = move |db: &leat_store::Db<'_>| {
        Ok(db.keys()?.iter().any(|key| key.id == id && key.kind == KeyKind::Link) && db.revoke_key(&id)?)
    };
    server.store.write(revoke).await?.then_some(StatusCode::NO_CONTENT).ok_or_else(|| ApiError::not_found("link"))
}
