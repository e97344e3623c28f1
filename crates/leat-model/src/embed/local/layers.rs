//! The layers that encoders are made of. The arithmetic is RTen's, which picks the processor's best instructions.
//!
//! Every size is checked when a layer is loaded, so running one cannot fail.

use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::prelude::*;
use rten_tensor::{Matrix, NdTensor};
use rten_vecmath::{ApproxGelu, Gelu, Normalize, NormalizeOptions, Silu, Softmax, Sum, SumSquareSub};

use super::config::{Activation, Settings};
use super::weights::{Result, Weights};

/// A row of numbers for each token.
#[derive(Clone)]
pub struct States {
    pub width: usize,
    pub values: Vec<f32>,
}

impl States {
    pub fn zeros(tokens: usize, width: usize) -> States {
        States { width, values: vec![0.0; tokens * width] }
    }

    pub fn tokens(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.width)
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.width)
    }

    pub fn matrix(&self) -> Matrix<'_, f32> {
        Matrix::from_data([self.tokens(), self.width], &self.values[..])
    }
}

pub fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// A vector for each token, position or type of token.
pub struct Embedding(NdTensor<f32, 2>);

impl Embedding {
    pub fn load(weights: &Weights<'_>, name: &str, settings: &Settings) -> Result<Embedding> {
        weights.matrix(&format!("{name}.weight"), settings.hidden_size.get()).map(Embedding)
    }

    pub fn add_to(&self, states: &mut States, ids: impl IntoIterator<Item = u32>) -> Result<()> {
        let table = self.0.data().expect("it is as it was read");
        let width = states.width;
        for (row, id) in states.rows_mut().zip(ids) {
            add(row, table.chunks_exact(width).nth(id as usize).ok_or_else(|| format!("it has no embedding {id}"))?);
        }
        Ok(())
    }
}

pub struct Linear {
    /// In the order in which the processor reads it, which saves doing that for each text.
    weight: PackedBMatrix<f32>,
    bias: Option<Vec<f32>>,
}

impl Linear {
    pub fn load(weights: &Weights<'_>, name: &str, inputs: usize) -> Result<Linear> {
        let weight = weights.matrix(&format!("{name}.weight"), inputs)?;
        let bias = bias(weights, name, weight.size(0))?;
        Ok(Linear { weight: GemmExecutor::<f32>::new().prepack_b(weight.transposed()), bias })
    }

    pub fn load_sized(weights: &Weights<'_>, name: &str, inputs: usize, outputs: usize) -> Result<Linear> {
        let linear = Linear::load(weights, name, inputs)?;
        let found = linear.outputs();
        if found == outputs { Ok(linear) } else { Err(format!("`{name}` has {found} outputs, and not {outputs}")) }
    }

    pub fn outputs(&self) -> usize {
        self.weight.cols()
    }

    pub fn run(&self, input: &States) -> States {
        let mut output = States::zeros(input.tokens(), self.outputs());
        self.add_to(&mut output, input);
        output
    }

    /// A residual connection.
    pub fn add_to(&self, output: &mut States, input: &States) {
        let options = GemmOptions { beta: 1.0, bias: self.bias.as_deref().map(BiasVector::Row), ..Default::default() };
        multiply(output, input.matrix(), GemmInputB::Packed(&self.weight), options);
    }
}

pub struct LayerNorm {
    weight: Vec<f32>,
    bias: Option<Vec<f32>>,
    epsilon: f32,
}

impl LayerNorm {
    pub fn load(weights: &Weights<'_>, name: &str, settings: &Settings) -> Result<LayerNorm> {
        let width = settings.hidden_size.get();
        let weight = weights.vector(&format!("{name}.weight"), width)?;
        Ok(LayerNorm { weight, bias: bias(weights, name, width)?, epsilon: settings.layer_norm_eps })
    }

    pub fn run(&self, mut states: States) -> States {
        for row in states.rows_mut() {
            let mean = Sum::new(row).dispatch() / row.len() as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / row.len() as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.weight),
                element_bias: self.bias.as_deref(),
                bias: 0.0,
            };
            Normalize::new_mut(row, options).dispatch();
        }
        states
    }
}

impl Activation {
    pub fn run(self, values: &mut [f32]) {
        match self {
            Activation::Gelu => Gelu {}.map_mut(values),
            Activation::GeluNew => ApproxGelu {}.map_mut(values),
            Activation::Relu => values.iter_mut().for_each(|value| *value = value.max(0.0)),
            Activation::Silu => Silu {}.map_mut(values),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Attention {
    pub head_size: usize,
    /// How far from itself a token can see.
    pub reach: usize,
}

impl Attention {
    pub fn global(settings: &Settings) -> Result<Attention> {
        let width = settings.hidden_size.get();
        let heads = settings.num_attention_heads.get();
        if !width.is_multiple_of(heads) {
            return Err(format!("its {heads} heads do not divide its width of {width}"));
        }
        Ok(Attention { head_size: width / heads, reach: usize::MAX })
    }

    pub fn run(self, queries: Matrix<'_, f32>, keys: Matrix<'_, f32>, values: Matrix<'_, f32>) -> States {
        let [tokens, width] = queries.shape();
        let mut scores = States::zeros(tokens, tokens);
        let mut head = States::zeros(tokens, self.head_size);
        let mut output = States::zeros(tokens, width);
        for start in (0..width).step_by(self.head_size) {
            let columns = start..start + self.head_size;
            let [queries, keys, values] = [&queries, &keys, &values].map(|all| all.slice((.., columns.clone())));
            let scaled = GemmOptions { alpha: (self.head_size as f32).sqrt().recip(), ..Default::default() };
            multiply(&mut scores, queries, GemmInputB::Unpacked(keys.transposed()), scaled);
            for (token, row) in scores.rows_mut().enumerate() {
                let first = token.saturating_sub(self.reach);
                let last = token.saturating_add(self.reach).min(tokens - 1);
                row[..first].fill(0.0);
                row[last + 1..].fill(0.0);
                Softmax::new_mut(&mut row[first..=last]).dispatch();
            }
            multiply(&mut head, scores.matrix(), GemmInputB::Unpacked(values), GemmOptions::default());
            output.rows_mut().zip(head.rows()).for_each(|(row, part)| row[columns.clone()].copy_from_slice(part));
        }
        output
    }
}

fn bias(weights: &Weights<'_>, layer: &str, length: usize) -> Result<Option<Vec<f32>>> {
    let name = format!("{layer}.bias");
    weights.has(&name).then(|| weights.vector(&name, length)).transpose()
}

fn multiply(
    output: &mut States,
    left: Matrix<'_, f32>,
    right: GemmInputB<'_, f32>,
    options: GemmOptions<f32, f32, f32>,
) {
    let product = GemmExecutor::<f32>::new().gemm(&mut output.values, GemmInputA::Unpacked(left), right, options);
    product.expect("the sizes were checked at load");
}
