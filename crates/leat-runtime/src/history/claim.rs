//! Taking a stored run for this process, in one transaction.

use std::collections::HashSet;

use leat_core::Value;
use leat_store::{Approval, Db, Entry, RunRow, now};

use super::journal::{FAILED_AT, RESEND, next_position};
use crate::Problem;

pub const USED: &str = "the token has been used or withdrawn, or was never given out";

/// The run's journal, its open approvals, and the name under which it is now held.
type Taken = Result<(Vec<Entry>, Vec<Approval>, String), Problem>;

#[derive(Clone)]
pub struct Claim {
    pub only_if_unchanged: bool,
    pub row: RunRow,
    pub start: Value,
    pub edition: i64,
    /// A token, and the sealed outcome for its approval.
    pub answer: Option<(String, Value)>,
}

impl Claim {
    /// `None` if it is worth waiting. It runs in one transaction, so of two processes only one gets the run.
    pub fn try_take(&self, db: &Db<'_>) -> leat_store::Result<Option<Taken>> {
        let (id, run) = (&self.row.id, self.row.key);
        let refuse = |problem| Ok(Some(Err(problem)));
        let mut approvals = db.approvals(run)?;
        let answered =
            self.answer.as_ref().map(|(token, outcome)| (approvals.iter().position(|it| it.token == *token), outcome));
        let Some(now_row) = db.run_by_key(run)? else {
            return refuse(Problem::invalid(format!("run `{id}` has been pruned")));
        };
        match (now_row.status.as_str(), answered) {
            (status, _)
                if self.only_if_unchanged
                    && (status != self.row.status || !matches!(status, "paused" | "interrupted")) =>
            {
                return refuse(Problem::failed(format!("run `{id}` has gone on meanwhile")));
            }
            (_, Some((None, _))) => return refuse(Problem::invalid(USED)),
            (_, Some((Some(index), _))) if approvals[index].due_at.is_some_and(|due| due <= now()) => {
                let hint = format!("`leat runs resume {id}` goes on with the action `timeout`");
                return refuse(Problem::invalid("the time for this approval has run out").hint(hint));
            }
            // Someone is answering another of its approvals, and it will pause again.
            ("running", Some(_)) => return Ok(None),
            ("running", None) => {
                return refuse(
                    Problem::failed(format!("run `{id}` is running in another process"))
                        .hint("wait for it, or stop that process"),
                );
            }
            ("succeeded", _) => {
                return refuse(
                    Problem::invalid(format!("run `{id}` has succeeded already"))
                        .hint("`leat runs show` has its result"),
                );
            }
            _ if self.row.conversation.map_or(Ok(false), |it| db.is_mid_turn(it))? => return Ok(None),
            _ => {}
        }
        let stored_edition = db.start_of(run)?.get("edition").and_then(Value::as_u64).unwrap_or(0) as i64;
        if stored_edition > self.edition {
            return refuse(
                Problem::failed(format!("run `{id}` has just been resumed with another file")).hint("try again"),
            );
        }

        let mut entries = db.journal(run)?;
        for void in take_void(&mut entries, &db.result_of(run)?) {
            db.forget(run, &void.effect)?;
        }
        if let Some((Some(index), outcome)) = answered {
            let Approval { token, effect, request_hash, .. } = approvals.remove(index);
            let entry = Entry {
                effect,
                request_hash,
                position: next_position(&entries),
                edition: self.edition,
                at: now(),
                outcome: Some(outcome.clone()),
            };
            db.withdraw(&token)?;
            db.record(run, &entry)?;
            entries.push(entry);
        }
        db.set_start(run, &self.start)?;
        db.claim_run(run)?;
        Ok(Some(Ok((entries, approvals, db.holder()))))
    }
}

/// Takes out the entries of the calls that are to be made again, given how the run ended.
fn take_void(entries: &mut Vec<Entry>, result: &Value) -> Vec<Entry> {
    let mut void = Vec::new();
    if result.get("error").is_some_and(is_lost) {
        // The person has agreed to send again what was in flight: all of it, not one call at a time.
        let retried: HashSet<_> =
            entries.iter().filter_map(|entry| Some(format!("{}#1", entry.effect.strip_suffix("#2")?))).collect();
        void.extend(entries.extract_if(.., |entry| {
            let was_lost = entry.outcome.as_ref().is_none_or(|it| it.get("failed").is_some_and(is_lost));
            was_lost && entry.effect.ends_with("#1") && !retried.contains(&entry.effect)
        }));
    }
    if let Some(step) = result.get(FAILED_AT).and_then(Value::as_str) {
        let own = format!("{step}#");
        void.extend(entries.extract_if(.., |entry| {
            entry.effect.strip_prefix(&own).is_some_and(|number| !number.trim_end_matches('/').contains('/'))
        }));
    }
    void
}

fn is_lost(failure: &Value) -> bool {
    failure.get("hint").and_then(Value::as_str) == Some(RESEND)
}
