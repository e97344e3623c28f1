//! What a step makes of each way in which a reply can end.

use super::mock::*;
use super::*;
use crate::support::assert_has;

#[test]
fn a_whole_reply_gives_its_text_reasoning_model_and_usage() {
    for provider in ALL {
        let mock = Mock::saying(provider, "Grüße, 世界");
        let result = mock.serves(hello()).run(json!({}));
        let expected = json!({
            "text": "Grüße, 世界",
            "reasoning": if matches!(provider, OpenAi | Azure) { "" } else { THOUGHT },
            "model": if provider == Bedrock { provider.model("modern") } else { format!("{}/snapshot", provider.name()) },
            "finish_reason": "stop",
            "usage": {
                "prompt_tokens": 10,
                "completion_tokens": 5,
                "total_tokens": 15,
                "cached_tokens": if provider == Ollama { 0 } else { 4 },
                "reasoning_tokens": if matches!(provider, Ollama | Bedrock) { 0 } else { 2 },
                "cost": null,
            },
        });
        assert_eq!(result["outputs"], expected, "{provider:?}: {result}");
        assert_eq!(result["usage"], expected["usage"]);
        assert_eq!(warnings(&result), "");
        mock.assert_refused_nothing();
    }
}

#[test]
fn the_token_limit_is_a_warning_and_with_a_schema_a_failure() {
    for (provider, finish) in [
        (OpenAi, "length"),
        (OpenAiResponses, "max_output_tokens"),
        (Anthropic, "max_tokens"),
        (Anthropic, "model_context_window_exceeded"),
        (Gemini, "MAX_TOKENS"),
        (Gemini, "CONTINUATION"),
        (Ollama, "length"),
        (Bedrock, "max_tokens"),
    ] {
        let mock = Mock::start(provider, &[json!({"text": r#"{"stars": 1}"#, "finish": finish})]);
        let result = mock.serves(hello()).run(json!({}));
        assert_has(&warnings(&result), &["cut off at its output limit"]);
        assert_eq!(result["outputs"]["finish_reason"], "length", "{provider:?}");
        let error = mock.serves(step(&format!("prompt: Hi, {STARS}"))).error(json!({}));
        assert_has(&error, &["cut off at the token limit", "raise `max_tokens`"]);
    }
}

#[test]
fn a_refusal_or_a_filter_fails_the_step_with_its_reason_and_is_not_tried_again() {
    let ending = |finish: &str| json!({"text": "I cannot help", "finish": finish});
    let filtered = json!({"error": {"message": "The prompt triggered the policy", "code": "content_filter"}});
    for (provider, reply, reason) in [
        (OpenAi, ending("refusal"), "the model refused: I cannot help"),
        (OpenAi, ending("content_filter"), "content_filter"),
        (OpenAiResponses, ending("refusal"), "the model refused: I cannot help"),
        (OpenAiResponses, ending("content_filter"), "content_filter"),
        (Azure, json!({"status": 400, "body": filtered}), "The prompt triggered the policy"),
        (Anthropic, ending("refusal"), "refusal (cyber)"),
        (Gemini, json!({"finish": "SAFETY"}), "SAFETY"),
        (Gemini, ending("RECITATION"), "RECITATION"),
        (Gemini, stream_of(&[json!({"promptFeedback": {"blockReason": "OTHER"}})]), "OTHER in the prompt"),
        (Bedrock, ending("guardrail_intervened"), "guardrail_intervened"),
    ] {
        let mock = Mock::start(provider, &[reply]);
        let result = mock.serves(hello()).run(json!({}));
        assert_eq!(result["error"]["cause"], "content_filter", "{provider:?}: {result}");
        assert_has(result["error"]["message"].as_str().unwrap(), &[reason]);
        assert_eq!(mock.taken().len(), 1, "{provider:?}");
    }
}

#[test]
fn an_error_in_mid_stream_or_a_cut_stream_is_tried_again_and_then_fails() {
    for provider in ALL {
        for (fault, reason) in [("breaks", "Overloaded just now"), ("cut", "ended before it was complete")] {
            let broken = json!({"text": "Half", fault: true});
            let mock = Mock::start(provider, &[broken.clone(), broken.clone(), broken, json!("Whole")]);
            let folder = mock.serves(hello());
            assert_has(&folder.error(json!({})), &["after 2 attempts", reason]);
            assert_eq!(folder.outputs(json!({}))["text"], "Whole", "{provider:?}");
        }
    }
}

#[test]
fn a_reply_that_its_provider_calls_broken_is_no_answer() {
    for (provider, finish) in [
        (OpenRouter, "error"),
        (DeepSeek, "insufficient_system_resource"),
        (OpenAiResponses, "reasoning_deadline_exceeded"),
        (Anthropic, "schema_enforcement_failed"),
        (Gemini, "MALFORMED_FUNCTION_CALL"),
        (Gemini, "A_NEW_REASON"),
        (Bedrock, "malformed_model_output"),
    ] {
        let mock = Mock::start(provider, &[json!({"text": "Half", "finish": finish})]);
        assert_has(&mock.serves(hello()).error(json!({})), &["broke off", finish]);
    }
}

#[test]
fn text_that_has_gone_to_the_client_is_not_asked_for_again() {
    let mock = Mock::start(Anthropic, &[json!({"text": "Half", "breaks": true})]);
    let folder = mock.serves(Folder::with_flow("steps: [{id: a, type: llm, prompt: Hi}]\nanswer: '{{ a.text }}'"));
    let done = folder.leat(&["run", "flow.yaml"]).exits(1);
    assert_eq!(done.stdout, "Half\n");
    assert_has(&done.stderr, &["Overloaded just now"]);
    assert_eq!(mock.taken().len(), 1);
}

#[test]
fn compatible_servers_are_read_however_they_bend_the_protocol() {
    let chunk = |index: u8, delta: Value| json!({"choices": [{"index": index, "delta": delta}]});
    let stop = json!({"choices": [{"finish_reason": "stop"}]});
    let blank_call = json!([{"index": 0, "id": "", "function": {"name": "", "arguments": ""}}]);
    let whole = json!({"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]});
    for (params, reply) in [
        (json!({}), stream_of(&[chunk(0, json!({"content": "Hello"})), stop.clone()])),
        (json!({}), stream_of(&[json!({"choices": null, "error": null}), whole.clone()])),
        (
            json!({}),
            stream_of(&[chunk(1, json!({"content": "Hel"})), chunk(2, json!({"content": "lo"})), stop.clone()]),
        ),
        (
            json!({"n": 2}),
            stream_of(&[chunk(0, json!({"content": "Hello"})), chunk(1, json!({"content": "Hi"})), stop.clone()]),
        ),
        (json!({}), stream_of(&[chunk(0, json!({"content": "Hello", "tool_calls": blank_call})), stop.clone()])),
        (json!({}), json!({"status": 200, "header": "content-type: application/json", "body": whole})),
    ] {
        let outputs = Mock::start(OpenAi, std::slice::from_ref(&reply)).serves(with_params(&params)).outputs(json!({}));
        assert_eq!([&outputs["text"], &outputs["finish_reason"]], ["Hello", "stop"], "{reply}");
        assert_eq!(outputs["model"], "openai/modern");
    }
}

#[test]
fn a_web_page_at_the_address_is_no_reply() {
    let mock =
        Mock::start(OpenAi, &[json!({"status": 200, "header": "content-type: text/html", "body": "<p>Sign in"})]);
    assert_has(&mock.serves(hello()).error(json!({})), &["cannot be read: <p>Sign in", "`base_url`"]);
}

#[test]
fn response_bytes_bounds_a_line_a_text_and_an_errors_body() {
    let limited =
        |mock: &Mock| mock.serves(hello()).file("leat.toml", "[limits]\nresponse_bytes = 2000").error(json!({}));
    let long = "a".repeat(3000);
    for provider in [OpenAi, OpenAiResponses, Anthropic, Gemini, Ollama, Bedrock] {
        assert_has(&limited(&Mock::saying(provider, &long)), &["larger than 2000 bytes", "response_bytes"]);
    }
    for provider in [OpenAi, Ollama] {
        let endless_line = json!({"status": 200, "body": format!("data: {long}")});
        assert_has(&limited(&Mock::start(provider, &[endless_line])), &["larger than 2000 bytes"]);
    }
    let body = format!("Seen{}Unseen", " ".repeat(3000));
    assert_has(&limited(&Mock::start(OpenAi, &[json!({"status": 400, "body": body})])), &["answered 400: Seen ("]);
}
