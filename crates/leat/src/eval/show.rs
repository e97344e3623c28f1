//! An eval's report: on a terminal, in Markdown, and for JUnit.

use std::fmt::Write;

use leat_core::print;
use leat_eval::{Calls, Report, ScoreSummary, Variant, WorseRow};

use crate::junit;
use crate::output::{self, BOLD, DIM, GREEN, RED, printable};
use crate::table::{Table, markdown_text};
use crate::time::duration;

/// Of the rows that got worse, or failed. `--json` has them all.
const MOST_ROWS: usize = 10;

/// A heading, and the lines under it.
type Note = (String, Vec<String>);

fn by_file(report: &Report) -> impl Iterator<Item = &[Variant]> {
    report.variants.chunk_by(|a, b| a.eval == b.eval && a.project == b.project)
}

pub fn on_terminal(report: &Report) {
    for variants in by_file(report) {
        output::line(format_args!("{BOLD}{}{BOLD:#}", printable(&variants[0].file())));
        table(variants).print();
        for (heading, lines) in variants.iter().flat_map(notes) {
            output::line(format_args!("\n{}", printable(&heading)));
            lines.iter().for_each(|line| output::line(format_args!("  {}", printable(line))));
        }
        output::line("");
    }
    output::line(format_args!("{DIM}{}{DIM:#}", calls(report)));
    report.failures.iter().for_each(|failure| output::note(format_args!("{RED}error{RED:#}: {}", printable(failure))));
    if report.passed {
        output::line(format_args!("{GREEN}ok{GREEN:#}"));
    }
}

pub fn markdown(report: &Report) -> String {
    let mut text = format!("## Evals {}\n\n", if report.passed { "passed" } else { "failed" });
    let list = |lines: &[String]| lines.iter().map(|line| format!("- {}\n", markdown_text(line))).collect::<String>();
    if !report.passed {
        let _ = writeln!(text, "{}", list(&report.failures));
    }
    for variants in by_file(report) {
        let _ = writeln!(text, "### {}\n\n{}", markdown_text(&variants[0].file()), table(variants).to_markdown());
        for (heading, lines) in variants.iter().flat_map(notes) {
            let _ = writeln!(text, "{}\n\n{}", markdown_text(&heading), list(&lines));
        }
    }
    text + &markdown_text(&calls(report)) + "\n"
}

/// A case for each score, and one for the runs themselves.
pub fn junit(variant: &Variant) -> junit::Suite {
    let details = || {
        notes(variant).into_iter().flat_map(|(heading, lines)| [heading].into_iter().chain(lines)).collect::<Vec<_>>()
    };
    let case = |name: &str, failure: Option<String>| junit::Case {
        name: name.into(),
        seconds: 0.0,
        failure: failure.map(|message| (message, details().join("\n"))),
    };
    let of_score = |(name, score): (&String, &ScoreSummary)| {
        case(name, score.failures().into_iter().reduce(|a, b| a + "; it " + &b))
    };
    let cases = variant.scores.iter().map(of_score).chain([case("the rows ran", variant.fault())]).collect();
    junit::Suite { name: format!("{} on {}", variant.file(), variant.name()), cases }
}

fn table(variants: &[Variant]) -> Table {
    let scores = variants[0].scores.keys().map(String::as_str);
    let header = ["model"].into_iter().chain(scores).chain(["rows", "failed", "tokens", "cost", "median", "p95"]);
    let row = |variant: &Variant| {
        let figures = [
            variant.rows.len().to_string(),
            variant.failed.to_string(),
            variant.usage.total_tokens.to_string(),
            variant.usage.cost.map_or("unknown".into(), print::dollars),
            duration(variant.latency_ms.median as f64),
            duration(variant.latency_ms.p95 as f64),
        ];
        [variant.name().to_owned()].into_iter().chain(variant.scores.values().map(cell)).chain(figures).collect()
    };
    let rows = [header.map(String::from).collect()].into_iter().chain(variants.iter().map(row)).collect();
    Table { rows, text_columns: 1 + variants[0].scores.len() }
}

/// `0.85 (0.71–0.93) -0.05`
fn cell(score: &ScoreSummary) -> String {
    let interval = score.interval.map(|[low, high]| format!(" ({low:.2}–{high:.2})")).unwrap_or_default();
    let change = score.baseline.as_ref().map(|it| format!(" {:+.2}", it.change)).unwrap_or_default();
    format!("{:.2}{interval}{change}", score.mean)
}

fn notes(variant: &Variant) -> Vec<Note> {
    let model = variant.name();
    let failed = variant.rows.iter().filter(|row| row.error.is_some());
    let mut notes = vec![note(
        format!("Failed on {model}"),
        failed.map(|row| format!("row {}: {}", row.row, short(&row.result()))),
    )];
    for (name, score) in &variant.scores {
        let errors = variant
            .rows
            .iter()
            .filter_map(|row| Some(format!("row {}: {}", row.row, short(row.scores[name].error.as_ref()?))));
        notes.push(note(format!("`{name}` could not be worked out on {model}, and scored 0"), errors));
        if let Some(it) = &score.baseline {
            let verdict = if it.is_regression { "more than noise" } else { "could be chance" };
            let heading = format!(
                "`{name}` on {model} got worse in {} of {} and better in {} ({verdict})",
                it.worse.len(),
                print::count(it.rows, "row"),
                it.better
            );
            notes.push(note(heading, it.worse.iter().map(worse)));
        }
    }
    notes.retain(|(_, lines)| !lines.is_empty());
    notes
}

fn note(heading: String, mut lines: impl Iterator<Item = String>) -> Note {
    let mut shown: Vec<_> = lines.by_ref().take(MOST_ROWS).collect();
    shown.extend(Some(lines.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    (heading + ":", shown)
}

fn worse(WorseRow { row, label, result_before, result, reason, .. }: &WorseRow) -> String {
    let reason = reason.as_ref().map(|reason| format!(" ({})", short(reason))).unwrap_or_default();
    format!("row {row}, “{label}”: was “{}”, is “{}”{reason}", short(result_before), short(result))
}

fn short(text: &str) -> String {
    print::excerpt(&text.split_whitespace().collect::<Vec<_>>().join(" "), 160)
}

fn calls(report: &Report) -> String {
    let mut calls = Calls::default();
    report.variants.iter().for_each(|variant| calls += variant.calls);
    let paid = if calls.made > 0 { format!(" ({})", calls.paid) } else { String::new() };
    let lost = if calls.not_kept > 0 {
        format!(" {} could not be written to the cache.", calls.not_kept)
    } else {
        String::new()
    };
    format!("{} made{paid}, and {} from the cache.{lost}", print::count(calls.made, "model call"), calls.cached)
}
