//! Lowers an app to a [`Graph`].

mod agent;
mod basic;
mod bedrock;
mod conditions;
mod data;
mod features;
mod filters;
mod http;
mod json;
mod logic;
mod models;
mod packaged_agent;
mod params;
mod plugins;
mod references;
mod retrieval;
mod variables;
mod workflow;

use std::collections::HashMap;

use leat_core::diagnostic::Severity;
use leat_core::effect::ModelName;
use leat_core::expr::{Expr, Ref, Root};
use leat_core::graph::{AppMode, Kind};
use leat_core::tool::ToolSpec;
use leat_core::{Code, Diagnostic, Graph, Limits, Name, Source, Span};
use leat_yaml::{Reader, Yaml};

pub(crate) use self::data::Data;
pub use self::plugins::plugin_call;
pub(crate) use self::plugins::substitute_call;
use self::references::NodeTarget;

/// What the project's settings put in place of the things that an app names and only Dify has.
pub trait Bindings {
    /// By `provider/tool`.
    fn plugin(&self, name: &str) -> Option<Binding>;

    /// `None` unless the tool is known without asking a server.
    fn tool_spec(&self, name: &str) -> Option<ToolSpec>;

    /// The base for a dataset's id.
    fn dataset(&self, id: &str) -> Name;

    fn has_mcp_server(&self, name: &str) -> bool;

    fn has_reranker(&self) -> bool;

    /// The model that is called in place of one that an app names.
    fn called_model(&self, named: &ModelName) -> ModelName;
}

#[derive(Clone, Default)]
pub struct Binding {
    pub tool: Name,
    /// Each input of the tool, and the plugin's parameter that it is given. With none, they go by the same names.
    pub inputs: Vec<(Name, Name)>,
}

struct Lowering<'a> {
    read: &'a Reader<'a>,
    limits: &'a Limits,
    bindings: &'a dyn Bindings,
    /// The whole file.
    file: Data<'a>,
    graph: Graph,
    /// By a node's id.
    names: HashMap<Name, NodeTarget>,
    /// The title of the node that is being read.
    title: Name,
}

pub fn is_app(yaml: &Yaml) -> bool {
    yaml.get("app").is_some() && yaml.get("steps").is_none()
}

/// Gives the graph with all its problems.
pub fn lower(
    yaml: &Yaml,
    source: &Source,
    found: Vec<Diagnostic>,
    limits: &Limits,
    bindings: &dyn Bindings,
) -> (Graph, Vec<Diagnostic>) {
    let read = Reader::new(source, found);
    let mut lowering = Lowering {
        read: &read,
        limits,
        bindings,
        file: Data::new(yaml),
        graph: Graph::default(),
        names: HashMap::new(),
        title: Name::default(),
    };
    lowering.app(Data::new(yaml));
    let graph = lowering.graph;
    let mut general = Vec::new();
    leat_core::check::check(&graph, source, &mut general);
    let mut all = read.finish();
    all.extend(general.into_iter().filter_map(|diagnostic| as_dify_takes_it(diagnostic, &graph)));
    all.sort_by_key(|diagnostic| diagnostic.span.start);
    all.dedup();
    (graph, all)
}

/// Dify runs an app with any of these problems, and their hints are in the flow language's terms.
fn as_dify_takes_it(diagnostic: Diagnostic, graph: &Graph) -> Option<Diagnostic> {
    let needs_schema = || {
        let mut references = graph.nodes.iter().flat_map(|node| node.refs());
        references.any(|it| it.span == diagnostic.span && leat_core::check::needs_schema(graph, it))
    };
    let hint = match diagnostic.code {
        Code::Unused => return None,
        Code::JinjaUnbound => Some("add it to the node's input variables".into()),
        Code::InsideLoop => Some("read the container's own output or variables".into()),
        Code::UnknownField if needs_schema() => None,
        _ => diagnostic.hint,
    };
    Some(Diagnostic { severity: Severity::Warning, hint, ..diagnostic })
}

impl Lowering<'_> {
    fn app(&mut self, file: Data<'_>) {
        let app = file.get("app");
        self.graph.name = app.get("name").filled().unwrap_or_else(|| "app".into());
        self.graph.description = app.get("description").filled();
        let modes = [&AppMode::ALL.map(|mode| (mode.name(), mode))[..], &[("agent", AppMode::AgentChat)]].concat();
        let Some(mode) = self.needs(app, "mode").and_then(|it| self.read.choice(it, "app mode", &modes)) else {
            return;
        };
        // Agents were chat apps before they had a mode of their own.
        let strategy = file.get("model_config").get("agent_mode").enabled().map(|it| it.get("strategy").text());
        let mode = if mode == AppMode::Chat && matches!(strategy, Some("function_call" | "react")) {
            AppMode::AgentChat
        } else {
            mode
        };
        self.graph.dify_mode = Some(mode);
        // Dify always has these, and apps key their data by them.
        self.graph.sys_defaults.push(("user".into(), Expr::Value("local".into())));
        if self.is_chat() {
            self.graph
                .sys_defaults
                .push(("conversation_id".into(), Expr::Ref(Ref::new(Root::Sys, "run_id", app.span))));
        }
        self.graph.kind = if mode == AppMode::Workflow { Kind::Workflow } else { Kind::Chatflow };
        if app.get("mode").text() == "agent" {
            return self.packaged_agent_app(file.get("agent"));
        }
        let has_graph = matches!(mode, AppMode::Workflow | AppMode::AdvancedChat);
        let Some(body) = self.needs(file, if has_graph { "workflow" } else { "model_config" }).map(Data::new) else {
            return;
        };
        if has_graph {
            self.workflow(body)
        } else {
            self.basic_app(mode, body)
        }
        self.features(if has_graph { body.get("features") } else { body });
    }

    fn needs<'y>(&self, map: Data<'y>, key: &str) -> Option<&'y Yaml> {
        let hint = "export the app from Dify again";
        map.get(key).yaml.or_else(|| self.read.refuse(Code::MissingKey, map.span, format!("this needs `{key}`"), hint))
    }

    fn error(&self, code: Code, span: Span, message: impl Into<String>, hint: impl Into<String>) {
        self.read.report(Diagnostic::error(code, span, message).hint(hint));
    }

    /// The editor saves a node that is half filled in.
    fn warn_of_blank(&self, span: Span, what: &str, outcome: &str) {
        let message = format!("`{}` has no {what}", self.title);
        self.warn(Code::BadValue, span, message, format!("{outcome}; fill it in, in Dify's editor"));
    }

    fn warn(&self, code: Code, span: Span, message: impl Into<String>, hint: impl Into<String>) {
        self.read.report(Diagnostic::warning(code, span, message).hint(hint));
    }
}
