//! Reads the flow language into a [`Graph`].
//!
//! Reading never stops at a problem: a broken part is reported and replaced by a stand-in, so that one pass finds
//! everything. A graph that came with errors must not be run.

mod code;
mod condition;
mod control;
mod flow;
mod http;
mod inputs;
mod llm;
mod names;
mod reference;
mod retrieve;
mod steps;

use leat_core::{Graph, Limits, Source, Value};
use leat_yaml::{Reader, Yaml};

/// A graph under construction.
struct Lowering<'a> {
    read: &'a Reader<'a>,
    limits: &'a Limits,
    graph: Graph,
    names: names::Names,
    forks: control::Forks,
}

pub fn lower(yaml: &Yaml, read: &Reader<'_>, limits: &Limits) -> Graph {
    let mut lowering =
        Lowering { read, limits, graph: Graph::default(), names: Default::default(), forks: Default::default() };
    lowering.flow(yaml);
    lowering.report_unknown_names();
    lowering.check_reads_across_forks();
    lowering.graph
}

/// The language as a JSON Schema, for editors.
pub fn json_schema() -> Value {
    let source = Source::new("flow.schema.yaml", include_str!("flow.schema.yaml"));
    let yaml = leat_yaml::parse(&source, &Limits::default(), &mut Vec::new());
    yaml.and_then(|yaml| Reader::new(&source, Vec::new()).value(&yaml)).expect("the built-in schema is YAML")
}
