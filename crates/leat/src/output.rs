//! Results go to stdout and everything else to stderr. With `--json`, failures are results too.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use leat_core::Status;
use leat_core::file::File;
use leat_project::{Checked, Problem, RunError};
use leat_runtime::{RunResult, Runtime};
use serde::Serialize;
use serde_json::json;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

/// More than anyone reads at once; `--json` has them all.
const MOST_DIAGNOSTICS: usize = 100;

thread_local! {
    /// What stands for [`File::URL_PREFIX`]. A command prints from its one thread.
    static LOCAL_FILES: RefCell<String> = const { RefCell::new(String::new()) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Invalid = 3,
    Paused = 4,
    /// As shells report Ctrl-C.
    Stopped = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        (exit as u8).into()
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Exit {
        match status {
            Status::Succeeded => Exit::Done,
            Status::Failed | Status::Running | Status::Interrupted => Exit::Failed,
            Status::Paused => Exit::Paused,
            Status::Invalid => Exit::Invalid,
            Status::Stopped => Exit::Stopped,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `result` as JSON, or else lets `for_people` show it.
    pub fn result(self, result: &impl Serialize, for_people: impl FnOnce()) {
        if self.json { json_line(result) } else { for_people() }
    }

    pub fn problem(self, problem: Problem) -> Exit {
        let RunResult { status, error: failure, diagnostics, .. } = problem.into();
        let result = json!({ "ok": false, "status": status, "error": failure, "diagnostics": diagnostics });
        self.result(&result, || failure.iter().for_each(error));
        status.into()
    }
}

pub fn usage_error(error: &clap::Error) -> Exit {
    if !error.use_stderr() {
        or_quit(error.print().and_then(|()| io::stdout().flush()));
        return Exit::Done;
    }
    let text = error.render().to_string();
    let (message, hint) = text.trim_start_matches("error: ").split_once("\n\n").unwrap_or((&text, ""));
    let output = Output { json: std::env::args_os().any(|argument| argument == "--json") };
    output
        .result(&json!({ "ok": false, "error": { "message": message, "hint": hint.trim() } }), || drop(error.print()));
    Exit::Usage
}

/// Writes to stdout exactly these bytes.
pub fn raw(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    or_quit(stdout.write_all(bytes).and_then(|()| stdout.flush()));
}

/// From now on, results give the address of a stored file as its path in this runtime's data folder.
pub fn show_files_of(runtime: &Runtime) {
    LOCAL_FILES.set(runtime.services.stores.files.local_url());
}

fn with_local_files(text: String) -> String {
    LOCAL_FILES.with_borrow(|local| {
        if local.is_empty() || !text.contains(File::URL_PREFIX) { text } else { text.replace(File::URL_PREFIX, local) }
    })
}

/// Writes part of a result to stdout.
pub fn text(text: String) {
    raw(with_local_files(text).as_bytes());
}

/// Writes a line to stdout, in colour if that is a terminal.
pub fn line(text: impl Display) {
    or_quit(writeln!(anstream::stdout(), "{}", with_local_files(text.to_string())));
}

pub fn json_line(value: &impl Serialize) {
    text(serde_json::to_string(value).expect("results are JSON") + "\n");
}

pub fn pretty_json(value: &impl Serialize) {
    text(serde_json::to_string_pretty(value).expect("results are JSON") + "\n");
}

/// Writes a report that a flag has asked for.
pub fn to_file(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Problem> {
    std::fs::write(path, content).map_err(|error| Problem::failed(format!("cannot write {}: {error}", path.display())))
}

fn or_quit(written: io::Result<()>) {
    if let Err(error) = written {
        // Whoever closed the pipe has read all that they wanted.
        if error.kind() != io::ErrorKind::BrokenPipe {
            note(format_args!("{RED}error{RED:#}: cannot write the result: {error}"));
        }
        std::process::exit(Exit::Failed as i32);
    }
}

/// Writes a line to stderr.
pub fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warning(text: &str) {
    note(format_args!("{YELLOW}warning{YELLOW:#}: {}", printable(text)));
}

/// What a step's code printed.
pub fn log(text: &str) {
    printable(text).lines().for_each(|line| note(format_args!("  {DIM}│ {line}{DIM:#}")));
}

pub fn error(error: &RunError) {
    error.log.iter().for_each(|text| log(text));
    match &error.shown {
        Some(checked) => {
            diagnostics(checked);
            let in_file =
                checked.diagnostics.iter().filter(|it| it.is_error() && it.code != leat_core::Code::StepFailed);
            if let count @ 1.. = in_file.count() {
                let errors = leat_core::print::count(count, "error");
                note(format_args!("{RED}error{RED:#}: {} has {errors}, so nothing was done", checked.source.name));
            }
        }
        None => {
            note(format_args!("{RED}error{RED:#}: {BOLD}{}{BOLD:#}", printable(&error.message)));
            error.hint.iter().for_each(|hint| note(format_args!("  {BOLD}help{BOLD:#}: {hint}")));
        }
    }
}

pub fn diagnostics(checked: &Checked) {
    let mut all: Vec<_> = checked.diagnostics.iter().collect();
    if all.len() > MOST_DIAGNOSTICS {
        all.sort_by_key(|diagnostic| !diagnostic.is_error());
    }
    all.iter().take(MOST_DIAGNOSTICS).for_each(|it| note(format_args!("{}\n", it.render(&checked.source))));
    if all.len() > MOST_DIAGNOSTICS {
        note(format_args!("… and {} more; `--json` lists them all\n", all.len() - MOST_DIAGNOSTICS));
    }
}

/// Text from outside, without the control characters by which it could drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let drives = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if text.contains(drives) { text.replace(drives, "").into() } else { text.into() }
}
