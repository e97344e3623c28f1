//! The machines of one run: starting one for an effect, and passing its text and its ending to its caller.

use std::sync::Arc;

use leat_core::effect::{EffectKey, Failure, FailureKind, Outcome};
use leat_core::machine::{Action, Effect, Fault, Finished, Machine, Start};
use leat_core::{NodeId, limits, print};
use leat_project::Flow;

use super::conclude::run_error;
use super::{CallId, Driver, Work, start};
use crate::effects::callee::{self, Definition};
use crate::journal::Ending;
use crate::secrets::Masker;
use crate::watch::{Merger, Observer, Steps, Update};

pub type MemberId = usize;

pub const ROOT: MemberId = 0;

pub struct Member {
    pub flow: Arc<Flow>,
    pub machine: Box<dyn Machine>,
    /// The effect that it answers.
    caller: Option<(CallId, EffectKey)>,
    /// The steps that it was called through, from the run's own flow inwards.
    pub via: Vec<(Arc<Flow>, NodeId)>,
    pub steps: Steps,
    /// Only where someone wants its text as it comes.
    pub merger: Option<Merger>,
}

impl Member {
    pub fn root(flow: Arc<Flow>, start: Start, streaming: Option<Arc<Masker>>) -> Member {
        let machine: Box<dyn Machine> = match &flow.agent {
            Some(agent) => Box::new(leat_agent::Turn::new(agent.clone(), flow.graph.clone(), start)),
            None => Box::new(leat_engine::Run::new(flow.graph.clone(), start)),
        };
        let steps = Steps::new(flow.graph.clone(), None);
        Member { flow, machine, steps, caller: None, via: Vec::new(), merger: streaming.map(Merger::new) }
    }

    /// The path of one of its steps within the whole run.
    pub fn path_of(&self, step: &Arc<str>) -> Arc<str> {
        self.caller.as_ref().map_or_else(|| step.clone(), |(_, effect)| effect.inner_step(step))
    }
}

/// Gathers a called machine's text, which is the live text of its caller's effect.
struct Relay(String);

impl Observer for Relay {
    fn observe(&mut self, update: Update<'_>) {
        // After a replacement, the caller's own merger notices that the final text is not what was sent.
        if let Update::Text(text) = update {
            self.0.push_str(text);
        }
    }
}

impl Driver<'_> {
    pub(super) fn next_action(&mut self) -> Option<(MemberId, Action)> {
        loop {
            let id = *self.awake.front()?;
            match self.members.get_mut(&id).and_then(|member| member.machine.next()) {
                Some(action) => return Some((id, action)),
                None => drop(self.awake.pop_front()),
            }
        }
    }

    pub(super) fn call_machine(&mut self, caller: MemberId, effect: &Effect, definition: &Definition) {
        let call = (caller, effect.id);
        let parent = &self.members[&caller];
        let most = self.runtime.project.settings.limits.call_depth;
        let mut sys = self.sys.clone();
        sys.insert(
            "run_id".into(),
            format!("{}:{}", sys.get("run_id").map(print::text).unwrap_or_default(), effect.key).into(),
        );
        let callee = if parent.via.len() < most {
            start::callee(self.runtime, &parent.flow, definition, effect, sys)
        } else {
            Err(Failure::fatal(format!("flows and agents call each other more than {most} deep"))
                .hint(limits::raise("call_depth")))
        };
        let (flow, start) = match callee {
            Ok(callee) => callee,
            Err(failure) => return self.feed(call, Outcome::Failed(failure)),
        };
        let steps = Steps::new(flow.graph.clone(), parent.steps.position(effect.step));
        let streaming = ((parent.merger.is_some() || self.output_texts.contains_key(&call))
            && parent.flow.graph[effect.node].step.streams())
        .then(Arc::default);
        let member = Member {
            caller: Some((call, effect.key.clone())),
            via: parent.via.iter().cloned().chain([(parent.flow.clone(), effect.node)]).collect(),
            steps,
            ..Member::root(flow, start, streaming)
        };
        let id = self.members_made;
        self.members_made += 1;
        self.members.insert(id, Box::new(member));
        self.calls.entry(call).and_modify(|call| call.work = Work::Machine(id));
        self.awake.push_back(id);
    }

    /// A called machine's ending is no entry of the journal, since replaying its own entries gives it again.
    pub(super) fn finish(&mut self, id: MemberId, ending: Result<Finished, Box<Fault>>) -> Option<Ending> {
        if ending.is_ok() {
            self.merge(id, Merger::finish);
        }
        let member = self.members.remove(&id)?;
        let mut innermost = |fault: &Fault| {
            let path = member.path_of(&fault.path.as_str().into());
            self.failed_inside.remove(&path).unwrap_or(path)
        };
        let (call, outcome) = match (member.caller.clone(), ending) {
            (None, Ok(finished)) => return Some(Ending::Finished(finished.into())),
            (None, Err(fault)) => return Some(Ending::Failed(fault.clone(), innermost(&fault))),
            (Some((call, _)), Ok(finished)) => {
                let (caller, node) = member.via.last()?;
                (call, Outcome::Outputs(callee::fields_of(&member.flow, &caller.graph[*node].step, finished)))
            }
            (Some((call, effect)), Err(fault)) => {
                let inner = innermost(&fault);
                self.failed_inside.insert(effect.step, inner);
                let error = run_error(&member.flow, &fault, &self.runtime.masker());
                let message =
                    format!("in {}:{}, {}", error.file.unwrap_or_default(), error.line.unwrap_or(1), error.message);
                let kind = if self.end_live_text(call, false) { FailureKind::Final } else { FailureKind::Fault };
                (call, Outcome::Failed(Failure { hint: error.hint, cause: error.cause, ..Failure::new(kind, message) }))
            }
        };
        self.end_live_text(call, true);
        self.feed(call, outcome);
        None
    }

    /// At a pause, no more text follows for now.
    pub(super) fn show_held_text(&mut self) {
        self.merge(ROOT, Merger::finish);
    }

    /// Lets a member's merger speak: to the observer, or to the merger of its caller.
    pub(super) fn merge(&mut self, id: MemberId, speak: impl FnOnce(&mut Merger, &mut dyn Observer)) {
        let Some(Member { merger: Some(merger), caller, .. }) = self.members.get_mut(&id).map(Box::as_mut) else {
            return;
        };
        let Some((call, _)) = *caller else { return speak(merger, self.with.observer) };
        let mut relay = Relay(String::new());
        speak(merger, &mut relay);
        self.delta(call, &relay.0);
    }

    pub(super) fn delta(&mut self, (member, effect): CallId, text: &str) {
        if let Some(output) = self.output_texts.get_mut(&(member, effect)) {
            return output.delta(effect, text, self.with.observer);
        }
        let speak: &mut dyn FnMut(&mut Merger, &mut dyn Observer) =
            &mut |merger, observer| merger.delta(effect, text, observer);
        self.merge(member, speak);
    }

    /// Ends an effect's live text, and says whether some of it has gone out.
    pub(super) fn end_live_text(&mut self, (member, effect): CallId, whole: bool) -> bool {
        if let Some(output) = self.output_texts.remove(&(member, effect)) {
            return output.end(effect, whole, self.with.observer);
        }
        self.members.get_mut(&member).and_then(|member| member.merger.as_mut()).is_some_and(|merger| merger.end(effect))
    }
}
