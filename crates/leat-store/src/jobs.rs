//! A job is a caller's closure. Several can share a transaction, and each still succeeds or fails alone.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::sql::Sql;
use crate::{Db, Error, Result, Scope};

/// Hands a job's result to its caller. It is told whether the transaction committed.
type Reply = Box<dyn FnOnce(Result<()>) + Send>;

/// Runs the closure. If the transaction has failed, it is given that error instead of the database.
type Work = Box<dyn FnOnce(Result<&Db<'_>>) -> Ran + Send>;

pub struct Job {
    /// `None` if it only reads.
    pub writes: Option<Scope>,
    work: Work,
}

struct Ran {
    succeeded: bool,
    reply: Reply,
}

/// The results of a transaction that has ended, which the callers have yet to get.
#[must_use]
pub struct Replies {
    replies: Vec<Reply>,
    committed: Result<()>,
}

impl Job {
    pub fn new<T: Send + 'static>(
        writes: Option<Scope>,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
        reply: impl FnOnce(Result<T>) + Send + 'static,
    ) -> Job {
        let work = move |db: Result<&Db<'_>>| {
            let result = db.and_then(|db| catch_panic(|| job(db)));
            let succeeded = result.is_ok();
            let reply = move |committed: Result<()>| reply(result.and_then(|value| committed.map(|()| value)));
            Ran { succeeded, reply: Box::new(reply) }
        };
        Job { writes, work: Box::new(work) }
    }

    /// Fails the job without running it.
    pub fn fail(self, error: Error) -> Replies {
        let ran = (self.work)(Err(error.clone()));
        Replies { replies: vec![ran.reply], committed: Err(error) }
    }
}

impl Replies {
    pub fn send(self) {
        for reply in self.replies {
            reply(self.committed.clone());
        }
    }
}

/// Runs jobs in one transaction, and ends it. `begun` is the result of beginning that transaction.
pub fn run_group(sql: &dyn Sql, begun: Result<()>, group: Vec<Job>) -> Replies {
    let command = |text: &str| sql.execute(text, &[]).map(drop);
    let db = Db { sql };
    let mut transaction = begun;
    let mut replies = Vec::with_capacity(group.len());
    // A job that is alone needs no savepoint: if it fails, the whole transaction is rolled back.
    let alone = group.len() == 1;
    for job in group {
        if !alone {
            transaction = transaction.and_then(|()| command("SAVEPOINT job"));
        }
        let Ran { succeeded, reply } = (job.work)(transaction.clone().map(|()| &db));
        replies.push(reply);
        transaction = transaction.and_then(|()| match (alone, succeeded) {
            (true, true) => Ok(()),
            (true, false) => Err(Error::Other("the only job failed, and reports its own error".into())),
            (false, true) => command("RELEASE job"),
            (false, false) => command("ROLLBACK TO job"),
        });
    }
    let committed = transaction.and_then(|()| command("COMMIT"));
    if committed.is_err() {
        let _ = command("ROLLBACK");
    }
    Replies { replies, committed }
}

/// Going on after a panic is safe, because whatever the job did to the database is then rolled back.
fn catch_panic<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Error::Panicked(message.unwrap_or("no reason was given").into()))
    })
}
