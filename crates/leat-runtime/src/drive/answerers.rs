//! Whoever answers effects defines the mode. The journal, if there is one, is asked first.

use leat_core::NodeId;
use leat_core::effect::{Outcome, Request};
use leat_project::Flow;

pub trait Answerer: Send {
    /// `flow` is the run's own, or one that it has called.
    fn answer(&mut self, flow: &Flow, node: NodeId, request: &Request) -> Answer;
}

pub enum Answer {
    Given(Outcome),
    /// Ask the real world.
    Perform,
    /// Equip an agent from the project's files alone.
    EquipOffline,
    /// Leave it open. A run in which only such effects are left is paused.
    Wait,
}

pub struct Live;

impl Answerer for Live {
    fn answer(&mut self, _: &Flow, _: NodeId, request: &Request) -> Answer {
        if matches!(request, Request::Approval(_)) { Answer::Wait } else { Answer::Perform }
    }
}

pub struct Dry;

impl Answerer for Dry {
    fn answer(&mut self, _: &Flow, _: NodeId, request: &Request) -> Answer {
        match request {
            Request::Equip(_) => Answer::EquipOffline,
            _ => Answer::Given(Outcome::Placeholder),
        }
    }
}

/// Adds nothing to what the journal says.
pub struct OnlyReplay;

impl Answerer for OnlyReplay {
    fn answer(&mut self, _: &Flow, _: NodeId, _: &Request) -> Answer {
        Answer::Wait
    }
}
