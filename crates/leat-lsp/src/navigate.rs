//! Going to a definition, finding references, and renaming.

use std::collections::HashMap;
use std::path::PathBuf;

use leat_core::Span;
use leat_core::fix::occurrences;
use leat_project::{Disk, FileKind, Project, Sources};
use lsp_types::{Location, Range, TextEdit, WorkspaceEdit};

use crate::document::{Document, is_in_name};
use crate::mentions::{Mentions, Symbol};
use crate::place::{ITEM, Place};
use crate::recovery;
use crate::workspace::{Trial, Workspace};

pub fn definition(workspace: &mut Workspace, file: &Document, at: usize) -> Option<Location> {
    if let Some(named) = file_named_at(workspace, file, at).and_then(|path| workspace.document(&path)) {
        return Some(named.location(Span::default()));
    }
    if let Some(Mentions { symbol, .. }) = mentions_at(workspace, file, at) {
        return Some(symbol.flow.location(symbol.declared_at));
    }
    // A label, a Dify node's id, or a step that cannot be read from here.
    let word = file.word_at(at);
    let flow = workspace
        .subject_of(file)
        .filter(|it| it.kind() == FileKind::DifyApp || file.text[word.end..].starts_with('.'))?;
    let graph = workspace.graph(&flow.path, mended(&flow))?;
    let name = &file.text[word.range()];
    let step = graph.nodes.iter().find(|node| !node.implicit && [&*node.id, node.title()].contains(&name))?;
    Some(flow.location(step.span))
}

pub fn references(
    workspace: &mut Workspace,
    file: &Document,
    at: usize,
    with_declaration: bool,
) -> Option<Vec<Location>> {
    if file.kind() == FileKind::DifyApp {
        let id = &file.text[file.word_at(at).range()];
        workspace.graph(&file.path, Trial::new())?.nodes.iter().find(|node| &*node.id == id)?;
        return Some(occurrences(&file.text, id).map(|span| file.location(span)).collect());
    }
    let Mentions { symbol, mut spans, .. } = mentions_at(workspace, file, at)?;
    spans.get_mut(&symbol.flow.path)?.retain(|span| with_declaration || *span != symbol.declared_at);
    let files = spans.into_iter().filter_map(|(path, spans)| Some((workspace.document(&path)?, spans)));
    Some(files.flat_map(|(file, spans)| spans.into_iter().map(move |span| file.location(span))).collect())
}

pub fn renameable(workspace: &mut Workspace, file: &Document, at: usize) -> Option<Range> {
    mentions_at(workspace, file, at).map(|_| file.range(file.word_at(at)))
}

/// The error is for the user to read.
pub fn rename(workspace: &mut Workspace, file: &Document, at: usize, new_name: &str) -> Result<WorkspaceEdit, String> {
    let mentions = mentions_at(workspace, file, at).ok_or("Only a flow's steps and inputs can be renamed.")?;
    if new_name.is_empty() || !new_name.chars().all(is_in_name) {
        return Err("A name has only letters, digits and `_`.".into());
    }
    mentions.rename_error(workspace, new_name).map_or(Ok(()), Err)?;
    let mut changes = HashMap::new();
    for (file, spans) in mentions.spans.iter().filter_map(|(path, spans)| Some((workspace.document(path)?, spans))) {
        changes.insert(
            file.uri.clone(),
            spans.iter().map(|span| TextEdit::new(file.range(*span), new_name.into())).collect(),
        );
    }
    Ok(WorkspaceEdit::new(changes))
}

/// Those of the step or the input that is named at the cursor. A caller or a test may name another file's.
fn mentions_at(workspace: &mut Workspace, file: &Document, at: usize) -> Option<Mentions> {
    let word = file.word_at(at);
    let name = &file.text[word.range()];
    let subject = workspace.subject_of(file)?;
    let others = workspace.links.named_by(&subject.path, &workspace.buffers);
    let flows: Vec<_> =
        std::iter::once(subject).chain(others.iter().filter_map(|path| workspace.document(path))).collect();
    for flow in flows.iter().filter(|flow| flow.kind() == FileKind::Flow && flow.text.contains(name)) {
        let Some(graph) = workspace.graph(&flow.path, Trial::new()) else { continue };
        let steps = graph.nodes.iter().filter(|node| &*node.id == name).map(|node| (node.span, false));
        let inputs = graph.inputs.iter().filter(|input| &*input.name == name).map(|input| (input.span, true));
        for (span, is_input) in steps.chain(inputs) {
            let Some(found) = flow.text.get(span.range()).and_then(|text| occurrences(text, name).next()) else {
                continue;
            };
            let declared_at = found.shifted(span.start);
            let mentions =
                Mentions::of(workspace, Symbol { flow: flow.clone(), name: name.into(), declared_at, is_input })?;
            if mentions.spans.get(&file.path).is_some_and(|spans| spans.contains(&word)) {
                return Some(mentions);
            }
        }
    }
    None
}

fn mended(file: &Document) -> Trial {
    Trial::from_iter(recovery::parse_leniently(&file.text).map(|(text, _)| (file.path.clone(), text.into())))
}

/// A prompt file, a called flow, an agent, or the flow or the data of a test.
fn file_named_at(workspace: &Workspace, file: &Document, at: usize) -> Option<PathBuf> {
    let (_, yaml) = recovery::parse_leniently(&file.text).filter(|_| file.kind() != FileKind::Other)?;
    let place = Place::at(&yaml, at).filter(|place| !place.is_key)?;
    let project = workspace.runtime(&file.path).ok()?.project;
    let named = &*place.text;
    let beside = || Disk.resolve(&file.path.with_file_name(named));
    let agent = || project.agent_files().iter().find(|it| *it.name == *named).map(|it| it.path.clone());
    match place.keys()[..] {
        [.., "file"] | ["data"] => Some(beside()),
        [.., "flow" | "agent"] if Project::names_a_file(named) => Some(beside()),
        [.., "flow"] => project.called_flow(&file.source(), named).ok().map(|flow| flow.path).or_else(agent),
        [.., "agent"] => agent(),
        [.., "toolType"] | [.., "tools", ITEM] => project.published_flow(named).map(|flow| flow.path.clone()),
        _ => None,
    }
}
