//! OpenAI's Chat Completions, as OpenAI and the many servers like it speak it.

use std::borrow::Cow;

use leat_core::effect::{Message, Role, Usage};
use leat_core::tool::ToolSpec;
use serde::Deserialize;
use serde_json::json;

use super::{ReadError, Reader, append, merge, text};
use crate::adjust::Extra;
use crate::call::Call;
use crate::draft::{Draft, DraftCall, count};
use crate::frames::Frame;
use crate::providers::ReasoningBack;
use crate::{Json, JsonMap};

pub fn body(call: &Call<'_>) -> Json {
    let mut body = json!({ "model": call.model, "stream": true });
    body["messages"] = call.messages.iter().map(|it| message(call, it)).collect();
    if call.sends(Extra::StreamOptions) {
        body["stream_options"] = json!({ "include_usage": true });
    }
    if !call.callable_tools().is_empty() {
        body["tools"] = call.tools.iter().map(tool).collect();
    }
    merge(&mut body, call.params.clone().into());
    if let Some(most) = call.max_tokens() {
        let name =
            if call.params.contains_key("max_completion_tokens") { "max_completion_tokens" } else { "max_tokens" };
        body[name] = most.into();
    }
    // Strict mode refuses many schemas, and changes the meaning of others.
    if let Some(schema) = &call.schema {
        body["response_format"] =
            json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } });
    }
    body
}

pub fn tool(tool: &ToolSpec) -> Json {
    let function = json!({ "name": *tool.name, "description": *tool.description, "parameters": tool.schema });
    json!({ "type": "function", "function": function })
}

fn message(call: &Call<'_>, message: &Message) -> Json {
    let mut json = json!({ "role": message.role.name(), "content": *message.text });
    if message.role == Role::Tool {
        json["tool_call_id"] = json!(message.call_id);
    }
    if !message.files.is_empty() {
        let text = (!message.text.is_empty()).then(|| json!({ "type": "text", "text": *message.text }));
        let files = message.files.iter().map(|file| match file.is_image() {
            true => json!({ "type": "image_url", "image_url": { "url": call.data_url(file) } }),
            false => json!({ "type": "file", "file": { "filename": *file.name, "file_data": call.data_url(file) } }),
        });
        json["content"] = text.into_iter().chain(files).collect();
    }
    if message.tool_calls.is_empty() {
        return json;
    }
    let thought = call.thought(message).unwrap_or_default();
    let calls = message.tool_calls.iter().enumerate().map(|(index, call)| {
        let function = json!({ "name": *call.name, "arguments": call.arguments.to_string() });
        let mut json = json!({ "id": *call.id, "type": "function", "function": function });
        if let Some(extra) = thought["extra_content"].get(index.to_string()) {
            json["extra_content"] = extra.clone();
        }
        json
    });
    json["tool_calls"] = calls.collect();
    if call.reasoning_back == ReasoningBack::Always {
        // It has to be there even if another model made the call.
        json["reasoning_content"] = "".into();
    }
    for key in ["reasoning_content", "reasoning_details"] {
        if let Some(reasoning) = thought.get(key) {
            json[key] = reasoning.clone();
        }
    }
    json
}

/// There is one of these for each token, so it is read without building a tree.
#[derive(Deserialize)]
struct Chunk<'a> {
    model: Option<String>,
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Json>,
    x_groq: Option<Json>,
    error: Option<Json>,
    /// `error`, in an error of vLLM's or Mistral's.
    #[serde(borrow, default)]
    object: Option<Cow<'a, str>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    index: Option<u64>,
    delta: Option<Delta>,
    /// In place of `delta`, from a server that does not stream.
    message: Option<Delta>,
    #[serde(borrow)]
    finish_reason: Option<Cow<'a, str>>,
    error: Option<Json>,
    usage: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    /// Text, or at Mistral a list of parts.
    content: Json,
    refusal: Json,
    reasoning_content: Json,
    reasoning: Json,
    reasoning_details: Json,
    tool_calls: Json,
}

#[derive(Default)]
pub struct Chunks {
    /// With `n`, the first choice is the reply. Without it, some servers spread one reply over several choices.
    has_other_replies: bool,
    /// The `index` that each call came under.
    indexes: Vec<Option<u64>>,
    /// Whether reasoning came as `reasoning_content`. No server wants `reasoning` back.
    has_reasoning_content: bool,
    details: Vec<Json>,
    /// Gemini's signatures, by the position of their call.
    extra_content: JsonMap,
}

