//! A server's part: handing a run to the workers, and following it from the database.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use leat_core::Status;
use leat_project::Problem;
use leat_store::{Changes, Db, RunKey, Scope};
use tokio_util::sync::CancellationToken;

use super::{Scheduler, Signal, listen, log_retry};
use crate::drive::{Drive, OnlyReplay, Replica, Restored};
use crate::journal::Journal;
use crate::records::RunResult;
use crate::runtime::Runtime;
use crate::services::{History, Stores};
use crate::watch::Observer;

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
    pub fn new(stores: &Stores, scheduler: impl Scheduler + 'static) -> Result<Arc<Cluster>, Problem> {
        let changes = listen(stores)?;
        Ok(Arc::new(Cluster { history: stores.persistent()?, changes, scheduler: Box::new(scheduler) }))
    }

    /// Leaves a run that this process holds to the workers.
    pub(crate) async fn hand_over(
        self: &Arc<Self>,
        journal: Journal,
        streams: bool,
        signal: Signal,
    ) -> Result<(), Problem> {
        let run_id = journal.run_id().to_owned();
        journal.hand_over(streams, Some(signal)).await?;
        self.signal_soon(&run_id, signal);
        Ok(())
    }

    /// Tells the observer all that the run does, from its start until it pauses or ends.
    pub(crate) async fn follow(
        self: &Arc<Self>,
        runtime: &Runtime,
        run_id: &str,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> Result<RunResult, Problem> {
        let id = run_id.to_owned();
        let row = self.history.read(move |db| db.run(&id)).await?;
        let row = row.ok_or_else(|| Problem::invalid("the run has been pruned"))?;
        let restored = Box::pin(Restored::load(runtime, row, None)).await?;
        let run = restored.row.key;
        let never = CancellationToken::new();
        let journal = Some(restored.journal()?);
        let with = Drive { answerer: &mut OnlyReplay, observer, journal, stop: &never, keep_trace: false };
        let mut replica = Replica::new(&restored.runtime, &restored.flow, restored.start(), with);
        let mut changes = self.changes.of(run);
        let mut texts_read = 0;
        let mut is_stopping = false;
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
                        if !result.pending.is_empty() {
                            replica.pause();
                        }
                        return Ok(result);
                    }
                }
                Err(problem) => log_retry(&problem),
            }
            tokio::select! {
                _ = tokio::time::timeout(POLL, changes.changed()) => {}
                () = stop.cancelled(), if !is_stopping => {
                    self.history.write_in(Scope::run(run), move |db| db.ask_to_stop(run, Signal::Stop)).await?;
                    self.signal_soon(run_id, Signal::Stop);
                    is_stopping = true;
                }
            }
        }
    }

    /// The run is safe in the database, so nobody has to wait for Temporal.
    fn signal_soon(self: &Arc<Self>, run_id: &str, signal: Signal) {
        let cluster = self.clone();
        let run_id = run_id.to_owned();
        tokio::spawn(async move { cluster.signal(run_id, signal).await.unwrap_or_else(|it| log_retry(&it)) });
    }

    async fn signal(&self, run_id: String, signal: Signal) -> Result<(), Problem> {
        self.scheduler.signal(&run_id, signal).await?;
        let id = run_id.clone();
        let Some(run) = self.history.read(move |db| db.run(&id)).await? else { return Ok(()) };
        self.history.write_in(Scope::run(run.key), move |db| db.signal_sent(&run_id, signal)).await
    }

    pub async fn send_owed_signals(&self) -> Result<(), Problem> {
        let owed = self.history.read(|db| db.owed_signals(LATE_MS, QUIET_MS)).await?;
        let send = |(run_id, signal)| self.signal(run_id, signal);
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
    if db.run_by_key(run)?.is_some_and(|row| row.status == Status::Running) {
        return Ok(None);
    }
    let stored: Option<RunResult> = db.result_of(run)?.to_record()?;
    Ok(Some(stored.unwrap_or(RunResult { status: Status::Interrupted, ..RunResult::default() })))
}
