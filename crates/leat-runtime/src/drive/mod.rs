//! Takes a tree of machines as far as it can go. The first is the run's own, and each other answers an effect.

mod answerers;
mod conclude;
mod halt;
mod members;
mod replica;
mod restore;
mod start;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{AbortHandle, Abortable, BoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use leat_core::effect::{Cause, Failure, FailureKind, Outcome, Request, Usage};
use leat_core::machine::{Action, Effect, EffectId, End, Event, Fault, Start, StepId};
use leat_core::step::Approval;
use leat_core::{Map, NodeId, Value, background, map};
use leat_project::{Flow, Problem};
use leat_sandbox::Tenant;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use self::answerers::{Answer, Answerer, Asker, Live};
pub(crate) use self::answerers::{Dry, OnlyReplay};
pub use self::conclude::conclude;
pub(crate) use self::conclude::try_conclude;
use self::members::{Member, MemberId, ROOT};
use self::replica::Heard;
pub(crate) use self::replica::Replica;
pub(crate) use self::restore::Restored;
pub(crate) use self::start::{request_of_tool, unknown_inputs};
pub use self::start::{stand_in_for_settings, start};
use crate::effects::CallScope;
use crate::effects::callee::{self, Definition};
use crate::effects::equip::{Reach, equip};
pub use crate::journal::Ending;
use crate::journal::{Journal, Ticket};
use crate::records::Pending;
use crate::runtime::Runtime;
use crate::watch::{Observer, OutputText, Trace};

/// How many actions the machines take before other work, and Ctrl-C, get a turn. In a server, the later stretches go to
/// the background.
const FIRST_STRETCH: usize = 2048;
const LATER_STRETCH: usize = 16_384;

/// Of failures that the run went on after. The trace has them all.
const MOST_WARNINGS: usize = 10;

const CUT_OFF: &str = "a model's reply was cut off at its output limit";

/// All that driving a machine leaves.
pub struct Driven {
    pub ending: Ending,
    pub trace: Option<Trace>,
    pub journal: Option<Journal>,
    pub pending: Vec<Pending>,
    pub usage: Usage,
    /// The texts of the model replies that stopped at the token limit.
    pub cut_off: Vec<Arc<str>>,
    pub warnings: Vec<String>,
}

/// How to drive it.
pub struct Drive<'a> {
    pub answerer: &'a mut dyn Answerer,
    pub observer: &'a mut dyn Observer,
    pub journal: Option<Journal>,
    pub stop: &'a CancellationToken,
    pub keep_trace: bool,
}

type CallId = (MemberId, EffectId);

/// An effect that has no outcome yet.
struct Call {
    step: StepId,
    node: NodeId,
    ticket: Option<Ticket>,
    work: Work,
}

enum Work {
    NotBegun,
    InFlight(AbortHandle),
    Machine(MemberId),
}

enum Stretch {
    Ended(Ending),
    NeedsOutcome,
    Unfinished,
}

struct Driver<'a> {
    runtime: &'a Runtime,
    scope: Arc<CallScope>,
    with: Drive<'a>,
    sys: Map,
    /// Boxed, since a map has room for several and most runs have one.
    members: HashMap<MemberId, Box<Member>>,
    members_made: usize,
    /// Those that may have actions to take.
    awake: VecDeque<MemberId>,
    /// By the path of a step that called a machine which failed: the path of the step that failed there.
    failed_inside: HashMap<Arc<str>, Arc<str>>,
    trace: Option<Trace>,
    calls: BTreeMap<CallId, Call>,
    /// Outcomes from the journal, with their times, in the order in which they first came.
    recalled: BTreeMap<(i64, CallId), (Outcome, i64)>,
    /// Held until the journal has no more to say, since what it says may cancel them.
    held: Vec<(MemberId, Effect)>,
    given: VecDeque<(CallId, Outcome)>,
    asked: BTreeMap<CallId, Pending>,
    /// The first call that was not allowed.
    halted: Option<Box<Fault>>,
    output_texts: HashMap<CallId, OutputText>,
    heard: Heard,
    in_flight: FuturesUnordered<Abortable<BoxFuture<'a, (CallId, Outcome)>>>,
    deltas: mpsc::UnboundedSender<(CallId, String)>,
    incoming: mpsc::UnboundedReceiver<(CallId, String)>,
    /// Of the calls that were made here.
    usage: Usage,
    cut_off: Vec<Arc<str>>,
    warnings: Vec<String>,
}

