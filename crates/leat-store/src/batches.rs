//! Batches that have begun, so that one which was interrupted can be taken up again.

use std::collections::HashMap;

use crate::sql::cells;
use crate::{Db, Result, RunKey};

pub struct BegunBatch {
    pub id: String,
    /// If it was interrupted, the runs that its rows have had, by the rows' names.
    pub earlier_runs: Option<HashMap<String, RunKey>>,
}

impl Db<'_> {
    /// Takes up the interrupted batch with this fingerprint, or begins one. `None` if another process is running it.
    pub fn begin_batch(&self, fingerprint: &str, afresh: bool) -> Result<Option<BegunBatch>> {
        let select = "SELECT owner, id, after_run FROM batches WHERE fingerprint = ?1";
        let Some(mut earlier) = self.sql.query_one(select, cells![fingerprint])?.filter(|_| !afresh) else {
            return self.begin_new_batch(fingerprint).map(Some);
        };
        let owner = earlier.text()?;
        let id = earlier.text()?;
        let after_run = earlier.integer()?;
        if self.sql.is_alive(&owner)? {
            return Ok(None);
        }
        self.sql.execute(
            "UPDATE batches SET owner = ?2 WHERE fingerprint = ?1",
            cells![fingerprint, self.sql.process_name()],
        )?;
        let select = "SELECT batch_row, key FROM runs WHERE key > ?1 AND batch_row IS NOT NULL ORDER BY key";
        let runs = self.all(select, cells![after_run], |row| Ok((row.text()?, RunKey(row.integer()?))))?;
        Ok(Some(BegunBatch { id, earlier_runs: Some(runs) }))
    }

    fn begin_new_batch(&self, fingerprint: &str) -> Result<BegunBatch> {
        let id = uuid::Uuid::new_v4().to_string();
        let upsert = "INSERT INTO batches (fingerprint, id, owner, after_run)
            VALUES (?1, ?2, ?3, (SELECT coalesce(max(key), 0) FROM runs))
            ON CONFLICT (fingerprint) DO UPDATE SET id = ?2, owner = ?3, after_run = excluded.after_run";
        self.sql.execute(upsert, cells![fingerprint, &id, self.sql.process_name()])?;
        Ok(BegunBatch { id, earlier_runs: None })
    }

    pub fn has_batch(&self, fingerprint: &str) -> Result<bool> {
        Ok(self.sql.query_one("SELECT 1 FROM batches WHERE fingerprint = ?1", cells![fingerprint])?.is_some())
    }

    /// The batch stays under another fingerprint, in place of the last that finished, so that its failures can be retried.
    pub fn finish_batch(&self, id: &str, kept_as: &str) -> Result<()> {
        self.sql.execute("DELETE FROM batches WHERE fingerprint = ?2 AND id <> ?1", cells![id, kept_as])?;
        self.sql.execute("UPDATE batches SET fingerprint = ?2 WHERE id = ?1", cells![id, kept_as]).map(drop)
    }
}
