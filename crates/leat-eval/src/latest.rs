//! The newest report of each eval, which the pages show.

use std::fs;
use std::path::Path;

use leat_core::print;
use leat_project::Problem;
use leat_runtime::Runtime;

use crate::cache::{private_folder, write_json};
use crate::report::Report;

const FOLDER: &str = "evals";

pub fn keep_latest(runtime: &Runtime, report: &Report) -> Result<(), Problem> {
    let Some(first) = report.variants.first() else { return Ok(()) };
    let path = private_folder(runtime, FOLDER)?.join(print::sha256(&first.eval) + ".json");
    write_json(&path, report).map_err(|error| Problem::failed(format!("cannot write {}: {error}", path.display())))
}

/// In the order of their evals' names. It blocks.
pub fn latest_reports(runtime: &Runtime) -> Result<Vec<Report>, Problem> {
    let files =
        fs::read_dir(private_folder(runtime, FOLDER)?).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |path: &Path| Report::read(path).ok().filter(|report| !report.variants.is_empty());
    let mut reports: Vec<_> = files.filter_map(|path| read(&path)).collect();
    reports.sort_by(|a, b| a.variants[0].eval.cmp(&b.variants[0].eval));
    Ok(reports)
}
