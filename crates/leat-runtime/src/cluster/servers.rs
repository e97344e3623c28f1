//! A server's part: handing a run to the workers, and following it from the database.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use leat_store::{Changes, Db, RunKey};
use tokio_util::sync::CancellationToken;

use super::{Scheduler, Signal, log_retry};
use crate::drive::{Drive, OnlyReplay};
use crate::history::Claimed;
use crate::{Flow, History, Observer, Problem, Project, RunRequest, RunResult, Status, prepare};

/// How long a follower goes without news before it looks for itself.
const POLL: Duration = Duration::from_secs(2);

/// A signal that is this late was lost with its server, or could not be sent.
const LATE_MS: i64 = 3000;

/// A run that is quiet for this long is signalled again, in case its workflow was terminated or lost.
const QUIET_MS: i64 = 600_000;

/// How long a run's streamed text outlasts it.
const TEXT_KEPT_MS: i64 = 60_000;

pub struct Cluster {
    history: History,
    changes: Changes,
    scheduler: Box<dyn Scheduler>,
}

impl Cluster {
    pub fn new(project: &Project, scheduler: impl Scheduler + 'static) -> Result<Arc<Cluster>, Problem> {
        let changes = Changes::listen(project.shared_database()?).map_err(|error| error.at("`database_url`"))?;
        Ok(Arc::new(Cluster { history: project.stored()?, changes, scheduler: Box::new(scheduler) }))
    }

    /// As [`Project::run`].
    pub async fn run(
        self: &Arc<Self>,
        project: &Arc<Project>,
        flow: &Flow,
        request: RunRequest,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let run_id = request.id();
        let mut start = project.start(flow, &request, &run_id)?;
        let journal = Box::pin(project.begin_journal(flow, &request, &run_id, &mut start, stop)).await?;
        journal.hand_over(observer.wants_text(), Some(Signal::Wake)).await?;
        self.signal_soon(&run_id, Signal::Wake);
        let mut result = self.follow(project, &run_id, observer, stop).await?;
        result.warnings.extend(prepare::unknown_inputs(&flow.graph, &request.inputs));
        Ok(result)
    }

    /// As [`Claimed::run`].
    pub async fn resume(
        self: &Arc<Self>,
        claimed: Claimed,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let signal = if claimed.is_answered() { Signal::Answer } else { Signal::Wake };
        let (project, run_id) = claimed.hand_over(Some(signal)).await?;
        self.signal_soon(&run_id, signal);
        self.follow(&project, &run_id, observer, stop).await
    }

    /// Tells the observer all that the run does, from its start until it pauses or ends.
    pub async fn follow(
        self: &Arc<Self>,
        project: &Arc<Project>,
        run_id: &str,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let resumption = Box::pin(project.resumption(run_id, None)).await?;
        let (run, never) = (resumption.row().key, CancellationToken::new());
        let (project, flow, start, journal) = resumption.unclaimed()?;
        let answerer = &mut OnlyReplay;
        let with = Drive { answerer, observer, journal: Some(journal), stop: &never, keep_trace: false };
        let mut replica = project.replica(&flow, start, with);
        let (mut changes, mut texts_read, mut is_stopping) = (self.changes.of(run), 0, false);
        loop {
            let position = replica.position();
            let news = move |db: &Db<'_>| {
                Ok((db.journal_from(run, position)?, db.texts(run, texts_read)?, result_so_far(db, run)?))
            };
            match self.history.read(news).await {
                Ok((entries, (texts, read), result)) => {
                    texts_read = read;
                    replica.catch_up(entries, texts).await;
                    if let Some(result) = result {
                        return Ok(result);
                    }
                }
                Err(problem) => log_retry(&problem),
            }
            tokio::select! {
                _ = tokio::time::timeout(POLL, changes.changed()) => {}
                () = stop.cancelled(), if !is_stopping => {
                    self.history.write(move |db| db.ask_to_stop(run, Signal::Stop.name())).await?;
                    self.signal_soon(run_id, Signal::Stop);
                    is_stopping = true;
                }
            }
        }
    }

    /// The run is safe in the database, so nobody has to wait for Temporal.
    fn signal_soon(self: &Arc<Self>, run_id: &str, signal: Signal) {
        let (cluster, run_id) = (self.clone(), run_id.to_owned());
        tokio::spawn(async move { cluster.signal(run_id, signal).await.unwrap_or_else(|it| log_retry(&it)) });
    }

    async fn signal(&self, run_id: String, signal: Signal) -> Result<(), Problem> {
        self.scheduler.signal(&run_id, signal).await?;
        self.history.write(move |db| db.signal_sent(&run_id, signal.name())).await
    }

    pub async fn send_owed_signals(&self) -> Result<(), Problem> {
        let owed = self.history.read(|db| db.owed_signals(LATE_MS, QUIET_MS)).await?;
        let send = |(run_id, name): (String, Option<String>)| self.signal(run_id, Signal::named(name.as_deref()));
        let mut sent = futures_util::stream::iter(owed).map(send).buffer_unordered(16);
        while sent.next().await.transpose()?.is_some() {}
        Ok(())
    }

    pub async fn forget_old_texts(&self) -> Result<(), Problem> {
        self.history.write(|db| db.forget_texts(leat_store::now() - TEXT_KEPT_MS)).await
    }
}

/// `None` while it is running.
fn result_so_far(db: &Db<'_>, run: RunKey) -> leat_store::Result<Option<RunResult>> {
    if db.run_by_key(run)?.is_some_and(|row| row.status == "running") {
        return Ok(None);
    }
    let stored: Option<RunResult> = db.result_of(run)?.to_record()?;
    Ok(Some(stored.unwrap_or(RunResult { status: Status::Interrupted, ..RunResult::default() })))
}
