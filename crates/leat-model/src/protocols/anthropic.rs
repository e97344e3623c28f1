//! Anthropic's Messages.

use std::collections::BTreeMap;

use leat_core::effect::{Message, Role, Usage};
use serde_json::json;

use super::{ReadError, Reader, alternating, append, closed_schema, merge, text, update_counts, wanted_json};
use crate::adjust::Extra;
use crate::call::Call;
use crate::draft::{Draft, count};
use crate::frames::Frame;
use crate::{Json, JsonMap};

const LEAST_BUDGET: u64 = 1024;

pub fn body(call: &Call<'_>) -> Json {
    let mut body = json!({ "model": call.model, "stream": true, "max_tokens": call.max_tokens() });
    let turns = alternating(&call.messages, |message| blocks(call, message)).into_iter().map(|(is_model, blocks)| {
        let content = match blocks.as_slice() {
            [only] if only["type"] == "text" => only["text"].clone(),
            _ => blocks.into(),
        };
        json!({ "role": if is_model { "assistant" } else { "user" }, "content": content })
    });
    body["messages"] = turns.collect();
    if let Some(system) = call.system_text() {
        // Other providers cache without being asked.
        body["system"] = match call.sends(Extra::CacheMark) {
            true => json!([{ "type": "text", "text": system, "cache_control": { "type": "ephemeral" } }]),
            false => system.into(),
        };
    }
    if !call.tools.is_empty() {
        let tools = call.tools.iter();
        body["tools"] = tools
            .map(|it| json!({ "name": *it.name, "description": *it.description, "input_schema": it.schema }))
            .collect();
    }
    let format = |schema: &Json| json!({ "output_config": { "format": { "type": "json_schema", "schema": schema } } });
    for (name, value) in &call.params {
        let setting = match name.as_str() {
            "max_tokens" => continue,
            "stop" => json!({ "stop_sequences": value }),
            "reasoning_effort" => thinking(call),
            "response_format" if call.schema.is_some() || value["type"] == "text" => continue,
            "response_format"
                if let Some(schema) = wanted_json(value).flatten().cloned().and_then(closed_schema::of) =>
            {
                format(&schema)
            }
            _ => json!({ name: value }),
        };
        merge(&mut body, setting);
    }
    if let Some(schema) = &call.schema {
        merge(&mut body, format(schema));
    }
    if call.tools_forbidden && !call.tools.is_empty() {
        body["tool_choice"] = json!({ "type": "none" });
    }
    body
}

/// Vertex AI has the model in the address, and the version in the body.
pub fn vertex_body(call: &Call<'_>) -> Json {
    let mut body = body(call);
    body.as_object_mut().map(|body| body.shift_remove("model"));
    body["anthropic_version"] = "vertex-2023-10-16".into();
    body
}

/// The fields that ask for the call's effort of reasoning.
pub fn thinking(call: &Call<'_>) -> Json {
    match call.effort() {
        None => json!({}),
        Some(_) if call.thinks_by_budget => {
            let room = call.max_tokens().map_or(u64::MAX, |most| most - 1);
            json!({ "thinking": { "type": "enabled", "budget_tokens": call.thinking_budget().min(room).max(LEAST_BUDGET) } })
        }
        Some(effort) => {
            let effort = if effort == "minimal" { "low" } else { effort };
            json!({ "thinking": { "type": "adaptive" }, "output_config": { "effort": effort } })
        }
    }
}

fn blocks(call: &Call<'_>, message: &Message) -> Vec<Json> {
    if let Some(Json::Array(blocks)) = call.thought(message) {
        return blocks;
    }
    if message.role == Role::Tool {
        return vec![json!({ "type": "tool_result", "tool_use_id": message.call_id, "content": *message.text })];
    }
    let files = message.files.iter().map(|file| {
        let source = json!({ "type": "base64", "media_type": *file.mime_type, "data": call.base64(file) });
        json!({ "type": if file.is_image() { "image" } else { "document" }, "source": source })
    });
    files.chain(said(message)).collect()
}

