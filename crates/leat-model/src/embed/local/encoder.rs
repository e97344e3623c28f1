//! A loaded model: from texts to vectors or scores, on every core.

use std::path::Path;
use std::sync::Weak;

use leat_core::effect::Failure;
use tokenizers::{Encoding, PostProcessor, Tokenizer, TruncationParams};

use super::config::{Config, Pooling, TOKENIZER, WEIGHTS, unreadable, unsupported};
use super::lanes;
use super::network::Network;
use crate::embed::prompts::Prompts;
use crate::embed::{sigmoid, unit_vector};

/// Dangles once nobody waits for the result.
pub type Wanted = Weak<()>;

pub struct Encoder {
    tokenizer: Tokenizer,
    network: Network,
    pooling: Pooling,
    pub prompts: Option<Prompts>,
}

impl Encoder {
    pub fn load(folder: &Path) -> Result<Encoder, Failure> {
        let config = Config::read(folder)?;
        let weights = folder.join(WEIGHTS);
        Ok(Encoder {
            pooling: Pooling::read(folder)?,
            prompts: Prompts::read(folder)?,
            tokenizer: load_tokenizer(&folder.join(TOKENIZER), config.max_tokens(folder)?)?,
            network: Network::load(&weights, &config).map_err(|error| unreadable(&weights, error))?,
        })
    }

    pub fn embed(&self, texts: &[String], wanted: &Wanted) -> Result<Vec<Vec<f32>>, Failure> {
        if self.network.is_classifier() {
            return Err(unsupported("it is a classifier or a reranker, so it cannot embed".into()));
        }
        self.run(None, texts, wanted)?.into_iter().map(unit_vector).collect()
    }

    pub fn rerank(&self, query: &str, passages: &[String], wanted: &Wanted) -> Result<Vec<f32>, Failure> {
        if !self.network.is_classifier() {
            return Err(unsupported("it is not a cross-encoder, so it cannot rerank".into()));
        }
        let score = |logits: Vec<f32>| match logits[..] {
            _ if logits.iter().any(|logit| logit.is_nan()) => {
                Err(unsupported("it gave a score that is not a number".into()))
            }
            [relevant] => Ok(sigmoid(relevant)),
            [irrelevant, relevant] => Ok(sigmoid(relevant - irrelevant)),
            _ => Err(unsupported(format!("it has {} labels, and a reranker has one or two", logits.len()))),
        };
        self.run(Some(query), passages, wanted)?.into_iter().map(score).collect()
    }

    /// Each text goes through alone, paired with the query if there is one, so none is padded.
    fn run(&self, query: Option<&str>, texts: &[String], wanted: &Wanted) -> Result<Vec<Vec<f32>>, Failure> {
        let run_one = |text: &String| {
            if wanted.strong_count() == 0 {
                return Err(Failure::fatal("the call was cancelled"));
            }
            self.network.run(&self.tokenize(query, text)?, self.pooling).map_err(|error| {
                Failure::fatal(format!("it cannot be run: {error}"))
                    .hint(format!("check that {TOKENIZER} is the model's own"))
            })
        };
        lanes::map(texts, run_one).into_iter().collect()
    }

    fn tokenize(&self, query: Option<&str>, text: &str) -> Result<Encoding, Failure> {
        let encoding = match query {
            Some(query) => self.tokenizer.encode_fast((query, text), true),
            None => self.tokenizer.encode_fast(text, true),
        };
        let fail = |cause: String| {
            Failure::fatal(format!("its tokenizer cannot read a text: {cause}"))
                .hint(format!("check that {TOKENIZER} is the model's own"))
        };
        let encoding = encoding.map_err(|error| fail(error.to_string()))?;
        if encoding.is_empty() { Err(fail("it gave no tokens".into())) } else { Ok(encoding) }
    }
}

/// The file's own padding and truncation are left over from training, and are often shorter than the model allows.
fn load_tokenizer(path: &Path, max_length: usize) -> Result<Tokenizer, Failure> {
    let mut tokenizer = Tokenizer::from_file(path).map_err(|error| unreadable(path, error))?;
    if max_length <= tokenizer.get_post_processor().map_or(0, |marks| marks.added_tokens(true)) + 1 {
        return Err(unsupported(format!("its limit of {max_length} tokens leaves no room for a text")));
    }
    let truncation = TruncationParams { max_length, ..TruncationParams::default() };
    tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|error| unreadable(path, error))?;
    Ok(tokenizer)
}
