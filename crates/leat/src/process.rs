//! What the process sets for itself when it starts.

use leat_core::background::{self, Hooks};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Each run that waits holds a socket or two, and the usual soft limit is 1,024.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // macOS reports no hard limit, and refuses a soft one above this.
    let current = if cfg!(target_os = "macos") { maximum.or(Some(10_240)) } else { maximum };
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}

/// For a runtime that has several threads.
pub fn set_background_hooks() {
    background::set_hooks(Hooks {
        block: |work| tokio::task::block_in_place(work),
        lower_priority: || {
            // Only on Linux does each thread have a priority of its own.
            if cfg!(target_os = "linux") {
                let _ = rustix::process::nice(10);
            }
        },
    });
}
