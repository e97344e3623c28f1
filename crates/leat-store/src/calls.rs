//! The open effects of runs that the workers have, and the text that models give meanwhile.

use leat_core::Value;
use leat_core::effect::{EffectKey, Outcome};

use crate::sql::cells;
use crate::{Db, Handover, Result, RunKey};

/// A lease also lapses while the database is away, so its holder gets this long to show that it is alive.
const LAST_CHANCE_MS: i64 = 4000;

pub struct NewCall {
    pub effect: EffectKey,
    pub edition: i64,
    pub request_hash: String,
    /// How long it waits, if it is a timer.
    pub ms: Option<u64>,
}

pub struct Call {
    pub key: i64,
    pub effect: EffectKey,
    /// `None` until the outcome is due.
    pub outcome: Option<Value>,
    /// Some of its text has gone out.
    pub has_spoken: bool,
}

/// What a run waits for.
#[derive(Default)]
pub struct Awaited {
    /// The keys of the calls that need a worker, oldest first.
    pub calls: Vec<i64>,
    /// The time until the next outcome is due.
    pub wait_ms: Option<i64>,
}

/// One worker's hold on a call. It lapses unless it is renewed.
#[derive(Clone)]
pub struct Lease {
    pub handover: Handover,
    pub effect: EffectKey,
    call: i64,
    /// How many workers have held the call, with this one.
    pub attempt: i64,
}

pub enum Leasing {
    Granted(Lease),
    HeldByAnother,
    /// It has its outcome, or is no longer wanted.
    Over,
}

/// A piece of a call's text.
#[derive(Clone)]
pub struct Text {
    pub effect: EffectKey,
    /// How many bytes come before it.
    pub start: usize,
    pub text: String,
}

