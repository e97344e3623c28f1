//! From a file to a checked graph.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use leat_core::agent::{Agent, Patch};
use leat_core::diagnostic::Located;
use leat_core::effect::Failure;
use leat_core::machine::{Fault, Machine, Start};
use leat_core::step::Step;
use leat_core::tool::Catalog;
use leat_core::{Code, Diagnostic, Graph, Node, NodeId, Source, Span};
use leat_dify::Bindings;
use leat_yaml::Reader;

use crate::mask::Masker;
use crate::prepare::Needs;
use crate::{Project, RunError, RunRequest, StoredAgent, files};

/// A flow or an agent that can be run.
pub struct Flow {
    /// From the root of the file system.
    pub path: PathBuf,
    pub source: Arc<Source>,
    pub graph: Arc<Graph>,
    /// If it is one, the graph only names the parts of its turn.
    pub agent: Option<Arc<Agent>>,
    pub warnings: Vec<Diagnostic>,
    pub(crate) needs: Needs,
    /// It was not read from its source, so its runs cannot be replayed from that.
    pub(crate) is_made: bool,
}

impl Flow {
    pub(crate) fn machine(&self, start: Start) -> Box<dyn Machine> {
        match &self.agent {
            Some(agent) => Box::new(leat_agent::Turn::new(agent.clone(), self.graph.clone(), start)),
            None => Box::new(leat_engine::Run::new(self.graph.clone(), start)),
        }
    }

    /// The agent that one of its nodes describes.
    pub(crate) fn inline_agent(&self, agent: &Agent, node: NodeId) -> Flow {
        let graph = agent
            .graph(agent.settings.tools.iter().map(|tool| (tool.clone(), None)).collect(), |_| self.graph[node].span);
        Flow { path: self.path.clone(), ..Flow::made(self.source.clone(), graph, Some(agent.clone())) }
    }

    pub(crate) fn made(source: Arc<Source>, graph: Graph, agent: Option<Agent>) -> Flow {
        let needs = agent.as_ref().map_or_else(|| Needs::of(&graph), Needs::of_agent);
        Flow {
            path: PathBuf::new(),
            source,
            graph: Arc::new(graph),
            agent: agent.map(Arc::new),
            warnings: Vec::new(),
            needs,
            is_made: true,
        }
    }

    pub fn as_tool(&self) -> leat_core::tool::ToolSpec {
        crate::catalog::spec_of(&self.graph)
    }

    pub fn reads_query(&self) -> bool {
        self.needs.query
    }

    /// An agent that is asked nothing gives its greeting, which needs no model.
    pub fn only_greets(&self, request: &RunRequest) -> bool {
        self.agent.is_some() && request.query.as_deref().is_none_or(str::is_empty)
    }

    /// The failure that ended a run, pointing at its line.
    pub(crate) fn error(&self, fault: &Fault, masker: &Masker) -> RunError {
        let Fault { node, path, attempts, failure } = fault.clone();
        let node = &self.graph[node];
        let place = |line: &usize| match &node.step {
            Step::Render(it) => self.source.embedded_line(it.template.span, &it.template.text, *line),
            Step::Code(it) => self.source.embedded_line(it.text_span, &it.text, *line),
            _ => node.span,
        };
        let mut places: Vec<_> = failure.lines.iter().map(place).collect();
        places.dedup();
        let at = |span: &Span| format!("{}:{}", self.source.name, self.source.position(span.start).0);
        let calls: Vec<_> = places.iter().map(at).collect();
        let traceback =
            if calls.is_empty() { String::new() } else { format!(" (at {})", calls.join(", called from ")) };
        let round = path.rsplit_once('/').map(|(rounds, _)| format!(" in {rounds}")).unwrap_or_default();
        let tries = if attempts > 1 { format!(" after {attempts} attempts") } else { String::new() };
        let message =
            format!("step `{}` failed{round}{tries}: {}{traceback}", node.title(), masker.message(&failure.message));
        let failure = Failure { message, hint: failure.hint.map(|hint| masker.message(&hint)), ..failure };
        let log = failure.log.as_ref().map(|log| masker.message(log));
        RunError { log, ..self.error_at(node, places.first().copied().unwrap_or(node.span), failure) }
    }

    pub(crate) fn error_at(&self, node: &Node, span: Span, failure: Failure) -> RunError {
        let diagnostic =
            Diagnostic { hint: failure.hint, ..Diagnostic::error(Code::StepFailed, span, failure.message) };
        let shown = Checked { source: self.source.clone(), diagnostics: vec![diagnostic] };
        RunError { node: Some(node.id.to_string()), cause: failure.cause, ..shown.into() }
    }
}

