//! The state machine that decides a flow's course.
//!
//! It has no clock, randomness, I/O or hash-order iteration: given the same [`Start`] and the same outcomes in the same
//! order, it takes the same actions. That is what lets a run be resumed, tested and tried dry by one interpreter.

mod answer;
mod assign;
mod calls;
mod condition;
mod containers;
mod ending;
mod failure;
mod formula;
mod frame;
mod growth;
mod list;
mod onward;
mod queue;
mod schedule;
mod scope;
mod steps;
mod taint;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use leat_core::effect::Outcome;
use leat_core::machine::{Action, EffectId, Machine, Start};
use leat_core::{Graph, Map};
use slab::Slab;

use crate::frame::{Frame, Place};

pub struct Run {
    graph: Arc<Graph>,
    start: Start,
    frames: Slab<Frame>,
    /// Nodes whose edges are all decided, in the order in which that happened.
    ready: VecDeque<Place>,
    queue: queue::Queue,
    /// The first failure that the run continued after. It fails the run at the end.
    deferred: Option<Box<leat_core::machine::Fault>>,
    waiting: BTreeMap<EffectId, Place>,
    actions: VecDeque<Action>,
    answer: answer::Answer,
    outputs: Map,
    /// By node: its fields came from a dry run's stand-ins.
    tainted: Vec<bool>,
    growth: growth::Growth,
    steps_started: usize,
    effects_started: usize,
}

impl Run {
    pub fn new(graph: Arc<Graph>, start: Start) -> Run {
        let mut run = Run {
            answer: answer::Answer::new(&graph),
            tainted: Vec::new(),
            graph,
            start,
            frames: Slab::new(),
            ready: VecDeque::new(),
            queue: Default::default(),
            deferred: None,
            waiting: BTreeMap::new(),
            actions: VecDeque::new(),
            outputs: Map::new(),
            growth: Default::default(),
            steps_started: 0,
            effects_started: 0,
        };
        run.open();
        run
    }
}

impl Machine for Run {
    fn next(&mut self) -> Option<Action> {
        while self.actions.is_empty() {
            match self.ready.pop_front() {
                Some(place) => self.visit(place),
                None if let Some(place) = self.dequeue() => self.begin(place),
                None => {
                    self.stream_ahead();
                    break;
                }
            }
        }
        self.actions.pop_front()
    }

    fn feed(&mut self, effect: EffectId, outcome: Outcome) {
        if let Some(place) = self.waiting.remove(&effect) {
            self.receive(place, outcome);
        }
    }
}
