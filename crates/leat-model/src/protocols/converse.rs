//! Amazon Bedrock's ConverseStream, which serves all of its chat models.

use std::collections::BTreeMap;

use leat_core::effect::{Message, Role, Usage};
use serde_json::json;

use super::{ReadError, Reader, alternating, anthropic, append, merge, text};
use crate::call::Call;
use crate::draft::{Draft, count};
use crate::frames::Frame;
use crate::{Json, JsonMap};

/// The fields of a request that a parameter may set. Any other goes to the model as it is written.
const FIELDS: &[&str] = &[
    "additionalModelRequestFields",
    "guardrailConfig",
    "inferenceConfig",
    "performanceConfig",
    "requestMetadata",
    "serviceTier",
];

pub fn body(call: &Call<'_>) -> Json {
    let is_claude = call.model.contains("anthropic.");
    let mut files = 0;
    let mut turns = alternating(&call.messages, |message| blocks(call, message, &mut files));
    // The user has to speak first, and an agent may have greeted them.
    if turns.first().is_some_and(|(is_model, _)| *is_model) {
        turns.insert(0, (false, vec![json!({ "text": "Hello." })]));
    }
    let turns = turns
        .into_iter()
        .map(|(is_model, blocks)| json!({ "role": if is_model { "assistant" } else { "user" }, "content": blocks }));
    let mut body = json!({ "messages": turns.collect::<Json>() });
    if let Some(system) = call.system_text() {
        body["system"] = json!([{ "text": system }]);
    }
    // Converse refuses earlier calls if their tools are not declared. Only Claude's own field can forbid more.
    if !call.tools.is_empty() {
        let tools = call.tools.iter().map(|tool| {
            let description = if tool.description.is_empty() { &tool.name } else { &tool.description };
            json!({ "toolSpec": { "name": *tool.name, "description": **description, "inputSchema": { "json": tool.schema } } })
        });
        body["toolConfig"] = json!({ "tools": tools.collect::<Json>() });
        if call.tools_forbidden && is_claude {
            body["additionalModelRequestFields"] = json!({ "tool_choice": { "type": "none" } });
        }
    }
    for (name, value) in &call.params {
        let setting = match name.as_str() {
            "max_tokens" => json!({ "inferenceConfig": { "maxTokens": call.max_tokens() } }),
            "temperature" => json!({ "inferenceConfig": { "temperature": value } }),
            "top_p" => json!({ "inferenceConfig": { "topP": value } }),
            "stop" => json!({ "inferenceConfig": { "stopSequences": value } }),
            "reasoning_effort" if is_claude => {
                json!({ "additionalModelRequestFields": anthropic::thinking(call) })
            }
            field if FIELDS.contains(&field) => json!({ name: value }),
            _ => json!({ "additionalModelRequestFields": { name: value } }),
        };
        merge(&mut body, setting);
    }
    if let Some(schema) = &call.schema {
        let structure = json!({ "jsonSchema": { "name": "reply", "schema": schema.to_string() } });
        body["outputConfig"] = json!({ "textFormat": { "type": "json_schema", "structure": structure } });
    }
    body
}

/// `files` counts them, since each document needs a name of its own, of letters and digits.
fn blocks(call: &Call<'_>, message: &Message, files: &mut usize) -> Vec<Json> {
    if let Some(Json::Array(blocks)) = call.thought(message) {
        return blocks;
    }
    let text = (!message.text.trim().is_empty()).then(|| json!({ "text": *message.text }));
    if message.role == Role::Tool {
        let content = text.unwrap_or(json!({ "text": "(empty)" }));
        return vec![json!({ "toolResult": { "toolUseId": message.call_id, "content": [content] } })];
    }
    let mut blocks = Vec::from_iter(text);
    for file in &message.files {
        *files += 1;
        let source = json!({ "bytes": call.base64(file) });
        blocks.push(match file.mime_type.strip_prefix("image/") {
            Some(format) => json!({ "image": { "format": format, "source": source } }),
            None => json!({ "document": { "format": "pdf", "name": format!("document {files}"), "source": source } }),
        });
    }
    let calls = message.tool_calls.iter();
    blocks
        .extend(calls.map(|it| json!({ "toolUse": { "toolUseId": *it.id, "name": *it.name, "input": it.arguments } })));
    blocks
}

#[derive(Default)]
pub struct Events {
    /// By index, each with the pieces of its fields joined.
    blocks: BTreeMap<u64, Json>,
}

impl Reader for Events {
    fn read(&mut self, frame: &Frame, draft: &mut Draft) -> Result<(), ReadError> {
        let event: Json = serde_json::from_str(&frame.data)?;
        match frame.name.as_str() {
            "contentBlockStart" | "contentBlockDelta" => self.add(&event, draft),
            "messageStop" => draft.finish_for(&event["stopReason"]),
            "metadata" => {
                let usage = &event["usage"];
                let cached_tokens = count(&usage["cacheReadInputTokens"]);
                draft.cache_writes = count(&usage["cacheWriteInputTokens"]);
                draft.usage = Usage {
                    prompt_tokens: count(&usage["inputTokens"]) + draft.cache_writes + cached_tokens,
                    completion_tokens: count(&usage["outputTokens"]),
                    cached_tokens,
                    ..Usage::default()
                };
            }
            name if name.ends_with("Exception") => {
                return Err(ReadError::Provider(json!({ "type": name, "message": event["message"] })));
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) -> Option<Json> {
        let mut blocks = Vec::new();
        for mut block in self.blocks.into_values() {
            if block["toolUseId"].is_string() {
                draft.add_call(&block["toolUseId"], &block["name"], &block["input"]);
                block["input"] = serde_json::from_str::<JsonMap>(text(&block["input"])).unwrap_or_default().into();
                blocks.push(json!({ "toolUse": block }));
            } else if block["redactedContent"].is_string() {
                blocks.push(json!({ "reasoningContent": block }));
            } else if block["signature"].is_string() {
                let signed = json!({ "text": text(&block["reasoning"]), "signature": block["signature"] });
                blocks.push(json!({ "reasoningContent": { "reasoningText": signed } }));
            } else if !text(&block["text"]).trim().is_empty() {
                blocks.push(block);
            }
        }
        blocks.iter().any(|block| block.get("reasoningContent").is_some()).then(|| blocks.into())
    }
}

impl Events {
    fn add(&mut self, event: &Json, draft: &mut Draft) {
        let block = self.blocks.entry(count(&event["contentBlockIndex"])).or_insert_with(|| {
            draft.other_bytes += size_of::<Json>();
            json!({})
        });
        let started = &event["start"]["toolUse"];
        let delta = &event["delta"];
        let reasoning = &delta["reasoningContent"];
        for (key, piece) in [
            ("text", &delta["text"]),
            ("reasoning", &reasoning["text"]),
            ("signature", &reasoning["signature"]),
            ("redactedContent", &reasoning["redactedContent"]),
            ("toolUseId", &started["toolUseId"]),
            ("name", &started["name"]),
            ("input", &delta["toolUse"]["input"]),
        ] {
            let Some(piece) = piece.as_str() else { continue };
            match key {
                "text" => draft.text.push_str(piece),
                "reasoning" => draft.reasoning.push_str(piece),
                _ => draft.other_bytes += piece.len(),
            }
            append(block, key, piece);
        }
    }
}
