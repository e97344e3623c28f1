//! The state machine that decides a flow's course.
//!
//! It has no clock, randomness, I/O or hash-order iteration: given the same [`Start`] and the same outcomes in the same
//! order, it takes the same actions. That is what lets a run be resumed, tested and tried dry by one interpreter.

mod answer;
mod assign;
mod calls;
mod condition;
mod containers;
mod failure;
mod frame;
mod schedule;
mod scope;
mod steps;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use leat_core::effect::{Outcome, Turn};
use leat_core::expr::Root;
use leat_core::graph::MAIN;
use leat_core::machine::{Action, EffectId, Machine};
use leat_core::{Graph, Limits, Map, Name};
use slab::Slab;

use crate::frame::{Frame, Place};

/// Everything that a run reads, other than outcomes.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// Already checked against the graph's declarations.
    pub inputs: Map,
    pub sys: Map,
    pub env: Arc<Map>,
    pub secrets: Arc<Map>,
    /// The conversation's variables, and its earlier turns, oldest first.
    pub conversation: Map,
    pub history: Vec<Turn>,
    /// In a dry run, the values above that are only stand-ins.
    pub stand_ins: BTreeSet<(Root, Name)>,
    pub limits: Limits,
}

pub struct Run {
    graph: Arc<Graph>,
    start: Start,
    frames: Slab<Frame>,
    /// Nodes whose edges are all decided, in the order in which that happened.
    ready: VecDeque<Place>,
    waiting: BTreeMap<EffectId, Place>,
    actions: VecDeque<Action>,
    answer: answer::Answer,
    outputs: Map,
    /// By node: its fields came from a dry run's stand-ins.
    tainted: Vec<bool>,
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
            waiting: BTreeMap::new(),
            actions: VecDeque::new(),
            outputs: Map::new(),
            steps_started: 0,
            effects_started: 0,
        };
        run.open_frame(MAIN, None, 0, Map::new());
        run
    }
}

impl Machine for Run {
    fn next(&mut self) -> Option<Action> {
        while self.actions.is_empty() {
            match self.ready.pop_front() {
                Some(place) => self.visit(place),
                None => {
                    self.speak_ahead();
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
