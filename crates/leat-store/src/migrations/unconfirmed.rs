//! SQLite 7 and PostgreSQL 4: a call that may have been sent is marked by its cause.

use leat_core::Value;

use crate::sql::cells;
use crate::values::MARK;
use crate::{Db, Error, Result, RunKey};

/// In SQLite 6 and PostgreSQL 3, this hint was the only mark of a call that may have been sent.
const UNCONFIRMED_HINT: &str = "resume the run once more to send it again";

/// A column of packed objects that may hold a failure.
struct Failures {
    table: &'static str,
    run_column: &'static str,
    column: &'static str,
    /// The top-level field that holds the failure.
    field: &'static str,
}

/// The failure of a call that may have been sent gains `"cause": "unconfirmed"`.
pub fn mark_unconfirmed(db: &Db<'_>) -> Result<()> {
    Failures { table: "journal", run_column: "run", column: "outcome", field: "failed" }.mark(db)?;
    Failures { table: "runs", run_column: "key", column: "result", field: "error" }.mark(db)
}

/// The same, and also in the workers' open calls.
pub fn mark_unconfirmed_with_calls(db: &Db<'_>) -> Result<()> {
    mark_unconfirmed(db)?;
    Failures { table: "calls", run_column: "run", column: "outcome", field: "failed" }.mark(db)
}

impl Failures {
    fn mark(&self, db: &Db<'_>) -> Result<()> {
        let Failures { table, run_column, column, field } = self;
        // The patterns only narrow the search. A large failure is in a blob, where the first cannot see its hint.
        let has_hint = format!("%{UNCONFIRMED_HINT}%");
        let is_in_blob = format!("%\"{field}\":{{\"{MARK}\"%");
        let select = format!("SELECT {run_column}, {column} FROM {table} WHERE {column} LIKE ?1 OR {column} LIKE ?2");
        let update = format!("UPDATE {table} SET {column} = ?3 WHERE {run_column} = ?1 AND {column} = ?2");
        for mut row in db.sql.query(&select, cells![has_hint, is_in_blob])? {
            let run = RunKey(row.integer()?);
            let packed = row.text()?;
            let value = match db.unpack(&packed) {
                // One damaged run must not keep the store from opening. It is reported when that run is read.
                Err(Error::Damaged(_)) => continue,
                value => value?,
            };
            // Packing makes a new blob if need be. The old one stays as it is, since other values may share it.
            if let Some(marked) = with_cause(&value, field) {
                db.sql.execute(&update, cells![run.0, packed, db.pack(run, &marked)?])?;
            }
        }
        Ok(())
    }
}

/// `None` unless `field` is a failure with the hint.
fn with_cause(value: &Value, field: &str) -> Option<Value> {
    let failure = value.get(field)?;
    if failure.get("hint")?.as_str()? != UNCONFIRMED_HINT {
        return None;
    }
    let mut failure = failure.as_object()?.clone();
    failure.insert("cause".into(), "unconfirmed".into());
    let mut marked = value.as_object()?.clone();
    marked.insert(field.into(), failure.into());
    Some(marked.into())
}
