//! What one app, file or write does is no concern of another.

use serde_json::json;

use super::{RUN, World, ask, database, run_when};
use crate::support::client::Response;
use crate::support::serving::eventually;
use crate::support::{Folder, Server, mcp};

#[test]
fn a_reload_connects_again_only_to_an_mcp_server_whose_settings_changed() {
    let desk = Server::start(mcp::answer);
    let settings = |path: &str| format!("[mcp.desk]\nurl = '{}/{path}'", desk.url);
    let flow = "steps: [{id: ping, type: tool, toolType: desk/ping}]\noutputs: {said: '{{ ping.text }}'}";
    let served = Folder::with_flow(flow).file("leat.toml", settings("old")).serve();
    let app = served.app("flow");
    let admin = served.admin();
    let connections_after_a_run = || {
        assert_eq!(app.post(RUN, ask(json!({}))).ok()["data"]["outputs"]["said"], "pong");
        let greetings = desk.requests().into_iter().filter(|request| request.body.contains(r#""initialize""#));
        greetings.map(|request| request.path).collect::<Vec<_>>()
    };
    let before = connections_after_a_run();

    served.folder.write("other.yaml", "kind: chatflow\nname: other\nanswer: hi");
    eventually("the new app is served", || (admin.get("/api/apps/other").status == 200).then_some(()));
    assert_eq!(connections_after_a_run(), before);

    served.folder.write("leat.toml", settings("new"));
    eventually("the new address is used", || connections_after_a_run().into_iter().find(|path| path == "/new"));
}

#[test]
fn reads_are_answered_while_a_write_waits_for_the_database() {
    let served = Folder::with_flow("answer: hi").on_sqlite().serve();
    let admin = served.admin();
    let other_process = database(&served.folder);
    other_process.execute_batch("BEGIN IMMEDIATE").unwrap();
    let waiting = admin.dispatch("POST", "/api/apps/flow/runs", json!({}));
    eventually("the run has begun", || admin.get("/metrics").text().contains("runs_active 1").then_some(()));

    assert_eq!(admin.get("/api/runs").ok()["runs"], json!([]));
    served.stranger().get("/healthz").ok();
    other_process.execute_batch("ROLLBACK").unwrap();
    assert_eq!(Response::read(waiting).ok()["answer"], "hi");
}

#[test]
fn a_timeout_that_waits_for_its_conversation_holds_up_no_other() {
    let busy = "inputs: {path: {type: string}}
steps:
  - {id: get, type: http, method: GET, url: '{{ env.API }}/{{ inputs.path }}'}
  - {id: gate, type: approval, prompt: 'Go on?', timeout: 1}
answer: '{{ gate.action }}'";
    let other = "kind: chatflow
name: other
steps: [{id: gate, type: approval, prompt: 'Go on?', timeout: 2}]
answer: '{{ gate.action }}'";
    let world = World::new();
    let served = world.folder(busy).file("other.yaml", other).serve();
    let admin = served.admin();
    let turn = |path: &str| json!({"inputs": {"path": path}, "conversation": "c"});
    assert_eq!(admin.post("/api/apps/flow/runs", turn("quick")).ok()["status"], "paused");
    let _held = admin.dispatch("POST", "/api/apps/flow/runs", turn("slow"));
    world.arrived.wait();

    let paused = admin.post("/api/apps/other/runs", json!({})).ok();
    assert_eq!(run_when(&admin, &paused["run_id"], "succeeded")["answer"], "timeout");
    world.release.open();
}

#[test]
fn a_skills_files_are_no_apps_and_any_file_that_a_run_reads_is_watched() {
    let flow = "steps: [{id: ask, type: agent, agent: .agents/helper.json, query: Hi}]\nanswer: '{{ ask.text }}'";
    let agent = |task: &str| json!({"kind": "agent", "name": "helper", "task": task}).to_string();
    let world = World::new();
    let served = (world.folder(flow))
        .file("leat.toml", "skill_paths = ['.skills']")
        .file(".skills/tea/SKILL.md", "---\nname: tea\ndescription: Brews.\n---\nBoil.")
        .file(".skills/tea/sample.yaml", "kind: chatflow\nname: sample\nanswer: hi")
        .file(".agents/helper.json", agent("Be brief."))
        .serve();
    let admin = served.admin();
    admin.get("/api/apps/sample").refused(404, "not_found");
    let model_is_told = |task: &str| {
        admin.post("/api/apps/flow/runs", json!({})).ok();
        world.server.requests().last().unwrap().body.contains(task).then_some(())
    };
    assert!(model_is_told("Be brief.").is_some());
    served.folder.write(".agents/helper.json", agent("Be thorough."));
    eventually("the edit counts", || model_is_told("Be thorough."));
}
