//! What reading a file gives.

use std::collections::BTreeMap;

use leat_core::effect::Place;
use serde::{Deserialize, Serialize};

use crate::markdown::one_line;

/// What a search can be filtered by. A name has several values where it was given a list.
pub type Metadata = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// Set for a record of a file that holds many documents.
    pub id: Option<String>,
    pub title: Option<String>,
    pub parts: Vec<Part>,
    pub metadata: Metadata,
    /// Each names something that the file holds and the text does not.
    pub warnings: Vec<String>,
}

/// A page, a sheet, or all of a document that has neither.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub place: Option<Place>,
    pub text: String,
    /// Set where what a person sees is a picture of text.
    pub scan: Option<Scan>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scan {
    /// No model is set to read it, so it was not taken out of its file.
    Left,
    Taken {
        media_type: String,
        base64: String,
    },
}

impl Document {
    pub(crate) fn new(title: Option<String>, text: String) -> Document {
        Document::of_parts(title, vec![Part { text, ..Part::default() }])
    }

    pub(crate) fn of_parts(title: Option<String>, parts: Vec<Part>) -> Document {
        let title = title.map(|title| one_line(&title)).filter(|title| !title.is_empty());
        Document { title, parts, ..Document::default() }
    }

    pub fn text(&self) -> String {
        let texts: Vec<_> = self.parts.iter().map(|part| part.text.as_str()).filter(|text| !text.is_empty()).collect();
        texts.join("\n\n")
    }

    pub fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.text.len()).sum()
    }
}

/// How many runs of numbers a warning names.
const MOST_RANGES: usize = 12;

/// Rising numbers as `pages 2, 5-9`, each written by `name`.
pub fn numbered(noun: &str, numbers: impl IntoIterator<Item = usize>, name: impl Fn(usize) -> String) -> String {
    let numbers: Vec<_> = numbers.into_iter().collect();
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{}-{}", name(*first), name(*last)),
        _ => name(run[0]),
    });
    let mut runs: Vec<_> = runs.take(MOST_RANGES + 1).collect();
    if let Some(last) = runs.get_mut(MOST_RANGES) {
        *last = format!("… ({} in all)", numbers.len());
    }
    format!("{noun}{} {}", if numbers.len() == 1 { "" } else { "s" }, runs.join(", "))
}
