//! Embeddings in OpenAI's protocol, and reranking in the one that Cohere, Jina and vLLM share.

use std::time::Duration;

use genai::adapter::AdapterKind;
use leat_core::effect::{Failure, FailureKind, HttpBody, HttpRequest, Method, ModelName, Timeouts};
use leat_core::limits;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{math, unit_vector};
use crate::{Models, Routes, Target, errors};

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
    pub(super) async fn embed_remotely(&self, model: &str, texts: &[String]) -> Result<Vec<Vec<f32>>, Failure> {
        let target = self.exact_target(model)?;
        let embed = async {
            let mut vectors = Vec::with_capacity(texts.len());
            for batch in texts.chunks(batch_size(&target)) {
                // OpenAI refuses an empty text.
                let input: Vec<&str> = batch.iter().map(|text| if text.is_empty() { " " } else { text }).collect();
                let body = json!({ "model": *target.name.model, "input": input, "encoding_format": "float" });
                let reply: Embeddings = self.post(&target, "embeddings", body).await?;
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
        embed.await.map_err(|failure| errors::name_the_model(&target, failure))
    }

    pub(super) async fn rerank_remotely(
        &self,
        model: &str,
        query: &str,
        passages: &[String],
    ) -> Result<Vec<f32>, Failure> {
        let target = self.exact_target(model)?;
        let body =
            json!({ "model": *target.name.model, "query": query, "documents": passages, "top_n": passages.len() });
        let scores = self.post(&target, "rerank", body).await.and_then(|reply: Ranking| {
            in_order(reply.results.into_iter().map(|it| (it.index, it.relevance_score)).collect(), passages.len())
        });
        let scores = scores.map_err(|failure| errors::name_the_model(&target, failure))?;
        // Some servers send logits, and only a score out of range gives that away.
        let are_logits = scores.iter().any(|score| !(-0.001..=1.001).contains(score));
        Ok(scores
            .into_iter()
            .map(|score| if are_logits { math::sigmoid(score) } else { score.clamp(0.0, 1.0) })
            .collect())
    }

    /// The forced, default and remapped models are for chat. Stored vectors are of use only with the one that made
    /// them.
    fn exact_target(&self, model: &str) -> Result<Target, Failure> {
        let name = ModelName::parse(model).ok_or_else(|| {
            Failure::fatal(format!("`{model}` is not the name of a model"))
                .hint("write `hf:org/name`, `provider/model`, or a folder such as `./model`")
        })?;
        let Routes { providers, variables, .. } = &self.routes;
        let routes = Routes { providers: providers.clone(), variables: variables.clone(), ..Routes::default() };
        routes.resolve(Some(&name)).map_err(|failure| {
            match failure.hint.as_deref().and_then(|hint| hint.split_once("or send its calls elsewhere")) {
                Some((cure, _)) => {
                    let hint = format!("{cure}or, for a model on Hugging Face, write `hf:{model}`");
                    failure.hint(hint)
                }
                None => failure,
            }
        })
    }

    async fn post<T: DeserializeOwned>(&self, target: &Target, path: &str, body: Value) -> Result<T, Failure> {
        let patience = self.limits.model_timeout_seconds;
        let request = HttpRequest {
            method: Method::Post,
            url: self.address(target, path).await?,
            headers: target.key.iter().map(|key| ("authorization".into(), format!("Bearer {key}").into())).collect(),
            body: Some(HttpBody::Bytes {
                media_type: "application/json".into(),
                bytes: body.to_string().into_bytes().into(),
            }),
            // Longer than the wait below, whose hint names the right setting.
            timeouts: Timeouts::from_seconds(None, Some(patience.saturating_add(1)), None),
            trusted_host: true,
        };
        let sent =
            tokio::time::timeout(Duration::from_secs(patience), self.net.send(&request)).await.map_err(|_| {
                Failure::new(FailureKind::Transient, format!("timed out after {patience} s without a reply"))
                    .hint(limits::raise("model_timeout_seconds"))
            })?;
        // A base URL may hold a password.
        let reply = sent
            .map_err(|failure| Failure { message: failure.message.replace(&format!("{request}: "), ""), ..failure })?;
        if !(200..300).contains(&reply.status) {
            return Err(errors::refusal(target, reply.status, &reply.text(), &reply.headers));
        }
        serde_json::from_slice(&reply.bytes).map_err(|error| unreadable(&error.to_string()))
    }

    async fn address(&self, target: &Target, path: &str) -> Result<String, Failure> {
        let base = match &target.base_url {
            Some(url) => url.clone(),
            None => self.connect(target).await?.1.endpoint.base_url().to_owned(),
        };
        let (base, query) = base.split_at(base.find('?').unwrap_or(base.len()));
        // These two speak OpenAI's protocol in a folder beside their own.
        let folder = match target.protocol {
            AdapterKind::Ollama => "/v1",
            AdapterKind::Gemini => "/openai",
            _ => "",
        };
        let base = base.trim_end_matches('/');
        Ok(format!("{}{folder}/{path}{query}", base.strip_suffix(folder).unwrap_or(base)))
    }
}

/// Alibaba's service takes ten texts at a time, and 32 is the lowest limit that is common elsewhere.
fn batch_size(target: &Target) -> usize {
    if matches!(&*target.name.provider, "tongyi" | "aliyun") { 10 } else { 32 }
}

fn in_order<T>(mut items: Vec<(usize, T)>, count: usize) -> Result<Vec<T>, Failure> {
    items.sort_by_key(|(index, _)| *index);
    if !items.iter().map(|(index, _)| *index).eq(0..count) {
        return Err(unreadable(&format!("it does not have one result for each of the {count} texts")));
    }
    Ok(items.into_iter().map(|(_, item)| item).collect())
}

fn unreadable(cause: &str) -> Failure {
    Failure::fatal(format!("the reply cannot be read: {cause}"))
        .hint("check the model's name, and the provider's base URL")
}
