use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::serving::assert_like;

const GREET: &str =
    "inputs: {name: {type: string, max_length: 20}, tone: {type: select, options: [warm, dry], default: dry}}
steps: [{id: say, type: llm, prompt: '{{ inputs.name }}'}]
outputs: {text: '{{ say.text }}'}";

#[test]
fn a_blocking_run_gives_its_record() {
    let served = World::new().folder(GREET).serve();
    let app = served.app("flow");
    let reply = app.post(RUN, json!({"inputs": {"name": "Ada"}, "user": "ann", "files": null})).ok();
    let id = &reply["workflow_run_id"];
    let run = &reply["data"];
    let wanted = json!({"id": id, "workflow_id": "flow", "status": "succeeded", "outputs": {"text": "Heard Ada"}, "error": null,
        "total_tokens": 10, "total_steps": 2, "exceptions_count": 0});
    assert_like(run, wanted.clone());
    assert!(run["elapsed_time"].is_f64() && run["created_at"].is_u64() && run["finished_at"].is_u64(), "{run}");
    let stored = app.get(&format!("{RUN}/{}", text(id))).ok();
    assert_like(&stored, wanted);
    assert_eq!(stored["inputs"], r#"{"name":"Ada","tone":"dry"}"#);
}

#[test]
fn a_stream_tells_each_step_and_the_text_of_an_output() {
    let served = World::new().folder(GREET).serve();
    let events = served.app("flow").post(RUN, streaming(json!({"inputs": {"name": "Ada"}}))).events();
    assert_eq!(
        outline(&events),
        "workflow_started node_started:say text_chunk node_finished:say node_started:outputs node_finished:outputs workflow_finished"
    );
    assert_eq!(joined(&events, "/data/text"), "Heard Ada");
    assert_eq!(events[2]["data"]["from_variable_selector"], json!(["say", "text"]));
    let id = &events[0]["data"]["id"];
    events.iter().for_each(|event| assert_like(event, json!({"task_id": id, "workflow_run_id": id})));
    assert_like(
        &events.iter().find(|it| it["event"] == "node_finished").unwrap()["data"],
        json!({"node_type": "llm", "index": 1, "status": "succeeded", "execution_metadata": {"total_tokens": 10}}),
    );
}

#[test]
fn a_failed_run_is_no_http_error() {
    let served = World::new().folder(GREET).serve();
    let app = served.app("flow");
    let fail = json!({"inputs": {"name": "fail"}});
    let run = &app.post(RUN, ask(fail.clone())).ok()["data"];
    assert_eq!(run["status"], "failed");
    assert_has(text(&run["error"]), &["the model refuses"]);
    let events = app.post(RUN, streaming(fail)).events();
    assert_eq!(outline(&events), "workflow_started node_started:say node_finished:say workflow_finished");
    assert_eq!([&events[2]["data"]["status"], &events[3]["data"]["status"]], ["failed", "failed"]);
}

#[test]
fn retries_rounds_and_recovered_steps_have_their_events() {
    let flow = "inputs: {items: {type: 'array[string]', default: [a, b]}}
steps:
  - {id: call, type: http, method: GET, url: '{{ env.API }}/busy', retry: {max_retries: 2, interval: 1}, on_error: continue}
  - id: each
    iterate: {over: '{{ inputs.items }}', output: '{{ t.output }}', steps: [{id: t, type: template-transform, template: '{{ x }}', variables: {x: '{{ each.item }}'}}]}
outputs: {}";
    let served = World::new().folder(flow).serve();
    let events = served.app("flow").post(RUN, streaming(json!({}))).events();
    let round = "iteration_next:each node_started:t node_finished:t";
    assert_has(
        &outline(&events),
        &[&format!(
            "node_started:call node_retry:call node_finished:call node_started:each iteration_started:each {round} {round} \
            iteration_completed:each node_finished:each"
        )],
    );
    assert_eq!([&events[2]["data"]["retry_index"], &events[3]["data"]["retry_index"]], [1, 2]);
    assert_like(&events[4]["data"], json!({"node_type": "http-request", "status": "exception"}));
    assert_like(&events.last().unwrap()["data"], json!({"status": "partial-succeeded", "exceptions_count": 1}));
}

#[test]
fn what_cannot_run_is_refused_in_difys_shape() {
    let keyless = "kind: workflow\nname: x\nsteps: [{id: a, type: llm, prompt: a}]\noutputs: {}";
    let folder = Folder::with_flow(GREET).file("keyless.yaml", keyless).file("broken.yaml", "kind: workflow\nsteps: 3");
    let served = folder.serve();
    let app = served.app("flow");
    assert_has(&app.post(RUN, streaming(json!({}))).refused(400, "invalid_param"), &["`name`", "required"]);
    assert_has(&app.post(RUN, json!({"inputs": {"name": "A"}})).refused(400, "invalid_param"), &["`user`"]);
    assert_has(&app.post(RUN, ask(json!({"response_mode": "fast"}))).refused(400, "invalid_param"), &["`blocking`"]);
    app.send("POST", RUN, "{").refused(400, "invalid_param");
    app.post(CHAT, ask(json!({}))).refused(400, "not_chat_app");
    app.get(RUN).refused(405, "method_not_allowed");
    app.get("/v1/nothing").refused(404, "not_found");
    served.app("keyless").post(RUN, ask(json!({}))).refused(400, "provider_not_initialize");
    served.app("broken").post(RUN, ask(json!({}))).refused(400, "app_unavailable");
    served.app("absent").get("/v1/info").refused(400, "app_unavailable");
    assert_eq!(served.admin().get("/api/runs").ok()["runs"], json!([]));
}

#[test]
fn an_app_describes_its_form() {
    let served = Folder::with_flow(GREET).serve();
    let app = served.app("flow");
    let form = json!([
        {"text-input": {"variable": "name", "label": "name", "required": true, "max_length": 20}},
        {"select": {"variable": "tone", "required": false, "default": "dry", "options": ["warm", "dry"]}},
    ]);
    assert_like(&app.get("/v1/parameters").ok(), json!({"user_input_form": form, "file_upload": {"enabled": false}}));
    assert_like(&app.get("/v1/info").ok(), json!({"name": "test", "mode": "workflow", "tags": []}));
    assert_eq!(app.get("/v1/meta").ok(), json!({"tool_icons": {}}));
}

#[test]
fn stop_ends_a_run_and_its_stream() {
    let world = World::new();
    let served = world.folder(SLOW).serve();
    let app = served.app("flow");
    let mut stream = app.post(RUN, streaming(json!({})));
    let stop = format!("/v1/workflows/tasks/{}/stop", text(&stream.until("workflow_started")["task_id"]));
    world.arrived.wait();
    assert_eq!(app.post(&stop, json!({"user": "ann"})).ok(), json!({"result": "success"}));
    assert_eq!(stream.until("workflow_finished")["data"]["status"], "stopped");
    app.post(&stop, json!({"user": "ann"})).ok();
    assert_eq!(app.get("/v1/workflows/logs?status=stopped").ok()["total"], 1);
}

#[test]
fn logs_are_paged_and_filtered() {
    let served = World::new().folder(&GREET.replace(", max_length: 20", "")).serve();
    let app = served.app("flow");
    let long = "long ".repeat(20_000);
    let run = |(name, user): (&str, &str)| {
        app.post(RUN, ask(json!({"inputs": {"name": name}, "user": user}))).ok()["task_id"].clone()
    };
    let ids = [("100%", "ann"), ("fail", "ann"), ("你好", "bob"), (&long, "cat")].map(run);
    let logs = |query: &str| app.get(&format!("/v1/workflows/logs?{query}")).ok();
    assert_like(&logs("limit=3"), json!({"page": 1, "limit": 3, "total": 4, "has_more": true}));
    assert_like(&logs("limit=3&page=2"), json!({"has_more": false, "data": [{"workflow_run": {"id": ids[0]}}]}));
    let filters =
        [("status=failed", 1), ("keyword=%25", 0), ("keyword=%E4%BD%A0", 2), ("user=bob", 2), ("keyword=cat", 3)];
    for (query, only) in filters {
        assert_eq!(column(&logs(query)["data"], "id"), json!([ids[only]]), "{query}");
    }
}

#[test]
fn a_secret_is_in_no_event_record_or_log() {
    let flow = "steps: [{id: call, type: http, method: GET, url: '{{ env.API }}/{{ secrets.KEY }}'}]\noutputs: {got: '{{ call.body }}'}";
    let world = World::new();
    let served = world.folder(flow).env("LEAT_SECRET_KEY", "hush-hush").env("LEAT_LOG", "debug").serve();
    let app = served.app("flow");
    let seen = app.post(RUN, streaming(json!({}))).text() + &app.get("/v1/workflows/logs").text();
    served.logged(json!({"route": "/v1/workflows/logs"}));
    assert_eq!(world.server.paths(), ["/hush-hush"]);
    assert!(seen.contains("[secret:KEY]") && !(seen + &served.log()).contains("hush"));
}
