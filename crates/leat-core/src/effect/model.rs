//! Calls to a language model, and its replies.

use std::ops::{Not, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Usage;
use crate::fence::Fence;
use crate::file::File;
use crate::map;
use crate::tool::ToolSpec;
use crate::value::{Map, Name, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct ModelName {
    pub provider: Name,
    pub model: Name,
}

impl ModelName {
    /// Reads `provider/model`. The model may have slashes of its own, and so may Dify's name for a provider.
    pub fn parse(text: &str) -> Option<ModelName> {
        let slashes = if text.starts_with("langgenius/") { 2 } else { 0 };
        let (at, _) = text.match_indices('/').nth(slashes)?;
        let provider = text[..at].trim();
        let model = text[at + 1..].trim();
        (!provider.is_empty() && !model.is_empty())
            .then(|| ModelName { provider: provider.into(), model: model.into() })
    }
}

impl std::fmt::Display for ModelName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}{}", self.provider, if self.provider.is_empty() { "" } else { "/" }, self.model)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    #[default]
    User,
    Assistant,
    /// The result of a tool call.
    Tool,
}

impl Role {
    pub const SPELLINGS: &[(&str, Role)] =
        &[("system", Role::System), ("user", Role::User), ("assistant", Role::Assistant)];

    pub fn name(self) -> &'static str {
        Role::SPELLINGS.iter().find(|(_, role)| *role == self).map_or("tool", |(name, _)| name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub text: Arc<str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The call that this is the result of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<Name>,
    /// As it came with the reply.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub thought: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: Name,
    pub name: Name,
    /// An object, or else whatever the model wrote.
    pub arguments: Value,
}

impl ToolCall {
    /// Providers refuse a conversation that holds broken arguments, even their own.
    pub fn well_formed(self) -> ToolCall {
        ToolCall { arguments: self.arguments.as_object().cloned().unwrap_or_default().into(), ..self }
    }
}

impl Message {
    pub fn new(role: Role, text: impl Into<Arc<str>>) -> Message {
        Message { role, text: text.into(), ..Message::default() }
    }

    fn size(&self) -> usize {
        self.text.len() + self.tool_calls.iter().map(|call| call.arguments.to_string().len()).sum::<usize>()
    }

    pub(super) fn shown(&self) -> Value {
        let mut shown = map! { "role" => self.role.name(), "text" => self.text.clone() };
        shown.extend((!self.files.is_empty()).then(|| ("files".into(), File::names(&self.files))));
        shown.extend((!self.tool_calls.is_empty()).then(|| ("tool_calls".into(), Value::of(&self.tool_calls))));
        shown.into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ModelRequest {
    pub model: Option<ModelName>,
    pub messages: Vec<Message>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub params: Map,
    /// The JSON Schema that the reply should fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    /// The model has to answer now. It is still told of its tools, since the messages hold calls to them.
    #[serde(skip_serializing_if = "Not::not")]
    pub tools_forbidden: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub reasoning: bool,
    #[serde(skip)]
    pub history: History,
    /// Its tools and system message are sent again and again, so they are worth caching.
    #[serde(skip)]
    pub stable_opening: bool,
    /// The parts of the reply that are kept out of its live text.
    #[serde(skip)]
    pub hidden: &'static [Fence],
}

/// Where a request holds the earlier turns of its conversation.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum History {
    #[default]
    None,
    /// These messages. A turn begins at each one that is the user's.
    Messages(Range<usize>),
    /// A part of the only message, which begins at the byte `start`.
    Text { start: usize, turn_bytes: Vec<usize> },
}

impl ModelRequest {
    /// The size of its messages, in bytes.
    pub fn size(&self) -> usize {
        self.messages.iter().map(Message::size).sum()
    }

    /// Leaves out the oldest turns, until `bytes` are gone or no turn is left. Says whether there was one to leave out.
    pub fn forget(&mut self, bytes: usize) -> bool {
        let mut freed = 0;
        match &mut self.history {
            History::Messages(range) if range.start < range.end => {
                let mut count = 0;
                for message in &self.messages[range.clone()] {
                    if count > 0 && freed >= bytes && message.role == Role::User {
                        break;
                    }
                    freed += message.size();
                    count += 1;
                }
                self.messages.drain(range.start..range.start + count);
                range.end -= count;
                true
            }
            History::Text { start, turn_bytes } if !turn_bytes.is_empty() => {
                while !turn_bytes.is_empty() && freed < bytes.max(1) {
                    freed += turn_bytes.remove(0);
                }
                let text = &mut self.messages[0].text;
                let end = (*start + freed).min(text.len());
                *text = [&text[..*start], &text[end..]].concat().into();
                true
            }
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelReply {
    /// The model that answered, as `provider/model`, by the name that its provider gave. Empty for a mock.
    pub model: Name,
    pub text: Arc<str>,
    /// Reasoning that the provider sent apart from the text.
    pub reasoning: Arc<str>,
    pub usage: Usage,
    /// The reply stopped at the token limit.
    pub cut_off: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// Signed reasoning, which the provider wants back with the results of the calls.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub thought: Value,
    /// What had to be changed in the request before the model would take it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Why a model stopped, in OpenAI's words. Any other reason is a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FinishReason {
    #[default]
    Stop,
    Length,
    ToolCalls,
}

impl ModelReply {
    pub fn finish_reason(&self) -> FinishReason {
        if self.cut_off {
            FinishReason::Length
        } else if self.tool_calls.is_empty() {
            FinishReason::Stop
        } else {
            FinishReason::ToolCalls
        }
    }

    /// The fields `model` and `finish_reason` of the step that it answers.
    pub fn origin(&self) -> Map {
        map! { "model" => self.model.clone(), "finish_reason" => Value::of(&self.finish_reason()) }
    }
}
