//! What a model sent beside its tool calls and wants back with their results: signed reasoning, mostly.
//!
//! It is stored in journals and conversations, as the protocol's own JSON under the protocol's name. Another protocol
//! can make nothing of it, and is not sent it.

use leat_core::Value;
use leat_core::effect::Message;
use serde::Deserialize;
use serde_json::json;

use crate::Json;
use crate::protocols::{Protocol, anthropic, gemini};

pub fn store(protocol: Protocol, thought: Json) -> Value {
    json!({ protocol.thought_key(): thought }).into()
}

pub fn recall(message: &Message, protocol: Protocol) -> Option<Json> {
    match &message.thought {
        Value::Array(_) => of_parts(message.thought.to_record().ok()?, message, protocol),
        stored => stored.get(protocol.thought_key()).map(Value::to_json),
    }
}

/// Stores of SQLite format 6 and PostgreSQL format 3 hold a list of these, which does not name its protocol.
#[derive(Deserialize)]
enum Part {
    /// Anthropic's is followed by the text that it signs.
    ThoughtSignature(String),
    ReasoningContent(String),
    Custom {
        data: Json,
    },
}

fn of_parts(parts: Vec<Part>, message: &Message, protocol: Protocol) -> Option<Json> {
    match (protocol, parts.first()?) {
        (Protocol::ChatCompletions, Part::ReasoningContent(text)) => Some(json!({ "reasoning_content": text })),
        (Protocol::Gemini | Protocol::VertexGemini, Part::ThoughtSignature(signature)) => {
            Some(gemini::signed_parts(message, Some(signature)).into())
        }
        (Protocol::Anthropic | Protocol::VertexAnthropic, _) => {
            let mut blocks = Vec::new();
            for part in parts {
                match part {
                    Part::ThoughtSignature(signature) => {
                        blocks.push(json!({ "type": "thinking", "thinking": "", "signature": signature }));
                    }
                    Part::ReasoningContent(text) => blocks.last_mut()?["thinking"] = text.into(),
                    Part::Custom { data } => blocks.push(data),
                }
            }
            blocks.extend(anthropic::said(message));
            Some(blocks.into())
        }
        _ => None,
    }
}
