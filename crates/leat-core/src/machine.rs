//! The shape of a decider: a synchronous state machine with no clock, randomness or I/O.

use std::sync::Arc;

use crate::effect::{Failure, Outcome, Request};
use crate::graph::NodeId;
use crate::value::{Map, Value};

pub trait Machine: Send {
    /// The next thing to do or show; `None` until an outcome is fed. Nothing follows [`Action::Finish`].
    fn next(&mut self) -> Option<Action>;

    /// Answers an effect. The machine's course depends only on the outcomes and their order, provided that
    /// [`Machine::next`] is drained between them. The outcome of a cancelled effect is ignored.
    fn feed(&mut self, effect: EffectId, outcome: Outcome);
}

#[derive(Debug)]
pub enum Action {
    Start(Effect),
    /// The outcome is no longer wanted.
    Cancel(EffectId),
    Event(Event),
    /// The next piece of the answer.
    Say(Segment),
    Finish(Result<Finished, Box<Fault>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EffectId(pub usize);

/// One execution of a node, counted from 0 in the order of starting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub usize);

#[derive(Debug)]
pub struct Effect {
    pub id: EffectId,
    pub step: StepId,
    pub node: NodeId,
    /// Names the effect whatever the order of outcomes: `each[3]/fetch#1` is that step's first in round 3.
    pub key: String,
    pub request: Request,
}

#[derive(Clone, Debug)]
pub enum Event {
    Started {
        step: StepId,
        node: NodeId,
        /// The container's step, and its round from 0.
        within: Option<(StepId, usize)>,
    },
    Retrying {
        step: StepId,
        failure: Failure,
        wait_ms: u64,
    },
    Ended {
        step: StepId,
        /// What a step without an effect read. Others have their request.
        inputs: Value,
        end: End,
    },
    Skipped {
        node: NodeId,
        within: Option<(StepId, usize)>,
    },
}

#[derive(Clone, Debug)]
pub enum End {
    Succeeded(Arc<Map>),
    /// It failed, and the run goes on with these fields, as the step's `on_error` says.
    Recovered(Arc<Map>, Failure),
    /// It failed on a dry run's stand-in, which says nothing about a real run.
    Excused(Failure),
    Failed(Failure),
    /// Something else failed first.
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Text(Arc<str>),
    /// The text of this effect, as it arrives. Another `Live` replaces it, and the next `Text` is its final form.
    Live(EffectId),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finished {
    pub answer: String,
    pub outputs: Map,
    /// The conversation's variables, as the run leaves them.
    pub conversation: Map,
}

/// The failure that ended a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub node: NodeId,
    /// The step with its rounds: `each[3]/fetch`.
    pub path: String,
    pub attempts: u32,
    pub failure: Failure,
}
