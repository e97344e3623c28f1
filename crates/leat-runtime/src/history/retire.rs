//! Ending runs that nobody drives, and removing old ones.

use std::time::Duration;

use leat_core::Value;
use leat_store::{Db, Prune};

use crate::{Problem, Project, RunResult, Status};

impl Project {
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
