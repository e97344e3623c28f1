//! BERT's forward pass. The texts of a batch lie end to end, one row to a token, so nothing is padded or masked.

use std::collections::HashMap;
use std::path::Path;

use leat_core::effect::Failure;
use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use tokenizers::Encoding;

use super::config::{Config, TOKENIZER, WEIGHTS, unreadable};
use super::math::{self, Matrix, Write};

pub struct Bert {
    /// How many numbers stand for a token.
    pub width: usize,
    heads: usize,
    words: Vec<f32>,
    positions: Vec<f32>,
    segments: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer>,
    /// Only a cross-encoder has one.
    pub classifier: Option<Classifier>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    merge: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
}

pub struct Classifier {
    pooler: Linear,
    labels: Linear,
}

struct Linear {
    /// One row to an input, which is the order that `gemm` reads fastest.
    weight: Vec<f32>,
    bias: Vec<f32>,
}

struct Norm {
    weight: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

/// Room for what a layer works out on its way, kept from one batch to the next.
#[derive(Default)]
pub struct Scratch {
    queries: Vec<f32>,
    keys: Vec<f32>,
    values: Vec<f32>,
    scores: Vec<f32>,
    context: Vec<f32>,
    expanded: Vec<f32>,
}

impl Bert {
    pub fn load(path: &Path, config: &Config) -> Result<Bert, Failure> {
        let file = std::fs::read(path).map_err(|error| unreadable(path, error))?;
        Weights::read(&file, config).and_then(Weights::into_bert).map_err(|error| unreadable(path, error))
    }

    /// The last layer's state for every token. Each text must have at least one.
    pub fn forward(&self, texts: &[Encoding], scratch: &mut Scratch) -> Result<Vec<f32>, Failure> {
        let mut states = self.look_up(texts).ok_or_else(|| {
            Failure::fatal("its tokenizer gave a token that its weights do not have")
                .hint(format!("check that {TOKENIZER} and {WEIGHTS} come from the same model"))
        })?;
        self.norm.apply(&mut states);
        for layer in &self.layers {
            layer.query.apply(&states, &mut scratch.queries);
            layer.key.apply(&states, &mut scratch.keys);
            layer.value.apply(&states, &mut scratch.values);
            self.attend(texts, scratch);
            layer.merge.add_to(&scratch.context, &mut states);
            layer.attention_norm.apply(&mut states);
            layer.expand.apply(&states, &mut scratch.expanded);
            math::gelu(&mut scratch.expanded);
            layer.contract.add_to(&scratch.expanded, &mut states);
            layer.output_norm.apply(&mut states);
        }
        Ok(states)
    }

    fn look_up(&self, texts: &[Encoding]) -> Option<Vec<f32>> {
        let mut states = vec![0.0; texts.iter().map(Encoding::len).sum::<usize>() * self.width];
        let tokens = texts.iter().flat_map(|text| text.get_ids().iter().zip(text.get_type_ids()).enumerate());
        for (state, (position, (&word, &segment))) in states.chunks_exact_mut(self.width).zip(tokens) {
            let rows = [(&self.words, word as usize), (&self.segments, segment as usize), (&self.positions, position)];
            for (table, row) in rows {
                math::add(state, table.chunks_exact(self.width).nth(row)?);
            }
        }
        Some(states)
    }

    /// One head of one text at a time, so that its scores stay in the processor's cache.
    fn attend(&self, texts: &[Encoding], scratch: &mut Scratch) {
        let Scratch { queries, keys, values, scores, context, .. } = scratch;
        let head_width = self.width / self.heads;
        let scale = 1.0 / (head_width as f32).sqrt();
        context.resize(queries.len(), 0.0);
        let mut start = 0;
        for tokens in texts.iter().map(Encoding::len) {
            let end = start + tokens * self.width;
            scores.resize(tokens * tokens, 0.0);
            for column in (0..self.width).step_by(head_width) {
                let [query, key, value] = [&*queries, &*keys, &*values]
                    .map(|all| Matrix::new(&all[start..end], self.width).columns(column, head_width));
                math::multiply(query, key.transposed(), Write::Replace, scores, tokens);
                scores.chunks_exact_mut(tokens).for_each(|row| math::softmax(row, scale));
                let out = &mut context[start + column..end];
                math::multiply(Matrix::new(scores, tokens), value, Write::Replace, out, self.width);
            }
            start = end;
        }
    }
}

impl Classifier {
    /// A logit for each label, from the state of a text's first token.
    pub fn logits(&self, state: &[f32]) -> Vec<f32> {
        let mut pooled = Vec::new();
        let mut logits = Vec::new();
        self.pooler.apply(state, &mut pooled);
        pooled.iter_mut().for_each(|value| *value = value.tanh());
        self.labels.apply(&pooled, &mut logits);
        logits
    }
}

impl Linear {
    fn apply(&self, input: &[f32], out: &mut Vec<f32>) {
        out.clear();
        input.chunks_exact(self.inputs()).for_each(|_| out.extend_from_slice(&self.bias));
        self.add_product(input, out);
    }

