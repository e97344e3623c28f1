//! The uses of a name that a rename must handle and that the checker does not report.

use std::path::PathBuf;

use leat_core::fix::occurrences;
use leat_core::graph::Kind;
use leat_core::{Graph, Span};
use leat_lang::score;
use leat_project::FileKind;
use leat_yaml::Yaml;

use crate::document::{Document, line_at};
use crate::place::text_at;
use crate::recovery;
use crate::scope::open_tag;
use crate::workspace::Workspace;

type Uses = Vec<(PathBuf, Span)>;

/// In a greeting, a trigger, a call of `inputs.get`, or an eval's columns. `files` are a flow and its dependents.
pub fn uses_of_input(workspace: &Workspace, files: &[Document], name: &str) -> Uses {
    let [flow, dependents @ ..] = files else { return Vec::new() };
    let mut uses = in_flow(workspace, flow, name).unwrap_or_default();
    let evals = dependents.iter().filter(|file| file.kind() == FileKind::Eval);
    uses.extend(evals.filter_map(|eval| in_eval(workspace, eval, flow, name)).flatten());
    uses
}

fn in_flow(workspace: &Workspace, flow: &Document, name: &str) -> Option<Uses> {
    let (_, yaml) = recovery::parse_leniently(&flow.text)?;
    let opening = ["greeting", "menu_items"].into_iter().filter_map(|key| yaml.get(key));
    let mut uses = Vec::from_iter(opening.flat_map(|it| after(flow, it.span, &["inputs.", "{{", "{{ "], name)));
    uses.extend(keys_named(flow, yaml.get("triggers").map(maps_of_inputs).unwrap_or_default(), name));

    let source = flow.source();
    workspace.runtime(&flow.path).ok()?.project.read(&source);
    for file in source.included().iter().filter_map(|it| workspace.document(&it.path)).chain([flow.clone()]) {
        uses.extend(after(&file, (0..file.text.len()).into(), &["inputs.get("], name));
    }
    Some(uses)
}

fn in_eval(workspace: &Workspace, eval: &Document, flow: &Document, name: &str) -> Option<Uses> {
    let (_, yaml) = recovery::parse_leniently(&eval.text)?;
    let beside = |key| workspace.document(&eval.path.with_file_name(text_at(&yaml, key)?).canonicalize().ok()?);
    beside("flow").filter(|it| it.path == flow.path)?;
    let mut uses = after(eval, yaml.get("scores")?.span, &["row.", "row[", "row.get("], name);
    uses.extend(keys_named(eval, yaml.get("data")?.items().iter().collect(), name));
    uses.extend(beside("data").iter().flat_map(|table| columns(table, name)));
    Some(uses)
}

/// Where the name follows one of the prefixes, perhaps in quotes.
fn after(file: &Document, within: Span, prefixes: &[&str], name: &str) -> Uses {
    let follows = |it: &Span| {
        let before = file.text[..it.start].trim_end_matches(['"', '\'', '\\']);
        prefixes.iter().any(|prefix| before.ends_with(prefix))
    };
    let found = occurrences(&file.text[within.range()], name).map(|it| it.shifted(within.start));
    found.filter(follows).map(|span| (file.path.clone(), span)).collect()
}

fn keys_named(file: &Document, maps: Vec<&Yaml>, name: &str) -> Uses {
    maps.iter().filter_map(|map| map.entry(name)).flat_map(|entry| after(file, entry.key_span, &[""], name)).collect()
}

fn maps_of_inputs(triggers: &Yaml) -> Vec<&Yaml> {
    let mut maps = Vec::from_iter(triggers.items().iter().flat_map(maps_of_inputs));
    for entry in triggers.entries() {
        match &*entry.key {
            "inputs" | "headers" | "params" => maps.push(&entry.value),
            _ => maps.extend(maps_of_inputs(&entry.value)),
        }
    }
    maps
}

/// The column's heading in a table, or its key in each line of JSON.
fn columns(table: &Document, name: &str) -> Uses {
    let mut found = Vec::new();
    let mut start = 0;
    for line in table.text.split_inclusive('\n') {
        let is_a_cell = |it: &Span| {
            let before = line[..it.start].trim_end_matches(' ').chars().next_back();
            before
                .into_iter()
                .chain(line[it.end..].trim_start_matches(' ').chars().next())
                .all(|c| ",;\t\"\r\n".contains(c))
        };
        let span = match line.starts_with('{').then(|| recovery::parse_leniently(line)).flatten() {
            Some((_, row)) => row.entry(name).map(|it| Span::from(it.key_span.start + 1..it.key_span.end - 1)),
            None => occurrences(line, name).find(is_a_cell).filter(|_| start == 0),
        };
        found.extend(span.map(|span| (table.path.clone(), span.shifted(start))));
        start += line.len();
    }
    found
}

/// Whether the file has a name of its own that would be read in place of a step's.
pub fn binds(file: &Document, name: &str) -> bool {
    let is_set_by_jinja = |span: Span| {
        let before = &file.text[line_at(&file.text, span.start).start..span.start];
        let tag = open_tag(before).map_or("", |open| &before[open..]);
        tag.ends_with("set ") || (tag.contains("for ") && !tag.contains(" in "))
    };
    let in_scores = |kind| score::variables(&Graph { kind, ..Graph::default() }).contains_key(name);
    occurrences(&file.text, name).any(is_set_by_jinja)
        || recovery::parse_leniently(&file.text).is_some_and(|(_, yaml)| has_template_variable(&yaml, name))
        || (file.kind() == FileKind::Eval && [Kind::Chatflow, Kind::Workflow].into_iter().any(in_scores))
}

fn has_template_variable(yaml: &Yaml, name: &str) -> bool {
    let mut inner = yaml.entries().iter().map(|entry| &entry.value).chain(yaml.items());
    yaml.get("template").and(yaml.get("variables")).is_some_and(|it| it.get(name).is_some())
        || inner.any(|it| has_template_variable(it, name))
}
