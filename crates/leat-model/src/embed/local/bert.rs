//! BERT's encoder. RoBERTa's is the same, but for how it numbers positions.

use tokenizers::Encoding;

use super::config::{Activation, Architecture, Config, Settings};
use super::layers::{Attention, Embedding, LayerNorm, Linear, States};
use super::weights::{Result, Weights};

pub struct Bert {
    width: usize,
    words: Embedding,
    positions: Embedding,
    token_types: Embedding,
    /// RoBERTa's token for padding, after whose id the positions begin.
    padding: Option<u32>,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention: Attention,
    attention_output: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    activation: Activation,
    output: Linear,
    output_norm: LayerNorm,
}

impl Bert {
    pub fn load(weights: &Weights<'_>, Config { architecture, settings }: &Config) -> Result<Bert> {
        let layer = |number| Layer::load(weights, &format!("encoder.layer.{number}"), settings);
        Ok(Bert {
            width: settings.hidden_size.get(),
            words: Embedding::load(weights, "embeddings.word_embeddings", settings)?,
            positions: Embedding::load(weights, "embeddings.position_embeddings", settings)?,
            token_types: Embedding::load(weights, "embeddings.token_type_embeddings", settings)?,
            padding: (*architecture == Architecture::Roberta).then_some(settings.pad_token_id),
            norm: LayerNorm::load(weights, "embeddings.LayerNorm", settings)?,
            layers: (0..settings.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    pub fn run(&self, text: &Encoding) -> Result<States> {
        let mut states = States::zeros(text.len(), self.width);
        self.words.add_to(&mut states, text.get_ids().iter().copied())?;
        match self.padding {
            None => {
                self.positions.add_to(&mut states, 0..)?;
                self.token_types.add_to(&mut states, text.get_type_ids().iter().copied())?;
            }
            Some(padding) => {
                self.positions.add_to(&mut states, padding.saturating_add(1)..u32::MAX)?;
                self.token_types.add_to(&mut states, std::iter::repeat(0))?;
            }
        }
        Ok(self.layers.iter().fold(self.norm.run(states), |states, layer| layer.run(states)))
    }
}

impl Layer {
    fn load(weights: &Weights<'_>, layer: &str, settings: &Settings) -> Result<Layer> {
        let width = settings.hidden_size.get();
        let to_width = |name: &str, inputs| Linear::load_sized(weights, &format!("{layer}.{name}"), inputs, width);
        let norm = |name: &str| LayerNorm::load(weights, &format!("{layer}.{name}"), settings);
        let intermediate = Linear::load(weights, &format!("{layer}.intermediate.dense"), width)?;
        Ok(Layer {
            query: to_width("attention.self.query", width)?,
            key: to_width("attention.self.key", width)?,
            value: to_width("attention.self.value", width)?,
            attention: Attention::global(settings)?,
            attention_output: to_width("attention.output.dense", width)?,
            attention_norm: norm("attention.output.LayerNorm")?,
            output: to_width("output.dense", intermediate.outputs())?,
            intermediate,
            activation: settings.hidden_act,
            output_norm: norm("output.LayerNorm")?,
        })
    }

    fn run(&self, mut states: States) -> States {
        let [queries, keys, values] = [&self.query, &self.key, &self.value].map(|linear| linear.run(&states));
        let attended = self.attention.run(queries.matrix(), keys.matrix(), values.matrix());
        self.attention_output.add_to(&mut states, &attended);

        let mut states = self.attention_norm.run(states);
        let mut hidden = self.intermediate.run(&states);
        self.activation.run(&mut hidden.values);
        self.output.add_to(&mut states, &hidden);
        self.output_norm.run(states)
    }
}
