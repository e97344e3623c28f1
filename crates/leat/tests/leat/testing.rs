use std::fs;

use serde_json::json;

use crate::support::{Folder, Server, assert_has};

const FLOW: &str = "inputs: {ids: {type: 'array[number]', default: [1, 2]}}
steps:
  - id: each
    iterate:
      over: '{{ inputs.ids }}'
      on_item_error: 'null'
      output: '{{ get.data.name }}'
      steps: [{id: get, type: http, method: GET, url: '{{ env.API }}/{{ each.item }}'}]
  - id: any
    branch:
      when: {left: '{{ each.output }}', op: empty}
      then: [{id: ok, type: approval, prompt: Nobody?}]
  - {id: ask, type: llm, prompt: 'Greet {{ each.output }}'}
outputs: {names: '{{ each.output }}', text: '{{ ask.text }}'}";

fn with_cases(cases: &str) -> Folder {
    Folder::with_flow(FLOW).file("a.test.yaml", format!("flow: flow.yaml\ncases:\n{cases}"))
}

#[test]
fn each_way_to_fail_is_shown_at_its_line() {
    let folder = with_cases(
        r#"  - name: passes
    mocks: {get: [{data: {name: Ann}}, {error: down}], ask: {text: Hi}}
    expect:
      outputs: {names: [Ann, null], text: {matches: "^H.$"}}
      skipped: [ok]
      calls: {get: [{contains: /1}, {method: GET}], ask: 'Greet ["Ann", null]'}
  - name: differs <&>
    mocks: {get: {body: '{"name": "Bo"}'}, ask: {text: Hi}}
    expect:
      outputs: {names: [Bo, Al], text: Hello}
      ran: [ok]
      calls: {ask: {contains: Al}}
  - name: lacks a mock
    mocks: {get: {status_code: 404}}
  - name: has one too many
    mocks: {get: {}, ask: [{}, {}], ok: {action: approve}}
"#,
    );
    let done = folder.leat(&["test", "--junit", "out.xml"]).exits(1);
    insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(done.stdout) });
    assert_has(
        &fs::read_to_string(folder.path("out.xml")).unwrap(),
        &["tests=\"4\" failures=\"3\"", "name=\"differs &lt;&amp;&gt;\""],
    );
}

#[test]
fn a_mock_that_names_no_step_or_field_is_a_fault_of_the_file() {
    let folder = with_cases("  - {name: a, mocks: {gt: {}, ask: {txt: Hi}, any: {}}}");
    let words = ["did you mean `get`?", "did you mean `text`?", "`any` makes no calls"];
    assert_has(&folder.leat(&["check"]).exits(3).stderr, &words);
    assert_has(&folder.leat(&["test"]).exits(1).stdout, &words);
}

#[test]
fn live_makes_the_calls_that_have_no_mock() {
    let server = Server::model(&["Hello"]);
    let folder = with_cases("  - {name: a, mocks: {get: {}}, expect: {outputs: {text: Hello}}}").served_by(&server);
    folder.leat(&["test"]).exits(1);
    assert!(server.requests().is_empty());
    folder.leat(&["test", "--live"]).exits(0);
}

#[test]
fn a_real_run_becomes_a_test_that_passes_offline_and_notices_a_change() {
    let server = Server::start(|request, reply| match request.path.as_str() {
        "/1" => reply.json(&json!({"name": "no: \"yes\"\n é"})),
        "/2" => reply.text(404, "gone"),
        _ => {
            let mut stream = reply.stream();
            stream.say("Hi\nthere");
            stream.finish();
        }
    });
    let folder = Folder::with_flow(FLOW).served_by(&server);
    folder.leat(&["run", "flow.yaml"]).exits(0);
    folder.write("last.test.yaml", folder.leat(&["runs", "to-test", "last"]).exits(0).stdout);
    assert_eq!(folder.json(&["test"])["passed"], 1);
    assert_eq!(server.paths().len(), 3);
    folder.write(
        "flow.yaml",
        fs::read_to_string(folder.path("flow.yaml")).unwrap().replace("get.data.name", "get.data.nom"),
    );
    assert_eq!(folder.json(&["test"])["failed"], 1);
}

#[test]
fn a_case_can_say_what_must_not_be_there() {
    let cases = "flow: flow.yaml
cases:
  - {name: absent, expect: {answer: {contains: good, not_contains: bad}}}
  - {name: present, expect: {answer: {not_contains: good}}}";
    let report = Folder::with_flow("answer: All good.").file("flow.test.yaml", cases).json(&["test"]);
    assert_eq!([&report["cases"][0]["passed"], &report["cases"][1]["passed"]], [true, false]);
}
