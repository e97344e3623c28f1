use serde_json::json;

use crate::support::{Folder, Server, finish};

const REMEMBERS: &str = "conversation:
  said: {type: 'array[string]', default: []}
  last: {type: string, default: nothing}
inputs: {n: {type: string, default: '1'}, count: {type: number, default: 0}}
steps:
  - {id: keep, type: assign, set: {last: '{{ sys.query }}'}, append: {said: '{{ sys.query }}'}}
  - {id: text, type: template-transform, template: '{{ said | join }}{{ 1 + 1 // (1 - count) if count }}', variables: {said: '{{ conversation.said }}', count: '{{ inputs.count }}'}}
answer: '{{ text.output }}'";

#[test]
fn variables_last_within_one_conversation_and_only_from_turns_that_succeed() {
    let folder = Folder::with_flow(REMEMBERS);
    let turn =
        |query, rest: &[&str]| folder.json(&[&["run", "flow.yaml", "-q", query], rest].concat())["answer"].clone();
    assert_eq!(turn("a", &["--conversation", "one"]), "a");
    assert_eq!(turn("x", &["--conversation", "one", "-i", "count=1"]), json!(null));
    assert_eq!(turn("b", &["--conversation", "one"]), "ab");
    assert_eq!(turn("c", &["--conversation", "two"]), "c");
    assert_eq!(turn("d", &["--conversation", "one", "--user", "other"]), "d");
    assert_eq!(turn("e", &[]), "e");
}

#[test]
fn turns_from_several_processes_take_place_one_at_a_time() {
    let folder = Folder::with_flow(REMEMBERS);
    let turns: Vec<_> = (0..8).map(|_| folder.spawn(&["run", "flow.yaml", "-q", "x", "--conversation", "c"])).collect();
    let mut lengths: Vec<_> = turns.into_iter().map(|turn| finish(turn).exits(0).stdout.trim().len()).collect();
    lengths.sort();
    assert_eq!(lengths, Vec::from_iter(1..=8));
}

#[test]
fn chat_sends_the_last_turns() {
    let server = Server::model(&["A", "B", "C"]);
    let flow = "steps:
  - {id: ask, type: llm, memory: 1, prompt_template: [{role: system, text: Rules}, {role: user, text: '{{ sys.query }}'}]}
answer: '{{ ask.text }}!'";
    let folder = Folder::with_flow(flow).served_by(&server);
    assert_eq!(
        folder.leat_with_stdin(&["chat", "flow.yaml", "--no-history"], "a\n\nb\nc\n").exits(0).stdout,
        "A!\nB!\nC!\n"
    );
    let sent: Vec<_> =
        server.requests()[2].json()["messages"].as_array().unwrap().iter().map(|it| it["content"].clone()).collect();
    assert_eq!(sent, ["Rules", "b", "B!", "c"]);
    assert!(!folder.path("home").exists());
}

#[test]
fn an_append_records_only_what_it_adds_and_is_undone_if_a_later_one_fails() {
    let folder = Folder::with_flow(
        "conversation: {seen: {type: 'array[string]', default: [a]}, sums: {type: 'array[number]'}}
inputs: {word: {type: string}}
steps:
  - {id: one, type: assign, append: {seen: b}}
  - {id: two, type: assign, append: {seen: c, sums: '{{ inputs.word }}'}, on_error: continue}
outputs: {seen: '{{ conversation.seen }}'}",
    );
    assert_eq!(folder.outputs(json!({"word": "1"}))["seen"], json!(["a", "b", "c"]));
    assert_eq!(folder.outputs(json!({"word": "no number"}))["seen"], json!(["a", "b"]));
    assert_eq!(folder.json(&["runs", "show", "last"])["steps"][0]["inputs"], json!({"seen": "b"}));
}
