//! Checks each file that has changed, and then those that depend on it.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};

use leat_core::{Code, Diagnostic, Source, Span};
use leat_project::{Checked, FileKind, Problem, root_of};
use leat_settings::FILE_NAME;
use lsp_types::{
    CodeAction, CodeActionKind, DiagnosticRelatedInformation, DiagnosticSeverity, NumberOrString,
    PublishDiagnosticsParams, Range, TextEdit, Url, WorkspaceEdit,
};

use crate::document::{Document, line_at};
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Diagnostics {
    tasks: VecDeque<Task>,
    /// By the file that was checked. A flow's may lie in its prompt files.
    found: BTreeMap<PathBuf, Vec<Shown>>,
    /// How each file was last named to the editor. Behind a link, it has two names.
    uris: HashMap<PathBuf, Url>,
}

#[derive(PartialEq)]
enum Task {
    Check(PathBuf),
    FindDependents(PathBuf),
}

#[derive(PartialEq)]
struct Shown {
    path: PathBuf,
    /// That of the buffer which was checked.
    version: Option<i32>,
    diagnostic: lsp_types::Diagnostic,
    fixes: Vec<(TextEdit, bool)>,
}

impl Diagnostics {
    pub fn note_change(&mut self, path: PathBuf) {
        for task in [Task::FindDependents(path.clone()), Task::Check(path)] {
            self.tasks.retain(|queued| *queued != task);
            self.tasks.push_front(task);
        }
    }

    fn check_later(&mut self, path: PathBuf) {
        let task = Task::Check(path);
        self.tasks.extend((!self.tasks.contains(&task)).then_some(task));
    }

    /// `None` once there is nothing to do.
    pub async fn check_next(&mut self, workspace: &mut Workspace) -> Option<Vec<PublishDiagnosticsParams>> {
        let path = match self.tasks.pop_front()? {
            Task::Check(path) => path,
            Task::FindDependents(path) => {
                let dependents = match path.ends_with(FILE_NAME) || path.ends_with(".env") {
                    true => self.found.keys().chain(workspace.buffers.0.keys()).cloned().collect(),
                    false => workspace.links.dependents(&path, &workspace.buffers),
                };
                dependents.into_iter().for_each(|path| self.check_later(path));
                return Some(Vec::new());
            }
        };
        let checked = self.check(workspace, &path).await;
        let now = checked.as_ref().map(|checked| shown(checked, workspace)).unwrap_or_default();
        let before = self.found.remove(&path).unwrap_or_default();
        let mut changed: BTreeSet<_> = before.iter().chain(&now).map(|it| it.path.clone()).collect();
        if checked.is_some() {
            changed.insert(path.clone());
            self.found.insert(path, now);
        }
        let mut messages = Vec::new();
        for path in changed {
            let Some(message) = self.published(&path, workspace) else { continue };
            let old = self.uris.insert(path, message.uri.clone()).filter(|old| *old != message.uri);
            messages.extend(old.map(|old| PublishDiagnosticsParams::new(old, Vec::new(), None)));
            messages.push(message);
        }
        Some(messages)
    }

    /// `None` for a file that is not leat's, or is only a part of another.
    async fn check(&mut self, workspace: &Workspace, path: &Path) -> Option<Checked> {
        let file = workspace.document(path)?;
        let kind = file.kind();
        if kind == FileKind::Other && !path.ends_with(FILE_NAME) {
            return None;
        }
        let checked = match workspace.runtime(path) {
            Err(problem) => of_settings(problem, &root_of(path), &file),
            Ok(_) if kind == FileKind::Other => Checked { source: file.source().into(), diagnostics: Vec::new() },
            Ok(runtime) => leat_eval::check(&runtime, path, |_| {}).await,
        };
        let at_fault = workspace.path_of(&Url::from_file_path(&checked.source.name).ok()?)?;
        if at_fault == path {
            return Some(checked);
        }
        // A test gives the faults of its flow, whose own check finds them and more.
        if !self.found.contains_key(&at_fault) {
            self.check_later(at_fault);
        }
        Some(Checked { diagnostics: Vec::new(), ..checked })
    }

