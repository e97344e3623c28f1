//! Gemini's `streamGenerateContent`.

use leat_core::effect::{Message, Role, Usage};
use serde_json::json;

use super::{ReadError, Reader, alternating, append, merge, text, tool_name, update_counts, wanted_json};
use crate::call::Call;
use crate::draft::{Draft, count};
use crate::frames::Frame;
use crate::{Json, JsonMap};

/// What Google says to send with a call that has no signature, as one that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

const GENERATION_CONFIG: &[(&str, &str)] = &[
    ("temperature", "temperature"),
    ("top_p", "topP"),
    ("top_k", "topK"),
    ("stop", "stopSequences"),
    ("seed", "seed"),
    ("presence_penalty", "presencePenalty"),
    ("frequency_penalty", "frequencyPenalty"),
];

pub fn body(call: &Call<'_>) -> Json {
    let mut last_said = Vec::new();
    let turns = alternating(&call.messages, |message| {
        let parts = parts(call, message, &last_said);
        if message.role == Role::Assistant {
            last_said.clone_from(&parts);
        }
        parts
    });
    let turns = turns
        .into_iter()
        .map(|(is_model, parts)| json!({ "role": if is_model { "model" } else { "user" }, "parts": parts }));
    let mut body = json!({ "contents": turns.collect::<Json>() });
    if let Some(system) = call.system_text() {
        body["systemInstruction"] = json!({ "parts": [{ "text": system }] });
    }
    if !call.tools.is_empty() {
        let tools = call.tools.iter();
        let tools = tools
            .map(|it| json!({ "name": *it.name, "description": *it.description, "parametersJsonSchema": it.schema }));
        body["tools"] = json!([{ "functionDeclarations": tools.collect::<Json>() }]);
        if call.tools_forbidden {
            body["toolConfig"] = json!({ "functionCallingConfig": { "mode": "NONE" } });
        }
    }
    for (name, value) in &call.params {
        let config = match (name.as_str(), GENERATION_CONFIG.iter().find(|(known, _)| known == name)) {
            (_, Some((_, own_name))) => json!({ *own_name: value }),
            ("max_tokens", _) => json!({ "maxOutputTokens": call.max_tokens() }),
            ("reasoning_effort", _) => json!({ "thinkingConfig": thinking(call) }),
            ("response_format", _) => {
                wanted_json(value).filter(|_| call.schema.is_none()).map_or(json!({}), json_output)
            }
            _ => {
                merge(&mut body, json!({ name: value }));
                continue;
            }
        };
        merge(&mut body, json!({ "generationConfig": config }));
    }
    if call.schema.is_some() {
        merge(&mut body, json!({ "generationConfig": json_output(call.schema.as_ref()) }));
    }
    body
}

fn thinking(call: &Call<'_>) -> Json {
    match call.effort() {
        Some(effort) if !call.thinks_by_budget => json!({ "thinkingLevel": effort.to_uppercase() }),
        _ => json!({ "thinkingBudget": call.thinking_budget() }),
    }
}

fn json_output(schema: Option<&Json>) -> Json {
    let mut config = json!({ "responseMimeType": "application/json" });
    if let Some(schema) = schema {
        config["responseJsonSchema"] = schema.clone();
    }
    config
}

/// `last_said` is the model's message before this one.
fn parts(call: &Call<'_>, message: &Message, last_said: &[Json]) -> Vec<Json> {
    if let Some(Json::Array(parts)) = call.thought(message) {
        return parts;
    }
    if message.role == Role::Tool {
        let mut response =
            json!({ "name": tool_name(&call.messages, message), "response": { "result": *message.text } });
        // Older models refuse an id, so only one that the model gave goes back.
        let id = json!(message.call_id);
        if last_said.iter().any(|part| part["functionCall"]["id"] == id) {
            response["id"] = id;
        }
        return vec![json!({ "functionResponse": response })];
    }
    let files =
        message.files.iter().map(|it| json!({ "inlineData": { "mimeType": *it.mime_type, "data": call.base64(it) } }));
    // Only the calls since the user last spoke are checked for a signature.
    let mut this_turn = call.messages.iter().rev().take_while(|message| message.role != Role::User);
    let signature = this_turn.any(|other| std::ptr::eq(other, message)).then_some(UNSIGNED);
    signed_parts(message, signature).into_iter().chain(files).collect()
}

