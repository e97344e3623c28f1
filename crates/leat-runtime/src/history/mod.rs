//! Runs in the store: beginning one, finding one, and showing it.

mod journal;
mod record;
mod resume;

use std::sync::Arc;
use std::time::Duration;

use leat_core::Value;
use leat_core::machine::Start;
use leat_store::{Db, NewRun, Prune, RunFilter, RunRow, Store};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub(crate) use self::journal::{Journal, Ticket, lost};
pub(crate) use self::record::StartRecord;
pub use self::resume::{Claimed, Resumption};
use crate::drive::{Drive, OnlyReplay};
use crate::{Flow, Problem, Project, RunRequest, RunResult, Silent, Status};

/// How often a process that is waiting for another looks again.
const POLL: Duration = Duration::from_millis(20);

/// A store, whose errors say where it is and what to do.
#[derive(Clone)]
pub struct History(pub(crate) Arc<Store>);

impl History {
    pub async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db<'_>) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.0.read(job).await.map_err(|error| self.problem(error))
    }

    pub async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db<'_>) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.0.write(job).await.map_err(|error| self.problem(error))
    }

    fn problem(&self, error: leat_store::Error) -> Problem {
        let mut problem = Problem::from(error.at(&self.0.place));
        problem.error.of_store = Some(error);
        problem
    }

    /// Repeats a write until it gives something, which it does when another process has let go.
    async fn write_when_free<T, F>(&self, stop: &CancellationToken, job: F) -> Result<T, Problem>
    where
        T: Send + 'static,
        F: Fn(&Db<'_>) -> leat_store::Result<Option<T>> + Clone + Send + 'static,
    {
        loop {
            if let Some(done) = self.write(job.clone()).await? {
                return Ok(done);
            }
            let waited = stop.run_until_cancelled(tokio::time::sleep(POLL)).await;
            waited.ok_or_else(|| Problem::failed("stopped while waiting for another process to finish its turn"))?;
        }
    }

    /// `last` is the newest run.
    async fn find(&self, id: &str) -> Result<RunRow, Problem> {
        let wanted = id.trim().to_owned();
        let newest = RunFilter { limit: 1, ..RunFilter::default() };
        let found =
            self.read(move |db| if wanted == "last" { Ok(db.runs(&newest)?.pop()) } else { db.run(&wanted) }).await?;
        found.ok_or_else(|| self.not_here(format!("there is no run `{id}`")))
    }

    fn not_here(&self, message: String) -> Problem {
        Problem::invalid(format!("{message} in {}", self.0.place))
            .hint("`leat runs list` shows the runs here; for another project's, pass `--project DIR`")
    }
}

#[derive(Serialize)]
pub struct RunSummary {
    pub run_id: String,
    pub status: String,
    pub flow: String,
    pub started_at_ms: i64,
    pub ended_at_ms: Option<i64>,
    pub total_tokens: i64,
    /// The app that a server ran it as.
    pub app: Option<String>,
    pub user: Option<String>,
    pub rating: Option<String>,
}

/// What a served app's conversations are stored under. Two files may have one `name`, but not one stem.
pub fn conversations_of(app: &str) -> String {
    format!("/{app}")
}

/// A run with all that is known of it. Secrets are masked throughout.
#[derive(Serialize)]
pub struct RunDetails {
    #[serde(flatten)]
    pub result: RunResult,
    pub flow: String,
    pub file: String,
    pub inputs: Value,
    pub query: Value,
    #[serde(skip)]
    pub conversation: Option<String>,
    #[serde(skip)]
    pub of_plan: bool,
    pub started_at_ms: i64,
    pub ended_at_ms: Option<i64>,
}

