//! Stored agents. Every change is a revision, a deletion too, so no number is used twice and nothing is lost.

use leat_core::Value;
use leat_core::agent::Settings;

use crate::sql::{Cell, Row, cells};
use crate::{Db, KeyKind, Result, now};

#[derive(Clone, Debug)]
pub struct Revision {
    pub name: String,
    pub number: i64,
    pub at: i64,
    pub cause: String,
    /// `None` for a deletion.
    pub settings: Option<Settings>,
}

impl Db<'_> {
    /// The newest revision of each agent that has not been deleted.
    pub fn agents(&self) -> Result<Vec<Revision>> {
        let newest =
            "revision = (SELECT max(revision) FROM agent_revisions AS other WHERE other.name = agent_revisions.name)";
        self.revisions_where(&format!("{newest} AND settings IS NOT NULL ORDER BY name"), &[])
    }

    pub fn newest_revision(&self, name: &str) -> Result<Option<Revision>> {
        Ok(self.revisions_where("name = ?1 ORDER BY revision DESC LIMIT 1", cells![name])?.pop())
    }

    /// Oldest first.
    pub fn revisions(&self, name: &str) -> Result<Vec<Revision>> {
        self.revisions_where("name = ?1 ORDER BY revision", cells![name])
    }

    fn revisions_where(&self, condition: &str, parameters: &[Cell<'_>]) -> Result<Vec<Revision>> {
        let select = format!("SELECT name, revision, at, cause, settings FROM agent_revisions WHERE {condition}");
        self.all(&select, parameters, |row| {
            Ok(Revision {
                name: row.text()?,
                number: row.integer()?,
                at: row.integer()?,
                cause: row.text()?,
                settings: row.nullable(|row| Ok(row.json()?.to_record()?))?,
            })
        })
    }

    pub fn add_revision(&self, name: &str, cause: &str, settings: Option<Settings>) -> Result<Revision> {
        let number = self.newest_revision(name)?.map_or(1, |newest| newest.number + 1);
        let at = now();
        let json = settings.as_ref().map(|it| Value::from(it.changes_from(&Settings::default())).to_string());
        let insert = "INSERT INTO agent_revisions (name, revision, at, cause, settings) VALUES (?1, ?2, ?3, ?4, ?5)";
        self.sql.execute(insert, cells![name, number, at, cause, json])?;
        if settings.is_none() {
            // Its links go too, or they would open a later agent of the same name.
            self.sql.execute("DELETE FROM keys WHERE kind = ?1 AND app = ?2", cells![KeyKind::Link.name(), name])?;
        }
        Ok(Revision { name: name.into(), number, at, cause: cause.into(), settings })
    }

    pub fn applied_file(&self, file: &str) -> Result<Option<String>> {
        self.first("SELECT hash FROM agent_files WHERE file = ?1", cells![file], Row::text)
    }

    pub fn note_applied_file(&self, file: &str, hash: &str) -> Result<()> {
        let upsert = "INSERT INTO agent_files (file, hash) VALUES (?1, ?2) ON CONFLICT (file) DO UPDATE SET hash = ?2";
        self.sql.execute(upsert, cells![file, hash]).map(drop)
    }
}
