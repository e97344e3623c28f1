//! Finds where a step or an input is named: it gives the declaration another name of the same length, and follows the
//! checker's complaints until there are none. So it finds what the checker resolves, and no word that only looks alike.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use leat_core::fix::occurrences;
use leat_core::{Code, Diagnostic, Span};
use leat_project::{Checked, FileKind};
use leat_yaml::edit;

use crate::document::Document;
use crate::unchecked;
use crate::workspace::{Trial, Workspace};

/// How the checker says that a name stands for nothing.
const UNRESOLVED: [Code; 6] =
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
            found.add(unchecked::uses_of_input(workspace, &found.files, &found.symbol.name));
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
    pub fn rename_error(&self, workspace: &mut Workspace, new_name: &str) -> Option<String> {
        let is_an_error = |fault: &&Fault| fault.diagnostic.is_error();
        let name_of = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
        // A file cannot be read against a flow that has errors, so its mentions would be missed.
        let stops_reading = |fault: &&Fault| self.files.len() > 1 && self.is_app(&fault.path);
        if let Some(fault) = self.faults_before.iter().filter(is_an_error).find(stops_reading) {
            return Some(format!(
                "Mend {} first, so that its tests can be renamed too: {}.",
                name_of(&fault.path),
                fault.diagnostic.message
            ));
        }

        for path in self.spans.keys() {
            let users = workspace.links.dependents(path, &workspace.buffers);
            if let Some(other) = users.iter().find(|user| !self.files.iter().any(|file| file.path == **user)) {
                return Some(format!("That would change {}, which {} uses too.", name_of(path), name_of(other)));
            }
        }
        let taken_in = match self.symbol.is_input {
            true => unchecked::uses_of_input(workspace, &self.files, new_name).pop().map(|(path, _)| path),
            false => self
                .spans
                .keys()
                .find(|it| workspace.document(it).is_some_and(|it| unchecked::binds(&it, new_name)))
                .cloned(),
        };
        if let Some(path) = taken_in {
            return Some(format!("`{new_name}` has another meaning in {}.", name_of(&path)));
        }
        let after = self.faults(workspace, self.renamed(workspace, new_name));
        let count = |faults: &[Fault], like: &Fault| {
            faults.iter().filter(|it| it.path == like.path && it.diagnostic.code == like.diagnostic.code).count()
        };
        let new = after.iter().find(|fault| count(&after, fault) > count(&self.faults_before, fault))?;
        Some(format!("That would break {}: {}.", name_of(&new.path), new.diagnostic.message))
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
}

impl Fault {
    fn identity(&self) -> (PathBuf, Span, String) {
        (self.path.clone(), self.diagnostic.span, self.diagnostic.message.clone())
    }

    /// Where the name stands that it complains of, if that is this name.
    fn mention(&self, name: &str, trial: &Trial, workspace: &Workspace) -> Option<(PathBuf, Span)> {
        let Diagnostic { code, message, span, .. } = &self.diagnostic;
        occurrences(message, name).next().filter(|_| UNRESOLVED.contains(code))?;
        let text = trial.get(&self.path).cloned().or_else(|| Some(workspace.document(&self.path)?.text))?;
        let marked = text.get(span.range())?;
        let found: Vec<_> = occurrences(marked, name).collect();
        // A whole line may be marked, with the word in its prose too.
        let is_in_path = |it: &&Span| marked[..it.start].ends_with('.') || marked[it.end..].starts_with(['.', '[']);
        Some((self.path.clone(), found.iter().find(is_in_path).or(found.first())?.shifted(span.start)))
    }
}
