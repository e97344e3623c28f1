//! Batches that have begun, so that one which was interrupted can be taken up again.

use crate::sql::cells;
use crate::{Db, Result};

impl Db<'_> {
    /// Gives the batch's id, and whether it is that of an interrupted one with the same fingerprint.
    /// `None` if another process is running it now.
    pub fn begin_batch(&self, fingerprint: &str, afresh: bool) -> Result<Option<(String, bool)>> {
        let earlier =
            self.sql.query_one("SELECT owner, id FROM batches WHERE fingerprint = ?1", cells![fingerprint])?;
        let interrupted = match earlier.map(|mut row| (row.text(), row.text())).filter(|_| !afresh) {
            Some((owner, _)) if self.sql.is_alive(&owner)? => return Ok(None),
            earlier => earlier.map(|(_, id)| id),
        };
        let id = interrupted.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let upsert = "INSERT INTO batches (fingerprint, id, owner) VALUES (?1, ?2, ?3)
            ON CONFLICT (fingerprint) DO UPDATE SET id = ?2, owner = ?3";
        self.sql.execute(upsert, cells![fingerprint, &id, self.sql.me()])?;
        Ok(Some((id, interrupted.is_some())))
    }

    pub fn finish_batch(&self, id: &str) -> Result<()> {
        self.sql.execute("DELETE FROM batches WHERE id = ?1", cells![id]).map(drop)
    }
}
