//! Parameters, schemas and files: how each protocol is sent them, and what becomes of those that a model refuses.

use super::mock::*;
use super::*;
use crate::support::assert_has;
use crate::support::serving::assert_like;

#[test]
fn parameters_are_translated_for_each_protocol() {
    let common = json!({"temperature": 0.5, "max_tokens": 99, "stop": "END"});
    let json_mode = json!({"top_p": 0.5, "response_format": {"type": "json_object"}});
    let effort = json!({"reasoning_effort": "low"});
    for (provider, model, params, sent) in [
        (OpenAi, "classic", &common, json!({"temperature": 0.5, "max_tokens": 99, "stop": ["END"]})),
        (OpenAi, "classic", &json!({"user": "ann"}), json!({"user": "ann"})),
        (OpenAiResponses, "classic", &json_mode, json!({"top_p": 0.5, "text": {"format": {"type": "json_object"}}})),
        (OpenAiResponses, "modern", &effort, json!({"reasoning": {"effort": "low"}, "store": false})),
        (
            OpenAiResponses,
            "modern",
            &json!({"max_completion_tokens": 99, "presence_penalty": 0}),
            json!({"max_output_tokens": 99}),
        ),
        (
            Mistral,
            "modern",
            &json!({"seed": 1, "max_completion_tokens": 9}),
            json!({"random_seed": 1, "max_tokens": 9}),
        ),
        (Anthropic, "classic", &common, json!({"temperature": 0.5, "max_tokens": 99, "stop_sequences": ["END"]})),
        (Anthropic, "modern", &effort, json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}})),
        (
            Gemini,
            "modern",
            &common,
            json!({"generationConfig": {"temperature": 0.5, "maxOutputTokens": 99, "stopSequences": ["END"]}}),
        ),
        (
            Gemini,
            "modern",
            &json_mode,
            json!({"generationConfig": {"topP": 0.5, "responseMimeType": "application/json"}}),
        ),
        (Gemini, "modern", &effort, json!({"generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}}})),
        (Gemini, "modern", &json!({"seed": 1, "top_k": 3}), json!({"generationConfig": {"seed": 1, "topK": 3}})),
        (Ollama, "modern", &common, json!({"options": {"temperature": 0.5, "num_predict": 99, "stop": ["END"]}})),
        (Ollama, "modern", &json_mode, json!({"options": {"top_p": 0.5}, "format": "json"})),
        (Ollama, "modern", &effort, json!({"think": true})),
        (
            Ollama,
            "modern",
            &json!({"num_ctx": 512, "keep_alive": "1h"}),
            json!({"options": {"num_ctx": 512}, "keep_alive": "1h"}),
        ),
        (
            Bedrock,
            "classic",
            &common,
            json!({"inferenceConfig": {"temperature": 0.5, "maxTokens": 99, "stopSequences": ["END"]}}),
        ),
        (Bedrock, "modern", &effort, json!({"additionalModelRequestFields": {"thinking": {"type": "adaptive"}}})),
        (Bedrock, "modern", &json!({"top_k": 3}), json!({"additionalModelRequestFields": {"top_k": 3}})),
    ] {
        let mock = Mock::saying(provider, "Hello");
        let result = mock.serves(with_params(params)).env("LEAT_MODEL", &provider.model(model)).run(json!({}));
        assert_eq!(warnings(&result), "", "{provider:?}");
        assert_like(&mock.last().json(), sent);
        mock.assert_refused_nothing();
    }
}

#[test]
fn a_refused_parameter_is_left_out_with_a_warning_and_the_others_stay() {
    let sampling = json!({"temperature": 0.5, "top_p": 0.5});
    let effort = json!({"reasoning_effort": "low"});
    let both: &[&str] = &["temperature", "top_p"];
    for (provider, model, params, left_out) in [
        (OpenAi, "modern", &sampling, both),
        (Azure, "modern", &sampling, both),
        (OpenAiResponses, "modern", &sampling, both),
        (Anthropic, "modern", &sampling, both),
        (VertexClaude, "modern", &sampling, both),
        (Bedrock, "modern", &sampling, both),
        (Anthropic, "classic", &sampling, &["top_p"]),
        (Anthropic, "classic", &json!({"seed": 1}), &["seed"]),
        (OpenAi, "classic", &effort, &["reasoning_effort"]),
        (OpenAiResponses, "classic", &effort, &["reasoning_effort"]),
        (OpenAiResponses, "classic", &json!({"stop": "END"}), &["stop"]),
        (Ollama, "classic", &effort, &["reasoning_effort"]),
        (Groq, "modern", &json!({"stop": "END", "store": true}), &["store"]),
        (Gemini, "modern", &json!({"presence_penalty": 0.5, "seed": 1}), &["presence_penalty"]),
        (Gemini, "modern", &json!({"reasoning_effort": "none"}), &["reasoning_effort"]),
        (Bedrock, "modern", &json!({"seed": 1}), &["seed"]),
    ] {
        let mock = Mock::saying(provider, "Hello");
        let model = provider.model(model);
        let mut params = params.clone();
        params["max_tokens"] = 777.into();
        let result = mock.serves(with_params(&params)).env("LEAT_MODEL", &model).run(json!({}));
        let expected = left_out.iter().map(|name| format!("`{model}` does not take `{name}`, so it was left out"));
        assert_eq!(warnings(&result), expected.collect::<Vec<_>>().join("\n"));
        assert_has(&mock.last().body, &["777"]);
    }
}

#[test]
fn a_refusal_is_understood_in_other_providers_words() {
    let detail =
        json!([{"type": "extra_forbidden", "loc": ["body", "top_k"], "msg": "Extra inputs are not permitted"}]);
    for (status, body, left_out) in [
        (400, json!({"code": "invalid-argument", "error": "Model grok does not support parameter topK."}), "top_k"),
        (422, json!({"object": "error", "message": {"detail": detail}}), "top_k"),
        (400, json!({"error": {"message": "This is not supported.", "param": "top_k"}}), "top_k"),
        (400, json!({"error": {"message": "Reasoning is mandatory and cannot be disabled."}}), "reasoning_effort"),
        (400, json!({"error": {"message": "Unknown parameter: 'stream_options'."}}), "stream_options"),
    ] {
        let mock = Mock::start(OpenRouter, &[json!({"status": status, "body": body}), json!("Hello")]);
        mock.serves(with_params(&json!({"reasoning_effort": "none", "top_k": 3}))).outputs(json!({}));
        let mut expected = mock.taken()[0].json();
        expected.as_object_mut().unwrap().remove(left_out).unwrap();
        assert_eq!(mock.last().json(), expected);
    }
}

#[test]
fn a_process_is_refused_each_thing_once() {
    let mock = Mock::saying(Anthropic, "Hello");
    let flow = "steps: [{id: thrice, loop: {max: 3, output: '{{ a.text }}', steps: [{id: a, type: llm, prompt: Hi, completion_params: {temperature: 0}}]}}]
outputs: {}";
    assert_has(&warnings(&mock.serves(Folder::with_flow(flow)).run(json!({}))), &["`temperature`"]);
    assert_eq!([mock.refusals().len(), mock.taken().len()], [1, 3]);
}

#[test]
fn a_value_out_of_range_fails_the_step() {
    let mock = Mock::saying(OpenAi, "Hello");
    assert_has(
        &mock.serves_classic(with_params(&json!({"temperature": 3}))).error(json!({})),
        &["above maximum value"],
    );
    assert_eq!(mock.server.requests().len(), 1);
}

#[test]
fn max_tokens_is_lowered_to_the_models_limit() {
    for provider in [OpenAi, DeepSeek, Anthropic, Vertex, Bedrock] {
        let mock = Mock::saying(provider, "Hello");
        let result = mock.serves_classic(with_params(&json!({"max_tokens": 100_000}))).run(json!({}));
        assert_has(&warnings(&result), &[&format!("writes at most {MOST_TOKENS} tokens")]);
        assert_has(&mock.last().body, &[&MOST_TOKENS.to_string()]);
    }
    for message in [
        "max_tokens参数非法：限制数值范围[1,4000]",
        "input length and `max_tokens` exceed context limit: 96 + 8000 > 4096",
        "'max_tokens' is too large: 8000. This model's maximum context length is 4096 tokens (8000 > 4096 - 96).",
        "This model's maximum context length is 4096 tokens. You requested 8096 (96 in the messages, 8000 in the completion).",
    ] {
        let mock = Mock::start(OpenRouter, &[error(400, message), json!("Hello")]);
        let result = mock.serves(with_params(&json!({"max_tokens": 8000}))).run(json!({}));
        assert_has(&warnings(&result), &["`max_tokens` was lowered"]);
        assert_eq!(mock.last().json()["max_tokens"], 4000, "{message}");
    }
}

#[test]
fn an_older_model_is_asked_to_reason_by_a_budget() {
    let thinking = json!({"thinking": {"type": "enabled", "budget_tokens": 8000}});
    for (provider, sent) in [
        (Anthropic, thinking.clone()),
        (Bedrock, json!({"additionalModelRequestFields": thinking})),
        (Gemini, json!({"generationConfig": {"thinkingConfig": {"thinkingBudget": 8000}}})),
    ] {
        let mock = Mock::saying(provider, "Hello");
        assert_eq!(warnings(&say(&mock.serves_classic(agent("reasoning: true")), "Hi")), "");
        assert_like(&mock.last().json(), sent);
    }
}

#[test]
fn a_schema_goes_in_the_requests_own_field_or_else_in_a_system_message() {
    for provider in ALL {
        let field = match provider {
            OpenAi | Azure | Mistral => Some("/response_format/json_schema/schema"),
            OpenAiResponses => Some("/text/format/schema"),
            Anthropic | VertexClaude => Some("/output_config/format/schema"),
            Gemini | Vertex => Some("/generationConfig/responseJsonSchema"),
            Ollama => Some("/format"),
            DeepSeek | Groq | OpenRouter | Bedrock => None,
        };
        let mock = Mock::saying(provider, r#"{"stars": 4}"#);
        let outputs = mock.serves(step(&format!("prompt: Hi, {STARS}"))).outputs(json!({}));
        assert_eq!(outputs["data"], json!({"stars": 4}));
        let sent = mock.last().json();
        match field {
            Some(field) => assert_eq!(sent.pointer(field).unwrap()["required"], json!(["stars"]), "{provider:?}"),
            None => assert_has(&sent.get("system").unwrap_or(&sent["messages"][0]).to_string(), &["stars", "minimum"]),
        }
        mock.assert_refused_nothing();
    }
}

#[test]
fn a_schema_whose_field_is_refused_goes_in_a_system_message() {
    let mock = Mock::saying(DeepSeek, r#"{"stars": 4}"#);
    let folder = step(&format!("prompt: Hi, {STARS}")).file("leat.toml", "[providers.deepseek]\njson_schema = true");
    assert_eq!(mock.serves(folder).outputs(json!({}))["data"]["stars"], 4);
    assert_eq!(mock.refusals(), ["This response_format type is unavailable now"]);
    assert_has(&mock.last().json()["messages"][0].to_string(), &["system", "stars"]);
}

#[test]
fn anthropic_is_told_of_bounds_in_words_and_its_reply_is_held_to_them() {
    let mock = Mock::saying(Anthropic, r#"{"stars": 0}"#);
    assert_has(&mock.serves(step(&format!("prompt: Hi, {STARS}"))).error(json!({})), &["less than the minimum of 1"]);
    let schema = &mock.last().json()["output_config"]["format"]["schema"];
    assert_eq!(schema["properties"]["stars"], json!({"type": "integer", "description": "(minimum: 1)"}));
}

#[test]
fn a_prompt_of_only_system_messages_is_taken_everywhere() {
    for provider in ALL {
        let mock = Mock::saying(provider, "Hello");
        mock.serves(step("prompt_template: [{role: system, text: First}, {role: system, text: Second}]"))
            .outputs(json!({}));
        assert_has(&mock.last().body, &["First", "Second"]);
        mock.assert_refused_nothing();
    }
}

#[test]
fn images_and_pdfs_go_in_each_protocols_form_and_ollama_takes_no_pdf() {
    let flow =
        "inputs: {doc: {type: file}}\nsteps: [{id: a, type: llm, prompt: Hi, files: '{{ inputs.doc }}'}]\noutputs: {}";
    for (provider, file, place, data) in [
        (OpenAi, "a.png", "/messages/0/content/1/image_url/url", "data:image/png;base64,YWJj"),
        (OpenAi, "a.pdf", "/messages/0/content/1/file/file_data", "data:application/pdf;base64,YWJj"),
        (OpenAiResponses, "a.png", "/input/0/content/1/image_url", "data:image/png;base64,YWJj"),
        (OpenAiResponses, "a.pdf", "/input/0/content/1/file_data", "data:application/pdf;base64,YWJj"),
        (Anthropic, "a.pdf", "/messages/0/content/0/source/data", "YWJj"),
        (Gemini, "a.pdf", "/contents/0/parts/1/inlineData/data", "YWJj"),
        (Bedrock, "a.png", "/messages/0/content/1/image/source/bytes", "YWJj"),
        (Bedrock, "a.pdf", "/messages/0/content/1/document/source/bytes", "YWJj"),
        (Ollama, "a.png", "/messages/0/images/0", "YWJj"),
    ] {
        let mock = Mock::saying(provider, "Hello");
        let folder = mock.serves(Folder::with_flow(flow)).file(file, "abc");
        folder.leat(&["run", "flow.yaml", "-i", &format!("doc=@{file}")]).exits(0);
        assert_eq!(mock.last().json().pointer(place), Some(&json!(data)), "{provider:?} {file}");
    }
    let folder = Mock::saying(Ollama, "Hello").serves(Folder::with_flow(flow)).file("a.pdf", "abc");
    assert_has(
        &folder.leat(&["run", "flow.yaml", "-i", "doc=@a.pdf"]).exits(1).stderr,
        &["only images", "extract-text"],
    );
}
