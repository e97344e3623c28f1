//! The checks that need only the graph, and so serve every file format.

mod conditions;
mod references;
mod secrets;
mod templates;
mod unused;

pub use self::conditions::impossible_value;
pub use self::references::needs_schema;
pub use self::secrets::key_in;
use crate::diagnostic::Diagnostic;
use crate::graph::Graph;
use crate::source::Source;
use crate::step::{Prompt, Step};

/// Adds the graph's problems to those that its reader found, and puts all in the order of the file.
pub fn check(graph: &Graph, source: &Source, found: &mut Vec<Diagnostic>) {
    for id in graph.node_ids() {
        let node = &graph[id];
        node.refs().into_iter().for_each(|reference| found.extend(references::check(graph, id, reference)));
        secrets::check(node, found);
        match &node.step {
            Step::Render(render) => templates::check(render, source, found),
            Step::Llm(llm) => llm.messages.iter().for_each(|(_, prompt)| {
                if let Prompt::Jinja(render) = prompt {
                    templates::check(render, source, found);
                }
            }),
            Step::Branch(cases) => cases.iter().for_each(|case| conditions::check(graph, node, case, found)),
            Step::Loop(repeat) => repeat.until.iter().for_each(|until| conditions::check(graph, node, until, found)),
            Step::Iterate(iterate) => found.extend(references::check_is_list(graph, iterate)),
            _ => {}
        }
    }
    // After an error, something may look unused only because the code that uses it could not be read.
    if !found.iter().any(Diagnostic::is_error) {
        unused::check(graph, found);
    }
    found.sort_by_key(|diagnostic| diagnostic.span.start);
    found.dedup();
}
