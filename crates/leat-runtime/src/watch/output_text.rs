//! The live text of models whose replies are a workflow's outputs. A workflow has no answer to merge them into.

use std::sync::Arc;

use leat_core::expr::{Expr, Root};
use leat_core::machine::{Effect, EffectId, Segment};
use leat_core::step::Step;
use leat_core::{Graph, Name};

use super::{Merger, Observer, Silent, Update};
use crate::secrets::Masker;

pub struct OutputText {
    node: Name,
    merger: Merger,
}

/// Passes a merger's text on as that of one step.
struct Labelled<'a>(&'a str, &'a mut dyn Observer);

impl Observer for Labelled<'_> {
    fn observe(&mut self, update: Update<'_>) {
        if let Update::Text(text) = update {
            self.1.observe(Update::OutputText(self.0, text));
        }
    }
}

impl OutputText {
    /// `None` unless an output is the effect's text.
    pub fn of(graph: &Graph, effect: &Effect, masker: Arc<Masker>) -> Option<OutputText> {
        let is_its_text = |(_, value): &(Name, Expr)| match value {
            Expr::Ref(it) => it.root == Root::Step(effect.node) && &*it.field == "text",
            _ => false,
        };
        let is_output = || {
            graph
                .nodes
                .iter()
                .any(|node| matches!(&node.step, Step::Outputs(outputs) if outputs.iter().any(is_its_text)))
        };
        (graph[effect.node].step.streams() && is_output()).then(|| {
            let mut merger = Merger::new(masker);
            merger.segment(Segment::Live(effect.id), &mut Silent);
            OutputText { node: graph[effect.node].id.clone(), merger }
        })
    }

    pub fn delta(&mut self, effect: EffectId, text: &str, observer: &mut dyn Observer) {
        self.merger.delta(effect, text, &mut Labelled(&self.node, observer));
    }

    /// Says whether some of it has gone out.
    pub fn end(mut self, effect: EffectId, whole: bool, observer: &mut dyn Observer) -> bool {
        if whole {
            self.merger.finish(&mut Labelled(&self.node, observer));
        }
        self.merger.end(effect)
    }
}
