//! From a file to a checked graph.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::agent::{Agent, Patch};
use leat_core::effect::{Failure, ModelName};
use leat_core::step::Step;
use leat_core::tool::{Catalog, ToolSpec};
use leat_core::{Code, Diagnostic, Graph, Name, Node, NodeId, Source, Span, Value};
use leat_diagram::Diagram;
use leat_dify::Bindings;
use leat_yaml::Reader;

use crate::catalog::{Unchecked, spec_of};
use crate::needs::Needs;
use crate::problem::{Checked, RunError};
use crate::project::Project;

/// A flow or an agent that can be run.
pub struct Flow {
    /// From the root of the file system. Empty for a text that is in no file.
    pub path: PathBuf,
    pub source: Arc<Source>,
    pub graph: Arc<Graph>,
    /// If it is one, the graph only names the parts of its turn.
    pub agent: Option<Arc<Agent>>,
    pub warnings: Vec<Diagnostic>,
    pub needs: Needs,
    /// The secrets that the file itself holds, under names that no other file has.
    pub own_secrets: Vec<(Name, Value)>,
    /// It was not read from its source, so its runs cannot be replayed from that.
    pub is_generated: bool,
}

impl Flow {
    /// One that a program has put together.
    pub fn generated(source: Arc<Source>, graph: Graph, agent: Option<Agent>) -> Flow {
        Flow {
            path: PathBuf::new(),
            source,
            needs: agent.as_ref().map_or_else(|| Needs::of(&graph), Needs::of_agent),
            graph: Arc::new(graph),
            agent: agent.map(Arc::new),
            warnings: Vec::new(),
            own_secrets: Vec::new(),
            is_generated: true,
        }
    }

    /// The agent that one of its nodes describes.
    pub fn inline_agent(&self, agent: &Agent, node: NodeId) -> Flow {
        let tools = agent.settings.tools.iter().map(|tool| (tool.clone(), None)).collect();
        let graph = agent.graph(tools, |_| self.graph[node].span);
        Flow { path: self.path.clone(), ..Flow::generated(self.source.clone(), graph, Some(agent.clone())) }
    }

    pub fn as_tool(&self) -> ToolSpec {
        spec_of(&self.graph)
    }

    /// The model of each call that can be known before it runs. `None` stands for the default.
    pub fn models(&self) -> Vec<Option<ModelName>> {
        self.agent.as_ref().map_or_else(|| models_of(&self.graph), |agent| vec![agent.settings.model()])
    }

    pub fn diagram(&self) -> Diagram {
        if self.agent.is_some() { Diagram::of_agent(&self.graph) } else { Diagram::of_graph(&self.graph) }
    }

    /// An agent that is asked nothing gives its greeting, which needs no model.
    pub fn only_greets(&self, query: Option<&str>) -> bool {
        self.agent.is_some() && query.is_none_or(str::is_empty)
    }

    /// A node's failure, pointing at a place in the file.
    pub fn error_at(&self, node: &Node, span: Span, failure: Failure) -> RunError {
        let diagnostic =
            Diagnostic { hint: failure.hint, ..Diagnostic::error(Code::StepFailed, span, failure.message) };
        let shown = Checked { source: self.source.clone(), diagnostics: vec![diagnostic] };
        RunError { node: Some(node.id.to_string()), cause: failure.cause, ..shown.into() }
    }
}

fn models_of(graph: &Graph) -> Vec<Option<ModelName>> {
    let of_node = |node: &Node| match &node.step {
        Step::Llm(llm) => std::iter::once(llm.model.clone()).chain(llm.fallbacks.iter().cloned().map(Some)).collect(),
        Step::Agent(call) => Vec::from_iter(call.inline.as_ref().map(|inline| inline.agent.settings.model())),
        Step::Flow(call) => call.callee.as_deref().map(models_of).unwrap_or_default(),
        _ => Vec::new(),
    };
    graph.nodes.iter().flat_map(of_node).collect()
}

/// What a text holds, however faulty.
pub struct Reading {
    /// `None` if it is not YAML.
    pub graph: Option<Graph>,
    /// With the settings that the file names.
    pub agent: Option<(Agent, Patch)>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Project {
    pub fn load(&self, path: &Path) -> Result<Arc<Flow>, Checked> {
        self.load_source(self.source(path)?, self.sources.resolve(&std::path::absolute(path).unwrap_or_default()))
    }

    /// `path` is where the text is or was, or is empty.
    pub fn load_source(&self, source: Source, path: PathBuf) -> Result<Arc<Flow>, Checked> {
        let source = Arc::new(source.at(path.clone()));
        match self.read(&source) {
            Reading { graph: Some(graph), agent, diagnostics } if !diagnostics.iter().any(Diagnostic::is_error) => {
                Ok(Arc::new(Flow {
                    own_secrets: self.own_secrets(&graph, &path),
                    path,
                    warnings: diagnostics,
                    is_generated: false,
                    ..Flow::generated(source, graph, agent.map(|(agent, _)| agent))
                }))
            }
            Reading { diagnostics, .. } => Err(Checked { source, diagnostics }),
        }
    }

    /// With all that can be found wrong from the project's files.
    pub fn read(&self, source: &Source) -> Reading {
        self.read_with(source, self)
    }

    /// Reads a text's kind, inputs and outputs, without looking up the flows, tools and skills that it names.
    pub fn read_alone(&self, source: &Source) -> Reading {
        self.read_with(source, &Unchecked(self))
    }

    fn read_with(&self, source: &Source, catalog: &(impl Catalog + Bindings)) -> Reading {
        let limits = &self.settings.limits;
        let mut diagnostics = Vec::new();
        let Some(yaml) = leat_yaml::parse(source, limits, &mut diagnostics) else {
            return Reading { graph: None, agent: None, diagnostics };
        };
        if leat_dify::is_app(&yaml) {
            let (graph, mut diagnostics) = leat_dify::lower(&yaml, source, diagnostics, limits, catalog);
            self.check_schedules(&graph, &mut diagnostics);
            return Reading { graph: Some(graph), agent: None, diagnostics };
        }
        let reader = Reader::new(source, diagnostics);
        let (graph, agent) = if leat_lang::is_agent(&yaml) {
            leat_lang::read_agent(&yaml, &reader, limits, catalog)
                .map(|file| (file.graph, (file.agent, file.patch)))
                .unzip()
        } else {
            (Some(leat_lang::lower(&yaml, &reader, limits, catalog)), None)
        };
        let mut diagnostics = reader.finish();
        if let Some(graph) = &graph {
            self.check_schedules(graph, &mut diagnostics);
            leat_core::check::check(graph, source, &mut diagnostics);
        }
        Reading { graph, agent, diagnostics }
    }
}
