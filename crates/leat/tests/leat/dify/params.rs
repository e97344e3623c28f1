//! The parameters of model plugins.

use super::*;
use crate::support::{Server, assert_has};

/// The request, and the parameters that `check` says are not sent.
fn sent(provider: &str, params: Value) -> (Value, Vec<String>) {
    let server = Server::start(|_, reply| reply.text(400, "seen"));
    let model =
        json!({"provider": format!("langgenius/{provider}/{provider}"), "name": "m", "completion_params": params});
    let settings = format!("[providers.{provider}]\nbase_url = '{}'\nkey_env = 'KEY'", server.url);
    let folder = saved(&one_node("", with(llm("Hi"), json!({"model": model})), "n.text"))
        .file("leat.toml", settings)
        .env("KEY", "k");
    let warnings = folder.leat(&["check"]).exits(0).stderr;
    let names =
        warnings.split("warning[unsupported]: the parameter `").skip(1).map(|it| it.split('`').next().unwrap().into());
    assert_has(&folder.error(json!({})), &["seen"]);
    (server.requests()[0].json(), names.collect())
}

#[test]
fn anthropic_gets_its_token_limit_and_no_switches() {
    let params =
        json!({"max_tokens_to_sample": 99, "top_k": 3, "thinking": false, "thinking_budget": 1024, "context_1m": true});
    let (request, warned) = sent("anthropic", params);
    let messages = json!([{"role": "user", "content": "Hi"}]);
    assert_eq!(request, json!({"model": "m", "messages": messages, "stream": true, "max_tokens": 99, "top_k": 3}));
    assert_eq!(warned, ["context_1m"]);
}

#[test]
fn gemini_and_ollama_get_their_settings_nested() {
    let params = json!({"max_output_tokens": 99, "seed": 1, "grounding": true, "include_thoughts": false, "top_k": 3});
    let (request, warned) = sent("google", params);
    let contents = json!([{"role": "user", "parts": [{"text": "Hi"}]}]);
    assert_eq!(
        request,
        json!({"contents": contents, "generationConfig": {"maxOutputTokens": 99, "seed": 1, "topK": 3}})
    );
    assert_eq!(warned, ["grounding"]);

    let (request, warned) = sent("ollama", json!({"num_predict": 9, "format": "json", "num_ctx": 32000}));
    assert_eq!(request["options"], json!({"num_predict": 9, "num_ctx": 32000}));
    assert_eq!(request["format"], "json");
    assert_eq!(warned, [""; 0]);
}

#[test]
fn a_compatible_provider_keeps_what_it_takes() {
    let kept = json!({"enable_thinking": true, "thinking_budget": 512, "top_k": 3, "frequency_penalty": 0.5});
    let (request, warned) = sent("siliconflow", with(kept.clone(), json!({"max_new_tokens": 7, "thinking": true})));
    kept.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&request[name], value));
    assert_eq!(
        (&request["max_tokens"], request.get("max_new_tokens"), request.get("thinking")),
        (&json!(7), None, None)
    );
    assert_eq!(warned, ["thinking"]);
}

#[test]
fn bedrocks_labels_become_the_ids_of_its_models() {
    let server = Server::start(|_, reply| reply.text(400, "seen"));
    for (label, region, id) in [
        ("Claude 4.6 Sonnet", json!("global"), "global.anthropic.claude-sonnet-4-6"),
        ("Claude 4.6 Sonnet", json!("japan"), "jp.anthropic.claude-sonnet-4-6"),
        ("Nova Pro V1", json!("global"), "eu.amazon.nova-pro-v1%3A0"),
        ("Nova Pro", json!(true), "eu.amazon.nova-pro-v1%3A0"),
        ("Nova Pro", json!("disabled"), "amazon.nova-pro-v1%3A0"),
        ("Qwen3 32B", json!("disabled"), "qwen.remapped"),
    ] {
        let params = json!({"model_name": label, "cross-region": region, "top_k": 0, "max_tokens": 9});
        let model = json!({"provider": "langgenius/bedrock/bedrock", "name": "family", "completion_params": params});
        let folder = saved(&one_node("", with(llm("Hi"), json!({"model": model})), "n.text"))
            .file("leat.toml", "[remap]\n'bedrock/Qwen3 32B' = 'bedrock/qwen.remapped'")
            .file(".env", "AWS_REGION=eu-west-1\nAWS_BEARER_TOKEN_BEDROCK=k\nAWS_EC2_METADATA_DISABLED=true")
            .env("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &server.url);
        assert_has(&folder.error(json!({})), &["seen"]);
        let request = server.requests().pop().unwrap();
        assert_eq!(request.path, format!("/model/{id}/converse-stream"));
        let messages = json!([{"role": "user", "content": [{"text": "Hi"}]}]);
        assert_eq!(request.json(), json!({"messages": messages, "inferenceConfig": {"maxTokens": 9}}));
    }
}
