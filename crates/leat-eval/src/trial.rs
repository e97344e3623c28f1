//! One row on one model: its turns are run, and the last is scored.

use std::sync::Arc;
use std::time::Instant;

use leat_core::effect::{Cause, Turn};
use leat_core::expr::Root;
use leat_core::machine::Start;
use leat_core::{Map, Status, Value};
use leat_lang::score::ScoreKind;
use leat_project::{EvalFile, Problem, RunError};
use leat_runtime::drive::{self, Drive, Ending};
use leat_runtime::watch::Silent;
use leat_runtime::{RunResult, Runtime};
use leat_testing::{Mocks, Unmocked};
use tokio_util::sync::CancellationToken;

use crate::cache::Session;
use crate::data::{self, Row};
use crate::judge::Judge;
use crate::report::{RowReport, RowScore};
use crate::scoring::{self, Variables};

/// The same for every run, so that a request which holds it is found in the cache.
const RUN_ID: &str = "eval";

pub struct Trial<'a> {
    pub file: &'a EvalFile,
    pub runtime: &'a Runtime,
    pub judge: Option<&'a Judge>,
    pub live: bool,
    pub stop: &'a CancellationToken,
}

/// The turns that were run, up to the first that did not succeed.
#[derive(Default)]
pub struct Conversation {
    /// With those that the row gave as its `history`.
    pub turns: Vec<Turn>,
    pub results: Vec<RunResult>,
}

impl Trial<'_> {
    pub async fn run(&self, row: &Row, new_session: impl Fn() -> Arc<Session>) -> RowReport {
        let session = new_session();
        let runtime = Runtime { cache: Some(session.clone()), ..self.runtime.clone() };
        let cells = row.cells.clone().unwrap_or_default();
        let began = Instant::now();
        let conversation = match &row.cells {
            Ok(cells) => self.converse(&runtime, cells).await,
            Err(problem) => Err(problem.clone()),
        };
        let conversation =
            conversation.unwrap_or_else(|problem| Conversation { results: vec![problem.into()], ..Default::default() });
        let last = conversation.results.last().expect("a row has at least one turn");
        let mut report = RowReport {
            row: row.number,
            id: row.id.clone(),
            inputs: runtime.masker().value(&data::given(&self.file.flow, &cells).into()),
            status: last.status,
            answer: last.answer.clone(),
            outputs: last.outputs.clone(),
            error: last.error.clone().map(|error| RunError { shown: None, ..error }),
            usage: crate::sum(conversation.results.iter().map(|result| result.usage)),
            latency_ms: began.elapsed().as_millis() as u64 + session.saved_ms(),
            calls: session.calls(),
            scores: self.file.eval.scores.iter().map(|score| (score.name.to_string(), RowScore::default())).collect(),
            ..RowReport::default()
        };
        if last.status == Status::Succeeded {
            let variables = Variables::new(&self.file.flow.graph, cells, &conversation, report.usage);
            self.score(&variables, &conversation, &new_session(), &mut report).await;
        }
        report
    }

    async fn score(
        &self,
        variables: &Variables,
        conversation: &Conversation,
        session: &Arc<Session>,
        report: &mut RowReport,
    ) {
        for score in &self.file.eval.scores {
            let mark = match (score.kind, self.judge) {
                (ScoreKind::Judge, Some(judge)) => match scoring::question(score, variables) {
                    Ok(question) => judge.ask(&question, conversation, session.clone(), report, self.stop).await,
                    Err(failure) => RowScore::error(failure.message),
                },
                _ => scoring::evaluate(score, variables),
            };
            report.scores.insert(score.name.to_string(), mark);
        }
        report.calls += session.calls();
    }

    async fn converse(&self, runtime: &Runtime, cells: &Map) -> Result<Conversation, Problem> {
        let flow = &self.file.flow;
        let unmocked = if self.live { Unmocked::All } else { Unmocked::Reading };
        let mut mocks = Mocks::new(&runtime.project, flow, &self.file.eval.mocks, self.file.eval.data_span, unmocked);
        let requests = data::requests(runtime, self.file, cells).await?;
        let mut conversation = Conversation { turns: requests[0].history.clone(), results: Vec::new() };
        let mut variables = Map::new();
        for mut request in requests {
            request.history.clone_from(&conversation.turns);
            // A server may go by a request's idempotency key, which is made from the run's id.
            let run_id = if self.live { request.id() } else { RUN_ID.to_owned() };
            let mut start = drive::start(runtime, flow, &request, &run_id)?;
            start.conversation.extend(std::mem::take(&mut variables));
            self.stand_in_for_mocked_settings(&mut start);
            let with =
                Drive { answerer: &mut mocks, observer: &mut Silent, journal: None, stop: self.stop, keep_trace: true };
            let driven = drive::drive(runtime, flow, start, with).await;
            if let Ending::Finished(finished) = &driven.ending {
                variables = finished.conversation.clone();
                conversation.turns.push(Turn {
                    query: request.query.unwrap_or_default().into(),
                    answer: finished.answer.as_str().into(),
                    tool_use: finished.tool_use.clone(),
                    extras: finished.extras.clone(),
                    unfinished: None,
                });
            }
            let result = without_waiting(drive::conclude(runtime, flow, run_id, driven).await, &mocks);
            let has_succeeded = result.status == Status::Succeeded;
            conversation.results.push(result);
            if !has_succeeded {
                break;
            }
        }
        Ok(conversation)
    }

    /// A step that is mocked needs no secret and no setting.
    fn stand_in_for_mocked_settings(&self, start: &mut Start) {
        for reference in self.file.eval.mocks.iter().flat_map(|mock| self.file.flow.graph[mock.node].refs()) {
            let values = match reference.root {
                Root::Env => &mut start.env,
                Root::Secrets => &mut start.secrets,
                _ => continue,
            };
            if !values.contains_key(&reference.field) {
                Arc::make_mut(values).insert(reference.field.clone(), Value::from("http://mocked.invalid"));
            }
        }
    }
}

/// Nobody answers in an eval, so a run that waits has failed for want of a mock.
fn without_waiting(result: RunResult, mocks: &Mocks<'_>) -> RunResult {
    let (message, hint) = match (mocks.faults.first(), result.pending.first()) {
        (Some(fault), _) => (fault.message.clone(), fault.hint.clone()),
        (None, Some(pending)) => (
            format!("step `{}` waits for a person, and has no mock", pending.node),
            Some(format!("add `{}: {{action: …}}` under `mocks`", pending.node)),
        ),
        (None, None) => return result,
    };
    let error = RunError { message, hint, cause: Some(Cause::SideEffect), ..RunError::default() };
    RunResult { status: Status::Failed, error: Some(error), pending: Vec::new(), ..result }
}
