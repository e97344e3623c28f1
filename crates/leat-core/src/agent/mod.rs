//! An agent's settings, and what it is given to work with.

mod bases;
mod graph;
mod patch;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::bases::BaseChoice;
pub use self::graph::part;
pub use self::patch::{Patch, PatchFault};
use crate::effect::ModelName;
use crate::tool::ToolSpec;
use crate::value::{Map, Name, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub name: Name,
    #[serde(flatten)]
    pub settings: Settings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuning: Option<Tuning>,
}

/// What an agent has besides its settings, from its plugins or from the plan that it works on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// The answer is the model's last reply alone, without what it said between tool calls.
    pub answers_last: bool,
    /// Running out of rounds fails the turn, instead of asking the model for a last reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub must_finish: bool,
    pub presets: Vec<Preset>,
}

/// What the app says of one tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preset {
    pub tool: Name,
    /// For a tool that does not describe itself.
    pub spec: Option<ToolSpec>,
    /// The inputs that the model does not choose.
    pub fixed: Map,
}

/// An agent's settings. All are optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// Identity and voice. It opens the system prompt.
    pub soul: Name,
    /// The job and its limits. It follows the soul.
    pub task: Name,
    /// The tools that the model may call: built-in ones, published flows, and `server/tool` of MCP servers.
    pub tools: Vec<Name>,
    /// Those of its tools whose calls wait until staff approve them. `server/*` is all of a server's.
    pub approve_tools: Vec<Name>,
    /// Folders under `skills/`. The model sees their descriptions, and loads one when it needs it.
    pub skills: Vec<Name>,
    /// The bases that are searched before each answer.
    pub knowledge_bases: Vec<BaseChoice>,
    /// As `provider/model`. Without it, the project's default.
    pub model: Option<Name>,
    /// Offer the agent through `leat serve` and `leat mcp`.
    pub published: bool,
    /// The opening line of a conversation that begins without a query.
    pub greeting: Option<Name>,
    /// Have the model write the opening line. If that fails, the greeting is used.
    pub auto_greeting: bool,
    /// Choices that come with the greeting. Choosing one sends its text.
    pub menu_items: Vec<Name>,
    /// Let the model ask for missing facts with a form.
    pub ask_forms: bool,
    /// Answer only from a passage or a tool's result.
    pub grounding_required: bool,
    /// The reply when there is nothing to ground an answer on. Without it, a stock sentence.
    pub no_match_reply: Option<Name>,
    /// How many earlier user and assistant messages a request carries.
    #[schemars(range(max = 100_000))]
    pub history_window: u32,
    /// The output limit of each request.
    #[schemars(range(min = 1, max = 100_000_000))]
    pub max_output_tokens: Option<u32>,
    /// The output limit of requests that offer tools.
    #[schemars(range(min = 1, max = 100_000_000))]
    pub tool_call_max_tokens: Option<u32>,
    /// Ask the provider for reasoning. It never enters the answer.
    pub reasoning: bool,
    /// After each answer, have the model suggest up to four next questions.
    pub auto_suggest: bool,
    /// The instruction for those suggestions. Without it, a stock one.
    pub suggest_prompt: Option<Name>,
    /// Have the model end by offering one next step.
    pub proactive_cta: bool,
    /// The instruction for that offer. Without it, a stock one.
    pub cta_prompt: Option<Name>,
    /// Fence passages and tool results as data, and refuse plain attempts to override the instructions.
    pub injection_guard: bool,
    /// Mark a refusal as an escalation, for a person to take up.
    pub guard_escalation: bool,
    /// Show the end user the sources of an answer.
    pub public_sources: bool,
    /// Judge each question first, and ask what is meant if it is unclear.
    pub ambiguity_check: bool,
    /// Split the question into up to five queries, and search for each.
    pub deep_research: bool,
    /// Offer the model a search tool, in place of searching before each answer.
    pub on_demand_context: bool,
    /// Sent with each request, such as `temperature`.
    #[schemars(with = "Object")]
    pub completion_params: Map,
    /// How many rounds of tool calls a turn may take. Without it, the project's limit.
    #[schemars(range(min = 1, max = 10_000))]
    pub tool_rounds: Option<u32>,
    /// Tools that are named as Dify's plugins, each with the `inputs` that are fixed for it.
    #[schemars(with = "Object")]
    pub plugins: Map,
    /// What its `soul` and `task` read, declared as a flow's inputs are.
    #[schemars(with = "Object")]
    pub inputs: Map,
}

