//! The time up to which each schedule has been handled.

use crate::sql::{Row, cells};
use crate::{Db, Result};

impl Db<'_> {
    pub fn schedule_done_until(&self, name: &str) -> Result<Option<i64>> {
        self.first("SELECT done_until FROM schedules WHERE name = ?1", cells![name], Row::integer)
    }

    pub fn advance_schedule(&self, name: &str, until: i64) -> Result<()> {
        let upsert = "INSERT INTO schedules (name, done_until) VALUES (?1, ?2)
            ON CONFLICT (name) DO UPDATE SET done_until = ?2 WHERE schedules.done_until < ?2";
        self.sql.execute(upsert, cells![name, until]).map(drop)
    }
}
