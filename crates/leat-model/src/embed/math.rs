//! The arithmetic of a transformer, on one thread and in place.
//!
//! Products go straight to `gemm`, which unlike a tensor library can stay on this thread and add to its result. The
//! loops have no calls or branches, so that the compiler vectorises them.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// A view of numbers as rows and columns.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    row_step: usize,
    column_step: usize,
}

impl<'a> Matrix<'a> {
    /// `values`, row by row.
    pub fn new(values: &'a [f32], columns: usize) -> Matrix<'a> {
        Matrix { values, rows: values.len() / columns, columns, row_step: columns, column_step: 1 }
    }

    pub fn columns(self, first: usize, count: usize) -> Matrix<'a> {
        Matrix { values: &self.values[first * self.column_step..], columns: count, ..self }
    }

    pub fn transposed(self) -> Matrix<'a> {
        let Matrix { values, rows, columns, row_step, column_step } = self;
        Matrix { values, rows: columns, columns: rows, row_step: column_step, column_step: row_step }
    }

    /// Whether it has cells, and all of them lie within its values.
    fn is_in_bounds(&self) -> bool {
        let reach = |count: usize, step: usize| count.checked_sub(1)?.checked_mul(step);
        let last = || reach(self.rows, self.row_step)?.checked_add(reach(self.columns, self.column_step)?);
        last().is_some_and(|last| last < self.values.len())
    }
}

/// What a product does to the numbers that are in its place.
#[derive(Clone, Copy, PartialEq)]
pub enum Write {
    Replace,
    Add,
}

/// Writes `left × right` to `out`, whose rows begin `row_step` apart.
#[expect(unsafe_code)]
pub fn multiply(left: Matrix, right: Matrix, write: Write, out: &mut [f32], row_step: usize) {
    let product = Matrix { values: out, rows: left.rows, columns: right.columns, row_step, column_step: 1 };
    assert!(left.columns == right.rows && right.columns <= row_step);
    assert!([left, right, product].iter().all(Matrix::is_in_bounds));
    // SAFETY: every cell of the three matrices lies within its slice, the rows of the product do not overlap, and
    // `out` is borrowed exclusively.
    unsafe {
        gemm::gemm(
            left.rows,
            right.columns,
            left.columns,
            out.as_mut_ptr(),
            1,
            row_step as isize,
            write == Write::Add,
            left.values.as_ptr(),
            left.column_step as isize,
            left.row_step as isize,
            right.values.as_ptr(),
            right.column_step as isize,
            right.row_step as isize,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}

pub fn add(values: &mut [f32], others: &[f32]) {
    values.iter_mut().zip(others).for_each(|(value, other)| *value += other);
}

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// The softmax of `values × scale`.
pub fn softmax(values: &mut [f32], scale: f32) {
    let highest = reduce(values, f32::MIN, |value| value, larger);
    values.iter_mut().for_each(|value| *value = exp((*value - highest) * scale));
    let share = 1.0 / sum(values, |value| value);
    values.iter_mut().for_each(|value| *value *= share);
}

/// To a mean of 0 and a variance of 1, and then by `weight` and `bias`.
pub fn layer_norm(values: &mut [f32], weight: &[f32], bias: &[f32], epsilon: f32) {
    let count = values.len() as f32;
    let mean = sum(values, |value| value) / count;
    let scale = 1.0 / (sum(values, |value| (value - mean) * (value - mean)) / count + epsilon).sqrt();
    for ((value, weight), bias) in values.iter_mut().zip(weight).zip(bias) {
        *value = (*value - mean) * scale * weight + bias;
    }
}

/// The exact GELU, with the error function from formula 7.1.28 of Abramowitz and Stegun.
pub fn gelu(values: &mut [f32]) {
    for value in values {
        // Beyond 6 the tail is as good as nothing, and would shrink to subnormal numbers, which are slow.
        let size = -larger(-value.abs(), -6.0);
        let x = size * FRAC_1_SQRT_2;
        let high_terms = 1.520_143e-4 + x * (2.765_672e-4 + x * 4.306_38e-5);
        let base = 1.0 + x * (0.070_523_08 + x * (0.042_282_01 + x * (0.009_270_527 + x * high_terms)));
        let fourth = (base * base) * (base * base);
        *value = larger(*value, 0.0) - 0.5 * size / ((fourth * fourth) * (fourth * fourth));
    }
}

/// For `x` up to 0, as a power of two times a series for the rest.
#[inline]
fn exp(x: f32) -> f32 {
    /// Adding this rounds a small number to a whole one, which is left in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    // The floor keeps later products clear of subnormal numbers.
    let x = larger(x, -50.0);
    let rounded = x * LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// One instruction, where `f32::max` takes several to deal with NaN.
#[inline]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(values, 0.0, term, |a, b| a + b)
}

/// In separate lanes, since the compiler may not reorder floating-point operations by itself.
fn reduce(values: &[f32], start: f32, term: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    const LANES: usize = 16;
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for chunk in chunks {
        for (lane, value) in lanes.iter_mut().zip(chunk) {
            *lane = join(*lane, term(*value));
        }
    }
    lanes.into_iter().chain(rest.iter().map(|value| term(*value))).fold(start, join)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embed::tests::assert_close;

    #[test]
    fn a_product_of_views_is_added_in_its_place() {
        let matrix = Matrix::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3);
        let mut out = [100.0; 5];
        multiply(matrix.columns(0, 2), matrix.columns(1, 2).transposed(), Write::Add, &mut out, 3);
        assert_eq!(out, [108.0, 117.0, 100.0, 123.0, 150.0]);
    }

    #[test]
    fn softmax_matches_its_definition() {
        let mut values: Vec<f32> = (0..37).map(|step| 900.0 + step as f32 * 0.7).chain([-900.0]).collect();
        let powers: Vec<f32> = values.iter().map(|value| ((value - 900.0) * 0.5).exp()).collect();
        let total: f32 = powers.iter().sum();
        softmax(&mut values, 0.5);
        assert_close(&values, &powers.iter().map(|power| power / total).collect::<Vec<_>>(), 2e-6);
    }

    #[test]
    fn gelu_matches_the_normal_distribution() {
        let mut values = [-1e30, -3.0, -1.0, 0.0, 0.5, 2.0, 40.0];
        gelu(&mut values);
        assert_close(&values, &[0.0, -0.004_049_7, -0.158_655_3, 0.0, 0.345_731_2, 1.954_499_7, 40.0], 2e-6);
    }
}
