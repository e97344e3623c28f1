//! Keys to a server. Only their hashes are stored.

use std::str::FromStr;

use leat_core::roles::Roles;
use leat_core::{Map, Value};
use serde::Serialize;

use crate::sql::{Cell, Row, cells};
use crate::{Db, Result, now};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyKind {
    /// Manages the server.
    Admin,
    /// Answers the approvals of its roles.
    Approver,
    /// Calls one app.
    #[default]
    App,
    /// Is part of a link that is shared with an app's users.
    Link,
    /// Keeps a browser signed in.
    Session,
    /// Signs a browser in, once.
    Once,
}

impl KeyKind {
    pub fn name(self) -> &'static str {
        match self {
            KeyKind::Admin => "admin",
            KeyKind::Approver => "approver",
            KeyKind::App => "app",
            KeyKind::Link => "link",
            KeyKind::Session => "session",
            KeyKind::Once => "once",
        }
    }
}

impl FromStr for KeyKind {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<KeyKind, String> {
        let all = [KeyKind::Admin, KeyKind::Approver, KeyKind::App, KeyKind::Link, KeyKind::Session, KeyKind::Once];
        all.into_iter().find(|it| it.name() == text).ok_or_else(|| format!("`{text}` is not a kind of key"))
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Key {
    /// Names the key. It is not secret.
    pub id: String,
    pub kind: KeyKind,
    pub app: Option<String>,
    pub label: String,
    /// An approver's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<Roles>,
    /// The inputs that its caller cannot change.
    #[serde(rename = "inputs", skip_serializing_if = "Map::is_empty")]
    pub pinned: Map,
    /// What the model calls of its runs may cost in a day, in US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub daily_budget: Option<f64>,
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
        let insert = "INSERT INTO keys (id, hash, kind, app, label, parent, created_at, expires_at, roles, pinned,
            daily_budget) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)";
        let Key { id, kind, app, label, parent, created_at, expires_at, roles, pinned, daily_budget } = key;
        let roles = roles.as_ref().map(|roles| Value::of(roles).to_string());
        let pinned = Value::from(pinned.clone()).to_string();
        let row = cells![
            id,
            hash,
            kind.name(),
            app.as_ref(),
            label,
            parent.as_ref(),
            *created_at,
            *expires_at,
            roles,
            pinned,
            *daily_budget
        ];
        self.sql.execute(insert, row).map(drop)
    }

    /// The key with this hash, unless it has expired.
    pub fn key(&self, hash: &str) -> Result<Option<Key>> {
        Ok(self.keys_where("hash = ?1 AND (expires_at IS NULL OR expires_at > ?2)", cells![hash, now()])?.pop())
    }

    pub fn key_by_id(&self, id: &str) -> Result<Option<Key>> {
        Ok(self.keys_where("id = ?1", cells![id])?.pop())
    }

    /// The keys that have not expired and were not made from another. Oldest first.
    pub fn keys(&self) -> Result<Vec<Key>> {
        self.keys_where("parent IS NULL AND (expires_at IS NULL OR expires_at > ?1) ORDER BY created_at", cells![now()])
    }

    /// Deletes a key and those that were made from it. Says whether it existed.
    pub fn revoke_key(&self, id: &str) -> Result<bool> {
        Ok(self.sql.execute("DELETE FROM keys WHERE id = ?1 OR parent = ?1", cells![id])? > 0)
    }

    pub fn revoke_links(&self, app: &str) -> Result<()> {
        self.sql.execute("DELETE FROM keys WHERE kind = ?1 AND app = ?2", cells![KeyKind::Link.name(), app]).map(drop)
    }

    fn keys_where(&self, condition: &str, parameters: &[Cell<'_>]) -> Result<Vec<Key>> {
        let columns = "id, kind, app, label, parent, created_at, expires_at, roles, pinned, daily_budget";
        let select = format!("SELECT {columns} FROM keys WHERE {condition}");
        self.all(&select, parameters, |row| {
            Ok(Key {
                id: row.text()?,
                kind: row.parsed()?,
                app: row.maybe_text()?,
                label: row.text()?,
                parent: row.maybe_text()?,
                created_at: row.integer()?,
                expires_at: row.maybe_integer()?,
                roles: row.nullable(|row| Ok(row.json()?.to_record()?))?,
                pinned: row.json()?.to_record()?,
                daily_budget: row.nullable(Row::real)?,
            })
        })
    }
}
