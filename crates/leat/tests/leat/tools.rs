use serde_json::json;

use crate::support::{Folder, Server, assert_has, repository};

#[test]
fn a_tool_runs_alone_and_says_whose_fault_a_failure_is() {
    let folder = Folder::new();
    assert_eq!(folder.leat(&["tool", "calculator", "-i", "expression=0.1 + 0.2"]).exits(0).json()["result"], 0.3);
    assert_has(&folder.leat(&["tool", "calculator", "-i", "expression=1 +"]).exits(1).stderr, &["error"]);
    assert_has(&folder.leat(&["tool", "calculator", "-i", "expr=1"]).exits(3).stderr, &["it takes `expression`"]);
    assert_has(&folder.leat(&["tool", "calculater"]).exits(3).stderr, &["did you mean `calculator`?"]);
    for (operation, needed) in [("operation=add", "`amount`"), ("operation=diff", "`targetDate`")] {
        assert_has(&folder.leat(&["tool", "datetime", "-i", operation]).exits(3).stderr, &["needs a", needed]);
    }
}

#[test]
fn a_flow_that_runs_alone_as_a_tool_is_given_files_by_path() {
    let folder = Folder::with_flow(
        "publish: {asTool: true}
inputs: {doc: {type: file}, more: {type: 'array[file]'}}
steps:
  - {id: one, type: extract-text, file: '{{ inputs.doc }}'}
  - {id: all, type: extract-text, file: '{{ inputs.more }}'}
outputs: {one: '{{ one.text }}', all: '{{ all.text }}'}",
    );
    let folder = folder.file("a.txt", "A").file("b.txt", "B");
    let done = folder.leat(&["tool", "test", "-i", "doc=@a.txt", "-i", "more=@a.txt", "-i", "more=@b.txt"]);
    assert_eq!(done.exits(0).json(), json!({"one": "A", "all": ["A", "B"]}));
    assert_has(&folder.leat(&["tool", "test", "-i", "doc=@gone.pdf"]).exits(3).stderr, &["cannot read gone.pdf"]);
}

#[test]
fn references_are_filled_and_then_validated_before_any_call() {
    let server =
        Server::start(|_, reply| reply.json(&json!({"results": [{"title": "T", "url": "u", "content": "c"}]})));
    let folder = Folder::with_flow(
        "inputs: {n: {type: string}}
steps:
  - id: s
    label: Web search
    type: tool
    toolType: web_search
    inputs: {query: cats, maxResults: '{{ inputs.n }}'}
    customOutputs: [{name: top, value: '{{ s.results[0].title }} of {{ s.count }}'}]
answer: '{{ Web search.top }}'",
    );
    let folder = folder.env("SEARXNG_URL", &server.url);
    assert_has(&folder.error(json!({"n": "11"})), &["`maxResults`: 11 is greater"]);
    assert!(server.requests().is_empty());
    assert_eq!(folder.run(json!({"n": "2"}))["answer"], "T of 1");
}

const REFUND: &str = "kind: workflow
name: refund
publish: {asTool: true}
inputs: {sum: {type: number}}
steps:
  - {id: hold, type: http, method: POST, url: '{{ env.API }}/hold'}
  - {id: ok, type: approval, prompt: 'Refund {{ inputs.sum }}?'}
  - {id: pay, type: http, method: POST, url: '{{ env.API }}/pay'}
outputs: {verdict: '{{ ok.action }}'}";

#[test]
fn a_published_flow_pauses_fails_and_resumes_within_its_caller() {
    let server = Server::start(|request, reply| reply.text(if request.index == 1 { 400 } else { 200 }, ""));
    let folder = Folder::with_flow(
        "steps: [{id: call, type: tool, toolType: refund, inputs: {sum: 5}}]\nanswer: '{{ call.verdict }}'",
    );
    let folder = folder.file("refund.yaml", REFUND).served_by(&server);
    let paused = folder.run(json!({}));
    assert_eq!(paused["pending"][0]["prompt"], "Refund 5?");
    // The run keeps the version that it called.
    folder.write("refund.yaml", REFUND.replace("/pay", "/changed"));
    let failed =
        folder.json(&["runs", "answer", paused["pending"][0]["token"].as_str().unwrap(), "--action", "approve"]);
    assert_has(
        failed["error"]["message"].as_str().unwrap(),
        &["step `call` failed: in refund.yaml:8, step `pay` failed"],
    );
    assert_eq!(folder.json(&["runs", "resume", "last"])["answer"], "approve");
    assert_eq!(server.paths(), ["/hold", "/pay", "/pay"]);
    assert_eq!(folder.json(&["runs", "show", "last"])["steps"][1]["parent"], 0);
}

#[test]
fn an_approval_in_a_called_flow_has_a_token_without_history_too() {
    let folder = Folder::with_flow("steps: [{id: call, type: tool, toolType: refund, inputs: {sum: 5}}]\nanswer: done");
    let server = Server::echo();
    let folder = folder.file("refund.yaml", REFUND).served_by(&server);
    let paused = folder.leat(&["run", "flow.yaml", "--no-history", "--json"]).exits(4).json();
    assert_ne!(paused["pending"][0]["token"].as_str().unwrap(), "");
}

#[test]
fn a_flow_that_calls_itself_stops_at_the_limit() {
    let folder =
        Folder::with_flow("publish: {asTool: true}\nsteps: [{id: again, type: tool, toolType: test}]\noutputs: {}");
    assert_has(&folder.error(json!({})), &["more than 8 deep", "call_depth"]);
}

#[test]
#[ignore = "needs the MCP SDK"]
fn a_step_calls_a_tool_of_an_mcp_server() {
    let python = crate::support::required("LEAT_TEST_MCP_PYTHON");
    let script = repository().join("crates/leat-tools/tests/mcp_server.py");
    let folder = Folder::with_flow(
        "steps: [{id: sum, type: tool, toolType: maths/add, inputs: {a: 1, b: '2'}}]\nanswer: '{{ sum.text }}'",
    );
    assert_has(&folder.leat(&["check"]).exits(3).stderr, &["no MCP server `maths`"]);
    let result =
        folder.file("leat.toml", format!("[mcp.maths]\ncommand = {python:?}\nargs = [{script:?}]")).run(json!({}));
    assert_has(result["answer"].as_str().unwrap_or_else(|| panic!("{result}")), &["3"]);
}
