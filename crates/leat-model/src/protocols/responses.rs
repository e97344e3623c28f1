//! OpenAI's Responses. Nothing is stored at the provider, so reasoning comes encrypted and is sent back whole.

use leat_core::effect::{Message, Role, Usage};
use serde_json::json;

use super::{ReadError, Reader, merge, text};
use crate::Json;
use crate::adjust::Extra;
use crate::call::Call;
use crate::draft::{Draft, count};
use crate::frames::Frame;

/// The parameters of Chat Completions that have no counterpart here.
const LACKING: &[&str] = &[
    "stop",
    "seed",
    "n",
    "presence_penalty",
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "prediction",
    "modalities",
    "audio",
    "web_search_options",
    "functions",
    "function_call",
];

const LEAST_MAX_TOKENS: u64 = 16;

/// Whether a parameter of Chat Completions can have its effect here.
pub fn takes(name: &str, value: &Json) -> bool {
    match name {
        "max_tokens" | "max_completion_tokens" => value.as_u64().is_none_or(|most| most >= LEAST_MAX_TOKENS),
        _ => !LACKING.contains(&name),
    }
}

/// Whether a parameter of Chat Completions only spells out what happens anyway.
pub fn changes_nothing(name: &str, value: &Json) -> bool {
    match name {
        "presence_penalty" | "frequency_penalty" => value.as_f64() == Some(0.0),
        "n" => value == 1,
        "logprobs" => value == false,
        "stream_options" => true,
        _ => false,
    }
}

pub fn body(call: &Call<'_>) -> Json {
    let mut body = json!({ "model": call.model, "stream": true, "store": false });
    body["input"] = call.messages.iter().flat_map(|message| items(call, message)).collect();
    if !call.tools.is_empty() {
        // Strict is the default here, and would make every optional input a required one.
        let tools = call.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": *tool.name,
                "description": *tool.description,
                "parameters": tool.schema,
                "strict": false,
            })
        });
        body["tools"] = tools.collect();
        if call.sends(Extra::EncryptedReasoning) {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
    }
    for (name, value) in &call.params {
        let setting = match name.as_str() {
            "max_tokens" => json!({ "max_output_tokens": call.max_tokens().map(|most| most.max(LEAST_MAX_TOKENS)) }),
            "reasoning_effort" => json!({ "reasoning": { "effort": value } }),
            "verbosity" => json!({ "text": { "verbosity": value } }),
            "response_format" if call.schema.is_some() => continue,
            "response_format" => json!({ "text": { "format": flattened(value, "json_schema") } }),
            "tool_choice" => json!({ name: flattened(value, "function") }),
            _ => json!({ name: value }),
        };
        merge(&mut body, setting);
    }
    if let Some(schema) = &call.schema {
        let format = json!({ "type": "json_schema", "name": "reply", "schema": schema, "strict": false });
        merge(&mut body, json!({ "text": { "format": format } }));
    }
    if call.tools_forbidden && !call.tools.is_empty() {
        body["tool_choice"] = "none".into();
    }
    body
}

/// Chat Completions puts the details of a choice in an object of their own, and Responses beside its `type`.
fn flattened(choice: &Json, key: &str) -> Json {
    let mut choice = choice.clone();
    if let Some(details) = choice.as_object_mut().and_then(|choice| choice.shift_remove(key)) {
        merge(&mut choice, details);
    }
    choice
}

fn items(call: &Call<'_>, message: &Message) -> Vec<Json> {
    if let Some(Json::Array(items)) = call.thought(message) {
        return items;
    }
    if message.role == Role::Tool {
        return vec![json!({ "type": "function_call_output", "call_id": message.call_id, "output": *message.text })];
    }
    let mut items = Vec::new();
    if !message.files.is_empty() {
        let text = (!message.text.is_empty()).then(|| json!({ "type": "input_text", "text": *message.text }));
        let files = message.files.iter().map(|file| match file.is_image() {
            true => json!({ "type": "input_image", "image_url": call.data_url(file), "detail": "auto" }),
            false => json!({ "type": "input_file", "filename": *file.name, "file_data": call.data_url(file) }),
        });
        items.push(json!({ "role": message.role.name(), "content": text.into_iter().chain(files).collect::<Json>() }));
    } else if !message.text.is_empty() {
        items.push(json!({ "role": message.role.name(), "content": *message.text }));
    }
    items.extend(message.tool_calls.iter().map(|call| {
        json!({ "type": "function_call", "call_id": *call.id, "name": *call.name, "arguments": call.arguments.to_string() })
    }));
    items
}

