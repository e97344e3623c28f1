//! What the names in a file stand for: built-in tools, published flows, MCP servers, skills and Dify's plugins.

use std::sync::Arc;

use leat_core::agent::Skill;
use leat_core::diagnostic::suggest;
use leat_core::effect::{Failure, ModelName};
use leat_core::graph::Kind;
use leat_core::plugin::PluginCall;
use leat_core::tool::{Catalog, Lookup, ToolSpec, is_remote};
use leat_core::{Diagnostic, Graph, Map, Name, Source, Type, Value, expr, map};
use leat_dify::{Binding, Bindings};
use leat_settings::Plugin;

use crate::flow::Reading;
use crate::needs::Needs;
use crate::project::Project;

/// What a project has to know of a tool that is built in.
#[derive(Clone, Copy)]
pub struct BuiltInTool {
    pub name: &'static str,
    pub spec: fn() -> ToolSpec,
}

/// Accepts every name without looking it up.
pub(crate) struct Unchecked<'a>(pub &'a Project);

impl Catalog for Unchecked<'_> {
    fn file(&self, from: &Source, path: &str) -> Result<Source, Failure> {
        self.0.included_file(from, path)
    }

    fn flow(&self, _: &Source, _: &str) -> Result<Option<Arc<Graph>>, Failure> {
        Ok(None)
    }

    fn tool(&self, _: &str) -> Lookup {
        Lookup::Remote
    }

    fn plugin_call(&self, name: &str, parameters: expr::Bindings) -> PluginCall {
        leat_dify::plugin_call(self, name, parameters)
    }

    fn skill(&self, _: &str) -> Result<(Skill, Vec<String>), Failure> {
        Ok(Default::default())
    }
}

impl Catalog for Project {
    fn file(&self, from: &Source, path: &str) -> Result<Source, Failure> {
        self.included_file(from, path)
    }

    fn flow(&self, from: &Source, named: &str) -> Result<Option<Arc<Graph>>, Failure> {
        let source = self.called_flow(from, named)?;
        match self.read_alone(&source) {
            Reading { graph: Some(graph), agent: None, diagnostics }
                if !diagnostics.iter().any(Diagnostic::is_error) =>
            {
                Ok(Some(Arc::new(graph)))
            }
            Reading { agent: Some(_), .. } => {
                Err(Failure::fatal(format!("`{named}` is an agent")).hint("ask it with `type: agent`"))
            }
            _ => Err(Failure::fatal(format!("`{named}` is not a valid flow"))
                .hint(format!("run `leat check {}`", source.name))),
        }
    }

    fn plugin_call(&self, name: &str, parameters: expr::Bindings) -> PluginCall {
        leat_dify::plugin_call(self, name, parameters)
    }

    fn skill(&self, name: &str) -> Result<(Skill, Vec<String>), Failure> {
        self.read_skill(name)
    }

    fn tool(&self, name: &str) -> Lookup {
        let built_in = &self.environment.built_in;
        if let Some(tool) = built_in.iter().find(|tool| tool.name == name) {
            return Lookup::Known((tool.spec)());
        }
        if let Some((server, _)) = name.split_once('/') {
            if self.settings.mcp.contains_key(server) || self.is_endpoint(name) {
                return Lookup::Remote;
            }
            return Lookup::Unknown {
                message: format!("there is no MCP server `{server}`"),
                hint: format!("add it to leat.toml:\n[mcp.{server}]\ncommand = \"…\"  # or url = \"…\""),
            };
        }
        match self.published_as(name)[..] {
            [flow] => Lookup::Known(flow.spec.clone()),
            [first, second, ..] => Lookup::Unknown {
                message: format!("two flows are published as `{name}`"),
                hint: format!("rename {} or {}", first.path.display(), second.path.display()),
            },
            [] => {
                let flows = self.published().iter().map(|flow| &*flow.spec.name);
                let names: Vec<_> = built_in.iter().map(|tool| tool.name).chain(flows).collect();
                Lookup::Unknown {
                    message: format!("there is no tool `{name}`"),
                    hint: suggest(name, names, "a flow needs `publish: {asTool: true}`; the tools are"),
                }
            }
        }
    }
}

