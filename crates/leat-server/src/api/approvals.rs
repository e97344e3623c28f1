//! Approvals, as staff see them. An approver gets those of their roles, and nothing else of their runs.

use axum::extract::{Multipart, Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use leat_core::file::File;
use leat_runtime::runs::{Owner, Rejection};
use leat_runtime::{Pending, Respondent};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::runs::{Wait, reply};
use crate::auth::Caller;
use crate::dify::Inputs;
use crate::error::{ApiError, Result};
use crate::files::{Upload, with_prompt_links};
use crate::{Server, Shared};

/// With addresses for the files in its prompt that an approver can open.
pub fn with_links(pending: Pending) -> Pending {
    let base = format!("/api/approvals/{}/files/", pending.token);
    with_prompt_links(pending, &base)
}

fn described(owner: &Owner, pending: Pending) -> Value {
    let mut approval = json!(with_links(pending));
    approval["run_id"] = json!(owner.run_id);
    approval["app"] = json!(owner.app);
    approval["user"] = json!(Some(&owner.user).filter(|user| !user.is_empty()));
    approval
}

impl Server {
    /// An approval that is open, and that this caller may answer.
    pub(crate) async fn approval_for(&self, caller: &Caller, token: &str) -> Result<(Owner, Pending, Respondent)> {
        let missing = || ApiError::not_found("approval");
        let (owner, pending) = self.runs.approval(token).await.map_err(|rejection| match rejection {
            Rejection::NoSuchApproval => missing(),
            other => other.into(),
        })?;
        let pending = pending?;
        let respondent = caller.respondent_for(&pending.by).ok_or_else(missing)?;
        Ok((owner, pending, respondent))
    }
}

/// The oldest thousand approvals that wait, of those that the key may answer.
#[utoipa::path(get, path = "/api/approvals", tag = "approvals",
    responses((status = 200, description = "The approvals")))]
pub async fn list(State(server): State<Shared>, Extension(caller): Extension<Caller>) -> Result<Json<Value>> {
    let waiting = server
        .runs
        .waiting_approvals(1000, caller.roles())
        .await?
        .into_iter()
        .map(|(run, pending)| described(&Owner::named(&run), pending));
    Ok(Json(json!({ "approvals": waiting.collect::<Value>() })))
}

/// One that waits.
#[utoipa::path(get, path = "/api/approvals/{token}", tag = "approvals",
    responses((status = 200, description = "The approval")))]
pub async fn show(
    State(server): State<Shared>,
    Extension(caller): Extension<Caller>,
    Path(token): Path<String>,
) -> Result<Json<Value>> {
    let (owner, pending, _) = server.approval_for(&caller, &token).await?;
    Ok(Json(described(&owner, pending)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    action: String,
    #[serde(default)]
    inputs: Inputs,
}

/// Answers an approval, and goes on. An approver is given only the run's id and status.
#[utoipa::path(post, path = "/api/approvals/{token}", tag = "approvals", params(Wait),
    responses((status = 200, description = "The result"), (status = 202, description = "The run's id")))]
pub async fn answer(
    State(server): State<Shared>,
    Extension(caller): Extension<Caller>,
    Path(token): Path<String>,
    Query(asked): Query<Wait>,
    Json(given): Json<Decision>,
) -> Result<Response> {
    let (owner, pending, respondent) = server.approval_for(&caller, &token).await?;
    let mut inputs = given.inputs.0.unwrap_or_default();
    server.resolve_inputs(&pending.fields, &mut inputs, &owner.app, "").await?;
    let run = server.runs.answer(&pending, &given.action, &inputs, respondent).await?;
    if caller.is_admin() || asked.wait == Some(false) {
        return reply(&server, &run, asked.wait).await;
    }
    Ok(Json(json!({ "run_id": owner.run_id, "status": run.result().await.status })).into_response())
}

/// Stores a file, for a field of the approval.
#[utoipa::path(post, path = "/api/approvals/{token}/files", tag = "approvals",
    request_body(content = Upload, content_type = "multipart/form-data"),
    responses((status = 201, description = "Its `upload_file_id`")))]
pub async fn upload(
    State(server): State<Shared>,
    Extension(caller): Extension<Caller>,
    Path(token): Path<String>,
    form: Multipart,
) -> Result<(StatusCode, Json<Value>)> {
    let (owner, pending, _) = server.approval_for(&caller, &token).await?;
    if !pending.fields.iter().any(|field| field.ty.holds_files()) {
        return Err(ApiError::invalid("this approval takes no files"));
    }
    let upload = Upload::read(form).await?;
    let (id, _) = server.keep_upload(&owner.app, Upload { user: String::new(), ..upload }).await?;
    Ok((StatusCode::CREATED, Json(json!({ "upload_file_id": id }))))
}

/// A file that the approval's prompt names.
#[utoipa::path(get, path = "/api/approvals/{token}/files/{name}", tag = "approvals",
    responses((status = 200, description = "Its bytes")))]
pub async fn file(
    State(server): State<Shared>,
    Extension(caller): Extension<Caller>,
    Path((token, name)): Path<(String, String)>,
) -> Result<Response> {
    let (owner, pending, _) = server.approval_for(&caller, &token).await?;
    if !pending.prompt.contains(&format!("{}{name}", File::URL_PREFIX)) {
        return Err(ApiError::not_found("file"));
    }
    server.file_of_run(&owner.run_id, &name).await
}
