//! Knowledge bases.

use axum::Json;
use axum::extract::{Multipart, Path, Query, State};
use leat_core::effect::{Failure, Filter};
use leat_knowledge::{Indexed, Search};
use leat_project::Problem;
use leat_runtime::Runtime;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;

use crate::Shared;
use crate::error::{ApiError, Result};
use crate::files::Upload;

/// What goes wrong with a base is nearly always in the request or in the base's settings.
pub fn refused(failure: Failure) -> ApiError {
    Problem::invalid_from(failure).into()
}

/// What the stored names of a base's uploads begin with, which keeps them apart from the project's files.
pub fn upload_prefix(runtime: &Runtime, base: &str) -> Result<String> {
    let folder = runtime
        .services
        .stores
        .home
        .clone()
        .unwrap_or_default()
        .join("documents")
        .join(&leat_core::print::sha256(base)[..16]);
    Ok(runtime.knowledge()?.source_name(&folder) + "/")
}

/// From a JSON object, or from `NAME=VALUE, NAME=VALUE`.
pub fn filter_of(text: &str) -> Result<Filter> {
    if !text.trim_start().starts_with('{') {
        return Filter::of_pairs(text.split(',').filter(|pair| !pair.trim().is_empty())).map_err(ApiError::invalid);
    }
    let object = leat_core::Value::from_json(text);
    let object = object.map_err(|error| ApiError::invalid(format!("the metadata is not JSON: {error}")))?;
    Ok(object.as_object().map(Filter::of).unwrap_or_default())
}

pub async fn require_base(runtime: &Runtime, name: &str) -> Result<()> {
    let bases = runtime.knowledge()?.list().await.map_err(Problem::from)?;
    bases.iter().any(|base| base.name == name).then_some(()).ok_or_else(|| ApiError::not_found("knowledge base"))
}

/// The bases.
#[utoipa::path(get, path = "/api/knowledge", tag = "knowledge", responses((status = 200, description = "The bases")))]
pub async fn list(State(server): State<Shared>) -> Result<Json<Value>> {
    Ok(Json(json!({ "bases": server.runtime().knowledge()?.list().await.map_err(Problem::from)? })))
}

/// The files that a base holds.
#[utoipa::path(get, path = "/api/knowledge/{name}", tag = "knowledge",
    responses((status = 200, description = "Their paths, or the names that they were uploaded with")))]
pub async fn documents(State(server): State<Shared>, Path(name): Path<String>) -> Result<Json<Value>> {
    let runtime = server.runtime();
    require_base(&runtime, &name).await?;
    runtime.knowledge()?.refresh(&name, &|_, _| {}).await.map_err(refused)?;
    let unreadable = runtime.knowledge()?.warnings(&name).await.map_err(refused)?;
    let prefix = upload_prefix(&runtime, &name)?;
    let sources = server.store.read(move |db| db.base(&name)?.map(|base| db.sources(&base)).transpose()).await?;
    let sources = sources.unwrap_or_default();
    // An upload with the name of a project's file keeps its prefix, so that either can be removed.
    let mut documents = Vec::from_iter(sources.keys().map(|source| {
        source.strip_prefix(&prefix).filter(|uploaded| !sources.contains_key(*uploaded)).unwrap_or(source)
    }));
    documents.sort();
    Ok(Json(json!({ "documents": documents, "unreadable": unreadable })))
}

#[derive(Deserialize, IntoParams)]
pub struct AddParams {
    /// With false, a document of the same name is not replaced, and the answer is 409.
    replace: Option<bool>,
}

/// Indexes a file, in place of an earlier one of its name and metadata. The base is made if need be.
#[utoipa::path(post, path = "/api/knowledge/{name}/documents", tag = "knowledge", params(AddParams),
    request_body(content = Upload, content_type = "multipart/form-data"),
    responses((status = 200, description = "What was indexed")))]
pub async fn add(
    State(server): State<Shared>,
    Path(name): Path<String>,
    Query(asked): Query<AddParams>,
    form: Multipart,
) -> Result<Json<Value>> {
    let runtime = server.runtime();
    let upload = Upload::read(form).await?;
    if asked.replace == Some(false) {
        let source = source_of(&runtime, &name, &upload)?.0;
        let base = name.clone();
        let held =
            server.store.read(move |db| db.base(&base)?.map_or(Ok(0), |base| db.count_in_source(&base, &source)));
        if held.await? > 0 {
            return Err(ApiError::new(409, "conflict", format!("`{name}` has a document `{}` already", upload.name)));
        }
    }
    let (_, indexed) = index_upload(&runtime, &name, upload).await?;
    Ok(Json(json!(indexed)))
}

