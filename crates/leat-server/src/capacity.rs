//! How many connections and runs the limit on open files allows.

use rustix::process::{Resource, getrlimit};

/// For the store, the project's files, the sandbox and MCP servers.
const RESERVED: u64 = 128;

#[derive(Clone, Copy)]
pub struct Capacity {
    pub connections: usize,
    pub runs: u32,
}

impl Capacity {
    /// Half of the descriptors are for clients, and half for the calls that runs make. There are fewer runs than
    /// clients, so that a full server can still say so.
    pub fn of_this_process(max_runs: u32) -> Capacity {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(u32::MAX.into());
        let spare = limit.saturating_sub(RESERVED).max(limit / 2);
        let runs = max_runs.min((spare * 2 / 5) as u32).max(1);
        if runs < max_runs {
            let hint = "to allow more, raise the hard limit, as `ulimit -Hn` or systemd's `LimitNOFILE` does";
            tracing::info!(hint, "`max_runs` is lowered to {runs}, because this process may open only {limit} files");
        }
        Capacity { connections: (spare / 2).max(1) as usize, runs }
    }
}
