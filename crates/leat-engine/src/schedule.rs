//! Which node runs next: starting nodes, deciding edges, and ending blocks.

use std::sync::{Arc, LazyLock};

use leat_core::effect::{Failure, Request};
use leat_core::graph::{BlockId, Port};
use leat_core::machine::{Action, End, Event, StepId};
use leat_core::step::Step;
use leat_core::{Map, Name, NodeId, Value};

use crate::Run;
use crate::frame::{Frame, FrameId, Place, Running, Slot, State, Work};

/// Made once, since a template is the step that runs most often.
static OUTPUT: LazyLock<Name> = LazyLock::new(|| "output".into());

impl Run {
    pub(crate) fn open_frame(&mut self, block: BlockId, parent: Option<Place>, round: usize, locals: Map) -> FrameId {
        let graph = self.graph.clone();
        let nodes = &graph[block].nodes;
        let slot = |node: &NodeId| Slot {
            undecided: graph[*node].incoming.len(),
            reached: false,
            missed: false,
            state: State::Pending,
        };
        let slots = nodes.iter().map(slot).collect();
        let unsettled = nodes.len();
        let frame = self.frames.insert(Frame {
            block,
            parent,
            round,
            locals,
            is_last: false,
            slots,
            unsettled,
            leftovers: Default::default(),
        });
        for node in nodes.iter().filter(|node| graph[**node].incoming.is_empty()) {
            self.reach(Place { frame, node: *node });
            self.ready.push_back(Place { frame, node: *node });
        }
        frame
    }

    /// Marks a node as sure to run, and with it all that surely follow. The answer needs to know that early.
    fn reach(&mut self, place: Place) {
        let mut next = Some(place.node);
        let mut others = Vec::new();
        while let Some(node) = next.take().or_else(|| others.pop()) {
            if !std::mem::replace(&mut self.slot_mut(Place { node, ..place }).reached, true) {
                let node = &self.graph[node];
                let mut sure = node.edges.iter().filter(|edge| node.always_takes(edge)).map(|edge| edge.to);
                next = sure.next();
                others.extend(sure);
            }
        }
    }

    /// Runs or skips a node whose edges are all decided.
    pub(crate) fn visit(&mut self, place: Place) {
        let node = place.node;
        let within = self.within(place.frame);
        if !self.slot(place).reached || (self.slot(place).missed && self.graph[node].needs_all) {
            // A stand-in may have caused the skip, so a failure that follows from it says nothing about a real run.
            if self.has_placeholders() {
                self.taint(node);
            }
            self.emit(Event::Skipped { node, within });
            return self.settle(place, State::Skipped, None);
        }
        if !self.enqueue(node) {
            self.begin(place);
        }
    }

    pub(crate) fn begin(&mut self, place: Place) {
        let node = place.node;
        let within = self.within(place.frame);
        let step = StepId(self.steps_started);
        self.steps_started += 1;
        self.slot_mut(place).state = State::Running(Running {
            step,
            attempt: 1,
            fallback: 0,
            effects: 0,
            inputs: Value::Null,
            work: Work::Nothing,
        });
        self.emit(Event::Started { step, node, within });
        self.attempt(place);
    }

    pub(crate) fn attempt(&mut self, place: Place) {
        if let Err(failure) = self.perform(place) {
            self.fail_here(place, failure);
        }
    }

