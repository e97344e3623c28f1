use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::serving::assert_like;

const PAY: &str = "steps:
  - {id: first, type: http, method: GET, url: '{{ env.API }}/first'}
  - {id: ok, type: approval, by: user, prompt: 'Pay {{ sys.user }}?', actions: [pay, refuse], fields: {sum: {type: number}}}
outputs: {did: '{{ ok.action }} {{ ok.sum }}'}";

fn form_path(form: &Value) -> String {
    format!("/v1/form/human_input/{}", text(&form["form_token"]))
}

fn payment() -> Value {
    json!({"user": "ann", "action": "pay", "inputs": {"sum": 5}})
}

#[test]
fn a_form_is_answered_once_and_the_stream_is_reopened() {
    let world = World::new();
    let mut served = world.folder(PAY).serve();
    let events = served.app("flow").post(RUN, streaming(json!({}))).events();
    assert!(outline(&events).ends_with("node_started:ok human_input_required:ok workflow_paused"), "{events:?}");
    let path = form_path(&events[events.len() - 2]["data"]);
    let run = text(&events[0]["task_id"]);

    served.restart();
    let app = served.app("flow");
    assert_like(
        &app.get(&path).ok(),
        json!({"form_content": "Pay ann?", "inputs": [{"output_variable_name": "sum"}], "user_actions": [{"id": "pay"}, {"id": "refuse"}]}),
    );
    assert_has(&app.post(&path, json!({"user": "ann", "action": "pay"})).refused(400, "invalid_form_data"), &["`sum`"]);
    app.post(&path, json!({"user": "ann", "action": "maybe"})).refused(400, "invalid_form_data");
    assert_eq!(app.post(&path, payment()).ok(), json!({}));
    app.post(&path, payment()).refused(412, "human_input_form_submitted");
    app.get(&path).refused(412, "human_input_form_submitted");

    let reopen = |query: &str| app.get(&format!("/v1/workflow/{run}/events?user=ann&{query}")).events();
    let rest = reopen("");
    assert!(outline(&rest).contains("human_input_form_filled:ok") && !outline(&rest).contains("first"), "{rest:?}");
    assert_like(rest.last().unwrap(), json!({"event": "workflow_finished", "data": {"outputs": {"did": "pay 5"}}}));
    assert_has(&outline(&reopen("include_state_snapshot=true")), &["node_started:first node_finished:first"]);
    assert_eq!(world.server.paths(), ["/first"]);
}

#[test]
fn a_stream_can_stay_open_through_pauses() {
    let flow =
        "steps: [{id: one, type: approval, by: user, prompt: One?}, {id: two, type: approval, by: user, prompt: Two?}]
answer: 'First {{ one.action }}, then {{ two.action }}'";
    let served = Folder::with_flow(flow).serve();
    let app = served.app("flow");
    let paused = app.post(CHAT, ask(json!({}))).ok();
    assert_like(&paused, json!({"event": "workflow_paused", "data": {"status": "paused", "finished_at": null}}));
    let mut stream = app.get(&format!("/v1/workflow/{}/events?user=ann&continue_on_pause=true", text(&paused["id"])));
    let mut events = Vec::new();
    while let Some(event) = stream.event() {
        if event["event"] == "workflow_paused" {
            app.post(&form_path(&event["data"]["reasons"][0]), json!({"user": "ann", "action": "approve"})).ok();
        }
        events.push(event);
    }
    assert_eq!(joined(&events, "/answer"), "First approve, then approve");
    assert_eq!(joined(&events, "/data/form_content"), "One?Two?");
    assert_eq!(outline(&events).matches("human_input_form_filled").count(), 2);
    assert!(outline(&events).ends_with("message_end workflow_finished"));
}

#[test]
fn of_answers_that_race_one_is_taken() {
    let served = World::new().folder(PAY).serve();
    let app = served.app("flow");
    let path = form_path(&app.post(RUN, ask(json!({}))).ok()["data"]["reasons"][0]);
    let sent = [(); 6].map(|()| app.dispatch("POST", &path, payment()));
    let mut statuses = sent.map(|socket| crate::support::client::Response::read(socket).status);
    statuses.sort();
    assert_eq!(statuses, [200, 412, 412, 412, 412, 412]);
}

#[test]
fn a_timeout_fires_unasked_and_after_a_restart() {
    let mut served = World::new().folder(&PAY.replace("actions:", "timeout: 1, actions:")).serve();
    for restart in [false, true] {
        let run = served.app("flow").post(RUN, ask(json!({}))).ok()["data"].clone();
        if restart {
            served.restart();
        }
        assert_eq!(run_when(&served.admin(), &run["id"], "succeeded")["outputs"]["did"], "timeout ");
        let app = served.app("flow");
        app.post(&form_path(&run["reasons"][0]), payment()).refused(412, "human_input_form_expired");
        let events = app.get(&format!("/v1/workflow/{}/events?user=ann", text(&run["id"]))).events();
        assert_has(&outline(&events), &["human_input_form_timeout:ok"]);
    }
}

#[test]
fn stopping_a_run_withdraws_its_forms() {
    let beside = "kind: workflow\nname: beside\noutputs: {}\nsteps:
  - id: both
    parallel: {branches: [[{id: ok, type: approval, by: user, prompt: Go?}], [{id: slow, type: http, method: GET, url: '{{ env.API }}/slow'}]]}";
    let world = World::new();
    let served = world.folder(PAY).file("beside.yaml", beside).serve();
    let admin = served.admin();
    for app in ["flow", "beside"] {
        let run = admin.post(&format!("/api/apps/{app}/runs"), json!({"wait": false})).is(202);
        let asked = eventually("it asks", || admin.get("/api/approvals").ok()["approvals"].get(0).cloned());
        assert_eq!(
            admin.post(&format!("/api/runs/{}/stop", text(&run["run_id"])), json!({})).ok()["status"],
            "stopped"
        );
        assert_eq!(admin.get("/api/approvals").ok()["approvals"], json!([]), "{app}");
        let answer = admin.post(&format!("/api/approvals/{}", text(&asked["token"])), json!({"action": "approve"}));
        answer.refused(412, "human_input_form_submitted");
    }
}