impl Bindings for Project {
    fn plugin(&self, name: &str) -> Option<Binding> {
        Some(match self.bound_plugin(name)? {
            (Plugin::Endpoint { .. }, _) => Binding { tool: name.into(), inputs: Vec::new() },
            (Plugin::Tool { tool, inputs }, own_name) => Binding {
                tool: tool.replace("{tool}", own_name).into(),
                inputs: inputs.iter().map(|(input, from)| (input.as_str().into(), from.as_str().into())).collect(),
            },
        })
    }

    fn tool_spec(&self, name: &str) -> Option<ToolSpec> {
        if let Lookup::Known(spec) = self.tool(name) { Some(spec) } else { None }
    }

    fn dataset(&self, id: &str) -> Name {
        self.settings.datasets.get(id).map_or(id, String::as_str).into()
    }

    fn has_mcp_server(&self, name: &str) -> bool {
        self.settings.mcp.contains_key(name)
    }

    fn has_reranker(&self) -> bool {
        self.settings.reranker.is_some()
    }

    fn called_model(&self, named: &ModelName) -> ModelName {
        let rules = self.settings.remap.iter().map(|(pattern, model)| (pattern, &model.0));
        self.forced_model.as_ref().map_or_else(|| named.remapped(rules), ModelName::short)
    }
}

impl Bindings for Unchecked<'_> {
    fn plugin(&self, _: &str) -> Option<Binding> {
        None
    }

    fn tool_spec(&self, _: &str) -> Option<ToolSpec> {
        None
    }

    fn dataset(&self, id: &str) -> Name {
        id.into()
    }

    fn has_mcp_server(&self, _: &str) -> bool {
        true
    }

    fn has_reranker(&self) -> bool {
        false
    }

    fn called_model(&self, named: &ModelName) -> ModelName {
        named.short()
    }
}

impl Project {
    /// What is called in place of a Dify plugin's tool, with that tool's own name.
    pub fn bound_plugin<'n>(&self, name: &'n str) -> Option<(&Plugin, &'n str)> {
        let (provider, tool) = name.split_once('/')?;
        let plugins = &self.settings.plugins;
        Some((plugins.get(name).or_else(|| plugins.get(&format!("{provider}/*")))?, tool))
    }

    pub fn is_endpoint(&self, tool: &str) -> bool {
        matches!(self.bound_plugin(tool), Some((Plugin::Endpoint { .. }, _)))
    }

    pub(crate) fn may_be_a_flow(&self, tool: &str) -> bool {
        !is_remote(tool) && !self.environment.built_in.iter().any(|built_in| built_in.name == tool)
    }
}

/// A chatflow that reads its query takes that as the input `query`, and gives `answer`.
pub(crate) fn spec_of(graph: &Graph) -> ToolSpec {
    let mut properties: Map = graph.inputs.iter().map(|input| (input.name.clone(), input.json_schema())).collect();
    let required = graph.inputs.iter().filter(|input| input.must_be_given());
    let mut required: Vec<Value> = required.map(|input| input.name.clone().into()).collect();
    if Needs::of(graph).query && !properties.contains_key("query") {
        properties.insert("query".into(), map! { "type" => "string", "description" => "The user's message." }.into());
        required.push("query".into());
    }
    let mut fields = graph.output_fields();
    fields.extend((graph.kind == Kind::Chatflow).then(|| ("answer".into(), Type::String)));
    ToolSpec {
        name: graph.name.clone(),
        description: graph.description.clone().unwrap_or_else(|| graph.name.clone()),
        schema: map! {
            "type" => "object",
            "properties" => properties,
            "required" => required,
            "additionalProperties" => false,
        }
        .into(),
        fields: Some(fields),
    }
}
