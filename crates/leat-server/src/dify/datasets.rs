//! Dify's datasets, which are knowledge bases. They need an admin's key, where Dify has a key for datasets.

use axum::Json;
use axum::extract::{Multipart, Path, Query, State};
use axum::http::StatusCode;
use leat_core::effect::Filter;
use leat_core::print;
use leat_knowledge::{Hit, Mode, Search, Summary};
use leat_project::Problem;
use leat_runtime::Runtime;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::api::knowledge::{index_upload, refused, require_base, upload_prefix};
use crate::error::{ApiError, Result};
use crate::files::Upload;
use crate::router::Routes;
use crate::{Server, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list, create))
        .routes(routes!(add_text))
        .routes(routes!(add_file))
        .routes(routes!(documents))
        .routes(routes!(remove_document))
        .routes(routes!(indexing_status))
        .routes(routes!(retrieve))
        // Clients of earlier versions spell these with underscores.
        .route("/v1/datasets/{id}/document/create_by_text", axum::routing::post(add_text))
        .route("/v1/datasets/{id}/document/create_by_file", axum::routing::post(add_file))
}

/// The base that `[datasets]` binds to the id, or else the one of that name.
async fn base_of(runtime: &Runtime, id: &str) -> Result<String> {
    let name = runtime.project.settings.datasets.get(id).map_or(id, String::as_str);
    require_base(runtime, name).await.map(|()| name.to_owned())
}

#[derive(Deserialize, IntoParams)]
pub struct Page {
    page: Option<u32>,
    limit: Option<u32>,
    /// Looked for in the name.
    keyword: Option<String>,
}

impl Page {
    fn of(&self, mut all: Vec<Value>) -> Json<Value> {
        let keyword = self.keyword.as_deref().unwrap_or_default().to_lowercase();
        all.retain(|it| it["name"].as_str().is_some_and(|name| name.to_lowercase().contains(&keyword)));
        let page = self.page.unwrap_or(1).max(1) as usize;
        let limit = self.limit.unwrap_or(20).clamp(1, 100) as usize;
        let total = all.len();
        let data: Value = all.into_iter().skip((page - 1) * limit).take(limit).collect();
        Json(json!({ "data": data, "has_more": total > page * limit, "limit": limit, "page": page, "total": total }))
    }
}

fn dataset(base: &Summary) -> Value {
    json!({
        "id": base.name,
        "name": base.name,
        "description": null,
        "provider": "vendor",
        "permission": "only_me",
        "data_source_type": "upload_file",
        "indexing_technique": if base.model.is_some() { "high_quality" } else { "economy" },
        "embedding_model": base.model,
        "document_count": base.documents,
        "tags": [],
    })
}

/// The datasets.
#[utoipa::path(get, path = "/v1/datasets", tag = "dify", params(Page),
    responses((status = 200, description = "A page of them")))]
pub async fn list(State(server): State<Shared>, Query(page): Query<Page>) -> Result<Json<Value>> {
    Ok(page.of(server.runtime().knowledge()?.list().await.map_err(Problem::from)?.iter().map(dataset).collect()))
}

#[derive(Deserialize, ToSchema)]
pub struct NewDataset {
    name: String,
}

/// Makes an empty dataset. Its name is its id.
#[utoipa::path(post, path = "/v1/datasets", tag = "dify", responses((status = 200, description = "The dataset")))]
pub async fn create(State(server): State<Shared>, Json(NewDataset { name }): Json<NewDataset>) -> Result<Json<Value>> {
    let runtime = server.runtime();
    if !(1..=40).contains(&name.trim().chars().count()) || name.contains(|c: char| c == '/' || c.is_control()) {
        return Err(ApiError::invalid("a dataset's name has 1 to 40 characters, and no `/`"));
    }
    if base_of(&runtime, &name).await.is_ok() {
        return Err(ApiError::new(409, "dataset_name_duplicate", format!("there is a dataset `{name}` already")));
    }
    runtime.knowledge()?.create(&name).await.map_err(refused)?;
    let all = runtime.knowledge()?.list().await.map_err(Problem::from)?;
    Ok(Json(all.iter().find(|base| base.name == name).map(dataset).unwrap_or_default()))
}