impl Db<'_> {
    /// A run's open calls, in the order in which their outcomes are due. Those with no outcome come last.
    pub fn calls(&self, run: RunKey) -> Result<Vec<Call>> {
        let select = "SELECT key, effect, CASE WHEN due_at <= now_ms() THEN outcome END, has_spoken FROM calls
            WHERE run = ?1 ORDER BY due_at, key";
        self.all(select, cells![run.0], |row| {
            Ok(Call {
                key: row.integer()?,
                effect: row.parsed()?,
                outcome: row.nullable(|row| self.unpack(&row.text()?))?,
                has_spoken: row.boolean()?,
            })
        })
    }

    pub fn open_call(&self, run: RunKey, NewCall { effect, edition, request_hash, ms }: &NewCall) -> Result<()> {
        let insert = "INSERT INTO calls (run, effect, edition, request_hash, outcome, due_at)
            VALUES (?1, ?2, ?3, ?4, ?5, now_ms() + ?6)";
        let outcome = ms.map(|_| self.pack(run, &Value::of(&Outcome::Elapsed))).transpose()?;
        let ms = ms.map(|ms| ms.min(1 << 50) as i64);
        self.sql.execute(insert, cells![run.0, effect.to_string(), *edition, request_hash, outcome, ms]).map(drop)
    }

    pub fn close_call(&self, call: i64) -> Result<()> {
        self.sql.execute("DELETE FROM calls WHERE key = ?1", cells![call]).map(drop)
    }

    pub fn awaited(&self, run: RunKey) -> Result<Awaited> {
        let select = "SELECT key, due_at - now_ms() FROM calls WHERE run = ?1 ORDER BY key";
        let mut awaited = Awaited::default();
        for mut row in self.sql.query(select, cells![run.0])? {
            match (row.integer()?, row.maybe_integer()?) {
                (call, None) => awaited.calls.push(call),
                (_, Some(ms)) => awaited.wait_ms = Some(awaited.wait_ms.map_or(ms, |least| least.min(ms))),
            }
        }
        Ok(awaited)
    }

    /// `None` once the call has its outcome or is no longer wanted.
    pub fn run_of_open_call(&self, call: i64) -> Result<Option<RunKey>> {
        let select = "SELECT run FROM calls WHERE key = ?1 AND outcome IS NULL";
        self.first(select, cells![call], |row| row.integer().map(RunKey))
    }

    pub fn lease_call(&self, call: i64, ms: i64) -> Result<Leasing> {
        let update = "UPDATE calls SET attempt = attempt + 1, held_until = now_ms() + ?2, challenged = 0
            WHERE key = ?1 AND outcome IS NULL AND held_until < now_ms() AND (attempt = 0 OR challenged = 1)
            RETURNING run, effect, attempt";
        let Some(mut row) = self.sql.query_one(update, cells![call, ms])? else {
            let challenge = "UPDATE calls SET challenged = 1, held_until = now_ms() + ?2
                WHERE key = ?1 AND held_until < now_ms()";
            self.sql.execute(challenge, cells![call, LAST_CHANCE_MS])?;
            return Ok(self.run_of_open_call(call)?.map_or(Leasing::Over, |_| Leasing::HeldByAnother));
        };
        let handover = self.handover(RunKey(row.integer()?))?;
        let effect = row.parsed()?;
        let attempt = row.integer()?;
        Ok(handover.map_or(Leasing::Over, |handover| Leasing::Granted(Lease { handover, effect, call, attempt })))
    }

    /// `false` if the call is no longer wanted, or is another worker's by now.
    pub fn renew(&self, lease: &Lease, ms: i64) -> Result<bool> {
        let update = "UPDATE calls SET held_until = now_ms() + ?3, challenged = 0 WHERE key = ?1 AND attempt = ?2";
        Ok(self.sql.execute(update, cells![lease.call, lease.attempt, ms])? == 1)
    }

    /// Notes that a call which is not safe to repeat is about to be made. `false` if it may have been made already.
    pub fn intend(&self, lease: &Lease) -> Result<bool> {
        // The position is -1 because there is no outcome to order yet. If the entry has an outcome already, that is
        // from before the file was corrected, and is replaced.
        let insert = "INSERT INTO journal (run, effect, position, edition, request_hash, at)
            SELECT run, effect, -1, edition, request_hash, now_ms() FROM calls WHERE key = ?1
            ON CONFLICT (run, effect) DO UPDATE SET position = -1, edition = excluded.edition,
                request_hash = excluded.request_hash, outcome = NULL WHERE journal.outcome IS NOT NULL";
        Ok(self.sql.execute(insert, cells![lease.call])? == 1)
    }

    /// The first outcome counts, even if its lease has lapsed.
    pub fn finish_call(&self, lease: &Lease, outcome: &Value) -> Result<()> {
        if self.run_of_open_call(lease.call)?.is_some() {
            let update = "UPDATE calls SET outcome = ?2, due_at = now_ms() WHERE key = ?1";
            self.sql.execute(update, cells![lease.call, self.pack(lease.handover.run, outcome)?])?;
            self.announce(lease.handover.run)?;
        }
        Ok(())
    }

    pub fn add_text(&self, lease: &Lease, start: usize, text: &str) -> Result<()> {
        if text.is_empty()
            || self.sql.execute("UPDATE calls SET has_spoken = 1 WHERE key = ?1", cells![lease.call])? == 0
        {
            return Ok(());
        }
        let insert = "INSERT INTO call_texts (run, effect, start, text) VALUES (?1, ?2, ?3, ?4)";
        self.sql.execute(insert, cells![lease.handover.run.0, lease.effect.to_string(), start as i64, text])?;
        self.announce(lease.handover.run)
    }

    /// The pieces of text since `after`, and the `after` to pass next time.
    pub fn texts(&self, run: RunKey, mut after: i64) -> Result<(Vec<Text>, i64)> {
        let select = "SELECT key, effect, start, text FROM call_texts WHERE run = ?1 AND key > ?2 ORDER BY key";
        let mut texts = Vec::new();
        for mut row in self.sql.query(select, cells![run.0, after])? {
            after = row.integer()?;
            texts.push(Text { effect: row.parsed()?, start: row.integer()? as usize, text: row.text()? });
        }
        Ok((texts, after))
    }

    /// Deletes the text of runs that ended before a time. A server may still be reading that of later runs.
    pub fn forget_texts(&self, ended_before: i64) -> Result<()> {
        let delete = "DELETE FROM call_texts WHERE NOT EXISTS
            (SELECT FROM runs WHERE runs.key = run AND (ended_at IS NULL OR ended_at >= ?1))";
        self.sql.execute(delete, cells![ended_before]).map(drop)
    }
}
