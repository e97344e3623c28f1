//! Ollama's own chat protocol.

use leat_core::effect::{Message, ModelReply, Role, Usage};
use serde_json::json;

use super::{ReadError, Reader, chat_completions, merge, text, tool_name, wanted_json};
use crate::Json;
use crate::call::Call;
use crate::draft::{Draft, count};
use crate::frames::Frame;

/// The fields of a request. Any other parameter is one of the model's `options`.
const FIELDS: &[&str] = &["format", "options", "keep_alive", "think", "truncate", "shift", "logprobs", "top_logprobs"];

/// No tokenizer makes fewer tokens of real text than one for this many bytes.
const MOST_BYTES_PER_TOKEN: u64 = 10;

/// A context is never smaller.
const LEAST_CONTEXT: u64 = 256;

pub fn body(call: &Call<'_>) -> Json {
    // Left to itself, Ollama cuts a prompt that is too long and says nothing.
    let mut body = json!({ "model": call.model, "stream": true, "truncate": false, "shift": false });
    body["messages"] = call.messages.iter().map(|it| message(call, it)).collect();
    if !call.callable_tools().is_empty() {
        body["tools"] = call.tools.iter().map(chat_completions::tool).collect();
    }
    for (name, value) in &call.params {
        let setting = match name.as_str() {
            "max_tokens" => json!({ "options": { "num_predict": value } }),
            "reasoning_effort" => json!({ "think": call.effort().is_some() }),
            "response_format" => match wanted_json(value) {
                Some(schema) => json!({ "format": schema.unwrap_or(&json!("json")) }),
                None => continue,
            },
            field if FIELDS.contains(&field) => json!({ name: value }),
            _ => json!({ "options": { name: value } }),
        };
        merge(&mut body, setting);
    }
    if let Some(schema) = &call.schema {
        body["format"] = schema.clone();
    }
    body
}

fn message(call: &Call<'_>, message: &Message) -> Json {
    let mut json = json!({ "role": message.role.name(), "content": *message.text });
    if message.role == Role::Tool {
        json["tool_name"] = tool_name(&call.messages, message).into();
        json["tool_call_id"] = json!(message.call_id);
    }
    if !message.files.is_empty() {
        json["images"] = message.files.iter().map(|file| call.base64(file)).collect();
    }
    if !message.tool_calls.is_empty() {
        let calls = message.tool_calls.iter();
        json["tool_calls"] = calls
            .map(|it| json!({ "id": *it.id, "function": { "name": *it.name, "arguments": it.arguments } }))
            .collect();
    }
    if let Some(thinking) = call.thought(message) {
        json["thinking"] = thinking;
    }
    json
}

/// A server that is too old to know `truncate` cuts the prompt all the same. Its count of tokens gives that away.
pub fn cut_prompt_warning(call: &Call<'_>, reply: &ModelReply) -> Option<String> {
    let read = reply.usage.prompt_tokens;
    let bytes: usize = call.messages.iter().map(|message| message.text.len()).sum();
    let fills_context = call.params.get("num_ctx").and_then(Json::as_u64).is_some_and(|context| read >= context);
    let is_too_few = read >= LEAST_CONTEXT && read * MOST_BYTES_PER_TOKEN < bytes as u64;
    (fills_context || is_too_few).then(|| {
        format!("Ollama cut the prompt to its context of {read} tokens; raise `num_ctx` in `completion_params`")
    })
}

pub struct Lines;

impl Reader for Lines {
    fn read(&mut self, frame: &Frame, draft: &mut Draft) -> Result<(), ReadError> {
        let line: Json = serde_json::from_str(&frame.data)?;
        if !line["error"].is_null() {
            return Err(ReadError::Provider(line));
        }
        draft.name_model(text(&line["model"]));
        let message = &line["message"];
        draft.text.push_str(text(&message["content"]));
        draft.reasoning.push_str(text(&message["thinking"]));
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            draft.add_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
        }
        if line["done"] == true {
            draft.done = true;
            draft.finish_for(&line["done_reason"]);
            draft.usage = Usage {
                prompt_tokens: count(&line["prompt_eval_count"]),
                completion_tokens: count(&line["eval_count"]),
                ..Usage::default()
            };
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) -> Option<Json> {
        (!draft.reasoning.is_empty()).then(|| draft.reasoning.as_str().into())
    }
}
