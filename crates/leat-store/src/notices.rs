//! The approvals that staff have yet to be told of.

use leat_core::Value;

use crate::sql::cells;
use crate::{Db, Result, RunKey, RunRow, now};

pub struct Notice {
    pub token: String,
    pub run: RunRow,
    pub question: Value,
    /// How often it has been sent before.
    pub attempts: i64,
}

impl Db<'_> {
    pub fn has_due_notices(&self) -> Result<bool> {
        Ok(self.sql.query_one("SELECT 1 FROM approvals WHERE notify_at <= ?1 LIMIT 1", cells![now()])?.is_some())
    }

    /// Takes some that are due. They fall due again after `lease_ms`, in case this process dies.
    pub fn take_notices(&self, limit: i64, lease_ms: i64) -> Result<Vec<Notice>> {
        let select =
            "SELECT token, run, question, notices FROM approvals WHERE notify_at <= ?1 ORDER BY notify_at LIMIT ?2";
        let mut notices = Vec::new();
        for mut row in self.sql.query(select, cells![now(), limit])? {
            let token = row.text()?;
            let update = "UPDATE approvals SET notify_at = ?2, notices = notices + 1 WHERE token = ?1";
            self.sql.execute(update, cells![&token, now() + lease_ms])?;
            if let Some(run) = self.run_by_key(RunKey(row.integer()?))? {
                notices.push(Notice { token, run, question: self.unpack(&row.text()?)?, attempts: row.integer()? });
            }
        }
        Ok(notices)
    }

    /// `None` once it has been delivered.
    pub fn notify_again_at(&self, token: &str, time: Option<i64>) -> Result<()> {
        self.sql.execute("UPDATE approvals SET notify_at = ?2 WHERE token = ?1", cells![token, time]).map(drop)
    }
}
