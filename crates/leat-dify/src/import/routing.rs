//! How a graph's edges nest.
//!
//! A node runs if any edge to it is taken, so its guard is a set of outcomes, any of which leads to it. A node that only
//! one outcome leads to is in that outcome's arm. A node that several lead to stands where their ways have parted, and
//! unless one of them must happen there, it opens a gate that tests for them.

use std::collections::BTreeSet;

use leat_core::graph::Port;
use leat_core::recovery::OnError;
use leat_core::step::Step;
use leat_core::{Code, Diagnostic, Graph, Node, NodeId};

/// More than a person could read, and less than the flow language allows.
const DEEPEST: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// The block has begun.
    Always,
    /// This node has run, and taken the arm with this number.
    Arm(NodeId, usize),
}

/// Empty for a node that can never run.
pub type Guard = BTreeSet<Outcome>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Arm(NodeId, usize),
    /// By the first node behind it.
    Gate(NodeId),
}

impl Level {
    pub fn owner(self) -> NodeId {
        let (Level::Arm(node, _) | Level::Gate(node)) = self;
        node
    }
}

#[derive(Clone, Default)]
pub struct Route {
    pub guard: Guard,
    /// What it is nested in, from the outside in, within its block.
    pub scope: Vec<Level>,
    /// The nodes that have an edge to it which can be taken.
    pub sources: Vec<NodeId>,
}

pub struct Routing {
    pub routes: Vec<Route>,
}

/// How many ways a node can go. Those of a node that can fail end with that one.
pub fn arms(node: &Node) -> usize {
    match &node.step {
        Step::Branch(cases) => cases.len() + 1,
        Step::Approval(approval) if !node.routes.is_empty() => {
            node.routes.len() + usize::from(approval.timeout_seconds.is_some())
        }
        _ if !node.routes.is_empty() => node.routes.len() + usize::from(!matches!(node.on_error, OnError::Fail)),
        _ => 1 + usize::from(matches!(node.on_error, OnError::Branch)),
    }
}

/// `None` for an edge that is never taken.
fn arm_of(node: &Node, port: Port) -> Option<usize> {
    let can_fail = matches!(node.on_error, OnError::Branch) && !matches!(node.step, Step::Branch(_));
    match port {
        Port::Next => Some(0),
        Port::Case(case) => (case < arms(node)).then_some(case),
        Port::Fail => can_fail.then(|| arms(node) - 1),
        Port::Wait => None,
    }
}

impl Routing {
    pub fn of(graph: &Graph) -> Result<Routing, Box<Diagnostic>> {
        let mut routing = Routing { routes: vec![Route::default(); graph.nodes.len()] };
        for id in graph.node_ids() {
            routing.routes[id.0] = routing.route(graph, id);
            if routing.routes[id.0].scope.len() > DEEPEST {
                let message = format!("branches nest more than {DEEPEST} deep here");
                let hint = "give one if-else node several cases, in place of a chain of them";
                return Err(Box::new(Diagnostic::error(Code::Limit, graph[id].span, message).hint(hint)));
            }
        }
        Ok(routing)
    }

    fn route(&self, graph: &Graph, id: NodeId) -> Route {
        if graph[id].incoming.is_empty() {
            return Route { guard: [Outcome::Always].into(), ..Route::default() };
        }
        let mut route = Route::default();
        let mut shared: Option<Vec<Level>> = None;
        for from in BTreeSet::from_iter(graph[id].incoming.iter().copied()) {
            let Route { guard, scope, .. } = &self.routes[from.0];
            let edges = graph[from].edges.iter().filter(|edge| edge.to == id && !guard.is_empty());
            for arm in edges.filter_map(|edge| arm_of(&graph[from], edge.port)) {
                let mut way = scope.clone();
                if arms(&graph[from]) > 1 {
                    way.push(Level::Arm(from, arm));
                    route.guard.insert(Outcome::Arm(from, arm));
                } else {
                    route.guard.extend(guard);
                }
                let common =
                    shared.as_ref().map_or(way.len(), |it| it.iter().zip(&way).take_while(|(a, b)| a == b).count());
                way.truncate(common);
                shared = Some(way);
                route.sources.push(from);
            }
        }
        route.guard = self.simplified(graph, route.guard);
        route.scope = shared.unwrap_or_default();
        if route.guard != self.guard_inside(&route.scope) {
            route.scope.push(Level::Gate(id));
        }
        route
    }

    fn guard_inside(&self, scope: &[Level]) -> Guard {
        match scope.last() {
            None => [Outcome::Always].into(),
            Some(Level::Arm(node, arm)) => [Outcome::Arm(*node, *arm)].into(),
            Some(Level::Gate(node)) => self.routes[node.0].guard.clone(),
        }
    }

    /// All of a node's arms are the same as its running, and an outcome that implies another adds nothing.
    fn simplified(&self, graph: &Graph, mut guard: Guard) -> Guard {
        let node_of = |outcome: &Outcome| if let Outcome::Arm(node, _) = outcome { Some(*node) } else { None };
        let has_all =
            |guard: &Guard, node: NodeId| (0..arms(&graph[node])).all(|arm| guard.contains(&Outcome::Arm(node, arm)));
        while let Some(node) = guard.iter().rev().filter_map(node_of).find(|node| has_all(&guard, *node)) {
            guard.retain(|outcome| node_of(outcome) != Some(node));
            guard.extend(&self.routes[node.0].guard);
        }
        if guard.len() < 2 {
            return guard;
        }
        // By node: whether its running implies the guard.
        let mut implies = Vec::with_capacity(self.routes.len());
        for route in &self.routes {
            let is_implied = |outcome: &Outcome| {
                guard.contains(outcome) || node_of(outcome).is_some_and(|node| implies.get(node.0) == Some(&true))
            };
            implies.push(route.guard.iter().all(is_implied));
        }
        guard.retain(|outcome| node_of(outcome).is_none_or(|node| !implies[node.0]));
        guard
    }

    pub fn can_run(&self, node: NodeId) -> bool {
        !self.routes[node.0].guard.is_empty()
    }

    /// The node that stands for this one in the list of that scope: itself, or the one that it is nested under.
    pub fn unit_in(&self, scope: &[Level], node: NodeId) -> Option<NodeId> {
        let inner = self.routes[node.0].scope.strip_prefix(scope).filter(|_| self.can_run(node))?;
        Some(inner.first().map_or(node, |level| level.owner()))
    }

    /// The arms of this node that some gate tests for.
    pub fn tested_arms(&self, node: NodeId) -> BTreeSet<usize> {
        let opens_gate = |(id, route): &(usize, &Route)| route.scope.last() == Some(&Level::Gate(NodeId(*id)));
        let tested = self.routes.iter().enumerate().filter(opens_gate).flat_map(|(_, route)| &route.guard);
        tested
            .filter_map(|outcome| {
                if let Outcome::Arm(of, arm) = *outcome
                    && of == node
                {
                    Some(arm)
                } else {
                    None
                }
            })
            .collect()
    }
}
