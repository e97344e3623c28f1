//! An agent's tool calls, and what has to go back with their results.

use super::mock::*;
use super::*;
use crate::support::assert_has;
use crate::support::serving::assert_like;

const CALCULATOR: &str = "tools: [calculator]";

#[test]
fn a_call_goes_back_with_its_result_and_with_the_reasoning_that_its_provider_wants() {
    for provider in ALL {
        let mock = Mock::start(provider, &[sum(), json!("It is that.")]);
        assert_eq!(say(&mock.serves_classic(agent(CALCULATOR)), "Sum")["answer"], "It is that.", "{provider:?}");
        let sent = mock.last().body;
        assert_has(&sent, &["6*7", "42"]);
        let has_reasoning = sent.contains(THOUGHT) || sent.contains(SIGNATURE);
        assert_eq!(has_reasoning, !matches!(provider, OpenAi | Azure | Groq | Mistral), "{provider:?}: {sent}");
        mock.assert_refused_nothing();
    }
}

#[test]
fn responses_stores_nothing_and_leaves_caching_and_optional_inputs_alone() {
    let mock = Mock::saying(OpenAiResponses, "Hello");
    say(&mock.serves(agent(CALCULATOR)), "Hi");
    let sent = mock.last().json();
    assert_like(
        &sent,
        json!({"store": false, "include": ["reasoning.encrypted_content"], "tools": [{"strict": false}]}),
    );
    assert_eq!(sent.get("prompt_cache_options"), None);
}

#[test]
fn a_model_that_needs_responses_for_tools_goes_there_unless_the_protocol_is_set() {
    for provider in [OpenAi, Azure] {
        let mock = Mock::start(provider, &[sum(), json!("42")]);
        assert_eq!(say(&mock.serves(agent(CALCULATOR)), "Sum")["answer"], "42");
        assert_has(&mock.last().path, &["/responses"]);
        assert_eq!(mock.refusals().len(), 1);
    }
    let folder = agent(CALCULATOR).file("leat.toml", "[providers.openai]\nprotocol = 'openai'");
    let done = Mock::saying(OpenAi, "Hello").serves(folder).leat(&["run", "flow.yaml", "-q", "Sum"]).exits(1);
    assert_has(&done.stderr, &["use /v1/responses"]);
}

#[test]
fn the_last_round_forbids_calls_in_the_way_that_each_provider_takes() {
    for (provider, place, expected) in [
        (Anthropic, "/tool_choice/type", Some("none")),
        (Anthropic, "/tools/0/name", Some("calculator")),
        (OpenAiResponses, "/tool_choice", Some("none")),
        (Gemini, "/toolConfig/functionCallingConfig/mode", Some("NONE")),
        (Bedrock, "/additionalModelRequestFields/tool_choice/type", Some("none")),
        (Mistral, "/tools", None),
        (Ollama, "/tools", None),
    ] {
        let mock = Mock::start(provider, &[sum(), json!("42")]);
        say(&mock.serves(agent(CALCULATOR)).file("leat.toml", "[limits]\ntool_rounds = 1"), "Sum");
        assert_eq!(mock.last().json().pointer(place), expected.map(Value::from).as_ref(), "{provider:?}");
        mock.assert_refused_nothing();
    }
}

#[test]
fn a_tool_named_web_search_is_a_function_like_any_other() {
    for (provider, tool) in [
        (OpenAi, json!({"type": "function", "function": {"name": "web_search"}})),
        (OpenAiResponses, json!({"type": "function", "name": "web_search"})),
        (Anthropic, json!({"name": "web_search", "input_schema": {"type": "object"}})),
        (Gemini, json!({"functionDeclarations": [{"name": "web_search"}]})),
    ] {
        let mock = Mock::saying(provider, "Hello");
        say(&mock.serves_classic(agent("tools: [web_search]")).env("SEARXNG_URL", &mock.server.url), "Hi");
        assert_like(&mock.last().json()["tools"], json!([tool]));
    }
}

#[test]
fn calls_are_told_apart_by_their_ids_whatever_their_indexes() {
    for indexes in [[None, None], [Some(0), Some(0)], [Some(1), Some(2)]] {
        let call = |index: Option<u8>, id: &str, expression: &str| {
            let function = json!({"name": "calculator", "arguments": json!({"expression": expression}).to_string()});
            json!({"choices": [{"delta": {"tool_calls": [{"index": index, "id": id, "function": function}]}}]})
        };
        let finish = json!({"choices": [{"finish_reason": "tool_calls"}]});
        let calls = stream_of(&[call(indexes[0], "a", "6*7"), call(indexes[1], "b", "8*9"), finish]);
        let mock = Mock::start(OpenAi, &[calls, json!("Done")]);
        say(&mock.serves_classic(agent(CALCULATOR)), "Sum");
        let messages = mock.last().json()["messages"].take();
        let [.., first, second] = messages.as_array().unwrap().as_slice() else { panic!("{messages}") };
        assert_has(&first.to_string(), &[r#""a""#, "42"]);
        assert_has(&second.to_string(), &[r#""b""#, "72"]);
    }
}
