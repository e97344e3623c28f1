//! Stored agents. Every change is a revision, a deletion too, so no number is used twice and nothing is lost.

use leat_core::Value;
use leat_core::agent::Settings;

use crate::sql::{Cell, cells};
use crate::{Db, Result, now};

#[derive(Clone, Debug)]
pub struct Revision {
    pub name: String,
    pub number: i64,
    pub at: i64,
    pub cause: String,
    /// `None` for a deletion.
    pub settings: Option<Settings>,
}

/// A file that has been applied to an agent.
#[derive(Clone, Debug)]
pub struct AppliedFile {
    pub agent: String,
    /// From `root`, if it is under that.
    pub path: String,
    /// The project's folder, on the machine that applied it.
    pub root: String,
    /// The settings that it named then.
    pub settings: Value,
    /// Their hash. It is empty once the file has been found to be gone.
    pub hash: String,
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
        Ok(Revision { name: name.into(), number, at, cause: cause.into(), settings })
    }

    pub fn applied_files(&self) -> Result<Vec<AppliedFile>> {
        self.all("SELECT file, root, settings, hash FROM agent_files", &[], |row| {
            let file = row.text()?;
            let (agent, path) = file.split_once('/').unwrap_or_default();
            Ok(AppliedFile {
                agent: agent.into(),
                path: path.into(),
                root: row.text()?,
                settings: row.json()?,
                hash: row.text()?,
            })
        })
    }

    pub fn note_applied_file(&self, AppliedFile { agent, path, root, settings, hash }: &AppliedFile) -> Result<()> {
        let upsert = "INSERT INTO agent_files (file, root, settings, hash) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (file) DO UPDATE SET root = ?2, settings = ?3, hash = ?4";
        self.sql.execute(upsert, cells![format!("{agent}/{path}"), root, settings.to_string(), hash]).map(drop)
    }

    pub fn forget_applied_file(&self, AppliedFile { agent, path, .. }: &AppliedFile) -> Result<()> {
        self.sql.execute("DELETE FROM agent_files WHERE file = ?1", cells![format!("{agent}/{path}")]).map(drop)
    }
}
