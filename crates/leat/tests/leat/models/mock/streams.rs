//! A scripted reply, as each protocol streams it. It counts 10 tokens of prompt (4 cached) and 5 of completion (2 of
//! reasoning), and names its model `snapshot`.

use serde_json::{Value, json};

use super::*;

const CALL_ID: &str = "call_7";
const OVERLOADED: &str = "Overloaded just now";

struct Said<'a> {
    text: &'a str,
    /// A tool's name and arguments.
    call: Option<(&'a Value, &'a Value)>,
    finish: Option<&'a str>,
}

impl Said<'_> {
    /// The script's reason, or else the protocol's word for the end of a text or of a call.
    fn finish(&self, after_text: &str, after_call: &str) -> Value {
        self.finish.unwrap_or(if self.call.is_some() { after_call } else { after_text }).into()
    }
}

struct Events {
    content: Vec<Value>,
    ending: Vec<Value>,
    /// What comes in place of the ending if the provider breaks down.
    error: Value,
}

pub fn send(provider: Provider, protocol: Protocol, script: &Value, reply: Reply) {
    let said = Said {
        text: script.as_str().or(script["text"].as_str()).unwrap_or_default(),
        call: script.get("call").map(|call| (&call[0], &call[1])),
        finish: script["finish"].as_str(),
    };
    let events = match protocol {
        Protocol::Chat => chat(provider, &said),
        Protocol::Responses => responses(&said),
        Protocol::Messages => messages(&said),
        Protocol::GenerateContent => generate_content(&said),
        Protocol::OllamaChat => ollama(&said),
        Protocol::Converse => converse(&said),
    };
    let frames = |events: &[Value]| events.iter().flat_map(|event| frame(protocol, event)).collect::<Vec<_>>();
    let mut body = frames(&events.content);
    if script["breaks"] == true {
        body.extend(frames(&[events.error]));
    } else if script["cut"] == true {
        body.extend(&frames(&events.ending)[..20]);
    } else {
        body.extend(frames(&events.ending));
    }
    let media_type = match protocol {
        Protocol::OllamaChat => "application/x-ndjson",
        Protocol::Converse => "application/vnd.amazon.eventstream",
        _ => "text/event-stream",
    };
    reply.send(200, &[("content-type", media_type)], body);
}

fn frame(protocol: Protocol, event: &Value) -> Vec<u8> {
    match protocol {
        Protocol::Chat if event == "[DONE]" => "data: [DONE]\n\n".into(),
        Protocol::Chat => format!(": still here\n\ndata: {event}\n\n").into(),
        Protocol::Responses | Protocol::Messages => {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()).into()
        }
        Protocol::GenerateContent => format!("data: {event}\r\n\r\n").into(),
        Protocol::OllamaChat => format!("{event}\n").into(),
        Protocol::Converse => aws_frame(event[0].as_str().unwrap(), &event[1].to_string()),
    }
}

/// Two lengths, a checksum, the headers, the payload and another checksum.
fn aws_frame(name: &str, payload: &str) -> Vec<u8> {
    const STRING: u8 = 7;
    let kind = if name.ends_with("Exception") { "exception" } else { "event" };
    let mut headers = Vec::new();
    for (header, value) in [(":message-type", kind), (&format!(":{kind}-type"), name)] {
        headers.push(header.len() as u8);
        headers.extend(header.bytes());
        headers.push(STRING);
        headers.extend((value.len() as u16).to_be_bytes());
        headers.extend(value.bytes());
    }
    let add_checksum = |frame: &mut Vec<u8>| {
        let mut crc = flate2::Crc::new();
        crc.update(frame);
        frame.extend(crc.sum().to_be_bytes());
    };
    let lengths = [headers.len() + payload.len() + 16, headers.len()];
    let mut frame: Vec<u8> = lengths.iter().flat_map(|length| (*length as u32).to_be_bytes()).collect();
    add_checksum(&mut frame);
    frame.extend(headers);
    frame.extend(payload.bytes());
    add_checksum(&mut frame);
    frame
}

fn halves(text: &str) -> [String; 2] {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first.into(), second.into()]
}

pub fn reasoning_detail(text: &str, signature: &str) -> Value {
    json!({"type": "reasoning.text", "text": text, "signature": signature, "format": "anthropic-claude-v1", "index": 0})
}

