//! The knowledge bases, and one's documents and search.

use axum::Json;
use axum::extract::{Path, Query, State};
use leat_knowledge::Search;
use leat_project::Problem;
use serde::Deserialize;
use serde_json::json;

use super::render::{Page, page};
use crate::Shared;

pub async fn list(State(server): State<Shared>) -> Page {
    page("bases", json!({ "bases": server.runtime().knowledge()?.list().await.map_err(Problem::from)? }))
}

#[derive(Deserialize)]
pub struct Question {
    #[serde(default)]
    query: String,
}

pub async fn show(
    State(server): State<Shared>,
    Path(name): Path<String>,
    Query(Question { query }): Query<Question>,
) -> Page {
    let Json(held) = crate::api::documents(State(server.clone()), Path(name.clone())).await?;
    let runtime = server.runtime();
    let search = Search { query: &query, bases: vec![&name], top_k: 8, ..Search::default() };
    let hits = if query.trim().is_empty() {
        Vec::new()
    } else {
        runtime.knowledge()?.search(&search).await.map_err(Problem::from)?
    };
    let from_files = runtime.project.settings.knowledge.get(&name).is_some_and(|declared| !declared.paths.is_empty());
    page("knowledge", json!({ "name": name, "held": held, "query": query, "hits": hits, "from_files": from_files }))
}
