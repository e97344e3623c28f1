//! The protocols. Each has a function that words a call, and a reader of the events that answer it.

pub mod anthropic;
mod chat_completions;
mod closed_schema;
mod converse;
pub mod gemini;
mod ollama;
pub mod responses;

use leat_core::effect::{Message, ModelReply, Role};
use leat_core::file::File;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::call::Call;
use crate::draft::Draft;
use crate::frames::{Frame, Framing};
use crate::{Json, JsonMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    ChatCompletions,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
    /// Bedrock's.
    Converse,
    VertexAnthropic,
    VertexGemini,
}

pub trait Reader: Send {
    fn read(&mut self, frame: &Frame, draft: &mut Draft) -> Result<(), ReadError>;

    /// Completes the draft, and gives what has to go back with the results of its tool calls.
    fn finish(self: Box<Self>, draft: &mut Draft) -> Option<Json>;
}

pub enum ReadError {
    /// The event is the provider's error.
    Provider(Json),
    Syntax,
}

impl From<serde_json::Error> for ReadError {
    fn from(_: serde_json::Error) -> ReadError {
        ReadError::Syntax
    }
}

/// More kinds of tokens than any provider counts.
const MOST_COUNTS: usize = 32;

/// What a path's segment cannot hold as it is.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

use Protocol::{Anthropic, ChatCompletions, Converse, Gemini, Ollama, Responses, VertexAnthropic, VertexGemini};

impl Protocol {
    pub fn path(self, model: &str) -> String {
        match self {
            ChatCompletions => "chat/completions".into(),
            Responses => "responses".into(),
            Anthropic => "messages".into(),
            Gemini => format!("models/{}:streamGenerateContent?alt=sse", model.trim_start_matches("models/")),
            Ollama => "api/chat".into(),
            Converse => format!("model/{}/converse-stream", utf8_percent_encode(model, RESERVED)),
            VertexAnthropic => format!("publishers/anthropic/models/{model}:streamRawPredict"),
            VertexGemini => format!("publishers/google/{}", Gemini.path(model)),
        }
    }

    pub fn body(self, call: &Call<'_>) -> Json {
        match self {
            ChatCompletions => chat_completions::body(call),
            Responses => responses::body(call),
            Anthropic => anthropic::body(call),
            VertexAnthropic => anthropic::vertex_body(call),
            Gemini | VertexGemini => gemini::body(call),
            Ollama => ollama::body(call),
            Converse => converse::body(call),
        }
    }

    pub fn reader(self, call: &Call<'_>) -> Box<dyn Reader> {
        match self {
            ChatCompletions => Box::new(chat_completions::Chunks::new(call)),
            Responses => Box::<responses::Events>::default(),
            Anthropic | VertexAnthropic => Box::<anthropic::Events>::default(),
            Gemini | VertexGemini => Box::<gemini::Chunks>::default(),
            Ollama => Box::new(ollama::Lines),
            Converse => Box::<converse::Events>::default(),
        }
    }

    pub fn framing(self) -> Framing {
        match self {
            Ollama => Framing::JsonLines,
            Converse => Framing::AwsEventStream,
            _ => Framing::ServerSentEvents,
        }
    }

