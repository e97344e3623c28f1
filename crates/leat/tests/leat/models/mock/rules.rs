//! What each provider refuses, in its own words.

use serde_json::{Value, json};

use super::*;

pub struct Refusal {
    pub status: u16,
    pub message: String,
}

type Checked = Result<(), Refusal>;

impl Refusal {
    pub fn body(&self, provider: Provider, protocol: Protocol) -> Value {
        let message = &self.message;
        let error = json!({"message": message, "type": "invalid_request_error"});
        match (provider, protocol) {
            (OpenRouter, _) => {
                let metadata = json!({"raw": json!({"error": error}).to_string(), "provider_name": "Other"});
                json!({"error": {"code": self.status, "message": "Provider returned error", "metadata": metadata}})
            }
            (Mistral, _) => json!({"object": "error", "message": message}),
            (_, Protocol::Chat | Protocol::Responses) => json!({"error": error}),
            (_, Protocol::Messages) => json!({"type": "error", "error": error}),
            (_, Protocol::GenerateContent) => {
                json!({"error": {"code": self.status, "message": message, "status": "INVALID_ARGUMENT"}})
            }
            (_, Protocol::OllamaChat) => json!({"error": message}),
            (_, Protocol::Converse) => json!({"message": message}),
        }
    }
}

pub fn check(provider: Provider, protocol: Protocol, request: &Request) -> Checked {
    let key_headers: &[&str] = match provider {
        Anthropic => &["x-api-key"],
        Gemini => &["x-goog-api-key"],
        Azure => &["api-key", "authorization"],
        _ => &["authorization"],
    };
    if !key_headers.iter().any(|name| request.headers.contains_key(*name)) {
        return Err(Refusal { status: 401, message: "No credentials were given".into() });
    }
    let body = request.json();
    let is_modern = request.path.contains("modern") || body["model"] == "modern";
    match protocol {
        Protocol::Chat => chat(provider, &body, is_modern),
        Protocol::Responses => responses(&body, is_modern),
        Protocol::Messages => messages(provider, request, is_modern),
        Protocol::GenerateContent => generate_content(&body, is_modern),
        Protocol::OllamaChat => ollama(&body, is_modern),
        Protocol::Converse => converse(&body, is_modern),
    }
}

fn refuse_if(condition: bool, message: &str) -> Checked {
    if condition { Err(Refusal { status: 400, message: message.into() }) } else { Ok(()) }
}

/// Refuses the first of these fields that is there. `message` has `{}` for its name.
fn forbid(object: &Value, names: &str, message: &str) -> Checked {
    names.split(' ').try_for_each(|name| refuse_if(object.get(name).is_some(), &message.replace("{}", name)))
}

fn allow_only(object: &Value, names: &str, message: &str) -> Checked {
    let mut fields = object.as_object().into_iter().flat_map(|object| object.keys());
    fields.try_for_each(|field| {
        refuse_if(!names.split_whitespace().any(|name| name == field), &message.replace("{}", field))
    })
}

/// `message` has `{size}` and `{most}`.
fn at_most(size: u64, most: u64, message: &str) -> Checked {
    refuse_if(size > most, &message.replace("{size}", &size.to_string()).replace("{most}", &most.to_string()))
}

fn fits_context(messages: &Value, message: &str) -> Checked {
    at_most(messages.to_string().len() as u64 / 4, CONTEXT_BYTES as u64 / 4, message)
}

fn fits_output(max_tokens: &Value, message: &str) -> Checked {
    at_most(max_tokens.as_u64().unwrap_or(0), MOST_TOKENS, message)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The model's message that the last one answers with a tool's result, which is known by `marker`.
fn open_call<'a>(messages: &'a Value, marker: &str) -> Option<&'a Value> {
    let [.., call, result] = list(messages) else { return None };
    result.to_string().contains(marker).then_some(call)
}

fn chat(provider: Provider, body: &Value, is_modern: bool) -> Checked {
    let messages = list(&body["messages"]);
    let calls = || messages.iter().filter(|message| message.get("tool_calls").is_some());
    for result in messages.iter().filter(|message| message["role"] == "tool") {
        let is_answer =
            calls().any(|call| list(&call["tool_calls"]).iter().any(|it| it["id"] == result["tool_call_id"]));
        refuse_if(!is_answer, "A message with role 'tool' must be a response to a message with 'tool_calls'.")?;
    }
    let has_schema = body["response_format"]["type"] == "json_schema";
    match provider {
        DeepSeek => {
            let is_missing = calls().any(|call| call["reasoning_content"] != THOUGHT);
            refuse_if(is_missing, "The `reasoning_content` in the thinking mode must be passed back to the API.")?;
            refuse_if(has_schema, "This response_format type is unavailable now")?;
            fits_output(&body["max_tokens"], "Invalid max_tokens value, the valid range of max_tokens is [1, {most}]")?;
        }
        Groq => {
            calls().try_for_each(|call| forbid(call, "reasoning_content reasoning", "property '{}' is unsupported"))?;
            forbid(body, "store top_k", "property '{}' is unsupported, did you mean 'stop'?")?;
            refuse_if(has_schema, "This model does not support response format `json_schema`.")?;
        }
        Mistral => {
            calls().try_for_each(|call| forbid(call, "reasoning_content", "{}: Extra inputs are not permitted"))?;
            forbid(body, "seed max_completion_tokens", "{}: Extra inputs are not permitted")?;
            let user_follows_tool = messages.windows(2).any(|it| it[0]["role"] == "tool" && it[1]["role"] == "user");
            refuse_if(user_follows_tool, "Unexpected role 'user' after role 'tool'")?;
        }
        OpenRouter => {
            let details = json!([streams::reasoning_detail(THOUGHT, SIGNATURE)]);
            let is_changed =
                open_call(&body["messages"], "tool_call_id").is_some_and(|it| it["reasoning_details"] != details);
            refuse_if(is_changed, "A final `assistant` message must start with a thinking block.")?;
        }
        _ => openai_chat(body, is_modern)?,
    }
    fits_context(
        &body["messages"],
        "This model's maximum context length is {most} tokens. However, your messages resulted in {size} tokens.",
    )
}

