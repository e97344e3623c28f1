//! The words of a text, for keyword search.
//!
//! Chinese and Japanese put no spaces between words. Each character and each pair of neighbours is indexed, which finds
//! any word without a dictionary.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Words that a question needs and that say nothing of its subject.
static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("stop_words.txt").split_whitespace().collect());

#[derive(Debug, PartialEq)]
pub struct Term {
    pub word: String,
    /// It is a pair with other pairs on both sides, so it may only be where two words meet.
    pub may_be_a_seam: bool,
}

fn is_unspaced(c: char) -> bool {
    c.is_alphabetic()
        && matches!(c, '\u{3005}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..)
}

/// Japanese writes its grammar in these.
fn is_hiragana(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{309f}')
}

/// Full-width letters and digits are the ordinary ones.
fn narrow(c: char) -> char {
    if matches!(c, '\u{ff01}'..='\u{ff5e}') { char::from_u32(c as u32 - 0xfee0).unwrap_or(c) } else { c }
}

pub fn for_index(text: &str) -> String {
    let (mut words, mut chars) = (String::with_capacity(text.len()), text.chars().map(narrow).peekable());
    while let Some(c) = chars.next() {
        if !is_unspaced(c) {
            words.push(c);
            continue;
        }
        words.extend([' ', c, ' ']);
        words.extend(chars.peek().filter(|next| is_unspaced(**next)).into_iter().flat_map(|next| [c, *next, ' ']));
    }
    words
}

/// A query's telling words, or all of its words if it has no others. None of it is syntax.
pub fn of_query(query: &str) -> Vec<Term> {
    let query: String = query.chars().map(narrow).flat_map(char::to_lowercase).collect();
    let mut telling = query.replace(is_hiragana, " ");
    let mut unspaced: Vec<_> = STOP_WORDS.iter().filter(|word| word.starts_with(is_unspaced)).collect();
    unspaced.sort_by_key(|word| (std::cmp::Reverse(word.len()), **word));
    unspaced.into_iter().for_each(|word| telling = telling.replace(word, " "));
    let mut found = terms(&telling);
    found.retain(|term| !STOP_WORDS.contains(term.word.as_str()));
    if found.is_empty() && query.contains(is_hiragana) { terms(&query) } else { found }
}

fn terms(text: &str) -> Vec<Term> {
    let (chars, mut terms, mut seen): (Vec<_>, Vec<Term>, _) = (text.chars().collect(), Vec::new(), HashSet::new());
    for run in chars.chunk_by(|a, b| (a.is_alphanumeric(), is_unspaced(*a)) == (b.is_alphanumeric(), is_unspaced(*b))) {
        let width = if is_unspaced(run[0]) { run.len().min(2) } else { run.len() };
        for (index, word) in run.windows(width).enumerate().filter(|_| run[0].is_alphanumeric()) {
            let term = Term { word: word.iter().collect(), may_be_a_seam: index > 0 && index + width < run.len() };
            terms.extend(seen.insert(term.word.clone()).then_some(term));
        }
    }
    terms
}
