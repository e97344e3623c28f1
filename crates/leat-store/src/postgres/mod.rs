//! The shared database: connecting, migrating, and running queries.
//!
//! Advisory locks do here what file locks do for SQLite. Writers take those of their [`Scope`]. Each
//! process holds another on its writing connection, which is how the rest know that it is alive.

mod cells;
mod changes;
mod index;
mod tls;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use postgres::config::SslMode;
use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, Config, NoTls, Statement};

pub use self::changes::Changes;
use leat_core::lock;

use self::tls::Trust;
use crate::migrations::{self, Format};
use crate::readers::Opener;
use crate::sql::{Access, Cell, Row, Sql, cells};
use crate::sqlite::Sqlite;
use crate::{Db, Error, Result, Scope};

const FORMAT: Format = Format {
    baseline_version: 3,
    baseline: include_str!("../migrations/postgres-3.sql"),
    migrations: &[
        migrations::mark_unconfirmed_with_calls,
        migrations::share_fairly_on_postgres,
        migrations::keep_apart,
        migrations::describe_documents,
        migrations::count_spending,
    ],
};

/// Where the keys of runs that have changed are announced.
pub const CHANNEL: &str = "leat_runs";

/// A machine that is lost, or a process that hangs in a transaction, gives up its locks within 15 seconds.
const SESSION: &str = "SET lock_timeout = '90s'; SET idle_in_transaction_session_timeout = '15s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 4";

/// Finds a first schema of the search path that is missing. PostgreSQL would silently use the next one.
const MISSING_SCHEMA: &str = r#"SELECT first FROM trim(split_part(current_setting('search_path'), ',', 1)) AS first
    WHERE first <> '"$user"'
    AND NOT EXISTS (SELECT FROM pg_namespace WHERE oid = to_regnamespace(first) AND nspname = current_schema())"#;

const BEGIN_READING: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
const BEGIN_WRITING: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT pg_advisory_xact_lock(hashtextextended('leat ' || current_schema(), 0))";

/// The lock on everything is only shared, and the numbers of the scope's own locks follow.
const BEGIN_WRITING_SOME: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT pg_advisory_xact_lock_shared(hashtextextended('leat ' || current_schema(), 0));
    SELECT pg_advisory_xact_lock(hashtext(current_schema()), number) FROM unnest";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(10);
const CACHED_STATEMENTS: usize = 256;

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
    /// Only the connection that writes holds the lock that shows this process to be alive.
    role: Access,
    /// The name of that lock. The writer picks a new one each time it connects, and its readers share it.
    process_name: Arc<Mutex<String>>,
    /// Made by the first transaction, and by the first after it was lost.
    connection: RefCell<Option<Connection>>,
    stemmer: RefCell<Option<Sqlite>>,
}

struct Connection {
    client: Client,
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
        if !url.contains("sslmode=") && config.get_hosts().iter().any(tls::may_be_far) {
            config.ssl_mode(SslMode::Require);
        }
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
        config.keepalives_idle(KEEPALIVE).keepalives_interval(KEEPALIVE).keepalives_retries(2);
        Ok(Postgres::unconnected(config, trust, Access::Write, Arc::default()))
    }

    /// Gives a function that makes reading connections to the same database.
    pub fn reader_opener(&self) -> Opener {
        let config = self.config.clone();
        let trust = self.trust.clone();
        let process_name = self.process_name.clone();
        Box::new(move || {
            Ok(Box::new(Postgres::unconnected(config.clone(), trust.clone(), Access::Read, process_name.clone())))
        })
    }

    fn unconnected(config: Config, trust: Trust, role: Access, process_name: Arc<Mutex<String>>) -> Postgres {
        Postgres { config, trust, role, process_name, connection: RefCell::default(), stemmer: RefCell::default() }
    }

    /// Names the database in messages, without the password.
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
            message if error.as_db_error().is_none() && message.contains("TLS") => Error::Untrusted(message),
            message => Error::Unreachable(message),
        })
    }

    fn connect(&self) -> Result<()> {
        let client = self.client()?;
        self.connection.replace(Some(Connection { client, statements: HashMap::new() }));
        self.prepare_session().inspect_err(|_| drop(self.connection.take()))
    }

    fn prepare_session(&self) -> Result<()> {
        self.script(SESSION)?;
        if let Some(mut missing) = self.query_one(MISSING_SCHEMA, &[])? {
            return Err(Error::Refused(format!("the schema {} does not exist, or may not be used", missing.text()?)));
        }
        if self.role == Access::Write {
            let name = uuid::Uuid::new_v4().simple().to_string();
            self.execute("SELECT pg_advisory_lock(hashtextextended(?1, 0))", cells![&name])?;
            *lock(&self.process_name) = name;
        }
        // A reader migrates too, since it may be the first to connect.
        if self.version()? < FORMAT.latest() {
            self.migrate()?;
        }
        Ok(())
    }

    fn migrate(&self) -> Result<()> {
        self.script(BEGIN_WRITING)?;
        self.script("CREATE TABLE IF NOT EXISTS leat_format AS SELECT 0::bigint AS version")?;
        // The version is read again under the lock, since another process may have got here first.
        FORMAT.upgrade(self, self.version()?)?;
        self.script(&format!("UPDATE leat_format SET version = {}; COMMIT", FORMAT.latest()))
    }

    fn version(&self) -> Result<usize> {
        let is_made = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'leat_format'";
        if self.query_one(is_made, &[])?.is_none() {
            return Ok(0);
        }
        let version = Db { sql: self }.integer("SELECT version FROM leat_format", &[])?;
        FORMAT.check(version as usize)
    }

    fn begin_with(&self, statements: &str) -> Result<()> {
        match self.script(statements) {
            Err(Error::Unreachable(_)) => self.connect().and_then(|()| self.script(statements)),
            begun => begun,
        }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> std::result::Result<T, postgres::Error>) -> Result<T> {
        let mut connection = self.connection.borrow_mut();
        Ok(work(connection.as_mut().ok_or_else(|| Error::Unreachable("there is no connection".into()))?)?)
    }
}

