//! The shared database: connecting, migrating, and running queries.
//!
//! Advisory locks do here what file locks do for SQLite. One lets a single transaction write at a time. Each process
//! holds another for as long as it is connected, which is how the rest know that it is alive.

mod cells;
mod changes;
mod index;
mod tls;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use postgres::config::SslMode;
use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, Config, NoTls, Statement};

pub use self::changes::Changes;
use self::tls::Trust;
use crate::sql::{Cell, Row, Sql, cells};
use crate::sqlite::Sqlite;
use crate::{Error, Result};

/// The format's version is how many of these have been applied. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/postgres/1-everything.sql"),
    include_str!("../migrations/postgres/2-cluster.sql"),
    include_str!("../migrations/postgres/3-batches.sql"),
];

/// Where the keys of runs that have changed are announced.
pub const CHANNEL: &str = "leat_runs";

/// A machine that is lost, or a process that hangs in a transaction, gives up its locks within 15 seconds.
const SESSION: &str = "SET lock_timeout = '90s'; SET idle_in_transaction_session_timeout = '15s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 4";

/// PostgreSQL would pass over it, and the tables would be made in the next one.
const MISSING_SCHEMA: &str = r#"SELECT first FROM trim(split_part(current_setting('search_path'), ',', 1)) AS first
    WHERE first <> '"$user"' AND NOT EXISTS (SELECT FROM pg_namespace WHERE oid = to_regnamespace(first) AND nspname = current_schema())"#;

const BEGIN_READING: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
const BEGIN_WRITING: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtextextended('leat ' || current_schema(), 0))";

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_STATEMENTS: usize = 256;

/// Where a PostgreSQL database is.
#[derive(Clone)]
pub struct Database {
    pub url: String,
    /// A relative `sslrootcert` is in this folder.
    pub folder: PathBuf,
    /// Authorities to trust beside the system's, if the URL names none.
    pub cert_file: Option<PathBuf>,
}

pub struct Postgres {
    config: Config,
    trust: Trust,
    /// Made by the first transaction, and by the first after it was lost.
    connection: RefCell<Option<Connection>>,
    stemmer: RefCell<Option<Sqlite>>,
}

struct Connection {
    client: Client,
    name: String,
    statements: HashMap<String, Statement>,
}

impl Postgres {
    pub fn new(database: &Database) -> Result<Postgres> {
        // Part of the password would be taken for a host or a database, which messages name.
        if database.url.matches('@').count() > 1 {
            return Err(Error::BadUrl("it has more than one `@`".into()));
        }
        let (url, trust) = tls::split(database);
        let mut config: Config = url.parse().map_err(|error| Error::BadUrl(described(&error)))?;
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(PATIENCE));
        config.keepalives_idle(PATIENCE).keepalives_interval(PATIENCE).keepalives_retries(2);
        Ok(Postgres { config, trust, connection: RefCell::default(), stemmer: RefCell::default() })
    }

    /// For messages, so without the password.
    pub fn place(&self) -> String {
        format!("the PostgreSQL database `{}`", self.config.get_dbname().or(self.config.get_user()).unwrap_or_default())
    }

    fn client(&self) -> Result<Client> {
        let client = if self.config.get_ssl_mode() == SslMode::Disable {
            self.config.connect(NoTls)
        } else {
            self.config.connect(self.trust.connector()?)
        };
        client.map_err(|error| match described(&error) {
            said if error.as_db_error().is_none() && said.contains("TLS") => Error::Untrusted(said),
            said => Error::Unreachable(said),
        })
    }

    fn connect(&self) -> Result<()> {
        let (client, name) = (self.client()?, uuid::Uuid::new_v4().simple().to_string());
        self.connection.replace(Some(Connection { client, name, statements: HashMap::new() }));
        self.prepare_session().inspect_err(|_| drop(self.connection.take()))
    }

    fn prepare_session(&self) -> Result<()> {
        self.script(SESSION)?;
        if let Some(mut missing) = self.query_one(MISSING_SCHEMA, &[])? {
            return Err(Error::Refused(format!("the schema {} does not exist, or may not be used", missing.text())));
        }
        self.execute("SELECT pg_advisory_lock(hashtextextended(?1, 0))", cells![self.me()])?;
        if self.version()? < MIGRATIONS.len() {
            self.script(BEGIN_WRITING)?;
            self.script("CREATE TABLE IF NOT EXISTS leat_format AS SELECT 0::bigint AS version")?;
            // Another process may have got here first.
            MIGRATIONS[self.version()?..].iter().try_for_each(|migration| self.script(migration))?;
            self.script(&format!("UPDATE leat_format SET version = {}; COMMIT", MIGRATIONS.len()))?;
        }
        Ok(())
    }

    fn version(&self) -> Result<usize> {
        let is_made = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'leat_format'";
        if self.query_one(is_made, &[])?.is_none() {
            return Ok(0);
        }
        match self.query_one("SELECT version FROM leat_format", &[])?.map_or(0, |mut row| row.integer() as usize) {
            found if found > MIGRATIONS.len() => Err(Error::Newer { found, known: MIGRATIONS.len() }),
            version => Ok(version),
        }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> std::result::Result<T, postgres::Error>) -> Result<T> {
        let mut connection = self.connection.borrow_mut();
        Ok(work(connection.as_mut().ok_or_else(|| Error::Unreachable("there is no connection".into()))?)?)
    }

    /// Statements that have no parameters.
    pub fn script(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.client.batch_execute(sql))
    }
}

