//! `leat check`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use leat_core::diagnostic::{Located, Severity};
use leat_core::print::count;
use leat_project::{Checked, Problem, files};
use serde_json::json;

use crate::args::{CheckArgs, CheckFormat};
use crate::fix;
use crate::output::{self, Exit, GREEN, Output, RED};
use crate::projects::Projects;

/// One fix may uncover the next misspelling.
const MOST_ROUNDS_OF_FIXES: usize = 10;

pub async fn check(args: &CheckArgs, output: Output) -> Result<Exit, Problem> {
    let paths: Vec<_> = args.paths.iter().flat_map(|path| files::under(path, files::is_leat_file)).collect();
    if paths.is_empty() {
        return Err(Problem::invalid("there is no flow here to check")
            .hint("name a file, or start one with `leat init`; for a plan, use `leat plan check`"));
    }
    let annotates = args.format == CheckFormat::Github && !output.json;
    let mut checked = check_all(&paths).await.inspect_err(|problem| {
        problem.error.shown.iter().filter(|_| annotates).flat_map(Checked::located).for_each(annotate);
    })?;
    for _ in 0..MOST_ROUNDS_OF_FIXES {
        if !args.fix || fix::apply_certain(&checked)? == 0 {
            break;
        }
        checked = check_all(&paths).await?;
    }
    if !annotates {
        return Ok(verdict(&checked, args.strict, output));
    }
    // A file's own lines are not shown, since the runner would take one that begins with `::` for a command.
    let found: Vec<_> = checked.iter().flat_map(Checked::located).collect();
    let fails = found.iter().any(|it| args.strict || it.severity == Severity::Error);
    found.into_iter().for_each(annotate);
    Ok(if fails { Exit::Invalid } else { Exit::Done })
}

async fn check_all(paths: &[PathBuf]) -> Result<Vec<Checked>, Problem> {
    let mut projects = Projects::for_checking();
    let mut checked = Vec::new();
    let mut positions = HashMap::new();
    for path in paths {
        let file = leat_eval::check(projects.of(path)?, path, output::warning).await;
        // A test or an eval reports what keeps its flow from loading. The flow's own check finds that and more.
        match *positions.entry(file.source.name.clone()).or_insert(checked.len()) {
            new if new == checked.len() => checked.push(file),
            earlier if Path::new(&file.source.name) == path => checked[earlier] = file,
            _ => {}
        }
    }
    Ok(checked)
}

/// Prints one of GitHub's workflow commands. Its path has to be from the root of the repository.
fn annotate(Located { severity, code, message, file, line, column, hint }: Located) {
    let escaped = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let root = std::env::var_os("GITHUB_WORKSPACE").and_then(|root| Path::new(&root).canonicalize().ok());
    let from_root =
        root.and_then(|root| Some(Path::new(&file).canonicalize().ok()?.strip_prefix(root).ok()?.to_owned()));
    let file =
        escaped(&from_root.map_or(file, |path| path.display().to_string())).replace(':', "%3A").replace(',', "%2C");
    let command = if severity == Severity::Error { "error" } else { "warning" };
    let text = escaped(&hint.into_iter().fold(message, |message, hint| format!("{message}\n{hint}")));
    output::line(format_args!("::{command} file={file},line={line},col={column},title={code}::{text}"));
}

/// Shows the problems of some files. With `strict`, a warning is a failure.
pub fn verdict(checked: &[Checked], strict: bool, output: Output) -> Exit {
    let all = || checked.iter().flat_map(|file| &file.diagnostics);
    let errors = all().filter(|diagnostic| diagnostic.is_error()).count();
    let warnings = all().count() - errors;
    let ok = errors == 0 && !(strict && warnings > 0);
    let diagnostics: Vec<_> = checked.iter().flat_map(|file| file.located()).collect();
    output.result(&json!({ "ok": ok, "diagnostics": diagnostics }), || {
        checked.iter().for_each(output::diagnostics);
        let summary = format!(
            "{} and {} in {}",
            count(errors, "error"),
            count(warnings, "warning"),
            count(checked.len(), "file")
        );
        match ok {
            true => output::line(format_args!("{GREEN}ok{GREEN:#}: {summary}")),
            false => output::note(format_args!("{RED}error{RED:#}: {summary}")),
        }
    });
    if ok { Exit::Done } else { Exit::Invalid }
}
