//! A file's text, and places in it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Span {
        Span { start: range.start, end: range.end }
    }
}

#[derive(Clone, Debug)]
pub struct Source {
    /// The path, as the user gave it.
    pub name: String,
    pub text: Arc<str>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<Arc<str>>) -> Source {
        Source { name: name.into(), text: text.into(), line_starts: OnceLock::new() }
    }

    /// The line and column of a byte offset, counted from 1.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let starts = self.line_starts();
        let line = starts.partition_point(|start| *start <= offset);
        (line, self.text.get(starts[line - 1]..offset).map_or(0, |before| before.chars().count()) + 1)
    }

    /// The bytes of lines `first` to `last`, without the final line break.
    pub fn lines(&self, first: usize, last: usize) -> Range<usize> {
        let starts = self.line_starts();
        starts[first - 1]..starts.get(last).map_or(self.text.len(), |next| next - 1)
    }

    fn line_starts(&self) -> &[usize] {
        let starts = || std::iter::once(0).chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        self.line_starts.get_or_init(starts)
    }

    /// Where line `number` of an embedded text (code, a template) stands, given the `span` of all of it.
    pub fn embedded_line(&self, span: Span, embedded: &str, number: usize) -> Span {
        let mut locator = Locator::new(&self.text, span);
        let lines = embedded.lines().take(number).map(str::trim).filter(|line| !line.is_empty());
        lines.map(|line| locator.next(line)).last().unwrap_or(span)
    }
}

/// Finds pieces of a decoded string, in order, in the source that it was decoded from.
///
/// Quoting, escapes and folding mean that offsets do not carry over, but nearly all pieces stand unchanged.
pub struct Locator<'a> {
    text: &'a str,
    whole: Span,
    cursor: usize,
}

impl<'a> Locator<'a> {
    pub fn new(text: &'a str, whole: Span) -> Locator<'a> {
        Locator { text, whole, cursor: whole.start }
    }

    /// The next place where `piece` stands, or else the whole string.
    pub fn next(&mut self, piece: &str) -> Span {
        match self.text.get(self.cursor..self.whole.end).and_then(|rest| rest.find(piece)) {
            Some(at) => {
                let start = self.cursor + at;
                self.cursor = start + piece.len();
                Span { start, end: self.cursor }
            }
            None => self.whole,
        }
    }
}