fn document_id(source: &str) -> String {
    print::sha256(source)[..32].to_owned()
}

/// It is indexed before the request is answered, so it is always complete.
fn document(runtime: &Runtime, base: &str, source: &str) -> Result<Value> {
    Ok(json!({
        "id": document_id(source),
        "name": source.strip_prefix(&upload_prefix(runtime, base)?).unwrap_or(source),
        "data_source_type": "upload_file",
        "indexing_status": "completed",
        "display_status": "available",
        "error": null,
        "enabled": true,
        "archived": false,
        "doc_form": "text_model",
    }))
}

impl Server {
    async fn sources_of(&self, base: &str) -> Result<Vec<String>> {
        let base = base.to_owned();
        let sources = self.store.read(move |db| db.base(&base)?.map(|base| db.sources(&base)).transpose()).await?;
        let mut sources = Vec::from_iter(sources.unwrap_or_default().into_keys());
        sources.sort();
        Ok(sources)
    }

    async fn source_of(&self, base: &str, id: &str) -> Result<String> {
        let found = self.sources_of(base).await?.into_iter().find(|source| document_id(source) == id);
        found.ok_or_else(|| ApiError::not_found("document"))
    }

    async fn add_document(&self, dataset: &str, upload: Upload) -> Result<Json<Value>> {
        let runtime = self.runtime();
        let base = base_of(&runtime, dataset).await?;
        let (source, _) = index_upload(&runtime, &base, upload).await?;
        Ok(Json(json!({ "document": document(&runtime, &base, &source)?, "batch": document_id(&source) })))
    }
}

#[derive(Deserialize, ToSchema)]
pub struct NewText {
    name: String,
    text: String,
}

/// Indexes a text, in place of an earlier one of its name.
#[utoipa::path(post, path = "/v1/datasets/{id}/document/create-by-text", tag = "dify",
    responses((status = 200, description = "The document")))]
pub async fn add_text(
    State(server): State<Shared>,
    Path(id): Path<String>,
    Json(new): Json<NewText>,
) -> Result<Json<Value>> {
    let name = Upload::file_name(&new.name.replace(['/', '\\'], "-"));
    let name = if name.ends_with(".txt") || name.ends_with(".md") { name } else { name + ".txt" };
    server.add_document(&id, Upload { name, file: new.text.into(), ..Upload::default() }).await
}

/// Indexes a file, in place of an earlier one of its name.
#[utoipa::path(post, path = "/v1/datasets/{id}/document/create-by-file", tag = "dify",
    request_body(content = Upload, content_type = "multipart/form-data"),
    responses((status = 200, description = "The document")))]
pub async fn add_file(State(server): State<Shared>, Path(id): Path<String>, form: Multipart) -> Result<Json<Value>> {
    server.add_document(&id, Upload::read(form).await?).await
}

/// A dataset's documents.
#[utoipa::path(get, path = "/v1/datasets/{id}/documents", tag = "dify", params(Page),
    responses((status = 200, description = "A page of them")))]
pub async fn documents(
    State(server): State<Shared>,
    Path(id): Path<String>,
    Query(page): Query<Page>,
) -> Result<Json<Value>> {
    let runtime = server.runtime();
    let base = base_of(&runtime, &id).await?;
    runtime.knowledge()?.refresh(&base, &|_, _| {}).await.map_err(refused)?;
    Ok(page.of(server
        .sources_of(&base)
        .await?
        .iter()
        .map(|it| document(&runtime, &base, it))
        .collect::<Result<_>>()?))
}

/// Removes a document.
#[utoipa::path(delete, path = "/v1/datasets/{id}/documents/{document}", tag = "dify",
    responses((status = 204, description = "It is gone")))]
pub async fn remove_document(
    State(server): State<Shared>,
    Path((id, document)): Path<(String, String)>,
) -> Result<StatusCode> {
    let base = base_of(&server.runtime(), &id).await?;
    let source = server.source_of(&base, &document).await?;
    server.store.write(move |db| db.base(&base)?.map(|base| db.remove_source(&base, &source)).transpose()).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Whether the document of a batch has been indexed.
#[utoipa::path(get, path = "/v1/datasets/{id}/documents/{document}/indexing-status", tag = "dify",
    responses((status = 200, description = "It has")))]
