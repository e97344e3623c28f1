use serde_json::json;

use crate::support::serving::eventually;
use crate::support::{Folder, Server, assert_has};

const OUTER: &str =
    "steps: [{id: sub, type: flow, flow: greeter, query: Hi, inputs: {n: 2}}]\nanswer: '{{ sub.text }}'";
const GREETER: &str = "
kind: chatflow
name: greeter
inputs: {n: {type: number}}
steps:
  - {id: ok, type: approval, prompt: Go?}
  - {id: m, type: llm, system: {file: ../tone.txt}, prompt: '{{ sys.query }}'}
answer: '{{ m.text }}'
";

fn project() -> Folder {
    Folder::with_flow(OUTER)
        .file("leat.toml", "")
        .file("lib/greeter.yaml", GREETER)
        .file("tone.txt", "Say it {{ inputs.n * 2 }} times.")
}

#[test]
fn a_paused_run_keeps_the_flows_and_prompts_that_it_began_with() {
    let model = Server::model(&["Hello."]);
    let folder = project().served_by(&model);
    let paused = folder.run(json!({}));
    std::fs::remove_dir_all(folder.path("lib")).unwrap();
    folder.write("tone.txt", "Changed.");
    assert_eq!(
        folder.json(&["runs", "answer", paused["pending"][0]["token"].as_str().unwrap(), "--action", "approve"])["answer"],
        "Hello."
    );
    assert_has(&model.requests()[0].body, &["Say it 4 times."]);
}

#[test]
fn a_fault_in_a_prompt_file_is_reported_there() {
    let folder = project().file("tone.txt", "Be kind.\r\nSay it {{ inputs.m * 2 }} times.");
    assert_has(&folder.leat(&["check", "lib/greeter.yaml"]).exits(3).stderr, &["tone.txt:2:11", "no input `m`"]);
    let folder = folder.file(".env", "KEY=1").file("flow.yaml", "{kind: chatflow, name: a, answer: {file: .env}}");
    assert_has(&folder.leat(&["check", "flow.yaml"]).exits(3).stderr, &["not one of the project's own files"]);
}

#[test]
fn a_test_mocks_a_called_flow_whole_or_by_its_steps() {
    let tests = "
flow: flow.yaml
cases:
  - {name: whole, mocks: {sub: {text: A}}, expect: {answer: A}}
  - {name: inner, mocks: {sub/ok: {action: approve}, sub/m: {text: B}}, expect: {answer: B}}
";
    let folder = project().file("flow.test.yaml", tests);
    folder.leat(&["test"]).exits(0);
    folder.write("flow.test.yaml", tests.replace("sub/m", "sub/n"));
    assert_has(&folder.leat(&["check", "flow.test.yaml"]).stderr, &["flow `greeter` has no step `n`"]);
}

#[test]
fn a_server_follows_a_prompt_file() {
    let served = Folder::with_flow("answer: {file: text.md}").file("text.md", "One").serve();
    let app = served.app("flow");
    let answer = || app.post("/v1/chat-messages", json!({"query": "Hi", "user": "u"})).ok()["answer"].clone();
    assert_eq!(answer(), "One");
    served.folder.write("text.md", "Two!");
    eventually("it reloads", || (answer() == "Two!").then_some(()));
}

#[test]
fn an_agent_step_gives_inputs_and_takes_data() {
    let flow = "
steps:
  - id: ask
    type: agent
    agent: desk.yaml
    query: Hi
    inputs: {tier: gold}
    schema: {type: object, properties: {score: {type: number}}, required: [score]}
outputs: {score: '{{ ask.data.score + 1 }}'}
";
    let model = Server::model(&["Nine.", "{\"score\": 9}"]);
    let agent = "{kind: agent, name: desk, tools: [calculator], soul: 'They are {{ inputs.tier | upper }}.', task: 'Keep {{ braces }}.'}";
    assert_eq!(Folder::with_flow(flow).file("desk.yaml", agent).served_by(&model).outputs(json!({}))["score"], 10);
    assert_has(&model.requests()[0].body, &["They are GOLD.", "Keep {{ braces }}."]);
}
