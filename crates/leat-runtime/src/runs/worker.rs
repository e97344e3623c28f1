//! A worker's part: advancing a run. It may be asked twice, late or at the same time as another worker.

use std::sync::Arc;
use std::time::Duration;

use leat_core::Status;
use leat_project::Problem;
use leat_store::{Awaited, Db, Handover, RunRow, Scope};
use tokio_util::sync::CancellationToken;

use super::Runs;
use crate::cluster::{Performer, Replicas};
use crate::records::RunResult;
use crate::services::History;

pub struct Worker {
    runs: Arc<Runs>,
    history: History,
    replicas: Arc<Replicas>,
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

enum RunState {
    HandedOver(Handover),
    /// With the first deadline of its approvals.
    Paused(Box<RunRow>, i64),
    NotOurs,
}

impl Worker {
    pub fn new(runs: Arc<Runs>) -> Result<Worker, Problem> {
        let current = runs.clone();
        Ok(Worker { history: runs.history()?, replicas: Replicas::new(move || current.runtime()), runs })
    }

    /// Returns once the call has its outcome or is no longer wanted. An error means that it should be tried again.
    pub async fn perform(&self, call: i64) -> Result<(), Problem> {
        Performer { history: self.history.clone(), replicas: self.replicas.clone() }.perform(call).await
    }

    /// An error means that it should be tried again.
    pub async fn advance(&self, run_id: &str, stop: bool) -> Result<Progress, Problem> {
        loop {
            let id = run_id.to_owned();
            match self.history.read(move |db| run_state(db, &id)).await? {
                RunState::HandedOver(handover) => match self.replicas.advance(handover, stop).await {
                    Ok(Some(awaited)) => return Ok(awaited.into()),
                    Ok(None) => {}
                    Err(problem) if problem.is_invalid() => self.give_up(run_id, handover, problem).await?,
                    Err(problem) => return Err(problem),
                },
                RunState::Paused(..) if stop => drop(self.runs.stop_idle(run_id).await?),
                RunState::Paused(_, due_at) if due_at > leat_store::now() => {
                    return Ok(Awaited { calls: Vec::new(), wait_ms: Some(due_at - leat_store::now()) }.into());
                }
                RunState::Paused(row, _) => match self.take_up(&row).await {
                    Err(problem) if problem.is_invalid() => {
                        tracing::error!(run = run_id, hint = problem.error.hint, "{}", problem.error.message);
                        return Ok(Progress::default());
                    }
                    taken => taken?,
                },
                RunState::NotOurs => return Ok(Progress::default()),
            }
        }
    }

    /// Resumes a paused run, so that its overdue approvals time out.
    async fn take_up(&self, row: &RunRow) -> Result<(), Problem> {
        let resumption = self.runs.resumption(&row.id, None).await?.only_if_unchanged();
        resumption.claim(&CancellationToken::new()).await?.into_journal()?.hand_over(true, None).await
    }

    /// Fails a run that this worker cannot read, such as for want of a secret. It can be resumed when that is mended.
    async fn give_up(&self, run_id: &str, handover: Handover, problem: Problem) -> Result<(), Problem> {
        tracing::error!(run = run_id, hint = problem.error.hint, "{}", problem.error.message);
        let take = move |db: &Db<'_>| match db.handover(handover.run)?.filter(|now| now.key == handover.key) {
            Some(now) => db.take_turn(&now).and_then(|()| db.take_back(now.run)).and_then(|()| db.claim_run(now.run)),
            None => Ok(()),
        };
        self.history.write_in(Scope::run(handover.run), take).await?;
        let result = RunResult { status: Status::Failed, run_id: Some(run_id.into()), ..problem.into() };
        self.runs.abandon(run_id, result).await
    }
}

fn run_state(db: &Db<'_>, run_id: &str) -> leat_store::Result<RunState> {
    let Some(row) = db.run(run_id)? else { return Ok(RunState::NotOurs) };
    if row.status == Status::Paused {
        let deadline = db.approvals(row.key)?.iter().filter_map(|approval| approval.due_at).min();
        return Ok(deadline.map_or(RunState::NotOurs, |due_at| RunState::Paused(Box::new(row), due_at)));
    }
    Ok(db.handover(row.key)?.map_or(RunState::NotOurs, RunState::HandedOver))
}