impl Connection {
    fn prepared(&mut self, sql: &str) -> std::result::Result<Statement, postgres::Error> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() == MOST_STATEMENTS {
            self.statements.clear();
        }
        let statement = self.client.prepare(&sql.replace('?', "$"))?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

impl Sql for Postgres {
    fn begin(&self, writes: bool) -> Result<()> {
        let begin = if writes { BEGIN_WRITING } else { BEGIN_READING };
        match self.script(begin) {
            Err(Error::Unreachable(_)) => self.connect().and_then(|()| self.script(begin)),
            begun => begun,
        }
    }

    fn execute(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<usize> {
        self.with(|connection| {
            if parameters.is_empty() {
                return connection.client.batch_execute(sql).map(|()| 0);
            }
            let statement = connection.prepared(sql)?;
            let mut rows = connection.client.query_raw(&statement, parameters)?;
            while rows.next()?.is_some() {}
            Ok(rows.rows_affected().unwrap_or(0) as usize)
        })
    }

    fn insert(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<i64> {
        Ok(self.query_one(&format!("{sql} RETURNING key"), parameters)?.map_or(0, |mut row| row.integer()))
    }

    fn query(&self, sql: &str, parameters: &[Cell<'_>]) -> Result<Vec<Row>> {
        let read = |row: postgres::Row| {
            let cells = (0..row.len()).map(|column| row.try_get(column));
            Ok(Row(cells.collect::<std::result::Result<Vec<Cell<'static>>, _>>()?.into_iter()))
        };
        self.with(|connection| {
            let statement = connection.prepared(sql)?;
            connection.client.query_raw(&statement, parameters)?.map(read).collect()
        })
    }

    /// The server's own vacuum sees to it.
    fn shrink(&self) -> Result<()> {
        Ok(())
    }

    /// Its JSON functions refuse an escaped NUL.
    fn run_has_text(&self) -> &'static str {
        r"(id || coalesce(end_user, '') || coalesce(replace(start, '\u0000', '\u0001')::json ->> 'inputs', '')
            || coalesce(result, '')) ILIKE ? ESCAPE '!'"
    }

    fn me(&self) -> String {
        self.connection.borrow().as_ref().map(|connection| connection.name.clone()).unwrap_or_default()
    }

    fn is_alive(&self, process: &str) -> Result<bool> {
        let is_held = "SELECT 1 WHERE NOT pg_try_advisory_xact_lock_shared(hashtextextended(?1, 0))";
        Ok(process == self.me() || self.query_one(is_held, cells![process])?.is_some())
    }
}

fn described(error: &postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(said), _) => said.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Error {
        let is_lost = error.is_closed()
            || std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>())
            || error.as_db_error().is_some_and(|said| said.parsed_severity() == Some(postgres::error::Severity::Fatal));
        match error.code() {
            Some(&SqlState::DISK_FULL) => Error::Full,
            Some(&SqlState::LOCK_NOT_AVAILABLE) => Error::Locked,
            _ if error.as_db_error().and_then(|said| said.constraint()) == Some("runs_id_key") => Error::Begun,
            _ if is_lost => Error::Unreachable(described(&error)),
            _ => Error::Refused(described(&error)),
        }
    }
}
