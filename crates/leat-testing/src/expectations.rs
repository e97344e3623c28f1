//! Compares what a run did with what a case expects.

use leat_core::{Code, Diagnostic, Graph, NodeId, Span, Status, Value, print};
use leat_lang::tests_file::{Case, Expectation, Matcher};
use leat_runtime::{RunResult, StepRecord, StepStatus};

use crate::matchers::{Unmet, compare};
use crate::mocks::Mocks;

pub struct Observed<'a> {
    pub result: &'a RunResult,
    pub conversation: Value,
    pub mocks: &'a Mocks<'a>,
}

pub fn failures(case: &Case, graph: &Graph, observed: &Observed<'_>) -> Vec<Diagnostic> {
    let report = |span: Span, (message, hint): Unmet| Diagnostic::error(Code::StepFailed, span, message).hint(hint);
    if !observed.mocks.faults.is_empty() {
        return observed.mocks.faults.clone();
    }
    let stated = case
        .expect
        .iter()
        .find_map(|(it, span)| if let Expectation::Status(status) = it { Some((*status, *span)) } else { None });
    let expects_error = case.expect.iter().any(|(it, _)| matches!(it, Expectation::Error(_)));
    let (status, span) = stated.unwrap_or((if expects_error { Status::Failed } else { Status::Succeeded }, case.span));
    // If it ended another way, everything else would differ too.
    if let Err(unmet) = check_status(status, observed.result) {
        return vec![report(span, unmet)];
    }
    let unmet =
        case.expect.iter().filter_map(|(it, span)| check(it, graph, observed).err().map(|unmet| report(*span, unmet)));
    unmet.chain(observed.mocks.unused()).collect()
}

fn check_status(expected: Status, result: &RunResult) -> Result<(), Unmet> {
    let why = match (&result.error, result.pending.first()) {
        _ if result.status == expected => return Ok(()),
        (Some(error), _) => error.message.clone(),
        (_, Some(pending)) => format!("it waits at `{0}`; add `{0}: {{action: …}}` under `mocks`", pending.node),
        _ => "nothing went wrong".to_owned(),
    };
    let ended = if result.status == Status::Invalid { "was invalid" } else { result.status.name() };
    Err((format!("the run {ended}, and `{expected}` was expected"), why))
}

fn check(expectation: &Expectation, graph: &Graph, observed: &Observed<'_>) -> Result<(), Unmet> {
    let result = observed.result;
    let runs = |node: &NodeId| -> Vec<&StepRecord> {
        let steps = result.steps.iter().flatten();
        steps
            .filter(|step| step.node == graph[*node].id && !step.called && step.status != StepStatus::Skipped)
            .collect()
    };
    let title = |node: &NodeId| graph[*node].title();
    let outputs = result.outputs.clone().unwrap_or_default();
    match expectation {
        Expectation::Status(_) => Ok(()),
        Expectation::Answer(matcher) => compare("the answer", matcher, &result.answer.clone().into()),
        Expectation::Error(matcher) => {
            compare("the error", matcher, &result.error.as_ref().map(|it| it.message.as_str()).into())
        }
        Expectation::Output(None, matcher) => compare("the outputs", matcher, &outputs),
        Expectation::Output(Some(name), matcher) => match outputs.get(name) {
            Some(value) => compare(&format!("output `{name}`"), matcher, value),
            None => Err((format!("there is no output `{name}`"), format!("the outputs are {outputs}"))),
        },
        Expectation::Variable(name, matcher) => {
            compare(&format!("`conversation.{name}`"), matcher, observed.conversation.get(name).unwrap_or(&Value::Null))
        }
        Expectation::Ran(node) if runs(node).is_empty() => {
            Err((format!("step `{}` did not run", title(node)), path_taken(result)))
        }
        Expectation::Skipped(node) if !runs(node).is_empty() => {
            Err((format!("step `{}` ran", title(node)), path_taken(result)))
        }
        Expectation::Ran(_) | Expectation::Skipped(_) => Ok(()),
        Expectation::AnyCall(node, matcher) => {
            let verdicts: Vec<_> = runs(node).into_iter().map(|step| compare_call(matcher, step)).collect();
            let never = Err((format!("step `{}` made no call", title(node)), path_taken(result)));
            verdicts.iter().find(|verdict| verdict.is_ok()).or(verdicts.first()).cloned().unwrap_or(never)
        }
        Expectation::Calls(node, matchers) => match runs(node) {
            steps if steps.len() == matchers.len() => {
                matchers.iter().zip(steps).try_for_each(|(it, step)| compare_call(it, step))
            }
            steps => Err((
                format!("step `{}` made {}, not {}", title(node), print::count(steps.len(), "call"), matchers.len()),
                path_taken(result),
            )),
        },
    }
}

fn path_taken(result: &RunResult) -> String {
    let ran = result.steps.iter().flatten().filter(|step| step.status != StepStatus::Skipped);
    format!("the path was {}", print::list(ran.map(StepRecord::title), "and"))
}

/// A map is compared with the same keys of the request, and anything else with all of its text.
fn compare_call(matcher: &Matcher, step: &StepRecord) -> Result<(), Unmet> {
    let what = format!("what `{}` sent", step.title());
    match matcher {
        Matcher::Equals(Value::Object(wanted)) => {
            let sent = wanted.keys().map(|key| (key.clone(), step.inputs.get(key).cloned().unwrap_or_default()));
            compare(&what, matcher, &sent.collect::<leat_core::Map>().into())
        }
        _ => compare(&what, matcher, &sent_text(&step.inputs).into()),
    }
}

fn sent_text(request: &Value) -> String {
    let lines: Vec<_> = match request.get("messages").and_then(Value::as_array) {
        Some(messages) => messages.iter().filter_map(|message| message.get("text")).map(print::text).collect(),
        None => request
            .as_object()
            .into_iter()
            .flatten()
            .map(|(_, value)| value)
            .filter(|it| !it.is_empty())
            .map(print::text)
            .collect(),
    };
    lines.join("\n")
}
