//! `leat run --batch`: one run for each row, with the results in the rows' order.

mod csv;
mod folder;
mod json_lines;
mod results;
mod rows;
mod table;
mod xlsx;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::StreamExt;
use leat_core::{Map, Value, print};
use leat_runtime::{BegunBatch, Flow, Problem, Project, RunRequest, RunResult, Silent, Status};
use tokio_util::sync::CancellationToken;

pub use self::results::Results;
use self::results::RowResult;
use self::rows::{Columns, Row};
use crate::output::{self, Exit, RED, YELLOW};
use crate::progress;

pub struct Batch<'a> {
    pub project: &'a Arc<Project>,
    pub flow: &'a Arc<Flow>,
    /// What the command line gives for every row. A row's own values win.
    pub request: RunRequest,
    pub concurrency: usize,
    /// Runs every row, even if an interrupted batch has finished some.
    pub afresh: bool,
}

/// The batch as the store knows it.
struct Record {
    begun: BegunBatch,
    /// How many rows have had each digest so far.
    seen: RefCell<HashMap<String, usize>>,
}

impl Batch<'_> {
    pub async fn run(&self, path: &Path, shown: Results, stop: &CancellationToken) -> Result<Exit, Problem> {
        let columns = Columns::new(self.flow, &self.request, self.project.settings.limits.file_bytes);
        let bar = progress::bar(None, "{spinner} {bar:30} {pos}/{len} rows, {per_sec:0}, {eta} left {msg}");
        let opened = rows::read(path, columns, bar.clone()).await;
        let rows = opened.inspect_err(|_| bar.iter().for_each(|bar| bar.finish_and_clear()))?;
        let record = self.begin(path).await?;
        let rows = rows.take_until(stop.cancelled());
        let record = record.as_ref();
        // A file's rows name files from its own folder.
        let (is_folder, beside) = (path.is_dir(), path.with_file_name(""));
        let from = if is_folder { Path::new("") } else { &beside };
        let runs = rows.map(|row| async move {
            RowResult {
                row: row.number,
                file: is_folder.then(|| row.first_path().to_owned()),
                result: self.run_row(row, from, record, stop).await.unwrap_or_else(Into::into),
            }
        });
        let mut results = std::pin::pin!(runs.buffered(self.concurrency));
        let (mut total, mut paused, mut failed, mut unsent) = (0, 0, 0, false);
        while let Some(done) = results.next().await {
            total += 1;
            unsent |= done.result.awaits_resend();
            paused += usize::from(done.result.status == Status::Paused);
            failed += usize::from(matches!(done.result.status, Status::Failed | Status::Invalid));
            let show = || shown.show(&done, total == 1);
            match &bar {
                Some(bar) => {
                    bar.suspend(show);
                    bar.inc(1);
                }
                None => show(),
            }
        }
        if let Some(bar) = bar {
            bar.finish_and_clear();
        }
        if stop.is_cancelled() {
            if record.is_some() {
                output::note(format_args!("{YELLOW}stopped{YELLOW:#}; the same command goes on from here"));
            }
            return Ok(Exit::Stopped);
        }
        if unsent {
            output::note(
                "some calls were in flight when the batch was cut short; \
                the same command sends those again, and no others",
            );
        } else if let Some(id) = record.map(|record| record.begun.id.clone()) {
            self.project.history()?.write(move |db| db.finish_batch(&id)).await?;
        }
        Ok(match (total, failed, paused) {
            (0, ..) => {
                return Err(Problem::invalid(format!("{} has no rows", path.display())).hint("give each run a row"));
            }
            (_, 0, 0) => Exit::Done,
            (_, 0, _) => Exit::Paused,
            _ => {
                output::note(format_args!("{RED}error{RED:#}: {failed} of {} failed", print::count(total, "row")));
                Exit::Failed
            }
        })
    }

    /// The same flow, file of rows, model, user and attachments make the same batch. A pipe cannot be told from
    /// another.
    async fn begin(&self, path: &Path) -> Result<Option<Record>, Problem> {
        let Some(file) = path
            .canonicalize()
            .ok()
            .filter(|it| (it.is_file() || it.is_dir()) && self.project.keeps_history && !self.request.dry)
        else {
            return Ok(None);
        };
        let mut identity = format!("{file:?} {}", self.project.fingerprint(self.flow));
        identity.extend(self.request.user.iter().map(|user| format!(" {user:?}")));
        identity.extend(self.request.files.iter().map(|file| format!(" {file}")));
        let (fingerprint, afresh) = (print::sha256(identity), self.afresh);
        let begun = self.project.history()?.write(move |db| db.begin_batch(&fingerprint, afresh)).await?;
        let begun = begun.ok_or_else(|| {
            Problem::failed("another process is running this batch").hint("to run it twice at once, pass `--fresh`")
        })?;
        if begun.earlier_runs.is_some() {
            output::note("going on with an interrupted batch; to run every row again, pass `--fresh`");
        }
        Ok(Some(Record { begun, seen: RefCell::default() }))
    }

    async fn run_row(
        &self,
        row: Row,
        folder: &Path,
        record: Option<&Record>,
        stop: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let mut request = self.request_for(row.inputs?);
        self.project.attach_inputs(&self.flow.graph.inputs, &mut request.inputs, folder)?;
        if let Some(Record { begun: BegunBatch { id, earlier_runs }, seen }) = record {
            // A row is known by its values, so that one which has moved is not run again, and one that was edited is.
            let digest = print::sha256(format!("{id} {} {:?}", Value::from(request.inputs.clone()), request.query));
            let repeat = *seen.borrow_mut().entry(digest.clone()).and_modify(|count| *count += 1).or_default();
            let name = format!("{digest} {repeat}");
            let earlier = earlier_runs.as_ref().and_then(|runs| runs.get(&name));
            match if let Some(run) = earlier { self.project.batch_row(*run).await? } else { None } {
                Some(Ok(finished)) => return Ok(finished),
                Some(Err(unfinished)) => return unfinished.run(&mut Silent, stop).await,
                None => request.batch_row = Some(name),
            }
        }
        Ok(self.project.run(self.flow, request, &mut Silent, stop).await)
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
