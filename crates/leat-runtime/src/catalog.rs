//! The tools of a project: the built-in ones, its published flows, and those of its MCP servers.

use std::path::PathBuf;
use std::sync::Arc;

use leat_core::agent::Skill;
use leat_core::diagnostic::suggest;
use leat_core::effect::{Failure, ToolRequest};
use leat_core::graph::Kind;
use leat_core::step::Step;
use leat_core::tool::{Catalog, Lookup, ToolSpec};
use leat_core::{Graph, Map, Type, Value, map};
use leat_tools::{BUILT_IN, Context, Workspace};

use crate::prepare::Needs;
use crate::{Problem, Project, files};

/// A flow with `publish.asTool`.
pub struct Published {
    pub path: PathBuf,
    pub source: Arc<leat_core::Source>,
    pub spec: ToolSpec,
    pub has_approval: bool,
}

impl Published {
    /// It goes by its `name`, and by its file's.
    fn is_called(&self, name: &str) -> bool {
        &*self.spec.name == name || self.path.file_stem().is_some_and(|stem| stem == name)
    }
}

/// Lets a flow be read for what it takes and gives, without reading the flows that it calls.
pub(crate) struct Unchecked;

impl Catalog for Unchecked {
    fn tool(&self, _: &str) -> Lookup {
        Lookup::Remote
    }

    fn skill(&self, _: &str) -> Result<(Skill, Vec<String>), Failure> {
        Ok(Default::default())
    }
}

impl Catalog for Project {
    fn skill(&self, name: &str) -> Result<(Skill, Vec<String>), Failure> {
        self.read_skill(name)
    }

    fn tool(&self, name: &str) -> Lookup {
        if let Some(spec) = self.workspace.get().and_then(|_| Workspace::spec(name)) {
            return Lookup::Known(spec);
        }
        let unknown = |message, hint| Lookup::Unknown { message, hint };
        if let Some(tool) = BUILT_IN.iter().find(|tool| tool.name == name) {
            return Lookup::Known((tool.spec)());
        }
        if let Some((server, _)) = name.split_once('/') {
            let hint = format!("add it to leat.toml:\n[mcp.{server}]\ncommand = \"…\"  # or url = \"…\"");
            return if self.mcp.has(server) || self.is_endpoint(name) {
                Lookup::Remote
            } else {
                unknown(format!("there is no MCP server `{server}`"), hint)
            };
        }
        match self.published().iter().filter(|flow| flow.is_called(name)).collect::<Vec<_>>()[..] {
            [flow] => Lookup::Known(flow.spec.clone()),
            [first, second, ..] => unknown(
                format!("two flows are published as `{name}`"),
                format!("rename {} or {}", first.path.display(), second.path.display()),
            ),
            [] => {
                let names: Vec<_> = BUILT_IN
                    .iter()
                    .map(|tool| tool.name)
                    .chain(self.published().iter().map(|flow| &*flow.spec.name))
                    .collect();
                unknown(
                    format!("there is no tool `{name}`"),
                    suggest(name, names, "a flow needs `publish: {asTool: true}`; the tools are"),
                )
            }
        }
    }
}

impl Project {
    /// The project's YAML files whose text holds a word. Without a `leat.toml` to mark it, a folder may be anything, so
    /// little of it is searched.
    pub(crate) fn files_mentioning(&self, word: &'static str) -> impl Iterator<Item = (PathBuf, leat_core::Source)> {
        let depth = (!self.root.join(crate::settings::FILE_NAME).exists()).then_some(2);
        let found = ignore::WalkBuilder::new(&self.root).max_depth(depth).sort_by_file_name(Ord::cmp).build().flatten();
        let paths =
            found.map(|entry| entry.into_path()).filter(|path| files::is_yaml(path) && !crate::is_test_file(path));
        let sources = paths.filter_map(|path| match self.last_good.get(&path) {
            Some(text) => Some((path.clone(), leat_core::Source::new(path.display().to_string(), text.clone()))),
            None => files::read(&path, self.settings.limits.file_bytes).ok().map(|source| (path, source)),
        });
        sources.filter(move |(_, source)| source.text.contains(word))
    }

