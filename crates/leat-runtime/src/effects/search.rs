//! Searches of knowledge bases.

use leat_core::Value;
use leat_core::effect::{Failure, SearchRequest};
use leat_knowledge::Search;

use crate::runtime::Runtime;

pub async fn search(runtime: &Runtime, request: &SearchRequest) -> Result<Value, Failure> {
    let search = Search {
        query: &request.query,
        bases: request.bases.iter().map(|base| &**base).collect(),
        top_k: request.top_k,
        min_score: request.score_threshold.unwrap_or(0.0),
        mode: None,
        rerank: request.rerank,
    };
    let hits = runtime.knowledge()?.search(&search).await?;
    Ok(hits.into_iter().enumerate().map(|(rank, hit)| hit.into_value(rank)).collect())
}
