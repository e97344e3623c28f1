//! The words of a text, for keyword search.
//!
//! Chinese and Japanese put no spaces between words. Each character and each pair of neighbours is indexed, which finds
//! any word without a dictionary. Thai, Lao, Khmer and Burmese spell a word in many letters, and are cut by one.

use std::collections::HashSet;
use std::sync::LazyLock;

use icu_segmenter::WordSegmenter;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Words that a question needs and that say nothing of its subject.
static STOP_WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    include_str!("stop_words.txt").split_whitespace().map(|word| word.chars().map(unmarked).collect()).collect()
});

/// Words that are common whatever the subject. They are searched for, but a match counts for little.
static EVERYDAY_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("everyday_words.txt").split_whitespace().collect());

const EVERYDAY_WORTH: f64 = 0.1;

const MOVED_MARKS: std::ops::RangeInclusive<char> = '\u{e000}'..='\u{efff}';

#[derive(Debug, PartialEq)]
pub struct Term {
    pub word: String,
    /// The hyphenated word that it is a part of, without the hyphens. A passage may have that in its place.
    pub joined: Option<String>,
    /// How much it says of the query's subject, where a telling word says 1.
    pub worth: f64,
    /// A pair of characters from the middle of a run may be the end of one word and the start of the next.
    pub may_span_two_words: bool,
}

impl Term {
    fn new(word: &str) -> Term {
        let worth = if EVERYDAY_WORDS.contains(word) { EVERYDAY_WORTH } else { 1.0 };
        Term { word: word.into(), joined: None, worth, may_span_two_words: false }
    }
}

fn is_unspaced(c: char) -> bool {
    c.is_alphabetic()
        && matches!(c, '\u{3005}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..)
}

/// Japanese writes its grammar in these.
fn is_hiragana(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{309f}')
}

fn is_spaced(c: char) -> bool {
    (c.is_alphanumeric() && !is_unspaced(c)) || MOVED_MARKS.contains(&c)
}

fn needs_dictionary(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

/// Moves a vowel or tone mark into the private use area. The index cuts words at marks, but not at those characters.
fn unmarked(c: char) -> char {
    let moved = char::from_u32(u32::from(*MOVED_MARKS.start()) + u32::from(c) % 0x1000);
    moved.filter(|_| needs_dictionary(c) && is_combining_mark(c)).unwrap_or(c)
}

fn with_spaces(text: &str) -> String {
    let segmenter = WordSegmenter::new_dictionary(Default::default());
    let mut spaced = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(needs_dictionary) {
        let (before, from_run) = rest.split_at(start);
        let (run, after) = from_run.split_at(from_run.find(|c| !needs_dictionary(c)).unwrap_or(from_run.len()));
        spaced.extend([before, " "]);
        let breaks: Vec<_> = segmenter.segment_str(run).collect();
        breaks.windows(2).for_each(|word| spaced.extend(run[word[0]..word[1]].chars().map(unmarked).chain([' '])));
        rest = after;
    }
    spaced + rest
}

/// One form for each character, whatever its width. NFKC would also make one word of `Acme™`.
fn normalise(text: &str) -> String {
    if text.is_ascii() {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '²' | '³' | '¹' | '\u{2070}'..='\u{209c}' | '\u{fb00}'..='\u{fb06}' | '\u{ff01}'..='\u{ffee}' => {
                decompose_compatible(c, |c| plain.push(c))
            }
            '\u{2010}' | '\u{2011}' => plain.push('-'),
            _ => plain.push(c),
        }
    }
    with_spaces(&String::from_iter(plain.nfc()))
}

/// The words of a text that has spaces between them, with their hyphens.
fn spaced_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| c != '-' && !is_spaced(c)).flat_map(|it| it.split("--")).map(|word| word.trim_matches('-'))
}

/// `e-mail` is also `email`, but `10-20` is not `1020`.
fn joined(word: &str) -> Option<String> {
    (word.contains('-') && word.contains(char::is_alphabetic)).then(|| word.replace('-', ""))
}

pub fn for_index(text: &str) -> String {
    let text = normalise(text);
    let mut words = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if !is_unspaced(c) {
            words.push(c);
            continue;
        }
        words.extend([' ', c, ' ']);
        words.extend(chars.peek().filter(|next| is_unspaced(**next)).into_iter().flat_map(|next| [c, *next, ' ']));
    }
    spaced_words(&text).filter_map(joined).for_each(|word| words.extend([" ", &word]));
    words
}

/// A query's telling words, or all of its words if it has no others. None of it is syntax.
pub fn of_query(query: &str) -> Vec<Term> {
    let query = normalise(query).to_lowercase();
    let mut telling = query.replace(is_hiragana, " ");
    let mut unspaced: Vec<_> = STOP_WORDS.iter().filter(|word| word.starts_with(is_unspaced)).collect();
    unspaced.sort_by_key(|word| (std::cmp::Reverse(word.len()), *word));
    unspaced.into_iter().for_each(|word| telling = telling.replace(word, " "));
    let mut terms: Vec<_> = spaced_words(&telling).flat_map(parts).chain(pairs(&telling)).collect();
    if terms.is_empty() && query.contains(is_hiragana) {
        terms = pairs(&query);
    }
    let mut seen = HashSet::new();
    terms.retain(|term| seen.insert(term.word.clone()));
    terms
}

/// The parts of a hyphenated word share the worth of one.
fn parts(word: &str) -> Vec<Term> {
    let is_telling = |word: &&str| !word.is_empty() && !STOP_WORDS.contains(*word);
    let parts: Vec<_> = word.split('-').filter(is_telling).map(Term::new).collect();
    let joined = joined(word);
    if parts.is_empty() {
        return joined.as_deref().filter(is_telling).map(Term::new).into_iter().collect();
    }
    let count = parts.len() as f64;
    parts.into_iter().map(|part| Term { joined: joined.clone(), worth: part.worth / count, ..part }).collect()
}

fn pairs(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    for run in text.split(|c| !is_unspaced(c)).filter(|run| !run.is_empty()) {
        let run: Vec<_> = run.chars().collect();
        let width = run.len().min(2);
        terms.extend(run.windows(width).enumerate().map(|(index, word)| Term {
            may_span_two_words: index > 0 && index + width < run.len(),
            ..Term::new(&String::from_iter(word))
        }));
    }
    terms
}
