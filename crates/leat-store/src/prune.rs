//! Removing old runs. It goes a little at a time, so that it holds up no run and needs little room on a full disk.

use leat_core::Status;

use crate::sql::{Row, cells};
use crate::{ConversationId, Db, Result, RunKey};

const RUNS_AT_A_TIME: usize = 100;

#[derive(Clone, Copy)]
pub struct Prune {
    pub started_before: i64,
    /// The newest this many stay, however old.
    pub keep: usize,
}

impl Db<'_> {
    /// Removes some old runs, except those that are running or waiting for a person. Gives how many.
    pub fn prune_some(&self, prune: Prune) -> Result<usize> {
        let is_old = "started_at <= ?1 AND key <= (SELECT key FROM runs ORDER BY key DESC LIMIT 1 OFFSET ?2)";
        let parameters = cells![prune.started_before, prune.keep.try_into().unwrap_or(i64::MAX)];
        let ended = format!("{is_old} AND status NOT IN ('paused', 'running') ORDER BY key LIMIT {RUNS_AT_A_TIME}");
        let mut old = self.runs_where(&ended, parameters)?;
        if old.is_empty() {
            self.forget_old_charges()?;
            old = self.runs_where(&format!("{is_old} AND status = 'running'"), parameters)?;
            old.retain(|run| run.status == Status::Interrupted);
        }
        old.iter().try_for_each(|run| self.delete_run(run.key))?;
        Ok(old.len())
    }

    /// With the large values that no other run holds.
    pub fn delete_run(&self, run: RunKey) -> Result<()> {
        let own_values = "DELETE FROM blobs WHERE hash IN (SELECT hash FROM blob_uses WHERE run = ?1)
            AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob_uses.hash = blobs.hash AND run <> ?1)";
        self.sql.execute(own_values, cells![run.0])?;
        let own_files =
            "DELETE FROM file_holders WHERE holder = (SELECT id FROM runs WHERE key = ?1) AND conversation IS NULL";
        self.sql.execute(own_files, cells![run.0])?;
        for table in
            ["journal", "approvals", "closed_approvals", "blob_uses"].iter().chain(self.sql.own_tables_of_runs())
        {
            self.sql.execute(&format!("DELETE FROM {table} WHERE run = ?1"), cells![run.0])?;
        }
        self.forget_charges(run)?;
        self.sql.execute("DELETE FROM runs WHERE key = ?1", cells![run.0]).map(drop)
    }

    /// Removes some conversations that have been idle since a time, and have no run left. Gives how many.
    pub fn prune_some_conversations(&self, idle_since: i64) -> Result<usize> {
        let select = format!(
            "SELECT key FROM conversations WHERE updated_at <= ?1
            AND NOT EXISTS (SELECT 1 FROM runs WHERE conversation = conversations.key) LIMIT {RUNS_AT_A_TIME}"
        );
        let idle: Vec<_> = self.all(&select, cells![idle_since], Row::integer)?;
        idle.iter().try_for_each(|key| self.delete_chat(ConversationId(*key)))?;
        Ok(idle.len())
    }

    pub fn prune_uploads(&self, before: i64) -> Result<()> {
        let release = "DELETE FROM file_holders WHERE holder IN (SELECT id FROM uploads WHERE created_at < ?1)";
        self.sql.execute(release, cells![before])?;
        self.sql.execute("DELETE FROM uploads WHERE created_at < ?1", cells![before]).map(drop)
    }

    /// Gives some freed space back to the disk, and says whether there is more.
    pub fn shrink(&self) -> Result<bool> {
        self.sql.shrink()
    }
}
