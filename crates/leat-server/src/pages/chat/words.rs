//! The chat page's own words, in the browser's language.

use std::collections::HashMap;
use std::sync::LazyLock;

use axum::http::{HeaderMap, header};

pub type Words = HashMap<String, String>;

static BY_LANGUAGE: LazyLock<HashMap<String, Words>> =
    LazyLock::new(|| toml::from_str(include_str!("words.toml")).expect("the words are tested"));

pub fn english() -> &'static Words {
    &BY_LANGUAGE["en"]
}

/// A browser lists its languages with the best first.
pub fn of(headers: &HeaderMap) -> &'static Words {
    let wanted = headers.get(header::ACCEPT_LANGUAGE).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let known = |tag: &str| BY_LANGUAGE.get(&tag.trim().split(['-', ';']).next()?.to_lowercase());
    wanted.split(',').find_map(known).unwrap_or_else(english)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_language_has_every_word() {
        for (language, words) in BY_LANGUAGE.iter() {
            assert_eq!(BTreeSet::from_iter(words.keys()), BTreeSet::from_iter(english().keys()), "{language}");
        }
    }
}
