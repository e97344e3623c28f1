//! The shape of a decider: a synchronous state machine with no clock, randomness or I/O.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::effect::{EffectKey, Extras, Failure, Message, Outcome, Request, Turn};
use crate::expr::Root;
use crate::graph::NodeId;
use crate::limits::Limits;
use crate::value::{Map, Name, Value};

pub trait Machine: Send {
    /// The next thing to do or show; `None` until an outcome is fed. Nothing follows [`Action::Finish`].
    fn next(&mut self) -> Option<Action>;

    /// Answers an effect. The machine's course depends only on the outcomes and their order, provided that
    /// [`Machine::next`] is drained between them. The outcome of a cancelled effect is ignored.
    fn feed(&mut self, effect: EffectId, outcome: Outcome);
}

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
    pub placeholders: BTreeSet<(Root, Name)>,
    /// Whether this is a dry run, in which a branch that depends on a stand-in may be steered away from a dead end. A
    /// replay has stand-ins too, but is never steered.
    pub dry: bool,
    pub limits: Limits,
    /// For an agent: a JSON Schema that its answer must fit.
    pub schema: Option<Value>,
}

impl Start {
    pub fn run_id(&self) -> &str {
        self.sys.get("run_id").and_then(Value::as_str).unwrap_or_default()
    }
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
    pub key: EffectKey,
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
    pub extras: Extras,
    /// An agent's tool calls and their results.
    pub tool_use: Vec<Message>,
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
