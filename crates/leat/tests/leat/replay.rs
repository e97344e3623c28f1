//! `leat runs replay`, and the prompts that `runs to-test` pins.

use std::fs;

use serde_json::json;

use crate::support::{Folder, Server, assert_has};

const FLOW: &str = "steps:
  - {id: note, type: http, method: POST, url: '{{ env.SHOP }}/note'}
  - {id: first, type: llm, prompt: '{{ sys.query }}'}
  - {id: second, type: llm, prompt: '{{ first.text }}!'}
  - {id: send, type: http, method: POST, url: '{{ env.SHOP }}/send'}
answer: '{{ second.text }}'";

fn echo() -> Server {
    Server::model_that(|request| Some(request.prompt()))
}

fn edit(folder: &Folder, from: &str, to: &str) {
    folder.write("flow.yaml", fs::read_to_string(folder.path("flow.yaml")).unwrap().replace(from, to));
}

#[test]
fn what_came_before_is_reused_and_a_side_effect_waits_for_a_yes() {
    let model = echo();
    let shop = Server::echo();
    let folder = Folder::with_flow(FLOW).served_by(&model).env("LEAT_ENV_SHOP", &shop.url);
    let first = folder.json(&["run", "flow.yaml", "-q", "a"]);
    let id = first["run_id"].as_str().unwrap();
    let before = folder.json(&["runs", "show", id]);
    edit(&folder, "}}!", "}}?");

    let replay = ["runs", "replay", id, "--from", "second", "--model", "openai/other", "--json"];
    let halted = folder.leat(&replay).exits(1).json();
    assert_has(&halted["error"].to_string(), &["step `send` was stopped", "/send has side effects", "--yes"]);
    assert_eq!(shop.paths(), ["/note", "/send"]);
    assert_eq!(folder.json(&["runs", "resume", "last"])["answer"], "a?");

    edit(&folder, "{{ sys.query }}", "New {{ sys.query }}");
    let done = folder.leat(&[&replay[..], &["--yes"]].concat()).exits(0).json();
    assert_eq!((&done["answer"], &done["usage"]["total_tokens"]), (&json!("a?"), &json!(10)));
    assert_has(&done["warnings"].to_string(), &["step `first` has changed"]);
    assert_eq!(shop.paths(), ["/note", "/send", "/send", "/send"]);
    assert_eq!(
        Vec::from_iter(model.requests().iter().map(|it| it.json()["model"].clone())),
        ["test", "test", "other", "other"]
    );
    assert_eq!(folder.json(&["runs", "show", "last"])["replay_of"], id);
    assert_eq!(folder.json(&["runs", "show", id]), before);
    assert_has(
        &folder.leat(&["runs", "replay", id, "--from", "secnd"]).exits(3).stderr,
        &["did you mean `second` or `send`?"],
    );
}

#[test]
fn in_a_loop_a_step_is_reused_while_its_request_is_the_same() {
    let flow = "steps:
  - id: each
    iterate:
      over: '{{ [1, 2] }}'
      output: '{{ b.text }}'
      steps: [{id: a, type: llm, prompt: 'a{{ each.item }}'}, {id: b, type: llm, prompt: '{{ a.text }}b'}]
outputs: {all: '{{ each.output }}'}";
    let model = echo();
    let folder = Folder::with_flow(flow).served_by(&model);
    folder.outputs(json!({}));
    edit(&folder, "[1, 2]", "[1, 3]");
    assert_eq!(folder.json(&["runs", "replay", "last", "--from", "b"])["outputs"]["all"], json!(["a1b", "a3b"]));
    let mut asked = Vec::from_iter(model.requests()[4..].iter().map(|it| it.prompt()));
    asked.sort();
    assert_eq!(asked, ["a1b", "a3", "a3b"]);
}

#[test]
fn a_replay_sees_its_conversation_and_adds_nothing_to_it() {
    let model = Server::model_that(|request| Some(request.json()["messages"].as_array().unwrap().len().to_string()));
    let flow = "steps: [{id: say, type: llm, memory: 9, prompt: '{{ sys.query }}'}]\nanswer: '{{ say.text }}'";
    let folder = Folder::with_flow(flow).served_by(&model);
    let turn = || folder.json(&["run", "flow.yaml", "-q", "hi", "--conversation", "c"])["answer"].clone();
    assert_eq!([turn(), turn()], ["1", "3"]);
    assert_eq!(folder.json(&["runs", "replay", "last", "--from", "say"])["answer"], "3");
    assert_eq!(turn(), "5");
}

#[test]
fn a_test_from_a_run_notices_a_changed_prompt() {
    let shop = Server::echo();
    let folder = Folder::with_flow(FLOW).served_by(&echo()).env("LEAT_ENV_SHOP", &shop.url);
    folder.leat(&["run", "flow.yaml", "-q", "a"]).exits(0);
    folder.write("flow.test.yaml", folder.leat(&["runs", "to-test", "last"]).exits(0).stdout);
    folder.leat(&["test"]).exits(0);
    edit(&folder, "}}!", "}}?");
    assert_has(&folder.leat(&["test"]).exits(1).stdout, &["what `second` sent differs"]);
}

#[test]
fn a_replay_begins_inside_a_called_flow_and_still_asks_after_a_pause() {
    let shop = Server::echo();
    let model = echo();
    let inner = format!(
        "kind: chatflow\nname: inner\n{}",
        FLOW.replace("  - {id: send", "  - {id: ok, type: approval, prompt: Go?}\n  - {id: send")
    );
    let outer = "steps: [{id: call, type: flow, flow: inner.yaml, query: a}]\nanswer: '{{ call.text }}'";
    let folder = Folder::with_flow(outer).file("inner.yaml", inner).served_by(&model).env("LEAT_ENV_SHOP", &shop.url);
    let approve = |paused: serde_json::Value| {
        folder.json(&["runs", "answer", paused["pending"][0]["token"].as_str().unwrap(), "--action", "approve"])
    };
    assert_eq!(approve(folder.json(&["run", "flow.yaml"]))["answer"], "a!");
    assert_eq!(
        approve(folder.json(&["runs", "replay", "last", "--from", "call/second"]))["error"]["cause"],
        "side_effect"
    );
    assert_eq!((shop.paths().len(), model.requests().len()), (2, 3));
    assert_eq!(folder.json(&["runs", "resume", "last"])["answer"], "a!");
}

#[test]
fn a_test_from_an_agents_run_notices_a_changed_soul() {
    let model = Server::scripted_model(&[json!({"calls": [["calculator", {"expression": "6*7"}]]}), json!("42")]);
    let folder = Folder::new()
        .file("flow.yaml", "kind: agent\nname: desk\nsoul: Be brief.\ntools: [calculator]")
        .served_by(&model);
    folder.leat(&["run", "flow.yaml", "-q", "6 times 7?"]).exits(0);
    folder.write("flow.test.yaml", folder.leat(&["runs", "to-test", "last"]).exits(0).stdout);
    folder.leat(&["test"]).exits(0);
    edit(&folder, "brief", "long");
    assert_has(&folder.leat(&["test"]).exits(1).stdout, &["Be brief"]);
}
