//! `leat check`.

use std::collections::HashMap;
use std::path::Path;

use leat_core::print::count;
use leat_project::files::{is_eval_file, is_test_file};
use leat_project::{Checked, Problem, files};
use leat_runtime::{Runtime, checks};
use serde_json::json;

use crate::args::CheckArgs;
use crate::output::{self, Exit, GREEN, Output, RED};
use crate::projects::Projects;

pub async fn check(args: &CheckArgs, output: Output) -> Result<Exit, Problem> {
    let paths: Vec<_> = args.paths.iter().flat_map(|path| files::under(path, files::is_leat_file)).collect();
    if paths.is_empty() {
        return Err(Problem::invalid("there is no flow here to check")
            .hint("name a file, or start one with `leat init`; for a plan, use `leat plan check`"));
    }
    let mut projects = Projects::for_checking();
    let mut checked = Vec::new();
    let mut positions = HashMap::new();
    for path in &paths {
        let runtime = projects.of(path)?;
        let is_eval = is_eval_file(path);
        let file = if is_eval { check_eval(runtime, path).await } else { checks::check(runtime, path).await };
        // A test or an eval reports what keeps its flow from loading. The flow's own check finds that and more.
        match *positions.entry(file.source.name.clone()).or_insert(checked.len()) {
            new if new == checked.len() => checked.push(file),
            earlier if !is_test_file(path) && !is_eval => checked[earlier] = file,
            _ => {}
        }
    }
    Ok(verdict(&checked, args.strict, output))
}

/// With its data.
async fn check_eval(runtime: &Runtime, path: &Path) -> Checked {
    let file = match runtime.project.load_eval(path) {
        Ok(file) => file,
        Err(checked) => return checked,
    };
    let fault = leat_eval::survey(runtime, &file, output::warning).await.err().and_then(|problem| problem.error.shown);
    fault.unwrap_or(Checked { source: file.source, diagnostics: Vec::new() })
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