impl Reader for Chunks {
    fn read(&mut self, frame: &Frame, draft: &mut Draft) -> Result<(), ReadError> {
        if frame.data.trim() == "[DONE]" {
            draft.done = true;
            return Ok(());
        }
        let chunk: Chunk<'_> = serde_json::from_str(&frame.data)?;
        if chunk.error.is_some() || chunk.object.as_deref() == Some("error") {
            return Err(ReadError::Provider(serde_json::from_str(&frame.data)?));
        }
        let groq = chunk.x_groq.unwrap_or_default();
        if !groq["error"].is_null() {
            return Err(ReadError::Provider(groq));
        }
        draft.name_model(chunk.model.as_deref().unwrap_or_default());
        let mut usage = chunk.usage.or_else(|| groq.get("usage").cloned());
        for choice in chunk.choices.into_iter().flatten() {
            if self.has_other_replies && choice.index.unwrap_or(0) != 0 {
                continue;
            }
            if let Some(error) = choice.error {
                return Err(ReadError::Provider(error));
            }
            self.add(choice.delta.or(choice.message).unwrap_or_default(), draft);
            if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
                draft.finish = Some(reason.into_owned());
            }
            usage = usage.or(choice.usage);
        }
        if let Some(usage) = usage.map(|usage| read_usage(&usage)).filter(|usage| *usage != Usage::default()) {
            draft.usage = usage;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) -> Option<Json> {
        if draft.calls.is_empty() {
            return None;
        }
        let mut thought = JsonMap::new();
        if self.has_reasoning_content {
            thought.insert("reasoning_content".into(), draft.reasoning.clone().into());
        }
        if !self.details.is_empty() {
            thought.insert("reasoning_details".into(), self.details.into());
        }
        if !self.extra_content.is_empty() {
            thought.insert("extra_content".into(), self.extra_content.into());
        }
        (!thought.is_empty()).then(|| thought.into())
    }
}

impl Chunks {
    pub fn new(call: &Call<'_>) -> Chunks {
        Chunks { has_other_replies: call.params.get("n").is_some_and(|count| count != 1), ..Chunks::default() }
    }

    fn add(&mut self, delta: Delta, draft: &mut Draft) {
        draft.text.push_str(text(&delta.content));
        for part in delta.content.as_array().into_iter().flatten() {
            draft.text.push_str(text(&part["text"]));
            draft.reasoning.extend(part["thinking"].as_array().into_iter().flatten().map(|it| text(&it["text"])));
        }
        draft.refusal.push_str(text(&delta.refusal));

        // A server may send the same reasoning in two or three of these.
        let details = delta.reasoning_details.as_array().map(Vec::as_slice).unwrap_or_default();
        self.has_reasoning_content |= !text(&delta.reasoning_content).is_empty();
        match [&delta.reasoning_content, &delta.reasoning].map(text).into_iter().find(|piece| !piece.is_empty()) {
            Some(piece) => draft.reasoning.push_str(piece),
            None => draft.reasoning.extend(details.iter().map(|detail| text(&detail["text"]))),
        }
        details.iter().for_each(|detail| self.add_detail(detail, draft));
        delta.tool_calls.as_array().into_iter().flatten().for_each(|call| self.add_to_call(call, draft));
    }

    /// The pieces of one block are joined, since its signature is for the whole.
    fn add_detail(&mut self, detail: &Json, draft: &mut Draft) {
        let key = match text(&detail["type"]) {
            "reasoning.text" => "text",
            "reasoning.summary" => "summary",
            _ => "",
        };
        let goes_on = |last: &&mut Json| {
            let is_signed = !text(&last["signature"]).is_empty();
            !key.is_empty() && !is_signed && last["type"] == detail["type"] && last["index"] == detail["index"]
        };
        match self.details.last_mut().filter(goes_on) {
            Some(last) => {
                draft.other_bytes += text(&detail[key]).len() + text(&detail["signature"]).len();
                append(last, key, text(&detail[key]));
                if !text(&detail["signature"]).is_empty() {
                    last["signature"] = detail["signature"].clone();
                }
            }
            None => {
                draft.other_bytes += detail.to_string().len();
                self.details.push(detail.clone());
            }
        }
    }

