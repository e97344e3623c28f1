//! Takes a machine from its start to its end.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::{AbortHandle, Abortable, BoxFuture};
use futures_util::stream::FuturesUnordered;
use leat_core::effect::{FailureKind, Outcome, Usage};
use leat_core::graph::Kind;
use leat_core::machine::{Action, Effect, EffectId, End, Event, Fault, Finished, Machine, StepId};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::merge::Merger;
use crate::trace::Trace;
use crate::{Flow, Project, RunRequest, RunResult, Status, StepRecord, prepare};

/// How many actions a machine may take before other work, and Ctrl-C, get a turn.
const ACTIONS_PER_TURN: usize = 4096;

/// Secrets are masked throughout.
pub enum Update<'a> {
    /// A step has started, is to be tried again, has ended or was skipped. With its position in the trace.
    Step(usize, &'a StepRecord),
    /// More of the answer.
    Text(&'a str),
    /// The answer so far, in place of all that was sent.
    Replace(&'a str),
}

pub trait Observer: Send {
    fn observe(&mut self, update: Update<'_>);

    fn wants_steps(&self) -> bool;

    /// Text that has gone to an observer cannot be taken back, so a model call that sent some is not retried.
    fn wants_text(&self) -> bool;
}

pub struct Silent;

impl Observer for Silent {
    fn observe(&mut self, _: Update<'_>) {}

    fn wants_steps(&self) -> bool {
        false
    }

    fn wants_text(&self) -> bool {
        false
    }
}

struct Driver<'a> {
    project: &'a Project,
    observer: &'a mut dyn Observer,
    machine: Box<dyn Machine>,
    dry: bool,
    trace: Option<Trace>,
    merger: Option<Merger>,
    in_flight: FuturesUnordered<Abortable<BoxFuture<'a, (EffectId, Outcome)>>>,
    calls: HashMap<EffectId, (StepId, AbortHandle)>,
    deltas: mpsc::UnboundedSender<(EffectId, String)>,
    usage: Usage,
    warnings: Vec<String>,
}

impl Project {
    pub async fn run(
        &self,
        flow: &Flow,
        request: RunRequest,
        observer: &mut dyn Observer,
        stop: &CancellationToken,
    ) -> RunResult {
        let run_id = uuid::Uuid::now_v7().to_string();
        let (dry, warnings) = (request.dry, prepare::unknown_inputs(&flow.graph, &request.inputs).collect());
        let start = match self.start(flow, request, &run_id) {
            Ok(start) => start,
            Err(problem) => return problem.into(),
        };
        let (deltas, mut incoming) = mpsc::unbounded_channel();
        let mut driver = Driver {
            project: self,
            machine: Box::new(leat_engine::Run::new(flow.graph.clone(), start)),
            dry,
            trace: (dry || observer.wants_steps()).then(|| Trace::new(flow.graph.clone(), self.masker.clone())),
            merger: observer.wants_text().then(|| Merger::new(Arc::clone(&self.masker))),
            observer,
            in_flight: FuturesUnordered::new(),
            calls: HashMap::new(),
            deltas,
            usage: Usage::default(),
            warnings,
        };
        let ending = stop.run_until_cancelled(driver.drive(&mut incoming)).await;
        let steps = driver.trace.map(Trace::finish).filter(|_| dry);
        let mut result = RunResult {
            run_id: Some(run_id),
            usage: driver.usage,
            warnings: driver.warnings,
            steps,
            ..Default::default()
        };
        match ending {
            None => result.status = Status::Stopped,
            Some(Err(fault)) => {
                (result.status, result.error) = (Status::Failed, Some(flow.error(*fault, &self.masker)))
            }
            Some(Ok(Finished { answer, outputs })) => {
                result.status = Status::Succeeded;
                match flow.graph.kind {
                    Kind::Chatflow => result.answer = Some(self.masker.text(&answer).into_owned()),
                    Kind::Workflow => result.outputs = Some(self.masker.value(&outputs.into())),
                }
            }
        }
        result
    }
}

impl Driver<'_> {
    async fn drive(
        &mut self,
        deltas: &mut mpsc::UnboundedReceiver<(EffectId, String)>,
    ) -> Result<Finished, Box<Fault>> {
        let mut taken = 0usize;
        loop {
            while let Some(action) = self.machine.next() {
                if let Some(ending) = self.act(action) {
                    return ending;
                }
                taken += 1;
                if taken.is_multiple_of(ACTIONS_PER_TURN) {
                    tokio::task::yield_now().await;
                }
            }
            tokio::select! {
                biased;
                Some((effect, text)) = deltas.recv() => self.delta(effect, &text),
                Some(done) = self.in_flight.next() => if let Ok((effect, outcome)) = done {
                    // Its last text may have been sent in the same poll that ended it.
                    while let Ok((effect, text)) = deltas.try_recv() {
                        self.delta(effect, &text);
                    }
                    self.answer(effect, outcome);
                },
            }
        }
    }

    fn act(&mut self, action: Action) -> Option<Result<Finished, Box<Fault>>> {
        match action {
            Action::Start(effect) => self.start(effect),
            Action::Cancel(effect) => self.calls.remove(&effect).into_iter().for_each(|(_, call)| call.abort()),
            Action::Event(event) => {
                if let Event::Ended { end: End::Excused(failure), .. } = &event {
                    let message = self.project.masker.message(&failure.message);
                    self.warnings
                        .push(format!("a step failed on a placeholder, and may work in a real run: {message}"));
                }
                self.trace.iter_mut().for_each(|trace| trace.event(event.clone(), self.observer));
            }
            Action::Say(segment) => {
                self.merger.iter_mut().for_each(|merger| merger.segment(segment.clone(), self.observer))
            }
            Action::Finish(ending) => {
                self.merger.iter_mut().filter(|_| ending.is_ok()).for_each(|merger| merger.finish(self.observer));
                return Some(ending);
            }
        }
        None
    }

    fn start(&mut self, Effect { id, step, request, .. }: Effect) {
        if let Some(trace) = &mut self.trace {
            trace.request(step, &request);
        }
        let (project, dry) = (self.project, self.dry);
        let deltas = self.merger.is_some().then(|| self.deltas.clone());
        let on_text = move |text: &str| deltas.iter().for_each(|deltas| drop(deltas.send((id, text.to_owned()))));
        let call =
            async move { (id, if dry { Outcome::Placeholder } else { project.perform(&request, on_text).await }) };
        let (handle, registration) = AbortHandle::new_pair();
        self.calls.insert(id, (step, handle));
        self.in_flight.push(Abortable::new(Box::pin(call), registration));
    }

    fn delta(&mut self, effect: EffectId, text: &str) {
        if let Some(merger) = &mut self.merger {
            merger.delta(effect, text, self.observer);
        }
    }

    fn answer(&mut self, effect: EffectId, mut outcome: Outcome) {
        let Some((step, _)) = self.calls.remove(&effect) else { return };
        let streamed = self.merger.as_mut().is_some_and(|merger| merger.end(effect));
        match &mut outcome {
            Outcome::Failed(failure) if streamed => failure.kind = FailureKind::Final,
            Outcome::Model(reply) => self.usage += reply.usage,
            _ => {}
        }
        self.trace.iter_mut().for_each(|trace| trace.outcome(step, &outcome));
        self.machine.feed(effect, outcome);
    }
}
