//! The connections that only read, each on a thread of its own. One is added only when all the others are busy.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use leat_core::lock;

use crate::Result;
use crate::jobs::{Job, run_group};
use crate::sql::{Access, Sql};

/// It is small because many processes share a PostgreSQL server, which allows 100 connections by default.
const MAX_READERS: usize = 4;

/// Opens one reader's connection.
pub type Opener = Box<dyn Fn() -> Result<Box<dyn Sql>> + Send + Sync>;

pub struct Readers {
    queue: Option<mpsc::Sender<Job>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    shared: Arc<Shared>,
}

struct Shared {
    open: Opener,
    waiting: Mutex<mpsc::Receiver<Job>>,
    /// How many jobs are waiting or running.
    unfinished: AtomicUsize,
}

impl Readers {
    pub fn new(open: Opener) -> Readers {
        let (queue, waiting) = mpsc::channel();
        let shared = Shared { open, waiting: Mutex::new(waiting), unfinished: AtomicUsize::new(0) };
        Readers { queue: Some(queue), threads: Mutex::default(), shared: Arc::new(shared) }
    }

    pub fn send(&self, job: Job) {
        let unfinished = self.shared.unfinished.fetch_add(1, Ordering::SeqCst) + 1;
        let mut threads = lock(&self.threads);
        if threads.len() < unfinished.min(MAX_READERS) {
            let shared = self.shared.clone();
            threads.push(std::thread::spawn(move || shared.serve()));
        }
        if let Some(queue) = &self.queue {
            // This cannot fail, since `shared` keeps the receiver.
            let _ = queue.send(job);
        }
    }
}

impl Shared {
    fn serve(&self) {
        let mut connection = None;
        while let Some(job) = self.next_job() {
            let replies = match connection.take().map_or_else(&self.open, Ok) {
                Ok(sql) => {
                    let sql = connection.insert(sql);
                    run_group(&**sql, sql.begin(Access::Read), vec![job])
                }
                Err(error) => job.fail(error),
            };
            // Count it as finished before replying, so that the caller's next read starts no other thread.
            self.unfinished.fetch_sub(1, Ordering::SeqCst);
            replies.send();
        }
    }

    /// `None` once the queue is closed and empty.
    fn next_job(&self) -> Option<Job> {
        lock(&self.waiting).recv().ok()
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        self.queue = None;
        for thread in lock(&self.threads).drain(..) {
            let _ = thread.join();
        }
    }
}
