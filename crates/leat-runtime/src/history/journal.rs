//! One run's journal: the outcomes that it had before, and those that are on their way to the store.

use std::collections::HashMap;
use std::sync::Arc;

use leat_core::effect::{Failure, FailureKind, Outcome, Request, Turn};
use leat_core::machine::{Effect, Finished};
use leat_core::{Map, Value, print};
use leat_store::{Approval, ConversationId, Db, Entry, Handover, NewCall, NewRun, RunKey, RunRow, now};

use super::{History, StartRecord};
use crate::callee::Definition;
use crate::cluster::Signal;
use crate::drive::Ending;
use crate::mask::Masker;
use crate::{Pending, Problem, RunResult, StepRecord};

/// The key under which a failed run's result names the step whose attempts a resume voids.
pub const FAILED_AT: &str = "failed_at";

/// The hint of a call that was lost in flight. It also marks that failure, so it is stored and must not change.
pub const RESEND: &str = "resume the run once more to send it again";

/// How an effect is known in the journal.
pub struct Ticket {
    pub effect: String,
    request_hash: String,
}

enum Write {
    Record(Entry),
    Ask(Approval),
    Withdraw(String),
}

#[derive(Clone)]
enum Run {
    New(Arc<NewRun>),
    Stored(RunKey),
}

pub struct Journal {
    history: History,
    masker: Arc<Masker>,
    run: Run,
    run_id: String,
    /// The name under which the run is ours, once it is.
    holder: Option<String>,
    /// For a run that the workers have: as it stood when this one began to advance it.
    handover: Option<Handover>,
    conversation: Option<ConversationId>,
    start: StartRecord,
    pub started_at: i64,
    /// How many calls this process found to have been in flight.
    pub lost: usize,
    resumed: bool,
    read_only: bool,
    /// By effect: what earlier processes stored, and this one has not come to yet.
    entries: HashMap<String, Entry>,
    approvals: HashMap<String, Approval>,
    next_position: i64,
    unsaved: Vec<Write>,
}

impl Journal {
    pub fn for_new_run(history: History, run: NewRun, masker: Arc<Masker>, start: StartRecord) -> Journal {
        let (run_id, started_at) = (run.id.clone(), run.started_at);
        Journal::new(history, masker, Run::New(Arc::new(run)), run_id, started_at, start)
    }

    pub fn for_stored_run(history: History, row: RunRow, masker: Arc<Masker>, start: StartRecord) -> Journal {
        Journal {
            conversation: row.conversation,
            ..Journal::new(history, masker, Run::Stored(row.key), row.id, row.started_at, start)
        }
    }

    fn new(
        history: History,
        masker: Arc<Masker>,
        run: Run,
        run_id: String,
        started_at: i64,
        start: StartRecord,
    ) -> Journal {
        Journal {
            history,
            masker,
            run,
            run_id,
            holder: None,
            handover: None,
            conversation: None,
            start,
            started_at,
            lost: 0,
            resumed: false,
            read_only: false,
            entries: HashMap::new(),
            approvals: HashMap::new(),
            next_position: 0,
            unsaved: Vec::new(),
        }
    }

    pub fn held_by(self, holder: String) -> Journal {
        Journal { holder: Some(holder), ..self }
    }

    pub fn recalling(self, entries: Vec<Entry>, approvals: Vec<Approval>) -> Journal {
        Journal {
            resumed: true,
            next_position: next_position(&entries),
            entries: entries.into_iter().map(|entry| (entry.effect.clone(), entry)).collect(),
            approvals: approvals.into_iter().map(|approval| (approval.effect.clone(), approval)).collect(),
            ..self
        }
    }

    /// For looking at a run that is not ours. Calls in flight are left in flight, and no token is made.
    pub fn read_only(mut self) -> Journal {
        self.entries.retain(|_, entry| entry.outcome.is_some());
        Journal { read_only: true, ..self }
    }

    /// Takes what other processes have stored since. Whether a call is still in flight is for its worker to say.
    pub fn catch_up(&mut self, entries: Vec<Entry>) {
        self.next_position = self.next_position.max(next_position(&entries));
        let finished = entries.into_iter().filter(|entry| entry.outcome.is_some());
        self.entries.extend(finished.map(|entry| (entry.effect.clone(), entry)));
    }

    pub fn next_position(&self) -> i64 {
        self.next_position
    }

    /// For a worker to make, or with a timer's length.
    pub fn new_call(&self, Ticket { effect, request_hash }: &Ticket, ms: Option<u64>) -> NewCall {
        NewCall { effect: effect.clone(), edition: self.start.edition, request_hash: request_hash.clone(), ms }
    }

