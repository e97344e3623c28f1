//! A worker's part: advancing a run. It may be asked twice, late or at the same time as another worker.

use std::sync::Arc;
use std::time::Duration;

use leat_store::{Awaited, Db, Handover, RunRow};
use tokio_util::sync::CancellationToken;

use super::replicas::Replicas;
use crate::{History, Problem, Project, RunResult, Status};

pub struct Worker {
    pub(super) history: History,
    pub(super) replicas: Arc<Replicas>,
}

/// What a run waits for now. With neither calls nor a wait, it needs nothing until it is signalled.
#[derive(Default)]
pub struct Progress {
    /// For [`Worker::perform`], oldest first. They stay listed until their outcomes are taken.
    pub calls: Vec<i64>,
    /// After this, it should be advanced in any case.
    pub wait: Option<Duration>,
}

impl From<Awaited> for Progress {
    fn from(Awaited { calls, wait_ms }: Awaited) -> Progress {
        Progress { calls, wait: wait_ms.map(|ms| Duration::from_millis(ms.max(0) as u64)) }
    }
}

enum Standing {
    HandedOver(Handover),
    /// With the first deadline of its approvals.
    Paused(RunRow, i64),
    NotOurs,
}

impl Worker {
    /// `project` gives the project as its files are now.
    pub fn new(project: impl Fn() -> Arc<Project> + Send + Sync + 'static) -> Result<Worker, Problem> {
        Ok(Worker { history: project().stored()?, replicas: Replicas::new(project) })
    }

    /// An error means that it should be tried again.
    pub async fn advance(&self, run_id: &str, stop: bool) -> Result<Progress, Problem> {
        loop {
            let id = run_id.to_owned();
            match self.history.read(move |db| standing(db, &id)).await? {
                Standing::HandedOver(handover) => match self.replicas.advance(handover, stop).await {
                    Ok(Some(awaited)) => return Ok(awaited.into()),
                    Ok(None) => {}
                    Err(problem) if problem.invalid => self.give_up(run_id, handover, problem).await?,
                    Err(problem) => return Err(problem),
                },
                Standing::Paused(..) if stop => {
                    let project = self.replicas.project();
                    project.stop_idle(run_id, project.stored_result(run_id).await?).await?;
                }
                Standing::Paused(_, due_at) if due_at > leat_store::now() => {
                    return Ok(Awaited { calls: Vec::new(), wait_ms: Some(due_at - leat_store::now()) }.into());
                }
                Standing::Paused(row, _) => match self.take_up(&row).await {
                    Err(problem) if problem.invalid => {
                        tracing::error!(run = run_id, hint = problem.error.hint, "{}", problem.error.message);
                        return Ok(Progress::default());
                    }
                    taken => taken?,
                },
                Standing::NotOurs => return Ok(Progress::default()),
            }
        }
    }

    /// Resumes a paused run, so that its overdue approvals time out.
    async fn take_up(&self, row: &RunRow) -> Result<(), Problem> {
        let resumption = self.replicas.project().resumption(&row.id, None).await?.only_if_unchanged();
        resumption.claim(&CancellationToken::new()).await?.hand_over(None).await.map(drop)
    }

    /// Fails a run that this worker cannot read, such as for want of a secret. It can be resumed when that is mended.
    async fn give_up(&self, run_id: &str, handover: Handover, problem: Problem) -> Result<(), Problem> {
        tracing::error!(run = run_id, hint = problem.error.hint, "{}", problem.error.message);
        let take = move |db: &Db<'_>| match db.handover(handover.run)?.filter(|now| now.key == handover.key) {
            Some(now) => db.take_turn(&now).and_then(|()| db.take_back(now.run)).and_then(|()| db.claim_run(now.run)),
            None => Ok(()),
        };
        self.history.write(take).await?;
        let result = RunResult { status: Status::Failed, run_id: Some(run_id.into()), ..problem.into() };
        self.replicas.project().abandon(run_id, result).await
    }
}

fn standing(db: &Db<'_>, run_id: &str) -> leat_store::Result<Standing> {
    let Some(row) = db.run(run_id)? else { return Ok(Standing::NotOurs) };
    if row.status == "paused" {
        let deadline = db.approvals(row.key)?.iter().filter_map(|approval| approval.due_at).min();
        return Ok(deadline.map_or(Standing::NotOurs, |due_at| Standing::Paused(row, due_at)));
    }
    Ok(db.handover(row.key)?.map_or(Standing::NotOurs, Standing::HandedOver))
}
