//! The rounds of `iterate` and `loop`.

use std::collections::BTreeSet;
use std::sync::Arc;

use leat_core::effect::Failure;
use leat_core::machine::Fault;
use leat_core::step::{Iterate, Loop, OnItemError, Step};
use leat_core::{Map, Value, map};

use crate::Run;
use crate::frame::{FrameId, Place, State, Work};
use crate::scope::Scope;

#[derive(Default)]
pub struct Rounds {
    items: Arc<Vec<Value>>,
    /// By round. `None` for one that is still open, or was left out.
    results: Vec<Option<Value>>,
    pub open: BTreeSet<FrameId>,
}

impl Run {
    fn rounds(&mut self, container: Place) -> &mut Rounds {
        match &mut self.running(container).work {
            Work::Rounds(rounds) => rounds,
            _ => unreachable!("a container has rounds until it ends"),
        }
    }

    pub(crate) fn begin_iterating(&mut self, place: Place, iterate: &Iterate) -> Result<(), Failure> {
        self.inherit_taint(place.node);
        let items = match self.scope(place).eval(&iterate.over)? {
            Value::Null => Arc::default(),
            Value::Array(items) => items,
            // What the list will hold is not known in a dry run, but one round shows what the steps would do.
            other if self.reads_stand_in(place.node) => Arc::new(vec![other]),
            other => return Err(Failure::fatal(format!("`over` must be a list, but is {}", other.kind()))),
        };
        self.growth.count_items(place.node, items.len(), &self.start.limits)?;
        self.running(place).inputs = map! { "over" => Value::Array(items.clone()) }.into();
        self.running(place).work = Work::Rounds(Box::new(Rounds { items, ..Rounds::default() }));
        self.continue_iterating(place, iterate);
        Ok(())
    }

    fn continue_iterating(&mut self, place: Place, iterate: &Iterate) {
        loop {
            let rounds = self.rounds(place);
            let index = rounds.results.len();
            let Some(item) = rounds.items.get(index).filter(|_| rounds.open.len() < iterate.concurrency) else { break };
            let locals = map! { "item" => item.clone(), "index" => index };
            rounds.results.push(None);
            let frame = self.open_frame(iterate.body, Some(place), index, locals);
            self.rounds(place).open.insert(frame);
        }
        let rounds = self.rounds(place);
        if rounds.open.is_empty() {
            let results: Vec<_> = std::mem::take(&mut rounds.results).into_iter().flatten().collect();
            self.succeed(
                place,
                map! { "output" => if iterate.keeps_lists { results.into() } else { join_lists(results) } },
            );
        }
    }

    pub(crate) fn begin_looping(&mut self, place: Place, repeat: &Loop) -> Result<(), Failure> {
        let variables = self.scope(place).bindings(&repeat.variables)?;
        if repeat.variables.iter().flat_map(|(_, value)| value.refs()).any(|it| self.is_placeholder(it)) {
            self.taint(place.node);
        }
        let scope = Scope { own: Some(&variables), ..self.scope(place) };
        // A dry run goes round once in any case, to show what the steps would do.
        if !self.reads_stand_in(place.node)
            && repeat.unless.as_ref().is_some_and(|it| scope.holds(it, &mut Vec::new()) == Ok(true))
        {
            self.succeed(place, variables);
            return Ok(());
        }
        self.running(place).work = Work::Rounds(Box::default());
        self.open_loop_round(place, repeat, 0, Value::Null, variables);
        Ok(())
    }

    fn open_loop_round(&mut self, place: Place, repeat: &Loop, index: usize, previous: Value, variables: Map) {
        let mut locals = map! { "index" => index, "previous" => previous };
        locals.extend(variables);
        let frame = self.open_frame(repeat.body, Some(place), index, locals);
        self.rounds(place).open.insert(frame);
    }

    /// Every node of the round has finished or been skipped.
    pub(crate) fn end_round(&mut self, container: Place, frame: FrameId) {
        let graph = self.graph.clone();
        let ended = match &graph[container.node].step {
            Step::Iterate(iterate) => self.end_item(container, frame, iterate),
            Step::Loop(repeat) => self.end_loop_round(container, frame, repeat),
            _ => unreachable!("only containers have rounds"),
        };
        if let Err(failure) = ended {
            self.fail_here(container, failure);
        }
    }

    fn end_item(&mut self, container: Place, frame: FrameId, iterate: &Iterate) -> Result<(), Failure> {
        let result = self.scope(Place { frame, ..container }).eval(&iterate.output)?;
        let round = self.frames.remove(frame).round;
        self.record_item(container, frame, round, Some(result), iterate);
        Ok(())
    }

    fn record_item(
        &mut self,
        container: Place,
        frame: FrameId,
        round: usize,
        result: Option<Value>,
        iterate: &Iterate,
    ) {
        let rounds = self.rounds(container);
        rounds.open.remove(&frame);
        rounds.results[round] = result;
        self.continue_iterating(container, iterate);
    }

    fn end_loop_round(&mut self, container: Place, frame: FrameId, repeat: &Loop) -> Result<(), Failure> {
        let scope = self.scope(Place { frame, ..container });
        let output = scope.eval(&repeat.output)?;
        // Stand-ins never change, so a dry run would only go round to the limit.
        let done = self.reads_stand_in(container.node)
            || repeat.until.as_ref().map_or(Ok(false), |until| scope.holds(until, &mut Vec::new()))?;
        self.growth.check_depth(container.node, [&output])?;
        self.rounds(container).open.remove(&frame);
        let last = self.frames.remove(frame);
        let mut variables = last.locals;
        variables.retain(|name, _| repeat.variables.iter().any(|(declared, _)| declared == name));
        if !done && !last.is_last && last.round + 1 < repeat.max {
            self.open_loop_round(container, repeat, last.round + 1, output, variables);
            return Ok(());
        }
        let finished =
            self.graph[last.block].nodes.iter().zip(last.slots).filter_map(|(node, slot)| match slot.state {
                State::Done(fields) => Some((*node, fields)),
                _ => None,
            });
        self.frames[container.frame].leftovers.extend(finished.chain(last.leftovers));
        self.succeed(
            container,
            if variables.is_empty() {
                map! { "output" => output }
            } else {
                variables
            },
        );
        Ok(())
    }

    /// A node of the round has failed for good.
    pub(crate) fn fail_round(&mut self, container: Place, frame: FrameId, fault: Fault) {
        let graph = self.graph.clone();
        match &graph[container.node].step {
            Step::Iterate(iterate) if iterate.on_item_error != OnItemError::Fail => {
                let round = self.frames[frame].round;
                self.cancel_frame(frame);
                let result = (iterate.on_item_error == OnItemError::Null).then_some(Value::Null);
                self.record_item(container, frame, round, result, iterate);
            }
            _ => self.fail(container, fault),
        }
    }
}

/// If every round that gave something gave a list, the lists become one.
fn join_lists(results: Vec<Value>) -> Value {
    let lists = || results.iter().filter_map(Value::as_array);
    if lists().next().is_some() && results.iter().all(|result| matches!(result, Value::Null | Value::Array(_))) {
        lists().flatten().cloned().collect()
    } else {
        results.into()
    }
}
