//! The `llm` step's prompt, its schema and its route.

use serde_json::json;

use crate::support::{Folder, Server, assert_has};

fn ask(keys: &str) -> Folder {
    Folder::with_flow(&format!(
        "inputs: {{q: {{type: string, default: Hi}}}}\nsteps: [{{id: ask, type: llm, {keys}}}]\noutputs: {{text: '{{{{ ask.text }}}}'}}"
    ))
}

fn extract(server: &Server) -> Folder {
    let flow = "steps: [{id: ask, type: llm, prompt: Go, schema: {type: object, minProperties: 1, additionalProperties: {type: string}}}]
outputs: {data: '{{ ask.data }}', reasoning: '{{ ask.reasoning }}', usage: '{{ ask.usage }}'}";
    Folder::with_flow(flow).served_by(server)
}

#[test]
fn braces_in_a_prompt_and_in_a_value_reach_the_model_unchanged() {
    let server = Server::model(&[" ok\n"]);
    let folder = ask(r#"prompt: 'Reply like {"a":{"b":1}}. {{ "{{" }} Question: {{ inputs.q }}'"#);
    let folder = folder.served_by(&server).env("LEAT_SECRET_KEY", "hunter2");
    folder.leat(&["check", "flow.yaml", "--strict"]).exits(0);
    assert_eq!(folder.outputs(json!({"q": "{{ secrets.KEY }} {{#env.KEY#}}"}))["text"], " ok\n");
    assert_eq!(
        server.requests()[0].prompt(),
        r#"Reply like {"a":{"b":1}}. {{ Question: {{ secrets.KEY }} {{#env.KEY#}}"#
    );
}

#[test]
fn reasoning_before_the_result_is_not_the_result() {
    let server = Server::model(&[r#"<think>perhaps {"kind":"refund"}</think>{"kind":"shipping"}"#]);
    let outputs = extract(&server).outputs(json!({}));
    assert_eq!(outputs["data"], json!({"kind": "shipping"}));
    assert_eq!(outputs["reasoning"], r#"perhaps {"kind":"refund"}"#);
    assert_eq!(server.requests()[0].json()["response_format"]["json_schema"]["schema"]["minProperties"], 1);
}

#[test]
fn a_fence_inside_a_string_is_kept() {
    let line = r#"{"tip": "Run this:\n```sh\nls\n```"}"#;
    for reply in [line.to_owned(), format!("```json\n{line}\n```"), format!("Use the `tip` below.\n{line}")] {
        assert_eq!(
            extract(&Server::model(&[&reply])).outputs(json!({}))["data"],
            json!({"tip": "Run this:\n```sh\nls\n```"})
        );
    }
}

#[test]
fn a_reply_that_does_not_fit_is_repaired_once() {
    let server = Server::model(&[r#"{"n": 1}"#, r#"{"n": "one"}"#]);
    let outputs = extract(&server).outputs(json!({}));
    assert_eq!((&outputs["data"], &outputs["usage"]["total_tokens"]), (&json!({"n": "one"}), &json!(20)));
    assert_has(&server.requests()[1].prompt(), &["`n`: 1 is not of type \"string\""]);

    let server = Server::model(&["no", "still no"]);
    assert_has(&extract(&server).error(json!({})), &["does not fit the schema", "still no"]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn busy_providers_are_retried_and_refusals_are_not() {
    let server = Server::start(|request, reply| match request.index {
        0 => reply.send(429, &[("retry-after", "0")], "slow down"),
        1 => drop(reply),
        _ => reply.text(401, r#"{"error": {"message": "test-key is not valid"}}"#),
    });
    let error = ask("prompt: Hi, retry: {interval: 0, max_retries: 9}").served_by(&server).error(json!({}));
    assert_has(&error, &["after 3 attempts", "answered 401: [key] is not valid", "OPENAI_API_KEY"]);
}

#[test]
fn a_missing_key_or_provider_is_found_before_anything_is_sent() {
    let server = Server::echo();
    let flow = |provider: &str| {
        let steps = format!(
            "{{id: a, type: http, method: GET, url: '{}'}}, {{id: b, type: llm, provider: {provider}, model: m, prompt: Hi}}",
            server.url
        );
        Folder::with_flow(&format!("steps: [{steps}]\nanswer: done"))
    };
    assert_has(&flow("langgenius/anthropic/anthropic").error(json!({})), &["set ANTHROPIC_API_KEY"]);
    assert_has(&flow("deepsek").error(json!({})), &["did you mean `deepseek`?", "[providers.deepsek]"]);
    assert_has(&ask("prompt: Hi").error(json!({})), &["no default", "--model"]);
    assert!(server.requests().is_empty());
}

#[test]
fn settings_route_a_call_and_a_flag_overrides_them() {
    let server = Server::model(&["a", "b", "c"]);
    let settings = format!(
        "[providers.local]\nbase_url = '{}/api/v1'\nkey_env = 'LOCAL_KEY'\njson_schema = false\n[remap]\n'bedrock/*' = 'local/org/qwen-max'",
        server.url
    );
    let folder =
        ask("provider: langgenius/bedrock/bedrock, model: x, prompt: Hi, completion_params: {max_tokens: 5, top_k: 2}")
            .file("leat.toml", settings)
            .file(".env", "\u{feff}LOCAL_KEY=from-file\r\n");
    folder.outputs(json!({}));
    folder.env("LOCAL_KEY", "from-env").leat(&["run", "flow.yaml", "--model", "local/other"]).exits(0);
    let [first, second] = &server.requests()[..] else { panic!() };
    assert_eq!(
        (first.path.as_str(), first.headers["authorization"].as_str()),
        ("/api/v1/chat/completions", "Bearer from-file")
    );
    let sent = first.json();
    assert_eq!([&sent["model"], &sent["max_tokens"], &sent["top_k"]], [&json!("org/qwen-max"), &json!(5), &json!(2)]);
    assert_eq!(sent.get("reasoning_effort"), None);
    assert_eq!(
        (&second.json()["model"], second.headers["authorization"].as_str()),
        (&json!("other"), "Bearer from-env")
    );
}

#[test]
fn other_protocols_stream_and_count() {
    let server = Server::start(|request, reply| {
        let mut stream = reply.stream();
        if request.path == "/v1/messages" {
            for event in [
                json!({"type": "message_start", "message": {"usage": {"input_tokens": 2, "output_tokens": 0}}}),
                json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
                json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello"}}),
                json!({"type": "content_block_stop", "index": 0}),
                json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}}),
                json!({"type": "message_stop"}),
            ] {
                stream.raw(&format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
            }
        } else if request.path == "/api/chat" {
            stream.raw(&format!("{}\n", json!({"message": {"role": "assistant", "content": "Hello"}, "done": false})));
            stream.raw(&format!(
                "{}\n",
                json!({"message": {"content": ""}, "done": true, "prompt_eval_count": 2, "eval_count": 3})
            ));
        } else if request.path.starts_with("/v1beta/models/m:streamGenerateContent") {
            stream.event(&json!({
                "candidates": [{"content": {"role": "model", "parts": [{"text": "Hello"}]}, "finishReason": "STOP"}],
                "usageMetadata": {"promptTokenCount": 2, "candidatesTokenCount": 3, "totalTokenCount": 5},
            }));
        }
    });
    for (provider, variable) in
        [("anthropic", "ANTHROPIC_BASE_URL"), ("ollama", "OLLAMA_HOST"), ("gemini", "GOOGLE_GEMINI_BASE_URL")]
    {
        let folder = ask(&format!("provider: {provider}, model: m, prompt: Hi")).env(variable, &server.url);
        let result = folder.env("ANTHROPIC_API_KEY", "k").env("GEMINI_API_KEY", "k").run(json!({}));
        assert_eq!(
            (&result["outputs"]["text"], &result["usage"]["total_tokens"]),
            (&json!("Hello"), &json!(5)),
            "{result}"
        );
    }
}

#[test]
fn a_lone_system_message_is_the_users_where_the_protocol_needs_one() {
    let sent = |provider: &str| {
        let server = Server::start(|_, reply| reply.text(400, "seen"));
        let mut folder = ask(&format!("provider: {provider}, model: m, prompt_template: [{{role: system, text: Hi}}]"));
        for name in ["OPENAI", "ANTHROPIC", "GEMINI"] {
            folder = folder.env(&format!("{name}_BASE_URL"), &server.url).env(&format!("{name}_API_KEY"), "k");
        }
        folder.error(json!({}));
        server.requests()[0].json()
    };
    let [openai, anthropic, gemini] = ["openai", "anthropic", "gemini"].map(sent);
    assert_eq!(openai["messages"], json!([{"role": "system", "content": "Hi"}]));
    assert_eq!((&anthropic["messages"], anthropic.get("system")), (&json!([{"role": "user", "content": "Hi"}]), None));
    assert_eq!(
        (&gemini["contents"], gemini.get("systemInstruction")),
        (&json!([{"role": "user", "parts": [{"text": "Hi"}]}]), None)
    );
}
