//! Test files: the same machine, with mocks answering its effects.

mod expectations;
mod matchers;
mod mocks;
mod record;
mod starter;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use leat_core::{Diagnostic, Name};
use leat_lang::tests_file::Case;
use leat_project::{Checked, TestFile};
use leat_runtime::attachments::attach_inputs;
use leat_runtime::drive::{self, Drive, Ending};
use leat_runtime::watch::Silent;
use leat_runtime::{RunRequest, RunResult, Runtime, StepStatus};
use tokio_util::sync::CancellationToken;

use crate::expectations::Observed;
pub use crate::mocks::{Mocks, Unmocked};
pub use crate::record::run_to_test;
pub use crate::starter::starter_test;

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

/// With `live`, a call that has no mock is made for real.
pub async fn run_tests(runtime: &Runtime, file: &TestFile, live: bool, mut report: impl FnMut(CaseReport)) {
    for case in &file.cases {
        let began = Instant::now();
        let (diagnostics, result) = run_case(runtime, file, case, live).await;
        let ran = result.steps.iter().flatten().filter(|step| step.status != StepStatus::Skipped && !step.called);
        report(CaseReport {
            name: case.name.clone(),
            seconds: began.elapsed().as_secs_f64(),
            failures: Checked { source: file.source.clone(), diagnostics },
            reached: ran.map(|step| step.node.clone()).collect(),
        });
    }
}

async fn run_case(runtime: &Runtime, file: &TestFile, case: &Case, live: bool) -> (Vec<Diagnostic>, RunResult) {
    let flow = &file.flow;
    let text = |text: &Option<Name>| text.as_deref().map(str::to_owned);
    let mut request = RunRequest {
        inputs: case.inputs.clone(),
        query: text(&case.query),
        user: text(&case.user),
        ..Default::default()
    };
    let unmocked = if live { Unmocked::All } else { Unmocked::Local };
    let mut mocks = Mocks::new(&runtime.project, flow, &case.mocks, case.span, unmocked);
    let mut conversation = Default::default();
    let folder = Path::new(&file.source.name).with_file_name("");
    let runtime = &Runtime { project: runtime.project.for_calls_of(flow, &case.env, !live), ..runtime.clone() };
    let attached = attach_inputs(runtime, &flow.graph.inputs, &mut request.inputs, &folder).await;
    let result = match attached.and_then(|()| drive::start(runtime, flow, &request, "test")) {
        Err(problem) => problem.into(),
        Ok(mut start) => {
            Arc::make_mut(&mut start.env).extend(case.env.clone());
            start.conversation.extend(case.conversation.clone());
            start.history.clone_from(&case.history);
            if !live {
                drive::stand_in_for_settings(flow, &mut start);
                // A test excuses no failure.
                start.placeholders.clear();
            }
            let stop = CancellationToken::new();
            let with =
                Drive { answerer: &mut mocks, observer: &mut Silent, journal: None, stop: &stop, keep_trace: true };
            let driven = drive::drive(runtime, flow, start, with).await;
            if let Ending::Finished(finished) = &driven.ending {
                conversation = runtime.masker().value(&finished.conversation.clone().into());
            }
            drive::conclude(runtime, flow, "test".into(), driven).await
        }
    };
    let observed = Observed { result: &result, conversation, mocks: &mocks };
    (expectations::failures(case, &flow.graph, &observed), result)
}
