//! The state of one execution of a block.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use leat_core::effect::Request;
use leat_core::graph::BlockId;
use leat_core::machine::{EffectId, StepId};
use leat_core::{Map, NodeId, Value};

use crate::Run;
use crate::containers::Rounds;
use crate::steps::llm::AttemptState;

pub type FrameId = usize;

/// A node in one execution of its block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub frame: FrameId,
    pub node: NodeId,
}

pub struct Frame {
    pub block: BlockId,
    /// The container whose round this is.
    pub parent: Option<Place>,
    pub round: usize,
    /// The container's fields as this round sees them: `item`, `index` and so on.
    pub locals: Map,
    /// No round of its loop follows it.
    pub is_last: bool,
    pub slots: Vec<Slot>,
    pub unsettled: usize,
    /// The fields of nodes inside loops that have finished, from their last round.
    pub leftovers: BTreeMap<NodeId, Arc<Map>>,
}

pub struct Slot {
    /// Incoming edges that are neither taken nor skipped yet.
    pub undecided: usize,
    /// An incoming edge is taken, or is sure to be.
    pub reached: bool,
    /// An incoming edge has been skipped.
    pub missed: bool,
    pub state: State,
}

pub enum State {
    Pending,
    Running(Running),
    Done(Arc<Map>),
    Skipped,
}

pub struct Running {
    pub step: StepId,
    /// From 1.
    pub attempt: u32,
    /// Which of its fallback models it has come to. 0 is its own.
    pub fallback: usize,
    /// How many effects it has started, timers and all attempts included.
    pub effects: u32,
    /// What it read, for the record.
    pub inputs: Value,
    pub work: Work,
}

#[derive(Default)]
pub enum Work {
    #[default]
    Nothing,
    Call(Box<Call>),
    /// Waits to try again.
    Pause(EffectId),
    Rounds(Box<Rounds>),
}

pub struct Call {
    pub effect: EffectId,
    pub request: Request,
    pub exchange: AttemptState,
}

impl Run {
    pub(crate) fn slot(&self, place: Place) -> &Slot {
        &self.frames[place.frame].slots[self.graph[place.node].slot]
    }

    pub(crate) fn slot_mut(&mut self, place: Place) -> &mut Slot {
        &mut self.frames[place.frame].slots[self.graph[place.node].slot]
    }

    pub(crate) fn running(&mut self, place: Place) -> &mut Running {
        match &mut self.slot_mut(place).state {
            State::Running(running) => running,
            _ => unreachable!("only a running node has effects and rounds"),
        }
    }

    /// The container's step and the round, for events.
    pub(crate) fn within(&mut self, frame: FrameId) -> Option<(StepId, usize)> {
        let Frame { parent, round, .. } = self.frames[frame];
        Some((self.running(parent?).step, round))
    }

    /// `each[3]/fetch`. With `attempts`, a container's second try reads `each[3,2]/fetch`.
    pub(crate) fn path(&self, place: Place, attempts: bool) -> String {
        let frame = &self.frames[place.frame];
        let mut path = String::new();
        if let Some(parent) = frame.parent {
            path = self.path(parent, attempts);
            let _ = match &self.slot(parent).state {
                State::Running(it) if attempts && it.attempt > 1 => write!(path, "[{},{}]/", frame.round, it.attempt),
                _ => write!(path, "[{}]/", frame.round),
            };
        }
        path + &self.graph[place.node].id
    }
}