/// The name that an upload is stored under, and its metadata.
fn source_of(runtime: &Runtime, base: &str, upload: &Upload) -> Result<(String, Filter)> {
    let Filter(mut metadata) = filter_of(&upload.metadata)?;
    metadata.extend(Filter::of_pairs(upload.meta.iter().map(String::as_str)).map_err(ApiError::invalid)?.0);
    // Two tenants may each upload a file of the same name.
    let pairs: Vec<_> = metadata.iter().map(|(name, values)| format!("{name}={}", values.join("|"))).collect();
    let label = if pairs.is_empty() { String::new() } else { format!(" ({})", pairs.join(", ")) };
    Ok((upload_prefix(runtime, base)? + &upload.name + &label, Filter(metadata)))
}

/// Gives the name that it is stored under.
pub async fn index_upload(runtime: &Runtime, name: &str, upload: Upload) -> Result<(String, Indexed)> {
    let unwritable = |error| ApiError::invalid(format!("`{}` cannot be stored: {error}", upload.name));
    // The index holds the text, so the file is needed only until then.
    let home = runtime.services.stores.home.clone().unwrap_or_default();
    let folder = std::fs::create_dir_all(&home).and_then(|()| tempfile::tempdir_in(home)).map_err(unwritable)?;
    let path = folder.path().join(&upload.name);
    let (source, Filter(metadata)) = source_of(runtime, name, &upload)?;
    std::fs::write(&path, &upload.file).map_err(unwritable)?;
    match runtime.knowledge()?.add_upload(name, &path, source.clone(), metadata).await.map_err(refused)? {
        none if none.added + none.updated + none.unchanged == 0 => Err(ApiError::new(
            415,
            "unsupported_file_type",
            none.unreadable.first().map_or("the file holds no text that leat can read", |fault| fault),
        )),
        indexed => Ok((source, indexed)),
    }
}

/// A slip in the parameter's name must not remove the whole base.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct RemoveParams {
    /// Only this one, as the base lists it.
    document: Option<String>,
}

/// Removes a base, or one of its documents.
#[utoipa::path(delete, path = "/api/knowledge/{name}", tag = "knowledge", params(RemoveParams),
    responses((status = 200, description = "How many went")))]
pub async fn remove(
    State(server): State<Shared>,
    Path(name): Path<String>,
    Query(params): Query<RemoveParams>,
) -> Result<Json<Value>> {
    let runtime = server.runtime();
    require_base(&runtime, &name).await?;
    let removed = match params.document {
        Some(document) => {
            let uploaded = upload_prefix(&runtime, &name)? + &document;
            let remove = move |db: &leat_store::Db<'_>| {
                let Some(base) = db.base(&name)? else { return Ok(0) };
                match db.remove_source(&base, &document)? {
                    0 => db.remove_source(&base, &uploaded),
                    removed => Ok(removed),
                }
            };
            server.store.write(remove).await?
        }
        None => runtime.knowledge()?.remove(&name, &[]).await.map_err(refused)?,
    };
    Ok(Json(json!({ "removed": removed })))
}

#[derive(Deserialize, IntoParams)]
pub struct Question {
    query: String,
    top_k: Option<u8>,
    /// The metadata that a document must have: a JSON object, or `NAME=VALUE`.
    filter: Option<String>,
}

/// The passages that best match a query.
#[utoipa::path(get, path = "/api/knowledge/{name}/search", tag = "knowledge", params(Question),
    responses((status = 200, description = "The passages")))]
pub async fn search(
    State(server): State<Shared>,
    Path(name): Path<String>,
    Query(asked): Query<Question>,
) -> Result<Json<Value>> {
    let runtime = server.runtime();
    require_base(&runtime, &name).await?;
    let filter = filter_of(&asked.filter.unwrap_or_default())?;
    let search = Search {
        query: &asked.query,
        bases: vec![&name],
        top_k: asked.top_k.unwrap_or(5).into(),
        filter,
        ..Search::default()
    };
    Ok(Json(json!({ "results": runtime.knowledge()?.search(&search).await.map_err(refused)? })))
}