    /// `None` for a bearer token.
    pub fn key_header(self) -> Option<&'static str> {
        match self {
            Anthropic => Some("x-api-key"),
            Gemini => Some("x-goog-api-key"),
            _ => None,
        }
    }

    pub fn headers(self) -> &'static [(&'static str, &'static str)] {
        if self == Anthropic { &[("anthropic-version", "2023-06-01")] } else { &[] }
    }

    /// The name under which its reasoning is stored.
    pub fn thought_key(self) -> &'static str {
        match self {
            ChatCompletions => "chat_completions",
            Responses => "responses",
            Anthropic | VertexAnthropic => "anthropic",
            Gemini | VertexGemini => "gemini",
            Ollama => "ollama",
            Converse => "converse",
        }
    }

    /// Anthropic's requires a limit. A model that writes less says how much.
    pub fn default_max_tokens(self) -> Option<u64> {
        matches!(self, Anthropic | VertexAnthropic).then_some(64_000)
    }

    pub fn counts_thinking_as_output(self) -> bool {
        matches!(self, Anthropic | VertexAnthropic | Converse)
    }

    pub fn has_thinking_budget(self) -> bool {
        self.has_system_field()
    }

    /// Whether system text stands apart from the messages.
    pub fn has_system_field(self) -> bool {
        !matches!(self, ChatCompletions | Responses | Ollama)
    }

    pub fn takes(self, file: &File) -> bool {
        if self == Ollama { file.is_image() } else { file.is_viewable() }
    }

    /// The schema in a form that the protocol takes, if it has one.
    pub fn fit_schema(self, schema: Json) -> Option<Json> {
        match self {
            Anthropic | VertexAnthropic | Converse => closed_schema::of(schema),
            _ => Some(schema),
        }
    }

    pub fn too_long_hint(self) -> &'static str {
        match self {
            Ollama => {
                "raise `num_ctx` in `completion_params` or OLLAMA_CONTEXT_LENGTH on the server, or shorten the prompt"
            }
            _ => "shorten the prompt, or choose a model with a larger context",
        }
    }

    /// What is amiss with a reply that the provider gave as a good one.
    pub fn warning(self, call: &Call<'_>, reply: &ModelReply) -> Option<String> {
        if self == Ollama { ollama::cut_prompt_warning(call, reply) } else { None }
    }
}

/// The text at a place in an event, or none.
fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

/// Adds a streamed piece to a text in an object.
fn append(object: &mut Json, key: &str, piece: &str) {
    match object.as_object_mut().map(|object| object.entry(key).or_insert(Json::Null)) {
        Some(Json::String(text)) => text.push_str(piece),
        Some(other) => *other = piece.into(),
        None => {}
    }
}

/// Counts of tokens are totals so far, and a later event may leave some out.
fn update_counts(counts: &mut JsonMap, usage: &Json) {
    for (name, count) in usage.as_object().into_iter().flatten() {
        if !count.is_null() && count != 0 && (counts.len() < MOST_COUNTS || counts.contains_key(name)) {
            counts.insert(name.clone(), count.clone());
        }
    }
}

/// Lays `more` over `base`. Objects are merged, so that one setting in a group does not replace the others.
fn merge(base: &mut Json, more: Json) {
    match (base, more) {
        (Json::Object(base), Json::Object(more)) => {
            more.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Json::Null), value));
        }
        (base, more) => *base = more,
    }
}

/// The messages less the system's, as turns of the user and the model that alternate. Each has its list of parts, and
/// says whether it is the model's.
fn alternating(messages: &[Message], mut parts: impl FnMut(&Message) -> Vec<Json>) -> Vec<(bool, Vec<Json>)> {
    let mut turns = Vec::<(bool, Vec<Json>)>::new();
    for message in messages.iter().filter(|message| message.role != Role::System) {
        let is_model = message.role == Role::Assistant;
        let parts = parts(message);
        match turns.last_mut().filter(|(last_is_model, _)| *last_is_model == is_model) {
            Some((_, earlier)) => earlier.extend(parts),
            None if parts.is_empty() => {}
            None => turns.push((is_model, parts)),
        }
    }
    turns
}

/// The name of the tool whose result a message is. Some servers use one id again, so the nearest call counts.
fn tool_name<'a>(messages: &'a [Message], result: &Message) -> &'a str {
    let before = messages.iter().take_while(|message| !std::ptr::eq(*message, result));
    let calls = before.flat_map(|message| &message.tool_calls);
    calls.filter(|call| Some(&call.id) == result.call_id.as_ref()).last().map_or("", |call| &call.name)
}

/// The schema that a `response_format` of Chat Completions holds, or `Some(None)` where it asks for any JSON.
fn wanted_json(response_format: &Json) -> Option<Option<&Json>> {
    match text(&response_format["type"]) {
        "json_schema" => Some(response_format["json_schema"].get("schema")),
        "json_object" => Some(None),
        _ => None,
    }
}