/// What a text holds, however faulty.
pub(crate) struct Read {
    /// `None` if it is not YAML.
    pub graph: Option<Graph>,
    /// With the settings that the file names.
    pub agent: Option<(Agent, Patch)>,
    pub diagnostics: Vec<Diagnostic>,
}

/// A file with what was found in it.
#[derive(Clone, Debug)]
pub struct Checked {
    pub source: Arc<Source>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Checked {
    pub fn located(&self) -> impl Iterator<Item = Located> {
        self.diagnostics.iter().map(|diagnostic| diagnostic.locate(&self.source))
    }
}

impl Project {
    pub fn load(&self, path: &Path) -> Result<Arc<Flow>, Checked> {
        self.load_stored(files::read(path, self.settings.limits.file_bytes)?, path.canonicalize().unwrap_or_default())
    }

    pub fn load_agent(&self, stored: &StoredAgent) -> Result<Arc<Flow>, Checked> {
        self.load_text(stored.source())
    }

    /// A text that is in no file.
    pub fn load_text(&self, source: Source) -> Result<Arc<Flow>, Checked> {
        self.load_stored(source, PathBuf::new())
    }

    pub(crate) fn load_stored(&self, source: Source, path: PathBuf) -> Result<Arc<Flow>, Checked> {
        let source = Arc::new(source);
        match self.read(&source, self) {
            Read { graph: Some(graph), agent, diagnostics: warnings } if !warnings.iter().any(Diagnostic::is_error) => {
                self.learn_secrets(&graph, &path);
                Ok(Arc::new(Flow {
                    path,
                    warnings,
                    is_made: false,
                    ..Flow::made(source, graph, agent.map(|(agent, _)| agent))
                }))
            }
            Read { diagnostics, .. } => Err(Checked { source, diagnostics }),
        }
    }

    pub(crate) fn read(&self, source: &Source, catalog: &(impl Catalog + Bindings)) -> Read {
        let (limits, mut diagnostics) = (&self.settings.limits, Vec::new());
        let Some(yaml) = leat_yaml::parse(source, limits, &mut diagnostics) else {
            return Read { graph: None, agent: None, diagnostics };
        };
        if leat_dify::is_app(&yaml) {
            let (graph, mut diagnostics) = leat_dify::lower(&yaml, source, diagnostics, limits, catalog);
            self.check_schedules(&graph, &mut diagnostics);
            return Read { graph: Some(graph), agent: None, diagnostics };
        }
        let reader = Reader::new(source, diagnostics);
        let (graph, agent) = match leat_lang::is_agent(&yaml) {
            true => leat_lang::read_agent(&yaml, &reader, catalog)
                .map(|file| (file.graph, (file.agent, file.patch)))
                .unzip(),
            false => (Some(leat_lang::lower(&yaml, &reader, limits, catalog)), None),
        };
        let mut diagnostics = reader.finish();
        if let Some(graph) = &graph {
            self.check_schedules(graph, &mut diagnostics);
            leat_core::check::check(graph, source, &mut diagnostics);
        }
        Read { graph, agent, diagnostics }
    }

    /// Everything that can be found without running the file.
    pub async fn check(&self, path: &Path) -> Checked {
        match files::read(path, self.settings.limits.file_bytes) {
            Ok(source) if crate::is_test_file(path) => {
                let fine = Checked { source: Arc::new(source), diagnostics: Vec::new() };
                self.load_tests(path).err().unwrap_or(fine)
            }
            Ok(source) => self.check_source(source, path).await,
            Err(unreadable) => unreadable,
        }
    }

    /// Checks a text as if it were a file at the project's root.
    pub async fn check_text(&self, source: Source) -> Checked {
        let path = self.root.join(&source.name);
        self.check_source(source, &path).await
    }

    async fn check_source(&self, source: Source, path: &Path) -> Checked {
        let Read { graph, agent, mut diagnostics } = self.read(&source, self);
        if let Some(graph) = graph {
            self.inspect_code(&graph, &source, &mut diagnostics).await;
            self.check_agent_steps(&graph, path, &mut diagnostics).await;
            if let Some((agent, _)) = agent {
                self.check_agent_bases(&agent, &graph, &mut diagnostics).await;
            }
            diagnostics.extend(self.unbound(&graph).await);
        }
        Checked { source: Arc::new(source), diagnostics }
    }
}
