//! Uploads.

use axum::Json;
use axum::extract::{Multipart, Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use leat_core::file::File;
use serde_json::{Value, json};

use super::{User, seconds};
use crate::Shared;
use crate::apps::App;
use crate::error::{ApiError, Result};
use crate::files::{Upload, download};

/// Stores a file, for this user to name in later requests.
#[utoipa::path(post, path = "/v1/files/upload", tag = "dify",
    request_body(content = Upload, content_type = "multipart/form-data"),
    responses((status = 201, description = "The upload")))]
pub async fn upload(State(server): State<Shared>, app: App, form: Multipart) -> Result<(StatusCode, Json<Value>)> {
    let upload = Upload::read(form).await?;
    let user = User { user: Some(upload.user.clone()) };
    user.required()?;
    let (id, File { name, size, extension, mime_type, .. }) = server.keep_upload(&app.scope(), upload).await?;
    let extension = extension.trim_start_matches('.');
    let created_at = seconds(leat_store::now());
    let about = json!({
        "id": id,
        "name": name,
        "size": size,
        "extension": extension,
        "mime_type": mime_type,
        "created_by": user.user,
        "created_at": created_at,
    });
    Ok((StatusCode::CREATED, Json(about)))
}

/// An upload's bytes.
#[utoipa::path(get, path = "/v1/files/{id}/preview", tag = "dify", params(User),
    responses((status = 200, description = "Its bytes")))]
pub async fn preview(
    State(server): State<Shared>,
    app: App,
    Path(id): Path<String>,
    Query(user): Query<User>,
) -> Result<Response> {
    let file = File::of(&server.upload(&id, &app.scope(), user.name()).await?).unwrap_or_default();
    Ok(download(
        &file.name,
        app.runtime.services.stores.files.get(&file).await.map_err(|_| ApiError::not_found("upload"))?,
    ))
}
