//! The edit that a hint stands for, when it names a spelling.

use std::sync::Arc;

use crate::diagnostic::{Code, DID_YOU_MEAN, Diagnostic};
use crate::source::{Source, Span};

pub struct Fix {
    /// In the same terms as its diagnostic's.
    pub span: Span,
    pub text: String,
    /// Nothing else can have been meant, so it may be made without asking.
    pub is_certain: bool,
}

impl Diagnostic {
    /// One for each spelling that the hint offers for a name which the message quotes.
    pub fn fixes(&self, source: &Arc<Source>) -> Vec<Fix> {
        let offered = self.hint.as_deref().and_then(|hint| hint.strip_prefix(DID_YOU_MEAN)?.split_once('?'));
        let meant = quoted(offered.map_or("", |(names, _)| names));
        let (file, span) = source.file_at(self.span);
        let marked = file.text.get(span.range()).unwrap_or_default();
        let places = |name| (name, Vec::from_iter(occurrences(marked, name)));
        let wrong = quoted(&self.message).into_iter().rev().map(places).find(|(_, places)| !places.is_empty());
        // A parameter of `main` stands in its body too.
        let Some((wrong, places)) = wrong.filter(|_| self.code != Code::MainMismatch) else { return Vec::new() };
        let is_a_field = matches!(self.code, Code::UnknownField | Code::AlwaysNull);
        let place = places[if is_a_field { places.len() - 1 } else { 0 }];
        // A provider, a base or an agent may exist on another machine.
        let is_alone =
            meant.len() == 1 && places.len() == 1 && !matches!(self.code, Code::Unbound | Code::UnknownAgent);
        let fix = |text: &&str| Fix {
            span: place.shifted(self.span.start),
            text: (*text).into(),
            is_certain: is_alone && is_a_slip(wrong, text),
        };
        meant.iter().map(fix).collect()
    }
}

fn quoted(text: &str) -> Vec<&str> {
    text.split('`').skip(1).step_by(2).filter(|name| !name.is_empty()).collect()
}

/// `step2` for `step3` is no slip, and nor is `min` for `mix` or `reply_b` for `reply_a`.
fn is_a_slip(wrong: &str, meant: &str) -> bool {
    let marks = |name: &str| {
        let letters = name.split(['_', '-']).filter(|part| part.chars().count() == 1).flat_map(str::chars);
        name.chars().filter(char::is_ascii_digit).chain(letters).collect::<String>()
    };
    let allowed = usize::from(wrong.chars().count().max(meant.chars().count()) >= 4);
    let edits = strsim::osa_distance(&wrong.to_lowercase(), &meant.to_lowercase());
    meant.strip_prefix("inputs.") == Some(wrong) || (edits <= allowed && marks(wrong) == marks(meant))
}

/// Where a name stands in a text as a whole word.
pub fn occurrences<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = Span> + 'a {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_whole = move |it: &Span| !text[..it.start].ends_with(is_in_name) && !text[it.end..].starts_with(is_in_name);
    text.match_indices(name).map(|(at, found)| Span::from(at..at + found.len())).filter(is_whole)
}
