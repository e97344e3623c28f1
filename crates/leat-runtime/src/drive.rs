//! Takes a machine as far as it can go.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use futures_util::future::{AbortHandle, Abortable, BoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use leat_core::effect::{FailureKind, Outcome, Request, Usage};
use leat_core::machine::{Action, Effect, EffectId, End, Event, Fault, Finished, Machine, StepId};
use leat_core::step::Approval;
use leat_core::{NodeId, map};
use leat_engine::Start;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::history::{Journal, Ticket};
use crate::merge::Merger;
use crate::trace::Trace;
use crate::{Flow, Observer, Pending, Problem, Project};

/// How many actions a machine may take before other work, and Ctrl-C, get a turn.
const ACTIONS_PER_TURN: usize = 4096;

/// Whoever answers effects defines the mode. The journal, if there is one, is asked first.
pub trait Answerer: Send {
    fn answer(&mut self, node: NodeId, request: &Request) -> Answer;
}

pub enum Answer {
    Given(Outcome),
    /// Ask the real world.
    Perform,
    /// Leave it open. A run in which only such effects are left is paused.
    Wait,
}

pub struct Live;

impl Answerer for Live {
    fn answer(&mut self, _: NodeId, request: &Request) -> Answer {
        if matches!(request, Request::Approval(_)) { Answer::Wait } else { Answer::Perform }
    }
}

pub struct Dry;

impl Answerer for Dry {
    fn answer(&mut self, _: NodeId, _: &Request) -> Answer {
        Answer::Given(Outcome::Placeholder)
    }
}

pub enum Ending {
    Finished(Finished),
    Failed(Box<Fault>),
    Paused,
    Stopped,
    /// The journal could not be written, so nothing more may be done.
    Broken(Problem),
}

/// All that driving a machine leaves.
pub struct Driven {
    pub ending: Ending,
    pub trace: Option<Trace>,
    pub journal: Option<Journal>,
    pub pending: Vec<Pending>,
    pub usage: Usage,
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

/// An effect that has no outcome yet.
struct Call {
    step: StepId,
    ticket: Option<Ticket>,
    abort: Option<AbortHandle>,
}

struct Driver<'a> {
    project: &'a Project,
    flow: &'a Flow,
    with: Drive<'a>,
    machine: Box<dyn Machine>,
    trace: Option<Trace>,
    merger: Option<Merger>,
    calls: HashMap<EffectId, Call>,
    /// Outcomes from the journal, with their times, in the order in which they first came.
    recalled: BTreeMap<(i64, EffectId), (Outcome, i64)>,
    /// Held until the journal has no more to say, since what it says may cancel them.
    held: Vec<Effect>,
    given: VecDeque<(EffectId, Outcome)>,
    asked: BTreeMap<EffectId, Pending>,
    in_flight: FuturesUnordered<Abortable<BoxFuture<'a, (EffectId, Outcome)>>>,
    deltas: mpsc::UnboundedSender<(EffectId, String)>,
    incoming: mpsc::UnboundedReceiver<(EffectId, String)>,
    usage: Usage,
    warnings: Vec<String>,
}

impl Project {
    pub(crate) async fn drive<'a>(&'a self, flow: &'a Flow, start: Start, with: Drive<'a>) -> Driven {
        let (deltas, incoming) = mpsc::unbounded_channel();
        let traced = with.keep_trace || with.journal.is_some() || with.observer.wants_steps();
        let began_at = with.journal.as_ref().filter(|journal| journal.is_resumed()).map(|journal| journal.started_at);
        let mut driver = Driver {
            project: self,
            flow,
            machine: Box::new(leat_engine::Run::new(flow.graph.clone(), start)),
            trace: traced.then(|| Trace::new(flow.graph.clone(), self.masker.clone(), began_at)),
            merger: with.observer.wants_text().then(|| Merger::new(self.masker.clone())),
            with,
            calls: HashMap::new(),
            recalled: BTreeMap::new(),
            held: Vec::new(),
            given: VecDeque::new(),
            asked: BTreeMap::new(),
            in_flight: FuturesUnordered::new(),
            deltas,
            incoming,
            usage: Usage::default(),
            warnings: Vec::new(),
        };
        let ending = driver.drive().await;
        let Driver { trace, with, asked, usage, warnings, .. } = driver;
        Driven { ending, trace, journal: with.journal, pending: asked.into_values().collect(), usage, warnings }
    }
}

