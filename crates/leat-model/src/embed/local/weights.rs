//! The tensors of a `.safetensors` file, as 32-bit floats.

use std::collections::HashMap;

use half::{bf16, f16};
use rten_tensor::NdTensor;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

/// Says what is wrong with the weights, or with a text's tokens.
pub type Result<T> = std::result::Result<T, String>;

pub struct Weights<'a>(HashMap<String, TensorView<'a>>);

impl<'a> Weights<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Weights<'a>> {
        let tensors = SafeTensors::deserialize(file).map_err(|error| error.to_string())?.tensors();
        Ok(Weights(tensors.into_iter().map(|(name, tensor)| (usual_name(&name), tensor)).collect()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        match self.tensor(name)? {
            (&[found], values) if found == length => Ok(values),
            (shape, _) => Err(format!("`{name}` has the shape {shape:?}, and not [{length}]")),
        }
    }

    /// It may have any number of rows but none.
    pub fn matrix(&self, name: &str, columns: usize) -> Result<NdTensor<f32, 2>> {
        match self.tensor(name)? {
            (&[rows, found], values) if rows > 0 && found == columns => {
                Ok(NdTensor::from_data([rows, columns], values))
            }
            (shape, _) => Err(format!("`{name}` has the shape {shape:?}, and not rows of {columns}")),
        }
    }

    fn tensor(&self, name: &str) -> Result<(&[usize], Vec<f32>)> {
        let tensor = self.0.get(name).ok_or_else(|| format!("it has no `{name}`"))?;
        let values = match tensor.dtype() {
            Dtype::F32 => decode(tensor.data(), f32::from_le_bytes),
            Dtype::F16 => decode(tensor.data(), |bytes| f16::from_le_bytes(bytes).to_f32()),
            Dtype::BF16 => decode(tensor.data(), |bytes| bf16::from_le_bytes(bytes).to_f32()),
            other => return Err(format!("`{name}` is of type {other}, and only F32, F16 and BF16 run in-process")),
        };
        Ok((tensor.shape(), values))
    }
}

fn decode<const SIZE: usize>(bytes: &[u8], to_float: impl Fn([u8; SIZE]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(to_float).collect()
}

/// A model that was saved with a head has its encoder's weights under a prefix, and an old one has other names for norms.
fn usual_name(name: &str) -> String {
    let name = ["bert.", "roberta.", "model."].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
}
