//! A worker's part: advancing a run. It may be asked twice, late or at the same time as another worker.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use leat_core::Status;
use leat_project::Problem;
use leat_store::{Db, Handover, RunRow, Scope};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Runs;
use crate::cluster::{Performer, Progress, Replicas, log_retry};
use crate::records::RunResult;
use crate::services::History;

/// For how long one advance makes quick calls itself. Each saves several round trips to Temporal.
const STREAK: Duration = Duration::from_secs(1);

/// A run with more calls than this at once has them spread over the workers.
const MOST_OWN_CALLS: usize = 32;

/// How many advances may wait for their own calls. The others return at once, so that slow calls hold up no other run.
const MOST_STREAKS: usize = 100;

#[derive(Clone)]
pub struct Worker {
    runs: Arc<Runs>,
    history: History,
    replicas: Arc<Replicas>,
    performer: Arc<Performer>,
    /// The calls that an advance has begun, which may outlast it.
    own_calls: TaskTracker,
    streaks: Arc<Semaphore>,
    shutdown: CancellationToken,
}

enum RunState {
    HandedOver(Handover),
    /// With the first deadline of its approvals.
    Paused(Box<RunRow>, i64),
    NotOurs,
}

impl Worker {
    /// After `shutdown`, an advance begins no more calls.
    pub fn new(runs: Arc<Runs>, max_calls: usize, shutdown: CancellationToken) -> Result<Worker, Problem> {
        let current = runs.clone();
        let replicas = Replicas::new(move || current.runtime());
        let performer = Arc::new(Performer::new(&runs.runtime().services.stores, replicas.clone(), max_calls)?);
        let streaks = Arc::new(Semaphore::new(MOST_STREAKS));
        Ok(Worker {
            history: runs.history()?,
            runs,
            replicas,
            performer,
            own_calls: TaskTracker::new(),
            streaks,
            shutdown,
        })
    }

    /// Returns once the call has its outcome or is no longer wanted. An error means that it should be tried again.
    pub async fn perform(&self, call: i64) -> Result<(), Problem> {
        self.performer.perform(call).await
    }

    /// Waits for the calls that are still in flight.
    pub async fn drain(&self) {
        self.own_calls.close();
        self.own_calls.wait().await;
    }

    /// Takes the run as far as it can in a short while. An error means that it should be tried again.
    ///
    /// A call that is unfinished by then goes on under its lease, and whoever is told to perform it waits for it.
    pub async fn advance(&self, run_id: &str, stop: bool) -> Result<Progress, Problem> {
        let Ok(_streak) = self.streaks.try_acquire() else { return self.advance_once(run_id, stop).await };
        let deadline = Instant::now() + STREAK;
        let mut begun = HashSet::new();
        let mut in_flight = FuturesUnordered::new();
        loop {
            let progress = self.advance_once(run_id, stop).await?;
            let is_quick = !progress.has_long_call && progress.calls.len() <= MOST_OWN_CALLS;
            if !is_quick || Instant::now() >= deadline || self.shutdown.is_cancelled() {
                return Ok(progress);
            }
            for &call in progress.calls.iter().filter(|call| begun.insert(**call)) {
                let Some(slot) = self.performer.free_slot() else { return Ok(progress) };
                let performer = self.performer.clone();
                // A call that fails here stays listed, and so is tried again.
                let make = async move { performer.try_perform(call, slot).await.inspect_err(log_retry) };
                in_flight.push(self.own_calls.spawn(make));
            }
            let due = progress.wait.map(|wait| Instant::now() + wait).filter(|due| *due < deadline);
            match due {
                None if in_flight.is_empty() => return Ok(progress),
                Some(due) if in_flight.is_empty() => sleep_until(due).await,
                _ => drop(
                    timeout_at(due.unwrap_or(deadline), (&mut in_flight).ready_chunks(MOST_OWN_CALLS).next()).await,
                ),
            }
        }
    }

    async fn advance_once(&self, run_id: &str, stop: bool) -> Result<Progress, Problem> {
        loop {
            let id = run_id.to_owned();
            match self.history.read(move |db| run_state(db, &id)).await? {
                RunState::HandedOver(handover) => match self.replicas.advance(handover, stop).await {
                    Ok(Some(progress)) => return Ok(progress),
                    Ok(None) => {}
                    Err(problem) if problem.is_invalid() => self.give_up(run_id, handover, problem).await?,
                    Err(problem) => return Err(problem),
                },
                RunState::Paused(..) if stop => drop(self.runs.stop_idle(run_id).await?),
                RunState::Paused(_, due_at) if due_at > leat_store::now() => {
                    let wait = Duration::from_millis((due_at - leat_store::now()).max(0) as u64);
                    return Ok(Progress { wait: Some(wait), ..Progress::default() });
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
