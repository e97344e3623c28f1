//! Makes a new store's tables, and brings an older store up to date. A released baseline or migration never changes.

mod retrieval;
mod safety;
mod sharing;
mod spending;
mod unconfirmed;

pub use self::retrieval::describe_documents;
pub use self::safety::keep_apart;
pub use self::sharing::{share_fairly, share_fairly_on_postgres};
pub use self::spending::count_spending;
pub use self::unconfirmed::{mark_unconfirmed, mark_unconfirmed_with_calls};
use crate::sql::Sql;
use crate::{Db, Error, Result};

/// The formats of one kind of database. Version 0 is a database with no tables yet.
pub struct Format {
    /// The oldest version that can be opened.
    pub baseline_version: usize,
    /// The SQL that makes the tables of that version.
    pub baseline: &'static str,
    /// Each one leads to the next version.
    pub migrations: &'static [fn(&Db<'_>) -> Result<()>],
}

impl Format {
    pub fn latest(&self) -> usize {
        self.baseline_version + self.migrations.len()
    }

    /// Refuses a version that cannot be opened.
    pub fn check(&self, found: usize) -> Result<usize> {
        if found > self.latest() {
            return Err(Error::Newer { found, known: self.latest() });
        }
        if (1..self.baseline_version).contains(&found) {
            return Err(Error::Older { found, oldest: self.baseline_version });
        }
        Ok(found)
    }

    /// Goes from a checked version to the latest, in the caller's transaction.
    pub fn upgrade(&self, sql: &dyn Sql, version: usize) -> Result<()> {
        if version == 0 {
            sql.script(self.baseline)?;
        }
        let applied = version.saturating_sub(self.baseline_version);
        self.migrations[applied..].iter().try_for_each(|migrate| migrate(&Db { sql }))
    }
}
