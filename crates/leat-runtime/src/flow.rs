//! From a file to a checked graph.

use std::path::Path;
use std::sync::Arc;

use leat_core::diagnostic::Located;
use leat_core::effect::Failure;
use leat_core::machine::Fault;
use leat_core::step::Step;
use leat_core::{Code, Diagnostic, Graph, Node, Source, Span};
use leat_yaml::Reader;

use crate::mask::Masker;
use crate::prepare::Needs;
use crate::{Project, RunError, files};

/// A flow that can be run.
pub struct Flow {
    pub source: Arc<Source>,
    pub graph: Arc<Graph>,
    pub warnings: Vec<Diagnostic>,
    pub(crate) needs: Needs,
}

impl Flow {
    /// The failure that ended a run, pointing at its line.
    pub(crate) fn error(&self, Fault { node, path, attempts, failure }: Fault, masker: &Masker) -> RunError {
        let node = &self.graph[node];
        let span = match (&node.step, failure.line) {
            (Step::Render(it), Some(line)) => self.source.embedded_line(it.template.span, &it.template.text, line),
            (Step::Code(it), Some(line)) => self.source.embedded_line(it.text_span, &it.text, line),
            _ => node.span,
        };
        let round = path.rsplit_once('/').map(|(rounds, _)| format!(" in {rounds}")).unwrap_or_default();
        let tries = if attempts > 1 { format!(" after {attempts} attempts") } else { String::new() };
        let message = format!("step `{}` failed{round}{tries}: {}", node.title(), masker.message(&failure.message));
        self.error_at(node, span, Failure { message, hint: failure.hint.map(|hint| masker.message(&hint)), ..failure })
    }

    pub(crate) fn error_at(&self, node: &Node, span: Span, failure: Failure) -> RunError {
        let diagnostic =
            Diagnostic { hint: failure.hint, ..Diagnostic::error(Code::StepFailed, span, failure.message) };
        let shown = Checked { source: self.source.clone(), diagnostics: vec![diagnostic] };
        RunError { node: Some(node.id.to_string()), ..shown.into() }
    }
}

/// A file with what was found in it.
#[derive(Clone, Debug)]
pub struct Checked {
    pub source: Arc<Source>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Checked {
    pub fn located(&self) -> impl Iterator<Item = Located> {
        self.diagnostics.iter().map(|diagnostic| diagnostic.locate(&self.source))
    }
}

impl Project {
    pub fn load(&self, path: &Path) -> Result<Arc<Flow>, Checked> {
        self.load_source(files::read(path, self.settings.limits.file_bytes)?)
    }

    pub fn load_source(&self, source: Source) -> Result<Arc<Flow>, Checked> {
        let (source, limits) = (Arc::new(source), &self.settings.limits);
        let mut diagnostics = Vec::new();
        let Some(yaml) = leat_yaml::parse(&source, limits, &mut diagnostics) else {
            return Err(Checked { source, diagnostics });
        };
        let reader = Reader::new(&source, diagnostics);
        let graph = leat_lang::lower(&yaml, &reader, limits);
        let mut diagnostics = reader.finish();
        leat_core::check::check(&graph, &source, &mut diagnostics);
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(Checked { source, diagnostics });
        }
        Ok(Arc::new(Flow { source, needs: Needs::of(&graph), graph: Arc::new(graph), warnings: diagnostics }))
    }

    /// Everything that can be found without running the file.
    pub fn check(&self, path: &Path) -> Checked {
        match self.load(path) {
            Ok(flow) => Checked { source: flow.source.clone(), diagnostics: flow.warnings.clone() },
            Err(checked) => checked,
        }
    }
}