    fn add_to_call(&mut self, piece: &Json, draft: &mut Draft) {
        let id = text(&piece["id"]);
        let name = text(&piece["function"]["name"]);
        let index = piece["index"].as_u64();
        let arguments = match &piece["function"]["arguments"] {
            object @ Json::Object(_) => Cow::Owned(object.to_string()),
            other => Cow::Borrowed(text(other)),
        };
        // Some servers send every field in every chunk, filled or not.
        if draft.calls.is_empty() && id.is_empty() && name.is_empty() && arguments.is_empty() {
            return;
        }
        let position = self.position(id, name, index, &draft.calls).unwrap_or_else(|| {
            let call = DraftCall { id: id.to_owned(), ..DraftCall::default() };
            draft.other_bytes += call.size() + name.len();
            draft.calls.push(call);
            self.indexes.push(index);
            draft.calls.len() - 1
        });
        let call = &mut draft.calls[position];
        if call.name.is_empty() {
            call.name = name.to_owned();
        }
        call.arguments.push_str(&arguments);
        draft.other_bytes += arguments.len();
        if let Some(extra) = piece.get("extra_content") {
            draft.other_bytes += extra.to_string().len();
            self.extra_content.insert(position.to_string(), extra.clone());
        }
    }

    /// The call that a piece belongs to, or `None` if it begins one. An index may be missing, or the same for all
    /// calls, so an id counts first.
    fn position(&self, id: &str, name: &str, index: Option<u64>, calls: &[DraftCall]) -> Option<usize> {
        let by_index = self.indexes.iter().rposition(|known| index.is_none() || *known == index);
        let is_whole = |at: &usize| serde_json::from_str::<serde::de::IgnoredAny>(&calls[*at].arguments).is_ok();
        match (id, name) {
            ("", "") => by_index.or(calls.len().checked_sub(1)),
            // Some servers repeat the name in each piece, and some give no ids.
            ("", _) => by_index.filter(|at| ["", name].contains(&calls[*at].name.as_str()) && !is_whole(at)),
            // Some make a new id for each piece.
            (_, "") => calls.iter().rposition(|call| call.id == id).or(by_index.filter(|at| !is_whole(at))),
            _ => calls.iter().rposition(|call| call.id == id).filter(|at| self.indexes[*at] == index || !is_whole(at)),
        }
    }
}

fn read_usage(usage: &Json) -> Usage {
    let cached =
        [&usage["prompt_tokens_details"]["cached_tokens"], &usage["prompt_cache_hit_tokens"], &usage["cached_tokens"]];
    Usage {
        prompt_tokens: count(&usage["prompt_tokens"]),
        completion_tokens: count(&usage["completion_tokens"]),
        total_tokens: count(&usage["total_tokens"]),
        cached_tokens: cached.map(count).into_iter().max().unwrap_or(0),
        reasoning_tokens: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
        ..Usage::NONE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each piece is an index, an id, a name and some of the arguments.
    fn calls(pieces: &[(Option<u64>, &str, &str, &str)]) -> Vec<String> {
        let mut draft = Draft::default();
        let mut chunks = Chunks::default();
        for (index, id, name, arguments) in pieces {
            let piece = json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } });
            chunks.add_to_call(&piece, &mut draft);
        }
        draft.calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect()
    }

    #[test]
    fn calls_are_told_apart_however_a_server_numbers_them() {
        let both = ["f{\"a\":1}", "g{}"];
        for [first, second] in [[Some(0), Some(1)], [Some(1), Some(2)], [Some(0), Some(0)], [None, None]] {
            for [x, y] in [["x", "y"], ["", ""]] {
                let in_turn = [(first, x, "f", "{\"a\""), (first, "", "", ":1}"), (second, y, "g", "{}")];
                assert_eq!(calls(&in_turn), both, "{in_turn:?}");
                let repeating = [(first, x, "f", "{\"a\""), (first, x, "f", ":1}"), (second, y, "g", "{}")];
                assert_eq!(calls(&repeating), both, "{repeating:?}");
            }
        }
        let interleaved = [(Some(0), "x", "f", "{\"a\""), (Some(1), "y", "g", "{}"), (Some(0), "", "", ":1}")];
        assert_eq!(calls(&interleaved), both);
        assert_eq!(calls(&[(None, "", "g", "{}"), (None, "", "g", "{}")]), ["g{}", "g{}"]);
    }
}
