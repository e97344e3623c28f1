//! The `agent` node. Whatever its strategy, it is one of leat's agents, which call tools by the model's own means.

use leat_core::agent::{Agent, Preset, Settings, Tuning};
use leat_core::expr::{Bindings, Expr, Part, Ref, Root, Template, View};
use leat_core::input::Input;
use leat_core::plugin::{PluginCall, PluginTarget};
use leat_core::step::{AgentCall, InlineAgent, Step};
use leat_core::tool::ToolSpec;
use leat_core::types::fields;
use leat_core::{Code, Map, Name, NodeId, Type, Value, map};

use super::variables::type_named;
use super::{Data, Lowering};

pub fn read(lowering: &mut Lowering<'_>, data: Data<'_>, id: NodeId) -> Step {
    if data.get("version").text() == "2" && !data.get("agent_parameters").exists() {
        return super::packaged_agent::read(lowering, data, id);
    }
    let parameter = |name| data.get("agent_parameters").get(name).get("value");
    let text = |value: Data<'_>| if value.is_list() { lowering.selected_text(value) } else { lowering.template(value) };
    let mut instruction = text(parameter("instruction").or(parameter("system_prompt")));
    if let Some(context) = Some(parameter("context")).filter(|it| it.is_list()).and_then(|it| lowering.selector(it)) {
        instruction.parts.extend([Part::Text("\n\n".into()), Part::Ref(Ref { view: View::Passages, ..context })]);
    }
    let rounds = parameter("maximum_iterations").count();
    let mut inline = lowering.inline_agent(parameter("model"), parameter("tools"), rounds, instruction);
    let servers =
        ["mcp_servers_config", "mcp_server", "mcp_server_url"].map(parameter).into_iter().find(|it| it.exists());
    inline.agent.settings.tools.extend(servers.into_iter().flat_map(|it| lowering.mcp_tools(it)));
    let query = text(parameter("query"));
    let memory = lowering.turns_remembered(data.get("memory"));
    let shown = [("files", Type::array(Type::File)), ("json", Type::array(Type::object())), ("usage", Type::object())];
    lowering.graph[id].fields = Some(fields(shown));
    lowering.agent_step(inline, query, memory, id)
}

impl Lowering<'_> {
    pub(super) fn agent_step(&self, mut inline: InlineAgent, query: Template, memory: usize, id: NodeId) -> Step {
        let name = Name::from(self.graph[id].title());
        let span = self.graph[id].span;
        inline.agent.name = name.clone();
        inline.agent.settings.history_window = (memory * 2).try_into().unwrap_or(u32::MAX);
        let files = Expr::Ref(Ref { view: View::Viewable, ..Ref::new(Root::Sys, "files", span) });
        Step::Agent(Box::new(AgentCall {
            inputs: Vec::new(),
            schema: None,
            custom: Vec::new(),
            agent: name,
            agent_span: span,
            inline: Some(inline),
            query,
            files,
            memory,
        }))
    }

    pub(super) fn inline_agent(
        &self,
        model: Data<'_>,
        tools: Data<'_>,
        rounds: Option<u64>,
        instruction: Template,
    ) -> InlineAgent {
        let enabled = tools.items().filter(|it| it.get("tool_name").exists() && !it.get("enabled").is_off());
        let (presets, fixed): (Vec<_>, Vec<_>) = enabled.map(|it| self.preset(it)).unzip();
        let settings = Settings {
            model: self
                .model_name(model)
                .map(|it| format!("{}/{}", it.provider.rsplit('/').next().unwrap_or_default(), it.model).into()),
            tools: presets.iter().map(|it| it.tool.clone()).collect(),
            ask_forms: false,
            injection_guard: false,
            completion_params: self.params(model),
            tool_rounds: rounds.map(|it| it.clamp(1, 10_000) as u32),
            ..Settings::default()
        };
        let tuning = Tuning { presets, ..Tuning::default() };
        InlineAgent { agent: Agent { name: Name::default(), settings, tuning: Some(tuning) }, instruction, fixed }
    }

    /// With the inputs that the author has fixed. Those left empty are the model's to choose.
    fn preset(&self, tool: Data<'_>) -> (Preset, Bindings) {
        let given = ["settings", "parameters", "tool_parameters", "runtime_parameters"]
            .into_iter()
            .flat_map(|key| tool.get(key).entries());
        let (open, fixed): (Vec<_>, Vec<_>) =
            given.partition(|(_, it)| it.get("auto").is_on() || self.value(*it) == "".into());
        let PluginCall { tool: name, inputs, target } =
            self.plugin_call(tool, fixed.into_iter().map(|(name, it)| (name, self.parameter(it))).collect());
        let described = |schema: Data<'_>| Input {
            description: schema.get("llm_description").filled(),
            required: schema.get("required").is_on(),
            ty: type_named(schema.get("type").text()),
            name: schema.get("name").name(),
            options: schema
                .get("options")
                .items()
                .filter(|_| schema.get("type").text() == "select")
                .map(|it| it.get("value").or(it).name())
                .collect(),
            ..Input::default()
        };
        let chosen: Vec<_> = match tool.get("schemas").exists() {
            true => tool.get("schemas").items().filter(|it| it.get("form").text() == "llm").map(described).collect(),
            false => open.into_iter().map(|(name, _)| Input { name, ty: Type::String, ..Input::default() }).collect(),
        };
        let properties: Map = chosen.iter().map(|it| (it.name.clone(), it.json_schema())).collect();
        let required: Value = chosen.iter().filter(|it| it.required).map(|it| it.name.clone().into()).collect();
        let about = [
            tool.get("extra").get("description"),
            tool.get("tool_description"),
            tool.get("description"),
            tool.get("tool_label"),
        ];
        let spec = ToolSpec {
            name: tool.get("tool_name").name(),
            description: about.into_iter().find_map(Data::filled).unwrap_or_default(),
            schema: map! { "type" => "object", "properties" => properties, "required" => required }.into(),
            fields: None,
        };
        let is_endpoint = target == PluginTarget::Endpoint;
        (Preset { tool: name, spec: is_endpoint.then_some(spec), fixed: Map::new() }, inputs)
    }

    /// `server/*` for each server. Its address may hold a key, so leat.toml has to give it.
    fn mcp_tools(&self, config: Data<'_>) -> Vec<Name> {
        let json = View::Json.of(self.value(config));
        let servers = json.get("mcpServers").unwrap_or(&json).as_object().map(|all| all.keys().cloned().collect());
        let names: Vec<Name> = servers.unwrap_or_else(|| config.filled().map(|_| "dify".into()).into_iter().collect());
        for name in names.iter().filter(|name| !self.bindings.has_mcp_server(name)) {
            let hint = format!("add to leat.toml:\n[mcp.{}]\nurl = \"…\"", Value::from(name.clone()));
            self.warn(Code::Unbound, config.span, format!("MCP server `{name}` is not bound"), hint);
        }
        names.into_iter().map(|name| format!("{name}/*").into()).collect()
    }
}
