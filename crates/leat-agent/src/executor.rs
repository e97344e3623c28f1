//! Connects a turn's async code to its machine: it begins steps, starts effects and waits for their outcomes.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;

use leat_core::agent::part;
use leat_core::effect::{EffectKey, Failure, Outcome, Request};
use leat_core::lock;
use leat_core::machine::{Action, Effect, EffectId, End, Event, Fault, Segment, Start, StepId};
use leat_core::{Graph, Limits, Map, NodeId, Value};

#[derive(Clone)]
pub struct Executor {
    graph: Arc<Graph>,
    limits: Limits,
    run_id: Arc<str>,
    /// Only ever locked by the one thread that polls the turn.
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    actions: VecDeque<Action>,
    outcomes: BTreeMap<EffectId, Outcome>,
    steps: usize,
    effects: usize,
}

/// One execution of a part of the turn.
pub struct Step<'a> {
    executor: &'a Executor,
    id: StepId,
    node: NodeId,
    path: String,
    attempts: u32,
    effects: u32,
}

impl Executor {
    pub fn new(graph: Arc<Graph>, start: &Start) -> Executor {
        Executor { graph, limits: start.limits.clone(), run_id: start.run_id().into(), shared: Arc::default() }
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        lock(&self.shared)
    }

    pub fn act(&self, action: Action) {
        self.shared().actions.push_back(action);
    }

    pub fn next_action(&self) -> Option<Action> {
        self.shared().actions.pop_front()
    }

    pub fn deliver(&self, effect: EffectId, outcome: Outcome) {
        self.shared().outcomes.insert(effect, outcome);
    }

    pub fn say(&self, text: &str) {
        self.act(Action::Say(Segment::Text(text.into())));
    }

    /// Begins a step. `place` must be unique among this part's steps, and must not depend on the order of outcomes.
    pub fn begin(&self, part: &str, place: impl std::fmt::Display) -> Step<'_> {
        let find = |id: &str| self.graph.node_ids().find(|node| &*self.graph[*node].id == id);
        self.begin_at(find(part).expect("a turn's graph has each part that its settings need"), place)
    }

    /// Begins a tool's step. A tool may have the same name as a part, so only the nodes after the parts are searched.
    pub fn begin_tool(&self, name: &str, place: &str) -> Step<'_> {
        let mut tools = self.graph.node_ids().skip_while(|node| &*self.graph[*node].id != part::ANSWER).skip(1);
        match tools.find(|node| &*self.graph[*node].id == name) {
            Some(node) => self.begin_at(node, place),
            None => self.begin(part::OTHER_TOOL, place),
        }
    }

    fn begin_at(&self, node: NodeId, place: impl std::fmt::Display) -> Step<'_> {
        let mut shared = self.shared();
        let id = StepId(shared.steps);
        shared.steps += 1;
        shared.actions.push_back(Action::Event(Event::Started { step: id, node, within: None }));
        Step { executor: self, id, node, path: format!("{}[{place}]", self.graph[node].id), attempts: 1, effects: 0 }
    }
}

impl Step<'_> {
    /// Makes a call, with the retries that its node allows. If `live`, the reply's text is streamed to the user.
    pub async fn call(&mut self, request: Request, live: bool) -> Result<Outcome, Failure> {
        let executor = self.executor;
        let node = &self.executor.graph[self.node];
        loop {
            let failure = match self.effect(request.clone(), live).await {
                Outcome::Failed(failure) => failure,
                outcome => return Ok(outcome),
            };
            let call = format!("{} {}", executor.run_id, self.path);
            let Some(wait_ms) = node.retry.wait_ms(self.attempts, &failure, &executor.limits, &call) else {
                return Err(failure);
            };
            executor.act(Action::Event(Event::Retrying { step: self.id, failure, wait_ms }));
            self.effect(Request::Timer { ms: wait_ms }, false).await;
            self.attempts += 1;
        }
    }

    async fn effect(&mut self, request: Request, live: bool) -> Outcome {
        self.effects += 1;
        let id = {
            let mut shared = self.executor.shared();
            let id = EffectId(shared.effects);
            let key = EffectKey { step: self.path.as_str().into(), number: self.effects };
            shared.effects += 1;
            shared.actions.push_back(Action::Start(Effect { id, step: self.id, node: self.node, key, request }));
            shared.actions.extend(live.then_some(Action::Say(Segment::Live(id))));
            id
        };
        poll_fn(|_| self.executor.shared().outcomes.remove(&id).map_or(Poll::Pending, Poll::Ready)).await
    }

    /// Its fields in a dry run.
    pub fn placeholders(&self) -> Map {
        self.executor.graph[self.node].placeholders()
    }

    pub fn succeed(self, fields: Map) {
        self.end(Value::Null, End::Succeeded(Arc::new(fields)));
    }

    /// It failed, and the turn goes on. `inputs` are for a step that made no request.
    pub fn recover(self, inputs: Value, failure: Failure) {
        self.end(inputs, End::Recovered(Arc::default(), failure));
    }

    pub fn fail(self, failure: Failure) -> Box<Fault> {
        self.end(Value::Null, End::Failed(failure.clone()));
        Box::new(Fault { node: self.node, path: self.path, attempts: self.attempts, failure })
    }

    fn end(&self, inputs: Value, end: End) {
        self.executor.act(Action::Event(Event::Ended { step: self.id, inputs, end }));
    }
}

/// Runs the futures concurrently, and gives their results in order. It needs no waker, since the whole turn is polled
/// each time.
pub async fn join_all<T>(all: Vec<impl Future<Output = T>>) -> Vec<T> {
    let mut all: Vec<_> = all.into_iter().map(|future| (Box::pin(future), None)).collect();
    poll_fn(|context| {
        for (future, result) in all.iter_mut().filter(|(_, result)| result.is_none()) {
            if let Poll::Ready(done) = future.as_mut().poll(context) {
                *result = Some(done);
            }
        }
        match all.iter().all(|(_, result)| result.is_some()) {
            true => Poll::Ready(all.drain(..).filter_map(|(_, result)| result).collect()),
            false => Poll::Pending,
        }
    })
    .await
}
