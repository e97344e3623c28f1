//! Runs, journals and conversations in a database. All SQL is here.
//!
//! Callers hand it closures, which `jobs.rs` commits in groups. The queries go through [`sql::Sql`] and keep to what
//! SQLite and PostgreSQL have in common.

mod activity;
mod agents;
mod batches;
mod calls;
mod chats;
mod conversations;
mod copy;
mod error;
mod files;
mod handovers;
mod index;
mod jobs;
mod journal;
mod keys;
mod knowledge;
mod postgres;
mod runs;
mod schedules;
mod shared_files;
mod sql;
mod sqlite;
mod uploads;
mod values;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::sync::oneshot;

pub use crate::activity::Period;
pub use crate::agents::Revision;
pub use crate::batches::BegunBatch;
pub use crate::calls::{Awaited, Call, Lease, Leasing, NewCall, Text};
pub use crate::chats::{Chat, ChatOrder, StoredTurn};
pub use crate::conversations::{Conversation, ConversationId};
pub use crate::copy::{Copied, copy_to_postgres};
pub use crate::error::{Error, Result};
pub use crate::files::Files;
pub use crate::handovers::Handover;
pub use crate::index::Index;
use crate::jobs::{Job, Jobs};
pub use crate::journal::{Approval, Entry};
pub use crate::keys::Key;
pub use crate::knowledge::{Base, DocumentKey, NewPassage, Passage};
use crate::postgres::Postgres;
pub use crate::postgres::{Changes, Database};
pub use crate::runs::{Ending, NewRun, Prune, RunFilter, RunKey, RunRow};
use crate::sql::Sql;
use crate::sqlite::Sqlite;
pub use crate::values::Record;

pub struct Store {
    /// Names the database in messages.
    pub place: String,
    jobs: Jobs,
}

/// The database, within a transaction.
pub struct Db<'a> {
    sql: &'a dyn Sql,
}

impl Store {
    /// Opens the database in a data folder, making or migrating it if need be.
    pub fn open(home: &Path, fsync: bool) -> Result<Store> {
        let sqlite = Sqlite::open(home, fsync)?;
        let jobs = if fsync { Jobs::slow(sqlite) } else { Jobs::quick(sqlite) };
        Ok(Store { place: Store::file_in(home).display().to_string(), jobs })
    }

    pub fn file_in(home: &Path) -> PathBuf {
        home.join("leat.db")
    }

    /// A PostgreSQL database. The first job connects to it, and makes or migrates its tables.
    pub fn shared(database: &Database) -> Result<Store> {
        Postgres::new(database).map(|postgres| Store { place: postgres.place(), jobs: Jobs::slow(postgres) })
    }

    /// A store that lasts as long as the process.
    pub fn in_memory() -> Result<Store> {
        Ok(Store { place: "the history in memory".into(), jobs: Jobs::quick(Sqlite::in_memory()?) })
    }

    /// Runs `job` on one consistent view.
    pub async fn read<T: Send + 'static>(&self, job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static) -> Result<T> {
        self.submit(false, job).await
    }

    /// Runs `job` all or nothing, with no other writer in between, and returns once it is committed.
    pub async fn write<T: Send + 'static>(&self, job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static) -> Result<T> {
        self.submit(true, job).await
    }

    /// As [`Store::write`], for a job that takes less time than waking another thread does.
    pub async fn write_brief<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        self.jobs.send_brief(Job::new(true, job, move |result| drop(reply.send(result)))).await;
        replied.await.unwrap_or_else(|_| Err(thread_ended()))
    }

    async fn submit<T: Send + 'static>(
        &self,
        writes: bool,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        self.jobs.send(Job::new(writes, job, move |result| drop(reply.send(result))));
        replied.await.unwrap_or_else(|_| Err(thread_ended()))
    }

    /// For callers that cannot await.
    fn wait_for<T: Send + 'static>(
        &self,
        writes: bool,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = mpsc::channel();
        self.jobs.send(Job::new(writes, job, move |result| drop(reply.send(result))));
        replied.recv().unwrap_or_else(|_| Err(thread_ended()))
    }
}

fn thread_ended() -> Error {
    Error::Other("the store's thread has ended".into())
}

/// Milliseconds since 1970, as every time in the store is.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
