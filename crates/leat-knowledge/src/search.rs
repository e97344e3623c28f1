//! Finding passages. Every score runs from 0 to 1, and depends on the query and the passage, not on the other hits.

use std::collections::HashMap;

use leat_core::effect::Failure;
use leat_core::{Value, map};
use leat_model::Purpose;
use leat_store::{Base, Passage};
use serde::Serialize;

use crate::{Knowledge, keyword};

/// How many hits a reranker is shown, at least.
const RERANKED: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Keyword,
    Vector,
    Hybrid,
}

#[derive(Default)]
pub struct Search<'a> {
    pub query: &'a str,
    pub bases: Vec<&'a str>,
    pub top_k: usize,
    pub min_score: f64,
    /// By default hybrid for a base with a model, and else keyword.
    pub mode: Option<Mode>,
    pub rerank: bool,
}

#[derive(Debug, Serialize)]
pub struct Hit {
    pub base: String,
    /// The path, or the record's id.
    pub document: String,
    pub title: String,
    pub content: String,
    pub score: f64,
    /// Its place in the document, from 1.
    pub position: i64,
    #[serde(skip)]
    key: i64,
}

impl Hit {
    /// In the shape that Dify gives.
    pub fn into_value(self, rank: usize) -> Value {
        let metadata = map! {
            "_source" => "knowledge",
            "dataset_id" => self.base.as_str(),
            "dataset_name" => self.base,
            "document_id" => self.document.as_str(),
            "document_name" => self.document,
            "segment_id" => self.key.to_string(),
            "segment_position" => self.position,
            "position" => rank + 1,
            "score" => self.score,
        };
        map! { "content" => self.content, "title" => self.title, "metadata" => metadata }.into()
    }
}

impl Knowledge {
    pub async fn search(&self, search: &Search<'_>) -> Result<Vec<Hit>, Failure> {
        let wanted = if search.rerank { RERANKED.max(search.top_k * 2) } else { search.top_k };
        let mut hits = Vec::new();
        for name in &search.bases {
            self.refresh(name, &|_, _| {}).await?;
            hits.extend(self.search_base(self.find(name).await?, search, wanted).await?);
        }
        let best = |hits: &mut Vec<Hit>, count| {
            hits.sort_by(|a, b| b.score.total_cmp(&a.score));
            hits.truncate(count);
        };
        best(&mut hits, wanted);
        if search.rerank && !hits.is_empty() {
            let passages = hits.iter().map(|hit| format!("{}\n{}", hit.title, hit.content)).collect();
            let scores = self.models.rerank(&self.reranker, search.query, passages).await?;
            hits.iter_mut().zip(scores).for_each(|(hit, score)| hit.score = score.into());
            best(&mut hits, search.top_k);
        }
        hits.iter_mut().for_each(|hit| hit.score = (hit.score * 1e4).round() / 1e4);
        hits.retain(|hit| hit.score >= search.min_score);
        Ok(hits)
    }

    async fn search_base(&self, base: Base, search: &Search<'_>, count: usize) -> Result<Vec<Hit>, Failure> {
        let mode = match (search.mode, &base.model) {
            _ if search.query.trim().is_empty() => return Ok(Vec::new()),
            (None | Some(Mode::Keyword), None) => Mode::Keyword,
            (Some(_), None) => {
                let hint = "index it with a model, such as `--model hf:sentence-transformers/all-MiniLM-L6-v2`";
                return Err(Failure::fatal(format!("`{}` has no vectors", base.name)).hint(hint));
            }
            (mode, Some(_)) => mode.unwrap_or(Mode::Hybrid),
        };
        let texts = if mode == Mode::Keyword { Vec::new() } else { vec![search.query.to_owned()] };
        let vector = self.embed(&base, texts, Purpose::Query).await?.pop();
        let query = search.query.to_owned();
        self.read(move |db| {
            // As it is in this transaction, since word counts must agree with its number of passages.
            let base = db.base(&base.name)?.unwrap_or(base);
            let by_words = if mode == Mode::Vector { HashMap::new() } else { keyword::scores(db, &base, &query)? };
            let mut scored = match &vector {
                None => Vec::from_iter(by_words),
                Some(vector) => {
                    let blended = |(key, similarity): (i64, f64)| match (mode, similarity.clamp(0.0, 1.0)) {
                        (Mode::Vector, similarity) => (key, similarity),
                        (_, similarity) => (key, similarity.midpoint(*by_words.get(&key).unwrap_or(&0.0))),
                    };
                    db.index().similarities(&base, vector)?.into_iter().map(blended).collect()
                }
            };
            scored.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            let hit = |Passage { key, document, title, position, content }, score| Hit {
                base: base.name.clone(),
                document,
                title,
                content,
                score,
                position,
                key,
            };
            scored
                .into_iter()
                .take(count)
                .filter_map(|(key, score)| db.passage(key).map(|it| it.map(|it| hit(it, score))).transpose())
                .collect()
        })
        .await
    }
}
