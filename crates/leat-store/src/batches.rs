//! Batches that have begun, so that one which was interrupted can be taken up again.

use crate::sql::cells;
use crate::{Db, Result};

impl Db<'_> {
    /// Gives the batch's id, and whether it is that of an interrupted one with the same fingerprint.
    pub fn begin_batch(&self, fingerprint: &str, afresh: bool) -> Result<(String, bool)> {
        let earlier =
            self.sql.query_one("SELECT owner, id FROM batches WHERE fingerprint = ?1", cells![fingerprint])?;
        let interrupted =
            earlier.and_then(|mut row| (!self.owners.is_alive(&row.text()) && !afresh).then(|| row.text()));
        let id = interrupted.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let upsert = "INSERT INTO batches (fingerprint, id, owner) VALUES (?1, ?2, ?3)
            ON CONFLICT (fingerprint) DO UPDATE SET id = ?2, owner = ?3";
        self.sql.execute(upsert, cells![fingerprint, &id, &self.owners.me])?;
        Ok((id, interrupted.is_some()))
    }

    pub fn finish_batch(&self, id: &str) -> Result<()> {
        self.sql.execute("DELETE FROM batches WHERE id = ?1", cells![id]).map(drop)
    }
}
