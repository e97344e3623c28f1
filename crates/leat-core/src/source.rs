//! A file's text, and places in it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use crate::lock;

/// The offsets of a source's first included file begin here, those of its second at twice this, and so on.
const INCLUDED_AT: usize = 1 << 32;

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

    /// For a span in a part of a text that begins at `start`, the same in the whole text.
    pub fn shifted(self, start: usize) -> Span {
        Span { start: start + self.start, end: start + self.end }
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
    /// From the root of the file system. Empty for a text that is in no file.
    pub path: PathBuf,
    /// It was stored with a run at a time when `{%` was plain text, and still means that.
    pub has_no_blocks: bool,
    /// The files that it names with `{file: …}`. They are added as it is read.
    included: Arc<Mutex<Vec<Arc<Source>>>>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<Arc<str>>) -> Source {
        Source {
            name: name.into(),
            text: text.into(),
            path: PathBuf::new(),
            has_no_blocks: false,
            included: Arc::default(),
            line_starts: OnceLock::new(),
        }
    }

    /// The same text, as that of the file at `path`, with nothing included yet.
    pub fn at(self, path: PathBuf) -> Source {
        Source { path, included: Arc::default(), ..self }
    }

    /// Gives the span that stands for all of the file.
    pub fn include(&self, file: Source) -> Span {
        let mut included = self.lock_included();
        let index = included.iter().position(|known| known.path == file.path && known.text == file.text);
        let start = (index.unwrap_or(included.len()) + 1) * INCLUDED_AT;
        let span = Span { start, end: start + file.text.len() };
        included.extend(index.is_none().then(|| Arc::new(file)));
        span
    }

    pub fn included(&self) -> Vec<Arc<Source>> {
        self.lock_included().clone()
    }

    fn lock_included(&self) -> MutexGuard<'_, Vec<Arc<Source>>> {
        lock(&self.included)
    }

    /// The included file that a span lies in, if it lies in one, with the span within that file.
    pub fn included_at(&self, span: Span) -> Option<(Arc<Source>, Span)> {
        let file = self.lock_included().get((span.start / INCLUDED_AT).checked_sub(1)?)?.clone();
        Some((file, Span { start: span.start % INCLUDED_AT, end: span.end % INCLUDED_AT }))
    }

    /// The same, or else this file and the span as it is.
    pub fn file_at(self: &Arc<Source>, span: Span) -> (Arc<Source>, Span) {
        self.included_at(span).unwrap_or_else(|| (self.clone(), span))
    }

    /// `file:line`
    pub fn place(&self, span: Span) -> String {
        match self.included_at(span) {
            Some((file, span)) => file.place(span),
            None => format!("{}:{}", self.name, self.position(span.start).0),
        }
    }

    pub fn locator(&self, whole: Span) -> Locator {
        let text = self.included_at(whole).map_or_else(|| self.text.clone(), |(file, _)| file.text.clone());
        Locator { text, whole, cursor: whole.start }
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
        let mut locator = self.locator(span);
        let lines = embedded.lines().take(number).map(str::trim).filter(|line| !line.is_empty());
        lines.map(|line| locator.next(line)).last().unwrap_or(span)
    }
}

/// Finds pieces of a decoded string, in order, in the source that it was decoded from.
///
/// Quoting, escapes and folding mean that offsets do not carry over, but nearly all pieces stand unchanged.
#[derive(Clone)]
pub struct Locator {
    text: Arc<str>,
    whole: Span,
    cursor: usize,
}

impl Locator {
    /// As [`Locator::next`], where `skipped` stands before the piece and may hold the same words.
    pub fn next_after(&mut self, skipped: &str, piece: &str) -> Span {
        (0..skipped.matches(piece).count()).fold(self.next(piece), |_, _| self.next(piece))
    }

    /// The next place where `piece` stands, or else the whole string.
    pub fn next(&mut self, piece: &str) -> Span {
        match self.text.get(self.cursor % INCLUDED_AT..self.whole.end % INCLUDED_AT).and_then(|rest| rest.find(piece)) {
            Some(at) => {
                let start = self.cursor + at;
                self.cursor = start + piece.len();
                Span { start, end: self.cursor }
            }
            None => self.whole,
        }
    }
}
