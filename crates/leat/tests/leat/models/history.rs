//! What a model is sent of a conversation's earlier turns.

use super::mock::*;
use super::*;
use crate::support::assert_has;

const REMEMBERS: &str = "steps:
  - {id: a, type: llm, memory: 9, prompt_template: [{role: system, text: Rules}, {role: user, text: '{{ sys.query }}'}]}
answer: '{{ a.text }}'";

/// Two of these fit the mock's context, and three do not.
fn long(word: &str) -> String {
    format!("{word} {}", "a".repeat(CONTEXT_BYTES * 35 / 100))
}

#[track_caller]
fn assert_goes_on_without_its_oldest_turn(mock: &Mock, folder: &Folder) {
    for word in ["First", "Second"] {
        assert_eq!(warnings(&say(folder, &long(word))), "");
    }
    assert_has(&warnings(&say(folder, &long("Third"))), &["its oldest turns were left out"]);
    let sent = mock.last().body;
    assert_has(&sent, &["Rules", "Second", "Third"]);
    assert!(!sent.contains("First"), "{sent}");
}

#[test]
fn a_conversation_that_outgrows_the_model_goes_on_and_is_kept_whole() {
    for provider in ALL {
        let mock = Mock::saying(provider, "Noted.");
        let folder = mock.serves(Folder::with_flow(REMEMBERS));
        assert_goes_on_without_its_oldest_turn(&mock, &folder);
        say(&folder, "Thanks");
        assert_has(&mock.server.requests()[4].body, &["First", "Thanks"]);
    }
}

#[test]
fn an_agents_oldest_turn_goes_with_its_tool_calls() {
    let mock = Mock::start(Bedrock, &[sum(), json!("Noted.")]);
    assert_goes_on_without_its_oldest_turn(&mock, &mock.serves(agent("soul: Rules\ntools: [calculator]")));
    assert!(!mock.last().body.contains("toolResult"));
}

#[test]
fn a_completion_prompt_loses_its_oldest_turns_too() {
    let mock = Mock::saying(OpenAi, "Noted.");
    let folder = mock.serves(Folder::with_flow(&REMEMBERS.replace("memory: 9", "memory: 9, mode: completion")));
    assert_goes_on_without_its_oldest_turn(&mock, &folder);
    assert_eq!(mock.last().prompt(), format!("Rules\n{}\nNoted.\n{}", long("Second"), long("Third")));
}

#[test]
fn a_prompt_that_is_too_long_alone_fails_at_once() {
    for (provider, hint) in [(OpenRouter, "shorten the prompt"), (Ollama, "raise `num_ctx`")] {
        let mock = Mock::saying(provider, "Noted.");
        let error = mock.serves(step(&format!("prompt: {}", "a".repeat(CONTEXT_BYTES)))).error(json!({}));
        assert_has(&error, &["context length", hint]);
        assert_eq!(mock.server.requests().len(), 1);
    }
}

#[test]
fn an_ollama_that_cuts_the_prompt_all_the_same_is_found_out() {
    let last_line = json!({"message": {"content": "Hello"}, "done": true, "prompt_eval_count": 512});
    let mock = Mock::start(Ollama, &[json!({"status": 200, "body": last_line})]);
    let result = mock.serves(with_params(&json!({"num_ctx": 512}))).run(json!({}));
    assert_has(&warnings(&result), &["Ollama cut the prompt"]);
}

#[test]
fn reasoning_does_not_return_in_a_later_turn_unless_the_provider_requires_it() {
    for provider in ALL {
        let mock = Mock::start(provider, &[sum(), json!("It is that.")]);
        let folder = mock.serves_classic(agent("tools: [calculator]"));
        say(&folder, "Sum");
        say(&folder, "Thanks");
        let sent = mock.last().body;
        assert_has(&sent, &["6*7", "It is that."]);
        assert_eq!(sent.matches(THOUGHT).count(), usize::from(provider == DeepSeek), "{provider:?}: {sent}");
        assert!(!sent.contains(SIGNATURE), "{provider:?}: {sent}");
        mock.assert_refused_nothing();
    }
}

#[test]
fn think_blocks_are_taken_out_of_earlier_answers() {
    for reply in ["<think>Perhaps not.</think>Yes.", "Perhaps not.\n</think>\n\nYes."] {
        for folder in [Folder::with_flow(REMEMBERS), agent("soul: Rules")] {
            let mock = Mock::saying(OpenAi, reply);
            let folder = mock.serves(folder);
            say(&folder, "Is it?");
            say(&folder, "Sure?");
            assert_eq!(mock.last().json()["messages"][2], json!({"role": "assistant", "content": "Yes."}), "{reply}");
        }
    }
}

#[test]
fn reasoning_that_is_bound_to_other_messages_is_dropped() {
    let bound = error(400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation.");
    let mock = Mock::start(OpenAiResponses, &[sum(), bound, json!("42")]);
    assert_eq!(say(&mock.serves(agent("tools: [calculator]")), "Sum")["answer"], "42");
    assert!(!mock.last().body.contains(SIGNATURE));
}