pub async fn indexing_status(
    State(server): State<Shared>,
    Path((id, batch)): Path<(String, String)>,
) -> Result<Json<Value>> {
    server.source_of(&base_of(&server.runtime(), &id).await?, &batch).await?;
    Ok(Json(json!({ "data": [{ "id": batch, "indexing_status": "completed", "error": null }] })))
}

#[derive(Deserialize, ToSchema)]
pub struct Question {
    query: String,
    retrieval_model: Option<Retrieval>,
}

#[derive(Default, Deserialize, ToSchema)]
pub struct Retrieval {
    search_method: Option<String>,
    top_k: Option<u8>,
    score_threshold_enabled: Option<bool>,
    score_threshold: Option<f64>,
    metadata_filtering_conditions: Option<Conditions>,
}

#[derive(Deserialize, ToSchema)]
pub struct Conditions {
    logical_operator: Option<String>,
    conditions: Option<Vec<Condition>>,
}

#[derive(Deserialize, ToSchema)]
pub struct Condition {
    name: String,
    comparison_operator: String,
    #[serde(default)]
    value: Value,
}

impl Conditions {
    /// One that cannot be carried out is refused, since it may be what keeps tenants apart.
    fn filter(self) -> Result<Filter> {
        let all = self.conditions.unwrap_or_default();
        let is_any = all.len() > 1 && self.logical_operator.as_deref() == Some("or");
        let mut wanted = leat_core::Map::new();
        for Condition { name, comparison_operator, value } in all {
            let is_known = matches!((&*comparison_operator, value.is_array()), ("is" | "=", false) | ("in", true));
            if is_any || !is_known || wanted.insert(name.into(), value.into()).is_some() {
                return Err(ApiError::invalid(
                    "filter by `is`, `=` or `in` a list, once for each name, and join by `and`",
                ));
            }
        }
        Ok(Filter::of(&wanted))
    }
}

/// The passages that best match a query.
#[utoipa::path(post, path = "/v1/datasets/{id}/retrieve", tag = "dify",
    responses((status = 200, description = "The passages")))]
pub async fn retrieve(
    State(server): State<Shared>,
    Path(id): Path<String>,
    Json(asked): Json<Question>,
) -> Result<Json<Value>> {
    let runtime = server.runtime();
    let base = base_of(&runtime, &id).await?;
    let how = asked.retrieval_model.unwrap_or_default();
    let search = Search {
        query: &asked.query,
        bases: vec![&base],
        top_k: how.top_k.unwrap_or(4).into(),
        min_score: how.score_threshold.filter(|_| how.score_threshold_enabled == Some(true)).unwrap_or(0.0),
        mode: matches!(how.search_method.as_deref(), Some("keyword_search" | "full_text_search"))
            .then_some(Mode::Keyword),
        filter: how.metadata_filtering_conditions.map(Conditions::filter).transpose()?.unwrap_or_default(),
        ..Search::default()
    };
    let hits = runtime.knowledge()?.search(&search).await.map_err(refused)?;
    let prefix = upload_prefix(&runtime, &base)?;
    let sources = server.sources_of(&base).await?;
    let record = |hit: &Hit| {
        let uploaded = format!("{prefix}{}", hit.document);
        let id = document_id(if sources.binary_search(&uploaded).is_ok() { &uploaded } else { &hit.document });
        json!({
            "score": hit.score,
            "child_chunks": [],
            "segment": {
                "id": format!("{id}-{}", hit.position),
                "position": hit.position,
                "document_id": id,
                "content": hit.content,
                "enabled": true,
                "status": "completed",
                "document": { "id": id, "name": hit.document, "data_source_type": "upload_file", "doc_metadata": hit.metadata },
            },
        })
    };
    Ok(Json(json!({ "query": { "content": asked.query }, "records": hits.iter().map(record).collect::<Value>() })))
}
