//! The files of a model's folder, and what the small ones say.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::Path;

use leat_core::effect::Failure;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
pub const SENTENCE_CONFIG: &str = "sentence_bert_config.json";
pub const POOLING_CONFIG: &str = "1_Pooling/config.json";

#[derive(Deserialize)]
pub struct Config {
    pub hidden_size: NonZeroUsize,
    pub intermediate_size: NonZeroUsize,
    pub num_attention_heads: NonZeroUsize,
    pub num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    pub layer_norm_eps: Option<f32>,
}

/// How the states of a text's tokens become one vector.
#[derive(Clone, Copy)]
pub enum Pooling {
    Mean,
    FirstToken,
}

impl Config {
    /// Fails for a model that cannot run in-process.
    pub fn read(folder: &Path) -> Result<Config, Failure> {
        let path = folder.join(CONFIG);
        let json: Value = read_json(&path)?;
        for (key, known) in [("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")] {
            if let Some(found) = json[key].as_str().filter(|found| *found != known) {
                return Err(unsupported(format!("its `{key}` is `{found}`, and only `{known}` runs in-process")));
            }
        }
        let config: Config = serde_json::from_value(json).map_err(|error| unreadable(&path, error))?;
        if config.hidden_size.get() % config.num_attention_heads != 0 {
            return Err(unreadable(&path, "`hidden_size` is not a multiple of `num_attention_heads`"));
        }
        Ok(config)
    }

    /// The number of tokens at which a text is cut.
    pub fn max_tokens(&self, folder: &Path) -> Result<usize, Failure> {
        let trained = read_optional(&folder.join(SENTENCE_CONFIG))?.get("max_seq_length").and_then(Value::as_u64);
        Ok(trained.map_or(usize::MAX, |tokens| tokens as usize).min(self.max_position_embeddings))
    }
}

impl Pooling {
    pub fn read(folder: &Path) -> Result<Pooling, Failure> {
        let json = read_optional(&folder.join(POOLING_CONFIG))?;
        let flags = json.iter().filter(|(_, value)| value.as_bool() == Some(true));
        let flags = flags.filter_map(|(key, _)| key.strip_prefix("pooling_mode_"));
        let modes: Vec<_> = flags.chain(json.get("pooling_mode").and_then(Value::as_str)).collect();
        match modes[..] {
            [] | ["mean_tokens" | "mean"] => Ok(Pooling::Mean),
            ["cls_token" | "cls"] => Ok(Pooling::FirstToken),
            _ => Err(unsupported(format!("it pools by `{}`, and only mean or CLS runs in-process", modes.join("+")))),
        }
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Failure> {
    let bytes = std::fs::read(path).map_err(|error| unreadable(path, error))?;
    serde_json::from_slice(&bytes).map_err(|error| unreadable(path, error))
}

fn read_optional(path: &Path) -> Result<Map<String, Value>, Failure> {
    if path.exists() { read_json(path) } else { Ok(Map::new()) }
}

pub fn unreadable(path: &Path, cause: impl Display) -> Failure {
    Failure::fatal(format!("cannot read {}: {cause}", path.display())).hint(format!(
        "a model's folder needs {CONFIG}, {TOKENIZER} and {WEIGHTS}; if it is a download, delete it to fetch it again"
    ))
}

pub fn unsupported(message: String) -> Failure {
    Failure::fatal(message).hint(
        "use a BERT model, such as `hf:sentence-transformers/all-MiniLM-L6-v2` to embed or \
         `hf:cross-encoder/ms-marco-MiniLM-L6-v2` to rerank, or serve this one and name it as `provider/model`",
    )
}
