//! Embeddings and reranking, by a model in this process or at a provider.

#[cfg_attr(not(feature = "local"), path = "no_local.rs")]
mod local;
mod prompts;
mod remote;
#[cfg(all(test, feature = "local"))]
mod tests;

use std::path::Path;

use leat_core::effect::Failure;

pub(crate) use self::local::LocalModels;
use self::prompts::Prompts;
use crate::Models;

/// Begins the name of a model on Hugging Face.
const HUB_PREFIX: &str = "hf:";

/// Some models embed a question differently from the text that answers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Query,
    Passage,
}

impl Models {
    /// Whether the name is that of an in-process model: `hf:org/name`, or a folder.
    fn runs_here(model: &str) -> bool {
        [HUB_PREFIX, "./", "../"].iter().any(|start| model.starts_with(start)) || Path::new(model).is_absolute()
    }

    /// A vector of length 1 for each text, in order.
    pub async fn embed(&self, model: &str, mut texts: Vec<String>, purpose: Purpose) -> Result<Vec<Vec<f32>>, Failure> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        if Models::runs_here(model) {
            return self.embed_here(model, texts, purpose).await;
        }
        Prompts::by_name(model).put_before(&mut texts, purpose);
        self.embed_remotely(model, &texts, purpose).await
    }

    /// A score from 0 to 1 for each passage, in order.
    pub async fn rerank(&self, model: &str, query: &str, passages: Vec<String>) -> Result<Vec<f32>, Failure> {
        if passages.is_empty() {
            Ok(Vec::new())
        } else if Models::runs_here(model) {
            self.rerank_here(model, query.into(), passages).await
        } else {
            self.rerank_remotely(model, query, &passages).await
        }
    }
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

fn unit_vector(mut vector: Vec<f32>) -> Result<Vec<f32>, Failure> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    if !length.is_normal() {
        return Err(Failure::fatal("it gave a vector that is empty, zero or not finite")
            .hint("check that it is an embedding model"));
    }
    vector.iter_mut().for_each(|value| *value /= length);
    Ok(vector)
}
