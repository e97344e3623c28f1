//! Stored runs, as people and clients see them.

use std::sync::Arc;

use leat_core::Value;
use leat_store::{Db, RunFilter, RunRow};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{Journal, StartRecord};
use crate::drive::{Drive, OnlyReplay};
use crate::{Flow, Problem, Project, RunResult, Silent, Status};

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
}
