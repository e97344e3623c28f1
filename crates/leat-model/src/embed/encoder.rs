//! A loaded model: from texts to vectors or scores, on every core.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, Weak};
use std::thread;

use leat_core::effect::Failure;
use tokenizers::{Encoding, PostProcessor, Tokenizer, TruncationParams};

use super::bert::{Bert, Scratch};
use super::config::{Config, Pooling, TOKENIZER, WEIGHTS, unreadable, unsupported};
use super::{math, unit_vector};

/// Some 400 tokens: enough that reading the weights costs little, and few enough to share out evenly.
const BATCH_BYTES: usize = 1600;

/// What a text costs beyond its bytes, for the marks at its ends.
const MARK_BYTES: usize = 8;

/// Dangles once nobody waits for the result.
pub type Wanted = Weak<()>;

pub struct Encoder {
    tokenizer: Tokenizer,
    bert: Bert,
    pooling: Pooling,
}

impl Encoder {
    pub fn load(folder: &Path) -> Result<Encoder, Failure> {
        let config = Config::read(folder)?;
        let pooling = Pooling::read(folder)?;
        let tokenizer = load_tokenizer(&folder.join(TOKENIZER), config.max_tokens(folder)?)?;
        Ok(Encoder { tokenizer, bert: Bert::load(&folder.join(WEIGHTS), &config)?, pooling })
    }

    pub fn embed(&self, texts: &[String], wanted: &Wanted) -> Result<Vec<Vec<f32>>, Failure> {
        if self.bert.classifier.is_some() {
            return Err(unsupported("it is a classifier or a reranker, so it cannot embed".into()));
        }
        self.run(None, texts, wanted, |states| {
            let (first, others) = states.split_at(self.bert.width);
            let mut vector = first.to_vec();
            // A sum points the same way as a mean.
            if let Pooling::Mean = self.pooling {
                others.chunks_exact(self.bert.width).for_each(|state| math::add(&mut vector, state));
            }
            unit_vector(vector)
        })
    }

    pub fn rerank(&self, query: &str, passages: &[String], wanted: &Wanted) -> Result<Vec<f32>, Failure> {
        let Some(classifier) = &self.bert.classifier else {
            return Err(unsupported("it is not a cross-encoder, so it cannot rerank".into()));
        };
        self.run(Some(query), passages, wanted, |states| match classifier.logits(&states[..self.bert.width])[..] {
            [relevant] => Ok(math::sigmoid(relevant)),
            [irrelevant, relevant] => Ok(math::sigmoid(relevant - irrelevant)),
            ref logits => Err(unsupported(format!("it has {} labels, and a reranker has one or two", logits.len()))),
        })
    }

    /// Gives the states of each text, paired with the query if there is one, to `finish`.
    fn run<T: Send + Sync>(
        &self,
        query: Option<&str>,
        texts: &[String],
        wanted: &Wanted,
        finish: impl Fn(&[f32]) -> Result<T, Failure> + Sync,
    ) -> Result<Vec<T>, Failure> {
        let run_batch = |batch: &[String], scratch: &mut Scratch| -> Result<Vec<T>, Failure> {
            let encodings = batch.iter().map(|text| self.tokenize(query, text)).collect::<Result<Vec<_>, _>>()?;
            let states = self.bert.forward(&encodings, scratch)?;
            let mut rest = &states[..];
            let finish_next = |text: &Encoding| {
                let own;
                (own, rest) = rest.split_at(text.len() * self.bert.width);
                finish(own)
            };
            encodings.iter().map(finish_next).collect()
        };
        let batches: Vec<_> = batches(texts, query.map_or(0, str::len)).map(|it| (it, OnceLock::new())).collect();
        let next = AtomicUsize::new(0);
        let work = || {
            let mut scratch = Scratch::default();
            while wanted.strong_count() > 0
                && let Some((batch, result)) = batches.get(next.fetch_add(1, Ordering::Relaxed))
            {
                result.get_or_init(|| run_batch(batch, &mut scratch));
            }
        };
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        thread::scope(|scope| {
            for _ in 1..cores.min(batches.len()) {
                // If there are no threads to be had, this one does all of the work.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        let mut results = Vec::with_capacity(texts.len());
        for (_, result) in batches {
            results.extend(result.into_inner().ok_or_else(|| Failure::fatal("the call was cancelled"))??);
        }
        Ok(results)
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

/// Cut by size alone, so that results do not depend on the number of cores or on timing.
fn batches(texts: &[String], query_bytes: usize) -> impl Iterator<Item = &[String]> {
    let mut bytes = 0;
    texts.split_inclusive(move |text| {
        bytes += query_bytes + text.len() + MARK_BYTES;
        let is_full = bytes >= BATCH_BYTES;
        if is_full {
            bytes = 0;
        }
        is_full
    })
}
