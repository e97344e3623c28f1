//! Folds SQLite's log into its file on another thread. By default a commit does that, and waits for the disk.

use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread::JoinHandle;

use rusqlite::hooks::Wal;
use rusqlite::{Connection, OpenFlags};

use leat_core::lock;

/// The length of the log at which it is folded, in pages. It is SQLite's own default.
const USUAL_PAGES: c_int = 1000;

/// The log starts again only after a checkpoint that no write overtook. Under a steady load that takes the writer itself.
/// This is 8 MiB, which is what the [reserve](crate::reserve) holds back.
const MOST_PAGES: c_int = 2000;

pub struct Checkpoints {
    file: PathBuf,
    running: Mutex<Option<JoinHandle<()>>>,
}

impl Checkpoints {
    pub fn of(file: PathBuf) -> Checkpoints {
        Checkpoints { file, running: Mutex::default() }
    }

    /// A checkpoint that fails loses nothing, and the next commit starts another.
    pub fn after_commit(&self, log: &mut Wal, pages: c_int) {
        if pages >= MOST_PAGES {
            self.wait();
            let _ = log.checkpoint();
            return;
        }
        let mut running = lock(&self.running);
        if pages >= USUAL_PAGES && running.as_ref().is_none_or(JoinHandle::is_finished) {
            let file = self.file.clone();
            *running = std::thread::Builder::new().spawn(move || drop(checkpoint(file))).ok();
        }
    }

    fn wait(&self) {
        if let Some(running) = lock(&self.running).take() {
            let _ = running.join();
        }
    }
}

fn checkpoint(file: PathBuf) -> rusqlite::Result<()> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        self.wait();
    }
}
