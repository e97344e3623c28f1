//! Agents' turns that paused inside a tool. The reasoning that came with the call has to go back with its result.

use serde_json::{Value, json};

use super::{REPLY, Store};
use crate::support::assert_has;
use crate::support::serving::assert_like;

/// Approves the refund, and gives the request that takes its result to the model.
fn finish_turn(store: &Store, provider: &str) -> Value {
    assert_like(&store.approve(provider), json!({"status": "succeeded", "answer": REPLY}));
    assert_eq!(store.shop.paths(), [format!("/pay/{provider}")]);
    store.model_request()
}

fn last_two(messages: &Value) -> &[Value; 2] {
    messages.as_array().unwrap().last_chunk().unwrap()
}

pub fn anthropic_gets_its_thinking_blocks_back(store: Store) {
    let request = finish_turn(&store, "anthropic");
    let [call, result] = last_two(&request["messages"]);
    let blocks = json!([
        {"type": "thinking", "thinking": "A refund is due.", "signature": "c2lnbmVk"},
        {"type": "redacted_thinking", "data": "cmVkYWN0ZWQ="},
        {"type": "tool_use", "id": "toolu_stored", "name": "refund", "input": {"id": "anthropic"}},
    ]);
    assert_like(call, json!({"role": "assistant", "content": blocks}));
    assert_like(result, json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_stored"}]}));
    assert_has(&result.to_string(), &["new /pay/anthropic"]);
}

pub fn gemini_gets_its_thought_signature_back(store: Store) {
    let request = finish_turn(&store, "gemini");
    let [call, result] = last_two(&request["contents"]);
    assert_eq!(call["role"], "model");
    let part = call["parts"].as_array().unwrap().iter().find(|part| part.get("functionCall").is_some());
    let wanted = json!({"functionCall": {"name": "refund", "args": {"id": "gemini"}}, "thoughtSignature": "c2lnbmVk"});
    assert_like(part.expect("a call"), wanted);
    assert_like(result, json!({"parts": [{"functionResponse": {"name": "refund"}}]}));
    assert_has(&result.to_string(), &["new /pay/gemini"]);
}

pub fn deepseek_gets_its_reasoning_back(store: Store) {
    let request = finish_turn(&store, "deepseek");
    let [call, result] = last_two(&request["messages"]);
    let calls = json!([{"id": "call_stored", "function": {"name": "refund"}}]);
    assert_like(call, json!({"role": "assistant", "reasoning_content": "A refund is due.", "tool_calls": calls}));
    assert_like(result, json!({"role": "tool", "tool_call_id": "call_stored"}));
    assert_has(&result.to_string(), &["new /pay/deepseek"]);
}
