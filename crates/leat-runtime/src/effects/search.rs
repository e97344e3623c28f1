//! Searches of knowledge bases.

use leat_core::effect::{Failure, Outcome, SearchRequest};
use leat_knowledge::Search;

use crate::runtime::Runtime;

/// How many of a base's warnings a run repeats.
const MOST_WARNINGS: usize = 5;

pub async fn search(runtime: &Runtime, request: &SearchRequest) -> Result<Outcome, Failure> {
    let search = Search {
        query: &request.query,
        bases: request.bases.iter().map(|base| &**base).collect(),
        top_k: request.top_k,
        min_score: request.score_threshold.unwrap_or(0.0),
        mode: None,
        rerank: request.rerank,
        filter: request.filter.clone(),
    };
    let knowledge = runtime.knowledge()?;
    let hits = knowledge.search(&search).await?;
    let mut warnings = Vec::new();
    for base in &search.bases {
        let all = knowledge.warnings(base).await?;
        // A filter keeps tenants apart, and so must the names of their files be.
        let named = if search.filter.is_empty() { MOST_WARNINGS } else { 0 };
        warnings.extend(all.iter().take(named).map(|warning| format!("in the base `{base}`, {warning}")));
        if all.len() > named {
            warnings.push(format!("the base `{base}` lacks parts of some files; `leat kb search` names them all"));
        }
    }
    Ok(Outcome::warned(hits.into_iter().enumerate().map(|(rank, hit)| hit.into_value(rank)).collect(), warnings))
}
