//! The one seam to the outside world: what a machine asks for, and what it is told.

mod http;
mod key;
mod model;
mod search;
mod turn;
mod usage;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::http::*;
pub use self::key::EffectKey;
pub use self::model::*;
pub use self::search::*;
pub use self::turn::*;
pub use self::usage::Usage;
use crate::file::File;
use crate::input::Input;
use crate::map;
use crate::roles::Roles;
use crate::size;
use crate::value::{Map, Name, Value};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Http(HttpRequest),
    Model(ModelRequest),
    Code(CodeRequest),
    Search(SearchRequest),
    Tool(ToolRequest),
    Extract(Vec<File>),
    Agent(AgentRequest),
    Flow(FlowRequest),
    Equip(EquipRequest),
    Skill(SkillRequest),
    Command(CommandRequest),
    Approval(ApprovalRequest),
    Timer { ms: u64 },
}

impl Request {
    /// Whether it can be made again when nobody knows if it was made before.
    pub fn is_safe_to_repeat(&self) -> bool {
        match self {
            Request::Http(request) => request.method.is_idempotent(),
            Request::Command(_) => false,
            Request::Tool(tool) => !crate::tool::is_remote(&tool.name),
            Request::Model(_)
            | Request::Code(_)
            | Request::Search(_)
            | Request::Extract(_)
            | Request::Agent(_)
            | Request::Flow(_)
            | Request::Equip(_)
            | Request::Skill(_)
            | Request::Approval(_)
            | Request::Timer { .. } => true,
        }
    }

    /// Whether it may change something outside the run.
    pub fn has_side_effects(&self) -> bool {
        match self {
            Request::Http(request) => !matches!(request.method, Method::Get | Method::Head),
            other => !other.is_safe_to_repeat(),
        }
    }

    /// The request as traces and dry runs show it.
    pub fn shown(&self) -> Value {
        let pairs =
            |pairs: &[(Name, Arc<str>)]| pairs.iter().map(|(k, v)| (k.clone(), v.clone().into())).collect::<Map>();
        let mut shown = match self {
            Request::Http(HttpRequest { method, url, headers, body, .. }) => {
                let body = body.as_ref().map(|body| match body {
                    HttpBody::Text(text) => text.clone().into(),
                    HttpBody::Json(json) => json.clone(),
                    HttpBody::Form(form) => Value::from(pairs(form)),
                    HttpBody::Multipart(parts) => parts.iter().cloned().collect::<Map>().into(),
                    HttpBody::File(file) => file.name.clone().into(),
                    HttpBody::Bytes { bytes, .. } => format!("{} bytes", bytes.len()).into(),
                });
                map! { "method" => method.name(), "url" => url.as_str(), "headers" => pairs(headers), "body" => body }
            }
            Request::Agent(AgentRequest { inline: Some(agent), query, .. }) => map! {
                "model" => agent.settings.model.clone(),
                "tools" => Value::of(&agent.settings.tools),
                "instruction" => agent.settings.soul.clone(),
                "query" => query.clone(),
            },
            Request::Agent(call) => map! {
                "agent" => call.agent.clone(),
                "query" => call.query.clone(),
                "inputs" => (!call.inputs.is_empty()).then(|| call.inputs.clone()),
            },
            Request::Flow(call) => {
                map! { "flow" => call.flow.clone(), "inputs" => call.inputs.clone(), "query" => call.query.clone() }
            }
            Request::Command(command) => {
                map! { "command" => command.words.join(" "), "stdin" => command.stdin.clone() }
            }
            Request::Equip(_) => Map::new(),
            Request::Skill(skill) => map! { "name" => skill.name.clone(), "file" => skill.file.clone() },
            Request::Model(ModelRequest { model, messages, params, schema, tools, .. }) => map! {
                "model" => model.as_ref().map(ModelName::to_string),
                "params" => (!params.is_empty()).then(|| params.clone()),
                "schema" => schema.clone(),
                "tools" => (!tools.is_empty()).then(|| tools.iter().map(|tool| tool.name.clone().into()).collect::<Value>()),
                "messages" => messages.iter().map(Message::shown).collect::<Value>(),
            },
            Request::Code(code) if code.has_main => return code.input.clone(),
            Request::Code(code) => map! { "input" => code.input.clone() },
            Request::Search(search) => map! {
                "query" => search.query.clone(),
                "dataset_ids" => search.bases.iter().cloned().map(Value::from).collect::<Value>(),
                "filter" => (!search.filter.is_empty()).then(|| Value::of(&search.filter)),
            },
            Request::Tool(tool) => tool.inputs.clone(),
            Request::Extract(files) => map! { "files" => File::names(files) },
            Request::Approval(approval) => {
                map! { "prompt" => approval.prompt.clone(), "call" => Value::of(&approval.call) }
            }
            Request::Timer { ms } => map! { "ms" => *ms },
        };
        shown.retain(|_, value| !value.is_null());
        shown.into()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Http(HttpResponse),
    Model(ModelReply),
    Code {
        result: Value,
        /// What it printed.
        log: Option<Arc<str>>,
    },
    /// The result of a search, or the texts of files.
    Value(Value),
    /// The same, where something was left out. The run keeps the warnings, and the step is given the value.
    Warned {
        value: Value,
        warnings: Vec<String>,
    },
    Elapsed,
    Failed(Failure),
    /// The step's fields, given directly: by a person, or by a mock.
    Outputs(Map),
    /// No answer, in a dry run: the step gives stand-ins.
    Placeholder,
}

impl Outcome {
    pub fn warned(value: Value, warnings: Vec<String>) -> Outcome {
        if warnings.is_empty() { Outcome::Value(value) } else { Outcome::Warned { value, warnings } }
    }