fn chat(provider: Provider, said: &Said<'_>) -> Events {
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    for piece in halves(THOUGHT) {
        deltas.extend(match provider {
            DeepSeek => Some(json!({"reasoning_content": piece})),
            Groq => Some(json!({"reasoning": piece})),
            Mistral => Some(json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]})),
            OpenRouter => Some(json!({"reasoning": piece, "reasoning_details": [reasoning_detail(&piece, "")]})),
            _ => None,
        });
    }
    if provider == OpenRouter {
        deltas.push(json!({"reasoning_details": [reasoning_detail("", SIGNATURE)]}));
    }
    let field = if said.finish == Some("refusal") { "refusal" } else { "content" };
    deltas.extend(halves(said.text).map(|piece| json!({field: piece})));
    if let Some((name, arguments)) = said.call {
        deltas.push(json!({"tool_calls": [{"index": 0, "id": CALL_ID, "function": {"name": name, "arguments": ""}}]}));
        let pieces = halves(&arguments.to_string());
        deltas.extend(pieces.map(|piece| json!({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})));
    }
    let usage = json!({
        "prompt_tokens": 10,
        "completion_tokens": 5,
        "total_tokens": 15,
        "prompt_tokens_details": {"cached_tokens": 4},
        "completion_tokens_details": {"reasoning_tokens": 2},
    });
    let finish = if field == "refusal" { json!("stop") } else { said.finish("stop", "tool_calls") };
    let counts =
        if provider == Groq { json!({"x_groq": {"usage": usage}}) } else { json!({"choices": [], "usage": usage}) };
    Events {
        content: deltas.iter().map(|it| json!({"model": "snapshot", "choices": [{"index": 0, "delta": it}]})).collect(),
        ending: vec![json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}), counts, json!("[DONE]")],
        error: match provider {
            Groq => json!({"choices": [], "x_groq": {"error": OVERLOADED}}),
            OpenRouter => {
                json!({"error": {"code": 502, "message": "Provider returned error", "metadata": {"raw": OVERLOADED}}})
            }
            _ => json!({"error": {"message": OVERLOADED, "type": "server_error"}}),
        },
    }
}

fn responses(said: &Said<'_>) -> Events {
    let is_refusal = said.finish == Some("refusal");
    let mut content = vec![json!({"type": "response.reasoning_summary_text.delta", "delta": THOUGHT})];
    let delta = if is_refusal { "response.refusal.delta" } else { "response.output_text.delta" };
    content.extend(halves(said.text).map(|piece| json!({"type": delta, "delta": piece})));
    let output = [
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}),
        match said.call {
            Some((name, arguments)) => json!({
                "type": "function_call", "id": "fc_1", "call_id": CALL_ID, "name": name, "arguments": arguments.to_string(),
            }),
            None => {
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said.text}]})
            }
        },
    ];
    content.extend(output.iter().map(|item| json!({"type": "response.output_item.done", "item": item})));
    let reason = said.finish.filter(|_| !is_refusal);
    let status = if reason.is_some() { "incomplete" } else { "completed" };
    let response = json!({
        "model": "snapshot",
        "status": status,
        "incomplete_details": reason.map(|reason| json!({"reason": reason})),
        "output": output,
        "usage": {
            "input_tokens": 10,
            "output_tokens": 5,
            "total_tokens": 15,
            "input_tokens_details": {"cached_tokens": 4},
            "output_tokens_details": {"reasoning_tokens": 2},
        },
    });
    let failed = json!({"status": "failed", "error": {"code": "server_error", "message": OVERLOADED}});
    Events {
        content,
        ending: vec![json!({"type": format!("response.{status}"), "response": response})],
        error: json!({"type": "response.failed", "response": failed}),
    }
}

