//! Runs that workers carry out. All that is known of a run is in the database, and Temporal only says who acts when.

mod perform;
mod replicas;
mod servers;

use futures_util::future::BoxFuture;
use leat_project::Problem;
use leat_store::Changes;
pub use leat_store::Signal;

pub(crate) use self::perform::Performer;
pub use self::replicas::Progress;
pub(crate) use self::replicas::Replicas;
pub use self::servers::Cluster;
use crate::services::Stores;

pub trait Scheduler: Send + Sync {
    /// Sees to it that some worker advances the run. It may be told the same thing twice.
    fn signal<'a>(&'a self, run_id: &'a str, signal: Signal) -> BoxFuture<'a, Result<(), Problem>>;
}

fn listen(stores: &Stores) -> Result<Changes, Problem> {
    Ok(Changes::listen(stores.require_shared()?).map_err(|error| error.at("`database_url`"))?)
}

pub fn log_retry(Problem { error, .. }: &Problem) {
    tracing::warn!(hint = error.hint, "{}; it will be tried again", error.message);
}
