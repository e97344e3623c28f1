//! How many runs there were, over time.

use serde::Serialize;

use crate::sql::cells;
use crate::{Db, Result};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Period {
    pub runs: i64,
    pub failed: i64,
    /// The mean duration of the runs that succeeded.
    pub mean_ms: Option<i64>,
}

impl Db<'_> {
    /// Counts the runs in each of `count` periods, each `length` long, from `since`.
    pub fn activity(&self, app: Option<&str>, since: i64, length: i64, count: usize) -> Result<Vec<Period>> {
        let select = "SELECT (started_at - ?1) / ?2, count(*), count(CASE status WHEN 'failed' THEN 1 END),
            CAST(avg(CASE status WHEN 'succeeded' THEN ended_at - started_at END) AS BIGINT)
            FROM runs WHERE started_at >= ?1 AND (?3 = '' OR served_as = ?3) GROUP BY 1";
        let mut periods = vec![Period::default(); count];
        for mut row in self.sql.query(select, cells![since, length, app.unwrap_or_default()])? {
            if let Some(period) = periods.get_mut(row.integer()? as usize) {
                *period = Period { runs: row.integer()?, failed: row.integer()?, mean_ms: row.maybe_integer()? };
            }
        }
        Ok(periods)
    }
}
