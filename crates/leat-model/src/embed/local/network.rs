//! A model's weights: the encoder, and the head that a reranker has on top.

use std::path::Path;

use tokenizers::Encoding;

use super::bert::Bert;
use super::config::{Activation, Architecture, Config, Pooling};
use super::layers::{LayerNorm, Linear, States, add};
use super::modern_bert::ModernBert;
use super::weights::{Result, Weights};

pub struct Network {
    encoder: Encoder,
    head: Option<Head>,
}

enum Encoder {
    Bert(Bert),
    ModernBert(ModernBert),
}

struct Head {
    pooling: Pooling,
    dense: Linear,
    /// ModernBERT has these, where the others have tanh.
    norm: Option<(Activation, LayerNorm)>,
    labels: Linear,
}

impl Network {
    pub fn load(file: &Path, config: &Config) -> Result<Network> {
        let file = std::fs::read(file).map_err(|error| error.to_string())?;
        let weights = Weights::parse(&file)?;
        let encoder = match config.architecture {
            Architecture::Bert | Architecture::Roberta => Encoder::Bert(Bert::load(&weights, config)?),
            Architecture::ModernBert => Encoder::ModernBert(ModernBert::load(&weights, &config.settings)?),
        };
        Ok(Network { encoder, head: Head::load(&weights, config)? })
    }

    pub fn is_classifier(&self) -> bool {
        self.head.is_some()
    }

    /// The text's vector or, from a classifier, its logits.
    pub fn run(&self, text: &Encoding, pooling: Pooling) -> Result<Vec<f32>> {
        let states = match &self.encoder {
            Encoder::Bert(model) => model.run(text)?,
            Encoder::ModernBert(model) => model.run(text)?,
        };
        Ok(match &self.head {
            Some(head) => head.logits(&states),
            None => pool(&states, pooling).values,
        })
    }
}

impl Head {
    fn load(weights: &Weights<'_>, Config { architecture, settings }: &Config) -> Result<Option<Head>> {
        let (dense, labels) = match architecture {
            Architecture::Bert => ("pooler.dense", "classifier"),
            Architecture::Roberta => ("classifier.dense", "classifier.out_proj"),
            Architecture::ModernBert => ("head.dense", "classifier"),
        };
        if ![dense, labels].iter().all(|layer| weights.has(&format!("{layer}.weight"))) {
            return Ok(None);
        }
        let width = settings.hidden_size.get();
        let is_modern = *architecture == Architecture::ModernBert;
        let norm = is_modern.then(|| LayerNorm::load(weights, "head.norm", settings)).transpose()?;
        Ok(Some(Head {
            pooling: if is_modern { settings.classifier_pooling } else { Pooling::FirstToken },
            dense: Linear::load_sized(weights, dense, width, width)?,
            norm: norm.map(|norm| (settings.classifier_activation, norm)),
            labels: Linear::load(weights, labels, width)?,
        }))
    }

    fn logits(&self, states: &States) -> Vec<f32> {
        let mut hidden = self.dense.run(&pool(states, self.pooling));
        match &self.norm {
            Some((activation, norm)) => {
                activation.run(&mut hidden.values);
                hidden = norm.run(hidden);
            }
            None => hidden.values.iter_mut().for_each(|value| *value = value.tanh()),
        }
        self.labels.run(&hidden).values
    }
}

fn pool(states: &States, pooling: Pooling) -> States {
    let tokens = match pooling {
        Pooling::Mean => states.tokens(),
        Pooling::FirstToken => 1,
    };
    let mut pooled = States::zeros(1, states.width);
    states.rows().take(tokens).for_each(|row| add(&mut pooled.values, row));
    pooled.values.iter_mut().for_each(|sum| *sum /= tokens as f32);
    pooled
}
