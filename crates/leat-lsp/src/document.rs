//! A file's text, with places in it as the protocol counts them: lines from 0, and columns in UTF-16.

use std::path::PathBuf;
use std::sync::Arc;

use leat_core::{Source, Span};
use leat_project::{FileKind, files};
use lsp_types::{Location, Position, Range, Url};

#[derive(Clone)]
pub struct Document {
    /// Without links.
    pub path: PathBuf,
    /// As the editor spells it.
    pub uri: Url,
    /// `None` unless it is open in the editor.
    pub version: Option<i32>,
    pub text: Arc<str>,
    line_starts: Arc<[usize]>,
}

impl Document {
    pub fn new(path: PathBuf, uri: Url, version: Option<i32>, text: Arc<str>) -> Document {
        let breaks = text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
        let line_starts = std::iter::once(0).chain(breaks.map(|(at, _)| at + 1)).collect();
        Document { path, uri, version, text, line_starts }
    }

    pub fn source(&self) -> Source {
        Source::new(self.path.display().to_string(), self.text.clone()).at(self.path.clone())
    }

    pub fn kind(&self) -> FileKind {
        if files::is_yaml(&self.path) { FileKind::of(&self.path, &self.source()) } else { FileKind::Other }
    }

    /// A column past the end of its line is that end.
    pub fn offset(&self, Position { line, character }: Position) -> usize {
        let Some(&start) = self.line_starts.get(line as usize) else { return self.text.len() };
        let mut units = 0;
        let is_before = |c: &char| {
            units += c.len_utf16();
            units <= character as usize && !matches!(c, '\n' | '\r')
        };
        start + self.text[start..].chars().take_while(is_before).map(char::len_utf8).sum::<usize>()
    }

    fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_starts.partition_point(|start| *start <= offset) - 1;
        Position::new(line as u32, self.text[self.line_starts[line]..offset].encode_utf16().count() as u32)
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    pub fn location(&self, span: Span) -> Location {
        Location::new(self.uri.clone(), self.range(span))
    }

    /// The name that the offset is in or beside.
    pub fn word_at(&self, at: usize) -> Span {
        let start = self.text[..at].trim_end_matches(is_in_name).len();
        (start..self.text.len() - self.text[at..].trim_start_matches(is_in_name).len()).into()
    }
}

pub fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The line that the offset is in, without its line break.
pub fn line_at(text: &str, at: usize) -> Span {
    let start = text[..at].rfind(['\n', '\r']).map_or(0, |before| before + 1);
    (start..text[at..].find(['\n', '\r']).map_or(text.len(), |length| at + length)).into()
}