    pub fn published(&self) -> &[Published] {
        self.published.get_or_init(|| {
            let graphs = self
                .files_mentioning("asTool")
                .filter_map(|(path, source)| Some((self.read(&source, &Unchecked).graph?, path, source)));
            graphs
                .filter(|(graph, ..)| graph.published_as_tool)
                .map(|(graph, path, source)| Published {
                    path,
                    source: source.into(),
                    spec: spec_of(&graph),
                    has_approval: Needs::of(&graph).approval,
                })
                .collect()
        })
    }

    pub fn published_flow(&self, name: &str) -> Option<&Published> {
        if self.workspace.get().is_some() || !may_be_a_flow(name) {
            return None;
        }
        self.published().iter().find(|flow| flow.is_called(name))
    }

    /// Asks an MCP server, if need be.
    pub async fn tool_spec(&self, name: &str) -> Result<ToolSpec, Failure> {
        match (self.tool(name), name.split_once('/')) {
            (Lookup::Known(spec), _) => Ok(spec),
            (Lookup::Unknown { message, hint }, _) => Err(Failure::fatal(message).hint(hint)),
            (Lookup::Remote, _) if self.is_endpoint(name) => Ok(ToolSpec::unknown(name.into())),
            (Lookup::Remote, parts) => {
                let (server, tool) = parts.unwrap_or_default();
                let tools = self.mcp.tools(server).await?;
                let spec = tools
                    .iter()
                    .find(|spec| &*spec.name == tool)
                    .map(|spec| ToolSpec { name: name.into(), ..spec.clone() });
                let names = tools.iter().map(|spec| &*spec.name);
                spec.ok_or_else(|| {
                    Failure::fatal(format!("MCP server `{server}` has no tool `{tool}`")).hint(suggest(
                        tool,
                        names,
                        "its tools",
                    ))
                })
            }
        }
    }

    /// The inputs as the tool takes them. If they break its schema, the problem is an invalid one.
    pub async fn tool_inputs(&self, ToolRequest { name, inputs, unset }: &ToolRequest) -> Result<Map, Problem> {
        let spec = self
            .tool_spec(name)
            .await
            .map_err(|failure| Problem { invalid: failure.kind == Default::default(), ..failure.into() })?;
        // To a remote tool null may mean "clear this", which an input that nobody gave must not say.
        let mut inputs = inputs.clone();
        inputs.retain(|input, _| !unset.contains(input) || spec.requires(input));
        leat_tools::accept(&spec, &inputs).map_err(|fault| {
            let takes = leat_core::print::list(spec.properties().into_iter().flat_map(Map::keys), "and");
            Problem::invalid(format!("the inputs do not suit tool `{name}`: {fault}")).hint(format!("it takes {takes}"))
        })
    }

    /// Calls a tool that is not a flow.
    pub(crate) async fn call_tool(&self, request: &ToolRequest) -> Result<Map, Failure> {
        if self.is_endpoint(&request.name) {
            return self.call_endpoint(request).await;
        }
        self.tool_spec(&request.name).await?;
        let inputs = self.tool_inputs(request).await?;
        if let Some(workspace) = self.workspace.get() {
            return workspace.call(&request.name, &inputs);
        }
        let Some(tool) = BUILT_IN.iter().find(|tool| tool.name == &*request.name) else {
            let (server, tool) = request.name.split_once('/').unwrap_or_default();
            return self.mcp.call(server, tool, inputs, &self.files).await;
        };
        let (settings, timezone) = (&self.settings.tools, self.settings.timezone.as_deref());
        let context = Context {
            net: &self.net,
            files: &self.files,
            sandbox: &self.sandbox,
            settings,
            timezone,
            variables: &self.models.routes.variables,
        };
        (tool.call)(inputs, &context).await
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
    let outputs = graph
        .nodes
        .iter()
        .filter_map(|node| if let Step::Outputs(outputs) = &node.step { Some(outputs) } else { None });
    let mut fields: leat_core::types::Fields =
        outputs.flatten().map(|(name, value)| (name.clone(), graph.type_of(value))).collect();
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

pub(crate) fn may_be_a_flow(tool: &str) -> bool {
    !leat_core::tool::is_remote(tool) && !BUILT_IN.iter().any(|built_in| built_in.name == tool)
}
