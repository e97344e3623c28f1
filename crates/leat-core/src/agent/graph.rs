//! The parts of a turn, as nodes with no edges, so that traces, mocks and failures can name them as they name steps.

use super::Agent;
use crate::effect::FailureKind;
use crate::graph::{Graph, MAIN, Node};
use crate::recovery::Retry;
use crate::source::Span;
use crate::step::{Approval, Llm, Step, Tool};
use crate::types::{Fields, Type, fields};
use crate::value::Name;

/// The ids of the parts. Each tool is a part too, under its own name.
pub mod part {
    pub const EQUIP: &str = "equip";
    pub const GREET: &str = "greet";
    pub const GUARD: &str = "guard";
    pub const CLARIFY: &str = "clarify";
    pub const SPLIT: &str = "split";
    pub const SEARCH: &str = "search";
    pub const MODEL: &str = "model";
    /// A person's decision on a call of one of `approve_tools`.
    pub const APPROVE: &str = "approve";
    pub const SKILL: &str = "load_skill";
    /// A call that names no tool of the agent's.
    pub const OTHER_TOOL: &str = "tool";
    pub const SUGGEST: &str = "suggest";
    pub const ESCALATION: &str = "escalation";
    pub const ANSWER: &str = "answer";
}

impl Agent {
    /// `tools` are its own and its skills', with their outputs. `place` says where a setting is written.
    pub fn graph(&self, tools: Vec<(Name, Option<Fields>)>, place: impl Fn(&str) -> Span) -> Graph {
        let settings = &self.settings;
        let node =
            |id: &str, type_name, setting| Node { id: id.into(), type_name, span: place(setting), ..Node::default() };
        let implicit = |id, type_name, setting| Some(Node { implicit: true, ..node(id, type_name, setting) });
        let model_call = |id, setting, gives: Fields| Node {
            step: Step::Llm(Box::new(Llm { model: settings.model(), ..Llm::default() })),
            fields: Some(gives),
            retry: Retry::MODEL,
            ..node(id, "llm", setting)
        };
        let aside = |wanted: bool, id, setting, field| wanted.then(|| model_call(id, setting, fields([field])));
        let tool = |name: &str, setting, fields| Node {
            step: Step::Tool(Box::new(Tool { name: name.into(), ..Tool::default() })),
            fields,
            retry: Retry::of_tool(name),
            ..node(name, "tool", setting)
        };
        let searches = !settings.knowledge_bases.is_empty();
        let texts = Type::array(Type::String);
        let search = Step::Retrieve(Box::default());
        let approval =
            Approval { actions: vec![Approval::APPROVE.into(), Approval::REJECT.into()], ..Approval::default() };
        let approval = Step::Approval(Box::new(approval));
        let parts = [
            implicit(part::EQUIP, "equip", "name"),
            implicit(part::GUARD, "guard", "injection_guard"),
            aside(settings.auto_greeting, part::GREET, "auto_greeting", ("text", Type::String)),
            aside(settings.ambiguity_check, part::CLARIFY, "ambiguity_check", ("question", Type::String)),
            aside(settings.deep_research && searches, part::SPLIT, "deep_research", ("queries", texts.clone())),
            searches.then(|| Node {
                fields: Some(search.fields()),
                step: search,
                retry: Retry { up_to: FailureKind::Transient, ..Retry::MODEL },
                ..node(part::SEARCH, "knowledge-retrieval", "knowledge_bases")
            }),
            Some(model_call(
                part::MODEL,
                "model",
                fields([
                    ("text", Type::String),
                    ("tool_calls", Type::array(Type::object())),
                    ("model", Type::String),
                    ("finish_reason", Type::String),
                ]),
            )),
            (!settings.approve_tools.is_empty()).then(|| Node {
                fields: Some(approval.fields()),
                step: approval,
                ..node(part::APPROVE, "approval", "approve_tools")
            }),
            (!settings.skills.is_empty()).then(|| tool(part::SKILL, "skills", Some(fields([("text", Type::String)])))),
            Some(Node { implicit: true, ..tool(part::OTHER_TOOL, "tools", None) }),
            aside(settings.auto_suggest, part::SUGGEST, "auto_suggest", ("suggestions", texts)),
            implicit(part::ESCALATION, "escalation", "guard_escalation"),
            implicit(part::ANSWER, "answer", "name"),
        ];
        let mut graph = Graph { name: self.name.clone(), ..Graph::default() };
        graph.description = Some(settings.task.clone()).filter(|task| !task.is_empty());
        for node in
            parts.into_iter().flatten().chain(tools.into_iter().map(|(name, fields)| tool(&name, "tools", fields)))
        {
            graph.add_node(MAIN, node);
        }
        graph
    }
}
