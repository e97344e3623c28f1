//! Jinja inside a flow's text: an expression, or a block.

use std::ops::Range;
use std::sync::Arc;

use crate::expr::Ref;
use crate::jinja::Jinja;
use crate::types::Type;
use crate::value::{Name, Value};

#[derive(Debug)]
pub struct Formula {
    /// One `{{ }}`, or a block with all that is inside it.
    pub jinja: Jinja,
    pub is_block: bool,
    pub reads: Reads,
    /// Of an expression's value.
    pub ty: Type,
}

/// The references that a piece of Jinja holds.
#[derive(Debug, Default)]
pub struct Reads {
    pub all: Vec<Read>,
    /// What a loop reads of its items, as references to the first. They are only there to be checked.
    pub of_items: Vec<Ref>,
}

#[derive(Debug)]
pub struct Read {
    /// What the Jinja calls the reference's root.
    pub name: Name,
    pub reference: Ref,
    /// Where the path stands in the Jinja. `None` for a field that is read because its root is used whole.
    pub range: Option<Range<usize>>,
}

/// A stretch of a text that is being filled in.
#[derive(Debug, PartialEq)]
pub enum Piece {
    /// What the author wrote.
    Text(Arc<str>),
    /// What was filled in, which is yet to be printed and encoded for its place.
    Value(Value),
}

impl Reads {
    pub fn refs(&self) -> impl Iterator<Item = &Ref> {
        self.all.iter().map(|read| &read.reference).chain(&self.of_items)
    }
}

impl Formula {
    /// As it is written, without the braces of an expression.
    pub fn spelling(&self) -> &str {
        let text = &*self.jinja.text;
        if self.is_block { text } else { text.get(2..text.len() - 2).unwrap_or(text).trim() }
    }
}
