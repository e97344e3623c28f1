//! Apps, and starting their runs.

use axum::Json;
use axum::extract::{Multipart, Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use leat_runtime::RunRequest;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::runs::Wait;
use crate::dify::Inputs;
use crate::error::{ApiError, Result};
use crate::files::Upload;
use crate::{Server, Shared};

pub async fn describe_app(server: &Server, name: &str) -> Option<Value> {
    let apps = server.apps();
    let app = server.app(name).await.ok();
    let file = apps.files.get(name);
    let graph = app.as_ref().map(|app| &app.flow.graph);
    (file.is_some() || app.is_some()).then(|| {
        json!({
            "name": name,
            "file": file.map(|file| file.path.strip_prefix(&server.folder).unwrap_or(&file.path).to_string_lossy()),
            "mode": app.as_ref().map(|app| app.mode().name()),
            "title": graph.map(|graph| &graph.name),
            "description": graph.map(|graph| &graph.description),
            "inputs": graph.map(|graph| &graph.inputs),
            "triggers": graph.map(|graph| graph.triggers.iter().map(|it| &it.id).collect::<Vec<_>>()),
            "diagnostics": file.iter().flat_map(|file| file.checked.located()).collect::<Vec<_>>(),
        })
    })
}

pub async fn describe_apps(server: &Server) -> Result<Vec<Value>> {
    let mut apps = Vec::new();
    for name in server.app_names().await? {
        apps.extend(describe_app(server, &name).await);
    }
    Ok(apps)
}

/// Every app. One that has never been free of errors has no `mode`.
#[utoipa::path(get, path = "/api/apps", tag = "apps", responses((status = 200, description = "The apps")))]
pub async fn list(State(server): State<Shared>) -> Result<Json<Value>> {
    Ok(Json(json!({ "apps": describe_apps(&server).await? })))
}

/// One app, with the diagnostics of its file as it is now.
#[utoipa::path(get, path = "/api/apps/{name}", tag = "apps", responses((status = 200, description = "The app")))]
pub async fn show(State(server): State<Shared>, Path(name): Path<String>) -> Result<Json<Value>> {
    describe_app(&server, &name).await.map(Json).ok_or_else(|| ApiError::not_found("app"))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// A file is `{"upload_file_id": …}` or `{"url": …}`.
    #[serde(default)]
    inputs: Inputs,
    query: Option<String>,
    user: Option<String>,
    /// Any name. It is made on first use.
    #[serde(alias = "conversation_id")]
    conversation: Option<String>,
    /// Whether to wait for the result. By default, true.
    wait: Option<bool>,
}

/// Runs an app, an unpublished agent too.
#[utoipa::path(post, path = "/api/apps/{name}/runs", tag = "runs", params(Wait),
    responses((status = 200, description = "The result"), (status = 202, description = "The run's id")))]
pub async fn start(
    State(server): State<Shared>,
    Path(name): Path<String>,
    Query(in_query): Query<Wait>,
    Json(asked): Json<Start>,
) -> Result<Response> {
    let app = server.app(&name).await?;
    let Start { inputs, query, user, conversation, wait } = asked;
    let wait = wait.or(in_query.wait);
    let mut inputs = inputs.0.unwrap_or_default();
    server.resolve_inputs(&app.flow.graph.inputs, &mut inputs, &name, user.as_deref().unwrap_or_default()).await?;
    let run = server
        .start(&app, RunRequest { inputs, query, user, conversation, ..RunRequest::default() }, wait == Some(false))
        .await?;
    super::runs::reply(&server, &run, wait).await
}

/// Stores a file, for an input of the app.
#[utoipa::path(post, path = "/api/apps/{name}/files", tag = "apps",
    request_body(content = Upload, content_type = "multipart/form-data"),
    responses((status = 201, description = "Its `upload_file_id`")))]
pub async fn upload(
    State(server): State<Shared>,
    Path(name): Path<String>,
    form: Multipart,
) -> Result<(StatusCode, Json<Value>)> {
    let (id, _) = server.keep_upload(&server.app(&name).await?.name, Upload::read(form).await?).await?;
    Ok((StatusCode::CREATED, Json(json!({ "upload_file_id": id }))))
}
