//! One run for each row, with the results in the rows' order.

mod csv;
mod folder;
mod json_lines;
pub mod rows;
mod table;
mod xlsx;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::StreamExt;
use leat_core::effect::{Cause, Usage};
use leat_core::expr::Root;
use leat_core::{Map, Status, Value, print};
use leat_project::{Flow, Problem, Project};
use leat_runtime::attachments::attach_inputs;
use leat_runtime::runs::{EarlierRow, OnFailedRow};
use leat_runtime::watch::Silent;
use leat_runtime::{RunRequest, RunResult, Runs};
use leat_store::BegunBatch;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::rows::{Columns, Row};

/// Is told how many rows there are, from another thread.
pub type OnCount = Box<dyn FnOnce(u64) + Send>;

/// Whoever shows a batch as it goes.
pub trait Report {
    /// `None` spares reading the rows twice.
    fn on_count(&self) -> Option<OnCount>;

    /// Of something odd in the file.
    fn warn(message: &str);

    /// The batch was cut short before, and goes on from there.
    fn going_on(&self);

    fn row(&mut self, row: &RowResult);
}

#[derive(Serialize)]
pub struct RowResult {
    /// Where the row is in its file, from 1.
    pub row: usize,
    /// In a batch of a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(flatten)]
    pub result: RunResult,
}

#[derive(Default)]
pub struct Summary {
    pub total: usize,
    pub paused: usize,
    pub failed: usize,
    /// Calls were in flight when the batch was cut short before. Running it once more sends those again.
    pub awaits_resend: bool,
    /// It stopped at a cap on its cost.
    pub is_over_budget: bool,
    pub usage: Usage,
    /// The same batch would go on where this one stopped.
    pub is_recorded: bool,
}

pub struct Batch<'a> {
    pub runs: &'a Runs,
    pub flow: &'a Arc<Flow>,
    /// What the command line gives for every row. A row's own values win.
    pub request: RunRequest,
    pub concurrency: usize,
    pub rows: WhichRows,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhichRows {
    /// All, but those that an interrupted batch has finished.
    Unfinished,
    All,
    /// Those that failed when the file was last run with this flow.
    Failed,
}

/// The batch as the store knows it.
struct Record {
    begun: BegunBatch,
    /// The fingerprint that it has once it is finished.
    kept_as: String,
    /// How many rows have had each digest so far.
    seen: RefCell<HashMap<String, usize>>,
}

