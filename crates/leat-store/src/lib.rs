//! Runs, journals and conversations in a database. All SQL is here.
//!
//! One thread owns the connection. Callers hand it closures, and whatever is waiting commits as one group. The queries
//! go through [`sql::Sql`] and keep to what SQLite and PostgreSQL have in common.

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
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::sync::oneshot;

pub use crate::activity::Period;
pub use crate::agents::Revision;
pub use crate::calls::{Awaited, Call, Lease, Leasing, NewCall, Text};
pub use crate::chats::{Chat, ChatOrder, StoredTurn};
pub use crate::conversations::{Conversation, ConversationId};
pub use crate::copy::{Copied, copy_to_postgres};
pub use crate::error::{Error, Result};
pub use crate::files::Files;
pub use crate::handovers::Handover;
pub use crate::index::Index;
pub use crate::journal::{Approval, Entry};
pub use crate::keys::Key;
pub use crate::knowledge::{Base, DocumentKey, NewPassage, Passage};
pub use crate::postgres::Changes;
use crate::postgres::Postgres;
pub use crate::runs::{Ending, NewRun, Prune, RunFilter, RunKey, RunRow};
use crate::sql::Sql;
use crate::sqlite::Sqlite;
pub use crate::values::Record;

const LARGEST_GROUP: usize = 256;

pub struct Store {
    /// Names the database in messages.
    pub place: String,
    jobs: Option<mpsc::Sender<Job>>,
    thread: Option<JoinHandle<()>>,
}

/// The database, within a transaction.
pub struct Db<'a> {
    sql: &'a dyn Sql,
}

/// Hands a job's result to its caller, once it is known whether the transaction committed.
type Deliver = Box<dyn FnOnce(Result<()>) + Send>;

/// Is given the reason instead if no transaction could begin. Also says whether its changes should stand.
type Work = Box<dyn FnOnce(Result<&Db<'_>>) -> (bool, Deliver) + Send>;

struct Job {
    writes: bool,
    run: Work,
}

impl Store {
    /// Opens the database in a data folder, making or migrating it if need be.
    pub fn open(home: &Path, fsync: bool) -> Result<Store> {
        Ok(Store::start(Store::file_in(home).display().to_string(), Sqlite::open(home, fsync)?))
    }

    pub fn file_in(home: &Path) -> PathBuf {
        home.join("leat.db")
    }

    /// A PostgreSQL database. The first job connects to it, and makes or migrates its tables.
    pub fn shared(url: &str) -> Result<Store> {
        Postgres::new(url).map(|postgres| Store::start(postgres.place(), postgres))
    }

    /// A store that lasts as long as the process.
    pub fn in_memory() -> Result<Store> {
        Ok(Store::start("the history in memory".into(), Sqlite::in_memory()?))
    }

    fn start(place: String, sql: impl Sql + Send + 'static) -> Store {
        let (jobs, waiting) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            while let Ok(first) = waiting.recv() {
                let group = std::iter::once(first).chain(waiting.try_iter()).take(LARGEST_GROUP).collect();
                run_group(&Db { sql: &sql }, group);
            }
        });
        Store { place, jobs: Some(jobs), thread: Some(thread) }
    }

    /// Runs `job` on one consistent view.
    pub async fn read<T: Send + 'static>(&self, job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static) -> Result<T> {
        self.submit(false, job).await
    }

    /// Runs `job` all or nothing, with no other writer in between, and returns once it is committed.
    pub async fn write<T: Send + 'static>(&self, job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static) -> Result<T> {
        self.submit(true, job).await
    }

    async fn submit<T: Send + 'static>(
        &self,
        writes: bool,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        self.queue(writes, job, move |result| drop(reply.send(result)));
        replied.await.unwrap_or_else(|_| Err(thread_ended()))
    }

    /// For callers that cannot await.
    fn wait_for<T: Send + 'static>(
        &self,
        writes: bool,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = mpsc::channel();
        self.queue(writes, job, move |result| drop(reply.send(result)));
        replied.recv().unwrap_or_else(|_| Err(thread_ended()))
    }

    fn queue<T: Send + 'static>(
        &self,
        writes: bool,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
        reply: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let run = move |db: Result<&Db<'_>>| {
            let result = db.and_then(job);
            let stands = result.is_ok();
            let deliver = move |committed: Result<()>| reply(result.and_then(|value| committed.map(|()| value)));
            (stands, Box::new(deliver) as Deliver)
        };
        self.jobs.as_ref().and_then(|jobs| jobs.send(Job { writes, run: Box::new(run) }).ok());
    }
}

fn thread_ended() -> Error {
    Error::Other("the store's thread has ended".into())
}

fn run_group(db: &Db<'_>, group: Vec<Job>) {
    let command = |sql: &str| db.sql.execute(sql, &[]).map(drop);
    let mut state = db.sql.begin(group.iter().any(|job| job.writes));
    let mut deliveries = Vec::with_capacity(group.len());
    let alone = group.len() == 1;
    for job in group {
        state = state.and_then(|()| if alone { Ok(()) } else { command("SAVEPOINT job") });
        let (stands, deliver) = (job.run)(state.clone().map(|()| db));
        deliveries.push(deliver);
        state = state.and_then(|()| match (alone, stands) {
            (true, true) => Ok(()),
            (true, false) => Err(Error::Other("the only job failed, and reports its own error".into())),
            (false, true) => command("RELEASE job"),
            (false, false) => command("ROLLBACK TO job"),
        });
    }
    let committed = state.and_then(|()| command("COMMIT"));
    if committed.is_err() {
        let _ = command("ROLLBACK");
    }
    deliveries.into_iter().for_each(|deliver| deliver(committed.clone()));
}

impl Drop for Store {
    fn drop(&mut self) {
        self.jobs = None;
        self.thread.take().map(JoinHandle::join);
    }
}

/// Milliseconds since 1970, as every time in the store is.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
