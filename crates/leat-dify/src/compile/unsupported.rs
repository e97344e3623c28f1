//! Refuses the parts of the flow language that cannot be compiled for Dify.

use leat_core::expr::{Root, View};
use leat_core::step::{Reading, Step};
use leat_core::{Node, Span};

use super::Compiler;

const HINT: &str = "take it out, and set it up in Dify's editor afterwards";

impl Compiler<'_> {
    pub(super) fn refuse_unsupported(&mut self) {
        let graph = self.graph;
        let moderation = (!graph.moderation.keywords.is_empty()).then_some((Span::default(), "`moderation`"));
        let suggestions = graph.suggesting.as_ref().map(|it| (graph[graph[it.block].nodes[0]].span, "`auto_suggest`"));
        let in_steps = graph.nodes.iter().filter_map(|node| Some((node.span, self.unsupported(node)?)));
        for (span, what) in Vec::from_iter(moderation.into_iter().chain(suggestions).chain(in_steps)) {
            self.refuse(span, format!("{what} cannot be compiled for Dify"), HINT);
        }
    }

    fn unsupported(&self, node: &Node) -> Option<&'static str> {
        let is_fork = |root| matches!(root, Root::Step(id) if matches!(self.graph[id].step, Step::Branch(_)));
        Some(match &node.step {
            _ if node.refs().iter().any(|it| is_fork(it.root)) => "a reference to `case`",
            Step::Llm(llm) if matches!(llm.reading, Reading::Class { .. }) => "a `classify` step",
            Step::Llm(llm) if matches!(llm.reading, Reading::Parameters { .. }) => "an `extract-values` step",
            Step::Llm(llm) if llm.speakers.is_some() => "`speakers`",
            Step::Http(http) if http.open_url => "`open_url`",
            Step::Loop(repeat) if !repeat.variables.is_empty() => "a loop's `variables`",
            Step::Loop(repeat) if repeat.unless.is_some() => "`test_first`",
            Step::Iterate(iterate) if iterate.keeps_lists => "`flatten: false`",
            Step::Outputs(_) if !node.implicit && !node.ends_run => "an `output` step",
            _ => return None,
        })
    }

    pub(super) fn refuse_own_filters(&mut self, jinja: &str, span: Span) {
        for name in leat_template::reads::filters(jinja) {
            if View::FILTERS.iter().any(|(own, _)| *own == name) {
                self.refuse(span, format!("Dify has no filter `{name}`"), "write it with Jinja2's own filters");
            }
        }
    }
}