impl Batch<'_> {
    pub async fn run<R: Report>(
        &self,
        path: &Path,
        report: &mut R,
        stop: &CancellationToken,
    ) -> Result<Summary, Problem> {
        let max_row_bytes = self.runs.runtime().project.settings.limits.file_bytes;
        let columns = Columns::new(self.flow, &self.request, max_row_bytes, R::warn);
        let rows = rows::read(path, columns, report.on_count()).await?;
        let record = self.begin(path).await?;
        if self.rows != WhichRows::Failed && record.as_ref().is_some_and(|record| record.begun.earlier_runs.is_some()) {
            report.going_on();
        }
        let is_over_budget = &Cell::new(false);
        let rows = rows.take_until(stop.cancelled()).take_while(|_| std::future::ready(!is_over_budget.get()));
        let record = record.as_ref();
        // A file's rows name files from its own folder.
        let is_folder = path.is_dir();
        let beside = path.with_file_name("");
        let from = if is_folder { Path::new("") } else { &beside };
        let runs = rows.map(|row| async move {
            let done = RowResult {
                row: row.number,
                file: is_folder.then(|| row.first_path().to_owned()),
                result: self.run_row(row, from, record, stop).await.unwrap_or_else(Into::into),
            };
            is_over_budget.update(|was| was || done.result.cause() == Some(Cause::Budget));
            done
        });
        let mut results = std::pin::pin!(runs.buffered(self.concurrency));
        let mut summary = Summary { is_recorded: record.is_some(), ..Summary::default() };
        while let Some(done) = results.next().await {
            summary.total += 1;
            summary.usage += done.result.usage;
            summary.awaits_resend |= done.result.awaits_resend();
            summary.paused += usize::from(done.result.status == Status::Paused);
            summary.failed += usize::from(matches!(done.result.status, Status::Failed | Status::Invalid));
            report.row(&done);
        }
        summary.is_over_budget = is_over_budget.get();
        if let Some(record) =
            record.filter(|_| !stop.is_cancelled() && !summary.awaits_resend && !summary.is_over_budget)
        {
            self.runs.finish_batch(record.begun.id.clone(), record.kept_as.clone()).await?;
        }
        Ok(summary)
    }

    /// The same flow, file of rows, model, user and attachments make the same batch. A pipe cannot be told from
    /// another.
    async fn begin(&self, path: &Path) -> Result<Option<Record>, Problem> {
        let runtime = self.runs.runtime();
        let Some(file) = path
            .canonicalize()
            .ok()
            .filter(|it| (it.is_file() || it.is_dir()) && runtime.services.stores.keeps_history && !self.request.dry)
        else {
            return if self.rows == WhichRows::Failed { Err(nothing_to_retry(path)) } else { Ok(None) };
        };
        let mut identity = format!("{file:?} {}", fingerprint(&runtime.project, self.flow));
        identity.extend(self.request.user.iter().map(|user| format!(" {user:?}")));
        identity.extend(self.request.files.iter().map(|file| format!(" {file}")));
        let mut fingerprint = print::sha256(identity);
        // The flow may be mended before its failures are retried, so its text is not part of this one.
        let kept_as = print::sha256(format!("finished {file:?} {:?} {}", self.flow.path, self.flow.graph.name));
        if self.rows == WhichRows::Failed && !self.runs.has_batch(fingerprint.clone()).await? {
            if !self.runs.has_batch(kept_as.clone()).await? {
                return Err(nothing_to_retry(path));
            }
            fingerprint.clone_from(&kept_as);
        }
        let begun = self.runs.begin_batch(fingerprint, self.rows == WhichRows::All).await?;
        let begun = begun.ok_or_else(|| {
            Problem::failed("another process is running this batch").hint("to run it twice at once, pass `--fresh`")
        })?;
        Ok(Some(Record { begun, kept_as, seen: RefCell::default() }))
    }

    async fn run_row(
        &self,
        row: Row,
        folder: &Path,
        record: Option<&Record>,
        stop: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let mut request = self.request_for(row.inputs?);
        attach_inputs(&self.runs.runtime(), &self.flow.graph.inputs, &mut request.inputs, folder).await?;
        if let Some(Record { begun: BegunBatch { id, earlier_runs }, seen, .. }) = record {
            // A row is known by its values, so that one which has moved is not run again, and one that was edited is.
            let digest = print::sha256(format!("{id} {} {:?}", Value::from(request.inputs.clone()), request.query));
            let repeat = *seen.borrow_mut().entry(digest.clone()).and_modify(|count| *count += 1).or_default();
            let name = format!("{digest} {repeat}");
            let earlier = earlier_runs.as_ref().and_then(|runs| runs.get(&name));
            if let Some(run) = earlier {
                let file = Some(&*self.flow.path).filter(|path| !path.as_os_str().is_empty());
                let on_failed =
                    if self.rows == WhichRows::Failed { OnFailedRow::Retry(file) } else { OnFailedRow::Keep };
                match Box::pin(self.runs.earlier_row(*run, on_failed)).await? {
                    EarlierRow::Finished(result) => return Ok(*result),
                    EarlierRow::Unfinished(run) => return Box::pin(run.run(&mut Silent, stop)).await,
                    EarlierRow::Pruned => {}
                }
            }
            request.batch_row = Some(name);
        }
        // Boxed, since the future is large and would be copied several times on its way into the batch.
        Ok(Box::pin(self.runs.run(self.flow, request, &mut Silent, stop)).await)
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

fn nothing_to_retry(path: &Path) -> Problem {
    Problem::invalid(format!("the history has no batch of {} with this flow", path.display()))
        .hint("run it once without `--retry-failed`")
}

/// The flow, the settings that it reads, and the model.
fn fingerprint(project: &Project, flow: &Flow) -> String {
    let read = flow.needs.values.iter().filter(|(root, _)| *root == Root::Env);
    let env: Vec<_> = read.map(|(_, name)| project.env.get(name)).collect();
    print::sha256(format!(
        "{env:?} {:?} {}{}",
        project.forced_model,
        flow.source.text,
        flow.source.included().iter().map(|file| &*file.text).collect::<String>()
    ))
}
