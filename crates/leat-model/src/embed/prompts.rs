//! What some models want before each text.

use super::Purpose;

/// What a model was trained to see before each kind of text.
pub struct Prompts {
    pub query: String,
    pub passage: String,
}

impl Prompts {
    /// For the families whose files do not say, and for a model at a provider.
    pub fn by_name(model: &str) -> Prompts {
        let name = model.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_lowercase();
        let has = |word| name.split(|letter: char| !letter.is_alphanumeric()).any(|part| part == word);
        let (query, passage) = match () {
            () if has("e5") && !has("instruct") => ("query: ", "passage: "),
            () if has("bge") && has("en") => ("Represent this sentence for searching relevant passages: ", ""),
            () => ("", ""),
        };
        Prompts { query: query.into(), passage: passage.into() }
    }

    pub fn put_before(&self, texts: &mut [String], purpose: Purpose) {
        let prompt = if purpose == Purpose::Query { &self.query } else { &self.passage };
        texts.iter_mut().for_each(|text| text.insert_str(0, prompt));
    }
}
