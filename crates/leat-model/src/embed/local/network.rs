//! A model's weights, run by candle: the encoder, and the head that a reranker has on top.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{DType, Device, IndexOp, Module, Result, Tensor};
use candle_nn::{LayerNorm, Linear, VarBuilder};
use candle_transformers::models::{bert, modernbert, xlm_roberta};
use serde::de::DeserializeOwned;
use tokenizers::Encoding;

use super::config::{Architecture, Config, Pooling};

pub struct Network {
    encoder: Encoder,
    head: Option<Head>,
}

enum Encoder {
    Bert(bert::BertModel),
    Roberta(xlm_roberta::XLMRobertaModel),
    ModernBert(modernbert::ModernBert),
}

struct Head {
    pooling: Pooling,
    dense: Linear,
    /// ModernBERT has GELU and this, where the others have tanh.
    norm: Option<LayerNorm>,
    labels: Linear,
}

impl Network {
    pub fn load(weights: &Path, config: &Config) -> Result<Network> {
        let tensors = candle_core::safetensors::load(weights, &Device::Cpu)?;
        let tensors: HashMap<_, _> = tensors.into_iter().map(|(name, tensor)| (usual_name(&name), tensor)).collect();
        let head = Head::load(&tensors, config)?;
        let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        let encoder = match config.architecture {
            Architecture::Bert => Encoder::Bert(bert::BertModel::load(weights, &settings(config)?)?),
            Architecture::Roberta => Encoder::Roberta(xlm_roberta::XLMRobertaModel::new(&settings(config)?, weights)?),
            Architecture::ModernBert => {
                Encoder::ModernBert(modernbert::ModernBert::load(weights.rename_f(usual_name), &settings(config)?)?)
            }
        };
        Ok(Network { encoder, head })
    }

    pub fn is_classifier(&self) -> bool {
        self.head.is_some()
    }

    /// The text's vector or, from a classifier, its logits.
    pub fn run(&self, text: &Encoding, pooling: Pooling) -> Result<Vec<f32>> {
        let row = |numbers: &[u32]| Tensor::new(numbers, &Device::Cpu)?.unsqueeze(0);
        let ids = row(text.get_ids())?;
        let mask = ids.ones_like()?;
        let states = match &self.encoder {
            Encoder::Bert(model) => model.forward(&ids, &row(text.get_type_ids())?, Some(&mask))?,
            Encoder::Roberta(model) => model.forward(&ids, &mask, &ids.zeros_like()?, None, None, None)?,
            Encoder::ModernBert(model) => model.forward(&ids, &mask)?,
        };
        let pooled = match self.head.as_ref().map_or(pooling, |head| head.pooling) {
            Pooling::Mean => states.mean(1)?,
            Pooling::FirstToken => states.i((.., 0))?,
        };
        self.head.iter().try_fold(pooled, |pooled, head| head.logits(&pooled))?.squeeze(0)?.to_vec1()
    }
}

impl Head {
    fn load(tensors: &HashMap<String, Tensor>, config: &Config) -> Result<Option<Head>> {
        let get = |name: String| tensors.get(&name).map(|tensor| tensor.to_dtype(DType::F32)).transpose();
        let linear = |name: &str| -> Result<Option<Linear>> {
            let bias = get(format!("{name}.bias"))?;
            Ok(get(format!("{name}.weight"))?.map(|weight| Linear::new(weight, bias)))
        };
        let (dense, labels) = match config.architecture {
            Architecture::Bert => ("pooler.dense", "classifier"),
            Architecture::Roberta => ("classifier.dense", "classifier.out_proj"),
            Architecture::ModernBert => ("head.dense", "classifier"),
        };
        let norm = get("head.norm.weight".into())?.map(|weight| LayerNorm::new_no_bias(weight, 1e-5));
        let pools_by_mean =
            config.architecture == Architecture::ModernBert && config.json["classifier_pooling"] == "mean";
        let pooling = if pools_by_mean { Pooling::Mean } else { Pooling::FirstToken };
        Ok(linear(dense)?.zip(linear(labels)?).map(|(dense, labels)| Head { pooling, dense, norm, labels }))
    }

    fn logits(&self, pooled: &Tensor) -> Result<Tensor> {
        let hidden = self.dense.forward(pooled)?;
        self.labels.forward(&match &self.norm {
            Some(norm) => norm.forward(&hidden.gelu_erf()?)?,
            None => hidden.tanh()?,
        })
    }
}

fn settings<T: DeserializeOwned>(config: &Config) -> Result<T> {
    T::deserialize(&config.json).map_err(candle_core::Error::wrap)
}

/// A model that was saved with a head has its encoder's weights under a prefix, and an old one has other names for norms.
fn usual_name(name: &str) -> String {
    let name = ["bert.", "roberta.", "model."].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
}
