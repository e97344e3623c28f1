//! One run's journal: the outcomes that it had before, and those that are on their way to the store.

mod begin;
mod claim;
mod record;
mod unfinished;
mod variables;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use leat_core::effect::{Cause, EffectKey, Failure, FailureKind, Outcome, Request, Turn, Usage};
use leat_core::machine::{Effect, Fault, Finished};
use leat_core::{Graph, Map, Value, map, print};
use leat_project::Problem;
use leat_store::{
    Approval, Charge, ConversationId, Db, Entry, EntryKey, Files, Handover, NewCall, NewRun, RunKey, RunRow, Scope,
    Signal, now,
};
use tokio_util::sync::CancellationToken;

pub use self::begin::{begin, conversations_of, declared_files, scope_of};
pub use self::claim::{Answered, Claim, INVALID_TOKEN, Taken};
pub use self::record::StartRecord;
use crate::effects::callee::Definition;
use crate::records::{Pending, RunResult, StepRecord};
use crate::secrets::Masker;
use crate::services::History;

/// The key under which a failed run's result names the step whose attempts a resume voids.
pub const FAILED_AT: &str = "failed_at";

pub const MAX_CRASHES: i64 = 3;

/// Where driving a run stopped.
pub enum Ending {
    Finished(Box<Finished>),
    /// With the path of the innermost step that failed, which may be in a machine that this one called.
    Failed(Box<Fault>, Arc<str>),
    /// A call was not allowed. It counts as a failure that no step can catch, and a resume makes the call.
    Halted(Box<Fault>),
    Paused,
    Stopped,
    /// The journal could not be written, so nothing more may be done.
    Broken(Problem),
}

/// How an effect is known in the journal.
pub struct Ticket {
    pub effect: EffectKey,
    request_hash: String,
}

enum Write {
    Record(Entry),
    Void(Entry),
    Charge(Charge),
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
    entries: HashMap<EntryKey, Entry>,
    approvals: HashMap<EffectKey, Approval>,
    /// Of the model calls that other processes paid for, whether or not their replies still count.
    pub earlier_usage: Usage,
    next_position: i64,
    unsaved: Vec<Write>,
}

impl Journal {
    pub fn for_new_run(history: History, run: NewRun, masker: Arc<Masker>, start: StartRecord) -> Journal {
        let run_id = run.id.clone();
        let started_at = run.started_at;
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
            earlier_usage: Usage::default(),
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
            earlier_usage: usage_of(&entries),
            entries: entries.into_iter().map(|entry| (entry.key.clone(), entry)).collect(),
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
        self.earlier_usage += usage_of(&entries);
        let finished = entries.into_iter().filter(|entry| entry.outcome.is_some());
        self.entries.extend(finished.map(|entry| (entry.key.clone(), entry)));
    }

    pub fn next_position(&self) -> i64 {
        self.next_position
    }

    /// For a worker to make, or with a timer's length.
    pub fn new_call(&self, Ticket { effect, request_hash }: &Ticket, ms: Option<u64>) -> NewCall {
        NewCall { effect: effect.clone(), edition: self.start.edition, request_hash: request_hash.clone(), ms }
    }

    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    pub fn is_resumed(&self) -> bool {
        self.resumed
    }

    pub fn conversation_name(&self) -> Option<String> {
        self.start.conversation_name().map(str::to_owned)
    }

    pub fn budget_key(&self) -> Option<String> {
        self.start.budget_key.clone()
    }

    pub fn ticket(&self, effect: &Effect) -> Ticket {
        Ticket { effect: effect.key.clone(), request_hash: request_hash(&self.masker, &effect.request) }
    }

