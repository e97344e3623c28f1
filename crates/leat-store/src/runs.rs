//! The record of each run.

use leat_core::{Name, Status, Value};

use crate::handovers::WORKERS;
use crate::sql::{Cell, Row, Sql, cells};
use crate::values::is_plain;
use crate::{ConversationId, Db, Rating, Record, Result, now};

const COLUMNS: &str =
    "key, id, app, status, owner, conversation, started_at, ended_at, tokens, served_as, end_user, pinned,
    rating, rating_comment, crashes";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunKey(pub(crate) i64);

#[derive(Clone)]
pub struct NewRun {
    pub id: String,
    pub app: String,
    pub conversation: Option<ConversationId>,
    pub batch_row: Option<String>,
    pub served_as: Option<String>,
    pub end_user: Option<String>,
    /// The inputs that its caller's key pins, as text.
    pub pinned: Option<String>,
    /// The hashes of the files that it is given.
    pub files: Vec<Name>,
    pub started_at: i64,
    pub start: Value,
}

#[derive(Clone, Debug)]
pub struct RunRow {
    pub key: RunKey,
    pub id: String,
    pub app: String,
    /// `Interrupted` if it is recorded as running and its process is gone.
    pub status: Status,
    pub conversation: Option<ConversationId>,
    pub started_at: i64,
    pub ended_at: Option<i64>,
    pub tokens: i64,
    /// The app that a server ran it as.
    pub served_as: Option<String>,
    pub end_user: Option<String>,
    pub pinned: Option<String>,
    pub rating: Rating,
    /// How often it has been resumed after a crash since it last ended or paused.
    pub crashes: i64,
}

/// How a run stands when its process lets go of it.
pub struct Ending<Step> {
    pub status: Status,
    pub tokens: i64,
    pub result: Value,
    pub trace: Vec<Step>,
}

#[derive(Clone, Default)]
pub struct RunFilter {
    pub app: Option<String>,
    pub served_as: Option<String>,
    pub end_user: Option<String>,
    pub pinned: Option<String>,
    pub status: Option<Status>,
    /// Text in its id, user, inputs or result. Large values are not searched, nor is a paused run's result,
    /// which holds what staff are asked.
    pub keyword: Option<String>,
    /// `like`, `dislike` or [`Rating::ANY`].
    pub rating: Option<String>,
    /// Begun at or after this time, and before that one.
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// Older than the run of this id.
    pub before: Option<String>,
    pub skip: usize,
    pub limit: usize,
}

impl RunFilter {
    /// Only the parts that are set go into the query, so that it can use their indexes.
    pub(crate) fn condition(&self, sql: &dyn Sql) -> (String, Vec<Cell<'_>>) {
        // An interrupted run is stored as running. The two are told apart once the rows are read.
        let status = self.status.map(|status| if status == Status::Interrupted { Status::Running } else { status });
        let keyword = self
            .keyword
            .as_ref()
            .map(|it| format!("%{}%", it.replace('!', "!!").replace('%', "!%").replace('_', "!_")));
        let parts = [
            ("app = ?", Cell::from(self.app.as_ref())),
            ("served_as = ?", self.served_as.as_ref().into()),
            ("end_user = ?", self.end_user.as_ref().into()),
            ("pinned = ?", self.pinned.as_ref().into()),
            ("status = ?", status.map(Status::name).into()),
            ("rating LIKE ?", self.rating.as_ref().into()),
            ("started_at >= ?", self.since.into()),
            ("started_at < ?", self.until.into()),
            (sql.run_has_text(), keyword.into()),
            ("key < (SELECT key FROM runs WHERE id = ?)", self.before.as_ref().into()),
        ];
        let mut condition = String::from("1 = 1");
        let mut cells = Vec::new();
        for (text, cell) in parts {
            if !matches!(cell, Cell::Null) {
                cells.push(cell);
                condition += " AND ";
                condition += &text.replace('?', &format!("?{}", cells.len()));
            }
        }
        (condition, cells)
    }
}

