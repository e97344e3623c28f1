//! A reply while it streams.

use leat_core::Value;
use leat_core::effect::{Cause, Failure, FailureKind, ModelReply, ToolCall, Usage};
use leat_core::print;

use crate::protocols::Protocol;
use crate::{Json, thought};

#[derive(Default)]
pub struct Draft {
    /// The model that the provider says is answering. An alias or a router stands for another.
    pub model: Option<String>,
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<DraftCall>,
    pub usage: Usage,
    /// The tokens of the prompt that the provider wrote to its cache, which cost more.
    pub cache_writes: u64,
    /// Why the model stopped, in the provider's word.
    pub finish: Option<String>,
    /// What the model said in place of an answer.
    pub refusal: String,
    /// What the provider said of why it stopped.
    pub explanation: String,
    /// The stream has said that nothing more is to come.
    pub done: bool,
    /// The size of what is kept besides the texts above.
    pub other_bytes: usize,
}

#[derive(Default)]
pub struct DraftCall {
    /// Empty if the provider gave none.
    pub id: String,
    pub name: String,
    /// JSON text.
    pub arguments: String,
}

enum Ending {
    Whole,
    TokenLimit,
    Filtered,
    Broken,
}

/// The words of all protocols, in lower case. Servers have many for a normal end, so any other counts as one.
const TOKEN_LIMIT: &[&str] =
    &["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "continuation"];
const FILTERED: &[&str] = &[
    "content_filter",
    "content_filtered",
    "refusal",
    "sensitive",
    "guardrail_intervened",
    "safety",
    "recitation",
    "language",
    "blocklist",
    "prohibited_content",
    "spii",
    "image_safety",
    "image_prohibited_content",
    "image_recitation",
    "model_armor",
    "jailbreak",
    "blocked",
];
const BROKEN: &[&str] = &[
    "error",
    "abort",
    "incomplete",
    "network_error",
    "insufficient_system_resource",
    "malformed_function_call",
    "malformed_model_output",
    "malformed_tool_use",
    "schema_enforcement_failed",
];

impl Draft {
    pub fn size(&self) -> usize {
        self.text.len() + self.reasoning.len() + self.refusal.len() + self.other_bytes
    }

    /// Adds a call that came whole.
    pub fn add_call(&mut self, id: &Json, name: &Json, arguments: &Json) {
        let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
        let arguments =
            if arguments.is_string() || arguments.is_null() { text(arguments) } else { arguments.to_string() };
        let call = DraftCall { id: text(id), name: text(name), arguments };
        self.other_bytes += call.size();
        self.calls.push(call);
    }

    /// Notes the first name that the stream gives.
    pub fn name_model(&mut self, name: &str) {
        if self.model.is_none() && !name.is_empty() {
            self.model = Some(print::excerpt(name, 200).to_string());
        }
    }

    /// Notes why the model stopped, if `reason` says.
    pub fn finish_for(&mut self, reason: &Json) {
        if let Some(reason) = reason.as_str().filter(|reason| !reason.is_empty()) {
            self.finish = Some(reason.to_owned());
        }
    }

    /// Ends it for a reason of a known kind, such as `blocked`, with the provider's own words for it.
    pub fn stop(&mut self, kind: &str, explanation: String) {
        self.finish = Some(kind.to_owned());
        self.explanation = explanation;
    }

    pub fn is_complete(&self) -> bool {
        self.done || self.finish.is_some()
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.ending(), Ending::Whole)
    }

    fn ending(&self) -> Ending {
        match self.finish.as_deref().unwrap_or_default().to_lowercase().as_str() {
            _ if !self.refusal.is_empty() => Ending::Filtered,
            reason if TOKEN_LIMIT.contains(&reason) => Ending::TokenLimit,
            reason if FILTERED.contains(&reason) => Ending::Filtered,
            reason if BROKEN.contains(&reason) => Ending::Broken,
            _ => Ending::Whole,
        }
    }

    /// `round` goes into the ids of calls that have none, so that they differ from those made before.
    pub fn into_reply(self, protocol: Protocol, thought: Option<Json>, round: usize) -> Result<ModelReply, Failure> {
        let cut_off = match self.ending() {
            Ending::Whole => false,
            Ending::TokenLimit => true,
            Ending::Filtered if !self.refusal.is_empty() => {
                let message = format!("the model refused: {}", print::excerpt(&self.refusal, 500));
                return Err(Failure::fatal(message).caused_by(Cause::ContentFilter));
            }
            Ending::Filtered => {
                let message = format!("the reply was refused or filtered: {}", self.reason());
                return Err(Failure::fatal(message).caused_by(Cause::ContentFilter));
            }
            Ending::Broken => {
                let message = format!("the reply broke off: {}", self.reason());
                return Err(Failure::new(FailureKind::Transient, message).caused_by(Cause::Provider));
            }
        };
        let mut usage = self.usage;
        if usage.total_tokens == 0 {
            usage.total_tokens = usage.prompt_tokens + usage.completion_tokens;
        }
        let mut tool_calls = Vec::<ToolCall>::new();
        for (index, call) in self.calls.into_iter().enumerate() {
            let id = if call.id.is_empty() { format!("call_{round}_{index}") } else { call.id.clone() };
            tool_calls.push(ToolCall { id: id.into(), name: call.name.as_str().into(), arguments: call.parsed() });
        }
        let thought = thought.filter(|_| !tool_calls.is_empty()).map(|thought| thought::store(protocol, thought));
        Ok(ModelReply {
            text: self.text.into(),
            reasoning: self.reasoning.into(),
            thought: thought.unwrap_or_default(),
            usage,
            cut_off,
            tool_calls,
            ..ModelReply::default()
        })
    }

    fn reason(&self) -> String {
        let finish = self.finish.as_deref().unwrap_or_default();
        match self.explanation.as_str() {
            "" => finish.to_owned(),
            explanation => format!("{finish} ({})", print::excerpt(explanation, 500)),
        }
    }
}

impl DraftCall {
    /// With the room that a call takes however little it holds.
    pub fn size(&self) -> usize {
        size_of::<DraftCall>() + self.id.len() + self.name.len() + self.arguments.len()
    }

    /// Arguments that are not JSON stay text, so that the model can be told.
    pub fn parsed(&self) -> Value {
        match Value::from_json(&self.arguments) {
            Ok(Value::Null) => leat_core::Map::new().into(),
            Ok(value) => value,
            Err(_) if self.arguments.trim().is_empty() => leat_core::Map::new().into(),
            Err(_) => self.arguments.as_str().into(),
        }
    }
}

/// A count of tokens, wherever a provider has one. A count that makes no sense is none.
pub fn count(json: &Json) -> u64 {
    json.as_u64().filter(|count| *count <= u64::from(u32::MAX)).unwrap_or(0)
}
