//! The bytes of file values, where machines share a database and no disk.

use crate::sql::{Row, cells};
use crate::{Db, Result, now};

impl Db<'_> {
    pub(crate) fn keep_file(&self, name: &str, content: &[u8]) -> Result<()> {
        if self.sql.execute("UPDATE files SET used_at = ?2 WHERE name = ?1", cells![name, now()])? == 0 {
            self.sql.execute(
                "INSERT INTO files (name, used_at, content) VALUES (?1, ?2, ?3)",
                cells![name, now(), content],
            )?;
        }
        Ok(())
    }

    pub(crate) fn file(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.first("SELECT content FROM files WHERE name = ?1", cells![name], Row::bytes)
    }

    pub(crate) fn prune_files(&self, before: i64) -> Result<()> {
        let delete = "DELETE FROM files WHERE used_at < ?1
            AND NOT EXISTS (SELECT 1 FROM file_holders WHERE hash = split_part(name, '.', 1))";
        self.sql.execute(delete, cells![before]).map(drop)
    }

    pub(crate) fn remove_file(&self, hash: &str) -> Result<()> {
        self.sql.execute("DELETE FROM files WHERE split_part(name, '.', 1) = ?1", cells![hash]).map(drop)
    }
}
