//! Embeddings in OpenAI's protocol, and reranking in the one that Cohere, Jina and vLLM share.

use std::time::Duration;

use leat_core::effect::{Failure, ModelName};
use leat_core::recovery::Retry;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Purpose, sigmoid, unit_vector};
use crate::errors::unreadable;
use crate::protocols::Protocol;
use crate::{Json, Models, Target};

/// For the calls that index documents, which no step stands behind. A long job meets a limit for the minute often.
const INDEXING: Retry = Retry { max_retries: 6, ..Retry::MODEL };

#[derive(Deserialize)]
struct Embeddings {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    index: Option<usize>,
    embedding: Vec<f32>,
}

#[derive(Deserialize)]
struct Ranking {
    #[serde(alias = "data")]
    results: Vec<Rank>,
}

#[derive(Deserialize)]
struct Rank {
    index: usize,
    #[serde(alias = "score")]
    relevance_score: f32,
}

impl Models {
    pub(super) async fn embed_remotely(
        &self,
        model: &str,
        texts: &[String],
        purpose: Purpose,
    ) -> Result<Vec<Vec<f32>>, Failure> {
        let target = self.exact_target(model)?;
        let retry = if purpose == Purpose::Passage { INDEXING } else { Retry::default() };
        let embed = async {
            let mut vectors = Vec::with_capacity(texts.len());
            for batch in texts.chunks(target.quirks.embedding_batch) {
                // OpenAI refuses an empty text.
                let input: Vec<&str> = batch.iter().map(|text| if text.is_empty() { " " } else { text }).collect();
                let body = json!({ "model": *target.name.model, "input": input, "encoding_format": "float" });
                let reply: Embeddings = self.ask_with_retries(&target, "embeddings", &body, retry).await?;
                let items = reply.data.into_iter().enumerate().map(|(at, it)| (it.index.unwrap_or(at), it.embedding));
                for vector in in_order(items.collect(), batch.len())? {
                    vectors.push(unit_vector(vector)?);
                }
            }
            if vectors.windows(2).any(|pair| pair[0].len() != pair[1].len()) {
                return Err(unreadable("its vectors differ in size"));
            }
            Ok(vectors)
        };
        embed.await.map_err(|failure| target.blame(failure))
    }

    pub(super) async fn rerank_remotely(
        &self,
        model: &str,
        query: &str,
        passages: &[String],
    ) -> Result<Vec<f32>, Failure> {
        let mut target = self.exact_target(model)?;
        if let Some(base_url) = target.quirks.rerank_base_url {
            target.base_url = base_url.to_owned();
        }
        let body =
            json!({ "model": *target.name.model, "query": query, "documents": passages, "top_n": passages.len() });
        let scores = self.ask(&target, "rerank", body).await.and_then(|reply: Ranking| {
            in_order(reply.results.into_iter().map(|it| (it.index, it.relevance_score)).collect(), passages.len())
        });
        let scores = scores.map_err(|failure| target.blame(failure))?;
        // Some servers send logits, and only a score out of range gives that away.
        let are_logits = scores.iter().any(|score| !(-0.001..=1.001).contains(score));
        Ok(scores.into_iter().map(|score| if are_logits { sigmoid(score) } else { score.clamp(0.0, 1.0) }).collect())
    }

    /// The forced, default and remapped models are for chat. Stored vectors are of use only with the one that made
    /// them.
    fn exact_target(&self, model: &str) -> Result<Target, Failure> {
        let name = ModelName::parse(model).ok_or_else(|| {
            Failure::fatal(format!("`{model}` is not the name of a model"))
                .hint("write `hf:org/name`, `provider/model`, or a folder such as `./model`")
        })?;
        let mut target =
            self.routes.resolve_exactly(&name, &format!("or, for a model on Hugging Face, write `hf:{model}`"))?;
        // Two of the others speak OpenAI's protocol in a folder beside their own.
        let folder = match target.protocol {
            Protocol::Ollama => "/v1",
            Protocol::Gemini => "/openai",
            Protocol::ChatCompletions | Protocol::Responses | Protocol::Anthropic => "",
            Protocol::Converse | Protocol::VertexAnthropic | Protocol::VertexGemini => {
                let message = format!("leat does not embed or rerank with `{}`", name.provider);
                return Err(
                    Failure::fatal(message).hint("choose another provider, or a model that runs here (`hf:org/name`)")
                );
            }
        };
        target.base_url = crate::routes::with_path(&target.base_url, folder);
        Ok(target)
    }

    async fn ask_with_retries<T: DeserializeOwned>(
        &self,
        target: &Target,
        path: &str,
        body: &Json,
        retry: Retry,
    ) -> Result<T, Failure> {
        let mut attempt = 1;
        loop {
            let failure = match self.ask(target, path, body.clone()).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let wait_ms = retry.wait_ms(attempt, &failure, &self.limits, &body.to_string()).ok_or(failure)?;
            tokio::time::sleep(Duration::from_millis(wait_ms)).await;
            attempt += 1;
        }
    }

    async fn ask<T: DeserializeOwned>(&self, target: &Target, path: &str, body: Json) -> Result<T, Failure> {
        let _permit = target.admit().await;
        let response = self.post(target, Protocol::ChatCompletions, &target.url(path), body).await;
        let body = self.read_whole(response.map_err(|error| error.into_failure(target))?).await?;
        serde_json::from_slice(&body).map_err(unreadable)
    }
}

fn in_order<T>(mut items: Vec<(usize, T)>, count: usize) -> Result<Vec<T>, Failure> {
    items.sort_by_key(|(index, _)| *index);
    if !items.iter().map(|(index, _)| *index).eq(0..count) {
        return Err(unreadable(format!("it does not have one result for each of the {count} texts")));
    }
    Ok(items.into_iter().map(|(_, item)| item).collect())
}
