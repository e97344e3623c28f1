//! Whoever answers effects defines the mode. The journal, if there is one, is asked first.

use leat_core::NodeId;
use leat_core::effect::{EffectKey, Failure, Outcome, Request};
use leat_project::Flow;

pub trait Answerer: Send {
    fn answer(&mut self, asker: &Asker<'_>, request: &Request) -> Answer;
}

/// The step that makes a request.
pub struct Asker<'a> {
    /// The run's own, or one that it has called.
    pub flow: &'a Flow,
    pub node: NodeId,
    pub key: &'a EffectKey,
    /// The steps that the flow was called through, from the run's own flow inwards.
    pub via: &'a [(std::sync::Arc<Flow>, NodeId)],
}

pub enum Answer {
    Given(Outcome),
    /// Ask the real world.
    Perform,
    /// Equip an agent from the project's files alone.
    EquipOffline,
    /// Leave it open. A run in which only such effects are left is paused.
    Wait,
    /// Leave it open, and fail the run once nothing else is left to do.
    Halt(Failure),
}

impl Asker<'_> {
    /// The step of the run's own flow.
    pub fn outermost(&self) -> NodeId {
        self.via.first().map_or(self.node, |(_, node)| *node)
    }
}

pub struct Live;

impl Answerer for Live {
    fn answer(&mut self, _: &Asker<'_>, request: &Request) -> Answer {
        if matches!(request, Request::Approval(_)) { Answer::Wait } else { Answer::Perform }
    }
}

pub struct Dry;

impl Answerer for Dry {
    fn answer(&mut self, _: &Asker<'_>, request: &Request) -> Answer {
        match request {
            Request::Equip(_) => Answer::EquipOffline,
            _ => Answer::Given(Outcome::Placeholder),
        }
    }
}

/// Adds nothing to what the journal says.
pub struct OnlyReplay;

impl Answerer for OnlyReplay {
    fn answer(&mut self, _: &Asker<'_>, _: &Request) -> Answer {
        Answer::Wait
    }
}
