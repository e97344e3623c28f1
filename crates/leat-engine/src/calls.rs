//! Starting effects, and taking their outcomes.

use leat_core::effect::{EffectKey, Outcome, Request};
use leat_core::machine::{Action, Effect, EffectId};
use leat_core::{Map, Value};

use crate::Run;
use crate::frame::{Call, Place, Work};
use crate::scope::Scope;
use crate::steps::llm::AttemptState;
use crate::steps::{self, Progress};

impl Run {
    pub(crate) fn call(&mut self, place: Place, request: Request, exchange: AttemptState) {
        let effect = self.start_effect(place, request.clone());
        self.running(place).work = Work::Call(Box::new(Call { effect, request, exchange }));
    }

    pub(crate) fn start_effect(&mut self, place: Place, request: Request) -> EffectId {
        let id = EffectId(self.effects_started);
        self.effects_started += 1;
        self.waiting.insert(id, place);
        let running = self.running(place);
        running.effects += 1;
        let step = running.step;
        let number = running.effects;
        let key = EffectKey { step: self.path(place, true).into(), number };
        self.actions.push_back(Action::Start(Effect { id, step, node: place.node, key, request }));
        id
    }

    pub(crate) fn receive(&mut self, place: Place, outcome: Outcome) {
        let Work::Call(call) = std::mem::take(&mut self.running(place).work) else {
            // The pause before a retry is over.
            self.running(place).attempt += 1;
            return self.attempt(place);
        };
        let graph = self.graph.clone();
        let node = &graph[place.node];
        // If a step's fields are unknown, a dry run makes a placeholder for each field that the flow reads.
        let is_placeholder = outcome == Outcome::Placeholder;
        let is_open = is_placeholder && node.fields.is_none();
        let steers_dry_run = |name| is_placeholder && node.routes.first().is_some_and(|route| route.contains_key(name));
        let progress = match outcome {
            Outcome::Failed(failure) => Err(failure),
            Outcome::Placeholder => {
                self.taint(place.node);
                Ok(Progress::Done(self.onward_placeholders(place.node)))
            }
            Outcome::Outputs(given) => {
                let nulls = node.fields.iter().flatten().map(|(name, _)| (name.clone(), Value::Null));
                let nulls = nulls.chain(node.route_of(&given).map(|it| node.routes[it].clone()).unwrap_or_default());
                Ok(Progress::Done(nulls.chain(given).collect::<Map>()))
            }
            outcome => steps::interpret(node, &self.scope(place), *call, outcome),
        };
        let progress = progress.and_then(|progress| match progress {
            Progress::Done(mut fields) if !is_open => {
                for (name, value) in node.step.custom().iter().filter(|(name, _)| !steers_dry_run(name)) {
                    let value = Scope { own: Some(&fields), ..self.scope(place) }.eval(value)?;
                    fields.insert(name.clone(), value);
                }
                Ok(Progress::Done(fields))
            }
            progress => Ok(progress),
        });
        match progress {
            Ok(Progress::Done(fields)) => self.succeed(place, fields),
            Ok(Progress::Again(request, exchange)) => self.call(place, request, exchange),
            Err(failure) => self.fail_here(place, failure),
        }
    }
}
