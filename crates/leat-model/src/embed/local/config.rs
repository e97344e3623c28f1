//! The files of a model's folder, and what the small ones say.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::Path;

use leat_core::effect::Failure;
use serde::Deserialize;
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
    pub settings: Settings,
}

/// What `config.json` says, by its own names. The weights give the other sizes.
#[derive(Deserialize)]
pub struct Settings {
    pub hidden_size: NonZeroUsize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: NonZeroUsize,
    pub max_position_embeddings: usize,
    pub layer_norm_eps: f32,
    pub hidden_act: Activation,
    pub pad_token_id: u32,
    // The rest is ModernBERT's.
    pub global_attn_every_n_layers: NonZeroUsize,
    pub global_rope_theta: f32,
    pub local_rope_theta: f32,
    pub local_attention: usize,
    pub classifier_pooling: Pooling,
    pub classifier_activation: Activation,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Gelu,
    #[serde(alias = "gelu_pytorch_tanh")]
    GeluNew,
    Relu,
    #[serde(alias = "swish")]
    Silu,
}

/// How the states of a text's tokens become one vector.
#[derive(Clone, Copy, Deserialize)]
pub enum Pooling {
    #[serde(rename = "mean")]
    Mean,
    #[serde(rename = "cls")]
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
        if let Some(kind) = given.get("position_embedding_type").and_then(Value::as_str)
            && kind != "absolute"
            && architecture != Architecture::ModernBert
        {
            let message = format!("its `position_embedding_type` is `{kind}`, and only `absolute` runs in-process");
            return Err(unsupported(message));
        }
        let given: Value = given.into_iter().filter(|(_, value)| !value.is_null()).collect();
        let or = |value: &Value, default: Value| if value.is_null() { default } else { value.clone() };
        let rope = &given["rope_parameters"];
        let mut json = json!({
            "hidden_act": "gelu",
            "layer_norm_eps": 1e-12,
            "pad_token_id": 1,
            "global_attn_every_n_layers": 3,
            "global_rope_theta": or(&rope["full_attention"]["rope_theta"], json!(160_000)),
            "local_rope_theta": or(&rope["sliding_attention"]["rope_theta"], json!(10_000)),
            "local_attention": 128,
            "classifier_pooling": "cls",
            "classifier_activation": "gelu",
        });
        for (key, value) in given.as_object().into_iter().flatten() {
            json[key] = value.clone();
        }
        if architecture == Architecture::ModernBert {
            json["hidden_act"] = or(&given["hidden_activation"], json!("gelu"));
            json["layer_norm_eps"] = or(&given["norm_eps"], json!(1e-5));
        }
        let settings = Settings::deserialize(json).map_err(|error| unsupported(format!("in its {CONFIG}: {error}")))?;
        Ok(Config { architecture, settings })
    }

    /// The number of tokens at which a text is cut.
    pub fn max_tokens(&self, folder: &Path) -> Result<usize, Failure> {
        let trained = read_optional(&folder.join(SENTENCE_CONFIG))?.get("max_seq_length").and_then(Value::as_u64);
        // RoBERTa's positions begin after the number of its padding token.
        let unused =
            if self.architecture == Architecture::Roberta { self.settings.pad_token_id as usize + 1 } else { 0 };
        let positions = self.settings.max_position_embeddings.saturating_sub(unused);
        Ok(MAX_TOKENS.min(positions).min(trained.map_or(usize::MAX, |tokens| tokens as usize)))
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
