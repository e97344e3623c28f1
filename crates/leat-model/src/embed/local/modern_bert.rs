//! ModernBERT's encoder, which has rotary positions, a sliding window in most layers, and gated activations.

use tokenizers::Encoding;

use super::config::{Activation, Settings};
use super::layers::{Attention, Embedding, LayerNorm, Linear, States};
use super::weights::{Result, Weights};

pub struct ModernBert {
    width: usize,
    words: Embedding,
    first_norm: LayerNorm,
    layers: Vec<Layer>,
    last_norm: LayerNorm,
}

struct Layer {
    /// The first layer has none.
    attention_norm: Option<LayerNorm>,
    /// Gives queries, keys and values, side by side.
    projection: Linear,
    rope_theta: f32,
    attention: Attention,
    attention_output: Linear,
    mlp_norm: LayerNorm,
    /// Gives inputs and their gates, side by side.
    intermediate: Linear,
    activation: Activation,
    output: Linear,
}

impl ModernBert {
    pub fn load(weights: &Weights<'_>, settings: &Settings) -> Result<ModernBert> {
        let layer = |number| Layer::load(weights, number, settings);
        Ok(ModernBert {
            width: settings.hidden_size.get(),
            words: Embedding::load(weights, "embeddings.tok_embeddings", settings)?,
            first_norm: LayerNorm::load(weights, "embeddings.norm", settings)?,
            layers: (0..settings.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            last_norm: LayerNorm::load(weights, "final_norm", settings)?,
        })
    }

    pub fn run(&self, text: &Encoding) -> Result<States> {
        let mut states = States::zeros(text.len(), self.width);
        self.words.add_to(&mut states, text.get_ids().iter().copied())?;
        let states = self.layers.iter().fold(self.first_norm.run(states), |states, layer| layer.run(states));
        Ok(self.last_norm.run(states))
    }
}

impl Layer {
    fn load(weights: &Weights<'_>, number: usize, settings: &Settings) -> Result<Layer> {
        let width = settings.hidden_size.get();
        let named = |name: &str| format!("layers.{number}.{name}");
        let norm = |name: &str| LayerNorm::load(weights, &named(name), settings);
        let global = Attention::global(settings)?;
        let (attention, rope_theta) = if number % settings.global_attn_every_n_layers == 0 {
            (global, settings.global_rope_theta)
        } else {
            (Attention { reach: settings.local_attention / 2, ..global }, settings.local_rope_theta)
        };
        let intermediate = Linear::load(weights, &named("mlp.Wi"), width)?;
        if intermediate.outputs() % 2 == 1 {
            return Err(format!("`{}` has an odd number of outputs", named("mlp.Wi")));
        }
        Ok(Layer {
            attention_norm: (number > 0).then(|| norm("attn_norm")).transpose()?,
            projection: Linear::load_sized(weights, &named("attn.Wqkv"), width, 3 * width)?,
            rope_theta,
            attention,
            attention_output: Linear::load_sized(weights, &named("attn.Wo"), width, width)?,
            mlp_norm: norm("mlp_norm")?,
            output: Linear::load_sized(weights, &named("mlp.Wo"), intermediate.outputs() / 2, width)?,
            intermediate,
            activation: settings.hidden_act,
        })
    }

    fn run(&self, mut states: States) -> States {
        let width = states.width;
        let normed = self.attention_norm.iter().fold(states.clone(), |states, norm| norm.run(states));
        let mut projected = self.projection.run(&normed);
        for (position, row) in projected.rows_mut().enumerate() {
            self.rotate(&mut row[..2 * width], position);
        }
        let projected = projected.matrix();
        let [queries, keys, values] = [0, width, 2 * width].map(|start| projected.slice((.., start..start + width)));
        self.attention_output.add_to(&mut states, &self.attention.run(queries, keys, values));

        let mut hidden = self.intermediate.run(&self.mlp_norm.run(states.clone()));
        let mut gated = States { width: hidden.width / 2, values: Vec::with_capacity(hidden.values.len() / 2) };
        for row in hidden.rows_mut() {
            let (inputs, gates) = row.split_at_mut(gated.width);
            self.activation.run(inputs);
            gated.values.extend(inputs.iter().zip(gates).map(|(input, gate)| input * *gate));
        }
        self.output.add_to(&mut states, &gated);
        states
    }

    /// Turns each pair of numbers, one from each half of a head, by an angle that grows with the position.
    fn rotate(&self, heads: &mut [f32], position: usize) {
        let size = self.attention.head_size;
        for pair in 0..size / 2 {
            let frequency = self.rope_theta.powf((2 * pair) as f32 / size as f32).recip();
            let (sin, cos) = (position as f32 * frequency).sin_cos();
            for head in heads.chunks_exact_mut(size) {
                let first = head[pair];
                let second = head[pair + size / 2];
                head[pair] = first * cos - second * sin;
                head[pair + size / 2] = second * cos + first * sin;
            }
        }
    }
}
