//! Shows a run as it goes: the answer on stdout, and on a terminal the steps on stderr.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use leat_core::print;
use leat_runtime::watch::{Observer, Update};
use leat_runtime::{StepRecord, StepStatus};

use crate::output::{self, DIM, printable};
use crate::report::mark;
use crate::time::duration;

#[derive(Default)]
pub struct Terminal {
    streams: bool,
    /// Gone once the answer has begun, since that may reach the same screen even through a pipe.
    spinner: Option<ProgressBar>,
    /// The titles of the running steps, by their position in the trace.
    running: BTreeMap<usize, String>,
    /// The last character of the answer so far.
    last: Option<char>,
    /// How many bytes of the answer are on the screen.
    printed: usize,
    /// How many of those a resumed run has yet to send again.
    repeats: usize,
    /// The steps that have had their line, by position.
    listed: BTreeSet<usize>,
}

/// A bar or spinner on stderr, if that is a terminal.
pub fn bar(length: Option<u64>, template: &str) -> Option<ProgressBar> {
    io::stderr().is_terminal().then(|| {
        let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
        bar.set_style(ProgressStyle::with_template(template).expect("the templates are fixed"));
        bar.enable_steady_tick(Duration::from_millis(100));
        bar
    })
}

pub fn print_answer(text: &str) {
    output::text(if io::stdout().is_terminal() { printable(text).into() } else { text.into() });
}

impl Terminal {
    pub fn new(streams: bool) -> Terminal {
        let mut terminal = Terminal { streams, ..Terminal::default() };
        terminal.resume();
        terminal
    }

    /// Makes way for a question.
    pub fn pause(&mut self) {
        self.clear();
        if self.last.is_some_and(|last| last != '\n') {
            print_answer("\n");
            self.last = Some('\n');
        }
    }

    /// A run that goes on replays what it did before, which is not shown twice.
    pub fn resume(&mut self) {
        self.running.clear();
        self.spinner = bar(None, "{spinner} {wide_msg}");
        self.repeats = self.printed;
    }

    /// Tidies the screen, and says whether the answer has been printed.
    pub fn finish(mut self) -> bool {
        self.pause();
        self.last.is_some()
    }

    fn clear(&mut self) {
        self.spinner.take().inspect(|spinner| spinner.finish_and_clear());
    }

    fn step(&mut self, position: usize, step: &StepRecord) {
        let Some(spinner) = self.spinner.as_ref().filter(|_| step.outside || step.parent.is_none()) else { return };
        let title = printable(step.title());
        if step.status == StepStatus::Running {
            let round = step.round.map(|round| format!("[{round}]")).unwrap_or_default();
            let again =
                step.error.as_deref().map(|error| format!(" (attempt {}, after: {})", step.attempts, one_line(error)));
            self.running.insert(position, format!("{title}{round}{}", again.unwrap_or_default()));
        } else if self.running.remove(&position).is_some()
            && step.parent.is_none()
            && is_worth_a_line(step)
            && self.listed.insert(position)
        {
            let usage = step.usage.filter(|usage| usage.total_tokens > 0);
            let tokens = usage.map(|usage| format!(", {usage}")).unwrap_or_default();
            let error = step.error.as_deref().filter(|_| step.status == StepStatus::Recovered).map(one_line);
            let mark = mark(step.status);
            let time = duration(step.elapsed_ms);
            spinner.suspend(|| {
                output::note(format_args!("{mark} {title} {DIM}{time}{tokens}{DIM:#} {}", error.unwrap_or_default()))
            });
        }
        if let Some(log) =
            step.log.as_ref().filter(|_| !matches!(step.status, StepStatus::Running | StepStatus::Failed))
        {
            spinner.suspend(|| output::log(log));
        }
        spinner.set_message(self.running.values().take(8).cloned().collect::<Vec<_>>().join(", "));
    }

    fn text(&mut self, text: &str) {
        let (repeated, text) = text.split_at(text.floor_char_boundary(self.repeats));
        self.repeats -= repeated.len();
        self.printed += text.len();
        self.clear();
        print_answer(text);
        self.last = text.chars().last().or(self.last);
    }
}

fn is_worth_a_line(step: &StepRecord) -> bool {
    step.outside || step.status == StepStatus::Recovered || step.elapsed_ms >= 50.0
}

fn one_line(text: &str) -> String {
    printable(&print::excerpt(text, 100)).replace('\n', " ")
}

impl Observer for Terminal {
    fn observe(&mut self, update: Update<'_>) {
        match update {
            Update::Step(position, step) => self.step(position, step),
            Update::Text(text) => self.text(text),
            Update::OutputText(..) => {}
            // What is printed cannot be taken back, so the answer begins again below it.
            Update::Replace(text) => self.text(&format!("\n{text}")),
        }
    }

    fn wants_steps(&self) -> bool {
        self.spinner.is_some()
    }

    fn wants_text(&self) -> bool {
        self.streams
    }
}

/// The answer as it grows, for a program to read.
pub struct JsonLines;

impl Observer for JsonLines {
    fn observe(&mut self, update: Update<'_>) {
        let (event, text) = match update {
            Update::Text(text) => ("text", text),
            Update::Replace(text) => ("replace", text),
            Update::Step(..) | Update::OutputText(..) => return,
        };
        output::json_line(&serde_json::json!({ "event": event, "text": text }));
    }

    fn wants_text(&self) -> bool {
        true
    }
}
