//! Steers a dry run. Where a choice depends on a placeholder, it prefers a path that is not a dead end.

use std::collections::BTreeSet;

use leat_core::expr::Condition;
use leat_core::graph::{MAIN, Port};
use leat_core::step::Step;
use leat_core::{Graph, Map, Node, NodeId};

use crate::Run;

impl Run {
    /// The case that a branch takes, if its conditions chose this one.
    pub(crate) fn onward_case(&self, node: NodeId, cases: &[Condition], chosen: usize) -> usize {
        let is_unsure = |case: &Condition| {
            let mut refs = Vec::new();
            case.collect_refs(&mut refs);
            refs.into_iter().any(|it| self.is_placeholder(it))
        };
        if !self.start.dry || !cases.iter().take(chosen + 1).any(is_unsure) {
            return chosen;
        }
        // Skip a case that is false on real values, and every case after one that is true on real values.
        let last = if cases.get(chosen).is_some_and(is_unsure) { cases.len() } else { chosen };
        let possible = (0..=last).filter(|case| *case >= chosen || is_unsure(&cases[*case]));
        first_that_goes_on(&self.graph, node, chosen, possible)
    }

    /// Stand-ins for a node's fields, with those that choose its port.
    pub(crate) fn onward_placeholders(&self, id: NodeId) -> Map {
        let node = &self.graph[id];
        let mut fields = node.placeholders();
        if !node.routes.is_empty() {
            fields.extend(node.routes[first_that_goes_on(&self.graph, id, 0, 0..node.routes.len())].clone());
        }
        fields
    }

    /// The port of a node whose failure is excused.
    pub(crate) fn onward_port(&self, id: NodeId) -> Port {
        match &self.graph[id].step {
            Step::Branch(cases) => Port::Case(first_that_goes_on(&self.graph, id, 0, 0..=cases.len())),
            _ => self.graph[id].port_for(&self.onward_placeholders(id)),
        }
    }
}

fn first_that_goes_on(graph: &Graph, node: NodeId, usual: usize, others: impl Iterator<Item = usize>) -> usize {
    // A container goes on after its round, whichever way that went.
    let stops = |port| graph[node].edges.iter().any(|edge| edge.port == port && is_dead_end(&graph[edge.to]));
    let goes_on = |case: &usize| match Port::Case(*case) {
        port if graph[node].block == MAIN => leads_to_an_end(graph, node, port),
        port => !stops(port),
    };
    std::iter::once(usual).chain(others).find(goes_on).unwrap_or(usual)
}

fn is_dead_end(node: &Node) -> bool {
    node.ends_run || matches!(node.step, Step::Fail(_))
}

fn leads_to_an_end(graph: &Graph, from: NodeId, port: Port) -> bool {
    let mut unvisited: Vec<_> = graph[from].edges.iter().filter(|it| it.port == port).map(|it| it.to).collect();
    let mut seen = BTreeSet::new();
    while let Some(id) = unvisited.pop() {
        let node = &graph[id];
        if is_dead_end(node) {
            continue;
        }
        if matches!(node.step, Step::Outputs(_) | Step::Answer(_) | Step::Approval(_)) {
            return true;
        }
        if seen.insert(id) {
            unvisited
                .extend(node.edges.iter().filter(|it| matches!(it.port, Port::Next | Port::Case(_))).map(|it| it.to));
            unvisited.extend(node.step.body().iter().flat_map(|body| &graph[*body].nodes));
        }
    }
    false
}
