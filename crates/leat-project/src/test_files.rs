//! Test files, each with the flow that it tests.

use std::path::Path;
use std::sync::Arc;

use leat_core::{Code, Graph, Source};
use leat_lang::tests_file::{self, Case};
use leat_yaml::Reader;

use crate::flow::Flow;
use crate::problem::Checked;
use crate::project::Project;

pub struct TestFile {
    pub source: Arc<Source>,
    pub flow: Arc<Flow>,
    pub cases: Vec<Case>,
}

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
        let mut diagnostics = Vec::new();
        let mut broken_flow = None;
        let yaml = leat_yaml::parse(&source, &self.settings.limits, &mut diagnostics);
        let reader = Reader::new(&source, diagnostics);
        let load = |path: &str, span| match load(path) {
            Ok(flow) => Some(Tested(flow)),
            Err(Checked { source, diagnostics }) if source.text.is_empty() => {
                let message = diagnostics.first().map(|it| it.message.clone()).unwrap_or_default();
                reader.refuse(Code::Unreadable, span, message, "`flow` is a path from the test file's folder")
            }
            Err(checked) => {
                broken_flow = Some(checked);
                None
            }
        };
        let read = yaml.and_then(|yaml| tests_file::read(&yaml, &reader, load));
        let mut diagnostics = reader.finish();
        diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
        match read {
            Some((Tested(flow), cases)) if diagnostics.is_empty() => Ok(TestFile { source, flow, cases }),
            _ => Err(broken_flow.unwrap_or(Checked { source, diagnostics })),
        }
    }
}

struct Tested(Arc<Flow>);

impl AsRef<Graph> for Tested {
    fn as_ref(&self) -> &Graph {
        &self.0.graph
    }
}