/// Two apps may have one name, but not one file.
pub(crate) fn tenant_of(flow: &Flow, run_id: &str) -> Tenant {
    Tenant { app: flow.source.name.as_str().into(), run: run_id.into() }
}

pub async fn drive<'a>(runtime: &'a Runtime, flow: &Arc<Flow>, start: Start, with: Drive<'a>) -> Driven {
    let mut driver = Driver::new(runtime, flow, start, with);
    let ending = driver.drive().await;
    driver.into_driven(ending)
}

impl<'a> Driver<'a> {
    fn new(runtime: &'a Runtime, flow: &Arc<Flow>, start: Start, with: Drive<'a>) -> Driver<'a> {
        let (deltas, incoming) = mpsc::unbounded_channel();
        let traced = with.keep_trace || with.journal.is_some() || with.observer.wants_steps();
        let began_at = with.journal.as_ref().filter(|journal| journal.is_resumed()).map(|journal| journal.started_at);
        let masker = with.observer.wants_text().then(|| runtime.masker());
        let all_files = &runtime.services.stores.files;
        let files = with.journal.as_ref().map_or_else(|| all_files.clone(), |journal| journal.files(all_files));
        let budget_key = with.journal.as_ref().and_then(Journal::budget_key);
        Driver {
            runtime,
            scope: Arc::new(CallScope { tenant: tenant_of(flow, start.run_id()), files, budget_key }),
            with,
            sys: start.sys.clone(),
            members: HashMap::from([(ROOT, Box::new(Member::root(flow.clone(), start, masker)))]),
            members_made: 1,
            awake: VecDeque::from([ROOT]),
            failed_inside: HashMap::new(),
            trace: traced.then(|| Trace::new(runtime.masker(), began_at)),
            calls: BTreeMap::new(),
            recalled: BTreeMap::new(),
            held: Vec::new(),
            given: VecDeque::new(),
            asked: BTreeMap::new(),
            halted: None,
            output_texts: HashMap::new(),
            heard: Heard::default(),
            in_flight: FuturesUnordered::new(),
            deltas,
            incoming,
            usage: Usage::default(),
            cut_off: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn into_driven(self, ending: Ending) -> Driven {
        let Driver { trace, with, asked, mut usage, cut_off, warnings, .. } = self;
        usage += with.journal.as_ref().map(|journal| journal.earlier_usage).unwrap_or_default();
        Driven {
            ending,
            trace,
            journal: with.journal,
            pending: asked.into_values().collect(),
            usage,
            cut_off,
            warnings,
        }
    }

    async fn drive(&mut self) -> Ending {
        loop {
            if let Some(ending) = self.settle().await {
                return ending;
            }
            if self.with.stop.is_cancelled() {
                return Ending::Stopped;
            }
            if let Err(problem) = Box::pin(self.launch()).await {
                return Ending::Broken(problem);
            }
            if self.given.is_empty() && self.awake.is_empty() && !self.wait().await {
                self.show_held_text();
                return self.halted_ending().unwrap_or(Ending::Paused);
            }
        }
    }

    /// Goes as far as the outcomes at hand allow.
    async fn settle(&mut self) -> Option<Ending> {
        loop {
            let mut stretch = self.advance(FIRST_STRETCH);
            while matches!(stretch, Stretch::Unfinished) {
                tokio::task::yield_now().await;
                if self.with.stop.is_cancelled() {
                    return Some(Ending::Stopped);
                }
                stretch = background::run(|| self.advance(LATER_STRETCH));
            }
            if let Stretch::Ended(ending) = stretch {
                return Some(ending);
            }
            // Outcomes that are here already go into the same commit.
            let (call, outcome) = self.given.pop_front().or_else(|| self.arrived())?;
            if outcome.is_bulky() {
                background::block(|| self.receive(call, outcome));
            } else {
                self.receive(call, outcome);
            }
            tokio::task::consume_budget().await;
        }
    }

    /// Takes the machines' actions, and feeds them what the journal says, up to a number of actions.
    fn advance(&mut self, most_actions: usize) -> Stretch {
        for _ in 0..most_actions {
            if let Some((member, action)) = self.next_action() {
                if let Some(ending) = self.act(member, action) {
                    return Stretch::Ended(ending);
                }
                continue;
            }
            let recalled = self.recalled.pop_first();
            if let Some(trace) = &mut self.trace {
                trace.replay_at(recalled.as_ref().map(|(_, (_, at))| *at));
            }
            let Some(((_, call), (outcome, _))) = recalled else { return Stretch::NeedsOutcome };
            self.tell_heard(call);
            self.end_live_text(call, !matches!(outcome, Outcome::Failed(_)));
            self.feed(call, outcome);
        }
        Stretch::Unfinished
    }

    fn act(&mut self, member: MemberId, action: Action) -> Option<Ending> {
        match action {
            Action::Start(effect) => self.start(member, effect),
            Action::Cancel(effect) => self.cancel((member, effect)),
            Action::Event(event) => {
                if let Event::Ended { end, .. } = &event {
                    self.warn_of(end);
                }
                self.trace.as_mut()?.event(&mut self.members.get_mut(&member)?.steps, event, self.with.observer);
            }
            Action::Say(segment) => self.merge(member, |merger, observer| merger.segment(segment, observer)),
            Action::Finish(ending) => return self.finish(member, ending),
        }
        None
    }

    fn warn_of(&mut self, end: &End) {
        let warning = match end {
            End::Excused(failure) => {
                format!("a step failed on a placeholder, and may work in a real run: {}", failure.message)
            }
            // A hint means that the owner can cure it, as with a key that is not set, and so should hear of it.
            End::Recovered(_, Failure { message, hint: Some(hint), cause, .. })
                if *cause != Some(Cause::Unconfirmed) && self.warnings.len() < MOST_WARNINGS =>
            {
                format!("a step failed, and the run went on: {message}; {hint}")
            }
            _ => return,
        };
        let warning = self.runtime.masker().message(&warning);
        if matches!(end, End::Excused(_)) || !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn start(&mut self, member: MemberId, mut effect: Effect) {
        let id = (member, effect.id);
        let owner = &self.members[&member];
        effect.key.step = owner.path_of(&effect.key.step);
        if member == ROOT && self.with.observer.wants_output_text() {
            self.output_texts
                .extend(OutputText::of(&owner.flow.graph, &effect, self.runtime.masker()).map(|output| (id, output)));
        }
        if let Some(trace) = &mut self.trace {
            trace.request(&owner.steps, effect.step, &effect.request);
        }
        let ticket = self.with.journal.as_ref().map(|journal| journal.ticket(&effect));
        self.calls.insert(id, Call { step: effect.step, node: effect.node, ticket, work: Work::NotBegun });
        self.recall(member, effect);
    }

    /// Holds the effect, unless the journal says what came of it.
    fn recall(&mut self, member: MemberId, effect: Effect) {
        let id = (member, effect.id);
        let (definition, recalled) = match self.journal_and_ticket(id) {
            Some((journal, ticket)) => (journal.recall_definition(ticket), journal.recall(ticket, &effect.request)),
            None => (None, None),
        };
        match (recalled, definition) {
            (Some((position, outcome, at)), _) => drop(self.recalled.insert((position, id), (outcome, at))),
            (None, Some(definition)) => self.call_machine(member, &effect, &definition),
            (None, None) => self.held.push((member, effect)),
        }
    }

    fn journal_and_ticket(&mut self, call: CallId) -> Option<(&mut Journal, &Ticket)> {
        Some((self.with.journal.as_mut()?, self.calls.get(&call)?.ticket.as_ref()?))
    }

    /// Finds an answer for each held effect. Nothing goes to the world before what led to it is committed.
    async fn launch(&mut self) -> Result<(), Problem> {
        let mut real = Vec::new();
        for (member, effect) in std::mem::take(&mut self.held) {
            let id = (member, effect.id);
            let Some(owner) = self.calls.contains_key(&id).then(|| &self.members[&member]) else { continue };
            let flow = &owner.flow;
            let asker = Asker { flow, node: effect.node, key: &effect.key, via: &owner.via };
            match (self.with.answerer.answer(&asker, &effect.request), &effect.request) {
                (Answer::Halt(failure), _) => self.halt(id, failure),
                (Answer::Given(outcome), _) => self.given.push_back((id, outcome)),
                (Answer::Wait, Request::Approval(question)) => {
                    let pending = Pending::new(&flow.graph[effect.node], question, &self.runtime.masker());
                    self.ask(id, pending, question.timeout_seconds);
                }
                (Answer::EquipOffline, Request::Equip(request)) => {
                    let equipment = Box::pin(equip(self.runtime, request, Reach::Files)).await;
                    self.given
                        .push_back((id, equipment.map_or_else(Outcome::Failed, |it| Outcome::Value(Value::of(&it)))));
                }
                (Answer::Wait | Answer::EquipOffline, _) => {}
                (Answer::Perform, request) => match callee::define(self.runtime, flow, request).await {
                    Some(definition) => self.define(member, &effect, definition),
                    None => {
                        if let Some((journal, ticket)) = self.journal_and_ticket(id)
                            && !request.is_safe_to_repeat()
                        {
                            journal.intend(ticket);
                        }
                        real.push((id, effect.request));
                    }
                },
            }
        }
        if let Some(journal) = self.with.journal.as_mut().filter(|_| !real.is_empty() || !self.in_flight.is_empty()) {
            journal.commit().await?;
        }
        real.into_iter().for_each(|(id, request)| self.perform(id, request));
        Ok(())
    }

    fn ask(&mut self, call: CallId, mut pending: Pending, timeout_seconds: Option<u64>) {
        if let Some((journal, ticket)) = self.journal_and_ticket(call) {
            journal.ask(ticket, &mut pending, timeout_seconds);
        }
        self.asked.insert(call, pending);
    }

    /// Starts the machine that answers an effect, and records which it was, or that there was none.
    fn define(&mut self, member: MemberId, effect: &Effect, definition: Result<Definition, Failure>) {
        let call = (member, effect.id);
        match definition {
            Ok(definition) => {
                if let Some((journal, ticket)) = self.journal_and_ticket(call) {
                    journal.record_definition(ticket, &definition);
                }
                self.call_machine(member, effect, &definition);
            }
            Err(failure) => self.given.push_back((call, Outcome::Failed(failure))),
        }
    }

    fn perform(&mut self, id: CallId, request: Request) {
        let runtime = self.runtime;
        let deltas = self.members[&id.0].merger.is_some().then(|| self.deltas.clone());
        let on_text = move |text: &str| deltas.iter().for_each(|deltas| drop(deltas.send((id, text.to_owned()))));
        let (handle, registration) = AbortHandle::new_pair();
        self.calls.entry(id).and_modify(|call| call.work = Work::InFlight(handle));
        let scope = self.scope.clone();
        let call = async move { (id, crate::effects::perform(runtime, &request, &scope, on_text).await) };
        self.in_flight.push(Abortable::new(Box::pin(call), registration));
    }

    fn arrived(&mut self) -> Option<(CallId, Outcome)> {
        self.with.journal.as_ref()?;
        self.in_flight.next().now_or_never()??.ok()
    }

    /// The approval whose time runs out first, with the milliseconds until then.
    fn next_deadline(&self) -> Option<(i64, CallId)> {
        self.asked.iter().filter_map(|(call, pending)| Some((pending.expires_at_ms? - leat_store::now(), *call))).min()
    }

    /// Says whether an approval was overdue.
    fn time_out_overdue(&mut self) -> bool {
        let Some((..=0, call)) = self.next_deadline() else { return false };
        self.given.push_back((call, Outcome::Outputs(map! { "action" => Approval::TIMEOUT })));
        true
    }

    /// Waits for something to happen. `false` if nothing can.
    async fn wait(&mut self) -> bool {
        if self.time_out_overdue() {
            return true;
        }
        let due = self.next_deadline().map(|(ms, _)| Duration::from_millis(ms.max(0) as u64));
        if self.in_flight.is_empty() {
            return false;
        }
        let until_due = async { tokio::time::sleep(due.unwrap_or_default()).await };
        tokio::select! {
            biased;
            Some((call, text)) = self.incoming.recv() => self.delta(call, &text),
            Some(done) = self.in_flight.next() => self.given.extend(done),
            () = until_due, if due.is_some() => {}
            () = self.with.stop.cancelled() => {}
        }
        true
    }

    /// Takes an outcome that is not in the journal yet.
    fn receive(&mut self, call: CallId, mut outcome: Outcome) {
        // Its last text may have been sent in the same poll that ended it.
        while let Ok((call, text)) = self.incoming.try_recv() {
            self.delta(call, &text);
        }
        if let Outcome::Failed(failure @ Failure { cause: Some(Cause::Budget), .. }) = outcome {
            return self.halt(call, failure);
        }
        let streamed = self.end_live_text(call, !matches!(outcome, Outcome::Failed(_)));
        if let Outcome::Failed(failure) = &mut outcome {
            failure.kind = if streamed { FailureKind::Final } else { failure.kind };
            failure.has_spoken = streamed;
            failure.message = self.runtime.masker().message(&failure.message);
        }
        if let Outcome::Model(reply) = &outcome {
            self.usage += reply.usage;
        }
        if let Some((journal, ticket)) = self.journal_and_ticket(call) {
            journal.record(ticket, &outcome);
        }
        self.feed(call, outcome);
    }

    fn feed(&mut self, id: CallId, outcome: Outcome) {
        let Some(call) = self.close(id) else { return };
        let outcome = self.take_warnings(outcome);
        let Some(member) = self.members.get_mut(&id.0) else { return };
        if let Some(trace) = &mut self.trace {
            trace.outcome(&member.steps, call.step, &outcome);
        }
        member.machine.feed(id.1, outcome);
        self.awake.push_back(id.0);
    }

    fn take_warnings(&mut self, outcome: Outcome) -> Outcome {
        let (outcome, warnings) = match outcome {
            Outcome::Warned { value, warnings } => (Outcome::Value(value), warnings),
            Outcome::Model(ref reply) => {
                self.cut_off.extend(reply.cut_off.then(|| reply.text.clone()));
                let warnings = reply.warnings.iter().cloned().chain(reply.cut_off.then(|| CUT_OFF.into())).collect();
                (outcome, warnings)
            }
            _ => return outcome,
        };
        for warning in warnings {
            let warning = self.runtime.masker().message(&warning);
            if self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        outcome
    }

    fn cancel(&mut self, call: CallId) {
        match self.close(call).map(|call| call.work) {
            Some(Work::InFlight(handle)) => handle.abort(),
            Some(Work::Machine(callee)) => {
                let its_own: Vec<_> =
                    self.calls.range((callee, EffectId(0))..(callee + 1, EffectId(0))).map(|(id, _)| *id).collect();
                its_own.into_iter().for_each(|call| self.cancel(call));
                self.members.remove(&callee);
            }
            _ => {}
        }
    }

    fn close(&mut self, call: CallId) -> Option<Call> {
        if let (Some(pending), Some(journal)) = (self.asked.remove(&call), &mut self.with.journal) {
            journal.withdraw(pending.token);
        }
        self.calls.remove(&call)
    }
}
