//! Runs jobs on the one connection. Whatever is waiting commits as one group.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::thread::JoinHandle;

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::sql::Sql;
use crate::sqlite::Sqlite;
use crate::{Db, Error, Result};

const LARGEST_GROUP: usize = 256;

/// Hands a job's result to its caller, once it is known whether the transaction committed.
type Deliver = Box<dyn FnOnce(Result<()>) + Send>;

/// Is given the reason instead if no transaction could begin. Also says whether its changes should stand.
type Work = Box<dyn FnOnce(Result<&Db<'_>>) -> (bool, Deliver) + Send>;

pub struct Job {
    writes: bool,
    run: Work,
}

pub struct Jobs {
    to_thread: Option<mpsc::Sender<Job>>,
    thread: Option<JoinHandle<()>>,
    /// The thread's connection, if callers may borrow it. It closes with the thread, which frees its locks.
    quick: Weak<Mutex<Sqlite>>,
    brief: Mutex<Vec<Job>>,
}

/// Sees to the brief jobs when it is dropped, so that none is left behind by a caller that was cancelled.
struct Flush<'a>(&'a Jobs, Arc<Mutex<Sqlite>>);

impl Job {
    pub fn new<T: Send + 'static>(
        writes: bool,
        job: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
        reply: impl FnOnce(Result<T>) + Send + 'static,
    ) -> Job {
        let run = move |db: Result<&Db<'_>>| {
            let result = db.and_then(job);
            let stands = result.is_ok();
            let deliver = move |committed: Result<()>| reply(result.and_then(|value| committed.map(|()| value)));
            (stands, Box::new(deliver) as Deliver)
        };
        Job { writes, run: Box::new(run) }
    }
}

impl Jobs {
    /// For a database whose every commit waits for a disk or a network.
    pub fn slow(sql: impl Sql + Send + 'static) -> Jobs {
        Jobs::start(Arc::new(Mutex::new(sql)), Weak::new())
    }

    pub fn quick(sqlite: Sqlite) -> Jobs {
        let sqlite = Arc::new(Mutex::new(sqlite));
        Jobs::start(sqlite.clone(), Arc::downgrade(&sqlite))
    }

    fn start(sql: Arc<Mutex<impl Sql + Send + 'static>>, quick: Weak<Mutex<Sqlite>>) -> Jobs {
        let (to_thread, waiting) = mpsc::channel::<Job>();
        let thread = std::thread::spawn(move || {
            while let Ok(first) = waiting.recv() {
                let group: Vec<_> = std::iter::once(first).chain(waiting.try_iter()).take(LARGEST_GROUP).collect();
                let sql = lock(&sql);
                run_group(&*sql, sql.begin(group.iter().any(|job| job.writes)), group);
            }
        });
        Jobs { to_thread: Some(to_thread), thread: Some(thread), quick, brief: Mutex::default() }
    }

    pub fn send(&self, job: Job) {
        self.to_thread.as_ref().and_then(|thread| thread.send(job).ok());
    }

    /// A command has one thread, which would only sleep until the job was done, so it does the job itself if nothing
    /// is in the way. A server's threads have requests to answer.
    pub async fn send_brief(&self, job: Job) {
        let is_command = || Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread;
        let Some(sqlite) = self.quick.upgrade().filter(|_| is_command()) else { return self.send(job) };
        lock(&self.brief).push(job);
        let _flush = Flush(self, sqlite);
        // Other runs that are ready join the group.
        tokio::task::yield_now().await;
    }
}

impl Drop for Flush<'_> {
    fn drop(&mut self) {
        let Flush(jobs, sqlite) = self;
        let group = std::mem::take(&mut *lock(&jobs.brief));
        match sqlite.try_lock() {
            Ok(sqlite) if !group.is_empty() && sqlite.begin_at_once().is_ok() => run_group(&*sqlite, Ok(()), group),
            _ => group.into_iter().for_each(|job| jobs.send(job)),
        }
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.to_thread = None;
        self.thread.take().map(JoinHandle::join);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run_group(sql: &dyn Sql, begun: Result<()>, group: Vec<Job>) {
    let command = |text: &str| sql.execute(text, &[]).map(drop);
    let (db, mut state) = (&Db { sql }, begun);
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
