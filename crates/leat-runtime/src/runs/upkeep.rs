//! Runs that go on with nobody asking: after a crash, and when the time for an approval has run out.
//!
//! A run may have to wait for its turn in a conversation, so each is resumed in a task of its own.

use std::sync::Arc;

use leat_core::Status;
use leat_core::lock;
use leat_project::Problem;
use leat_store::RunFilter;

use super::{Rejection, Runs, log_problem};
use crate::journal::{MAX_CRASHES, crashed_too_often};

/// Temporal's timers come first. A server steps in this much later, for runs that paused without it.
const CLUSTER_DELAY_MS: i64 = 30_000;

#[derive(Clone, Copy)]
enum Reason {
    Interrupted,
    Overdue,
}

impl Runs {
    /// Only those that a server began. A run of the command line is its user's to resume.
    pub async fn resume_interrupted(self: &Arc<Self>) -> Result<(), Problem> {
        let filter = RunFilter { status: Some(Status::Interrupted), limit: usize::MAX, ..RunFilter::default() };
        let interrupted = self.history()?.read(move |db| db.runs(&filter)).await?;
        for row in interrupted.into_iter().rev().filter(|row| row.served_as.is_some()) {
            if row.crashes + 1 < MAX_CRASHES {
                self.take_up(row.id, Reason::Interrupted).await?;
            } else if !lock(&self.in_upkeep).contains(&row.id) {
                let problem = crashed_too_often("the run");
                log_problem(&problem);
                self.give_up(&row.id, &problem.into()).await;
            }
        }
        Ok(())
    }

    /// For a server that exits with runs under way. They resume at the next start, and have seen no crash.
    pub async fn leave_unfinished(&self) -> Result<(), Problem> {
        self.history()?.write(|db| db.excuse_own_runs()).await
    }

    pub async fn time_out_approvals(self: &Arc<Self>) -> Result<(), Problem> {
        let due_by = leat_store::now() - if self.cluster().is_some() { CLUSTER_DELAY_MS } else { 0 };
        for id in self.history()?.read(move |db| db.runs_with_approvals_due_by(due_by)).await? {
            self.take_up(id, Reason::Overdue).await?;
        }
        Ok(())
    }

    async fn take_up(self: &Arc<Self>, id: String, reason: Reason) -> Result<(), Problem> {
        if lock(&self.in_upkeep).contains(&id) || lock(&self.unloadable).contains(&id) {
            return Ok(());
        }
        match (self.resumption(&id, None).await, reason) {
            (Ok(resumption), _) => {
                lock(&self.in_upkeep).insert(id.clone());
                let runs = self.clone();
                tokio::spawn(async move {
                    // If another process has taken it, or there is no room now, a later round sees to it.
                    if let Err(Rejection::Conflict(problem)) = runs.resume(resumption.only_if_unchanged()).await {
                        tracing::debug!("{}", problem.error.message);
                    }
                    lock(&runs.in_upkeep).remove(&id);
                });
            }
            (Err(problem), _) if problem.is_temporary() => return Err(problem),
            (Err(problem), Reason::Interrupted) => self.give_up(&id, &problem.into()).await,
            // It stays paused, so that it can be resumed when its fault is mended.
            (Err(problem), Reason::Overdue) => {
                log_problem(&problem);
                lock(&self.unloadable).insert(id);
            }
        }
        Ok(())
    }
}