impl Driver<'_> {
    async fn drive(&mut self) -> Ending {
        let mut taken = 0usize;
        loop {
            while let Some(action) = self.machine.next() {
                if let Some(ending) = self.act(action) {
                    return ending;
                }
                taken += 1;
                if taken.is_multiple_of(ACTIONS_PER_TURN) {
                    tokio::task::yield_now().await;
                    if self.with.stop.is_cancelled() {
                        return Ending::Stopped;
                    }
                }
            }
            if let Some(((_, effect), (outcome, at))) = self.recalled.pop_first() {
                self.trace.iter_mut().for_each(|trace| trace.replay_at(Some(at)));
                self.feed(effect, outcome);
                continue;
            }
            self.trace.iter_mut().for_each(|trace| trace.replay_at(None));
            // Outcomes that are here already go into the same commit.
            if let Some((effect, outcome)) = self.given.pop_front().or_else(|| self.arrived()) {
                self.receive(effect, outcome);
                continue;
            }
            if self.with.stop.is_cancelled() {
                return Ending::Stopped;
            }
            if let Err(problem) = self.launch().await {
                return Ending::Broken(problem);
            }
            if self.given.is_empty() && !self.wait().await {
                return Ending::Paused;
            }
        }
    }

    fn act(&mut self, action: Action) -> Option<Ending> {
        let observer = &mut *self.with.observer;
        match action {
            Action::Start(effect) => self.start(effect),
            Action::Cancel(effect) => self.close(effect)?.abort?.abort(),
            Action::Event(event) => {
                if let Event::Ended { end: End::Excused(failure), .. } = &event {
                    let message = self.project.masker.message(&failure.message);
                    self.warnings
                        .push(format!("a step failed on a placeholder, and may work in a real run: {message}"));
                }
                self.trace.as_mut()?.event(event, observer);
            }
            Action::Say(segment) => self.merger.as_mut()?.segment(segment, observer),
            Action::Finish(Ok(finished)) => {
                self.merger.iter_mut().for_each(|merger| merger.finish(observer));
                return Some(Ending::Finished(finished));
            }
            Action::Finish(Err(fault)) => return Some(Ending::Failed(fault)),
        }
        None
    }

    fn start(&mut self, effect: Effect) {
        self.trace.iter_mut().for_each(|trace| trace.request(effect.step, &effect.request));
        let ticket = self.with.journal.as_ref().map(|journal| journal.ticket(&effect));
        let recalled = self
            .with
            .journal
            .as_mut()
            .zip(ticket.as_ref())
            .and_then(|(journal, it)| journal.recall(it, &effect.request));
        self.calls.insert(effect.id, Call { step: effect.step, ticket, abort: None });
        match recalled {
            Some((position, outcome, at)) => drop(self.recalled.insert((position, effect.id), (outcome, at))),
            None => self.held.push(effect),
        }
    }

    /// Finds an answer for each held effect. Nothing goes to the world before what led to it is committed.
    async fn launch(&mut self) -> Result<(), Problem> {
        let mut real = Vec::new();
        for effect in std::mem::take(&mut self.held) {
            let Some(Call { ticket, .. }) = self.calls.get(&effect.id) else { continue };
            let journal = self.with.journal.as_mut().zip(ticket.as_ref());
            match (self.with.answerer.answer(effect.node, &effect.request), &effect.request) {
                (Answer::Given(outcome), _) => self.given.push_back((effect.id, outcome)),
                (Answer::Wait, Request::Approval(question)) => {
                    let mut pending = Pending::new(&self.flow.graph[effect.node], question, &self.project.masker);
                    journal
                        .into_iter()
                        .for_each(|(journal, ticket)| journal.ask(ticket, &mut pending, question.timeout_seconds));
                    self.asked.insert(effect.id, pending);
                }
                (Answer::Wait, _) => {}
                (Answer::Perform, request) => {
                    journal
                        .filter(|_| !request.is_safe_to_repeat())
                        .into_iter()
                        .for_each(|(journal, it)| journal.intend(it));
                    real.push(effect);
                }
            }
        }
        if let Some(journal) = self.with.journal.as_mut().filter(|_| !real.is_empty() || !self.in_flight.is_empty()) {
            journal.commit().await?;
        }
        real.into_iter().for_each(|effect| self.perform(effect));
        Ok(())
    }

    fn perform(&mut self, Effect { id, request, .. }: Effect) {
        let project = self.project;
        let deltas = self.merger.is_some().then(|| self.deltas.clone());
        let on_text = move |text: &str| deltas.iter().for_each(|deltas| drop(deltas.send((id, text.to_owned()))));
        let (handle, registration) = AbortHandle::new_pair();
        self.calls.entry(id).and_modify(|call| call.abort = Some(handle));
        let call = async move { (id, project.perform(&request, on_text).await) };
        self.in_flight.push(Abortable::new(Box::pin(call), registration));
    }

    fn arrived(&mut self) -> Option<(EffectId, Outcome)> {
        self.with.journal.as_ref()?;
        self.in_flight.next().now_or_never()??.ok()
    }

    /// Waits for something to happen. `false` if nothing can.
    async fn wait(&mut self) -> bool {
        let due = self
            .asked
            .iter()
            .filter_map(|(effect, pending)| Some((pending.expires_at_ms? - leat_store::now(), *effect)))
            .min();
        if let Some((..=0, effect)) = due {
            self.given.push_back((effect, Outcome::Outputs(map! { "action" => Approval::TIMEOUT })));
            return true;
        }
        if self.in_flight.is_empty() {
            return false;
        }
        let until_due = async { tokio::time::sleep(Duration::from_millis(due.map_or(0, |(ms, _)| ms as u64))).await };
        tokio::select! {
            biased;
            Some((effect, text)) = self.incoming.recv() => self.delta(effect, &text),
            Some(done) = self.in_flight.next() => self.given.extend(done),
            () = until_due, if due.is_some() => {}
            () = self.with.stop.cancelled() => {}
        }
        true
    }

    fn delta(&mut self, effect: EffectId, text: &str) {
        self.merger.iter_mut().for_each(|merger| merger.delta(effect, text, self.with.observer));
    }

    /// Takes an outcome that is not in the journal yet.
    fn receive(&mut self, effect: EffectId, mut outcome: Outcome) {
        // Its last text may have been sent in the same poll that ended it.
        while let Ok((effect, text)) = self.incoming.try_recv() {
            self.delta(effect, &text);
        }
        let streamed = self.merger.as_mut().is_some_and(|merger| merger.end(effect));
        if let Outcome::Failed(failure) = &mut outcome {
            failure.kind = if streamed { FailureKind::Final } else { failure.kind };
            failure.message = self.project.masker.message(&failure.message);
        }
        if let (Some(journal), Some(Call { ticket: Some(ticket), .. })) =
            (&mut self.with.journal, self.calls.get(&effect))
        {
            journal.record(ticket, &outcome);
        }
        self.feed(effect, outcome);
    }

    fn feed(&mut self, effect: EffectId, outcome: Outcome) {
        let Some(call) = self.close(effect) else { return };
        if let Outcome::Model(reply) = &outcome {
            self.usage += reply.usage;
        }
        self.trace.iter_mut().for_each(|trace| trace.outcome(call.step, &outcome));
        self.machine.feed(effect, outcome);
    }

    fn close(&mut self, effect: EffectId) -> Option<Call> {
        if let (Some(pending), Some(journal)) = (self.asked.remove(&effect), &mut self.with.journal) {
            journal.withdraw(pending.token);
        }
        self.calls.remove(&effect)
    }
}