    pub fn is_resumed(&self) -> bool {
        self.resumed
    }

    pub fn conversation_name(&self) -> Option<String> {
        self.start.sys.get("conversation_id").and_then(Value::as_str).map(str::to_owned)
    }

    /// Secrets count by their names, so the hash gives none away and a new key is no new request.
    pub fn ticket(&self, effect: &Effect) -> Ticket {
        let request = serde_json::to_string(&effect.request).expect("requests are JSON");
        Ticket { effect: effect.key.clone(), request_hash: print::sha256(&*self.masker.text(&request)) }
    }

    /// The effect's earlier outcome, with its position and time. With the same file, the key is enough to go by.
    pub fn recall(&mut self, ticket: &Ticket, request: &Request) -> Option<(i64, Outcome, i64)> {
        let entry = self.entries.remove(&ticket.effect)?;
        if entry.edition != self.start.edition && entry.request_hash != ticket.request_hash {
            return None;
        }
        let Some(stored) = entry.outcome else {
            let lost = lost(request);
            self.record(ticket, &lost);
            return Some((self.next_position - 1, lost, now()));
        };
        Some((entry.position, self.masker.outcome(&stored), entry.at))
    }

    /// What the effect called before, unless the run has been given a corrected file since.
    pub fn recall_definition(&mut self, ticket: &Ticket) -> Option<Definition> {
        let entry = self.resumed.then(|| self.entries.remove(&format!("{}/", ticket.effect)))??;
        self.masker.unseal(&entry.outcome.filter(|_| entry.edition == self.start.edition)?).to_record().ok()
    }

    pub fn record_definition(&mut self, ticket: &Ticket, definition: &Definition) {
        let ticket = Ticket { effect: format!("{}/", ticket.effect), request_hash: String::new() };
        self.add(&ticket, Some(self.masker.seal(&Value::of(definition))));
    }

    pub fn record(&mut self, ticket: &Ticket, outcome: &Outcome) {
        self.lost +=
            usize::from(matches!(outcome, Outcome::Failed(failure) if failure.hint.as_deref() == Some(RESEND)));
        self.add(ticket, Some(self.masker.seal(&Value::of(outcome))));
    }

    /// Notes that a call which is not safe to repeat is about to be made.
    pub fn intend(&mut self, ticket: &Ticket) {
        self.add(ticket, None);
    }

    fn add(&mut self, ticket: &Ticket, outcome: Option<Value>) {
        let (effect, request_hash) = (ticket.effect.clone(), ticket.request_hash.clone());
        let entry = Entry {
            effect,
            request_hash,
            position: self.next_position,
            edition: self.start.edition,
            at: now(),
            outcome,
        };
        self.next_position += 1;
        self.unsaved.push(Write::Record(entry));
    }

    /// Gives the question its token and its deadline: those that it had before, if it was asked before.
    pub fn ask(&mut self, ticket: &Ticket, pending: &mut Pending, timeout_seconds: Option<u64>) {
        match self.approvals.remove(&ticket.effect) {
            Some(earlier) if earlier.request_hash == ticket.request_hash || self.start.edition == 0 => {
                pending.token = earlier.token;
                pending.expires_at_ms = earlier.due_at;
                return;
            }
            _ if self.read_only => return,
            earlier => self.unsaved.extend(earlier.map(|earlier| Write::Withdraw(earlier.token))),
        }
        pending.token = uuid::Uuid::new_v4().simple().to_string();
        pending.expires_at_ms = timeout_seconds.map(|seconds| now() + seconds as i64 * 1000);
        self.unsaved.push(Write::Ask(Approval {
            token: pending.token.clone(),
            effect: ticket.effect.clone(),
            request_hash: ticket.request_hash.clone(),
            due_at: pending.expires_at_ms,
            question: Value::of(pending),
        }));
    }

    pub fn withdraw(&mut self, token: String) {
        self.unsaved.push(Write::Withdraw(token));
    }

    pub async fn commit(&mut self) -> Result<(), Problem> {
        if self.unsaved.is_empty() && matches!(self.run, Run::Stored(_)) {
            return Ok(());
        }
        self.commit_with(|_, _| Ok(())).await
    }

    /// Leaves the run to the workers.
    pub async fn hand_over(mut self, streams: bool, signal: Option<Signal>) -> Result<(), Problem> {
        self.commit_with(move |db, run| db.hand_over(run, streams, signal.map(Signal::name))).await
    }