fn openai_chat(body: &Value, is_modern: bool) -> Checked {
    let fields =
        "model messages stream stream_options tools temperature top_p stop seed n max_tokens max_completion_tokens
        presence_penalty frequency_penalty reasoning_effort response_format user";
    allow_only(body, fields, "Unrecognized request argument supplied: {}")?;
    refuse_if(body["temperature"].as_f64() > Some(2.0), "Invalid 'temperature': decimal above maximum value.")?;
    if !is_modern {
        forbid(body, "reasoning_effort", "Unrecognized request argument supplied: {}")?;
        return fits_output(
            &body["max_tokens"],
            "max_tokens is too large: {size}. This model supports at most {most} completion tokens, whereas you provided {size}.",
        );
    }
    forbid(
        body,
        "tools",
        "Function tools with reasoning_effort are not supported for modern in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    )?;
    forbid(
        body,
        "max_tokens",
        "Unsupported parameter: '{}' is not supported with this model. Use 'max_completion_tokens' instead.",
    )?;
    forbid(body, "temperature top_p stop", "Unsupported parameter: '{}' is not supported with this model.")
}

fn responses(body: &Value, is_modern: bool) -> Checked {
    let fields =
        "model input stream store include tools tool_choice temperature top_p max_output_tokens reasoning text user";
    allow_only(body, fields, "Unknown parameter: '{}'.")?;
    if is_modern {
        forbid(body, "temperature top_p", "Unsupported parameter: '{}' is not supported with this model.")?;
    } else {
        forbid(body, "reasoning", "Unsupported parameter: 'reasoning.effort' is not supported with this model.")?;
    }
    let is_too_low = body["max_output_tokens"].as_u64().is_some_and(|most| most < 16);
    refuse_if(is_too_low, "Invalid 'max_output_tokens': integer below minimum value.")?;
    list(&body["tools"])
        .iter()
        .try_for_each(|tool| refuse_if(!tool["name"].is_string(), "Missing required parameter: 'tools[0].name'."))?;
    let items = list(&body["input"]);
    for (index, item) in items.iter().enumerate() {
        let is_stored = item["type"] == "reasoning" && item["encrypted_content"] != SIGNATURE;
        refuse_if(is_stored, "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false.")?;
        let lacks_reasoning = item["id"] == "fc_1" && items[..index].iter().all(|item| item["type"] != "reasoning");
        refuse_if(lacks_reasoning, "Item 'fc_1' was provided without its required 'reasoning' item: 'rs_1'.")?;
    }
    fits_context(&body["input"], "Your input exceeds the context window of this model.")
}

fn messages(provider: Provider, request: &Request, is_modern: bool) -> Checked {
    let body = &request.json();
    let own_field = if provider == Anthropic { "model" } else { "anthropic_version" };
    let fields = format!(
        "{own_field} messages stream system max_tokens tools tool_choice temperature top_p top_k stop_sequences thinking output_config metadata"
    );
    allow_only(body, &fields, "{}: Extra inputs are not permitted")?;
    refuse_if(body.get(own_field).is_none() || body.get("max_tokens").is_none(), "Field required")?;
    refuse_if(
        provider == Anthropic && !request.headers.contains_key("anthropic-version"),
        "anthropic-version: header is required",
    )?;
    refuse_if(list(&body["messages"]).is_empty(), "messages: at least one message is required")?;
    list(&body["messages"])
        .iter()
        .try_for_each(|it| refuse_if(it["role"] == "system", "Unexpected role \"system\"."))?;
    fits_output(
        &body["max_tokens"],
        "max_tokens: {size} > {most}, which is the maximum allowed number of output tokens for claude-3-20240307",
    )?;
    claude(body, body, is_modern)?;
    if let Some(call) = open_call(&body["messages"], "tool_result") {
        let thinking = json!({"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE});
        refuse_if(call["content"][0] != thinking, "A final `assistant` message must start with a thinking block.")?;
        refuse_if(body.get("tools").is_none(), "Requests which include `tool_use` blocks must define `tools`.")?;
    }
    if let Some(schema) = body["output_config"]["format"].get("schema") {
        let has_bounds = ["\"minimum\"", "\"maxLength\""].iter().any(|bound| schema.to_string().contains(bound));
        refuse_if(has_bounds, "output_config.format.schema: For 'integer' type, property 'minimum' is not supported")?;
        refuse_if(
            schema["additionalProperties"] != false,
            "output_config.format.schema: 'additionalProperties' must be explicitly set to false",
        )?;
    }
    fits_context(&body["messages"], "prompt is too long: {size} tokens > {most} maximum")
}

/// What Claude refuses wherever it runs.
fn claude(sampling: &Value, fields: &Value, is_modern: bool) -> Checked {
    if is_modern {
        forbid(sampling, "temperature top_p", "`{}` is deprecated for this model.")?;
        return refuse_if(
            fields["thinking"]["type"] == "enabled",
            "\"thinking.type.enabled\" is not supported for this model.",
        );
    }
    let has_both = sampling.get("temperature").is_some() && sampling.get("top_p").is_some();
    refuse_if(has_both, "`temperature` and `top_p` cannot both be specified for this model. Please use only one.")?;
    refuse_if(fields["thinking"]["type"] == "adaptive", "adaptive thinking is not supported on this model")
}

fn generate_content(body: &Value, is_modern: bool) -> Checked {
    let unknown = "Invalid JSON payload received. Unknown name \"{}\": Cannot find field.";
    allow_only(body, "contents systemInstruction tools toolConfig generationConfig safetySettings", unknown)?;
    let config = &body["generationConfig"];
    forbid(config, "presencePenalty frequencyPenalty", "Penalty is not enabled for this model")?;
    let fields =
        "temperature topP topK stopSequences seed maxOutputTokens thinkingConfig responseMimeType responseJsonSchema";
    allow_only(config, fields, unknown)?;
    refuse_if(list(&body["contents"]).is_empty(), "contents is not specified")?;
    if is_modern {
        refuse_if(
            config["thinkingConfig"]["thinkingBudget"] == 0,
            "Budget 0 is invalid. This model only works in thinking mode.",
        )?;
    } else {
        forbid(&config["thinkingConfig"], "thinkingLevel", "Thinking level is not supported for this model.")?;
    }
    let range = format!(
        "It has a maxOutputTokens value of {{size}} but the supported range is from 1 (inclusive) to {} (exclusive).",
        MOST_TOKENS + 1
    );
    fits_output(&config["maxOutputTokens"], &range)?;
    if let Some(call) = open_call(&body["contents"], "functionResponse") {
        let is_signed = list(&call["parts"])
            .iter()
            .any(|it| it.get("functionCall").is_some() && it["thoughtSignature"] == SIGNATURE);
        refuse_if(!is_signed, "Function call is missing a thought_signature in functionCall parts.")?;
    }
    fits_context(
        &body["contents"],
        "The input token count ({size}) exceeds the maximum number of tokens allowed ({most}).",
    )
}

/// Ollama passes over the fields that it does not know, and cuts a prompt unless it is told not to.
fn ollama(body: &Value, is_modern: bool) -> Checked {
    refuse_if(!is_modern && body["think"] == true, "\"classic\" does not support thinking")?;
    for call in list(&body["messages"]).iter().flat_map(|message| list(&message["tool_calls"])) {
        refuse_if(!call["function"]["arguments"].is_object(), "json: cannot unmarshal string into Go struct field")?;
    }
    if body["truncate"] == false && body["shift"] == false {
        fits_context(&body["messages"], "the input length exceeds the context length")?;
    }
    Ok(())
}

fn converse(body: &Value, is_modern: bool) -> Checked {
    let extraneous = "Malformed input request: #: extraneous key [{}] is not permitted";
    allow_only(
        body,
        "messages system inferenceConfig toolConfig additionalModelRequestFields outputConfig",
        extraneous,
    )?;
    let fields = &body["additionalModelRequestFields"];
    allow_only(fields, "top_k thinking output_config tool_choice", extraneous)?;
    let config = &body["inferenceConfig"];
    claude(&json!({}), fields, is_modern)?;
    if is_modern {
        forbid(config, "temperature topP", "This model doesn't support the {} field. Remove {} and try again.")?;
    }
    fits_output(&config["maxTokens"], "The maximum tokens you requested exceeds the model limit of {most}.")?;
    let messages = list(&body["messages"]);
    let alternates = messages.iter().zip(["user", "assistant"].iter().cycle()).all(|(it, role)| it["role"] == *role);
    refuse_if(messages.is_empty() || !alternates, "A conversation must start with a user message, and alternate.")?;
    if let Some(call) = open_call(&body["messages"], "toolResult") {
        let reasoning = json!({"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": SIGNATURE}}});
        refuse_if(call["content"][0] != reasoning, "A final `assistant` message must start with a thinking block.")?;
        refuse_if(body.get("toolConfig").is_none(), "The toolConfig field must be defined when using toolUse blocks.")?;
    }
    fits_context(&body["messages"], "Input is too long for requested model.")
}
