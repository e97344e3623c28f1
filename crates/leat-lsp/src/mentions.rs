//! Finds where a step or an input is named: it gives the declaration another name of the same length, and follows the
//! checker's complaints until there are none. So it finds what the checker resolves, and no word that only looks alike.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use leat_core::fix::occurrences;
use leat_core::graph::Kind;
use leat_core::{Code, Diagnostic, Graph, Span};
use leat_lang::score;
use leat_project::{Checked, FileKind};
use leat_yaml::{Yaml, edit};

use crate::document::{Document, line_at};
use crate::mend;
use crate::place::text_at;
use crate::scope::open_tag;
use crate::workspace::{Trial, Workspace};

/// How the checker says that a name stands for nothing.
const LOST: [Code; 6] =
    [Code::UnknownName, Code::UnknownField, Code::UnknownKey, Code::AlwaysNull, Code::BadReference, Code::JinjaUnbound];

pub struct Symbol {
    pub flow: Document,
    pub name: String,
    pub declared_at: Span,
    pub is_input: bool,
}

pub struct Mentions {
    pub symbol: Symbol,
    /// With the declaration.
    pub spans: BTreeMap<PathBuf, BTreeSet<Span>>,
    /// The flow, and the files that depend on it.
    files: Vec<Document>,
    faults_before: Vec<Fault>,
}

struct Fault {
    path: PathBuf,
    diagnostic: Diagnostic,
}

impl Mentions {
    pub fn of(workspace: &mut Workspace, symbol: Symbol) -> Option<Mentions> {
        let dependents = workspace.links.dependents(&symbol.flow.path, &workspace.buffers);
        let dependents = dependents.iter().filter_map(|path| workspace.document(path));
        let mut found = Mentions {
            files: std::iter::once(symbol.flow.clone()).chain(dependents).collect(),
            spans: BTreeMap::from([(symbol.flow.path.clone(), BTreeSet::from([symbol.declared_at]))]),
            faults_before: Vec::new(),
            symbol,
        };
        found.faults_before = found.faults(workspace, Trial::new());
        if found.symbol.is_input {
            let unchecked: Vec<_> = found.files.iter().flat_map(|file| found.unchecked(workspace, file)).collect();
            found.add(unchecked);
        }

        let name = found.symbol.name.clone();
        let mut spare = ('A'..='Z').filter_map(|first| Some(format!("{first}{}", name.get(1..)?)));
        let spare = spare.find(|it| occurrences(&found.symbol.flow.text, it).next().is_none())?;
        let known: HashSet<_> = found.faults_before.iter().map(Fault::identity).collect();
        loop {
            let trial = found.renamed(workspace, &spare);
            let faults = found.faults(workspace, trial.clone());
            let new = faults.iter().filter(|fault| !known.contains(&fault.identity()));
            let more: Vec<_> = new.filter_map(|fault| fault.mention(&name, &trial, workspace)).collect();
            if more.is_empty() {
                return Some(found);
            }
            found.add(more);
        }
    }

    fn add(&mut self, more: Vec<(PathBuf, Span)>) {
        for (path, span) in more {
            self.spans.entry(path).or_default().insert(span);
        }
    }

    /// Why the name cannot be changed to this one, if it cannot.
    pub fn objection_to(&self, workspace: &Workspace, new_name: &str) -> Option<String> {
        let is_an_error = |fault: &&Fault| fault.diagnostic.is_error();
        let place = |fault: &Fault| fault.path.file_name().unwrap_or_default().display().to_string();
        // A file cannot be read against a flow that has errors, so its mentions would be missed.
        let stops_reading = |fault: &&Fault| self.files.len() > 1 && self.is_app(&fault.path);
        if let Some(fault) = self.faults_before.iter().filter(is_an_error).find(stops_reading) {
            return Some(format!(
                "Mend {} first, so that its tests can be renamed too: {}.",
                place(fault),
                fault.diagnostic.message
            ));
        }
        if let Some(file) = self
            .spans
            .keys()
            .filter_map(|path| workspace.document(path))
            .find(|it| !self.symbol.is_input && hides(it, new_name))
        {
            return Some(format!("`{new_name}` has another meaning in {}.", file.path.file_name()?.display()));
        }
        let after = self.faults(workspace, self.renamed(workspace, new_name));
        let count = |faults: &[Fault], like: &Fault| {
            faults.iter().filter(|it| it.path == like.path && it.diagnostic.code == like.diagnostic.code).count()
        };
        let new = after.iter().find(|fault| count(&after, fault) > count(&self.faults_before, fault))?;
        Some(format!("That would break {}: {}.", place(new), new.diagnostic.message))
    }

    fn is_app(&self, path: &Path) -> bool {
        !self.files.iter().any(|file| file.path == path && matches!(file.kind(), FileKind::Tests | FileKind::Eval))
    }

    fn renamed(&self, workspace: &Workspace, name: &str) -> Trial {
        let of_file = |(path, spans): (&PathBuf, &BTreeSet<Span>)| {
            let changes = spans.iter().map(|span| (span.range(), name.to_owned())).collect();
            Some((path.clone(), edit::apply(&workspace.document(path)?.text, changes).into()))
        };
        self.spans.iter().filter_map(of_file).collect()
    }

