//! The state machine that decides an agent's turn.
//!
//! A turn is a sequence with a loop in it, so it is written as an `async fn`, which the compiler makes into the
//! machine. No runtime is involved: [`Turn`] polls it by hand, and all that it can await is the outcome of an effect.
//! So it is as pure as the engine: the same start and the same outcomes in the same order give the same actions.

mod asides;
mod guard;
mod memory;
mod prompt;
mod research;
mod stage;
mod tool_result;
mod tools;
mod turn;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use leat_core::Graph;
use leat_core::agent::Agent;
use leat_core::effect::Outcome;
use leat_core::machine::{Action, EffectId, Machine, Start};

use crate::stage::Stage;

pub struct Turn {
    stage: Stage,
    /// Gone once it has finished.
    script: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl Turn {
    /// `graph` is the agent's own.
    pub fn new(agent: Arc<Agent>, graph: Arc<Graph>, start: Start) -> Turn {
        let stage = Stage::new(graph, &start);
        let its_own = stage.clone();
        let script = async move { its_own.act(Action::Finish(turn::take(&agent, &start, &its_own).await)) };
        Turn { stage, script: Some(Box::pin(script)) }
    }
}

impl Machine for Turn {
    fn next(&mut self) -> Option<Action> {
        self.stage.next_action().or_else(|| {
            if let Poll::Ready(()) = self.script.as_mut()?.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                self.script = None;
            }
            self.stage.next_action()
        })
    }

    fn feed(&mut self, effect: EffectId, outcome: Outcome) {
        self.stage.deliver(effect, outcome);
    }
}
