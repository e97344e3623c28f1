//! What follows a failure: a retry, a fallback, or the end of the round or the run.

use std::sync::Arc;

use leat_core::effect::{Failure, Request};
use leat_core::expr::Bindings;
use leat_core::graph::Port;
use leat_core::machine::{Action, End, Event, Fault};
use leat_core::recovery::{ErrorFields, OnError};
use leat_core::step::Step;
use leat_core::{Map, Value};

use crate::Run;
use crate::frame::{FrameId, Place, State, Work};

impl Run {
    pub(crate) fn fail_here(&mut self, place: Place, failure: Failure) {
        if self.reads_stand_in(place.node) {
            self.taint(place.node);
            self.stop_work(place);
            return self.end(place, End::Excused(failure), self.onward_port(place.node));
        }
        let attempts = self.running(place).attempt;
        self.fail(place, Fault { node: place.node, path: self.path(place, true), attempts, failure });
    }

    /// Fails the node at `place`, for a fault of its own or of a step inside it.
    pub(crate) fn fail(&mut self, place: Place, fault: Fault) {
        self.stop_work(place);
        if self.retry(place, &fault.failure) || self.try_next_model(place, &fault.failure) {
            return;
        }
        let graph = self.graph.clone();
        let node = &graph[place.node];
        let recovered = match &node.on_error {
            OnError::Fail => None,
            OnError::Branch => Some((Port::Fail, node.error_fields.of(&fault.failure))),
            OnError::Continue(fallback) => {
                self.fallback(place, fallback, &fault.failure).ok().map(|it| (node.port_for(&it), it))
            }
        };
        if let Some((port, fields)) = recovered {
            if graph.max_concurrent.is_some() {
                self.deferred.get_or_insert_with(|| Box::new(fault.clone()));
            }
            return self.end(place, End::Recovered(Arc::new(fields), fault.failure), port);
        }
        self.report_end(place, End::Failed(fault.failure.clone()));
        self.slot_mut(place).state = State::Skipped;
        let container = self.frames[place.frame].parent;
        match container {
            Some(container) => self.fail_round(container, place.frame, fault),
            None => {
                self.cancel_frame(place.frame);
                self.actions.push_back(Action::Finish(Err(Box::new(fault))));
            }
        }
    }

    fn retry(&mut self, place: Place, failure: &Failure) -> bool {
        let retry = self.graph[place.node].retry;
        let step = self.running(place).step;
        let attempt = self.running(place).attempt;
        let call = format!("{} {}", self.start.run_id(), self.path(place, true));
        let Some(wait_ms) = retry.wait_ms(attempt, failure, &self.start.limits, &call) else { return false };
        self.emit(Event::Retrying { step, failure: failure.clone(), wait_ms });
        let timer = self.start_effect(place, Request::Timer { ms: wait_ms });
        self.running(place).work = Work::Pause(timer);
        true
    }

    fn try_next_model(&mut self, place: Place, failure: &Failure) -> bool {
        let Step::Llm(llm) = &self.graph[place.node].step else { return false };
        let fallbacks = llm.fallbacks.len();
        let running = self.running(place);
        if running.fallback == fallbacks || failure.has_spoken {
            return false;
        }
        running.fallback += 1;
        running.attempt = 1;
        let step = running.step;
        self.emit(Event::Retrying { step, failure: failure.clone(), wait_ms: 0 });
        self.attempt(place);
        true
    }

    fn fallback(&self, place: Place, fallback: &Bindings, failure: &Failure) -> Result<Map, Failure> {
        let node = &self.graph[place.node];
        let declared = node.fields.iter().flatten().filter(|_| matches!(node.error_fields, ErrorFields::Plain));
        let mut fields: Map = declared.map(|(name, _)| (name.clone(), Value::Null)).collect();
        fields.extend(self.scope(place).bindings(fallback)?);
        fields.extend(node.error_fields.of(failure));
        Ok(fields)
    }

    /// Cancels whatever a running node is waiting for.
    fn stop_work(&mut self, place: Place) {
        let effect = match std::mem::take(&mut self.running(place).work) {
            Work::Nothing => return,
            Work::Rounds(rounds) => return rounds.open.into_iter().for_each(|frame| self.cancel_frame(frame)),
            Work::Call(call) => call.effect,
            Work::Pause(timer) => timer,
        };
        self.waiting.remove(&effect);
        self.actions.push_back(Action::Cancel(effect));
    }

    pub(crate) fn cancel_frame(&mut self, frame: FrameId) {
        let graph = self.graph.clone();
        for node in &graph[self.frames[frame].block].nodes {
            let place = Place { frame, node: *node };
            if matches!(self.slot(place).state, State::Running(_)) {
                self.stop_work(place);
                self.report_end(place, End::Cancelled);
            }
        }
        self.ready.retain(|place| place.frame != frame);
        self.answer.abandon(frame);
        self.frames.remove(frame);
    }
}
