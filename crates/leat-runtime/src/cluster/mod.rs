//! Runs that workers carry out. All that is known of a run is in the database, and Temporal only says who acts when.

mod perform;
mod replicas;
mod servers;
mod settings;
mod worker;

use futures_util::future::BoxFuture;
use leat_store::Database;

pub use self::servers::Cluster;
pub use self::settings::TemporalSettings;
pub use self::worker::{Progress, Worker};
use crate::{Problem, Project};

/// Why a run should be looked at.
#[derive(Clone, Copy)]
pub enum Signal {
    Wake,
    Answer,
    Stop,
}

impl Signal {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Signal::Wake => "wake",
            Signal::Answer => "answer",
            Signal::Stop => "stop",
        }
    }

    fn named(name: Option<&str>) -> Signal {
        [Signal::Answer, Signal::Stop].into_iter().find(|it| Some(it.name()) == name).unwrap_or(Signal::Wake)
    }
}

pub trait Scheduler: Send + Sync {
    /// Sees to it that some worker advances the run. It may be told the same thing twice.
    fn signal<'a>(&'a self, run_id: &'a str, signal: Signal) -> BoxFuture<'a, Result<(), Problem>>;
}

impl Project {
    fn shared_database(&self) -> Result<&Database, Problem> {
        self.database.as_ref().ok_or_else(|| {
            Problem::invalid("servers and workers need a database that they share")
                .hint("set LEAT_DATABASE_URL to a PostgreSQL database, or take [temporal] out of leat.toml")
        })
    }
}

fn log_retry(Problem { error, .. }: &Problem) {
    tracing::warn!(hint = error.hint, "{}; it will be tried again", error.message);
}