    /// The effect's earlier outcome, with its position and time. With the same file, the key is enough to go by.
    pub fn recall(&mut self, ticket: &Ticket, request: &Request) -> Option<(i64, Outcome, i64)> {
        let entry = self.entries.remove(&EntryKey::Outcome(ticket.effect.clone()))?;
        let stands = self.start.keeps_side_effects && request.has_side_effects();
        if entry.edition != self.start.edition && entry.request_hash != ticket.request_hash && !stands {
            self.unsaved.push(Write::Void(entry));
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
        let entry = self.resumed.then(|| self.entries.remove(&EntryKey::Definition(ticket.effect.clone())))??;
        self.masker.unseal(&entry.outcome.filter(|_| entry.edition == self.start.edition)?).to_record().ok()
    }

    pub fn record_definition(&mut self, ticket: &Ticket, definition: &Definition) {
        let sealed = self.masker.seal(&Value::of(definition));
        self.add(EntryKey::Definition(ticket.effect.clone()), "", Some(sealed));
    }

    pub fn record(&mut self, ticket: &Ticket, outcome: &Outcome) {
        self.lost +=
            usize::from(matches!(outcome, Outcome::Failed(failure) if failure.cause == Some(Cause::Unconfirmed)));
        // A reply that a replay has reused costs nothing.
        if let Outcome::Model(reply) = outcome
            && reply.usage != Usage::NONE
        {
            let charge =
                Charge { at: now(), model: reply.model.clone(), budget_key: self.budget_key(), usage: reply.usage };
            self.unsaved.push(Write::Charge(charge));
        }
        let sealed = self.masker.seal(&Value::of(outcome));
        self.add(EntryKey::Outcome(ticket.effect.clone()), &ticket.request_hash, Some(sealed));
    }

    /// Notes that a call which is not safe to repeat is about to be made.
    pub fn intend(&mut self, ticket: &Ticket) {
        self.add(EntryKey::Outcome(ticket.effect.clone()), &ticket.request_hash, None);
    }

    fn add(&mut self, key: EntryKey, request_hash: &str, outcome: Option<Value>) {
        let entry = Entry {
            key,
            request_hash: request_hash.to_owned(),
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

    /// A call that is not safe to repeat is on the disk when this returns, so not even a power cut sends it twice.
    pub async fn commit(&mut self) -> Result<(), Problem> {
        if self.unsaved.is_empty() && matches!(self.run, Run::Stored(_)) {
            return Ok(());
        }
        let has_intent = self.unsaved.iter().any(|write| matches!(write, Write::Record(Entry { outcome: None, .. })));
        self.commit_with(|_, _| Ok(())).await?;
        if has_intent { self.history.sync().await } else { Ok(()) }
    }

    /// The files that the run was given, or has made.
    pub fn files(&self, all: &Files) -> Files {
        self.history.files_of(&self.run_id, all)
    }

    /// Leaves the run to the workers.
    pub async fn hand_over(mut self, streams: bool, signal: Option<Signal>) -> Result<(), Problem> {
        self.commit_with(move |db, run| db.hand_over(run, streams, signal)).await
    }

    /// The next commit stands only if no other worker has made one since these were read.
    pub fn begin_turn(&mut self, handover: Handover, approvals: Vec<Approval>) {
        self.handover = Some(handover);
        self.holder = None;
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
        let run = self.run.clone();
        let holder = self.holder.clone();
        let writes = std::mem::take(&mut self.unsaved);
        let own = match &run {
            Run::New(new) => Scope::named(&new.id),
            Run::Stored(key) => Scope::run(*key),
        };
        let committed = self.history.write_brief(own.and(self.start.conversation_scope()), move |db| {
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
                Write::Void(entry) => void(db, run, entry).map(drop),
                Write::Charge(charge) => db.charge(run, charge),
                Write::Ask(approval) => db.ask(run, approval),
                Write::Withdraw(token) => db.withdraw(token),
            })?;
            last(db, run).map(|given| (run, db.holder(), given))
        });
        let (run, holder, given) = committed.await?;
        self.run = Run::Stored(run);
        self.holder = Some(holder);
        Ok(given)
    }

    /// The last commit, which also holds the turn of the conversation.
    pub async fn end(
        mut self,
        graph: &Graph,
        ending: &Ending,
        result: &RunResult,
        steps: Vec<StepRecord>,
    ) -> Result<(), Problem> {
        let mut stored = result.to_stored(&steps);
        let mut turn = None;
        match ending {
            // The run stays as the last commit left it, and counts as interrupted.
            Ending::Broken(_) => return Ok(()),
            // A step that failed before it came to its stored outcome keeps it.
            Ending::Failed(_, path)
                if self.entries.contains_key(&EntryKey::Outcome(EffectKey { step: path.clone(), number: 1 })) => {}
            Ending::Failed(_, path) => stored = stored.with(map! { FAILED_AT => path.clone() }),
            Ending::Finished(finished) => {
                let inputs = || self.masker.seal(&self.start.inputs.clone().into());
                turn = self
                    .conversation
                    .map(|id| (id, self.turn(finished), inputs(), self.changed(&finished.conversation)))
            }
            Ending::Halted(_) | Ending::Paused | Ending::Stopped => {}
        }
        if !matches!(ending, Ending::Stopped) {
            self.withdraw_unasked();
        }

        let ending = leat_store::Ending {
            status: result.status,
            tokens: result.usage.total_tokens as i64,
            result: stored,
            trace: steps,
        };
        let mut before = if self.resumed { self.start.conversation.clone() } else { Map::new() };
        let appended = variables::append_only(graph);
        before.retain(|name, _| appended.contains(name));
        let before = self.sealed(before);
        let run_id = self.run_id.clone();
        let handover = self.handover;
        self.commit_with(move |db, run| {
            if handover.is_some() {
                db.take_back(run)?;
            }
            if let Some((conversation, turn, inputs, mut changed)) = turn {
                if !before.is_empty() {
                    variables::rebase(&mut changed, &before, &db.conversation(conversation, 0)?.variables);
                }
                db.add_turn(conversation, &run_id, &turn, &inputs, &changed.into())?;
            }
            db.end_run(run, &ending)
        })
        .await
    }

    fn turn(&self, finished: &Finished) -> Value {
        let query = self.start.sys.get("query").map(print::text).unwrap_or_default();
        let Finished { answer, tool_use, extras, .. } = finished.clone();
        self.masker.seal(&Value::of(&Turn { query, answer: answer.into(), tool_use, unfinished: None, extras }))
    }

    /// Only these are written, so that a turn which was paused does not undo the turns taken meanwhile.
    fn changed(&self, variables: &Map) -> Map {
        let changed = variables.iter().filter(|(name, value)| self.start.conversation.get(*name) != Some(value));
        self.sealed(changed.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    fn sealed(&self, variables: Map) -> Map {
        self.masker.seal(&variables.into()).as_object().cloned().unwrap_or_default()
    }
}

/// Secrets count by their names, so the hash gives none away and a new key is no new request.
pub fn request_hash(masker: &Masker, request: &Request) -> String {
    print::sha256(&*masker.text(&serde_json::to_string(request).expect("requests are JSON")))
}

/// It may be what brings the process down, so it is not tried again unless a person asks.
pub fn crashed_too_often(what: &str) -> Problem {
    Problem::failed(format!("{what} was in flight at {MAX_CRASHES} crashes, and may have caused them"))
        .hint("look for the cause in the log; resuming the run tries it again")
}

/// The outcome of a call that is not safe to repeat, and may have been sent.
pub fn lost(request: &Request) -> Outcome {
    let what = if let Request::Http(request) = request { request.to_string() } else { "the call".into() };
    let message = format!("{what} was in flight when the run was cut short, and may have been acted on");
    let failure = Failure::new(FailureKind::Transient, message).hint("resume the run once more to send it again");
    Outcome::Failed(failure.caused_by(Cause::Unconfirmed))
}

/// Takes an entry out of the journal, so that its call is made again. What the call cost stays, in the entry given.
fn void(db: &Db<'_>, run: RunKey, entry: &Entry) -> leat_store::Result<Option<Entry>> {
    db.forget(run, &entry.key)?;
    let usage = usage_of(std::slice::from_ref(entry));
    if usage == Usage::default() {
        return Ok(None);
    }
    let outcome = Some(map! { "model" => map! { "usage" => usage } }.into());
    let retired = Entry { key: EntryKey::Retired(entry.position), outcome, ..entry.clone() };
    db.record(run, &retired).map(|()| Some(retired))
}

fn usage_of(entries: &[Entry]) -> Usage {
    let mut total = Usage::default();
    for usage in entries.iter().filter_map(|entry| entry.outcome.as_ref()?.get("model")?.get("usage")) {
        total += usage.to_record().unwrap_or_default();
    }
    total
}

/// Waits a while for another process to let go of a run or a conversation.
async fn pause(length: Duration, stop: &CancellationToken) -> Result<(), Problem> {
    let waited = stop.run_until_cancelled(tokio::time::sleep(length)).await;
    waited.ok_or_else(|| Problem::failed("stopped while waiting for another process to finish its turn"))
}

fn next_position(entries: &[Entry]) -> i64 {
    entries.iter().map(|entry| entry.position + 1).max().unwrap_or(0)
}
