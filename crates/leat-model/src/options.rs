//! A call's settings, as its protocol takes them.

use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatResponseFormat, JsonSpec, ReasoningEffort};
use leat_core::Value;
use leat_core::effect::ModelRequest;
use serde_json::json;

use crate::Target;

/// What the library asks of Anthropic for medium effort. It counts against the output limit, which has to exceed it.
const REASONING_BUDGET: u32 = 8000;

pub fn options(target: &Target, request: &ModelRequest) -> ChatOptions {
    let mut options = ChatOptions::default().with_capture_usage(true).with_capture_tool_calls(true);
    // Some providers want their reasoning back with the results of tool calls.
    options.capture_reasoning_content = (!request.tools.is_empty() && request.reasoning).then_some(true);
    // The common settings are spelled differently by each protocol. The others are sent as they are written.
    let mut extra = serde_json::Map::new();
    let nests_settings = matches!(target.protocol, AdapterKind::Gemini | AdapterKind::Ollama);
    for (name, value) in &request.params {
        match (&**name, value) {
            (_, Value::Null) => {}
            ("temperature", Value::Number(number)) => options.temperature = number.as_f64(),
            ("top_p", Value::Number(number)) => options.top_p = number.as_f64(),
            ("max_tokens", _) if let Some(count) = value.as_u64() => options.max_tokens = count.try_into().ok(),
            ("stop", Value::String(stop)) => options.stop_sequences.push(stop.to_string()),
            ("stop", Value::Array(stops)) => {
                options.stop_sequences.extend(stops.iter().filter_map(Value::as_str).map(Into::into))
            }
            ("seed", _) if nests_settings => options.seed = value.as_u64(),
            // The library has no way to put it where these protocols want it.
            ("top_k", _) if nests_settings => {}
            ("response_format", Value::String(kind)) if target.protocol == AdapterKind::Ollama => {
                options.response_format = (&**kind == "json_object").then_some(ChatResponseFormat::JsonMode)
            }
            ("response_format", Value::String(kind)) => drop(extra.insert(name.to_string(), json!({ "type": **kind }))),
            ("stream" | "model" | "messages", _) => {}
            _ => drop(extra.insert(name.to_string(), value.to_json())),
        }
    }
    match request.schema.as_ref().filter(|_| target.json_schema) {
        // The library would ask for strict mode, which refuses many schemas and changes the meaning of others.
        Some(schema) if target.protocol == AdapterKind::OpenAI => {
            let format = json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } });
            extra.insert("response_format".into(), format);
        }
        Some(schema) => options = options.with_response_format(JsonSpec::new("reply", schema.to_json())),
        None => {}
    }
    // The library takes a name such as `qwen-max` for `qwen` at the highest effort, unless an effort is given.
    // A budget is one that OpenAI's protocol does not send.
    let own_rules = matches!(target.protocol, AdapterKind::Anthropic | AdapterKind::Gemini | AdapterKind::Ollama);
    if !own_rules && ReasoningEffort::from_model_name(&target.name.model).0.is_some() {
        options.reasoning_effort = Some(ReasoningEffort::Budget(0));
    }
    if request.reasoning {
        options.reasoning_effort = Some(ReasoningEffort::Medium);
        if target.protocol == AdapterKind::Anthropic {
            options.max_tokens = options.max_tokens.map(|most| most.saturating_add(REASONING_BUDGET));
        }
    }
    if extra.is_empty() { options } else { options.with_extra_body(extra.into()) }
}
