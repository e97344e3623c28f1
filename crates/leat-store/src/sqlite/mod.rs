//! The embedded database: opening, migrating, and running queries.

mod checkpoints;
mod index;
mod owners;

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::hooks::Wal;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use self::checkpoints::Checkpoints;
pub use self::index::Posting;
use self::owners::Owners;
use crate::migrations::{self, Format};
use crate::readers::Opener;
use crate::sql::{Access, Cell, Row, Sql};
use crate::{Db, Error, Result, Store};

const FORMAT: Format = Format {
    baseline_version: 6,
    baseline: include_str!("../migrations/sqlite-6.sql"),
    migrations: &[
        migrations::mark_unconfirmed,
        migrations::share_fairly,
        migrations::keep_apart,
        migrations::describe_documents,
        migrations::count_spending,
    ],
};

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const CACHED_STATEMENTS: usize = 64;

pub struct Sqlite {
    connection: Connection,
    owners: Arc<Owners>,
}

impl Sqlite {
    /// Opens the writing connection, and makes or migrates the tables.
    pub fn open(home: &Path, fsync: bool) -> Result<Sqlite> {
        let path = &Store::file_in(home);
        DirBuilder::new().recursive(true).mode(0o700).create(home)?;
        if !path.exists() {
            // SQLite gives its other files the mode of this one.
            OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
        }
        let mut sqlite = Sqlite::new(Connection::open(path)?, Arc::new(Owners::alone()))?;
        // This comes first, so that a store in a format that we cannot read is left untouched.
        let version = sqlite.version()?;
        sqlite.enter_wal_mode()?;
        sqlite.connection.pragma_update(None, "synchronous", if fsync { "FULL" } else { "NORMAL" })?;
        sqlite.connection.pragma_update(None, "journal_size_limit", 4 << 20)?;
        if version < FORMAT.latest() {
            sqlite.migrate()?;
        }
        sqlite.owners = Arc::new(Owners::register(home)?);
        Ok(sqlite)
    }

    pub fn checkpoint_in_background(&mut self, home: &Path) -> Result<()> {
        let checkpoints = Checkpoints::of(Store::file_in(home));
        let after_commit = move |log: &mut Wal, pages| {
            checkpoints.after_commit(log, pages);
            Ok(())
        };
        Ok(self.connection.wal_hook(Some(after_commit))?)
    }

    pub fn in_memory() -> Result<Sqlite> {
        let sqlite = Sqlite::new(Connection::open_in_memory()?, Arc::new(Owners::alone()))?;
        sqlite.migrate()?;
        Ok(sqlite)
    }

    /// Gives a function that opens read-only connections to the same store.
    pub fn reader_opener(&self, home: &Path) -> Opener {
        let path = Store::file_in(home);
        let owners = self.owners.clone();
        Box::new(move || {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            Ok(Box::new(Sqlite::new(Connection::open_with_flags(&path, flags)?, owners.clone())?))
        })
    }

    fn new(connection: Connection, owners: Arc<Owners>) -> Result<Sqlite> {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        Ok(Sqlite { connection, owners })
    }

    fn version(&self) -> Result<usize> {
        let version: u32 = self.connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        FORMAT.check(version as usize)
    }

    /// In this mode, readers and the writer do not block each other. A restored backup may not be in it.
    fn enter_wal_mode(&self) -> Result<()> {
        let mode: String = self.connection.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
        if mode == "wal" {
            return Ok(());
        }
        // SQLite does not apply its busy timeout here, so processes that start together have to retry.
        retry_while_locked(|| {
            Ok(self.connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?)
        })
    }

    fn migrate(&self) -> Result<()> {
        self.begin(Access::Write)?;
        // The version is read again under the lock, since another process may have got here first.
        FORMAT.upgrade(self, self.version()?)?;
        self.connection.pragma_update(None, "user_version", FORMAT.latest() as u32)?;
        self.script("COMMIT")
    }

    /// Begins to write, unless that means waiting for another process.
    pub fn try_begin_write(&self) -> Result<()> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let begun = self.begin(Access::Write);
        self.connection.busy_timeout(BUSY_TIMEOUT)?;
        begun
    }

    /// Visits the rows one at a time, for results that may not fit in memory.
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

fn retry_while_locked(attempt: impl Fn() -> Result<()>) -> Result<()> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(Error::Locked) if began.elapsed() < BUSY_TIMEOUT => std::thread::sleep(Duration::from_millis(5)),
            result => return result,
        }
    }
}

impl Sql for Sqlite {
    fn begin(&self, access: Access) -> Result<()> {
        self.execute(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[]).map(drop)
    }

    fn script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn execute(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(parameters))?)
    }

    /// Avoids `RETURNING`, whose statement journal would make FTS5 write out its buffer for every row.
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

    /// It moves few pages at a time, since each goes through the log first, and the disk may be nearly full.
    fn shrink(&self) -> Result<bool> {
        let free_pages = || Db { sql: self }.integer("PRAGMA freelist_count", &[]);
        let before = free_pages()?;
        self.query("PRAGMA incremental_vacuum(256)", &[])?;
        Ok((1..before).contains(&free_pages()?))
    }

    fn run_has_text(&self) -> &'static str {
        "(id || coalesce(end_user, '') || coalesce(start ->> 'inputs', '')
            || CASE status WHEN 'paused' THEN '' ELSE coalesce(result, '') END) LIKE ? ESCAPE '!'"
    }

    /// Deleted rows linger in free pages, in the unused parts of other pages, and in the log.
    fn scrub(&self) -> Result<()> {
        self.script("VACUUM")?;
        // SQLite does not wait for another connection's checkpoint.
        retry_while_locked(|| {
            let is_busy = Db { sql: self }.integer("PRAGMA wal_checkpoint(TRUNCATE)", &[])? != 0;
            if is_busy { Err(Error::Locked) } else { Ok(()) }
        })
    }

    fn process_name(&self) -> String {
        self.owners.name.clone()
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
            Some(ErrorCode::CannotOpen) if std::fs::File::open("/dev/null").is_err() => Error::NoDescriptors,
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => Error::ReadOnly,
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Error::Locked,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Error::Damaged(error.to_string()),
            Some(ErrorCode::ConstraintViolation) if error.to_string().ends_with("runs.id") => Error::Begun,
            _ => Error::Other(error.to_string()),
        }
    }
}