type Object = serde_json::Map<String, serde_json::Value>;

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            soul: Name::default(),
            task: Name::default(),
            tools: Vec::new(),
            approve_tools: Vec::new(),
            skills: Vec::new(),
            knowledge_bases: Vec::new(),
            model: None,
            published: false,
            greeting: None,
            auto_greeting: false,
            menu_items: Vec::new(),
            ask_forms: true,
            grounding_required: false,
            no_match_reply: None,
            history_window: 20,
            max_output_tokens: None,
            tool_call_max_tokens: None,
            reasoning: false,
            auto_suggest: false,
            suggest_prompt: None,
            proactive_cta: false,
            cta_prompt: None,
            injection_guard: true,
            guard_escalation: false,
            public_sources: false,
            ambiguity_check: false,
            deep_research: false,
            on_demand_context: false,
            completion_params: Map::new(),
            tool_rounds: None,
            plugins: Map::new(),
            inputs: Map::new(),
        }
    }
}

impl Settings {
    pub fn base_names(&self) -> Vec<Name> {
        self.knowledge_bases.iter().map(|base| base.name().clone()).collect()
    }

    /// A model that names no provider is one of the default model's provider.
    pub fn model(&self) -> Option<ModelName> {
        let name = self.model.as_deref().map(str::trim).filter(|name| !name.is_empty())?;
        ModelName::parse(name).or_else(|| Some(ModelName { provider: Name::default(), model: name.into() }))
    }

    pub fn needs_approval(&self, tool: &str) -> bool {
        self.approve_tools.iter().any(|listed| crate::tool::covers(listed, tool))
    }

    /// Whether it has something to say to someone who has said nothing.
    pub fn greets(&self) -> bool {
        self.greeting.is_some() || self.auto_greeting || !self.menu_items.is_empty()
    }

    /// The JSON Schema of each setting, by name.
    pub fn schemas() -> &'static Map {
        static SCHEMAS: std::sync::OnceLock<Map> = std::sync::OnceLock::new();
        let all = crate::schema::of_type::<Settings>;
        SCHEMAS.get_or_init(|| all().get("properties").and_then(Value::as_object).cloned().unwrap_or_default())
    }
}

/// An agent's name as it is stored, or what is wrong with it.
pub fn name(given: &str) -> Result<Name, &'static str> {
    match given.trim() {
        "" => Err("an agent's name cannot be blank"),
        name if name.chars().count() > 64 => Err("an agent's name has at most 64 characters"),
        name if name.contains(|c: char| c == '/' || c.is_control()) => {
            Err("an agent's name cannot hold `/` or a line break")
        }
        name => Ok(name.to_lowercase().into()),
    }
}

/// What the names in an agent's settings stood for when its turn began. It goes into the journal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Equipment {
    /// Its own, and those of its skills.
    pub tools: Vec<ToolSpec>,
    pub skills: Vec<Skill>,
    pub bases: Vec<Base>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Skill {
    pub name: Name,
    pub description: Name,
    pub tools: Vec<Name>,
    /// Read again when the model asks for them.
    #[serde(skip)]
    pub instructions: Name,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Base {
    pub name: Name,
    pub instructions: Option<String>,
    /// Passages with a lower score are left out.
    pub min_score: f64,
}