impl Connection {
    fn prepared(&mut self, sql: &str) -> std::result::Result<Statement, postgres::Error> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() == CACHED_STATEMENTS {
            self.statements.clear();
        }
        let statement = self.client.prepare(&sql.replace('?', "$"))?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

impl Sql for Postgres {
    fn begin(&self, access: Access) -> Result<()> {
        self.begin_with(if access == Access::Write { BEGIN_WRITING } else { BEGIN_READING })
    }

    fn begin_writing(&self, scope: &Scope) -> Result<()> {
        let Scope::Only(locks) = scope else { return self.begin(Access::Write) };
        let numbers = locks.iter().map(i32::to_string).collect::<Vec<_>>().join(",");
        self.begin_with(&format!("{BEGIN_WRITING_SOME}('{{{numbers}}}'::int[]) AS number"))
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.client.batch_execute(sql))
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
        Db { sql: self }.integer(&format!("{sql} RETURNING key"), parameters)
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

    /// The server's own vacuum does this.
    fn shrink(&self) -> Result<bool> {
        Ok(false)
    }

    /// PostgreSQL's JSON functions refuse an escaped NUL, so it is replaced first.
    fn run_has_text(&self) -> &'static str {
        r"(id || coalesce(end_user, '') || coalesce(replace(start, '\u0000', '\u0001')::json ->> 'inputs', '')
            || CASE status WHEN 'paused' THEN '' ELSE coalesce(result, '') END) ILIKE ? ESCAPE '!'"
    }

    /// The server's own vacuum does this, in its own time.
    fn scrub(&self) -> Result<()> {
        Ok(())
    }

    fn own_tables_of_runs(&self) -> &'static [&'static str] {
        &["call_texts"]
    }

    fn process_name(&self) -> String {
        lock(&self.process_name).clone()
    }

    fn is_alive(&self, process: &str) -> Result<bool> {
        // The writer cannot see its own lock. A reader can, and so notices when the writer has been cut off.
        if self.role == Access::Write && process == self.process_name() {
            return Ok(true);
        }
        let is_held = "SELECT 1 WHERE NOT pg_try_advisory_xact_lock_shared(hashtextextended(?1, 0))";
        Ok(self.query_one(is_held, cells![process])?.is_some())
    }
}

fn described(error: &postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(db_error), _) => db_error.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Error {
        let is_lost = error.is_closed()
            || std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>())
            || error
                .as_db_error()
                .is_some_and(|db_error| db_error.parsed_severity() == Some(postgres::error::Severity::Fatal));
        match error.code() {
            Some(&SqlState::DISK_FULL) => Error::Full,
            Some(&SqlState::LOCK_NOT_AVAILABLE) => Error::Locked,
            _ if error.as_db_error().and_then(|db_error| db_error.constraint()) == Some("runs_id_key") => Error::Begun,
            _ if is_lost => Error::Unreachable(described(&error)),
            _ => Error::Refused(described(&error)),
        }
    }
}
