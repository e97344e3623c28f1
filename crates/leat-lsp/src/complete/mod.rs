//! What can be typed at the cursor.

mod expression;
mod probe;

use leat_core::Span;
use leat_project::{FileKind, files};
use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionTextEdit, Documentation, MarkupContent, MarkupKind, TextEdit,
};

use crate::document::{Document, is_in_name, line_at};
use crate::recovery::{self, Draft, MARK};
use crate::schemas::{Schemas, Word};
use crate::scope::open_tag;
use crate::vocabulary::Vocabulary;
use crate::workspace::Workspace;

struct Offer {
    label: String,
    kind: CompletionItemKind,
    detail: Option<String>,
    meaning: Option<String>,
}

pub async fn at(workspace: &mut Workspace, file: &Document, at: usize) -> Option<Vec<CompletionItem>> {
    let text = &*file.text;
    let line = line_at(text, at);
    let is_yaml = files::is_yaml(&file.path);
    let kind = kind_of(file);
    if is_yaml && kind == FileKind::Other {
        return None;
    }
    let name = Span { start: file.word_at(at).start, end: at };
    if let Some(open) = open_tag(&text[line.start..at]).map(|open| line.start + open) {
        let closed = [text[at..line.end].find("}}"), text[at..line.end].find("%}")].into_iter().flatten().min();
        let tag = Span { start: open, end: closed.map_or(at, |length| at + length + 2) };
        let draft = if is_yaml { Some(recovery::draft_at(text, tag)?) } else { None };
        let offers = expression::offers(workspace, file, kind, draft.as_ref(), open..at)?;
        return Some(items(offers, file, name, ""));
    }

    // A model or a path has more than a name's characters, and `:` is one of them only after a `/`.
    let is_in_word = |c| is_in_name(c) || "-/.@".contains(c);
    let word = &text[text[..at].trim_end_matches(|c| is_in_word(c) || c == ':').len()..at];
    let length = if word.contains('/') { word.len() } else { word.len() - word.trim_end_matches(is_in_word).len() };
    let word = Span { start: at - length, end: at };
    let whole_word = Span { end: text.len() - text[at..].trim_start_matches(is_in_word).len(), ..word };
    let draft = recovery::draft_at(text, whole_word).filter(|_| is_yaml)?;
    if draft.place.is_expression() {
        let start = draft.place.span.start.min(at);
        let start = start + usize::from(text[start..at].starts_with(['"', '\'']));
        return Some(items(expression::offers(workspace, file, kind, Some(&draft), start..at)?, file, name, ""));
    }
    let begins_line = text[line.start..word.start].chars().all(|c| c == ' ' || c == '-');
    let offers = words(&Vocabulary::of(workspace, file, kind)?, &draft, begins_line).await;
    let has_colon = text[whole_word.end..].starts_with(':');
    Some(items(offers, file, word, if has_colon { "" } else { ": " }))
}

/// A file that says nothing yet may become a flow, so it is offered `kind`.
fn kind_of(file: &Document) -> FileKind {
    let is_new = files::is_yaml(&file.path) && file.text.trim().lines().count() <= 1;
    Some(file.kind()).filter(|kind| *kind != FileKind::Other || !is_new).unwrap_or(FileKind::Flow)
}

/// A word that begins its line, with no colon yet, may become a value or a key.
async fn words(vocabulary: &Vocabulary, Draft { place, .. }: &Draft, begins_line: bool) -> Vec<Offer> {
    if &*place.text != MARK {
        return Vec::new();
    }
    let (trail, holder) = match place.trail.split_last() {
        Some(((holder, _), outer)) if place.is_key => (outer, Some(holder)),
        _ => (&place.trail[..], None),
    };
    let (written, named) = vocabulary.at(trail).await;
    let all: Vec<&Schemas> = named.iter().chain([&written]).collect();
    let offer = |kind| move |Word { text, meaning }| Offer { label: text.to_string(), kind, detail: None, meaning };
    let values = all.iter().filter(|_| !place.is_key).flat_map(|schemas| schemas.values());
    let keys = all.iter().filter(|_| place.is_key || begins_line).flat_map(|schemas| schemas.keys(holder));
    let keys = keys.filter(|key| holder.is_none_or(|map| map.get(&key.text).is_none()));
    values.map(offer(CompletionItemKind::ENUM_MEMBER)).chain(keys.map(offer(CompletionItemKind::PROPERTY))).collect()
}

/// They keep their order, and take the place of `typed`.
fn items(offers: Vec<Offer>, file: &Document, typed: Span, after_key: &str) -> Vec<CompletionItem> {
    let range = file.range(typed);
    let mut seen = std::collections::HashSet::new();
    let item = |(index, Offer { label, kind, detail, meaning })| {
        let text = if kind == CompletionItemKind::PROPERTY { format!("{label}{after_key}") } else { label.clone() };
        let markdown = |value| Documentation::MarkupContent(MarkupContent { kind: MarkupKind::Markdown, value });
        CompletionItem {
            label,
            kind: Some(kind),
            detail,
            documentation: meaning.map(markdown),
            sort_text: Some(format!("{index:05}")),
            text_edit: Some(CompletionTextEdit::Edit(TextEdit::new(range, text))),
            ..CompletionItem::default()
        }
    };
    offers.into_iter().filter(|offer| seen.insert(offer.label.clone())).enumerate().map(item).collect()
}