impl Db<'_> {
    /// Records a run as running in this process.
    pub fn create_run(&self, run: &NewRun) -> Result<RunKey> {
        let insert =
            "INSERT INTO runs (id, app, status, owner, conversation, batch_row, started_at, served_as, end_user,
            pinned, start) VALUES (?1, ?2, 'running', ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)";
        // A large part is stored under the run's key, which is not known yet.
        let plain_start = is_plain(&run.start).then(|| serde_json::to_string(&run.start)).transpose()?;
        let conversation = run.conversation.map(|it| it.0);
        let row = cells![
            &run.id,
            &run.app,
            self.sql.process_name(),
            conversation,
            run.batch_row.as_ref(),
            run.started_at,
            run.served_as.as_ref(),
            run.end_user.as_ref(),
            run.pinned.as_ref(),
            plain_start.as_deref().unwrap_or_default()
        ];
        let key = RunKey(self.sql.insert(insert, row)?);
        if plain_start.is_none() {
            self.set_start(key, &run.start)?;
        }
        run.files.iter().try_for_each(|hash| self.give_file(hash, &run.id))?;
        Ok(key)
    }

    pub fn set_start(&self, run: RunKey, start: &Value) -> Result<()> {
        self.sql
            .execute("UPDATE runs SET start = ?2 WHERE key = ?1", cells![run.0, self.pack_start(run, start)?])
            .map(drop)
    }

    /// Takes a run over. The caller has seen, in this transaction, that nobody is driving it.
    pub fn claim_run(&self, run: RunKey) -> Result<()> {
        let update = "UPDATE runs SET status = 'running', owner = ?2, ended_at = NULL, result = NULL, trace = NULL
            WHERE key = ?1";
        self.sql.execute(update, cells![run.0, self.sql.process_name()]).map(drop)
    }

    pub fn end_run(&self, run: RunKey, ending: &Ending<impl Record>) -> Result<()> {
        let update = "UPDATE runs SET status = ?2, owner = NULL, ended_at = ?3, tokens = ?4, result = ?5, trace = ?6,
            crashes = 0 WHERE key = ?1";
        let result = self.pack(run, &ending.result)?;
        let trace = self.pack_all(run, &ending.trace)?;
        self.sql.execute(update, cells![run.0, ending.status.name(), now(), ending.tokens, result, trace]).map(drop)
    }

    pub fn run(&self, id: &str) -> Result<Option<RunRow>> {
        Ok(self.runs_where("id = ?1", cells![id])?.pop())
    }

    pub fn run_by_key(&self, run: RunKey) -> Result<Option<RunRow>> {
        Ok(self.runs_where("key = ?1", cells![run.0])?.pop())
    }

    /// Whether a turn of the conversation is being run now.
    pub fn is_mid_turn(&self, conversation: ConversationId) -> Result<bool> {
        let runs = self.runs_where("conversation = ?1 AND status = 'running'", cells![conversation.0])?;
        Ok(runs.iter().any(|run| run.status == Status::Running))
    }

    pub fn last_run_of(&self, conversation: ConversationId) -> Result<Option<RunRow>> {
        Ok(self.runs_where("conversation = ?1 ORDER BY key + 0 DESC LIMIT 1", cells![conversation.0])?.pop())
    }

    /// The newest runs of a conversation that are not turns of it, since they have not succeeded. Oldest first.
    pub fn unfinished_runs(&self, conversation: ConversationId) -> Result<Vec<RunRow>> {
        let mut runs = Vec::new();
        // Any number of failures must not crowd out a run that waits.
        for statuses in ["'paused', 'running'", "'failed', 'stopped'"] {
            let condition = format!("conversation = ?1 AND status IN ({statuses}) ORDER BY key + 0 DESC LIMIT 20");
            runs.extend(self.runs_where(&condition, cells![conversation.0])?);
        }
        runs.sort_by_key(|run| run.key.0);
        Ok(runs)
    }

    /// Newest first.
    pub fn runs(&self, filter: &RunFilter) -> Result<Vec<RunRow>> {
        let (condition, cells) = filter.condition(self.sql);
        let newest_first = format!("{condition} ORDER BY key DESC");
        if let Some(status @ (Status::Running | Status::Interrupted)) = filter.status {
            // The database cannot tell these two apart, so it cannot cut the page either.
            let runs = self.runs_where(&newest_first, &cells)?.into_iter().filter(|run| run.status == status);
            return Ok(runs.skip(filter.skip).take(filter.limit).collect());
        }
        let limit = filter.limit.min(1 << 62);
        let offset = filter.skip.min(1 << 62);
        self.runs_where(&format!("{newest_first} LIMIT {limit} OFFSET {offset}"), &cells)
    }

    /// Interrupted runs count as running.
    pub fn count_runs(&self, filter: &RunFilter) -> Result<usize> {
        let (condition, cells) = filter.condition(self.sql);
        Ok(self.integer(&format!("SELECT count(*) FROM runs WHERE {condition}"), &cells)? as usize)
    }

    /// The name under which this process holds the runs that it makes or claims now.
    pub fn holder(&self) -> String {
        self.sql.process_name()
    }

    /// Fails if this process has lost its connection since it was `holder`. Another may have taken its runs since.
    pub fn require_holder(&self, holder: &str) -> Result<()> {
        if self.sql.process_name() == holder { Ok(()) } else { Err(crate::Error::LetGo) }
    }

    /// Whether this process is the one that drives it.
    pub fn is_ours(&self, run: RunKey) -> Result<bool> {
        let select = "SELECT 1 FROM runs WHERE key = ?1 AND owner = ?2";
        Ok(self.sql.query_one(select, cells![run.0, self.sql.process_name()])?.is_some())
    }

    pub(crate) fn runs_where(&self, condition: &str, parameters: &[Cell<'_>]) -> Result<Vec<RunRow>> {
        let read = |row: &mut Row| {
            Ok(RunRow {
                key: RunKey(row.integer()?),
                id: row.text()?,
                app: row.text()?,
                status: self.current_status(row.parsed()?, row.maybe_text()?)?,
                conversation: row.maybe_integer()?.map(ConversationId),
                started_at: row.integer()?,
                ended_at: row.maybe_integer()?,
                tokens: row.integer()?,
                served_as: row.maybe_text()?,
                end_user: row.maybe_text()?,
                pinned: row.maybe_text()?,
                rating: Rating::read(row)?,
                crashes: row.integer()?,
            })
        };
        self.all(&format!("SELECT {COLUMNS} FROM runs WHERE {condition}"), parameters, read)
    }

    fn current_status(&self, stored: Status, owner: Option<String>) -> Result<Status> {
        match owner {
            Some(owner) if owner != WORKERS && !self.sql.is_alive(&owner)? => Ok(Status::Interrupted),
            _ => Ok(stored),
        }
    }

    pub fn start_of(&self, run: RunKey) -> Result<Value> {
        self.packed_column("start", run)
    }

    pub fn fields_of_start(&self, run: RunKey, fields: &[&str]) -> Result<Value> {
        let json = self.first("SELECT start FROM runs WHERE key = ?1", cells![run.0], Row::text)?;
        json.map_or(Ok(Value::Null), |json| self.unpack_fields(&json, fields))
    }

    /// Null until the run has ended or paused.
    pub fn result_of(&self, run: RunKey) -> Result<Value> {
        self.packed_column("result", run)
    }

    pub fn trace_of(&self, run: RunKey) -> Result<Value> {
        self.packed_column("trace", run)
    }

    fn packed_column(&self, column: &str, run: RunKey) -> Result<Value> {
        let json = self.first(&format!("SELECT {column} FROM runs WHERE key = ?1"), cells![run.0], Row::maybe_text)?;
        json.flatten().map_or(Ok(Value::Null), |json| self.unpack(&json))
    }

    /// Counts a crash against the run. The count starts again when it ends or pauses.
    pub fn count_crash(&self, run: RunKey) -> Result<()> {
        self.sql.execute("UPDATE runs SET crashes = crashes + 1 WHERE key = ?1", cells![run.0]).map(drop)
    }

    /// This process is about to exit in good order, so the runs that it leaves are not to count that as a crash.
    pub fn excuse_own_runs(&self) -> Result<()> {
        let update = "UPDATE runs SET crashes = crashes - 1 WHERE status = 'running' AND owner = ?1";
        self.sql.execute(update, cells![self.sql.process_name()]).map(drop)
    }
}