    fn faults(&self, workspace: &Workspace, trial: Trial) -> Vec<Fault> {
        let Ok(runtime) = workspace.runtime_with(&self.symbol.flow.path, trial) else { return Vec::new() };
        let project = &runtime.project;
        let check = |file: &Document| match file.kind() {
            FileKind::Tests => project.load_tests(&file.path).err().filter(|it| it.source.path == file.path),
            FileKind::Eval => project.load_eval(&file.path).err().filter(|it| it.source.path == file.path),
            _ => project
                .source(&file.path)
                .ok()
                .map(|it| Checked { diagnostics: project.read(&it).diagnostics, source: it.into() }),
        };
        let locate = |Checked { source, diagnostics }| {
            diagnostics.into_iter().map(move |diagnostic: Diagnostic| {
                let (file, span) = source.file_at(diagnostic.span);
                Fault { path: file.path.clone(), diagnostic: Diagnostic { span, ..diagnostic } }
            })
        };
        self.files.iter().filter_map(check).flat_map(locate).collect()
    }

    /// The checker does not resolve an input in a greeting, a trigger or the columns of an eval.
    fn unchecked(&self, workspace: &Workspace, file: &Document) -> Vec<(PathBuf, Span)> {
        let name = &*self.symbol.name;
        let Some((_, yaml)) = mend::leniently(&file.text) else { return Vec::new() };
        let within = |span: Span| occurrences(&file.text[span.range()], name).map(move |it| shifted(it, span.start));
        let after = |keys: &[&str], prefixes: &[&str]| {
            let found = keys.iter().filter_map(|key| yaml.get(key)).flat_map(|value| within(value.span));
            Vec::from_iter(
                found.filter(|it| prefixes.iter().any(|prefix| file.text[..it.start].trim_end().ends_with(prefix))),
            )
        };
        let keys_of =
            |maps: Vec<&Yaml>| Vec::from_iter(maps.iter().filter_map(|map| within(map.entry(name)?.key_span).next()));
        let here = |spans: [Vec<Span>; 2]| spans.concat().into_iter().map(|span| (file.path.clone(), span));
        let beside = |key| workspace.document(&file.path.with_file_name(text_at(&yaml, key)?).canonicalize().ok()?);
        if file.path == self.symbol.flow.path {
            let maps = yaml.get("triggers").map(maps_of_inputs).unwrap_or_default();
            here([after(&["greeting", "menu_items"], &["inputs.", "{{"]), keys_of(maps)]).collect()
        } else if file.kind() == FileKind::Eval && beside("flow").is_some_and(|it| it.path == self.symbol.flow.path) {
            let rows = yaml.get("data").map_or(&[][..], Yaml::items).iter().collect();
            let in_table = beside("data").into_iter().flat_map(|table| columns(&table, name));
            here([after(&["scores"], &["row."]), keys_of(rows)]).chain(in_table).collect()
        } else {
            Vec::new()
        }
    }
}

impl Fault {
    fn identity(&self) -> (PathBuf, Span, String) {
        (self.path.clone(), self.diagnostic.span, self.diagnostic.message.clone())
    }

    /// Where the name stands that it complains of, if that is this name.
    fn mention(&self, name: &str, trial: &Trial, workspace: &Workspace) -> Option<(PathBuf, Span)> {
        let Diagnostic { code, message, span, .. } = &self.diagnostic;
        occurrences(message, name).next().filter(|_| LOST.contains(code))?;
        let text = trial.get(&self.path).cloned().or_else(|| Some(workspace.document(&self.path)?.text))?;
        let marked = text.get(span.range())?;
        let found: Vec<_> = occurrences(marked, name).collect();
        // A whole line may be marked, with the word in its prose too.
        let is_in_path = |it: &&Span| marked[..it.start].ends_with('.') || marked[it.end..].starts_with(['.', '[']);
        Some((self.path.clone(), shifted(*found.iter().find(is_in_path).or(found.first())?, span.start)))
    }
}

/// Whether the file has a name of its own that would be read in place of a step's, with no complaint.
fn hides(file: &Document, name: &str) -> bool {
    let is_bound = |span: Span| {
        let before = &file.text[line_at(&file.text, span.start).start..span.start];
        let tag = open_tag(before).map_or("", |open| &before[open..]);
        tag.ends_with("set ") || (tag.contains("for ") && !tag.contains(" in "))
    };
    let of_scores = [Kind::Chatflow, Kind::Workflow].map(|kind| score::variables(&Graph { kind, ..Graph::default() }));
    occurrences(&file.text, name).any(is_bound)
        || (file.kind() == FileKind::Eval && of_scores.iter().any(|it| it.contains_key(name)))
}

fn shifted(span: Span, by: usize) -> Span {
    (span.start + by..span.end + by).into()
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
fn columns(table: &Document, name: &str) -> Vec<(PathBuf, Span)> {
    let mut found = Vec::new();
    let mut start = 0;
    for line in table.text.split_inclusive('\n') {
        let record = line.starts_with('{').then(|| mend::leniently(line)).flatten();
        let is_a_cell = |it: &Span| {
            let mut around = line[..it.start]
                .trim_end()
                .chars()
                .next_back()
                .into_iter()
                .chain(line[it.end..].trim_start().chars().next());
            around.all(|c| ",;\"".contains(c)) || line.split('\t').any(|cell| cell.trim() == name)
        };
        found.extend(match record {
            Some((_, row)) => {
                row.entry(name).map(|it| shifted((it.key_span.start + 1..it.key_span.end - 1).into(), start))
            }
            None => (start == 0).then(|| occurrences(line, name).find(is_a_cell)).flatten(),
        });
        start += line.len();
    }
    found.into_iter().map(|span| (table.path.clone(), span)).collect()
}
