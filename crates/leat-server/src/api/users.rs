//! The users of apps.

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;

use crate::Shared;
use crate::error::Result;

// A misspelt `app` must not delete what the user has with every app.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// Only what the user has with this app.
    app: Option<String>,
}

/// Deletes a user's runs, conversations, ratings and uploads for good.
#[utoipa::path(delete, path = "/api/users/{name}", tag = "runs", params(Params),
    responses((status = 200, description = "How many runs, conversations and uploads were deleted")))]
pub async fn delete(
    State(server): State<Shared>,
    Path(name): Path<String>,
    Query(params): Query<Params>,
) -> Result<Json<Value>> {
    Ok(Json(json!({ "deleted": server.runs.delete_user(&name, params.app).await? })))
}
