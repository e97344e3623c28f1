//! A run's result, for people.

use leat_core::{Value, print};
use leat_runtime::{RunResult, Status, StepRecord, StepStatus};

use crate::output::{self, BOLD, DIM, Exit, GREEN, Output, RED, YELLOW, printable};
use crate::progress;

/// Shows a result, and gives its exit code. A `streamed` answer is already on the screen.
pub fn result(result: &RunResult, output: Output, streamed: bool) -> Exit {
    output.result(result, || {
        result.steps.iter().for_each(|all| steps(all));
        result.warnings.iter().for_each(|warning| output::warning(warning));
        result.outputs.iter().for_each(output::pretty_json);
        if let Some(answer) = result.answer.as_ref().filter(|_| !streamed) {
            progress::print_answer(answer);
            progress::print_answer(if answer.ends_with('\n') { "" } else { "\n" });
        }
        result.error.iter().for_each(output::error);
        if result.status == Status::Stopped {
            output::note(format_args!("{YELLOW}stopped{YELLOW:#}"));
        }
    });
    result.status.into()
}

pub fn mark(status: StepStatus) -> String {
    let (style, mark) = match status {
        StepStatus::Succeeded => (GREEN, "✓"),
        StepStatus::Recovered => (YELLOW, "!"),
        StepStatus::Failed => (RED, "✗"),
        StepStatus::Running => (YELLOW, "…"),
        StepStatus::Skipped | StepStatus::Cancelled => (DIM, "-"),
    };
    format!("{style}{mark}{style:#}")
}

/// The path that a run took, with each prompt and request.
fn steps(steps: &[StepRecord]) {
    for step in steps.iter().filter(|step| !matches!(&*step.type_name, "answer" | "outputs")) {
        let depth = std::iter::successors(step.parent, |parent| steps[*parent].parent).count();
        let indent = "  ".repeat(depth);
        let round = step.round.map(|round| format!(", round {round}")).unwrap_or_default();
        let skipped = if step.status == StepStatus::Skipped { ", skipped" } else { "" };
        let (mark, title, kind) = (mark(step.status), step.title(), &step.type_name);
        output::line(format_args!("{indent}{mark} {BOLD}{title}{BOLD:#} {DIM}{kind}{round}{skipped}{DIM:#}"));
        let details = step.outside.then(|| request(&step.inputs)).into_iter().flatten().chain(step.error.clone());
        for detail in details {
            printable(&detail).lines().for_each(|line| output::line(format_args!("{indent}    {line}")));
        }
    }
    output::line("");
}

fn request(request: &Value) -> Vec<String> {
    let text = |value: Option<&Value>| value.map(print::text).unwrap_or_default();
    let Some(fields) = request.as_object() else { return Vec::new() };
    let mut lines = Vec::new();
    for (name, value) in fields {
        match (&**name, value) {
            (_, Value::Null) | ("method", _) => {}
            ("url", url) if fields.contains_key("method") => {
                lines.push(format!("{} {}", text(fields.get("method")), text(Some(url))))
            }
            ("headers", Value::Object(headers)) => {
                lines.extend(headers.iter().map(|(name, value)| format!("{name}: {}", print::text(value))));
            }
            ("messages", Value::Array(messages)) => {
                lines.extend(messages.iter().map(|it| format!("[{}] {}", text(it.get("role")), text(it.get("text")))));
            }
            _ => lines.push(format!("{name}: {}", print::text(value))),
        }
    }
    lines
}
