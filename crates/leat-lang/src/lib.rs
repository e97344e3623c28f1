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
mod schemas;
pub mod score;
mod simple;
mod skill;
mod steps;
pub mod tests_file;
mod text;
mod tool;
mod triggers;
mod unexpanded;

use std::collections::HashSet;

use leat_core::tool::Catalog;
use leat_core::{Graph, Limits};
use leat_yaml::{Reader, Yaml};

pub use crate::agent::{AgentFile, is_agent, read_agent, write_agent};
pub use crate::schemas::{agent_schema, eval_schema, flow_schema, settings_schema, test_schema};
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
    expanded: HashSet<usize>,
    /// Whether a step with no `retry` of its own gets the usual one for its type.
    retries: bool,
}

impl<'a> Lowering<'a> {
    fn new(read: &'a Reader<'a>, limits: &'a Limits, catalog: &'a dyn Catalog) -> Lowering<'a> {
        Lowering {
            read,
            limits,
            catalog,
            graph: Graph::default(),
            names: names::Names::default(),
            forks: control::Forks::default(),
            expanded: HashSet::new(),
            retries: true,
        }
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
