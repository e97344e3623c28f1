//! Who has been given each file: runs, with their conversations, and uploads. A file is kept while it has a holder.

use std::collections::HashSet;

use crate::sql::{Row, cells};
use crate::{Db, Result};

impl Db<'_> {
    /// `holder` is the id of a run or of an upload.
    pub fn give_file(&self, hash: &str, holder: &str) -> Result<()> {
        let insert = "INSERT INTO file_holders (hash, holder, conversation)
            VALUES (?1, ?2, (SELECT conversation FROM runs WHERE id = ?2)) ON CONFLICT DO NOTHING";
        self.sql.execute(insert, cells![hash, holder]).map(drop)
    }

    /// Gives a run all the files that another can reach.
    pub fn share_files(&self, from: &str, to: &str) -> Result<()> {
        let select = "SELECT hash FROM file_holders WHERE holder = ?1 OR conversation = (SELECT conversation FROM runs WHERE id = ?1)";
        let hashes: HashSet<_> = self.all(select, cells![from], Row::text)?;
        hashes.iter().try_for_each(|hash| self.give_file(hash, to))
    }

    /// Whether the run, or any turn of its conversation, was given the file or made it.
    pub fn run_holds_file(&self, run_id: &str, hash: &str) -> Result<bool> {
        let select = "SELECT 1 FROM file_holders WHERE hash = ?1
            AND (holder = ?2 OR conversation = (SELECT conversation FROM runs WHERE id = ?2)) LIMIT 1";
        Ok(self.sql.query_one(select, cells![hash, run_id])?.is_some())
    }

    /// The hashes of all files that have a holder.
    pub fn held_files(&self) -> Result<HashSet<String>> {
        self.all("SELECT DISTINCT hash FROM file_holders", &[], Row::text)
    }

    /// Takes a holder's files from it, and gives their hashes.
    pub(crate) fn release_files(&self, holder: &str) -> Result<Vec<String>> {
        self.all("DELETE FROM file_holders WHERE holder = ?1 RETURNING hash", cells![holder], Row::text)
    }

    pub(crate) fn is_held(&self, hash: &str) -> Result<bool> {
        Ok(self.sql.query_one("SELECT 1 FROM file_holders WHERE hash = ?1 LIMIT 1", cells![hash])?.is_some())
    }
}
