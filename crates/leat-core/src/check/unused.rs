//! Inputs and templates that nothing reads.

use std::collections::HashSet;

use crate::diagnostic::{Code, Diagnostic};
use crate::expr::Root;
use crate::graph::Graph;
use crate::step::Step;

pub fn check(graph: &Graph, found: &mut Vec<Diagnostic>) {
    let refs: Vec<_> = graph
        .nodes
        .iter()
        .flat_map(|node| node.refs())
        .chain(graph.prompts.iter().flat_map(|it| it.1.refs()))
        .collect();
    let roots: HashSet<_> = refs.iter().map(|reference| reference.root).collect();
    let inputs: HashSet<_> = refs.iter().filter(|it| it.root == Root::Inputs).map(|it| &it.field).collect();
    for input in graph.inputs.iter().filter(|input| !inputs.contains(&input.name)) {
        let hint = format!("read it as `{{{{ inputs.{} }}}}`, or remove it", input.name);
        found.push(
            Diagnostic::warning(Code::Unused, input.span, format!("nothing reads input `{}`", input.name)).hint(hint),
        );
    }
    for id in graph.node_ids().filter(|id| !roots.contains(&Root::Step(*id))) {
        let node = &graph[id];
        if matches!(node.step, Step::Render(_)) {
            let message = format!("nothing reads step `{}`", node.title());
            found.push(Diagnostic::warning(Code::Unused, node.span, message).hint("read its `output`, or remove it"));
        }
    }
}
