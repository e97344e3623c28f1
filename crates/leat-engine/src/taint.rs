//! Which values of a dry run come from stand-ins. What fails on one of those may work in a real run.

use leat_core::NodeId;
use leat_core::expr::{Ref, Root};

use crate::Run;

impl Run {
    pub(crate) fn taint(&mut self, node: NodeId) {
        self.tainted.resize(self.graph.nodes.len(), false);
        self.tainted[node.0] = true;
    }

    pub(crate) fn inherit_taint(&mut self, node: NodeId) {
        if self.reads_stand_in(node) {
            self.taint(node);
        }
    }

    pub(crate) fn taint_variable(&mut self, variable: &Ref) {
        match variable.root {
            Root::Step(container) => self.taint(container),
            root => drop(self.start.placeholders.insert((root, variable.field.clone()))),
        }
    }

    pub(crate) fn has_placeholders(&self) -> bool {
        !self.tainted.is_empty() || !self.start.placeholders.is_empty()
    }

    pub(crate) fn reads_stand_in(&self, node: NodeId) -> bool {
        self.has_placeholders() && self.graph[node].refs().into_iter().any(|reference| self.is_placeholder(reference))
    }

    pub(crate) fn is_placeholder(&self, reference: &Ref) -> bool {
        match reference.root {
            Root::Step(node) => self.tainted.get(node.0) == Some(&true),
            root => self.start.placeholders.contains(&(root, reference.field.clone())),
        }
    }
}
