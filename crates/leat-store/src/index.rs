//! The index of a base's passages, which each database keeps in its own way.

use crate::{Base, NewPassage, Result};

/// The weight of a word from around a passage, such as its title. A word of the passage itself weighs 1.
pub const SETTING_WEIGHT: f64 = 0.15;

pub trait Index {
    fn create_index(&self, base: &Base) -> Result<()>;

    fn drop_index(&self, base: &Base) -> Result<()>;

    fn index_passage(&self, base: &Base, key: i64, passage: &NewPassage) -> Result<()>;

    fn unindex_passage(&self, base: &Base, key: i64) -> Result<()>;

    /// The passages that hold a word, each with BM25's weight for how often: 1 is once in a passage of usual length.
    fn postings(&self, base: &Base, word: &str) -> Result<Vec<(i64, f64)>>;

    /// The `count` passages whose vectors are most like this one, best first, each with its cosine. They are chosen
    /// `among` some passages, or among all. All vectors have length 1.
    fn nearest(&self, base: &Base, vector: &[f32], count: usize, among: Option<&[i64]>) -> Result<Vec<(i64, f64)>>;

    fn vector(&self, passage: i64) -> Result<Vec<f32>>;

    fn dimensions(&self, base: &Base) -> Result<Option<usize>>;
}

/// A vector as it is stored: little-endian 32-bit floats.
pub fn vector_bytes(vector: &[f32]) -> Vec<u8> {
    vector.iter().flat_map(|it| it.to_le_bytes()).collect()
}
