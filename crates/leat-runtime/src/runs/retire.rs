//! Stopping runs, and ending those that cannot go on.

use std::sync::Arc;
use std::time::Duration;

use leat_core::Status;
use leat_core::lock;
use leat_project::Problem;
use leat_store::{Db, RunKey, RunRow, Scope};

use super::{Rejection, Runs, log_problem};
use crate::records::{RunResult, StepStatus};

/// Longer than it takes to notice a dead worker.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

impl Runs {
    /// Returns once it has stopped, if this process or the workers have it, or nobody does. Gives the status that it
    /// was then found in: a run that has ended, or that another process drives, is left as it is.
    pub async fn stop(self: &Arc<Self>, id: &str) -> Result<Status, Rejection> {
        if let Some(run) = self.join(id).await? {
            run.stop.cancel();
            let result = tokio::time::timeout(STOP_TIMEOUT, run.result()).await.map_err(|_| Rejection::StopPending)?;
            // It may have been stopped before it was stored.
            if self.find(id).await.is_err() {
                return Ok(result.status);
            }
        }
        Ok(self.stop_idle(id).await?)
    }

    /// Stops a run that this process is not driving.
    pub async fn stop_idle(&self, id: &str) -> Result<Status, Problem> {
        let row = self.find(id).await?;
        if row.status.is_idle() {
            // A run whose file can no longer be read can still be stopped.
            let so_far = self.result(&row.id).await.unwrap_or_default();
            let result =
                RunResult { status: Status::Stopped, run_id: Some(row.id.clone()), pending: Vec::new(), ..so_far };
            self.abandon(&row.id, result).await?;
        } else if row.status == Status::Stopped {
            // Its approvals would otherwise still be listed, and an answer would start it again.
            let withdraw = move |db: &Db<'_>| match db.run_by_key(row.key)? {
                Some(now) if now.status == Status::Stopped => withdraw_approvals(db, now.key),
                _ => Ok(()),
            };
            self.history()?.write_in(Scope::run(row.key), withdraw).await?;
        }
        Ok(row.status)
    }

    /// Marks a run that cannot go on, through no fault of a step, as failed, so that it does not stay `running`.
    pub(super) async fn give_up(&self, id: &str, result: &RunResult) {
        let result = RunResult { status: Status::Failed, run_id: Some(id.into()), ..result.clone() };
        let Err(problem) = self.abandon(id, result.clone()).await else { return };
        log_problem(&problem);
        if problem.is_temporary() {
            lock(&self.stranded).insert(id.into(), result);
        }
    }

    /// Ends the runs that were given up while the store could not be written. Until then they hold their conversations.
    pub async fn end_stranded(&self) {
        loop {
            let Some((id, result)) = lock(&self.stranded).pop_first() else { return };
            if self.abandon(&id, result.clone()).await.is_err_and(|problem| problem.is_temporary()) {
                lock(&self.stranded).insert(id, result);
                return;
            }
        }
    }

    /// Ends a run that no other process is driving and that has not ended, without driving it.
    pub(super) async fn abandon(&self, id: &str, mut result: RunResult) -> Result<(), Problem> {
        let Some(RunRow { key, .. }) = self.row(id).await? else { return Ok(()) };
        let mut steps = result.steps.take().unwrap_or_default();
        steps.iter_mut().filter(|step| step.is_open()).for_each(|step| step.status = StepStatus::Cancelled);
        let status = result.status;
        let ending = leat_store::Ending {
            status,
            tokens: result.usage.total_tokens as i64,
            result: result.to_stored(&steps),
            trace: steps,
        };
        let end = move |db: &Db<'_>| match db.run_by_key(key)? {
            Some(row) if row.status.is_idle() || (status == Status::Failed && db.is_ours(row.key)?) => {
                withdraw_approvals(db, row.key)?;
                db.end_run(row.key, &ending)
            }
            _ => Ok(()),
        };
        self.history()?.write_in(Scope::run(key), end).await
    }
}

fn withdraw_approvals(db: &Db<'_>, run: RunKey) -> leat_store::Result<()> {
    db.approvals(run)?.iter().try_for_each(|approval| db.withdraw(&approval.token))
}
