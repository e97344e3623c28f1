//! Taking a stored run for this process, in one transaction.

use std::collections::HashSet;
use std::time::Duration;

use leat_core::effect::Cause;
use leat_core::{Name, Status, Value};
use leat_project::Problem;
use leat_store::{Approval, Db, Entry, EntryKey, RunRow, Scope, now};
use tokio_util::sync::CancellationToken;

use super::{FAILED_AT, next_position, pause, void};
use crate::records::GivenAnswer;
use crate::services::History;

pub const INVALID_TOKEN: &str = "the token has been used or withdrawn, or was never given out";

/// How often a process that is waiting for another looks again.
const POLL: Duration = Duration::from_millis(20);

/// A run that is now this process's.
pub struct Taken {
    pub entries: Vec<Entry>,
    pub approvals: Vec<Approval>,
    /// The name under which it is held.
    pub holder: String,
    /// Of the failure that it had ended with.
    pub cause: Option<Cause>,
}

#[derive(Clone)]
pub struct Claim {
    pub only_if_unchanged: bool,
    pub row: RunRow,
    pub start: Value,
    pub conversation: Option<Scope>,
    pub edition: i64,
    pub answer: Option<Answered>,
}

/// An answer to an approval, checked and ready to be stored.
#[derive(Clone)]
pub struct Answered {
    pub token: String,
    /// Sealed.
    pub outcome: Value,
    pub record: GivenAnswer,
    /// The hashes of the files that come with it.
    pub files: Vec<Name>,
}

impl Claim {
    pub async fn take(self, history: &History, stop: &CancellationToken) -> Result<Taken, Problem> {
        let scope = Scope::run(self.row.key).and(self.conversation.clone());
        loop {
            let claim = self.clone();
            match history.write_in(scope.clone(), move |db| claim.try_take(db)).await? {
                Some(taken) => return taken,
                None => pause(POLL, stop).await?,
            }
        }
    }

    /// `None` if it is worth waiting. It runs in one transaction, so of two processes only one gets the run.
    fn try_take(&self, db: &Db<'_>) -> leat_store::Result<Option<Result<Taken, Problem>>> {
        let id = &self.row.id;
        let run = self.row.key;
        let refuse = |problem| Ok(Some(Err(problem)));
        let mut approvals = db.approvals(run)?;
        let answered =
            self.answer.as_ref().map(|answer| (approvals.iter().position(|it| it.token == answer.token), answer));
        let Some(now_row) = db.run_by_key(run)? else {
            return refuse(Problem::invalid(format!("run `{id}` has been pruned")));
        };
        match (now_row.status, answered) {
            (status, _) if self.only_if_unchanged && (status != self.row.status || !status.is_idle()) => {
                return refuse(Problem::failed(format!("run `{id}` has gone on meanwhile")));
            }
            (_, Some((None, _))) => return refuse(Problem::invalid(INVALID_TOKEN)),
            (_, Some((Some(index), _))) if approvals[index].due_at.is_some_and(|due| due <= now()) => {
                let hint = format!("`leat runs resume {id}` goes on with the action `timeout`");
                return refuse(Problem::invalid("the time for this approval has run out").hint(hint));
            }
            // Someone is answering another of its approvals, and it will pause again.
            (Status::Running, Some(_)) => return Ok(None),
            (Status::Running, None) => {
                return refuse(
                    Problem::failed(format!("run `{id}` is running in another process"))
                        .hint("wait for it, or stop that process"),
                );
            }
            (Status::Succeeded, _) => {
                return refuse(
                    Problem::invalid(format!("run `{id}` has succeeded already"))
                        .hint("`leat runs show` has its result"),
                );
            }
            _ if self.row.conversation.map_or(Ok(false), |it| db.is_mid_turn(it))? => return Ok(None),
            _ => {}
        }
        let stored_edition =
            db.fields_of_start(run, &["edition"])?.get("edition").and_then(Value::as_u64).unwrap_or(0) as i64;
        if stored_edition > self.edition {
            return refuse(
                Problem::failed(format!("run `{id}` has just been resumed with another file")).hint("try again"),
            );
        }

        let mut entries = db.journal(run)?;
        let result = db.result_of(run)?;
        for entry in take_void(&mut entries, &result) {
            entries.extend(void(db, run, &entry)?);
        }
        if let Some((Some(index), answer)) = answered {
            let Approval { token, effect, request_hash, .. } = approvals.remove(index);
            let entry = Entry {
                key: EntryKey::Outcome(effect),
                request_hash,
                position: next_position(&entries),
                edition: self.edition,
                at: now(),
                outcome: Some(answer.outcome.clone()),
            };
            db.withdraw(&token)?;
            db.note_answer(&token, &Value::of(&answer.record))?;
            answer.files.iter().try_for_each(|hash| db.give_file(hash, id))?;
            db.record(run, &entry)?;
            entries.push(entry);
        }
        db.set_start(run, &self.start)?;
        if now_row.status == Status::Interrupted {
            db.count_crash(run)?;
        }
        db.claim_run(run)?;
        Ok(Some(Ok(Taken { entries, approvals, holder: db.holder(), cause: result.get("error").and_then(cause_of) })))
    }
}

/// Takes out the entries of the calls that are to be made again, given how the run ended.
fn take_void(entries: &mut Vec<Entry>, result: &Value) -> Vec<Entry> {
    let mut void = Vec::new();
    if result.get("error").is_some_and(is_unconfirmed) {
        // The person has agreed to send again what was in flight: all of it, not one call at a time.
        let retried = entries.iter().filter_map(|entry| match &entry.key {
            EntryKey::Outcome(effect) if effect.number == 2 => Some(effect.step.clone()),
            _ => None,
        });
        let retried: HashSet<_> = retried.collect();
        void.extend(entries.extract_if(.., |entry| {
            let was_lost = entry.outcome.as_ref().is_none_or(|it| it.get("failed").is_some_and(is_unconfirmed));
            was_lost && matches!(&entry.key, EntryKey::Outcome(effect) if effect.number == 1 && !retried.contains(&effect.step))
        }));
    }
    if let Some(step) = result.get(FAILED_AT).and_then(Value::as_str) {
        void.extend(entries.extract_if(.., |entry| match &entry.key {
            EntryKey::Outcome(effect) | EntryKey::Definition(effect) => &*effect.step == step,
            EntryKey::Retired(_) => false,
        }));
    }
    void
}

fn is_unconfirmed(failure: &Value) -> bool {
    cause_of(failure) == Some(Cause::Unconfirmed)
}

fn cause_of(failure: &Value) -> Option<Cause> {
    failure.get("cause")?.to_record().ok()
}
