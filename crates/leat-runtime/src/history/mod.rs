//! Runs in the store.

mod begin;
mod claim;
mod journal;
mod record;
mod resume;
mod retire;
mod show;

use std::sync::Arc;
use std::time::Duration;

use leat_store::{Db, RunFilter, RunRow, Store};
use tokio_util::sync::CancellationToken;

pub use self::begin::conversations_of;
pub(crate) use self::journal::{Journal, RESEND, Ticket, lost};
pub(crate) use self::record::StartRecord;
pub use self::resume::{Claimed, Resumption};
pub use self::show::{RunDetails, RunSummary};
use crate::Problem;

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

    async fn write_brief<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db<'_>) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.0.write_brief(job).await.map_err(|error| self.problem(error))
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
