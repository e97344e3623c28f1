//! Approvals, as Dify's human-input forms.

use axum::Json;
use axum::extract::{Path, Query, State};
use leat_core::Map;
use leat_runtime::{Pending, Respondent};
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

impl Server {
    /// An approval that is open, of this app's run, and that its user may answer.
    pub(crate) async fn own_form(&self, app: &App, user: Option<&str>, token: &str) -> Result<Pending> {
        let missing = || ApiError::not_found("form");
        let (owner, form) = self.runs.approval(token).await?;
        if !app.has(&owner) || user.is_some_and(|user| user != owner.user) {
            return Err(missing());
        }
        Some(form?).filter(|form| form.by.has_user()).ok_or_else(missing)
    }

    pub(crate) async fn submit_form(
        &self,
        app: &App,
        user: &str,
        token: &str,
        action: &str,
        mut inputs: Map,
    ) -> Result<()> {
        let form = self.own_form(app, Some(user), token).await?;
        self.resolve_inputs(&form.fields, &mut inputs, &app.scope(), user).await?;
        self.runs.answer(&form, action, &inputs, Respondent::User { name: user.into() }).await?;
        Ok(())
    }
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
    Ok(Json(events::form(&server.own_form(&app, user.user.as_deref(), &token).await?)))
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
    server.submit_form(&app, given.user.required()?, &token, &given.action, given.inputs.0.unwrap_or_default()).await?;
    Ok(Json(json!({})))
}
