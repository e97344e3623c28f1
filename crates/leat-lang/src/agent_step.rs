//! The `agent` step, which names an agent or describes one.

use leat_core::agent::{Agent, Patch, Settings, Tuning};
use leat_core::expr::Bindings;
use leat_core::step::{AgentCall, InlineAgent, Step};
use leat_core::tool::{Lookup, is_remote};
use leat_core::{Code, Diagnostic, Node};
use leat_yaml::{Data, Keys, Yaml};

use crate::Lowering;
use crate::agent::{check_approve_tools, setting};

/// The settings that mean nothing for an agent that lives in one step. Its `soul` is all of its prompt.
const NOT_INLINE: [&str; 7] = ["task", "inputs", "published", "greeting", "auto_greeting", "menu_items", "skills"];

pub fn read(lowering: &mut Lowering<'_>, keys: &mut Keys<'_, '_>, node: &mut Node) -> Step {
    let read = lowering.read;
    let schema = keys.optional("schema").map(|it| lowering.schema(it));
    if matches!(schema, Some(None)) {
        node.fields = None;
    }
    let memory = keys.optional("memory").and_then(|it| read.integer(it, 0..=10_000)).unwrap_or(0) as usize;
    let given = keys.required("agent");
    let (agent, inline) = match given {
        Some(map) if matches!(map.data, Data::Map(_)) => {
            (node.title().into(), lowering.inline_agent(map, node, memory))
        }
        named => (named.and_then(|it| read.filled(it)).unwrap_or_default(), None),
    };
    Step::Agent(Box::new(AgentCall {
        agent,
        inline,
        agent_span: given.map(|it| it.span).unwrap_or_default(),
        query: keys.required("query").map(|it| lowering.prompt(it)).unwrap_or_default(),
        inputs: keys.optional("inputs").map(|it| lowering.values(it, "an input")).unwrap_or_default(),
        schema: schema.flatten(),
        files: keys.optional("files").map(|it| lowering.files(it)).unwrap_or_default(),
        memory,
        custom: Vec::new(),
    }))
}

impl Lowering<'_> {
    fn inline_agent(&mut self, yaml: &Yaml, node: &Node, memory: usize) -> Option<InlineAgent> {
        let read = self.read;
        let mut keys = read.keys(yaml, "an agent in a step")?;
        let instruction = keys.optional("soul").map(|it| self.prompt(it)).unwrap_or_default();
        keys.optional("plugins");
        let schemas = Settings::schemas().iter();
        let plain = schemas.filter(|(key, _)| !NOT_INLINE.contains(&&***key) && !matches!(&***key, "soul" | "plugins"));
        let given = plain.filter_map(|(key, schema)| Some((key.clone(), setting(read, keys.optional(key)?, schema)?)));
        let usual = Settings { history_window: (memory * 2) as u32, ..Settings::default() };
        let settings = Patch::new(given.collect()).unwrap_or_default().apply(&usual);
        let mut agent = Agent { name: node.title().into(), settings, tuning: None };
        let fixed = self.add_plugins(&mut agent, yaml);
        self.check_inline_tools(yaml);
        let tools: Vec<_> = agent.settings.tools.iter().map(|tool| (tool.clone(), None)).collect();
        check_approve_tools(yaml, read, self.catalog, &tools);
        Some(InlineAgent { agent, instruction, fixed })
    }

    /// An unknown MCP server is only a warning, since it may yet be added to the settings. The flow cannot run until it
    /// is.
    fn check_inline_tools(&self, agent: &Yaml) {
        for listed in agent.get("tools").map_or(&[][..], Yaml::items) {
            let Some(name) = listed.spelling() else { continue };
            let Lookup::Unknown { message, hint } = self.catalog.tool(name) else { continue };
            self.read.report(match is_remote(name) {
                true => Diagnostic::warning(Code::Unbound, listed.span, message).hint(hint),
                false => Diagnostic::error(Code::UnknownTool, listed.span, message).hint(hint),
            });
        }
    }

    /// Gives the agent the tools that stand in for its `plugins`. Returns the fixed inputs of each.
    pub(crate) fn add_plugins(&mut self, agent: &mut Agent, yaml: &Yaml) -> Vec<Bindings> {
        let entries = yaml.get("plugins").filter(|it| !it.is_null()).map_or(&[][..], |it| self.read.entries(it));
        let (presets, fixed): (Vec<_>, _) = entries.iter().filter_map(|entry| self.preset(entry)).unzip();
        agent.settings.tools.splice(..0, presets.iter().map(|preset| preset.tool.clone()));
        agent.tuning = (!presets.is_empty()).then(|| Tuning { presets, ..Tuning::default() });
        fixed
    }
}