    fn add_to(&self, input: &[f32], out: &mut [f32]) {
        out.chunks_exact_mut(self.bias.len()).for_each(|row| math::add(row, &self.bias));
        self.add_product(input, out);
    }

    fn add_product(&self, input: &[f32], out: &mut [f32]) {
        let outputs = self.bias.len();
        math::multiply(Matrix::new(input, self.inputs()), Matrix::new(&self.weight, outputs), Write::Add, out, outputs);
    }

    fn inputs(&self) -> usize {
        self.weight.len() / self.bias.len()
    }
}

impl Norm {
    fn apply(&self, states: &mut [f32]) {
        for state in states.chunks_exact_mut(self.weight.len()) {
            math::layer_norm(state, &self.weight, &self.bias, self.epsilon);
        }
    }
}

/// The tensors of a file. Each one's shape is checked as it is taken, and the forward pass relies on that.
struct Weights<'a> {
    tensors: HashMap<String, TensorView<'a>>,
    config: &'a Config,
}

impl<'a> Weights<'a> {
    fn read(file: &'a [u8], config: &'a Config) -> Result<Weights<'a>, String> {
        let tensors = SafeTensors::deserialize(file).map_err(|error| error.to_string())?.tensors();
        // Older files have TensorFlow's names for the parts of a norm.
        let plain =
            |name: &str| name.trim_start_matches("bert.").replace(".gamma", ".weight").replace(".beta", ".bias");
        Ok(Weights { tensors: tensors.into_iter().map(|(name, tensor)| (plain(&name), tensor)).collect(), config })
    }

    fn into_bert(mut self) -> Result<Bert, String> {
        let width = self.config.hidden_size.get();
        let classifier = match self.rows("classifier.weight") {
            Some(labels) => Some(Classifier {
                pooler: self.linear("pooler.dense", width, width)?,
                labels: self.linear("classifier", width, labels)?,
            }),
            None => None,
        };
        Ok(Bert {
            width,
            heads: self.config.num_attention_heads.get(),
            words: self.table("embeddings.word_embeddings.weight")?,
            positions: self.table("embeddings.position_embeddings.weight")?,
            segments: self.table("embeddings.token_type_embeddings.weight")?,
            norm: self.norm("embeddings.LayerNorm")?,
            layers: (0..self.config.num_hidden_layers).map(|index| self.layer(index)).collect::<Result<_, _>>()?,
            classifier,
        })
    }

    fn layer(&mut self, index: usize) -> Result<Layer, String> {
        let width = self.config.hidden_size.get();
        let expanded = self.config.intermediate_size.get();
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        Ok(Layer {
            query: self.linear(&name("attention.self.query"), width, width)?,
            key: self.linear(&name("attention.self.key"), width, width)?,
            value: self.linear(&name("attention.self.value"), width, width)?,
            merge: self.linear(&name("attention.output.dense"), width, width)?,
            attention_norm: self.norm(&name("attention.output.LayerNorm"))?,
            expand: self.linear(&name("intermediate.dense"), width, expanded)?,
            contract: self.linear(&name("output.dense"), expanded, width)?,
            output_norm: self.norm(&name("output.LayerNorm"))?,
        })
    }

    fn linear(&mut self, name: &str, inputs: usize, outputs: usize) -> Result<Linear, String> {
        let by_output = self.take(&format!("{name}.weight"), &[outputs, inputs])?;
        let mut weight = Vec::with_capacity(by_output.len());
        for input in 0..inputs {
            weight.extend(by_output.chunks_exact(inputs).map(|row| row[input]));
        }
        Ok(Linear { weight, bias: self.take(&format!("{name}.bias"), &[outputs])? })
    }

    fn norm(&mut self, name: &str) -> Result<Norm, String> {
        let shape = [self.config.hidden_size.get()];
        Ok(Norm {
            weight: self.take(&format!("{name}.weight"), &shape)?,
            bias: self.take(&format!("{name}.bias"), &shape)?,
            epsilon: self.config.layer_norm_eps.unwrap_or(1e-12),
        })
    }

    fn table(&mut self, name: &str) -> Result<Vec<f32>, String> {
        self.take(name, &[self.rows(name).unwrap_or(1), self.config.hidden_size.get()])
    }

    fn rows(&self, name: &str) -> Option<usize> {
        self.tensors.get(name)?.shape().first().copied().filter(|rows| *rows > 0)
    }

    fn take(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        let tensor = self.tensors.remove(name).ok_or_else(|| format!("it has no tensor `{name}`"))?;
        if tensor.shape() != shape {
            return Err(format!("`{name}` has the shape {:?}, where {shape:?} was expected", tensor.shape()));
        }
        let halves = tensor.data().as_chunks().0.iter().copied();
        match tensor.dtype() {
            Dtype::F32 => Ok(tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()),
            Dtype::F16 => Ok(halves.map(|bytes| half::f16::from_le_bytes(bytes).to_f32()).collect()),
            Dtype::BF16 => Ok(halves.map(|bytes| half::bf16::from_le_bytes(bytes).to_f32()).collect()),
            other => Err(format!("`{name}` holds {other:?}, and only F32, F16 and BF16 can be read")),
        }
    }
}