    fn in_file<'a>(&'a self, path: &'a Path) -> Vec<&'a Shown> {
        let mut all = Vec::new();
        for shown in self.found.values().flatten().filter(|shown| shown.path == path) {
            // Two flows may find the same fault in a prompt that they share.
            all.extend((!all.contains(&shown)).then_some(shown));
        }
        all
    }

    fn published(&self, path: &Path, workspace: &Workspace) -> Option<PublishDiagnosticsParams> {
        let open = workspace.buffers.0.get(path);
        Some(PublishDiagnosticsParams {
            uri: open.map(|file| file.uri.clone()).or_else(|| Url::from_file_path(path).ok())?,
            version: open.and_then(|file| file.version),
            diagnostics: self.in_file(path).into_iter().map(|shown| shown.diagnostic.clone()).collect(),
        })
    }

    /// A fix for an older text could land in the wrong place, so there are none until the newest has been checked.
    pub fn quick_fixes(&self, file: &Document, range: Range) -> Vec<CodeAction> {
        let applies = |shown: &&Shown| {
            let marked = shown.diagnostic.range;
            shown.version == file.version && marked.start.line <= range.end.line && range.start.line <= marked.end.line
        };
        let action = |shown: &Shown, (edit, is_certain): &(TextEdit, bool)| CodeAction {
            title: format!("Change to `{}`", edit.new_text),
            kind: Some(CodeActionKind::QUICKFIX),
            diagnostics: Some(vec![shown.diagnostic.clone()]),
            edit: Some(WorkspaceEdit::new(HashMap::from([(file.uri.clone(), vec![edit.clone()])]))),
            is_preferred: Some(*is_certain),
            ..CodeAction::default()
        };
        let near = self.in_file(&file.path).into_iter().filter(applies);
        near.flat_map(|shown| shown.fixes.iter().map(move |fix| action(shown, fix))).collect()
    }
}

/// Nothing can be checked until the settings are mended, so a file says that on its first line.
fn of_settings(problem: Problem, root: &Path, file: &Document) -> Checked {
    let error = *problem.error;
    error.shown.filter(|_| file.path == root.join(FILE_NAME)).unwrap_or_else(|| {
        let message = format!("the project's settings cannot be read: {}", error.message);
        let diagnostic = Diagnostic::error(Code::BadSetting, line_at(&file.text, 0), message);
        Checked { source: file.source().into(), diagnostics: vec![Diagnostic { hint: error.hint, ..diagnostic }] }
    })
}

fn shown(Checked { source, diagnostics }: &Checked, workspace: &Workspace) -> Vec<Shown> {
    let mut documents = HashMap::new();
    let mut locate = |span: Span| {
        let (file, span) = source.file_at(span);
        let document = documents.entry(file.name.clone()).or_insert_with(|| document_of(&file, workspace));
        Some((document.clone()?, span))
    };
    let show = |diagnostic: &Diagnostic| {
        let (file, span) = locate(diagnostic.span)?;
        // As on the terminal, only the first line is marked.
        let start = file.text.floor_char_boundary(span.start);
        let span = Span { start, end: span.end.clamp(start, line_at(&file.text, start).end) };
        let related = diagnostic.related.clone().and_then(|(span, message)| {
            locate(span)
                .map(|(file, span)| vec![DiagnosticRelatedInformation { location: file.location(span), message }])
        });
        let fixes = diagnostic.fixes(source).into_iter();
        let fixes = fixes.map(|fix| (TextEdit::new(file.range(source.file_at(fix.span).1), fix.text), fix.is_certain));
        let hint = diagnostic.hint.as_ref().map(|hint| format!("\n{hint}")).unwrap_or_default();
        let severity = if diagnostic.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING };
        let diagnostic = lsp_types::Diagnostic {
            range: file.range(span),
            severity: Some(severity),
            code: Some(NumberOrString::String(diagnostic.code.name().into())),
            source: Some("leat".into()),
            message: format!("{}{hint}", diagnostic.message),
            related_information: related,
            ..Default::default()
        };
        Some(Shown { fixes: fixes.collect(), path: file.path, version: file.version, diagnostic })
    };
    diagnostics.iter().filter_map(show).collect()
}

fn document_of(source: &Source, workspace: &Workspace) -> Option<Document> {
    workspace.document(&workspace.path_of(&Url::from_file_path(&source.name).ok()?)?)
}
