//! Runs, journals and conversations in a database. All SQL is here.
//!
//! Callers hand it closures, called jobs. `writer.rs` commits those that write, in groups, and `readers.rs` runs those
//! that only read. The queries go through [`sql::Sql`] and keep to what SQLite and PostgreSQL have in common.

mod activity;
mod agents;
mod batches;
mod calls;
mod chats;
mod conversations;
mod copy;
mod erase;
mod error;
mod file_holders;
mod files;
mod handovers;
mod index;
mod jobs;
mod journal;
mod keys;
mod knowledge;
mod migrations;
mod notices;
mod postgres;
mod prune;
mod readers;
mod reserve;
mod runs;
mod schedules;
mod scope;
mod shared_files;
mod spending;
mod sql;
mod sqlite;
mod turn_queue;
mod uploads;
mod values;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{SystemTime, UNIX_EPOCH};

use leat_core::lock;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::oneshot;

pub use crate::activity::Period;
pub use crate::agents::{AppliedFile, Revision};
pub use crate::batches::BegunBatch;
pub use crate::calls::{Awaited, Call, Lease, Leasing, NewCall, Text};
pub use crate::chats::{Chat, ChatFilter, ChatOrder, ChatSummary, Rating, StoredTurn};
pub use crate::conversations::{Conversation, ConversationId};
pub use crate::copy::{Copied, copy_to_postgres};
pub use crate::erase::Erased;
pub use crate::error::{Error, Result};
pub use crate::files::Files;
pub use crate::handovers::{Handover, Signal};
pub use crate::index::Index;
use crate::jobs::Job;
pub use crate::journal::{Approval, ApprovalState, Entry, EntryKey};
pub use crate::keys::{Key, KeyKind};
pub use crate::knowledge::{Base, DocumentKey, NewDocument, NewPassage, Noise, Passage, Source};
pub use crate::notices::Notice;
use crate::postgres::Postgres;
pub use crate::postgres::{Changes, Database};
pub use crate::prune::Prune;
use crate::readers::Readers;
pub use crate::reserve::{free_reserve, keep_reserve};
pub use crate::runs::{Ending, NewRun, RunFilter, RunKey, RunRow};
pub use crate::scope::Scope;
pub use crate::spending::{Budget, Charge, DAY_MS, Grouping, Spent};
use crate::sql::Sql;
use crate::sqlite::Sqlite;
pub use crate::values::Record;
use crate::writer::Writer;

pub struct Store {
    /// Names the database in messages.
    pub place: String,
    /// `None` in memory, where there can be only one connection. The readers are dropped before the writer, because
    /// only a last connection that can write folds SQLite's log back into its file.
    readers: Option<Readers>,
    writer: Writer,
    /// SQLite's log, if a commit does not wait for it to reach the disk.
    unsynced_log: Option<PathBuf>,
}

/// The database, within a transaction.
pub struct Db<'a> {
    sql: &'a dyn Sql,
}

impl Store {
    /// Opens the database in a data folder, making or migrating it if need be.
    pub fn open(home: &Path, fsync: bool) -> Result<Store> {
        let mut sqlite = Sqlite::open(home, fsync)?;
        if has_thread_pool() {
            sqlite.checkpoint_in_background(home)?;
        }
        let readers = Readers::new(sqlite.reader_opener(home));
        let writer = if fsync { Writer::on_thread(sqlite) } else { Writer::with_inline_commits(sqlite) };
        let unsynced_log = (!fsync).then(|| home.join("leat.db-wal"));
        Ok(Store { place: Store::file_in(home).display().to_string(), readers: Some(readers), writer, unsynced_log })
    }

    pub fn file_in(home: &Path) -> PathBuf {
        home.join("leat.db")
    }

    /// A PostgreSQL database. The first job connects to it, and makes or migrates its tables.
    pub fn shared(database: &Database) -> Result<Store> {
        let postgres = Postgres::new(database)?;
        let readers = Readers::new(postgres.reader_opener());
        Ok(Store {
            place: postgres.place(),
            readers: Some(readers),
            writer: Writer::on_thread(postgres),
            unsynced_log: None,
        })
    }

    /// A store that lasts as long as the process.
    pub fn in_memory() -> Result<Store> {
        let writer = Writer::with_inline_commits(Sqlite::in_memory()?);
        Ok(Store { place: "the history in memory".into(), readers: None, writer, unsynced_log: None })
    }

    /// Runs `job` on one consistent view, which has every write that has returned. It waits for no write.
    pub async fn read<T: Send + 'static>(&self, job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static) -> Result<T> {
        self.submit(None, job).await
    }

    /// Runs `job` all or nothing, with no other writer in between, and returns once it is committed.
    pub async fn write<T: Send + 'static>(&self, job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static) -> Result<T> {
        self.write_in(Scope::Everything, job).await
    }

    /// As [`Store::write`], with no other writer in between that has any of the same scope.
    pub async fn write_in<T: Send + 'static>(
        &self,
        scope: Scope,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(Some(scope), job).await
    }

    /// As [`Store::write_in`], for a job that takes less time than waking another thread does.
    pub async fn write_brief<T: Send + 'static>(
        &self,
        scope: Scope,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        self.writer.send_brief(Job::new(Some(scope), job, move |result| drop(reply.send(result)))).await;
        replied.await.unwrap_or_else(|_| Err(thread_ended()))
    }

    /// Returns once every write that has returned would survive a power cut. It holds up no other write.
    pub async fn sync(&self) -> Result<()> {
        let Some(log) = self.unsynced_log.clone() else { return Ok(()) };
        // SQLite holds no lock on this file, so closing it drops none.
        let synced = tokio::task::spawn_blocking(move || Ok(std::fs::File::open(log)?.sync_data()?));
        synced.await.unwrap_or_else(|_| Err(thread_ended()))
    }

    /// Leaves no trace of what has been deleted. Writes wait meanwhile.
    pub async fn scrub(&self) -> Result<()> {
        let sql = self.writer.sql.upgrade().ok_or_else(thread_ended)?;
        tokio::task::spawn_blocking(move || lock(&sql).scrub()).await.unwrap_or_else(|_| Err(thread_ended()))
    }

    async fn submit<T: Send + 'static>(
        &self,
        writes: Option<Scope>,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        self.send(Job::new(writes, job, move |result| drop(reply.send(result))));
        replied.await.unwrap_or_else(|_| Err(thread_ended()))
    }

    /// Blocks, so it must not be called on a thread of an async runtime.
    fn submit_blocking<T: Send + 'static>(
        &self,
        writes: Option<Scope>,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = mpsc::channel();
        self.send(Job::new(writes, job, move |result| drop(reply.send(result))));
        replied.recv().unwrap_or_else(|_| Err(thread_ended()))
    }

    fn send(&self, job: Job) {
        match (&job.writes, &self.readers) {
            (None, Some(readers)) => readers.send(job),
            _ => self.writer.send(job),
        }
    }
}

/// Whether this is `leat serve` or `leat worker`, and not a command.
fn has_thread_pool() -> bool {
    Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread)
}

fn thread_ended() -> Error {
    Error::Other("the store's thread has ended".into())
}

/// Milliseconds since 1970, the unit of every time in the store.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
