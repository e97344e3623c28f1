//! From where driving stopped to a run's result.

use leat_core::effect::{Cause, Failure, FinishReason};
use leat_core::graph::Kind;
use leat_core::machine::{Fault, Finished};
use leat_core::step::Step;
use leat_core::{Status, Value};
use leat_project::{Flow, Problem, RunError};

use super::Driven;
use crate::journal::Ending;
use crate::records::RunResult;
use crate::runtime::Runtime;
use crate::secrets::Masker;

/// Makes the result, and stores it. It has `steps` only if they were not stored.
pub async fn conclude(runtime: &Runtime, flow: &Flow, run_id: String, driven: Driven) -> RunResult {
    match try_conclude(runtime, flow, run_id, driven).await {
        (result, Ok(())) => result,
        (result, Err(problem)) => {
            RunResult { status: Status::Failed, error: Some(*problem.error), pending: Vec::new(), ..result }
        }
    }
}

/// Gives the result, and whether storing it succeeded.
pub(crate) async fn try_conclude(
    runtime: &Runtime,
    flow: &Flow,
    run_id: String,
    driven: Driven,
) -> (RunResult, Result<(), Problem>) {
    let Driven { mut ending, trace, journal, pending, usage, cut_off, warnings } = driven;
    let mut result = RunResult { run_id: Some(run_id), usage, warnings, ..RunResult::default() };
    match &mut ending {
        Ending::Stopped => result.status = Status::Stopped,
        Ending::Paused => {
            result.status = Status::Paused;
            result.pending = pending;
        }
        Ending::Broken(problem) => {
            result.status = Status::Failed;
            result.error = Some(*problem.error.clone());
        }
        Ending::Failed(fault, _) | Ending::Halted(fault) => {
            result.status = Status::Failed;
            result.error = Some(run_error(flow, fault, &runtime.masker()));
        }
        Ending::Finished(finished) => {
            let Finished { answer, outputs, extras, .. } = &mut **finished;
            // Sources that are not public stay in the trace, which only the owner sees.
            extras.sources.take_if(|_| flow.agent.as_ref().is_some_and(|agent| !agent.settings.public_sources));
            if *extras != Default::default() {
                result.extras = runtime.masker().value(&Value::of(extras)).to_record().unwrap_or_default();
            }
            result.status = Status::Succeeded;
            if flow.graph.kind == Kind::Chatflow && cut_off.iter().any(|reply| holds_end_of(answer, reply)) {
                result.finish_reason = Some(FinishReason::Length);
            }
            match flow.graph.kind {
                Kind::Chatflow => result.answer = Some(runtime.masker().text(answer).into_owned()),
                Kind::Workflow => result.outputs = Some(runtime.masker().value(&outputs.clone().into())),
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
    let stored = journal.end(&flow.graph, &ending, &result, steps.unwrap_or_default()).await;
    (result, stored)
}

/// The failure that ended a run, pointing at its line.
pub(super) fn run_error(flow: &Flow, fault: &Fault, masker: &Masker) -> RunError {
    let Fault { node, path, attempts, failure } = fault.clone();
    let node = &flow.graph[node];
    let place = |line: &usize| match &node.step {
        Step::Render(it) => flow.source.embedded_line(it.template.span, &it.template.text, *line),
        Step::Code(it) => flow.source.embedded_line(it.text_span, &it.text, *line),
        _ => node.span,
    };
    let mut places: Vec<_> = failure.lines.iter().map(place).collect();
    places.dedup();
    let calls: Vec<_> = places.iter().map(|span| flow.source.place(*span)).collect();
    let traceback = if calls.is_empty() { String::new() } else { format!(" (at {})", calls.join(", called from ")) };
    let round = path.rsplit_once('/').map(|(rounds, _)| format!(" in {rounds}")).unwrap_or_default();
    let tries = if attempts > 1 { format!(" after {attempts} attempts") } else { String::new() };
    let verb = if matches!(failure.cause, Some(Cause::Budget | Cause::SideEffect)) { "was stopped" } else { "failed" };
    let message =
        format!("step `{}` {verb}{round}{tries}: {}{traceback}", node.title(), masker.message(&failure.message));
    let failure = Failure { message, hint: failure.hint.map(|hint| masker.message(&hint)), ..failure };
    let log = failure.log.as_ref().map(|log| masker.message(log));
    RunError { log, ..flow.error_at(node, places.first().copied().unwrap_or(node.span), failure) }
}

/// Whether the last words of a model's reply are in the answer. A reply that was all reasoning has none, and counts.
fn holds_end_of(answer: &str, reply: &str) -> bool {
    let said = leat_core::reply::split_reasoning(reply).1.trim();
    answer.contains(&said[said.floor_char_boundary(said.len().saturating_sub(64))..])
}
