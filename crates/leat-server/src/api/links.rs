//! Links that share an app's chat page.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use leat_runtime::checks;
use leat_settings::Dollars;
use leat_store::KeyKind;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::Shared;
use crate::dify::Inputs;
use crate::error::{ApiError, Result};
use crate::keys::{self, Key};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLink {
    /// Inputs that its visitors cannot change.
    #[serde(default)]
    inputs: Inputs,
    /// What the model calls of its visitors may cost in a day, in US dollars.
    #[schema(value_type = Option<f64>, minimum = 0)]
    daily_budget: Option<Dollars>,
}

/// Makes a link to the app's chat page. It is shown only this once, and reaches nothing else.
#[utoipa::path(post, path = "/api/apps/{name}/links", tag = "apps", request_body = Option<NewLink>,
    responses((status = 201, description = "Its `id` and `path`")))]
pub async fn create(
    State(server): State<Shared>,
    Path(name): Path<String>,
    body: Bytes,
) -> Result<(StatusCode, Json<Value>)> {
    let app = server.public_app(&name).await?;
    if !app.is_chat() {
        return Err(ApiError::new(400, "not_chat_app", "only a chatflow or an agent has a chat page"));
    }
    let asked: Option<NewLink> = if body.is_empty() {
        None
    } else {
        Json::from_bytes(&body).map_err(|error| ApiError::invalid(error.body_text()))?.0
    };
    let asked = asked.unwrap_or_default();
    let pinned = keys::pinned(&app.flow.graph.inputs, asked.inputs.0.unwrap_or_default())?;
    let daily_budget = asked.daily_budget.map(|dollars| dollars.0);
    if daily_budget.is_some() {
        checks::require_prices(&app.runtime, &app.flow)?;
    }
    let link = Key { kind: KeyKind::Link, app: Some(name), pinned, daily_budget, ..Key::default() };
    let secret = keys::create(&server.store, link).await?;
    Ok((StatusCode::CREATED, Json(json!({ "id": keys::id_of(&secret), "path": format!("/chat/{secret}") }))))
}

/// Makes a link stop working.
#[utoipa::path(delete, path = "/api/links/{id}", tag = "apps",
    responses((status = 204, description = "It is revoked")))]
pub async fn revoke(State(server): State<Shared>, Path(id): Path<String>) -> Result<StatusCode> {
    let revoke = move |db: &leat_store::Db<'_>| {
        Ok(db.keys()?.iter().any(|key| key.id == id && key.kind == KeyKind::Link) && db.revoke_key(&id)?)
    };
    let existed = server.store.write(revoke).await?;
    server.store.sync().await?;
    existed.then_some(StatusCode::NO_CONTENT).ok_or_else(|| ApiError::not_found("link"))
}
