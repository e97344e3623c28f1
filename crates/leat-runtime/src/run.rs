//! A run from its request to its result.

use std::sync::Arc;

use leat_core::Value;
use leat_core::effect::FinishReason;
use leat_core::graph::Kind;
use leat_core::machine::Finished;
use tokio_util::sync::CancellationToken;

use crate::drive::{Drive, Driven, Dry, Ending, Live};
use crate::{Flow, Observer, Problem, Project, RunRequest, RunResult, Status, prepare};

impl Project {
    pub async fn run(
        &self,
        flow: &Arc<Flow>,
        request: RunRequest,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> RunResult {
        self.try_run(flow, request, observer, stop).await.unwrap_or_else(Into::into)
    }

    /// What comes before and after the drive is boxed, so that a run that waits is small.
    async fn try_run(
        &self,
        flow: &Arc<Flow>,
        request: RunRequest,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let run_id = request.id();
        let mut start = self.start(flow, &request, &run_id)?;
        // Pauses and conversations need a store even where no history is kept. It is then in memory.
        let recorded = !request.dry && (self.keeps_history || self.may_pause(flow) || request.conversation.is_some());
        let journal = if recorded {
            Some(Box::pin(self.begin_journal(flow, &request, &run_id, &mut start, stop)).await?)
        } else {
            None
        };
        let answerer = if request.dry { &mut Dry as _ } else { &mut Live as _ };
        let driven =
            self.drive(flow, start, Drive { answerer, observer, journal, stop, keep_trace: request.dry }).await;
        let mut result = Box::pin(self.conclude(flow, run_id, driven)).await;
        result.warnings.extend(prepare::unknown_inputs(&flow.graph, &request.inputs));
        Ok(result)
    }

    fn may_pause(&self, flow: &Flow) -> bool {
        flow.needs.approval || (flow.needs.flows && self.published().iter().any(|flow| flow.has_approval))
    }

    /// Makes the result, and stores it. It has `steps` only if they were not stored.
    pub(crate) async fn conclude(&self, flow: &Flow, run_id: String, driven: Driven) -> RunResult {
        match self.try_conclude(flow, run_id, driven).await {
            (result, Ok(())) => result,
            (result, Err(problem)) => {
                RunResult { status: Status::Failed, error: Some(*problem.error), pending: Vec::new(), ..result }
            }
        }
    }

    /// With whether it was stored.
    pub(crate) async fn try_conclude(
        &self,
        flow: &Flow,
        run_id: String,
        driven: Driven,
    ) -> (RunResult, Result<(), Problem>) {
        let Driven { mut ending, trace, journal, pending, usage, cut_off, warnings } = driven;
        let mut result = RunResult { run_id: Some(run_id), usage, warnings, ..RunResult::default() };
        match &mut ending {
            Ending::Stopped => result.status = Status::Stopped,
            Ending::Paused => (result.status, result.pending) = (Status::Paused, pending),
            Ending::Broken(problem) => (result.status, result.error) = (Status::Failed, Some(*problem.error.clone())),
            Ending::Failed(fault, _) => {
                (result.status, result.error) = (Status::Failed, Some(flow.error(fault, &self.masker())))
            }
            Ending::Finished(finished) => {
                let Finished { answer, outputs, extras, .. } = &mut **finished;
                // Sources that are not public stay in the trace, which only the owner sees.
                extras.sources.take_if(|_| flow.agent.as_ref().is_some_and(|agent| !agent.settings.public_sources));
                if *extras != Default::default() {
                    result.extras = self.masker().value(&Value::of(extras)).to_record().unwrap_or_default();
                }
                result.status = Status::Succeeded;
                if flow.graph.kind == Kind::Chatflow && cut_off.iter().any(|reply| holds_end_of(answer, reply)) {
                    result.finish_reason = Some(FinishReason::Length);
                }
                match flow.graph.kind {
                    Kind::Chatflow => result.answer = Some(self.masker().text(answer).into_owned()),
                    Kind::Workflow => result.outputs = Some(self.masker().value(&outputs.clone().into())),
                }
            }
        }
        let steps = trace.map(|trace| trace.finish(result.status));
        let Some(journal) = journal else { return (RunResult { steps, ..result }, Ok(())) };
        result.conversation_id = journal.conversation_name();
        if journal.lost > 0 && result.status != Status::Failed {
            let calls = leat_core::print::count(journal.lost, "call");
            result.warnings.push(format!(
                "{calls} that had been in flight counted as failed, and went by `retry` or `on_error`; \
                see `leat runs show`"
            ));
        }
        let stored = journal.end(&ending, &result, steps.unwrap_or_default()).await;
        (result, stored)
    }
}

/// Whether the last words of a model's reply are in the answer. A reply that was all reasoning has none, and counts.
fn holds_end_of(answer: &str, reply: &str) -> bool {
    let said = leat_core::reply::split_reasoning(reply).1.trim();
    answer.contains(&said[said.floor_char_boundary(said.len().saturating_sub(64))..])
}
