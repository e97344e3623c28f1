//! The files of a model's folder, and what the small ones say.

use std::fmt::Display;

use std::path::Path;

use leat_core::effect::Failure;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::embed::prompts::Prompts;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
pub const SENTENCE_CONFIG: &str = "sentence_bert_config.json";
pub const POOLING_CONFIG: &str = "1_Pooling/config.json";
pub const PROMPTS_CONFIG: &str = "config_sentence_transformers.json";

/// Attention takes memory by the square of this, and no passage is longer.
const MAX_TOKENS: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Architecture {
    Bert,
    Roberta,
    ModernBert,
}

pub struct Config {
    pub architecture: Architecture,
    /// With the defaults of what the file leaves out.
    pub json: Value,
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
        let given: Map<String, Value> = read_json(&path)?;
        let architecture = match given.get("model_type").and_then(Value::as_str).unwrap_or("bert") {
            "bert" => Architecture::Bert,
            "xlm-roberta" | "roberta" => Architecture::Roberta,
            "modernbert" => Architecture::ModernBert,
            other => return Err(unsupported(format!("its `model_type` is `{other}`, which does not run in-process"))),
        };
        let theta = |kind: &str| given.get("rope_parameters").map(|all| &all[kind]["rope_theta"]);
        let mut json = json!({
            "hidden_act": "gelu",
            "hidden_activation": "gelu",
            "position_embedding_type": "absolute",
            "layer_norm_eps": given.get("norm_eps").and_then(Value::as_f64).unwrap_or(1e-12),
            "global_rope_theta": theta("full_attention"),
            "local_rope_theta": theta("sliding_attention"),
            "global_attn_every_n_layers": 3,
            "type_vocab_size": 2,
            "pad_token_id": 0,
            "hidden_dropout_prob": 0,
            "attention_probs_dropout_prob": 0,
            "initializer_range": 0,
        });
        given.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| json[key] = value);
        let (key, known) = match architecture {
            Architecture::ModernBert => ("hidden_activation", "gelu"),
            Architecture::Bert | Architecture::Roberta => ("position_embedding_type", "absolute"),
        };
        if json[key] != known {
            return Err(unsupported(format!("its `{key}` is {}, and only `{known}` runs in-process", json[key])));
        }
        Ok(Config { architecture, json })
    }

    /// The number of tokens at which a text is cut.
    pub fn max_tokens(&self, folder: &Path) -> Result<usize, Failure> {
        let trained = read_optional(&folder.join(SENTENCE_CONFIG))?.get("max_seq_length").and_then(Value::as_u64);
        // RoBERTa's first two positions are for padding.
        let unused = if self.architecture == Architecture::Roberta { 2 } else { 0 };
        let positions = self.json["max_position_embeddings"].as_u64().unwrap_or(0).saturating_sub(unused);
        Ok(MAX_TOKENS.min(trained.unwrap_or(u64::MAX).min(positions) as usize))
    }
}

impl Prompts {
    /// `None` if the folder names none.
    pub fn read(folder: &Path) -> Result<Option<Prompts>, Failure> {
        let all = read_optional(&folder.join(PROMPTS_CONFIG))?.remove("prompts").unwrap_or_default();
        let first_of = |names: &[&str]| names.iter().filter_map(|name| all[name].as_str()).collect::<Vec<_>>();
        let [query, passage] = [&["query"][..], &["document", "passage", "corpus"]]
            .map(|names| first_of(names).into_iter().find(|it| !it.is_empty()).unwrap_or_default().to_owned());
        Ok((!query.is_empty() || !passage.is_empty()).then_some(Prompts { query, passage }))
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
        "use a BERT, ModernBERT or XLM-RoBERTa model, such as `hf:ibm-granite/granite-embedding-small-english-r2` \
         to embed or \
         `hf:cross-encoder/ms-marco-MiniLM-L6-v2` to rerank, or serve this one and name it as `provider/model`",
    )
}
