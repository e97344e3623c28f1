//! The record of each run.

use leat_core::Value;

use crate::sql::{Row, cells};
use crate::{ConversationId, Db, Result, now};

const RUNNING: &str = "running";
const INTERRUPTED: &str = "interrupted";
const COLUMNS: &str = "key, id, app, status, owner, conversation, started_at, ended_at, tokens";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunKey(pub(crate) i64);

pub struct NewRun {
    pub id: String,
    pub app: String,
    pub conversation: Option<ConversationId>,
    pub batch_row: Option<String>,
    pub started_at: i64,
    pub start: Value,
}

#[derive(Clone, Debug)]
pub struct RunRow {
    pub key: RunKey,
    pub id: String,
    pub app: String,
    /// `interrupted` if it is recorded as running and its process is gone.
    pub status: String,
    pub conversation: Option<ConversationId>,
    pub started_at: i64,
    pub ended_at: Option<i64>,
    pub tokens: i64,
}

/// How a run stands when its process lets go of it.
pub struct Ending {
    pub status: &'static str,
    pub tokens: i64,
    pub result: Value,
    pub trace: Value,
}

#[derive(Default)]
pub struct RunFilter {
    pub app: Option<String>,
    pub status: Option<String>,
    pub limit: usize,
}

pub struct Prune {
    pub started_before: i64,
    /// The newest this many stay, however old.
    pub keep: usize,
}

