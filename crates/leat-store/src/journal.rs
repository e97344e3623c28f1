//! The outcomes that a run has been given, and the approvals that it waits for.

use std::fmt;
use std::str::FromStr;

use leat_core::Value;
use leat_core::effect::EffectKey;

use crate::sql::{Row, cells};
use crate::{Db, Result, RunKey, RunRow, now};

const ENTRY_COLUMNS: &str = "effect, position, edition, request_hash, at, outcome";

/// What a journal entry holds. A run has at most one entry for each key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum EntryKey {
    /// An effect's outcome. Stored as `a#1`.
    Outcome(EffectKey),
    /// The definition of the flow or agent that an effect called. Stored as `a#1/`.
    Definition(EffectKey),
    /// The voided outcome at this position, which is kept for its token usage. Stored as `~7`.
    Retired(i64),
}

impl fmt::Display for EntryKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            EntryKey::Outcome(effect) => write!(f, "{effect}"),
            EntryKey::Definition(effect) => write!(f, "{effect}/"),
            EntryKey::Retired(position) => write!(f, "~{position}"),
        }
    }
}

impl FromStr for EntryKey {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<EntryKey, String> {
        if let Some(position) = text.strip_prefix('~').and_then(|number| number.parse().ok()) {
            return Ok(EntryKey::Retired(position));
        }
        match text.strip_suffix('/') {
            Some(effect) => effect.parse().map(EntryKey::Definition),
            None => text.parse().map(EntryKey::Outcome),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: EntryKey,
    pub position: i64,
    pub edition: i64,
    pub request_hash: String,
    pub at: i64,
    /// `None` for a call that may have been sent, and is not safe to repeat.
    pub outcome: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct Approval {
    pub token: String,
    pub effect: EffectKey,
    pub request_hash: String,
    pub due_at: Option<i64>,
    pub question: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ApprovalState {
    /// It waits for an answer to this question.
    Open(Value),
    /// It was closed after its time had run out.
    Expired,
    /// It was answered or withdrawn in time.
    Closed,
}

impl Db<'_> {
    /// Replaces any entry with the same key.
    pub fn record(&self, run: RunKey, entry: &Entry) -> Result<()> {
        let upsert = "INSERT INTO journal (run, effect, position, edition, request_hash, at, outcome)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
            ON CONFLICT (run, effect)
            DO UPDATE SET position = ?3, edition = ?4, request_hash = ?5, at = ?6, outcome = ?7";
        let outcome = entry.outcome.as_ref().map(|outcome| self.pack(run, outcome)).transpose()?;
        let Entry { key, position, edition, request_hash, at, .. } = entry;
        self.sql
            .execute(upsert, cells![run.0, key.to_string(), *position, *edition, request_hash, *at, outcome])
            .map(drop)
    }

    pub fn journal(&self, run: RunKey) -> Result<Vec<Entry>> {
        self.journal_from(run, i64::MIN)
    }

    /// The entries at `position` or later, in no particular order.
    pub fn journal_from(&self, run: RunKey, position: i64) -> Result<Vec<Entry>> {
        let select = format!("SELECT {ENTRY_COLUMNS} FROM journal WHERE run = ?1 AND position >= ?2");
        self.all(&select, cells![run.0, position], |row| self.read_entry(row))
    }

    /// Only the [`EntryKey::Definition`] entries, in no particular order.
    pub fn definitions(&self, run: RunKey) -> Result<Vec<Entry>> {
        let select = format!("SELECT {ENTRY_COLUMNS} FROM journal WHERE run = ?1 AND effect LIKE '%/'");
        self.all(&select, cells![run.0], |row| self.read_entry(row))
    }

    fn read_entry(&self, row: &mut Row) -> Result<Entry> {
        Ok(Entry {
            key: row.parsed()?,
            position: row.integer()?,
            edition: row.integer()?,
            request_hash: row.text()?,
            at: row.integer()?,
            outcome: row.nullable(|row| self.unpack(&row.text()?))?,
        })
    }

    pub fn forget(&self, run: RunKey, key: &EntryKey) -> Result<()> {
        self.sql.execute("DELETE FROM journal WHERE run = ?1 AND effect = ?2", cells![run.0, key.to_string()]).map(drop)
    }

    pub fn ask(&self, run: RunKey, approval: &Approval) -> Result<()> {
        let insert = "INSERT INTO approvals (token, run, effect, request_hash, due_at, question)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        let Approval { token, effect, request_hash, due_at, question } = approval;
        let question = self.pack(run, question)?;
        self.sql.execute(insert, cells![token, run.0, effect.to_string(), request_hash, *due_at, question]).map(drop)
    }

    pub fn withdraw(&self, token: &str) -> Result<()> {
        let close = "INSERT INTO closed_approvals (token, run, expired)
            SELECT token, run, CASE WHEN due_at <= ?2 THEN 1 ELSE 0 END FROM approvals WHERE token = ?1";
        self.sql.execute(close, cells![token, now()])?;
        self.sql.execute("DELETE FROM approvals WHERE token = ?1", cells![token]).map(drop)
    }

    /// Records who answered an approval that has been withdrawn, and how.
    pub fn note_answer(&self, token: &str, answer: &Value) -> Result<()> {
        let update = "UPDATE closed_approvals SET answer = ?2 WHERE token = ?1";
        self.sql.execute(update, cells![token, answer.to_string()]).map(drop)
    }

    /// In no particular order.
    pub fn answers(&self, run: RunKey) -> Result<Vec<Value>> {
        self.all("SELECT answer FROM closed_approvals WHERE run = ?1 AND answer IS NOT NULL", cells![run.0], Row::json)
    }

    /// A token's run and state. `None` if the token is unknown.
    pub fn approval(&self, token: &str) -> Result<Option<(RunKey, ApprovalState)>> {
        let open = self.first("SELECT run, question FROM approvals WHERE token = ?1", cells![token], |row| {
            Ok((RunKey(row.integer()?), ApprovalState::Open(self.unpack(&row.text()?)?)))
        })?;
        if open.is_some() {
            return Ok(open);
        }
        self.first("SELECT run, expired FROM closed_approvals WHERE token = ?1", cells![token], |row| {
            let run = RunKey(row.integer()?);
            let state = if row.boolean()? { ApprovalState::Expired } else { ApprovalState::Closed };
            Ok((run, state))
        })
    }

    /// The questions that are `wanted`, each with its run, oldest first.
    pub fn waiting_approvals(&self, limit: usize, wanted: impl Fn(&Value) -> bool) -> Result<Vec<(RunRow, Value)>> {
        let mut waiting = Vec::new();
        for mut row in self.sql.query("SELECT run, question FROM approvals ORDER BY run, effect", &[])? {
            let run = RunKey(row.integer()?);
            let question = self.unpack(&row.text()?)?;
            if wanted(&question) {
                waiting.extend(self.run_by_key(run)?.map(|run| (run, question)));
            }
            if waiting.len() == limit {
                break;
            }
        }
        Ok(waiting)
    }

    /// The ids of the paused runs that have an approval due by `time`.
    pub fn runs_with_approvals_due_by(&self, time: i64) -> Result<Vec<String>> {
        let select = "SELECT id FROM runs WHERE key IN (SELECT run FROM approvals
            WHERE due_at <= ?1) AND status || '' = 'paused'";
        self.all(select, cells![time], Row::text)
    }

    pub fn approvals(&self, run: RunKey) -> Result<Vec<Approval>> {
        let select = "SELECT token, effect, request_hash, due_at, question FROM approvals WHERE run = ?1";
        self.all(select, cells![run.0], |row| {
            Ok(Approval {
                token: row.text()?,
                effect: row.parsed()?,
                request_hash: row.text()?,
                due_at: row.maybe_integer()?,
                question: self.unpack(&row.text()?)?,
            })
        })
    }
}
