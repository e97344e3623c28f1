//! Finds what is wrong with an eval's data, before any row is run.

use std::collections::BTreeSet;
use std::path::Path;

use futures_util::StreamExt;
use leat_core::diagnostic::suggest;
use leat_core::{Code, Diagnostic, Map};
use leat_project::{Checked, EvalFile, FileKind, Problem};
use leat_runtime::{Runtime, checks, drive};

use crate::data::{self, Row};

/// Counts the rows. It refuses data of which no row can run, or in which no row has a column that a score reads.
pub async fn check_data(runtime: &Runtime, file: &EvalFile, warn: fn(&str)) -> Result<usize, Problem> {
    let at_data = |problem: Problem| {
        let error = Diagnostic::error(Code::BadValue, file.eval.data_span, problem.error.message);
        refusal(file, vec![Diagnostic { hint: problem.error.hint, ..error }])
    };
    let mut rows = data::read(runtime, file, warn).await.map_err(at_data)?;
    let mut count = 0;
    let mut filled = BTreeSet::new();
    let mut runnable = None;
    while let Some(Row { number, cells, .. }) = rows.next().await {
        count += 1;
        filled.extend(cells.iter().flat_map(Map::keys).cloned());
        if !matches!(runnable, Some(Ok(()))) {
            let this = can_run(runtime, file, cells).await.map_err(|mut problem| {
                problem.error.message = format!("no row can be run; row {number}: {}", problem.error.message);
                problem.hint("give each row the flow's inputs, and a `query` if it answers one")
            });
            runnable = if this.is_ok() { Some(this) } else { runnable.or(Some(this)) };
        }
    }
    runnable.unwrap_or_else(|| Err(Problem::invalid("the data has no rows").hint("add some"))).map_err(at_data)?;

    let missing =
        file.eval.scores.iter().flat_map(|score| &score.columns).filter(|column| !filled.contains(&column.name));
    let report = |column: &leat_lang::score::Column| {
        let hint = suggest(&column.name, filled.iter().map(|name| &**name), "add that column; the ones in use are");
        Diagnostic::error(Code::UnknownField, column.span, format!("no row has a value for `{}`", column.name))
            .hint(hint)
    };
    let missing: Vec<_> = missing.map(report).collect();
    if missing.is_empty() { Ok(count) } else { Err(refusal(file, missing)) }
}

/// Files are not read for this, so a row that names one passes.
async fn can_run(runtime: &Runtime, file: &EvalFile, cells: Result<Map, Problem>) -> Result<(), Problem> {
    let cells = cells?;
    if file.flow.graph.inputs.iter().any(|input| input.ty.holds_files() && cells.contains_key(&input.name)) {
        return Ok(());
    }
    data::requests(runtime, file, &cells)
        .await?
        .iter()
        .try_for_each(|request| drive::start(runtime, &file.flow, request, "").map(drop))
}

/// All that can be found wrong with any of leat's files. For an eval, that includes its data.
pub async fn check(runtime: &Runtime, path: &Path, warn: fn(&str)) -> Checked {
    if !runtime.project.source(path).is_ok_and(|source| FileKind::of(path, &source) == FileKind::Eval) {
        return checks::check(runtime, path).await;
    }
    let file = match runtime.project.load_eval(path) {
        Ok(file) => file,
        Err(checked) => return checked,
    };
    let fault = check_data(runtime, &file, warn).await.err().and_then(|problem| problem.error.shown);
    fault.unwrap_or(Checked { source: file.source, diagnostics: Vec::new() })
}

fn refusal(file: &EvalFile, diagnostics: Vec<Diagnostic>) -> Problem {
    Checked { source: file.source.clone(), diagnostics }.into()
}
