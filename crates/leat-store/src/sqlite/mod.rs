//! The embedded database: opening, migrating, and running queries.

mod index;
mod owners;

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

pub use self::index::Posting;
use self::owners::Owners;
use crate::sql::{Cell, Row, Sql};
use crate::{Error, Result, Store};

/// The format's version is how many of these have been applied. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/sqlite/1-runs.sql"),
    include_str!("../migrations/sqlite/2-knowledge.sql"),
    include_str!("../migrations/sqlite/3-agents.sql"),
    include_str!("../migrations/sqlite/4-serving.sql"),
    include_str!("../migrations/sqlite/5-activity.sql"),
    include_str!("../migrations/sqlite/6-batches.sql"),
];

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Sqlite {
    connection: Connection,
    owners: Owners,
}

impl Sqlite {
    pub fn open(home: &Path, fsync: bool) -> Result<Sqlite> {
        let path = &Store::file_in(home);
        // SQLite gives its other files the mode of this one.
        DirBuilder::new().recursive(true).mode(0o700).create(home)?;
        if !path.exists() {
            OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
        }
        let sqlite = Sqlite { connection: Connection::open(path)?, owners: Owners::alone() };
        sqlite.connection.busy_timeout(PATIENCE)?;
        let version = sqlite.version()?;
        if version == 0 {
            sqlite.enter_wal_mode()?;
        }
        sqlite.connection.pragma_update(None, "synchronous", if fsync { "FULL" } else { "NORMAL" })?;
        sqlite.connection.pragma_update(None, "journal_size_limit", 4 << 20)?;
        Ok(Sqlite { connection: sqlite.migrated_from(version)?.connection, owners: Owners::register(home)? })
    }

    pub fn in_memory() -> Result<Sqlite> {
        Sqlite { connection: Connection::open_in_memory()?, owners: Owners::alone() }.migrated_from(0)
    }

    fn version(&self) -> Result<usize> {
        match self.connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize {
            found if found > MIGRATIONS.len() => Err(Error::Newer { found, known: MIGRATIONS.len() }),
            version => Ok(version),
        }
    }

    /// SQLite does not wait for the lock here, so processes that start together must.
    fn enter_wal_mode(&self) -> Result<()> {
        let began = Instant::now();
        loop {
            match self
                .connection
                .execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                .map_err(Error::from)
            {
                Err(Error::Locked) if began.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(5)),
                entered => return entered,
            }
        }
    }

    fn migrated_from(self, version: usize) -> Result<Sqlite> {
        self.connection.set_prepared_statement_cache_capacity(64);
        if version < MIGRATIONS.len() {
            self.begin(true)?;
            // Another process may have got here first.
            MIGRATIONS[self.version()?..].iter().try_for_each(|migration| self.connection.execute_batch(migration))?;
            self.connection.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            self.execute("COMMIT", &[])?;
        }
        Ok(self)
    }

    /// Begins to write, unless that means waiting for another process.
    pub fn begin_at_once(&self) -> Result<()> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let begun = self.begin(true);
        self.connection.busy_timeout(PATIENCE)?;
        begun
    }

    /// For results that may not fit in memory.
    pub fn each_row(&self, sql: &str, parameters: &[Cell<'_>], mut take: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let columns = statement.column_count();
        let mut rows = statement.query(params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            let cells = (0..columns).map(|column| row.get_ref(column).map(cell));
            take(Row(cells.collect::<rusqlite::Result<Vec<_>>>()?.into_iter()))?;
        }
        Ok(())
    }
}

impl Sql for Sqlite {
    fn begin(&self, writes: bool) -> Result<()> {
        self.execute(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[]).map(drop)
    }

    fn execute(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(parameters))?)
    }

    /// Not by `RETURNING`, whose statement journal would make FTS5 write out its buffer for every row.
    fn insert(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<i64> {
        self.execute(sql, parameters).map(|_| self.connection.last_insert_rowid())
    }

    fn query(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each_row(sql, parameters, |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    fn shrink(&self) -> Result<()> {
        self.query("PRAGMA incremental_vacuum", &[]).map(drop)
    }

    fn run_has_text(&self) -> &'static str {
        "(id || coalesce(end_user, '') || coalesce(start ->> 'inputs', '') || coalesce(result, '')) LIKE ? ESCAPE '!'"
    }

    fn me(&self) -> String {
        self.owners.me.clone()
    }

    fn is_alive(&self, process: &str) -> Result<bool> {
        Ok(self.owners.is_alive(process))
    }
}

fn cell(value: ValueRef<'_>) -> Cell<'static> {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Real(number) => Cell::Real(number),
        ValueRef::Text(text) => Cell::Text(String::from_utf8_lossy(text).into_owned().into()),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes.to_vec().into()),
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Cell::Null => ValueRef::Null,
            Cell::Integer(number) => ValueRef::Integer(*number),
            Cell::Real(number) => ValueRef::Real(*number),
            Cell::Text(text) => ValueRef::Text(text.as_bytes()),
            Cell::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Error::Full,
            Some(ErrorCode::SystemIoFailure) => Error::Other(format!("{error}; the disk may be full or failing")),
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => Error::ReadOnly,
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Error::Locked,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Error::Damaged(error.to_string()),
            Some(ErrorCode::ConstraintViolation) if error.to_string().ends_with("runs.id") => Error::Begun,
            _ => Error::Other(error.to_string()),
        }
    }
}
