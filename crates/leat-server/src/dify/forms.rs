//! Approvals, as Dify's human-input forms.

use axum::Json;
use axum::extract::{Path, Query, State};
use leat_runtime::Pending;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Inputs, User, events};
use crate::apps::App;
use crate::error::{ApiError, Result};
use crate::{Server, Shared};

#[derive(Deserialize, ToSchema)]
pub struct Submission {
    #[serde(flatten)]
    user: User,
    action: String,
    #[serde(default)]
    inputs: Inputs,
}

async fn own_form(server: &Server, app: &App, user: Option<&str>, token: &str) -> Result<Pending> {
    let (owner, form) = server.runs.approval(token).await?;
    if owner.app != app.name || user.is_some_and(|user| user != owner.user) {
        return Err(ApiError::not_found("form"));
    }
    Ok(form?)
}

/// A form that waits for its answer.
#[utoipa::path(get, path = "/v1/form/human_input/{token}", tag = "dify", params(User),
    responses((status = 200, description = "The form")))]
pub async fn show(
    State(server): State<Shared>,
    app: App,
    Path(token): Path<String>,
    Query(user): Query<User>,
) -> Result<Json<Value>> {
    Ok(Json(events::form(&own_form(&server, &app, user.user.as_deref(), &token).await?)))
}

/// Answers a form, once, and lets its run go on.
#[utoipa::path(post, path = "/v1/form/human_input/{token}", tag = "dify",
    responses((status = 200, description = "It was accepted")))]
pub async fn submit(
    State(server): State<Shared>,
    app: App,
    Path(token): Path<String>,
    Json(given): Json<Submission>,
) -> Result<Json<Value>> {
    let user = given.user.required()?;
    let mut inputs = given.inputs.0.unwrap_or_default();
    let form = own_form(&server, &app, Some(user), &token).await?;
    server.resolve_inputs(&form.fields, &mut inputs, &app.name, user).await?;
    server.runs.answer(&form, &given.action, &inputs).await?;
    Ok(Json(json!({})))
}