impl Db<'_> {
    /// Records a run as running in this process.
    pub fn create_run(&self, run: &NewRun) -> Result<RunKey> {
        let insert = "INSERT INTO runs (id, app, status, owner, conversation, batch_row, started_at, start)
            VALUES (?1, ?2, 'running', ?3, ?4, ?5, ?6, '')";
        let conversation = run.conversation.map(|it| it.0);
        let row = cells![&run.id, &run.app, &self.owners.me, conversation, run.batch_row.as_ref(), run.started_at];
        let key = RunKey(self.sql.insert(insert, row)?);
        self.set_start(key, &run.start)?;
        Ok(key)
    }

    pub fn set_start(&self, run: RunKey, start: &Value) -> Result<()> {
        self.sql.execute("UPDATE runs SET start = ?2 WHERE key = ?1", cells![run.0, self.pack(run, start)?]).map(drop)
    }

    /// Takes a run over. The caller has seen, in this transaction, that nobody is driving it.
    pub fn claim_run(&self, run: RunKey) -> Result<()> {
        let update = "UPDATE runs SET status = 'running', owner = ?2, ended_at = NULL, result = NULL, trace = NULL WHERE key = ?1";
        self.sql.execute(update, cells![run.0, &self.owners.me]).map(drop)
    }

    pub fn end_run(&self, run: RunKey, ending: &Ending) -> Result<()> {
        let update = "UPDATE runs SET status = ?2, owner = NULL, ended_at = ?3, tokens = ?4, result = ?5, trace = ?6 WHERE key = ?1";
        let (result, trace) = (self.pack(run, &ending.result)?, self.pack(run, &ending.trace)?);
        self.sql.execute(update, cells![run.0, ending.status, now(), ending.tokens, result, trace]).map(drop)
    }

    pub fn run(&self, id: &str) -> Result<Option<RunRow>> {
        Ok(self.runs_where("id = ?1", cells![id])?.pop())
    }

    pub fn run_of_batch_row(&self, row: &str) -> Result<Option<RunRow>> {
        Ok(self.runs_where("batch_row = ?1", cells![row])?.pop())
    }

    pub fn run_by_key(&self, run: RunKey) -> Result<Option<RunRow>> {
        Ok(self.runs_where("key = ?1", cells![run.0])?.pop())
    }

    /// Whether a turn of the conversation is being run now.
    pub fn is_mid_turn(&self, conversation: ConversationId) -> Result<bool> {
        let runs = self.runs_where("conversation = ?1 AND status = 'running'", cells![conversation.0])?;
        Ok(runs.iter().any(|run| run.status == RUNNING))
    }

    /// Newest first.
    pub fn runs(&self, filter: &RunFilter) -> Result<Vec<RunRow>> {
        let wanted = filter.status.as_deref();
        // Which of the running ones are interrupted is known only once they are read.
        let (stored, most) = match wanted {
            Some(RUNNING | INTERRUPTED) => (Some(RUNNING), i64::MAX),
            _ => (wanted, filter.limit.try_into().unwrap_or(i64::MAX)),
        };
        let condition = "(?1 IS NULL OR app = ?1) AND (?2 IS NULL OR status = ?2) ORDER BY key DESC LIMIT ?3";
        let runs = self.runs_where(condition, cells![filter.app.as_ref(), stored, most])?.into_iter();
        Ok(runs.filter(|run| wanted.is_none_or(|status| run.status == status)).take(filter.limit).collect())
    }

    fn runs_where(&self, condition: &str, parameters: &[crate::sql::Cell<'_>]) -> Result<Vec<RunRow>> {
        let read = |mut row: Row| RunRow {
            key: RunKey(row.integer()),
            id: row.text(),
            app: row.text(),
            status: match (row.text(), row.maybe_text()) {
                (_, Some(owner)) if !self.owners.is_alive(&owner) => INTERRUPTED.to_owned(),
                (status, _) => status,
            },
            conversation: row.maybe_integer().map(ConversationId),
            started_at: row.integer(),
            ended_at: row.maybe_integer(),
            tokens: row.integer(),
        };
        Ok(self
            .sql
            .query(&format!("SELECT {COLUMNS} FROM runs WHERE {condition}"), parameters)?
            .into_iter()
            .map(read)
            .collect())
    }

    pub fn start_of(&self, run: RunKey) -> Result<Value> {
        self.packed_column("start", run)
    }

    /// Null until the run has ended or paused.
    pub fn result_of(&self, run: RunKey) -> Result<Value> {
        self.packed_column("result", run)
    }

    pub fn trace_of(&self, run: RunKey) -> Result<Value> {
        self.packed_column("trace", run)
    }

    fn packed_column(&self, column: &str, run: RunKey) -> Result<Value> {
        let row = self.sql.query_one(&format!("SELECT {column} FROM runs WHERE key = ?1"), cells![run.0])?;
        row.and_then(|mut row| row.maybe_text()).map_or(Ok(Value::Null), |json| self.unpack(&json))
    }

    /// When the oldest run began, and the text of all conversations' variables. Files are kept for both.
    pub fn file_users(&self) -> Result<(Option<i64>, String)> {
        let oldest =
            self.sql.query_one("SELECT min(started_at) FROM runs", &[])?.and_then(|mut row| row.maybe_integer());
        let variables = self.sql.query("SELECT variables FROM conversations WHERE variables LIKE '%\"hash\"%'", &[])?;
        Ok((oldest, variables.into_iter().map(|mut row| row.text()).collect()))
    }

    /// Removes old runs, except those that are running or waiting for a person. Gives how many.
    pub fn prune(&self, prune: &Prune) -> Result<usize> {
        let condition =
            "started_at <= ?1 AND status <> 'paused' AND key NOT IN (SELECT key FROM runs ORDER BY key DESC LIMIT ?2)";
        let mut old =
            self.runs_where(condition, cells![prune.started_before, prune.keep.try_into().unwrap_or(i64::MAX)])?;
        old.retain(|run| run.status != RUNNING);
        for run in &old {
            for rows in ["journal WHERE run", "approvals WHERE run", "blob_uses WHERE run", "runs WHERE key"] {
                self.sql.execute(&format!("DELETE FROM {rows} = ?1"), cells![run.key.0])?;
            }
        }
        self.sql.execute("DELETE FROM blobs WHERE hash NOT IN (SELECT hash FROM blob_uses)", &[])?;
        self.sql.shrink()?;
        Ok(old.len())
    }
}
