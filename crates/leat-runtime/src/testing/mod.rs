//! Test files: the same machine, with mocks answering its effects.

mod judge;
mod mocks;
mod record;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use leat_core::{Code, Diagnostic, Name, Source};
use leat_lang::tests_file::{self, Case};
use leat_yaml::Reader;
use tokio_util::sync::CancellationToken;

use self::judge::Observed;
use self::mocks::Mocks;
use crate::drive::{Drive, Ending};
use crate::{Checked, Flow, Project, RunRequest, RunResult, Silent, StepStatus, files, prepare};

pub struct TestFile {
    pub source: Arc<Source>,
    pub flow: Arc<Flow>,
    cases: Vec<Case>,
}

pub struct CaseReport {
    pub name: Name,
    pub seconds: f64,
    /// Each points at the line of the test file that was not met. None means that the case passed.
    pub failures: Checked,
    /// The ids of the steps that ran.
    pub reached: BTreeSet<Name>,
}

impl CaseReport {
    pub fn passed(&self) -> bool {
        self.failures.diagnostics.is_empty()
    }
}

pub fn is_test_file(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem.to_string_lossy().to_lowercase().ends_with(".test"))
}

impl Project {
    /// A fault of the flow is reported against the flow's own file.
    pub fn load_tests(&self, path: &Path) -> Result<TestFile, Checked> {
        self.read_tests(files::read(path, self.settings.limits.file_bytes)?, |flow| {
            self.load(&path.with_file_name(flow))
        })
    }

    fn read_tests(
        &self,
        source: Source,
        load: impl FnOnce(&str) -> Result<Arc<Flow>, Checked>,
    ) -> Result<TestFile, Checked> {
        let (source, mut diagnostics, mut broken_flow) = (Arc::new(source), Vec::new(), None);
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

    /// With `live`, a call that has no mock is made for real.
    pub async fn run_tests(&self, file: &TestFile, live: bool, mut report: impl FnMut(CaseReport)) {
        for case in &file.cases {
            let began = Instant::now();
            let (diagnostics, result) = self.run_case(file, case, live).await;
            let ran = result.steps.iter().flatten().filter(|step| step.status != StepStatus::Skipped && !step.called);
            report(CaseReport {
                name: case.name.clone(),
                seconds: began.elapsed().as_secs_f64(),
                failures: Checked { source: file.source.clone(), diagnostics },
                reached: ran.map(|step| step.node.clone()).collect(),
            });
        }
    }

    async fn run_case(&self, file: &TestFile, case: &Case, live: bool) -> (Vec<Diagnostic>, RunResult) {
        let flow = &file.flow;
        let text = |text: &Option<Name>| text.as_deref().map(str::to_owned);
        let mut request = RunRequest {
            inputs: case.inputs.clone(),
            query: text(&case.query),
            user: text(&case.user),
            ..Default::default()
        };
        let (mut mocks, mut conversation) = (Mocks::new(self, flow, case, live), Default::default());
        let attached = self.attach_inputs(
            &flow.graph.inputs,
            &mut request.inputs,
            &Path::new(&file.source.name).with_file_name(""),
        );
        let result = match attached.and_then(|()| self.start(flow, &request, "test")) {
            Err(problem) => problem.into(),
            Ok(mut start) => {
                Arc::make_mut(&mut start.env).extend(case.env.clone());
                start.conversation.extend(case.conversation.clone());
                start.history.clone_from(&case.history);
                if !live {
                    prepare::stand_in_for_settings(flow, &mut start);
                    // A test excuses no failure.
                    start.stand_ins.clear();
                }
                let stop = CancellationToken::new();
                let with =
                    Drive { answerer: &mut mocks, observer: &mut Silent, journal: None, stop: &stop, keep_trace: true };
                let driven = self.drive(flow, start, with).await;
                if let Ending::Finished(finished) = &driven.ending {
                    conversation = self.masker().value(&finished.conversation.clone().into());
                }
                self.conclude(flow, "test".into(), driven).await
            }
        };
        (judge::judge(case, &flow.graph, &Observed { result: &result, conversation, mocks: &mocks }), result)
    }
}

struct Tested(Arc<Flow>);

impl AsRef<leat_core::Graph> for Tested {
    fn as_ref(&self) -> &leat_core::Graph {
        &self.0.graph
    }
}