#[derive(Default)]
pub struct Events {
    /// The items of the output that are whole.
    items: Vec<Json>,
}

impl Reader for Events {
    fn read(&mut self, frame: &Frame, draft: &mut Draft) -> Result<(), ReadError> {
        if frame.data.trim() == "[DONE]" {
            return Ok(());
        }
        let event: Json = serde_json::from_str(&frame.data)?;
        let delta = text(&event["delta"]);
        match text(&event["type"]) {
            "response.output_text.delta" => draft.text.push_str(delta),
            "response.refusal.delta" => draft.refusal.push_str(delta),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                draft.reasoning.push_str(delta)
            }
            "response.function_call_arguments.delta" => draft.other_bytes += delta.len(),
            "response.output_item.done" => {
                draft.other_bytes +=
                    if event["item"]["type"] == "message" { size_of::<Json>() } else { frame.data.len() };
                self.items.push(event["item"].clone());
            }
            "response.completed" | "response.done" | "response.incomplete" | "response.failed" => {
                self.end(&event["response"], draft)?;
            }
            "error" => return Err(ReadError::Provider(event)),
            "" if event["object"] == "response" => self.end(&event, draft)?,
            "" if !event["error"].is_null() => return Err(ReadError::Provider(event)),
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, draft: &mut Draft) -> Option<Json> {
        for item in self.items.iter_mut().filter(|item| item["type"] == "function_call") {
            draft.add_call(&item["call_id"], &item["name"], &item["arguments"]);
            if draft.calls.last().is_some_and(|call| call.parsed().as_object().is_none()) {
                item["arguments"] = "{}".into();
            }
        }
        // An id stands for an item that the provider has stored, so reasoning that is not there whole cannot go back.
        let is_whole = |item: &Json| item["encrypted_content"].is_string() || item["content"].get(0).is_some();
        let mut reasoning = self.items.iter().filter(|item| item["type"] == "reasoning").peekable();
        let is_needed = reasoning.peek().is_some() || self.items.iter().any(|item| item["phase"].is_string());
        (is_needed && reasoning.all(is_whole)).then(|| self.items.into())
    }
}

impl Events {
    fn end(&mut self, response: &Json, draft: &mut Draft) -> Result<(), ReadError> {
        if !response["error"].is_null() || response["status"] == "failed" {
            return Err(ReadError::Provider(json!({ "error": response["error"] })));
        }
        draft.name_model(text(&response["model"]));
        if let Some(output) = response["output"].as_array().filter(|output| output.len() > self.items.len()) {
            self.items.clone_from(output);
        }
        // A server may send a message whole, with no deltas before it.
        let messages = self.items.iter().filter(|item| item["type"] == "message");
        let parts = messages.flat_map(|item| item["content"].as_array().into_iter().flatten());
        if draft.text.is_empty() {
            draft.text.extend(parts.clone().map(|part| text(&part["text"])));
        }
        if draft.refusal.is_empty() {
            draft.refusal.extend(parts.map(|part| text(&part["refusal"])));
        }
        match text(&response["incomplete_details"]["reason"]) {
            reason @ ("max_output_tokens" | "max_tokens" | "content_filter") => draft.stop(reason, String::new()),
            reason if response["status"] == "incomplete" => draft.stop("incomplete", reason.to_owned()),
            _ => {}
        }
        let usage = &response["usage"];
        draft.usage = Usage {
            prompt_tokens: count(&usage["input_tokens"]),
            completion_tokens: count(&usage["output_tokens"]),
            total_tokens: count(&usage["total_tokens"]),
            cached_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
            reasoning_tokens: count(&usage["output_tokens_details"]["reasoning_tokens"]),
            ..Usage::NONE
        };
        draft.done = true;
        Ok(())
    }
}
