//! The runs that belong to the workers, and to no one process. Only PostgreSQL has them.

use std::str::FromStr;

use crate::postgres::CHANNEL;
use crate::sql::{Row, cells};
use crate::{Db, Error, Result, RunKey};

/// The owner of such a run. It always counts as alive.
pub(crate) const WORKERS: &str = "workers";

/// What Temporal is told about a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The run has work to do.
    Wake,
    /// One of its approvals has been answered.
    Answer,
    Stop,
}

impl Signal {
    pub fn name(self) -> &'static str {
        match self {
            Signal::Wake => "wake",
            Signal::Answer => "answer",
            Signal::Stop => "stop",
        }
    }
}

impl FromStr for Signal {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Signal, String> {
        let all = [Signal::Wake, Signal::Answer, Signal::Stop];
        all.into_iter().find(|it| it.name() == text).ok_or_else(|| format!("`{text}` is not a signal"))
    }
}

/// One stretch of a run, from its start or a resume to its next pause or its end.
#[derive(Clone, Copy, Debug)]
pub struct Handover {
    pub key: i64,
    pub run: RunKey,
    /// A client wants its text as it comes.
    pub streams: bool,
    pub stopping: bool,
    version: i64,
}

impl Db<'_> {
    /// Gives up a run that is this process's. `signal` is owed to Temporal until [`Db::signal_sent`].
    pub fn hand_over(&self, run: RunKey, streams: bool, signal: Option<Signal>) -> Result<()> {
        let insert = "INSERT INTO handovers (run, streams, signal, touched_at) VALUES (?1, ?2, ?3, now_ms())";
        self.sql.execute(insert, cells![run.0, i64::from(streams), signal.map(Signal::name)])?;
        self.sql.execute("DELETE FROM call_texts WHERE run = ?1", cells![run.0])?;
        self.sql.execute("UPDATE runs SET owner = ?2 WHERE key = ?1", cells![run.0, WORKERS]).map(drop)
    }

    pub fn handover(&self, run: RunKey) -> Result<Option<Handover>> {
        let select = "SELECT key, streams, stopping, version FROM handovers WHERE run = ?1";
        self.first(select, cells![run.0], |row| {
            Ok(Handover {
                key: row.integer()?,
                run,
                streams: row.boolean()?,
                stopping: row.boolean()?,
                version: row.integer()?,
            })
        })
    }

    /// Begins a commit of the run. It fails if another worker has made one since `seen` was read.
    pub fn take_turn(&self, seen: &Handover) -> Result<()> {
        let update =
            "UPDATE handovers SET version = version + 1, touched_at = now_ms() WHERE key = ?1 AND version = ?2";
        match self.sql.execute(update, cells![seen.key, seen.version])? {
            0 => Err(Error::Overtaken),
            _ => self.announce(seen.run),
        }
    }

    /// Ends the handover. Calls that have finished go into the journal, for a resume. The others are cut short.
    pub fn take_back(&self, run: RunKey) -> Result<()> {
        let keep = "INSERT INTO journal (run, effect, position, edition, request_hash, at, outcome)
            SELECT run, effect, last + row_number() OVER (ORDER BY due_at), edition, request_hash, due_at, outcome
            FROM calls, (SELECT coalesce(max(position), -1) AS last FROM journal WHERE run = ?1) AS so_far
            WHERE run = ?1 AND attempt > 0 AND outcome IS NOT NULL
            ON CONFLICT (run, effect) DO UPDATE SET position = excluded.position, at = excluded.at,
                outcome = excluded.outcome WHERE journal.outcome IS NULL";
        self.sql.execute(keep, cells![run.0])?;
        self.sql.execute("DELETE FROM calls WHERE run = ?1", cells![run.0])?;
        self.sql.execute("DELETE FROM handovers WHERE run = ?1", cells![run.0]).map(drop)
    }

    pub fn ask_to_stop(&self, run: RunKey, signal: Signal) -> Result<()> {
        let update = "UPDATE handovers SET stopping = 1, signal = ?2, touched_at = now_ms() WHERE run = ?1";
        self.sql.execute(update, cells![run.0, signal.name()]).map(drop)
    }

    /// The signals to send, by run id: each that has been owed for `late_ms`, and a `Wake` for each run that is owed
    /// none but has been quiet for `quiet_ms`.
    pub fn owed_signals(&self, late_ms: i64, quiet_ms: i64) -> Result<Vec<(String, Signal)>> {
        let select = "SELECT id, signal FROM handovers JOIN runs ON runs.key = run
            WHERE touched_at < now_ms() - CASE WHEN signal IS NULL THEN ?2::bigint ELSE ?1::bigint END
            ORDER BY touched_at LIMIT 1000";
        self.all(select, cells![late_ms, quiet_ms], |row| {
            let run_id = row.text()?;
            let signal = row.nullable(Row::parsed)?;
            Ok((run_id, signal.unwrap_or(Signal::Wake)))
        })
    }

    pub fn signal_sent(&self, run_id: &str, signal: Signal) -> Result<()> {
        let update = "UPDATE handovers SET signal = nullif(signal, ?2), touched_at = now_ms()
            WHERE run = (SELECT key FROM runs WHERE id = ?1)";
        self.sql.execute(update, cells![run_id, signal.name()]).map(drop)
    }

    /// Wakes whoever follows the run, when the transaction commits.
    pub(crate) fn announce(&self, run: RunKey) -> Result<()> {
        self.sql.execute("SELECT pg_notify(?1, ?2)", cells![CHANNEL, run.0.to_string()]).map(drop)
    }
}
