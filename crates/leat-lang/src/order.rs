//! The order of a list's steps: one after another, or as their `needs` say.

use std::collections::BTreeSet;
use std::ops::Range;

use leat_core::diagnostic::suggest;
use leat_core::expr::Root;
use leat_core::graph::Port;
use leat_core::{Code, Name, Node, NodeId};
use leat_yaml::{Data, Yaml};

use crate::Lowering;
use crate::steps::Cursor;

/// A step of the list, as it was lowered.
struct Lowered {
    id: Option<Name>,
    /// Nodes are numbered in the file's order, and the first is where the step begins.
    nodes: Range<usize>,
    /// One of these is taken when it has ended or been skipped.
    tails: Vec<(NodeId, Port)>,
}

impl Lowering<'_> {
    /// Lowers a list of steps, and gives the last.
    pub(crate) fn steps(&mut self, yaml: &Yaml, least: usize, cursor: &mut Cursor) -> Option<NodeId> {
        let steps = self.read.list(yaml, least);
        if !steps.iter().any(|step| step.get("needs").is_some()) {
            return steps.iter().fold(None, |last, step| self.step(step, cursor).or(last));
        }
        if cursor.tails.is_empty() {
            // A step that waits for another is skipped unless something leads to it.
            self.append(cursor, Node { id: "start".into(), type_name: "start", implicit: true, ..Node::default() });
        }
        let entry = cursor.tails.clone();
        let mut lowered = Vec::<Lowered>::new();
        // The steps that no later one waits for.
        let mut loose = BTreeSet::new();
        let mut last = None;
        for step in steps {
            let needed = step.get("needs").map_or_else(|| loose.clone(), |needs| self.needs(needs, &lowered));
            cursor.tails = if needed.is_empty() { entry.clone() } else { tails_of(&lowered, &needed) };
            let first = self.graph.nodes.len();
            last = self.step(step, cursor).or(last);
            let nodes = first..self.graph.nodes.len();
            let read = &self.steps_read(nodes.clone(), &lowered) - &needed;
            if step.get("needs").is_some() {
                tails_of(&lowered, &read)
                    .into_iter()
                    .for_each(|(from, port)| self.graph.connect(from, port, NodeId(first)));
            }
            loose.retain(|earlier| !needed.contains(earlier) && !read.contains(earlier));
            loose.insert(lowered.len());
            let id = step.get("id").and_then(Yaml::spelling).cloned();
            lowered.push(Lowered { id, nodes, tails: cursor.tails.clone() });
        }
        cursor.tails = tails_of(&lowered, &loose);
        last
    }

    fn needs(&self, yaml: &Yaml, earlier: &[Lowered]) -> BTreeSet<usize> {
        let names = if let Data::List(names) = &yaml.data { &names[..] } else { std::slice::from_ref(yaml) };
        let find = |yaml: &Yaml| {
            let name = self.read.filled(yaml)?;
            earlier.iter().position(|step| step.id.as_ref() == Some(&name)).or_else(|| {
                let hint = suggest(&name, earlier.iter().filter_map(|step| step.id.as_deref()), "the earlier ones");
                self.read.refuse(
                    Code::UnknownName,
                    yaml.span,
                    format!("`{name}` is no earlier step of this list"),
                    hint,
                )
            })
        };
        names.iter().filter_map(find).collect()
    }

    /// Which of the earlier steps these nodes read.
    fn steps_read(&self, nodes: Range<usize>, earlier: &[Lowered]) -> BTreeSet<usize> {
        let owner = |root| {
            let Root::Step(NodeId(node)) = root else { return None };
            let index = earlier.partition_point(|step| step.nodes.end <= node);
            earlier.get(index).filter(|step| step.nodes.contains(&node)).map(|_| index)
        };
        self.graph.nodes[nodes].iter().flat_map(Node::refs).filter_map(|reference| owner(reference.root)).collect()
    }
}

fn tails_of(lowered: &[Lowered], steps: &BTreeSet<usize>) -> Vec<(NodeId, Port)> {
    steps.iter().flat_map(|index| lowered[*index].tails.clone()).collect()
}
