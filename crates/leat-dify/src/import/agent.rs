//! Agents: an agent node as a step that describes its agent, and an agent app as an agent file.

use leat_core::agent::Settings;
use leat_core::expr::Root;
use leat_core::graph::{AppMode, MAIN};
use leat_core::step::{AgentCall, InlineAgent, Step};
use leat_core::{Map, Name, Value, map};

use super::file::declarations;
use super::{Importer, flag, list, without_empty};

impl Importer<'_> {
    pub(super) fn agent_step(&mut self, call: &AgentCall) -> Map {
        let inline = call.inline.as_ref().expect("an app describes its agents");
        let soul = (!inline.instruction.parts.is_empty()).then(|| self.prompt("soul", &inline.instruction));
        without_empty(map! {
            "type" => "agent",
            "query" => self.prompt("query", &call.query),
            "memory" => Some(call.memory).filter(|turns| *turns > 0),
            "files" => self.files(&call.files),
            "agent" => self.agent_settings(inline, soul),
            "schema" => call.schema.as_ref().map(|schema| schema.json.clone()),
        })
    }

    /// `None` unless the app is an agent and nothing more.
    pub(super) fn agent_file(&mut self) -> Option<Map> {
        let graph = self.graph;
        let id = *graph[MAIN].nodes.first().filter(|_| graph.dify_mode == Some(AppMode::AgentChat))?;
        let Step::Agent(call) = &graph[id].step else { return None };
        let inline =
            call.inline.as_ref().filter(|it| it.fixed.iter().flatten().all(|(_, value)| value.refs().is_empty()))?;
        if !graph.moderation.keywords.is_empty() || inline.instruction.refs().any(|it| it.root != Root::Inputs) {
            return None;
        }
        self.current = id;
        // A soul that reads no input is plain text, braces and all.
        let soul = match inline.instruction.as_literal() {
            Some(text) if text.trim().is_empty() => None,
            Some(text) if !text.contains("inputs.") => Some(self.long_text("prompts", "soul", "md", text.into())),
            Some(_) => return None,
            None => Some(self.prompt("soul", &inline.instruction)),
        };
        let name: String =
            graph.name.replace(|c: char| c == '/' || c.is_control(), " ").trim().chars().take(64).collect();
        let mut file = without_empty(map! {
            leat_yaml::pretty::COMMENT => graph.description.clone(),
            "kind" => "agent",
            "name" => name,
            "published" => true,
            "inputs" => declarations(&graph.inputs),
            "greeting" => graph.opening.statement.clone(),
            "menu_items" => list(graph.opening.questions.iter().cloned()),
            "auto_suggest" => flag(graph.suggesting.is_some()),
            "suggest_prompt" => graph.suggesting.as_ref().and_then(|it| it.prompt.clone()),
            "history_window" => inline.agent.settings.history_window,
        });
        file.extend(self.agent_settings(inline, soul));
        Some(file)
    }

    fn agent_settings(&mut self, InlineAgent { agent, fixed, .. }: &InlineAgent, soul: Option<Value>) -> Map {
        let settings = &agent.settings;
        let presets = agent.tuning.as_ref().map_or(&[][..], |tuning| &tuning.presets);
        let mut tools: Vec<Name> = settings.tools[presets.len()..].to_vec();
        let servers = tools.iter().filter_map(|tool| tool.split('/').next());
        self.result.wants.mcp_servers.extend(servers.filter(|it| !self.bindings.has_mcp_server(it)).map(Name::from));
        self.result.wants.bases.extend(settings.base_names());
        if let Some(model) = settings.model() {
            self.want_model(&model);
        }
        let built_in = |name: &str, fixed| {
            crate::read::substitute_call(name, fixed).filter(|_| self.bindings.plugin(name).is_none())
        };
        let calls: Vec<_> = presets.iter().zip(fixed).map(|(preset, fixed)| built_in(&preset.tool, fixed)).collect();
        let mut plugins = Map::new();
        // The model is offered the plugins first, so only the last ones can be listed as tools.
        let as_tools =
            calls.iter().rev().take_while(|call| call.as_ref().is_some_and(|it| it.inputs.is_empty())).count();
        let (as_plugins, as_tools) = calls.split_at(calls.len() - as_tools);
        tools.splice(..0, as_tools.iter().flatten().map(|call| call.tool.clone()));
        for ((preset, fixed), call) in presets.iter().zip(fixed).zip(as_plugins) {
            let spec = preset.spec.as_ref().filter(|_| call.is_none());
            let keys = map! {
                "description" => spec.map(|it| it.description.clone()).filter(|it| !it.is_empty()),
                "parameters" => spec.map(|it| it.schema.clone()),
                "inputs" => self.plugin_inputs(&preset.tool, fixed),
            };
            plugins.insert(preset.tool.clone(), without_empty(keys).into());
        }
        let mut changed = settings.changes_from(&Settings::default());
        changed.retain(|key, _| !matches!(&**key, "tools" | "history_window"));
        let first = map! { "model" => changed.shift_remove("model"), "soul" => soul, "tools" => list(tools), "plugins" => plugins };
        without_empty(first).into_iter().chain(changed).collect()
    }
}
