//! A run's result, for people.

use leat_core::effect::Extras;
use leat_core::{Status, Value, print};
use leat_runtime::{RunResult, Runtime, StepRecord, StepStatus};

use crate::output::{self, BOLD, DIM, Exit, GREEN, Output, RED, YELLOW, printable};
use crate::progress;
use crate::time::{duration, local_time};

/// Shows a result, and gives its exit code. A `streamed` answer is already on the screen.
pub fn result(result: &RunResult, output: Output, streamed: bool) -> Exit {
    output.result(result, || {
        result.steps.iter().for_each(|all| steps(all, false));
        result.warnings.iter().for_each(|warning| output::warning(warning));
        result.outputs.iter().for_each(output::pretty_json);
        if let Some(answer) = result.answer.as_ref().filter(|_| !streamed) {
            progress::print_answer(answer);
            progress::print_answer(if answer.ends_with('\n') { "" } else { "\n" });
        }
        extras(&result.extras);
        result.error.iter().for_each(output::error);
        if result.status == Status::Stopped {
            output::note(format_args!("{YELLOW}stopped{YELLOW:#}"));
        }
    });
    result.status.into()
}

/// What comes with an agent's answer.
fn extras(extras: &Extras) {
    let aside = |text: String| output::line(format_args!("{DIM}{}{DIM:#}", printable(&text)));
    extras.form.iter().for_each(|form| output::line(printable(&form.to_string())));
    for (number, source) in (1..).zip(extras.sources.iter().flatten()) {
        let page = source.page.map(|page| format!(", page {page}"));
        let place = page.or(source.sheet.as_ref().map(|sheet| format!(", sheet {sheet}"))).unwrap_or_default();
        aside(format!("[{number}] {} ({}{place})", source.title, source.document));
    }
    choices(extras.menu_items.iter().chain(extras.suggestions.iter().flatten()));
    if let Some(escalation) = &extras.escalation {
        output::warning(&format!(
            "escalated, for a person to take up: {}",
            print::text(&Value::of(&escalation.reason))
        ));
    }
}

/// Next messages, which `leat chat` lets the user choose by number.
pub fn choices<'a>(all: impl IntoIterator<Item = &'a leat_core::Name>) {
    (1..)
        .zip(all)
        .for_each(|(number, choice)| output::line(format_args!("{DIM}{number}. {}{DIM:#}", printable(choice))));
}

/// Says how to go on with a run that has not succeeded.
pub fn next_command(runtime: &Runtime, result: &RunResult) {
    let Some(id) = result.run_id.as_ref().filter(|_| !matches!(result.status, Status::Succeeded | Status::Running))
    else {
        return;
    };
    if !runtime.services.stores.keeps_history {
        if !result.pending.is_empty() {
            output::warning("it waits for an approval, which `--no-history` cannot keep");
        }
        return;
    }
    let root = shell_word(&runtime.project.root.to_string_lossy());
    let here = Runtime::open(std::path::Path::new("."), Default::default());
    let is_found_from_here = here.is_ok_and(|here| here.services.stores.is_same_place(&runtime.services.stores));
    let place = if is_found_from_here { String::new() } else { format!(" --project {root}") };
    for pending in &result.pending {
        let fields: String =
            pending.fields.iter().filter(|it| it.must_be_given()).map(|it| format!(" -i {}=…", it.name)).collect();
        output::line(format_args!("{YELLOW}?{YELLOW:#} {BOLD}{}{BOLD:#}", printable(&pending.prompt)));
        if let Some(due) = pending.expires_at_ms {
            output::line(format_args!("  {DIM}until {}{DIM:#}", local_time(due)));
        }
        for action in pending.actions.iter().map(|action| shell_word(action)) {
            output::line(format_args!("  leat runs answer {} --action {action}{fields}{place}", pending.token));
        }
    }
    if result.pending.is_empty() {
        output::note(format_args!("{DIM}to go on from here: leat runs resume {id}{place}{DIM:#}"));
    }
}

fn shell_word(text: &str) -> String {
    shlex::try_quote(&printable(text)).expect("printable text has no NUL").into_owned()
}

/// A named value, cut to what suits a screen. Nothing is shown of an empty one.
pub fn value(name: &str, value: &Value, indent: &str) {
    if !value.is_empty() {
        let text = printable(&print::excerpt(&print::text(value), 600)).replace('\n', &format!("\n{indent}  "));
        output::line(format_args!("{indent}{DIM}{name}:{DIM:#} {text}"));
    }
}

pub fn mark(status: StepStatus) -> String {
    let (style, mark) = match status {
        StepStatus::Succeeded => (GREEN, "✓"),
        StepStatus::Recovered => (YELLOW, "!"),
        StepStatus::Failed => (RED, "✗"),
        StepStatus::Running => (YELLOW, "…"),
        StepStatus::Waiting => (YELLOW, "?"),
        StepStatus::Skipped | StepStatus::Cancelled => (DIM, "-"),
    };
    format!("{style}{mark}{style:#}")
}

/// The path that a run took, with each prompt and request. Of a `real` run, also what came of each step.
pub fn steps(steps: &[StepRecord], real: bool) {
    for step in steps
        .iter()
        .filter(|step| !matches!(&*step.type_name, "answer" | "outputs" | "equip" | "iteration-start" | "loop-start"))
    {
        let depth = std::iter::successors(step.parent, |parent| steps[*parent].parent).count();
        let indent = "  ".repeat(depth);
        let round = step.round.map(|round| format!(", round {round}")).unwrap_or_default();
        let skipped = match step.status {
            StepStatus::Skipped => ", skipped".into(),
            StepStatus::Cancelled => ", cut short".into(),
            _ if real => cost(step),
            _ => String::new(),
        };
        let mark = mark(step.status);
        let title = step.title();
        let kind = &step.type_name;
        output::line(format_args!("{indent}{mark} {BOLD}{title}{BOLD:#} {DIM}{kind}{round}{skipped}{DIM:#}"));
        if real {
            let indent = format!("{indent}    ");
            let texts = [("log", step.log.clone().into()), ("error", step.error.clone().into())];
            [("in", step.inputs.clone()), ("out", step.outputs.clone())]
                .iter()
                .chain(&texts)
                .for_each(|(name, it)| value(name, it, &indent));
            continue;
        }
        let details = step.outside.then(|| request(&step.inputs)).into_iter().flatten().chain(step.error.clone());
        for detail in details {
            printable(&detail).lines().for_each(|line| output::line(format_args!("{indent}    {line}")));
        }
    }
    output::line("");
}

fn cost(step: &StepRecord) -> String {
    let attempts = if step.attempts > 1 { format!(", {} attempts", step.attempts) } else { String::new() };
    let tokens = step.usage.map(|usage| format!(", {usage}")).unwrap_or_default();
    format!(", {}{attempts}{tokens}", duration(step.elapsed_ms))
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
