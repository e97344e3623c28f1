//! Writes an app as the flow that a person would have written.
//!
//! The app is read as it is for a run, and its graph is then written in the flow language. `routing` finds how the
//! edges nest, `lists` writes that nesting, and the other modules write what stands in it.

mod agent;
mod assign;
mod conditions;
mod containers;
mod file;
mod forks;
mod http;
mod ids;
mod inline;
mod keys;
mod lists;
mod models;
mod notes;
mod routing;
mod steps;
mod terms;
mod values;

use std::collections::{BTreeSet, HashMap};

use leat_core::effect::ModelName;
use leat_core::tool::ToolSpec;
use leat_core::{Code, Diagnostic, Graph, Limits, Map, Name, NodeId, Source, Span, Value};
use leat_yaml::Yaml;

use self::ids::Ids;
use self::notes::Notes;
use self::routing::Routing;
use self::terms::Term;
use crate::read::{Binding, Bindings, Data};
use crate::write::list;

#[derive(Clone, Copy)]
pub struct ImportOptions<'a> {
    /// With it, long texts go into files under `prompts/FOLDER` and `code/FOLDER`.
    pub folder: Option<&'a str>,
    pub knows_provider: &'a dyn Fn(&ModelName) -> bool,
}

#[derive(Default)]
pub struct Imported {
    pub text: String,
    /// By their paths from the flow's folder.
    pub files: Vec<(String, Name)>,
    pub wants: Wants,
    /// Where the app has each step, by the step's id.
    origins: HashMap<Name, Span>,
}

/// What a flow names that its project has to provide.
#[derive(Default)]
pub struct Wants {
    /// Environment variables, for the secrets and keys that were taken out of it.
    pub variables: BTreeSet<String>,
    pub models: BTreeSet<Name>,
    pub unknown_providers: BTreeSet<Name>,
    pub plugins: BTreeSet<Name>,
    pub mcp_servers: BTreeSet<Name>,
    pub bases: BTreeSet<Name>,
}

impl Imported {
    /// The place in the app of the step that has this offset in the text.
    pub fn origin(&self, offset: usize) -> Span {
        let line_end =
            self.text.get(offset..).and_then(|rest| rest.find('\n')).map_or(self.text.len(), |it| offset + it);
        let id = |line: &str| {
            let rest = line.trim_start().strip_prefix("- ")?.trim_start_matches('{').strip_prefix("id: ")?;
            self.origins.get(rest.split(',').next()?).copied()
        };
        self.text[..line_end].lines().rev().find_map(id).unwrap_or_default()
    }
}

pub fn import(
    yaml: &Yaml,
    source: &Source,
    found: Vec<Diagnostic>,
    limits: &Limits,
    bindings: &dyn Bindings,
    options: &ImportOptions<'_>,
) -> Result<Imported, Vec<Diagnostic>> {
    let (graph, mut errors) = crate::lower(yaml, source, found, limits, &PluginsAsWritten(bindings));
    errors.retain(Diagnostic::is_error);
    if !errors.is_empty() {
        return Err(errors);
    }
    let routing = Routing::of(&graph).map_err(|error| vec![*error])?;
    let mut importer = Importer {
        graph: &graph,
        bindings,
        options,
        ids: Ids::of(&graph),
        notes: Notes::of(Data::new(yaml)),
        routing: &routing,
        readers: terms::readers(&graph),
        terms: HashMap::new(),
        is_written: vec![false; graph.nodes.len()],
        sure: Vec::new(),
        current: NodeId(0),
        pasted_keys: Vec::new(),
        result: Imported::default(),
        refusals: Vec::new(),
    };
    let file = importer.agent_file().unwrap_or_else(|| importer.flow_file());
    importer.result.text = leat_yaml::pretty::write(&file);
    importer.refuse_leaks();
    if importer.refusals.is_empty() { Ok(importer.result) } else { Err(importer.refusals) }
}

struct Importer<'a> {
    graph: &'a Graph,
    bindings: &'a dyn Bindings,
    options: &'a ImportOptions<'a>,
    ids: Ids,
    notes: Notes,
    routing: &'a Routing,
    /// By node: a node for each reference to it.
    readers: Vec<Vec<NodeId>>,
    /// The fields that are spelled otherwise than `id.field`.
    terms: HashMap<(NodeId, Name), Term>,
    /// By node: whether later steps can name it.
    is_written: Vec<bool>,
    /// The nodes that have surely run when the current one does.
    sure: Vec<NodeId>,
    current: NodeId,
    /// Keys that stood in the file as plain text, each with the secret that takes its place.
    pasted_keys: Vec<(Name, Name)>,
    result: Imported,
    refusals: Vec<Diagnostic>,
}

impl Importer<'_> {
    fn refuse(&mut self, span: Span, message: impl Into<String>, hint: &str) {
        self.refusals.push(Diagnostic::error(Code::Unsupported, span, message).hint(hint));
    }
}

/// Reads each plugin as an endpoint, so that the graph has its own name and parameters.
struct PluginsAsWritten<'a>(&'a dyn Bindings);

impl Bindings for PluginsAsWritten<'_> {
    fn plugin(&self, name: &str) -> Option<Binding> {
        Some(Binding { tool: name.into(), inputs: Vec::new() })
    }

    fn tool_spec(&self, _: &str) -> Option<ToolSpec> {
        None
    }

    fn dataset(&self, id: &str) -> Name {
        self.0.dataset(id)
    }

    fn has_mcp_server(&self, _: &str) -> bool {
        true
    }

    fn has_reranker(&self) -> bool {
        self.0.has_reranker()
    }

    fn called_model(&self, named: &ModelName) -> ModelName {
        self.0.called_model(named)
    }
}

/// Drops the entries that are null, an empty list or an empty map.
fn without_empty(mut map: Map) -> Map {
    map.retain(|_, value| !(matches!(value, Value::Null | Value::Array(_) | Value::Object(_)) && value.is_empty()));
    map
}

/// `true`, or nothing.
fn flag(is_on: bool) -> Option<bool> {
    is_on.then_some(true)
}

/// The one item itself, or else the list.
fn one_or_list(mut items: Vec<Value>) -> Value {
    if items.len() == 1 { items.remove(0) } else { items.into() }
}
