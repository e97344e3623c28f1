//! Reads the flow language into a [`Graph`].
//!
//! Reading never stops at a problem: a broken part is reported and replaced by a stand-in, so that one pass finds
//! everything. A graph that came with errors must not be run.

mod agent;
mod agent_step;
mod approval;
mod assign;
mod call;
mod chat;
mod code;
mod condition;
mod containers;
mod control;
pub mod eval_file;
mod flow;
mod formula;
mod guesses;
mod http;
mod included;
mod inputs;
mod judging;
mod list;
mod llm;
mod names;
mod order;
mod plugin;
mod reference;
mod retrieve;
pub mod score;
mod simple;
mod skill;
mod steps;
pub mod tests_file;
mod text;
mod tool;
mod triggers;
mod unexpanded;

use leat_core::tool::Catalog;
use leat_core::{Graph, Limits, Source, Value};
use leat_yaml::{Reader, Yaml};

pub use crate::agent::{AgentFile, agent_schema, is_agent, read_agent, settings_schema, write_agent};
pub use crate::skill::read_skill;

/// A graph under construction.
struct Lowering<'a> {
    read: &'a Reader<'a>,
    limits: &'a Limits,
    catalog: &'a dyn Catalog,
    graph: Graph,
    names: names::Names,
    forks: control::Forks,
    /// Where each string starts whose references are filled in.
    expanded: std::collections::HashSet<usize>,
    /// Whether a step with no `retry` of its own gets the usual one for its type.
    retries: bool,
}

impl<'a> Lowering<'a> {
    fn new(read: &'a Reader<'a>, limits: &'a Limits, catalog: &'a dyn Catalog) -> Lowering<'a> {
        let (graph, names, forks, expanded) = Default::default();
        Lowering { read, limits, catalog, graph, names, forks, expanded, retries: true }
    }
}

pub fn lower(yaml: &Yaml, read: &Reader<'_>, limits: &Limits, catalog: &dyn Catalog) -> Graph {
    let mut lowering = Lowering::new(read, limits, catalog);
    lowering.flow(yaml);
    if !read.has_errors() {
        lowering.report_unexpanded(yaml, "");
    }
    lowering.report_unknown_names();
    lowering.check_reads_across_forks();
    lowering.forget_unread_cases();
    lowering.graph
}

/// Flow files as a JSON Schema, for editors.
pub fn flow_schema() -> Value {
    built_in(include_str!("flow.schema.yaml"))
}

pub fn test_schema() -> Value {
    built_in(include_str!("test.schema.yaml"))
}

pub fn eval_schema() -> Value {
    built_in(include_str!("eval.schema.yaml"))
}

fn built_in(yaml: &str) -> Value {
    let source = Source::new("", yaml);
    let yaml = leat_yaml::parse(&source, &Limits::default(), &mut Vec::new());
    yaml.and_then(|yaml| Reader::new(&source, Vec::new()).value(&yaml)).expect("the built-in schemas are YAML")
}
