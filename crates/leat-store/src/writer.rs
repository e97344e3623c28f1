//! The one connection that writes. All the jobs that are waiting for it commit as one group.

use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread::JoinHandle;

use leat_core::lock;

use crate::jobs::{Job, run_group};
use crate::sql::Sql;
use crate::sqlite::Sqlite;
use crate::{Scope, has_thread_pool};

const MAX_GROUP: usize = 256;

pub struct Writer {
    queue: Option<mpsc::Sender<Job>>,
    thread: Option<JoinHandle<()>>,
    /// The thread's connection, for work that cannot be in a transaction.
    pub sql: Weak<Mutex<dyn Sql + Send>>,
    /// The thread's connection, if callers may borrow it. It is weak so that it closes when the thread ends.
    inline: Weak<Mutex<Sqlite>>,
    /// Jobs that wait to be committed on the caller's thread.
    brief: Mutex<Vec<Job>>,
}

/// Commits the brief jobs when it is dropped, so that a caller that is cancelled leaves none behind.
struct Flush<'a> {
    writer: &'a Writer,
    sqlite: Arc<Mutex<Sqlite>>,
}

impl Writer {
    /// For a database whose every commit waits for a disk or a network.
    pub fn on_thread(sql: impl Sql + Send + 'static) -> Writer {
        Writer::start(Arc::new(Mutex::new(sql)), Weak::new())
    }

    /// For a database whose commits can be quicker than waking a thread.
    pub fn with_inline_commits(sqlite: Sqlite) -> Writer {
        let sqlite = Arc::new(Mutex::new(sqlite));
        Writer::start(sqlite.clone(), Arc::downgrade(&sqlite))
    }

    fn start(sql: Arc<Mutex<impl Sql + Send + 'static>>, inline: Weak<Mutex<Sqlite>>) -> Writer {
        let (queue, waiting) = mpsc::channel::<Job>();
        let weak = Arc::downgrade(&sql);
        let thread = std::thread::spawn(move || {
            while let Ok(first) = waiting.recv() {
                let group: Vec<_> = std::iter::once(first).chain(waiting.try_iter()).take(MAX_GROUP).collect();
                let sql = lock(&sql);
                let scope = Scope::Only([].into()).and(group.iter().filter_map(|job| job.writes.clone()));
                let replies = run_group(&*sql, sql.begin_writing(&scope), group);
                // Unlock first, so that a caller finds the connection free for its next brief job.
                drop(sql);
                replies.send();
            }
        });
        Writer { queue: Some(queue), thread: Some(thread), sql: weak, inline, brief: Mutex::default() }
    }

    pub fn send(&self, job: Job) {
        if let Some(queue) = &self.queue {
            // If the thread has ended, the job is dropped, which its caller notices.
            let _ = queue.send(job);
        }
    }

    /// A command has one thread, which would only sleep until the job was done, so it does the job itself if the
    /// database is free. A server's threads have requests to answer, so they send it to the writer's thread.
    pub async fn send_brief(&self, job: Job) {
        let Some(sqlite) = self.inline.upgrade().filter(|_| !has_thread_pool()) else { return self.send(job) };
        lock(&self.brief).push(job);
        let _flush = Flush { writer: self, sqlite };
        // Other runs that are ready join the group.
        tokio::task::yield_now().await;
    }
}

impl Drop for Flush<'_> {
    fn drop(&mut self) {
        let group = std::mem::take(&mut *lock(&self.writer.brief));
        if group.is_empty() {
            return;
        }
        match self.sqlite.try_lock() {
            Ok(sqlite) if sqlite.try_begin_write().is_ok() => run_group(&*sqlite, Ok(()), group).send(),
            _ => group.into_iter().for_each(|job| self.writer.send(job)),
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // The thread ends once its queue is closed and empty.
        self.queue = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