    /// The next commit stands only if no other worker has made one since these were read.
    pub fn begin_turn(&mut self, handover: Handover, approvals: Vec<Approval>) {
        (self.handover, self.holder) = (Some(handover), None);
        self.approvals = approvals.into_iter().map(|approval| (approval.effect.clone(), approval)).collect();
    }

    pub async fn commit_turn<T: Send + 'static>(
        &mut self,
        last: impl FnOnce(&Db<'_>, RunKey) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        self.withdraw_unasked();
        self.commit_with(last).await
    }

    fn withdraw_unasked(&mut self) {
        self.unsaved.extend(self.approvals.drain().map(|(_, unasked)| Write::Withdraw(unasked.token)));
    }

    async fn commit_with<T: Send + 'static>(
        &mut self,
        last: impl FnOnce(&Db<'_>, RunKey) -> leat_store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let handover = self.handover;
        let (run, holder, writes) = (self.run.clone(), self.holder.clone(), std::mem::take(&mut self.unsaved));
        let committed = self.history.write_brief(move |db| {
            if let Some(holder) = &holder {
                db.require_holder(holder)?;
            }
            if let Some(seen) = &handover {
                db.take_turn(seen)?;
            }
            let run = match run {
                Run::New(new) => db.create_run(&new)?,
                Run::Stored(key) => key,
            };
            writes.iter().try_for_each(|write| match write {
                Write::Record(entry) => db.record(run, entry),
                Write::Ask(approval) => db.ask(run, approval),
                Write::Withdraw(token) => db.withdraw(token),
            })?;
            last(db, run).map(|given| (run, db.holder(), given))
        });
        let (run, holder, given) = committed.await?;
        (self.run, self.holder) = (Run::Stored(run), Some(holder));
        Ok(given)
    }

    /// The last commit, which also holds the turn of the conversation.
    pub async fn end(mut self, ending: &Ending, result: &RunResult, steps: Vec<StepRecord>) -> Result<(), Problem> {
        let mut stored = Value::of(result).as_object().cloned().unwrap_or_default();
        let mut turn = None;
        match ending {
            // The run stays as the last commit left it, and counts as interrupted.
            Ending::Broken(_) => return Ok(()),
            // A step that failed before it came to its stored outcome keeps it.
            Ending::Failed(_, path) if self.entries.contains_key(&format!("{path}#1")) => {}
            Ending::Failed(_, path) => drop(stored.insert(FAILED_AT.into(), path.as_str().into())),
            Ending::Finished(finished) => {
                turn = self.conversation.map(|id| (id, self.turn(finished), self.changed(&finished.conversation)))
            }
            Ending::Paused | Ending::Stopped => {}
        }
        if !matches!(ending, Ending::Stopped) {
            self.withdraw_unasked();
        }

        let ending = leat_store::Ending {
            status: result.status.name(),
            tokens: result.usage.total_tokens as i64,
            result: stored.into(),
            trace: steps,
        };
        let (run_id, handover) = (self.run_id.clone(), self.handover);
        self.commit_with(move |db, run| {
            if handover.is_some() {
                db.take_back(run)?;
            }
            if let Some((conversation, turn, changed)) = turn {
                db.add_turn(conversation, &run_id, &turn, &changed)?;
            }
            db.end_run(run, &ending)
        })
        .await
    }

    fn turn(&self, finished: &Finished) -> Value {
        let query = self.start.sys.get("query").map(print::text).unwrap_or_default();
        let Finished { answer, tool_use, extras, .. } = finished.clone();
        self.masker.seal(&Value::of(&Turn { query, answer: answer.into(), tool_use, extras }))
    }

    /// Only these are written, so that a turn which was paused does not undo the turns taken meanwhile.
    fn changed(&self, variables: &Map) -> Value {
        let changed = variables.iter().filter(|(name, value)| self.start.conversation.get(*name) != Some(value));
        self.masker.seal(&changed.map(|(name, value)| (name.clone(), value.clone())).collect::<Map>().into())
    }
}

/// The outcome of a call that is not safe to repeat, and may have been sent.
pub fn lost(request: &Request) -> Outcome {
    let what = if let Request::Http(request) = request { request.to_string() } else { "the call".into() };
    let message = format!("{what} was in flight when the run was cut short, and may have been acted on");
    Outcome::Failed(Failure::new(FailureKind::Transient, message).hint(RESEND))
}

pub fn next_position(entries: &[Entry]) -> i64 {
    entries.iter().map(|entry| entry.position + 1).max().unwrap_or(0)
}
