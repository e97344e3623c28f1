//! Keys to a server. Only their hashes are stored.

use serde::Serialize;

use crate::sql::{Cell, Row, cells};
use crate::{Db, Result, now};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Key {
    /// Names it, and is no secret.
    pub id: String,
    pub kind: String,
    pub app: Option<String>,
    pub label: String,
    #[serde(skip)]
    pub parent: Option<String>,
    #[serde(rename = "created_at_ms")]
    pub created_at: i64,
    #[serde(skip)]
    pub expires_at: Option<i64>,
}

impl Db<'_> {
    pub fn add_key(&self, hash: &str, key: &Key) -> Result<()> {
        self.sql.execute("DELETE FROM keys WHERE expires_at < ?1", cells![now()])?;
        let insert = "INSERT INTO keys (id, hash, kind, app, label, parent, created_at, expires_at)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)";
        let Key { id, kind, app, label, parent, created_at, expires_at } = key;
        self.sql
            .execute(insert, cells![id, hash, kind, app.as_ref(), label, parent.as_ref(), *created_at, *expires_at])
            .map(drop)
    }

    /// Unless it has expired.
    pub fn key(&self, hash: &str) -> Result<Option<Key>> {
        Ok(self.keys_where("hash = ?1 AND (expires_at IS NULL OR expires_at > ?2)", cells![hash, now()])?.pop())
    }

    /// Those that work, and were not made from another. Oldest first.
    pub fn keys(&self) -> Result<Vec<Key>> {
        self.keys_where("parent IS NULL AND (expires_at IS NULL OR expires_at > ?1) ORDER BY created_at", cells![now()])
    }

    /// With those that were made from it. Says whether there was one.
    pub fn revoke_key(&self, id: &str) -> Result<bool> {
        Ok(self.sql.execute("DELETE FROM keys WHERE id = ?1 OR parent = ?1", cells![id])? > 0)
    }

    fn keys_where(&self, condition: &str, parameters: &[Cell<'_>]) -> Result<Vec<Key>> {
        let read = |mut row: Row| Key {
            id: row.text(),
            kind: row.text(),
            app: row.maybe_text(),
            label: row.text(),
            parent: row.maybe_text(),
            created_at: row.integer(),
            expires_at: row.maybe_integer(),
        };
        let select = format!("SELECT id, kind, app, label, parent, created_at, expires_at FROM keys WHERE {condition}");
        Ok(self.sql.query(&select, parameters)?.into_iter().map(read).collect())
    }
}
