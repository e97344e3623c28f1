//! How much stack a template can need, judged from its text.
//!
//! Compiling recurses over a template's syntax, and comparing, printing or dropping a value recurses over the value.
//! `nesting.rs` bounds the values that outlive a turn of a loop. Any other value is at most as deep as the expressions
//! that built it, times the depth to which they can call themselves.

use leat_core::effect::Failure;

use crate::tokens::Tag;

/// A template of no more levels than this fits on any thread.
const SHALLOW_LEVELS: usize = 200;

const MAX_LEVELS: usize = 100_000;

/// Enough for an unoptimised build. Only the pages that are used take memory.
const BYTES_PER_LEVEL: usize = 4096;

/// The parser takes several frames for each bracket.
const LEVELS_PER_BRACKET: usize = 4;

/// MiniJinja's own bound on nested scopes, of which a call to a macro takes five.
const MAX_SCOPES: usize = 500;
const MIN_SCOPES: usize = 50;
const SCOPES_PER_CALL: usize = 5;

#[derive(Clone, Copy)]
pub struct Stack {
    /// `None` if the template can run on the caller's thread.
    pub extra_bytes: Option<usize>,
    /// Lower than usual only for a long template that can call itself.
    pub max_scopes: usize,
}

impl Stack {
    pub fn of(tags: &[Tag]) -> Result<Stack, Failure> {
        let has = |word| tags.iter().any(|tag| tag.is_statement && tag.tokens.iter().any(|token| token.text == word));
        let scopes_per_call = if has("recursive") {
            Some(1)
        } else {
            ["macro", "call", "block", "include", "import", "extends"].into_iter().any(has).then_some(SCOPES_PER_CALL)
        };
        let levels = levels(tags);
        let max_scopes = scopes_per_call.map_or(MAX_SCOPES, |scopes| MAX_SCOPES.min(scopes * MAX_LEVELS / levels));
        if levels > MAX_LEVELS || max_scopes < MIN_SCOPES {
            return Err(Failure::fatal("the template has too many statements, or too long an expression")
                .hint("split it into several steps, or use a `code` step"));
        }
        let calls = scopes_per_call.map_or(1, |scopes| max_scopes / scopes);
        let is_shallow = scopes_per_call.is_none() && levels <= SHALLOW_LEVELS;
        Ok(Stack { extra_bytes: (!is_shallow).then_some(levels * calls * BYTES_PER_LEVEL), max_scopes })
    }
}

/// Estimates the deepest nesting. Assignments and blocks can build on each other, so their heights add up. Of the other
/// expressions, only the highest counts.
fn levels(tags: &[Tag]) -> usize {
    let mut carried = 1;
    let mut highest = 0;
    for tag in tags {
        if ["set", "with", "for", "call", "macro"].into_iter().any(|statement| tag.is(statement)) {
            carried += height(tag);
        } else {
            carried += usize::from(tag.is_statement && !tag.text(0).starts_with("end")) * LEVELS_PER_BRACKET;
            highest = highest.max(height(tag));
        }
    }
    carried + highest
}

/// No less than the height of a tag's syntax tree. Items between commas are beside each other, so the highest counts.
fn height(tag: &Tag) -> usize {
    let mut open: Vec<Group> = Vec::new();
    let mut group = Group::default();
    for token in &tag.tokens {
        match token.text {
            "(" | "[" | "{" => open.push(std::mem::take(&mut group)),
            ")" | "]" | "}" => group = group.close_into(open.pop().unwrap_or_default()),
            // Each name of a `with` can build on the one before.
            "," if !(open.is_empty() && tag.is("with")) => {
                group = Group { highest_item: group.height(), ..Group::default() }
            }
            _ => group.tokens += 1,
        }
    }
    open.into_iter().rev().fold(group, Group::close_into).height()
}

/// What stands between a pair of brackets, so far.
#[derive(Default)]
struct Group {
    highest_item: usize,
    /// Of the current item.
    tokens: usize,
    highest_inner: usize,
}

impl Group {
    fn height(&self) -> usize {
        self.highest_item.max(self.tokens + self.highest_inner)
    }

    fn close_into(self, outer: Group) -> Group {
        let highest_inner = outer.highest_inner.max(self.height() + LEVELS_PER_BRACKET);
        Group { tokens: outer.tokens + 1, highest_inner, ..outer }
    }
}
