//! The machines of one run: starting one for an effect, and passing its text and its ending to its caller.

use std::sync::Arc;

use leat_core::effect::{Failure, FailureKind, Outcome};
use leat_core::machine::{Action, Effect, Fault, Finished, Machine, Start};
use leat_core::{limits, print};

use super::{CallId, Driver, Ending, Work};
use crate::callee::{self, Definition};
use crate::mask::Masker;
use crate::merge::Merger;
use crate::trace::Steps;
use crate::{Flow, Observer, Update};

pub type MemberId = usize;

pub const ROOT: MemberId = 0;

pub struct Member {
    pub flow: Arc<Flow>,
    pub machine: Box<dyn Machine>,
    /// The effect that it answers.
    caller: Option<CallId>,
    depth: usize,
    /// Goes before the keys of its effects.
    pub prefix: String,
    pub steps: Steps,
    /// Only where someone wants its text as it comes.
    pub merger: Option<Merger>,
}

impl Member {
    pub fn root(flow: Arc<Flow>, start: Start, streaming: Option<Arc<Masker>>) -> Member {
        let (machine, steps) = (flow.machine(start), Steps::new(flow.graph.clone(), None));
        Member {
            flow,
            machine,
            steps,
            caller: None,
            depth: 0,
            prefix: String::new(),
            merger: streaming.map(Merger::new),
        }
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
        let (call, parent, most) =
            ((caller, effect.id), &self.members[&caller], self.project.settings.limits.call_depth);
        let mut sys = self.sys.clone();
        sys.insert(
            "run_id".into(),
            format!("{}:{}", sys.get("run_id").map(print::text).unwrap_or_default(), effect.key).into(),
        );
        let callee = if parent.depth < most {
            self.project.callee(&parent.flow, definition, effect, sys)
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
            caller: Some(call),
            depth: parent.depth + 1,
            prefix: format!("{}/", effect.key),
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
            let path = format!("{}{}", member.prefix, fault.path);
            self.failed_inside.remove(&path).unwrap_or(path)
        };
        let (call, outcome) = match (member.caller, ending) {
            (None, Ok(finished)) => return Some(Ending::Finished(finished.into())),
            (None, Err(fault)) => return Some(Ending::Failed(fault.clone(), innermost(&fault))),
            (Some(call), Ok(finished)) => (call, Outcome::Outputs(callee::fields_of(&member.flow, finished))),
            (Some(call), Err(fault)) => {
                let (inner, calling_step) = (innermost(&fault), member.prefix.rsplit_once('#').unwrap_or_default().0);
                self.failed_inside.insert(calling_step.to_owned(), inner);
                let error = member.flow.error(&fault, &self.project.masker());
                let message = format!("in {}:{}, {}", member.flow.source.name, error.line.unwrap_or(1), error.message);
                let kind = if self.end_live_text(call, false) { FailureKind::Final } else { FailureKind::Fault };
                (call, Outcome::Failed(Failure { hint: error.hint, cause: error.cause, ..Failure::new(kind, message) }))
            }
        };
        self.end_live_text(call, true);
        self.feed(call, outcome);
        None
    }

    /// Lets a member's merger speak: to the observer, or to the merger of its caller.
    pub(super) fn merge(&mut self, id: MemberId, speak: impl FnOnce(&mut Merger, &mut dyn Observer)) {
        let Some(Member { merger: Some(merger), caller, .. }) = self.members.get_mut(&id).map(Box::as_mut) else {
            return;
        };
        let Some(call) = *caller else { return speak(merger, self.with.observer) };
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
