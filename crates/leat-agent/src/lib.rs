//! The state machine that decides an agent's turn.
//!
//! A turn is a sequence with a loop in it, so it is written as an `async fn`, which the compiler makes into the
//! machine. No runtime is involved: [`Turn`] polls it by hand, and all that it can await is the outcome of an effect.
//! So it is as pure as the engine: the same start and the same outcomes in the same order give the same actions.

mod approval;
mod executor;
mod guard;
mod memory;
mod prompt;
mod research;
mod side_calls;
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

use crate::executor::Executor;

pub struct Turn {
    executor: Executor,
    /// `None` once the turn has finished.
    future: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl Turn {
    /// `graph` must come from [`Agent::graph`].
    pub fn new(agent: Arc<Agent>, graph: Arc<Graph>, start: Start) -> Turn {
        let agent = prompt::with_inputs(agent, &graph, &start.inputs);
        let executor = Executor::new(graph, &start);
        let inner = executor.clone();
        let future = async move {
            inner.act(Action::Finish(match agent {
                Ok(agent) => turn::run(&agent, &start, &inner).await,
                Err(failure) => Err(inner.begin(leat_core::agent::part::EQUIP, 0).fail(failure)),
            }))
        };
        Turn { executor, future: Some(Box::pin(future)) }
    }
}

impl Machine for Turn {
    fn next(&mut self) -> Option<Action> {
        self.executor.next_action().or_else(|| {
            if let Poll::Ready(()) = self.future.as_mut()?.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                self.future = None;
            }
            self.executor.next_action()
        })
    }

    fn feed(&mut self, effect: EffectId, outcome: Outcome) {
        self.executor.deliver(effect, outcome);
    }
}
