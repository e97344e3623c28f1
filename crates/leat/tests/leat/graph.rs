//! `leat graph`.

use crate::support::{Folder, assert_has};

const NESTED: &str = "inputs: {rows: {type: 'array[string]'}}
steps:
  - id: each
    iterate:
      over: '{{ inputs.rows }}'
      output: '{{ long.text }}'
      steps:
        - id: size
          branch:
            when: {left: '{{ each.item }}', op: contains, right: '<长>\"&'}
            then: [{id: long, type: llm, prompt: '{{ each.item }}'}]
            else: [{id: short, type: llm, prompt: short}]
outputs: {all: '{{ each.output }}'}";

#[test]
fn mermaid_has_nested_blocks_and_labelled_branches() {
    insta::assert_snapshot!(
        Folder::with_flow(NESTED).leat(&["graph", "flow.yaml", "--format", "mermaid"]).exits(0).stdout
    );
}

#[test]
fn svg_stands_alone_and_keeps_text_as_text() {
    let svg = Folder::with_flow(NESTED).leat(&["graph", "flow.yaml"]).exits(0).stdout;
    assert_has(&svg, &["<svg xmlns=", "<style>", ">each<", ">long<", ">yes<", ">no<", "&lt;长&gt;"]);
    assert!(!svg.contains("<长>"));
}

#[test]
fn a_plan_is_drawn_from_its_folder() {
    let task = |id: &str, needs: &str| {
        format!(r#"{{"id": "{id}", "title": "Do {id}", "description": "d", "depends_on": [{needs}]}}"#)
    };
    let folder = Folder::new()
        .file("plan/plan.json", r#"{"summary": "s", "task_ids": ["A", "B"]}"#)
        .file("plan/.task/A.json", task("A", ""))
        .file("plan/.task/B.json", task("B", "\"A\""));
    let drawn = folder.leat(&["graph", "plan", "--format", "mermaid"]).exits(0).stdout;
    assert_has(&drawn, &["Do A", "Do B"]);
    assert_eq!(drawn.matches("-->").count(), 1, "{drawn}");
}

#[test]
fn a_flow_with_errors_is_not_drawn() {
    let done = Folder::with_flow("steps: [{id: a, type: nope}]\noutputs: {}").leat(&["graph", "flow.yaml"]).exits(3);
    assert!(done.stdout.is_empty() && done.stderr.contains("nope"), "{}", done.stderr);
}
