//! The outcomes that a run has been given, and the approvals that it waits for.

use leat_core::Value;

use crate::sql::{Row, cells};
use crate::{Db, Result, RunKey, RunRow, now};

#[derive(Clone, Debug)]
pub struct Entry {
    /// The effect's key.
    pub effect: String,
    pub position: i64,
    pub edition: i64,
    pub request_hash: String,
    pub at: i64,
    /// `None` for a call that may have been sent, and is not safe to repeat.
    pub outcome: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct Approval {
    pub token: String,
    pub effect: String,
    pub request_hash: String,
    pub due_at: Option<i64>,
    pub question: Value,
}

impl Db<'_> {
    /// Replaces any entry for the same effect.
    pub fn record(&self, run: RunKey, entry: &Entry) -> Result<()> {
        let upsert = "INSERT INTO journal (run, effect, position, edition, request_hash, at, outcome)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
            ON CONFLICT (run, effect) DO UPDATE SET position = ?3, edition = ?4, request_hash = ?5, at = ?6, outcome = ?7";
        let outcome = entry.outcome.as_ref().map(|outcome| self.pack(run, outcome)).transpose()?;
        let Entry { effect, position, edition, request_hash, at, .. } = entry;
        self.sql.execute(upsert, cells![run.0, effect, *position, *edition, request_hash, *at, outcome]).map(drop)
    }

    pub fn journal(&self, run: RunKey) -> Result<Vec<Entry>> {
        self.journal_from(run, i64::MIN)
    }

    /// In no order.
    pub fn journal_from(&self, run: RunKey, position: i64) -> Result<Vec<Entry>> {
        let select = "SELECT effect, position, edition, request_hash, at, outcome FROM journal
            WHERE run = ?1 AND position >= ?2";
        let read = |mut row: Row| {
            Ok(Entry {
                effect: row.text(),
                position: row.integer(),
                edition: row.integer(),
                request_hash: row.text(),
                at: row.integer(),
                outcome: row.maybe_text().map(|json| self.unpack(&json)).transpose()?,
            })
        };
        self.sql.query(select, cells![run.0, position])?.into_iter().map(read).collect()
    }

    pub fn forget(&self, run: RunKey, effect: &str) -> Result<()> {
        self.sql.execute("DELETE FROM journal WHERE run = ?1 AND effect = ?2", cells![run.0, effect]).map(drop)
    }

    pub fn ask(&self, run: RunKey, approval: &Approval) -> Result<()> {
        let insert = "INSERT INTO approvals (token, run, effect, request_hash, due_at, question)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        let Approval { token, effect, request_hash, due_at, question } = approval;
        self.sql
            .execute(insert, cells![token, run.0, effect, request_hash, *due_at, self.pack(run, question)?])
            .map(drop)
    }

    pub fn withdraw(&self, token: &str) -> Result<()> {
        let close = "INSERT INTO closed_approvals (token, run, expired)
            SELECT token, run, CASE WHEN due_at <= ?2 THEN 1 ELSE 0 END FROM approvals WHERE token = ?1";
        self.sql.execute(close, cells![token, now()])?;
        self.sql.execute("DELETE FROM approvals WHERE token = ?1", cells![token]).map(drop)
    }

    /// A token's run, and its question; or, if it no longer works, whether that is because its time ran out.
    pub fn approval(&self, token: &str) -> Result<Option<(RunKey, std::result::Result<Value, bool>)>> {
        if let Some(mut row) =
            self.sql.query_one("SELECT run, question FROM approvals WHERE token = ?1", cells![token])?
        {
            return Ok(Some((RunKey(row.integer()), Ok(self.unpack(&row.text())?))));
        }
        let closed = self.sql.query_one("SELECT run, expired FROM closed_approvals WHERE token = ?1", cells![token])?;
        Ok(closed.map(|mut row| (RunKey(row.integer()), Err(row.integer() == 1))))
    }

    /// Each question with its run, oldest first.
    pub fn waiting_approvals(&self, limit: i64) -> Result<Vec<(RunRow, Value)>> {
        let read = |mut row: Row| {
            self.run_by_key(RunKey(row.integer()))?.map(|run| Ok((run, self.unpack(&row.text())?))).transpose()
        };
        let rows =
            self.sql.query("SELECT run, question FROM approvals ORDER BY run, effect LIMIT ?1", cells![limit])?;
        rows.into_iter().filter_map(|row| read(row).transpose()).collect()
    }

    /// The ids of those that are paused.
    pub fn runs_with_approvals_due_by(&self, time: i64) -> Result<Vec<String>> {
        let select = "SELECT id FROM runs WHERE key IN (SELECT run FROM approvals
            WHERE due_at <= ?1) AND status || '' = 'paused'";
        Ok(self.sql.query(select, cells![time])?.into_iter().map(|mut row| row.text()).collect())
    }

    pub fn approvals(&self, run: RunKey) -> Result<Vec<Approval>> {
        let select = "SELECT token, effect, request_hash, due_at, question FROM approvals WHERE run = ?1";
        let read = |mut row: Row| {
            let (token, effect, request_hash, due_at) = (row.text(), row.text(), row.text(), row.maybe_integer());
            Ok(Approval { token, effect, request_hash, due_at, question: self.unpack(&row.text())? })
        };
        self.sql.query(select, cells![run.0])?.into_iter().map(read).collect()
    }
}