/// A message's text and calls, with the signature on the first call.
pub fn signed_parts(message: &Message, signature: Option<&str>) -> Vec<Json> {
    let mut parts = Vec::from_iter((!message.text.is_empty()).then(|| json!({ "text": *message.text })));
    for (index, call) in message.tool_calls.iter().enumerate() {
        let mut part = json!({ "functionCall": { "name": *call.name, "args": call.arguments } });
        if let Some(signature) = signature.filter(|_| index == 0) {
            part["thoughtSignature"] = signature.into();
        }
        parts.push(part);
    }
    parts
}

#[derive(Default)]
pub struct Chunks {
    /// As they came, less unsigned thoughts, and with runs of plain text joined.
    parts: Vec<Json>,
    usage: JsonMap,
}

impl Reader for Chunks {
    fn read(&mut self, frame: &Frame, draft: &mut Draft) -> Result<(), ReadError> {
        let chunk: Json = serde_json::from_str(&frame.data)?;
        if !chunk["error"].is_null() {
            return Err(ReadError::Provider(chunk));
        }
        draft.name_model(text(&chunk["modelVersion"]));
        let feedback = &chunk["promptFeedback"];
        if let Some(reason) = feedback["blockReason"].as_str() {
            draft.stop(
                "blocked",
                format!("{reason} in the prompt. {}", text(&feedback["blockReasonMessage"])).trim().into(),
            );
        }
        let candidate = &chunk["candidates"][0];
        candidate["content"]["parts"].as_array().into_iter().flatten().for_each(|part| self.add(part, draft));
        if let Some(reason) = candidate["finishReason"].as_str().filter(|reason| *reason != "FINISH_REASON_UNSPECIFIED")
        {
            draft.stop(reason, text(&candidate["finishMessage"]).to_owned());
            // Gemini has one word for a normal end, and adds to its words for others all the time.
            if reason != "STOP" && draft.is_whole() {
                draft.stop("error", format!("{reason} {}", draft.explanation).trim().into());
            }
        }
        update_counts(&mut self.usage, &chunk["usageMetadata"]);
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) -> Option<Json> {
        let usage = Json::from(self.usage);
        let reasoning_tokens = count(&usage["thoughtsTokenCount"]);
        draft.usage = Usage {
            prompt_tokens: count(&usage["promptTokenCount"]),
            completion_tokens: count(&usage["candidatesTokenCount"]) + reasoning_tokens,
            total_tokens: count(&usage["totalTokenCount"]),
            cached_tokens: count(&usage["cachedContentTokenCount"]),
            reasoning_tokens,
            ..Usage::NONE
        };
        Some(self.parts.into())
    }
}

impl Chunks {
    fn add(&mut self, part: &Json, draft: &mut Draft) {
        let piece = text(&part["text"]);
        let is_thought = part["thought"] == true;
        if is_thought { &mut draft.reasoning } else { &mut draft.text }.push_str(piece);
        let call = &part["functionCall"];
        if call["name"].is_string() {
            draft.add_call(&call["id"], &call["name"], &call["args"]);
        }
        if call["name"].is_string() || part["thoughtSignature"].is_string() {
            draft.other_bytes += text(&part["thoughtSignature"]).len() + size_of::<Json>();
            self.parts.push(part.clone());
        } else if !is_thought && !piece.is_empty() {
            match self.parts.last_mut().filter(|last| last["text"].is_string() && last["thoughtSignature"].is_null()) {
                Some(last) => append(last, "text", piece),
                None => self.parts.push(json!({ "text": piece })),
            }
        }
    }
}