impl Project {
    /// A run's record is written with its first commit, unless it has to take its turn in a conversation.
    pub(crate) async fn begin_journal(
        &self,
        flow: &Flow,
        request: &RunRequest,
        run_id: &str,
        start: &mut Start,
        stop: &CancellationToken,
    ) -> Result<Journal, Problem> {
        let (history, masker) = (self.history()?, self.masker());
        let mut record = StartRecord::new(self, flow, start);
        let (id, app, batch_row) = (run_id.to_owned(), flow.graph.name.to_string(), request.batch_row.clone());
        let (served_as, end_user) = (request.served_as.clone(), request.user.clone());
        let new_run = move |record: &StartRecord, conversation, masker: &crate::mask::Masker| NewRun {
            id: id.clone(),
            app: app.clone(),
            conversation,
            batch_row: batch_row.clone(),
            served_as: served_as.clone(),
            end_user: end_user.clone(),
            started_at: leat_store::now(),
            start: masker.seal(&Value::of(record)),
        };
        let Some(name) = request.conversation.clone() else {
            return Ok(Journal::for_new_run(history, new_run(&record, None, &masker), masker, record));
        };
        let (graph, user, turns) = (flow.graph.clone(), request.user.clone().unwrap_or_default(), flow.needs.turns);
        let owner = request.served_as.as_deref().map_or_else(|| graph.name.to_string(), conversations_of);
        let title = leat_core::print::excerpt(&masker.text(request.query.as_deref().unwrap_or_default()), 60);
        let inputs = masker.seal(&start.inputs.clone().into());
        let take_turn = move |db: &Db<'_>| {
            let conversation = db.take_up_conversation(&owner, &user, &name, &title, &inputs)?;
            if db.is_mid_turn(conversation)? {
                return Ok(None);
            }
            let mut record = record.clone();
            record.join(&graph, db.conversation(conversation, turns)?, &masker)?;
            let run = db.create_run(&new_run(&record, Some(conversation), &masker))?;
            Ok(db.run_by_key(run)?.map(|row| (row, record, db.holder())))
        };
        let (row, holder);
        (row, record, holder) = history.write_when_free(stop, take_turn).await?;
        (start.conversation, start.history, start.sys) =
            (record.conversation.clone(), record.history.clone(), record.sys.clone());
        Ok(Journal::for_stored_run(history, row, self.masker(), record).held_by(holder))
    }

    pub async fn list_runs(&self, filter: RunFilter) -> Result<Vec<RunSummary>, Problem> {
        let rows = self.history()?.read(move |db| db.runs(&filter)).await?;
        let summary =
            |RunRow { id, app, status, started_at, ended_at, tokens, served_as, end_user, rating, .. }| RunSummary {
                app: served_as,
                user: end_user,
                rating,
                run_id: id,
                status,
                flow: app,
                started_at_ms: started_at,
                ended_at_ms: ended_at,
                total_tokens: tokens,
            };
        Ok(rows.into_iter().map(summary).collect())
    }

    pub async fn show_run(&self, id: &str) -> Result<RunDetails, Problem> {
        let mut run = self.stored_run(id).await?.0;
        // The owner sees an agent's sources, public or not.
        let answer = run.result.steps.iter().flatten().rfind(|step| step.type_name == "answer" && !step.called);
        run.result.extras.sources =
            answer.and_then(|step| step.outputs.get("sources")?.to_record().ok()).or(run.result.extras.sources);
        Ok(run)
    }

    /// The version that a run began with, unless it cannot be read here.
    pub async fn flow_of_run(&self, id: &str) -> Option<Arc<Flow>> {
        let history = self.history().ok()?;
        let key = history.find(id).await.ok()?.key;
        let start: StartRecord =
            crate::masked(&history.read(move |db| db.start_of(key)).await.ok()?).to_record().ok()?;
        self.load_stored(start.source(), start.path()).ok()
    }

    /// With its steps, as whoever asked for the run may see it.
    pub async fn stored_result(&self, id: &str) -> Result<RunResult, Problem> {
        Ok(self.stored_run(id).await?.0.result)
    }

    /// Ends a run that no other process is driving and that has not ended, without driving it.
    pub async fn abandon(&self, id: &str, mut result: RunResult) -> Result<(), Problem> {
        let (id, mut steps) = (id.to_owned(), result.steps.take().unwrap_or_default());
        steps.iter_mut().filter(|step| step.is_open()).for_each(|step| step.status = crate::StepStatus::Cancelled);
        let (status, tokens) = (result.status.name(), result.usage.total_tokens as i64);
        let ending = leat_store::Ending { status, tokens, result: Value::of(&result), trace: steps };
        let end = move |db: &Db<'_>| match db.run(&id)? {
            Some(row)
                if matches!(&*row.status, "paused" | "interrupted")
                    || (status == "failed" && db.is_ours(row.key)?) =>
            {
                db.approvals(row.key)?.iter().try_for_each(|approval| db.withdraw(&approval.token))?;
                db.end_run(row.key, &ending)
            }
            _ => Ok(()),
        };
        self.history()?.write(end).await
    }

    /// Stops a run that is paused or interrupted, given its stored result.
    pub async fn stop_idle(&self, id: &str, result: RunResult) -> Result<(), Problem> {
        self.abandon(id, RunResult { status: Status::Stopped, pending: Vec::new(), ..result }).await
    }

    /// With its start, in which secrets are masked.
    pub(crate) async fn stored_run(&self, id: &str) -> Result<(RunDetails, StartRecord), Problem> {
        let history = self.history()?;
        let row = history.find(id).await?;
        let stored = move |db: &Db<'_>| {
            let row = db.run_by_key(row.key)?.unwrap_or(row);
            let start: StartRecord = crate::masked(&db.start_of(row.key)?).to_record()?;
            let result: Option<RunResult> = db.result_of(row.key)?.to_record()?;
            let so_far =
                if result.is_none() { (db.journal(row.key)?, db.approvals(row.key)?) } else { Default::default() };
            Ok((start, result, db.trace_of(row.key)?.to_record()?, so_far, row))
        };
        let (start, result, steps, (entries, approvals), row) = history.read(stored).await?;
        let status = if row.status == "running" { Status::Running } else { Status::Interrupted };
        let result = match result {
            None if start.of_plan => RunResult { run_id: Some(row.id), status, ..RunResult::default() },
            Some(result) => RunResult { steps, ..result },
            // A trace is stored when a run ends. Until then, the journal gives the same.
            None => {
                let flow = self.load_stored(start.source(), start.path())?;
                let mut replay = start.to_start(self, &flow);
                crate::prepare::stand_in_for_settings(&flow, &mut replay);
                let journal = Journal::for_stored_run(history, row.clone(), self.masker(), start.clone());
                let (journal, stop) =
                    (Some(journal.recalling(entries, approvals).read_only()), CancellationToken::new());
                let with =
                    Drive { answerer: &mut OnlyReplay, observer: &mut Silent, journal, stop: &stop, keep_trace: true };
                let driven = self.drive(&flow, replay, with).await;
                let pending = driven.pending.into_iter().filter(|pending| !pending.token.is_empty()).collect();
                let steps = driven.trace.map(|trace| trace.finish(status));
                RunResult { run_id: Some(row.id), status, steps, pending, usage: driven.usage, ..RunResult::default() }
            }
        };
        let (file, inputs, query) =
            (start.file.clone(), start.inputs.clone().into(), start.sys.get("query").cloned().into());
        Ok((
            RunDetails {
                result,
                flow: row.app,
                file,
                inputs,
                query,
                of_plan: start.of_plan,
                conversation: start.sys.get("conversation_id").and_then(Value::as_str).map(Into::into),
                started_at_ms: row.started_at,
                ended_at_ms: row.ended_at,
            },
            start,
        ))
    }

    /// Gives how many runs were removed.
    pub async fn prune_runs(&self, older_than: Duration, keep: usize) -> Result<usize, Problem> {
        let started_before = leat_store::now().saturating_sub(older_than.as_millis().try_into().unwrap_or(i64::MAX));
        let prune = move |db: &Db<'_>| Ok((db.prune(&Prune { started_before, keep })?, db.file_users()?));
        let (removed, (oldest, variables)) = self.history()?.write(prune).await?;
        // A run's inputs are stored shortly before it begins, and a batch's some time before.
        let unused_since = oldest.unwrap_or(i64::MAX).min(started_before) - 3_600_000;
        self.files.prune(unused_since, variables)?;
        Ok(removed)
    }
}
