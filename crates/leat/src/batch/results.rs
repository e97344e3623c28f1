//! A batch's results, a row at a time: for people, as JSON, or as CSV.

use leat_batch::RowResult;
use leat_core::step::Step;
use leat_core::{Graph, Name, Status, Value, print};
use leat_runtime::Pending;

use crate::output::{self, DIM, GREEN, Output, RED, YELLOW, printable};

pub enum Results {
    Lines(Output),
    /// With the names of the flow's outputs. A flow with none has an answer.
    Csv(Vec<Name>),
}

impl Results {
    pub fn csv(graph: &Graph) -> Results {
        let mut names = Vec::new();
        for node in &graph.nodes {
            let Step::Outputs(outputs) = &node.step else { continue };
            for (name, _) in outputs {
                if !names.contains(name) {
                    names.push(name.clone());
                }
            }
        }
        Results::Csv(names)
    }

    pub fn show(&self, done: &RowResult, is_first: bool) {
        match self {
            Results::Lines(output) => output.result(done, || for_people(done)),
            Results::Csv(outputs) => as_csv(done, outputs, is_first),
        }
        if !matches!(self, Results::Lines(Output { json: true })) {
            done.result.warnings.iter().for_each(|warning| output::warning(&format!("row {}: {warning}", done.row)));
        }
    }
}

fn for_people(RowResult { row, file, result }: &RowResult) {
    let outputs = result.outputs.as_ref().map(ToString::to_string);
    let tokens = result.pending.iter().map(|pending| format!("{} (token {})", pending.prompt, pending.token));
    let (style, mark, text) = match (&result.error, result.answer.clone().or(outputs)) {
        (Some(error), _) => (RED, "✗", error.message.clone()),
        (None, Some(text)) => (GREEN, "✓", text),
        _ if result.status == Status::Paused => (YELLOW, "?", tokens.collect::<Vec<_>>().join("\n")),
        _ => (DIM, "-", "stopped".into()),
    };
    let text = file.iter().fold(text, |text, file| format!("{file}: {text}"));
    output::line(format_args!(
        "{DIM}{row:>4}{DIM:#} {style}{mark}{style:#} {}",
        printable(text.trim_end()).replace('\n', "\n       ")
    ));
}

fn as_csv(RowResult { row, file, result }: &RowResult, outputs: &[Name], with_header: bool) {
    let output = |name: &str| result.outputs.as_ref().and_then(|all| all.get(name)).cloned().unwrap_or_default();
    let mut cells = vec![match file {
        Some(file) => ("file", file.as_str().into()),
        None => ("row", Value::from(*row as u64)),
    }];
    cells.push(("status", result.status.name().into()));
    cells.push(("error", result.error.as_ref().map(|error| error.message.as_str()).into()));
    let own = cells.len();
    cells.extend(outputs.iter().map(|name| (&**name, output(name))));
    if outputs.is_empty() {
        cells.push(("answer", result.answer.clone().into()));
    }
    if with_header {
        // A flow may well have an output called `status`.
        let prefixed =
            |(at, (name, _)): (usize, &(&str, _))| if at < own { format!("_{name}") } else { escape_formula(name) };
        write_record(cells.iter().enumerate().map(prefixed));
    }
    write_record(cells.iter().map(|(_, value)| match value {
        Value::String(text) => escape_formula(text),
        other => print::text(other).to_string(),
    }));
    for Pending { prompt, token, .. } in &result.pending {
        output::note(format_args!("{YELLOW}?{YELLOW:#} row {row}: {} (token {token})", printable(prompt)));
    }
}

/// Puts a quote before text that a spreadsheet would take for a formula.
fn escape_formula(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

fn write_record(cells: impl Iterator<Item = String>) {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells).expect("it is written to memory");
    output::text(String::from_utf8_lossy(&writer.into_inner().expect("it is written to memory")).into());
}
