use serde_json::{Value, json};

use crate::support::{Folder, assert_has, finish};

fn token(result: &Value, index: usize) -> &str {
    result["pending"][index]["token"].as_str().unwrap()
}

#[test]
fn an_answer_is_checked_and_its_token_works_once() {
    let folder = Folder::with_flow(
        "steps: [{id: ok, type: approval, prompt: 'Pay {{ sys.user }}?', actions: [pay, refuse], fields: {sum: {type: number}}}]
answer: '{{ ok.action }} {{ ok.sum }}'",
    );
    let paused = folder.leat(&["run", "flow.yaml", "--user", "ann", "--json"]).exits(4).json();
    assert_eq!((&paused["pending"][0]["node"], &paused["pending"][0]["prompt"]), (&json!("ok"), &json!("Pay ann?")));
    assert_eq!(folder.leat(&["runs", "resume", "last", "--json"]).exits(4).json()["pending"], paused["pending"]);
    let answer = |rest: &[&str]| folder.leat(&[&["runs", "answer", token(&paused, 0), "--action"], rest].concat());
    assert_has(&answer(&["approve"]).exits(3).stderr, &["`pay` or `refuse`"]);
    assert_has(&answer(&["pay"]).exits(3).stderr, &["field `sum` (number) is required"]);
    assert_eq!(answer(&["pay", "-i", "sum=5"]).exits(0).stdout, "pay 5\n");
    assert_has(&answer(&["pay", "-i", "sum=5"]).exits(3).stderr, &["has been used"]);
}

#[test]
fn approvals_in_a_loop_wait_together_and_may_be_answered_at_once() {
    let folder = Folder::with_flow(
        "inputs: {items: {type: 'array[string]', default: [a, b, c]}}
steps:
  - id: each
    iterate:
      over: '{{ inputs.items }}'
      concurrency: 3
      output: '{{ each.item }} {{ ok.action }}'
      steps: [{id: ok, type: approval, prompt: '{{ each.item }}?'}]
outputs: {all: '{{ each.output }}'}",
    );
    let paused = folder.run(json!({}));
    let answers = [(2, "reject"), (0, "approve"), (1, "reject")];
    let people =
        answers.map(|(index, action)| folder.spawn(&["runs", "answer", token(&paused, index), "--action", action]));
    let mut codes = people.map(|child| finish(child).code);
    codes.sort();
    assert_eq!(codes, [0, 4, 4]);
    assert_eq!(folder.json(&["runs", "show", "last"])["outputs"]["all"], json!(["a approve", "b reject", "c reject"]));
}

#[test]
fn a_timeout_is_stored_and_takes_effect_when_the_run_is_next_touched() {
    let folder =
        Folder::with_flow("steps: [{id: ok, type: approval, prompt: Go?, timeout: 1}]\nanswer: '{{ ok.action }}'");
    let paused = folder.run(json!({}));
    assert_eq!(paused["status"], "paused");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_has(
        &folder.leat(&["runs", "answer", token(&paused, 0), "--action", "approve"]).exits(3).stderr,
        &["run out"],
    );
    assert_eq!(folder.json(&["runs", "resume", "last"])["answer"], "timeout");
}

#[test]
fn each_action_has_a_command_that_can_be_pasted_and_a_paused_run_can_be_stopped() {
    let folder = Folder::with_flow("steps: [{id: ok, type: approval, prompt: Pay?}]\nanswer: '{{ ok.action }}'");
    let shown = folder.leat(&["run", "flow.yaml", "--user", "u1"]).exits(4).stdout;
    let commands: Vec<_> = shown.lines().filter_map(|line| line.strip_prefix("  leat ")).collect();
    assert_eq!(Vec::from_iter(commands.iter().map(|it| it.rsplit(' ').next().unwrap())), ["approve", "reject"]);
    assert_eq!(folder.json(&["runs", "stop", "last"])["status"], "stopped");
    assert_has(&folder.leat(&Vec::from_iter(commands[0].split(' '))).exits(3).stderr, &["withdrawn"]);
    assert_has(&folder.leat(&["runs", "stop", "last"]).exits(3).stderr, &["`stopped`"]);
    assert_eq!(folder.json(&["runs", "list", "--user", "u1"])["runs"][0]["status"], "stopped");
    assert_eq!(folder.leat(&["runs", "list", "--user", "u2"]).stdout, "No run matches.\n");
}
