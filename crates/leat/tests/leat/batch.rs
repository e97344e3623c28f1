use serde_json::Value;

use crate::support::server::Gate;
use crate::support::{Folder, Server, assert_has};

#[test]
fn results_keep_the_order_of_the_rows() {
    let answered = Gate::default();
    let server = Server::start(move |request, reply| {
        answered.wait_for(if request.path == "/1" { 2 } else { 0 });
        reply.text(200, &request.path);
        answered.open();
    });
    let flow =
        "inputs: {n: {type: number}}\nsteps: [{id: a, type: http, method: GET, url: '{{ env.API }}/{{ inputs.n }}'}]
answer: '{{ a.body }}'";
    let folder = Folder::with_flow(flow).served_by(&server).file("rows.jsonl", "{\"n\":1}\n{\"n\":2}\n{\"n\":3}");
    let done = folder.leat(&["run", "flow.yaml", "--batch", "rows.jsonl", "--concurrency", "3", "--json"]).exits(0);
    assert_eq!(
        Value::from_iter(done.json_lines().iter().map(|it| it["answer"].clone())),
        Value::from_iter(["/1", "/2", "/3"])
    );
}

#[test]
fn a_bad_row_fails_alone() {
    let folder = Folder::with_flow("inputs: {n: {type: number}}\nanswer: '{{ sys.query }}{{ inputs.n }}'");
    let rows = "\u{feff}{\"n\": 1}\r\n\r\n{oops\r\n{\"n\": \"x\"}\r\n{\"n\": 5, \"query\": \"own\"}\r\n";
    let done = folder.leat_with_stdin(&["run", "flow.yaml", "--batch", "-", "--query", "q", "--json"], rows).exits(1);
    let results = done.json_lines();
    let summary: Vec<_> = results.iter().map(|it| format!("{} {} {}", it["row"], it["status"], it["answer"])).collect();
    assert_eq!(
        summary,
        [r#"1 "succeeded" "q1""#, r#"3 "invalid" null"#, r#"4 "invalid" null"#, r#"5 "succeeded" "own5""#]
    );
    assert_has(results[1]["error"]["message"].as_str().unwrap(), &["line 3 is not JSON"]);
    assert_has(&done.stderr, &["2 of 4 rows failed"]);
}