    fn perform(&mut self, place: Place) -> Result<(), Failure> {
        let graph = self.graph.clone();
        let scope = self.scope(place);
        match &graph[place.node].step {
            Step::Render(render) => {
                let mut variables = scope.bindings(&render.variables)?;
                if !render.reads.all.is_empty() {
                    variables.extend(scope.context(&render.reads)?);
                }
                let variables = Arc::new(variables);
                self.running(place).inputs = Value::Object(variables.clone());
                let output = render.template.compiled.render(&variables)?;
                self.succeed(place, leat_core::map! { OUTPUT.clone() => output });
            }
            Step::Branch(cases) => {
                let mut compared = Vec::new();
                let chosen = scope.first_that_holds(cases, &mut compared);
                self.running(place).inputs = compared.into();
                let case = self.onward_case(place.node, cases, chosen?);
                let fields = graph[place.node].routes.get(case).cloned().map(Arc::new).unwrap_or_default();
                self.end(place, End::Succeeded(fields), Port::Case(case));
            }
            Step::Assign(assignments) => {
                if self.reads_stand_in(place.node) {
                    assignments.iter().for_each(|assignment| self.taint_variable(&assignment.target));
                }
                let written = self.assign(place, assignments)?;
                self.running(place).inputs = written.into();
                self.succeed(place, Map::new());
            }
            Step::Values(bindings) => self.succeed(place, scope.bindings(bindings)?),
            Step::Outputs(bindings) => {
                let outputs = scope.bindings(bindings)?;
                self.outputs.extend(outputs.clone());
                self.succeed(place, outputs);
            }
            Step::Answer(template) => {
                let text = self.run_answer(place, template)?;
                self.succeed(place, leat_core::map! { "answer" => text });
            }
            Step::Iterate(iterate) => self.begin_iterating(place, iterate)?,
            Step::Loop(repeat) => self.begin_looping(place, repeat)?,
            Step::Break => {
                self.frames[place.frame].is_last = true;
                self.succeed(place, Map::new());
            }
            Step::Fail(message) => return Err(Failure::fatal(&*scope.text(message)?)),
            Step::List(list) => self.succeed(place, scope.list(list)?),
            step => {
                let mut request = crate::steps::request(step, &scope)?;
                if let (Step::Llm(llm), Request::Model(request)) = (step, &mut request)
                    && let Some(fallback) = self.running(place).fallback.checked_sub(1)
                {
                    request.model = Some(llm.fallbacks[fallback].clone());
                }
                self.call(place, request, Default::default())
            }
        }
        Ok(())
    }

    pub(crate) fn succeed(&mut self, place: Place, fields: Map) {
        let port = self.graph[place.node].port_for(&fields);
        self.end(place, End::Succeeded(Arc::new(fields)), port);
    }

    /// Ends a running node in a way that lets the run go on through `port`.
    pub(crate) fn end(&mut self, place: Place, end: End, port: Port) {
        let fields = match &end {
            End::Succeeded(fields) | End::Recovered(fields, _) => fields.clone(),
            _ => Arc::new(self.onward_placeholders(place.node)),
        };
        self.inherit_taint(place.node);
        self.release(place.node);
        self.report_end(place, end);
        if self.graph[place.node].ends_run {
            self.slot_mut(place).state = State::Done(fields);
            self.cancel_frame(0);
            return self.finish();
        }
        self.settle(place, State::Done(fields), Some(port));
    }

    pub(crate) fn report_end(&mut self, place: Place, end: End) {
        let Running { step, inputs, .. } = self.running(place);
        let event = Event::Ended { step: *step, inputs: std::mem::take(inputs), end };
        self.emit(event);
    }

    /// Decides the node's edges: those of `taken` are taken, and the rest are skipped.
    fn settle(&mut self, place: Place, state: State, taken: Option<Port>) {
        self.slot_mut(place).state = state;
        for index in 0..self.graph[place.node].edges.len() {
            let edge = self.graph[place.node].edges[index];
            let target = Place { node: edge.to, ..place };
            if Some(edge.port) == taken {
                self.reach(target);
            }
            let slot = self.slot_mut(target);
            slot.missed |= Some(edge.port) != taken;
            slot.undecided -= 1;
            if slot.undecided == 0 {
                self.ready.push_back(target);
            }
        }
        let frame = &mut self.frames[place.frame];
        frame.unsettled -= 1;
        match frame.parent {
            _ if frame.unsettled > 0 => {}
            Some(container) => self.end_round(container, place.frame),
            None => self.finish(),
        }
    }

    pub(crate) fn emit(&mut self, event: Event) {
        self.actions.push_back(Action::Event(event));
    }
}
