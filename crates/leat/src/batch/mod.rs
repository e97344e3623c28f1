//! `leat run --batch`: one run for each row, with the results in the rows' order.

mod rows;

use std::path::Path;

use futures_util::StreamExt;
use leat_core::{Map, print};
use leat_runtime::{Flow, Problem, Project, RunRequest, RunResult, Silent, Status};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::output::{self, DIM, Exit, GREEN, Output, RED, printable};
use crate::progress;

pub struct Batch<'a> {
    pub project: &'a Project,
    pub flow: &'a Flow,
    /// What the command line gives for every row. A row's own values win.
    pub request: RunRequest,
    pub concurrency: usize,
}

#[derive(Serialize)]
struct RowResult {
    /// Where the row is in its file, from 1.
    row: usize,
    #[serde(flatten)]
    result: RunResult,
}

impl Batch<'_> {
    pub async fn run(&self, path: &Path, output: Output, stop: &CancellationToken) -> Result<Exit, Problem> {
        let mut rows = rows::read(path, self.project.settings.limits.file_bytes)?;
        let rows = futures_util::stream::poll_fn(|context| rows.poll_recv(context)).take_until(stop.cancelled());
        let runs = rows.map(|row| async move {
            let result = match row.inputs {
                Ok(inputs) => self.project.run(self.flow, self.request_for(inputs), &mut Silent, stop).await,
                Err(problem) => problem.into(),
            };
            RowResult { row: row.number, result }
        });
        let mut results = std::pin::pin!(runs.buffered(self.concurrency));
        let bar = progress::bar(None, "{spinner} {pos} rows, {per_sec} {msg}");
        let (mut total, mut failed) = (0, 0);
        while let Some(done) = results.next().await {
            total += 1;
            failed += usize::from(done.result.status != Status::Succeeded);
            let show = || output.result(&done, || show_row(&done));
            match &bar {
                Some(bar) => {
                    bar.suspend(show);
                    bar.inc(1);
                }
                None => show(),
            }
        }
        bar.inspect(|bar| bar.finish_and_clear());
        Ok(match (total, failed) {
            _ if stop.is_cancelled() => Exit::Stopped,
            (0, _) => {
                return Err(Problem::invalid(format!("{} has no rows", path.display())).hint("give each run a row"));
            }
            (_, 0) => Exit::Done,
            _ => {
                output::note(format_args!("{RED}error{RED:#}: {failed} of {} failed", print::count(total, "row")));
                Exit::Failed
            }
        })
    }

    /// A row's `query` is the user's message, as well as an input if the flow has one of that name.
    fn request_for(&self, mut row: Map) -> RunRequest {
        let mut request = self.request.clone();
        let is_input = self.flow.graph.inputs.iter().any(|input| &*input.name == "query");
        let query = if is_input { row.get("query").cloned() } else { row.shift_remove("query") };
        request.query =
            query.filter(|query| !query.is_null()).map(|query| print::text(&query).to_string()).or(request.query);
        request.inputs.extend(row);
        request
    }
}

fn show_row(RowResult { row, result }: &RowResult) {
    let outputs = result.outputs.as_ref().map(ToString::to_string);
    let (style, mark, text) = match (&result.error, result.answer.as_ref().or(outputs.as_ref())) {
        (Some(error), _) => (RED, "✗", error.message.as_str()),
        (None, Some(text)) => (GREEN, "✓", text.as_str()),
        (None, None) => (DIM, "-", "stopped"),
    };
    output::line(format_args!(
        "{DIM}{row:>4}{DIM:#} {style}{mark}{style:#} {}",
        printable(text.trim_end()).replace('\n', "\n       ")
    ));
    result.warnings.iter().for_each(|warning| output::warning(&format!("row {row}: {warning}")));
}