fn messages(said: &Said<'_>) -> Events {
    let start =
        |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage =
        json!({"input_tokens": 5, "cache_creation_input_tokens": 1, "cache_read_input_tokens": 4, "output_tokens": 1});
    let mut content = vec![
        json!({"type": "message_start", "message": {"model": "snapshot", "usage": usage}}),
        json!({"type": "ping"}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
    ];
    content.extend(halves(THOUGHT).map(|piece| delta(0, json!({"type": "thinking_delta", "thinking": piece}))));
    content.push(delta(0, json!({"type": "signature_delta", "signature": SIGNATURE})));
    content.push(start(1, json!({"type": "text", "text": ""})));
    content.extend(halves(said.text).map(|piece| delta(1, json!({"type": "text_delta", "text": piece}))));
    if let Some((name, arguments)) = said.call {
        content.push(start(2, json!({"type": "tool_use", "id": CALL_ID, "name": name, "input": {}})));
        let pieces = halves(&arguments.to_string());
        content.extend(pieces.map(|piece| delta(2, json!({"type": "input_json_delta", "partial_json": piece}))));
    }
    let details = (said.finish == Some("refusal")).then(|| json!({"type": "refusal", "category": "cyber"}));
    let stop = json!({"stop_reason": said.finish("end_turn", "tool_use"), "stop_details": details});
    let usage = json!({"output_tokens": 5, "output_tokens_details": {"thinking_tokens": 2}});
    Events {
        content,
        ending: vec![json!({"type": "message_delta", "delta": stop, "usage": usage}), json!({"type": "message_stop"})],
        error: json!({"type": "error", "error": {"type": "overloaded_error", "message": OVERLOADED}}),
    }
}

fn generate_content(said: &Said<'_>) -> Events {
    let mut parts = vec![json!({"text": THOUGHT, "thought": true})];
    parts.extend(halves(said.text).map(|piece| json!({"text": piece})));
    if let Some((name, arguments)) = said.call {
        parts.push(json!({"functionCall": {"name": name, "args": arguments}, "thoughtSignature": SIGNATURE}));
    }
    // The last chunk does not repeat these.
    let early = json!({"promptTokenCount": 12, "cachedContentTokenCount": 4, "thoughtsTokenCount": 2});
    let chunk = |part: &Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": early, "modelVersion": "snapshot"});
    let usage = json!({"promptTokenCount": 10, "candidatesTokenCount": 3, "totalTokenCount": 15});
    Events {
        content: parts.iter().map(chunk).collect(),
        ending: vec![json!({"candidates": [{"finishReason": said.finish("STOP", "STOP")}], "usageMetadata": usage})],
        error: json!({"error": {"code": 503, "message": OVERLOADED, "status": "UNAVAILABLE"}}),
    }
}

fn ollama(said: &Said<'_>) -> Events {
    let mut messages = vec![json!({"content": "", "thinking": THOUGHT})];
    messages.extend(halves(said.text).map(|piece| json!({"content": piece})));
    if let Some((name, arguments)) = said.call {
        messages.push(json!({"content": "", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}));
    }
    let reason = said.finish("stop", "stop");
    Events {
        content: messages
            .iter()
            .map(|message| json!({"model": "snapshot", "message": message, "done": false}))
            .collect(),
        ending: vec![json!({"done": true, "done_reason": reason, "prompt_eval_count": 10, "eval_count": 5})],
        error: json!({"error": OVERLOADED}),
    }
}

/// Each event is a name and a payload.
fn converse(said: &Said<'_>) -> Events {
    let delta = |index: u8, delta: Value| json!(["contentBlockDelta", {"contentBlockIndex": index, "delta": delta}]);
    let mut content = vec![json!(["messageStart", {"role": "assistant"}])];
    content.extend(halves(THOUGHT).map(|piece| delta(0, json!({"reasoningContent": {"text": piece}}))));
    content.push(delta(0, json!({"reasoningContent": {"signature": SIGNATURE}})));
    content.extend(halves(said.text).map(|piece| delta(1, json!({"text": piece}))));
    if let Some((name, arguments)) = said.call {
        let start = json!({"toolUse": {"toolUseId": CALL_ID, "name": name}});
        content.push(json!(["contentBlockStart", {"contentBlockIndex": 2, "start": start}]));
        content.extend(halves(&arguments.to_string()).map(|piece| delta(2, json!({"toolUse": {"input": piece}}))));
    }
    let usage = json!({"inputTokens": 6, "cacheReadInputTokens": 4, "outputTokens": 5, "totalTokens": 15});
    Events {
        content,
        ending: vec![
            json!(["messageStop", {"stopReason": said.finish("end_turn", "tool_use")}]),
            json!(["metadata", {"usage": usage}]),
        ],
        error: json!(["serviceUnavailableException", {"message": OVERLOADED}]),
    }
}