/// A message's text and calls. A block of blank text is refused.
pub fn said(message: &Message) -> impl Iterator<Item = Json> {
    let text = (!message.text.trim().is_empty()).then(|| json!({ "type": "text", "text": *message.text }));
    let calls = message.tool_calls.iter();
    text.into_iter()
        .chain(calls.map(|it| json!({ "type": "tool_use", "id": *it.id, "name": *it.name, "input": it.arguments })))
}

#[derive(Default)]
pub struct Events {
    /// By index. The input of a call gathers in `partial_json`.
    blocks: BTreeMap<u64, Json>,
    usage: JsonMap,
}

impl Reader for Events {
    fn read(&mut self, frame: &Frame, draft: &mut Draft) -> Result<(), ReadError> {
        if frame.data.trim() == "[DONE]" {
            return Ok(());
        }
        let event: Json = serde_json::from_str(&frame.data)?;
        let index = event["index"].as_u64().unwrap_or(0);
        match text(&event["type"]) {
            "message_start" => {
                draft.name_model(text(&event["message"]["model"]));
                update_counts(&mut self.usage, &event["message"]["usage"]);
            }
            "content_block_start" => self.begin(index, &event["content_block"], draft),
            "content_block_delta" => self.add(index, &event["delta"], draft),
            "message_delta" => self.end(&event["delta"], &event["usage"], draft),
            "message_stop" => draft.done = true,
            // From a server that does not stream.
            "message" => {
                draft.name_model(text(&event["model"]));
                let blocks = event["content"].as_array().into_iter().flatten();
                (0..).zip(blocks).for_each(|(index, block)| self.begin(index, block, draft));
                self.end(&event, &event["usage"], draft);
            }
            _ if !event["error"].is_null() => return Err(ReadError::Provider(event)),
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) -> Option<Json> {
        let usage = Json::from(self.usage);
        let cached_tokens = count(&usage["cache_read_input_tokens"]);
        draft.cache_writes = count(&usage["cache_creation_input_tokens"]);
        draft.usage = Usage {
            prompt_tokens: count(&usage["input_tokens"]) + draft.cache_writes + cached_tokens,
            completion_tokens: count(&usage["output_tokens"]),
            cached_tokens,
            reasoning_tokens: count(&usage["output_tokens_details"]["thinking_tokens"]),
            ..Usage::NONE
        };
        let mut blocks: Vec<_> = self.blocks.into_values().collect();
        for block in &mut blocks {
            let streamed = block.as_object_mut().and_then(|block| block.shift_remove("partial_json"));
            let streamed = streamed.filter(|json| json != "");
            if block["type"] == "tool_use" {
                draft.add_call(&block["id"], &block["name"], streamed.as_ref().unwrap_or(&block["input"]));
            }
            if let Some(streamed) = streamed {
                block["input"] = serde_json::from_str::<JsonMap>(text(&streamed)).unwrap_or_default().into();
            }
        }
        blocks.retain(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
        blocks.iter().any(|block| text(&block["type"]).ends_with("thinking")).then(|| blocks.into())
    }
}

impl Events {
    fn begin(&mut self, index: u64, block: &Json, draft: &mut Draft) {
        if block["type"] == "text" {
            draft.text.push_str(text(&block["text"]));
        }
        draft.reasoning.push_str(text(&block["thinking"]));
        draft.other_bytes += block.to_string().len();
        self.blocks.insert(index, block.clone());
    }

    fn add(&mut self, index: u64, delta: &Json, draft: &mut Draft) {
        for key in ["text", "thinking", "signature", "partial_json"] {
            let Some(piece) = delta[key].as_str() else { continue };
            match key {
                "text" => draft.text.push_str(piece),
                "thinking" => draft.reasoning.push_str(piece),
                _ => draft.other_bytes += piece.len(),
            }
            if let Some(block) = self.blocks.get_mut(&index) {
                append(block, key, piece);
            }
        }
    }

    fn end(&mut self, ending: &Json, usage: &Json, draft: &mut Draft) {
        draft.finish_for(&ending["stop_reason"]);
        let details = &ending["stop_details"];
        draft.explanation = details["explanation"].as_str().unwrap_or(text(&details["category"])).to_owned();
        update_counts(&mut self.usage, usage);
    }
}