    pub fn is_bulky(&self) -> bool {
        match self {
            Outcome::Http(response) => response.body.len() > size::BULKY_BYTES,
            Outcome::Model(reply) => reply.text.len() > size::BULKY_BYTES,
            Outcome::Code { result: value, .. } | Outcome::Value(value) | Outcome::Warned { value, .. } => {
                size::is_bulky(value)
            }
            Outcome::Outputs(fields) => size::is_bulky_map(fields),
            Outcome::Elapsed | Outcome::Failed(_) | Outcome::Placeholder => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// Some of the call's text has gone to the client, so no other call can take its place.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_spoken: bool,
    /// The HTTP status that was the failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// How long the other side asked us to wait.
    pub retry_after_ms: Option<u64>,
    /// The line of the step's code or template that is at fault, then the lines of its callers.
    pub lines: Vec<usize>,
    /// What the step's code printed before it failed.
    pub log: Option<Arc<str>>,
}

/// Kinds of failure, ordered from the safest to retry to the least safe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The call surely did nothing: there was no connection, or a 429.
    Unsent,
    /// The call may have been acted on, and may work next time: a lost reply, a timeout, a 5xx.
    Transient,
    /// The call was made and its result was wrong: code threw, or a reply did not fit its schema.
    Fault,
    /// Trying again cannot help, or would repeat text that the client already has.
    #[default]
    Final,
}

/// The reason for a failure, for callers that act on it. Unlike the kind, it is kept all the way to the run's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A model's provider was down, busy, out of quota or would not take the key, or it broke off its reply.
    Provider,
    /// The model refused, or a filter stopped the prompt or the reply.
    ContentFilter,
    /// A call that is not safe to repeat was in flight when its process died, and may have been acted on.
    Unconfirmed,
    /// A cap on cost or a key's daily budget did not allow a model call.
    Budget,
    /// A call with side effects was not allowed, in a replay or an eval.
    SideEffect,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Failure {
        Failure { kind, message: message.into(), ..Failure::default() }
    }

    pub fn fatal(message: impl Into<String>) -> Failure {
        Failure::new(FailureKind::Final, message)
    }

    /// Only a damaged journal gives this.
    pub fn wrong_outcome() -> Failure {
        Failure::fatal("the step was given the outcome of another kind of step")
    }

    pub fn hint(self, hint: impl Into<String>) -> Failure {
        Failure { hint: Some(hint.into()), ..self }
    }

    pub fn caused_by(self, cause: Cause) -> Failure {
        Failure { cause: Some(cause), ..self }
    }
}

impl FailureKind {
    pub fn of_status(status: u16) -> FailureKind {
        match status {
            429 => FailureKind::Unsent,
            408 | 500.. => FailureKind::Transient,
            _ => FailureKind::Final,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    JavaScript,
    Python,
}

/// Limits that one call asks for. Those left out, and those above the ceiling, are the ceiling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CodeLimits {
    pub timeout_ms: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub max_output_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CodeRequest {
    pub language: Language,
    pub code: Arc<str>,
    /// The code defines `main`; otherwise it is a function's body.
    pub has_main: bool,
    pub input: Value,
    #[serde(skip)]
    pub limits: CodeLimits,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApprovalRequest {
    pub prompt: Arc<str>,
    /// The prompt in parts. Empty if all of it is Markdown.
    #[serde(skip)]
    pub parts: Vec<PromptPart>,
    pub actions: Vec<Name>,
    pub fields: Vec<Input>,
    #[serde(skip)]
    pub timeout_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Roles::is_default")]
    pub by: Roles,
    #[serde(skip)]
    pub waiting: Option<Arc<str>>,
    /// The call that an agent wants to make, if that is what is asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<ProposedCall>,
}

/// Only what an author wrote is Markdown. What was filled in has to be shown exactly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PromptPart {
    Markdown(Arc<str>),
    Literal(Arc<str>),
}

impl PromptPart {
    pub fn text(&self) -> &str {
        let (PromptPart::Markdown(text) | PromptPart::Literal(text)) = self;
        text
    }

    pub fn map(&self, change: impl Fn(&str) -> String) -> PromptPart {
        match self {
            PromptPart::Markdown(text) => PromptPart::Markdown(change(text).into()),
            PromptPart::Literal(text) => PromptPart::Literal(change(text).into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProposedCall {
    pub tool: Name,
    pub arguments: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolRequest {
    /// A built-in tool, a published flow, or `server/tool`.
    pub name: Name,
    pub inputs: Map,
    /// The inputs that are null because a reference had no value, and not because null was written.
    #[serde(skip)]
    pub unset: Vec<Name>,
}

impl ToolRequest {
    pub fn new(name: Name, inputs: Map) -> ToolRequest {
        ToolRequest { name, inputs, unset: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AgentRequest {
    /// A name or a file.
    pub agent: Name,
    /// An agent that the step itself describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inline: Option<Box<crate::agent::Agent>>,
    pub query: Arc<str>,
    pub files: Vec<File>,
    pub history: Vec<Turn>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub inputs: Map,
    /// A JSON Schema that its answer must fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FlowRequest {
    /// A name or a file.
    pub flow: Name,
    pub inputs: Map,
    pub query: Option<Arc<str>>,
}

/// Asks what these names stand for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EquipRequest {
    pub tools: Vec<Name>,
    pub skills: Vec<Name>,
    pub bases: Vec<Name>,
}

/// Asks for the `text` of a skill's instructions, or of one of its files.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SkillRequest {
    pub name: Name,
    pub file: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CommandRequest {
    pub words: Vec<Name>,
    pub stdin: Arc<str>,
    pub env: Map,
    pub timeout_seconds: Option<u64>,
    pub may_be_prose: bool,
}
