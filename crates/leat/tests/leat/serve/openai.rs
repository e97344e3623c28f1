use serde_json::json;

use super::*;
use crate::support::serving::assert_like;

const COMPLETE: &str = "/v1/chat/completions";

fn saying(content: Value) -> Value {
    json!({"model": "flow", "messages": [{"role": "user", "content": content}]})
}

#[test]
fn models_are_the_chatflows_and_published_agents_of_a_key() {
    let served = Folder::with_flow(PARROT)
        .file("job.yaml", "kind: workflow\nname: job\nsteps: [{id: a, type: llm, prompt: a}]\noutputs: {}")
        .file("desk.yaml", "kind: agent\nname: desk\npublished: true")
        .file("draft.yaml", "kind: agent\nname: draft")
        .serve();
    let admin = served.admin();
    let app = served.app("flow");
    assert_eq!(column(&admin.get("/v1/models").ok()["data"], "id"), json!(["desk", "flow"]));
    assert_like(&app.get("/v1/models").ok(), json!({"object": "list", "data": [{"id": "flow", "object": "model"}]}));
    for (client, model) in [(&app, "desk"), (&admin, "draft"), (&admin, "job")] {
        assert_eq!(client.get(&format!("/v1/models/{model}")).is(404)["error"]["code"], "model_not_found");
    }
    served.app("draft").post(CHAT, ask(json!({}))).refused(400, "app_unavailable");
}

#[test]
fn the_client_holds_the_conversation() {
    let world = World::new();
    let flow = "inputs: {shop: {type: string}}
steps: [{id: say, type: llm, prompt: '{{ sys.query }}', memory: 1}]
answer: '{{ say.text }} {{ sys.turn }} {{ inputs.shop }}'";
    let served = world.folder(flow).serve();
    let said = [("system", "s"), ("user", "a"), ("assistant", "A"), ("user", "b"), ("assistant", "B"), ("user", "c")];
    let messages = said.map(|(role, content)| json!({"role": role, "content": content}));
    let reply = served
        .app("flow")
        .post(COMPLETE, json!({"model": "flow", "messages": messages, "metadata": {"shop": "Oslo"}, "temperature": 1}))
        .ok();
    let choice =
        json!({"index": 0, "message": {"role": "assistant", "content": "Heard c 3 Oslo"}, "finish_reason": "stop"});
    assert_like(
        &reply,
        json!({"object": "chat.completion", "model": "flow", "choices": [choice], "usage": {"total_tokens": 10}}),
    );
    assert_eq!(column(&world.server.requests()[0].json()["messages"], "content"), json!(["b", "B", "c"]));
}

#[test]
fn a_stream_has_a_role_text_a_reason_and_usage() {
    let served = World::new().folder(PARROT).serve();
    let mut request = saying(json!([{"type": "text", "text": "hi"}]));
    (request["stream"], request["stream_options"]) = (json!(true), json!({"include_usage": true}));
    let chunks = served.app("flow").post(COMPLETE, request).events();
    assert_eq!(joined(&chunks, "/choices/0/delta/content"), "Heard hi");
    assert_eq!(chunks[0]["choices"][0]["delta"]["role"], "assistant");
    assert_like(
        &json!(chunks[chunks.len() - 3..]),
        json!([{"choices": [{"finish_reason": "stop"}]}, {"choices": [], "usage": {"total_tokens": 10}}, "[DONE]"]),
    );
}

#[test]
fn a_picture_becomes_one_of_the_files() {
    let served = Folder::with_flow("answer: '{{ sys.files[0].mime_type }} {{ sys.files[0].size }}'").serve();
    let app = served.app("flow");
    let show = |data: &str| {
        app.post(
            COMPLETE,
            saying(json!([{"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{data}")}}])),
        )
    };
    assert_eq!(show("AAEC").ok()["choices"][0]["message"]["content"], "image/png 3");
    show("?").is(400);
}

#[test]
fn errors_have_openais_shape() {
    let served = World::new().folder(PARROT).serve();
    let app = served.app("flow");
    let mut failing = saying(json!("fail"));
    let shape = |code: &str| json!({"error": {"type": "invalid_request_error", "code": code, "param": null}});
    assert_like(&served.stranger().post(COMPLETE, saying(json!("hi"))).is(401), shape("invalid_api_key"));
    assert_like(&app.post(COMPLETE, json!({"model": "flow", "messages": []})).is(400), shape("invalid_param"));
    assert_like(&app.send("POST", COMPLETE, "{").is(400), shape("invalid_param"));
    assert_like(&app.post(COMPLETE, failing.clone()).is(400), shape("completion_request_error"));
    failing["stream"] = true.into();
    assert_like(&app.post(COMPLETE, failing).events()[1], shape("completion_request_error"));
}

#[test]
fn a_reply_at_the_token_limit_ends_with_length() {
    let model = Server::scripted_model(&vec![json!({"text": "Once upon", "finish": "length"}); 2]);
    let served = Folder::with_flow(PARROT).served_by(&model).serve();
    let app = served.app("flow");
    let mut request = saying(json!("hi"));
    let details =
        json!({"prompt_tokens_details": {"cached_tokens": 0}, "completion_tokens_details": {"reasoning_tokens": 0}});
    assert_like(
        &app.post(COMPLETE, request.clone()).ok(),
        json!({"choices": [{"finish_reason": "length"}], "usage": details}),
    );
    request["stream"] = true.into();
    assert_eq!(joined(&app.post(COMPLETE, request).events(), "/choices/0/finish_reason"), "length");
}

#[test]
fn the_providers_fault_is_a_502_and_a_filter_is_the_clients() {
    let replies =
        [json!({"status": 503}), json!({"status": 401}), json!({"finish": "content_filter"}), json!({"status": 503})];
    let flow = PARROT.replace("memory: 5", "retry: {enabled: false}");
    let served = Folder::with_flow(&flow).served_by(&Server::scripted_model(&replies)).serve();
    let app = served.app("flow");
    let mut request = saying(json!("hi"));
    for (status, code) in [(502, "provider_error"), (502, "provider_error"), (400, "content_filter")] {
        assert_eq!(app.post(COMPLETE, request.clone()).is(status)["error"]["code"], code);
    }
    request["stream"] = true.into();
    assert_eq!(joined(&app.post(COMPLETE, request).events(), "/error/code"), "provider_error");
}
