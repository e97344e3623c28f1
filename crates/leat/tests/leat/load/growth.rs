//! Memory and the store grow as the job does, and what would not is refused.

use super::*;

const READS_ALL: &str = "inputs: {rows: {type: 'array[string]'}}
steps:
  - id: each
    iterate:
      over: '{{ inputs.rows }}'
      output: '{{ place.output }}'
      steps:
        - id: place
          type: template-transform
          template: '{{ at }}/{{ all|length }}'
          variables: {at: '{{ each.index }}', all: '{{ inputs.rows }}'}
outputs: {}";

fn stored_bytes(folder: &Folder) -> i64 {
    let database = rusqlite::Connection::open(folder.path("home/leat.db")).unwrap();
    database
        .query_row("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [], |row| row.get(0))
        .unwrap()
}

fn looping(rounds: usize, output: &str) -> String {
    let step = "{id: grow, type: template-transform, template: '{{ text or 0 }}{{ \"word \" * 20 }}', variables: {text: '{{ again.previous }}'}}";
    format!("steps: [{{id: again, loop: {{max: {rounds}, output: {output}, steps: [{step}]}}}}]\noutputs: {{}}")
}

#[test]
fn a_body_of_too_many_values_is_refused_before_it_is_parsed() {
    let flow = "triggers: {webhook: true}\ninputs: {all: {type: object}}\nanswer: fine";
    let served = capped(Folder::with_flow(flow)).serve();
    let app = served.app("flow");
    let body =
        |objects| format!(r#"{{"user":"ann","query":"?","inputs":{{"all":{{"rows":[{}0]}}}}}}"#, "{},".repeat(objects));
    for client in [app.clone(), app.with("content-type", "multipart/form-data")] {
        assert_has(
            &client.send("POST", "/hooks/flow", body(1_000_000)).refused(413, "file_too_large"),
            &["`body_values`"],
        );
    }
    app.send("POST", "/v1/chat-messages", body(1_000_000)).refused(413, "file_too_large");
    assert!(peak_megabytes(&served) < 150, "{} MB", peak_megabytes(&served));
    assert_eq!(app.send("POST", "/v1/chat-messages", body(50_000)).ok()["answer"], "fine");

    let as_text =
        json!({"user": "ann", "query": "?", "inputs": {"all": format!("{{\"rows\":[{}0]}}", "0,".repeat(4_000_000))}});
    assert_has(
        &app.post("/v1/chat-messages", as_text).refused(400, "invalid_param"),
        &["more than 4000000 JSON values"],
    );
}

#[test]
fn a_reply_of_too_many_values_fails_its_step() {
    let api = Server::start(|_, reply| reply.text(200, &format!("[{}0]", "{},".repeat(2_000_000))));
    let folder =
        capped(Folder::with_flow("steps: [{id: get, type: http, method: GET, url: '{{ env.API }}'}]\noutputs: {}"));
    assert_has(&folder.served_by(&api).error(json!({})), &["more than 4000000 JSON values", "a page at a time"]);
}

#[test]
fn an_iterate_has_a_limit_on_its_items_in_the_whole_run() {
    let folder = capped(Folder::with_flow(READS_ALL));
    folder.write("rows.json", json!({"rows": vec![""; 100_001]}).to_string());
    let refused = folder.leat(&["run", "flow.yaml", "--inputs", "@rows.json"]).exits(1);
    assert_has(&refused.stderr, &["100001 items", "`iterate_items`"]);

    let nested = "inputs: {lists: {type: 'array[object]'}}
steps: [{id: outer, iterate: {over: '{{ inputs.lists }}', output: '{{ inner.output }}', steps: [
  {id: inner, iterate: {over: '{{ outer.item.all }}', output: '{{ t.output }}', steps: [
    {id: t, type: template-transform, template: '{{ x }}', variables: {x: '{{ inner.item }}'}}]}}]}}]
outputs: {all: '{{ outer.output }}'}";
    let folder = Folder::with_flow(nested).file("leat.toml", "[limits]\niterate_items = 4");
    assert_eq!(
        folder.outputs(json!({"lists": [{"all": [1, 2]}, {"all": [3, 4]}]}))["all"],
        json!(["1", "2", "3", "4"])
    );
    assert_has(&folder.error(json!({"lists": [{"all": [1, 2]}, {"all": [3, 4, 5]}]})), &["5 items", "`iterate_items`"]);
}

#[test]
fn a_value_that_is_wrapped_or_doubled_in_each_round_meets_a_limit() {
    let assigning = |ty: &str, default: &str, change: &str| {
        format!(
            "conversation: {{it: {{type: {ty}, default: {default}}}}}\nanswer: done
steps: [{{id: again, loop: {{max: 100000, output: '{{{{ again.index }}}}', steps: [{{id: a, type: assign, {change}}}]}}}}]"
        )
    };
    for (flow, cause) in [
        (assigning("object", "{}", "set: {it: {inner: '{{ conversation.it }}'}}"), "more than 256 levels"),
        (assigning("string", "ab", "append: {it: '{{ conversation.it }}'}"), "`text_bytes`"),
        (assigning("'array[number]'", "[1]", "append: {it: '{{ conversation.it }}'}"), "more than 4000000 items"),
    ] {
        assert_has(&capped(Folder::with_flow(&flow)).error(json!({})), &[cause]);
    }
}

#[test]
fn a_text_that_grows_in_a_loop_is_not_kept_once_for_each_round() {
    // All its versions together have 450 MB.
    let served = capped(Folder::with_flow(&looping(3000, "'{{ grow.output }}'"))).serve();
    let admin = served.admin();
    let result = admin.post(RUNS, json!({})).ok();
    let run = admin.get(&format!("/api/runs/{}", result["run_id"].as_str().unwrap())).ok();
    assert_eq!(run["steps"][0]["outputs"]["output"].as_str().unwrap().len(), 300_001, "the loop's result is whole");
    assert_has(run["steps"][3000]["outputs"]["output"].as_str().unwrap(), &["0word word", "more bytes)"]);
    assert!(peak_megabytes(&served) < 200, "{} MB", peak_megabytes(&served));
    assert!(stored_bytes(&served.folder) < 10_000_000, "{} bytes", stored_bytes(&served.folder));
}

#[test]
fn a_list_that_every_round_reads_is_shown_whole_only_at_first_and_no_status_needs_the_trace() {
    let served = capped(Folder::with_flow(READS_ALL)).serve();
    let app = served.app("flow");
    let admin = served.admin();
    let rows = Vec::from_iter((0..3000).map(|number| format!("{number} {}", "row ".repeat(25))));
    let ran = app.post("/v1/workflows/run", json!({"user": "ann", "inputs": {"rows": rows}})).ok();
    let id = ran["workflow_run_id"].as_str().unwrap();
    let shown = admin.get(&format!("/api/runs/{id}")).text();
    assert!(shown.len() < 10_000_000, "{} bytes", shown.len());
    let steps = &serde_json::from_str::<Value>(&shown).unwrap()["steps"];
    assert_eq!(steps[1]["inputs"]["all"], json!(rows));
    assert_eq!(steps[3000]["inputs"], json!({"at": 2999, "all": [rows[0], rows[1], rows[2], "… (2997 more items)"]}));

    let database = rusqlite::Connection::open(served.folder.path("home/leat.db")).unwrap();
    database.execute("UPDATE runs SET trace = 'unreadable'", []).unwrap();
    assert_eq!(app.get(&format!("/v1/workflows/run/{id}")).ok()["total_steps"], 3002);
    assert_eq!(app.get("/v1/workflows/logs").ok()["data"][0]["workflow_run"]["status"], "succeeded");
    assert_eq!(admin.get(&format!("/api/runs/{id}?steps=false")).ok()["status"], "succeeded");
}

#[test]
fn a_conversations_store_grows_as_its_variable_does() {
    let flow = "conversation: {notes: {type: 'array[string]', default: []}}
steps: [{id: keep, type: assign, append: {notes: '{{ sys.query }}'}}]
answer: noted";
    let served = Folder::with_flow(flow).on_sqlite().serve();
    let admin = served.admin();
    let empty = stored_bytes(&served.folder);
    let after = |turns: std::ops::Range<usize>| {
        for turn in turns {
            admin.post(RUNS, json!({"conversation": "c", "query": format!("{turn} {}", "note ".repeat(200))})).ok();
        }
        stored_bytes(&served.folder) - empty
    };
    let small = after(0..20);
    let large = after(20..200);
    assert!(large < 13 * small, "{small} bytes after 20 turns, and {large} after 200");
}
