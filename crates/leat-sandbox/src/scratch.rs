//! The one folder that a call may write in. The kernel bounds each file; the total is watched from here.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

const WATCH_EVERY: Duration = Duration::from_millis(25);

/// What an entry counts for at least, so that many empty ones are bounded too.
const ENTRY_BYTES: u64 = 16 * 1024;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new(base: &Path) -> io::Result<Scratch> {
        tempfile::tempdir_in(base).map(Scratch)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn holds_more_than(&self, most: u64) -> bool {
        outgrown(self.path(), most)
    }

    /// Returns when the folder, with the deleted files that the process holds open, passes `most`.
    pub async fn until_over(&self, most: u64, process: i32) {
        loop {
            tokio::time::sleep(WATCH_EVERY).await;
            let folder = self.path().to_owned();
            let over = move || most.checked_sub(deleted_but_open(process)).is_none_or(|rest| outgrown(&folder, rest));
            if tokio::task::spawn_blocking(over).await.unwrap_or(false) {
                return;
            }
        }
    }
}

fn outgrown(folder: &Path, most: u64) -> bool {
    let mut total = 0;
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => continue,
            // What cannot be measured could hold anything.
            Err(_) => return true,
        };
        for (metadata, path) in entries.flatten().filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))) {
            total += metadata.len().max(ENTRY_BYTES);
            if total > most {
                return true;
            }
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    false
}

fn deleted_but_open(process: i32) -> u64 {
    let open = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    let files = open.filter_map(|entry| fs::metadata(entry.path()).ok());
    files.filter(|file| file.is_file() && file.nlink() == 0).map(|file| file.len()).sum()
}
