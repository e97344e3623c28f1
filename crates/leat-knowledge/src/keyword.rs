//! Keyword scores: BM25's order, on a scale that means the same for every query.

use std::collections::{HashMap, HashSet};

use leat_store::{Base, Db, Result};

use crate::words::{self, Term};

/// A longer query is a pasted document, and its first words say enough.
const MOST_TERMS: usize = 200;

/// A query's word that the base lacks counts this many times as much as one that it has.
const UNKNOWN_WORD: f64 = 2.0;

/// Gives 0.8 to a full match, and just under 0.3 to one word in three where the base lacks the other two.
const STEEPNESS: f64 = 1.1;

/// Up to this many passages, a base that has a word is likely to be about it.
const SMALL_BASE: f64 = 50.0;

/// How much more of the query must be found in one passage, for each tenfold growth of the base.
const STRICTNESS: f64 = 0.7;

/// So many telling words are not in one passage by chance, however long the query is.
const ENOUGH_WORDS: f64 = 4.0;

/// Each passage's BM25 is multiplied by one number, which comes from the query and from the base. Only passages that
/// are `among` those given are scored, if any are given.
pub fn scores(db: &Db<'_>, base: &Base, query: &str, among: Option<&HashSet<i64>>) -> Result<HashMap<i64, f64>> {
    let mut scores = HashMap::new();
    // The worth of the query's words that each passage has.
    let mut worths = HashMap::<i64, f64>::new();
    // The BM25 of a passage with every word that the base has, and the worth of those words and of the others.
    let mut full_match = 0.0;
    let mut known = 0.0;
    let mut unknown = 0.0;
    for term in words::of_query(query).into_iter().take(MOST_TERMS) {
        let postings = postings(db, base, &term)?;
        if postings.is_empty() {
            unknown += if term.may_span_two_words { 0.0 } else { term.worth };
            continue;
        }
        let holding = postings.len() as f64;
        let rarity = (1.0 + (base.passages as f64 - holding + 0.5) / (holding + 0.5)).ln();
        let usual_weight = postings.iter().map(|(_, weight)| weight).sum::<f64>() / holding;
        full_match += rarity * usual_weight.max(1.0);
        known += term.worth;
        for (passage, weight) in postings.into_iter().filter(|(it, _)| among.is_none_or(|among| among.contains(it))) {
            *scores.entry(passage).or_insert(0.0) += rarity * weight;
            *worths.entry(passage).or_insert(0.0) += term.worth;
        }
    }
    let together = worths.into_values().fold(0.0, f64::max);
    let scale = STEEPNESS * coverage(known, unknown) * beyond_chance(base, together, known + unknown) / full_match;
    // Repeats can take a passage past a full match. The curve keeps the order, and stays under 1.
    scores.values_mut().for_each(|score| *score = (scale * *score).tanh());
    Ok(scores)
}

/// A large base has nearly every word somewhere, so there it counts how many of them one passage has `together`.
fn beyond_chance(base: &Base, together: f64, all: f64) -> f64 {
    let growth = (base.passages as f64 / SMALL_BASE).log10().max(0.0);
    (together / all.min(ENOUGH_WORDS)).min(1.0).powf(STRICTNESS * growth)
}

/// How much of the query the base could answer. People tell a story around a question, so each further unknown word
/// counts less against it. It takes one telling word to ask about anything.
fn coverage(known: f64, unknown: f64) -> f64 {
    known / (known + UNKNOWN_WORD * unknown.min(unknown.sqrt())).max(1.0)
}

/// A passage that has both spellings counts once, by the one that weighs more.
fn postings(db: &Db<'_>, base: &Base, term: &Term) -> Result<Vec<(i64, f64)>> {
    let mut postings = db.index().postings(base, &term.word)?;
    if let Some(joined) = &term.joined {
        postings.extend(db.index().postings(base, joined)?);
        postings.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        postings.dedup_by_key(|(passage, _)| *passage);
    }
    Ok(postings)
}
