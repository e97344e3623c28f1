//! Finding passages. Every score runs from 0 to 1, and means the same for every query.

use std::collections::HashMap;

use leat_core::effect::{Failure, Filter, Place};
use leat_core::{Map, Value, map};
use leat_documents::Metadata;
use leat_model::Purpose;
use leat_store::{Base, Db, Passage};
use serde::Serialize;

use crate::{Knowledge, keyword, vectors};

/// How many hits a reranker is shown, at least.
const RERANKED: usize = 20;

/// How many hits by words, and as many by meaning, a hybrid search chooses from, at least.
const CANDIDATES: usize = 100;

/// How much of a hybrid score comes from meaning. The rest comes from words.
const MEANING_WEIGHT: f64 = 0.6;

/// A small model, whose scores alone would rank worse than the search does, so they are blended in.
const DEFAULT_RERANKER: &str = "hf:cross-encoder/ms-marco-MiniLM-L6-v2";

/// How much of a score comes from that reranker. The rest is the score that the hit had.
const DEFAULT_RERANKER_WEIGHT: f64 = 0.2;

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
    pub filter: Filter,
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
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub metadata: Map,
    #[serde(skip)]
    key: i64,
}

impl Hit {
    fn new(base: &Base, passage: Passage, score: f64) -> Hit {
        let Passage { key, document, title, position, place, content, metadata } = passage;
        Hit {
            base: base.name.clone(),
            document,
            title,
            content,
            score,
            position,
            place,
            metadata: shown(metadata),
            key,
        }
    }

    /// In the shape that Dify gives.
    pub fn into_value(self, rank: usize) -> Value {
        let mut metadata = map! {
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
        metadata.extend(Value::of(&self.place).as_object().cloned().unwrap_or_default());
        metadata.extend((!self.metadata.is_empty()).then(|| ("doc_metadata".into(), self.metadata.into())));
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
        let keep_best = |hits: &mut Vec<Hit>, count| {
            hits.sort_by(|a, b| b.score.total_cmp(&a.score));
            hits.truncate(count);
        };
        keep_best(&mut hits, wanted);
        if search.rerank && !hits.is_empty() {
            let passages = hits.iter().map(|hit| format!("{}\n{}", hit.title, hit.content)).collect();
            let (reranker, weight) =
                self.reranker.as_deref().map_or((DEFAULT_RERANKER, DEFAULT_RERANKER_WEIGHT), |own| (own, 1.0));
            let scores = self.models.rerank(reranker, search.query, passages).await?;
            hits.iter_mut().zip(scores).for_each(|(hit, score)| hit.score += weight * (f64::from(score) - hit.score));
            keep_best(&mut hits, search.top_k);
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
        let filter = search.filter.clone();
        self.read(move |db| {
            // As it is in this transaction, since word counts must agree with its number of passages.
            let base = db.base(&base.name)?.unwrap_or(base);
            let allowed = db.passages_matching(&base, &filter)?;
            let by_words = || keyword::scores(db, &base, &query, allowed.as_ref());
            let among = allowed.as_ref().map(|keys| Vec::from_iter(keys.iter().copied()));
            let scored = match &vector {
                None => best(by_words()?, count),
                Some(vector) if mode == Mode::Vector => db.index().nearest(&base, vector, count, among.as_deref())?,
                Some(vector) => hybrid(db, &base, vector, &by_words()?, count, among.as_deref())?,
            };
            let hit =
                |(key, score): (i64, f64)| Ok(db.passage(key)?.map(|it| Hit::new(&base, it, score.clamp(0.0, 1.0))));
            scored.into_iter().map(hit).filter_map(Result::transpose).collect()
        })
        .await
    }
}

fn best(scores: impl IntoIterator<Item = (i64, f64)>, count: usize) -> Vec<(i64, f64)> {
    let mut scores = Vec::from_iter(scores);
    scores.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    scores.truncate(count);
    scores
}

/// The best by either measure, each scored by both.
fn hybrid(
    db: &Db<'_>,
    base: &Base,
    vector: &[f32],
    by_words: &HashMap<i64, f64>,
    count: usize,
    among: Option<&[i64]>,
) -> leat_store::Result<Vec<(i64, f64)>> {
    let candidates = count.max(CANDIDATES);
    let best_by_words: Vec<_> = best(by_words.clone(), candidates).into_iter().map(|(key, _)| key).collect();
    let mut similarities = HashMap::<i64, f64>::from_iter(db.index().nearest(base, vector, candidates, among)?);
    similarities.extend(db.index().nearest(base, vector, candidates, Some(&best_by_words))?);
    let blended = similarities.into_iter().map(|(key, similarity)| {
        let by_words = by_words.get(&key).unwrap_or(&0.0);
        (key, MEANING_WEIGHT * vectors::calibrated(base, similarity) + (1.0 - MEANING_WEIGHT) * by_words)
    });
    Ok(best(blended, count))
}

/// A name with one value has that value, and else the list.
fn shown(metadata: Metadata) -> Map {
    let value = |mut values: Vec<String>| match values.len() {
        1 => Value::from(values.pop()),
        _ => values.into_iter().map(Value::from).collect(),
    };
    metadata.into_iter().map(|(name, values)| (name.into(), value(values))).collect()
}
