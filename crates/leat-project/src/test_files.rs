//! Test files and eval files, each with the flow that it runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::{Code, Graph, Source, Span};
use leat_lang::eval_file::{self, Dataset, Eval};
use leat_lang::tests_file::{self, Case};
use leat_yaml::{Reader, Yaml};

use crate::flow::Flow;
use crate::problem::Checked;
use crate::project::Project;

pub struct TestFile {
    pub source: Arc<Source>,
    pub flow: Arc<Flow>,
    pub cases: Vec<Case>,
}

pub struct EvalFile {
    pub source: Arc<Source>,
    pub flow: Arc<Flow>,
    pub eval: Eval,
}

impl EvalFile {
    /// What the paths in it are from.
    pub fn folder(&self) -> PathBuf {
        Path::new(&self.source.name).with_file_name("")
    }
}

/// Loads the flow that a file names at a place, and reports why it cannot.
type LoadFlow<'a> = Box<dyn FnOnce(&str, Span) -> Option<Tested> + 'a>;

impl Project {
    /// A fault of the flow is reported against the flow's own file.
    pub fn load_tests(&self, path: &Path) -> Result<TestFile, Checked> {
        self.read_tests(self.source(path)?, |flow| self.load(&path.with_file_name(flow)))
    }

    /// `load` is given the path that the file names its flow by.
    pub fn read_tests(
        &self,
        source: Source,
        load: impl FnOnce(&str) -> Result<Arc<Flow>, Checked>,
    ) -> Result<TestFile, Checked> {
        let source = Arc::new(source);
        let (flow, cases) =
            self.read_with_flow(&source, load, |yaml, reader, load| tests_file::read(yaml, reader, load))?;
        Ok(TestFile { source, flow, cases })
    }

    pub fn load_eval(&self, path: &Path) -> Result<EvalFile, Checked> {
        let source = Arc::new(self.source(path)?);
        let load = |flow: &str| match self.agent_files().iter().find(|agent| *agent.name == *flow) {
            Some(agent) => self.load(&agent.path),
            None => self.load(&path.with_file_name(flow)),
        };
        let (flow, eval) = self.read_with_flow(&source, load, |yaml, reader, load| {
            let (flow, eval) = eval_file::read(yaml, reader, &self.settings.limits, load)?;
            if let Dataset::File(data) = &eval.data
                && !self.has_file_or_folder(&path.with_file_name(&**data))
            {
                let hint = "`data` is a path from the eval file's folder";
                return reader.refuse(Code::Unreadable, eval.data_span, format!("there is no file {data}"), hint);
            }
            Some((flow, eval))
        })?;
        Ok(EvalFile { source, flow, eval })
    }

    fn has_file_or_folder(&self, path: &Path) -> bool {
        let path = std::path::absolute(path).unwrap_or_default();
        self.sources.is_file(&path) || !self.sources.list(&path, crate::Search::Tracked(None)).is_empty()
    }

    fn read_with_flow<T>(
        &self,
        source: &Arc<Source>,
        load: impl FnOnce(&str) -> Result<Arc<Flow>, Checked>,
        read: impl FnOnce(&Yaml, &Reader<'_>, LoadFlow<'_>) -> Option<(Tested, T)>,
    ) -> Result<(Arc<Flow>, T), Checked> {
        let mut diagnostics = Vec::new();
        let mut broken_flow = None;
        let yaml = leat_yaml::parse(source, &self.settings.limits, &mut diagnostics);
        let reader = Reader::new(source, diagnostics);
        let load = |path: &str, span| match load(path) {
            Ok(flow) => Some(Tested(flow)),
            Err(Checked { source, diagnostics }) if source.text.is_empty() => {
                let message = diagnostics.first().map(|it| it.message.clone()).unwrap_or_default();
                reader.refuse(Code::Unreadable, span, message, "`flow` is a path from this file's folder")
            }
            Err(checked) => {
                broken_flow = Some(checked);
                None
            }
        };
        let read = yaml.and_then(|yaml| read(&yaml, &reader, Box::new(load)));
        let mut diagnostics = reader.finish();
        diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
        match read {
            Some((Tested(flow), rest)) if diagnostics.is_empty() => Ok((flow, rest)),
            _ => Err(broken_flow.unwrap_or(Checked { source: source.clone(), diagnostics })),
        }
    }
}

struct Tested(Arc<Flow>);

impl AsRef<Graph> for Tested {
    fn as_ref(&self) -> &Graph {
        &self.0.graph
    }
}
