//! The type of a field, and the meaning of a key or a value.

use leat_core::Type;
use leat_project::{FileKind, files};
use lsp_types::{Hover, HoverContents, MarkupContent, MarkupKind};

use crate::document::{Document, line_at};
use crate::place::Place;
use crate::recovery;
use crate::scope::{Scope, last_path, open_tag};
use crate::vocabulary::Vocabulary;
use crate::workspace::{Trial, Workspace};

const MOST_FIELDS: usize = 40;

pub async fn at(workspace: &mut Workspace, file: &Document, at: usize) -> Option<Hover> {
    let word = Some(file.word_at(at)).filter(|word| word.start < word.end)?;
    let parsed = recovery::parse_leniently(&file.text).filter(|_| files::is_yaml(&file.path));
    let place = parsed.as_ref().and_then(|(_, yaml)| Place::at(yaml, at));
    let is_in_tag = open_tag(&file.text[line_at(&file.text, at).start..word.start]).is_some();
    let is_read = |it: &Place| it.is_expression() || (!it.is_key && it.keys().last() == Some(&"id"));
    let value = if is_in_tag || place.as_ref().is_some_and(is_read) {
        of_path(workspace, file, parsed.map(|(text, _)| text), place.as_ref(), word.end)?
    } else {
        of_word(workspace, file, &place?).await?
    };
    let contents = HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value });
    Some(Hover { contents, range: Some(file.range(word)) })
}

/// Of the path that ends at `end`.
fn of_path(
    workspace: &mut Workspace,
    file: &Document,
    mended: Option<String>,
    place: Option<&Place>,
    end: usize,
) -> Option<String> {
    let subject = workspace.subject_of(file)?;
    let kind = Some(file.kind()).filter(|kind| *kind != FileKind::Other).unwrap_or_else(|| subject.kind());
    let graph =
        workspace.graph(&subject.path, Trial::from_iter(mended.map(|text| (file.path.clone(), text.into()))))?;
    let mut scope = Scope::of(&graph, &workspace.runtime(&subject.path).ok()?.project, kind);
    if kind == FileKind::DifyApp {
        scope = scope.in_dify_node(&graph, place?);
    }
    let before = &file.text[place.map_or(0, |place| place.span.start.min(end))..end];
    let path = last_path(before);
    let ty = scope.after(before).type_of(path)?.opened();

    let step = graph.nodes.iter().find(|node| *node.id == *path && !node.implicit);
    let input = graph.inputs.iter().find(|input| path.strip_prefix("inputs.") == Some(&input.name));
    let mut lines = vec![format!("{path}: {}", step.map_or(ty.to_string(), |step| format!("{} step", step.type_name)))];
    if let Type::Object(fields) = if let Type::Array(_) = ty { ty.item().opened() } else { ty } {
        lines.extend(fields.iter().take(MOST_FIELDS).map(|(name, ty)| format!("  {name}: {ty}")));
    }
    lines.extend(
        step.and_then(|it| it.label.as_deref())
            .or(input.and_then(|it| it.description.as_deref()))
            .map(|it| format!("# {it}")),
    );
    // An indented block stays text, whatever it holds.
    Some(lines.iter().flat_map(|it| it.split(['\n', '\r'])).map(|line| format!("    {line}\n")).collect())
}

async fn of_word(workspace: &mut Workspace, file: &Document, place: &Place) -> Option<String> {
    let kind = Some(file.kind()).filter(|kind| *kind != FileKind::Other)?;
    let (written, named) = Vocabulary::of(workspace, file, kind)?.at(&place.trail).await;
    if place.is_key {
        return written.meaning().or_else(|| named?.meaning());
    }
    let values = named.iter().chain([&written]).flat_map(|schemas| schemas.values());
    values.filter(|word| word.text == place.text).find_map(|word| word.meaning)
}
