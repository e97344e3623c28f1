//! `leat check`.

use std::collections::HashMap;

use leat_core::print::count;
use leat_runtime::{Checked, Overrides, Problem, Project, files};
use serde_json::json;

use crate::args::CheckArgs;
use crate::output::{self, Exit, GREEN, Output, RED};

pub async fn check(args: &CheckArgs, output: Output) -> Result<Exit, Problem> {
    let paths: Vec<_> = args.paths.iter().flat_map(|path| files::under(path, files::is_ours)).collect();
    if paths.is_empty() {
        return Err(
            Problem::invalid("there is no flow here to check").hint("name a file, or start one with `leat init`")
        );
    }
    let mut projects = HashMap::new();
    let mut checked = Vec::new();
    for path in &paths {
        let project = projects.entry(path.parent()).or_insert_with(|| Project::find(path, Overrides::default()));
        let file = project.clone()?.check(path).await;
        // A test file reports the faults of its flow, which may have been checked already.
        if file.diagnostics.is_empty() || !checked.iter().any(|it: &Checked| it.source.name == file.source.name) {
            checked.push(file);
        }
    }
    Ok(verdict(&checked, args.strict, output))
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
