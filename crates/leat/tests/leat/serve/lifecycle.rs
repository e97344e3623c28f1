use std::net::TcpStream;

use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::client::Response;
use crate::support::serving::assert_like;

/// Starts a run, and hangs up after its first event.
fn abandon(app: &Client) -> Value {
    app.post(RUN, streaming(json!({}))).event().unwrap()["task_id"].clone()
}

fn answer_becomes(app: &Client, wanted: &str) {
    let answer = || serde_json::from_str::<Value>(&app.post(CHAT, ask(json!({}))).text()).unwrap()["answer"].clone();
    eventually(&format!("it answers {wanted}"), || (answer() == wanted).then_some(()));
}

#[test]
fn a_run_outlives_its_connection() {
    let world = World::new();
    let served = world.folder(SLOW).serve();
    let app = served.app("flow");
    let admin = served.admin();
    let id = abandon(&app);
    let blocking = app.dispatch("POST", RUN, ask(json!({})));
    world.arrived.wait_for(2);
    drop(blocking);
    let reopened = app.get(&format!("/v1/workflow/{}/events?user=ann", text(&id)));
    world.release.open();
    assert_eq!(
        outline(&reopened.events()),
        "workflow_started node_started:slow node_finished:slow node_started:outputs node_finished:outputs workflow_finished"
    );
    let statuses = || column(&admin.get("/api/runs").ok()["runs"], "status");
    eventually("both succeed", || (statuses() == json!(["succeeded", "succeeded"])).then_some(()));
}

#[test]
fn a_killed_server_resumes_its_runs_as_they_were_written() {
    let world = World::new();
    let mut served = world.folder(SLOW).serve();
    let id = abandon(&served.app("flow"));
    world.arrived.wait();
    served.kill();
    served.folder.write("flow.yaml", "kind: chatflow\nname: test\nanswer: new");
    world.release.open();
    served.restart();
    assert_eq!(run_when(&served.admin(), &id, "succeeded")["outputs"], json!({"got": "at last"}));
    assert_eq!(world.server.paths(), ["/first", "/slow", "/slow"]);
}

#[test]
fn a_post_that_was_in_flight_fails_its_run_with_the_reason() {
    let world = World::new();
    let mut served = world.folder(&SLOW.replace("GET", "POST")).serve();
    let id = abandon(&served.app("flow"));
    world.arrived.wait();
    served.restart();
    assert_has(text(&run_when(&served.admin(), &id, "failed")["error"]["message"]), &["in flight"]);
    assert_eq!(world.server.paths(), ["/first", "/slow"]);
}

#[test]
fn a_run_that_cannot_be_resumed_does_not_stay_running() {
    let world = World::new();
    let mut served =
        world.folder(&SLOW.replace("/first", "/{{ secrets.KEY }}")).file(".env", "LEAT_SECRET_KEY=hush-hush").serve();
    let id = abandon(&served.app("flow"));
    world.arrived.wait();
    served.kill();
    served.folder.write(".env", "");
    served.restart();
    let admin = served.admin();
    assert_has(text(&run_when(&admin, &id, "failed")["error"]["message"]), &["secret `KEY`"]);
    served.folder.write(".env", "LEAT_SECRET_KEY=hush-hush");
    world.release.open();
    // The server refuses it until it has read the file again, and so does a worker, by failing the run.
    let resume = || {
        let reply = admin.post(&format!("/api/runs/{}/resume", text(&id)), json!({})).text();
        (!reply.contains("secret `KEY`")).then(|| serde_json::from_str::<serde_json::Value>(&reply).unwrap())
    };
    assert_eq!(eventually("the secret is read", resume)["status"], "succeeded");
}

#[test]
fn sigterm_lets_runs_and_requests_finish() {
    let world = World::new();
    let mut served = world.folder(SLOW).file("leat.toml", "[serve]\ndrain_seconds = 600").serve();
    let app = served.app("flow");
    let idle = TcpStream::connect(&served.address).unwrap();
    let waiting = app.dispatch("POST", RUN, ask(json!({})));
    abandon(&app);
    world.arrived.wait_for(2);
    served.signal("TERM");
    served.logged(json!({"message": "draining", "runs": 2}));
    world.release.open();
    assert_eq!(Response::read(waiting).ok()["data"]["status"], "succeeded");
    assert_eq!(served.exit_code(), Some(0));
    assert_eq!(column(&served.folder.json(&["runs", "list"])["runs"], "status"), json!(["succeeded", "succeeded"]));
    drop(idle);
}

#[test]
fn a_run_that_outlasts_the_drain_resumes_at_the_next_start() {
    let world = World::new();
    let mut served = world.folder(SLOW).file("leat.toml", "[serve]\ndrain_seconds = 0").serve();
    let id = abandon(&served.app("flow"));
    world.arrived.wait();
    served.signal("TERM");
    assert_eq!(served.exit_code(), Some(0));
    assert_eq!(served.folder.json(&["runs", "show", "last"])["status"], "interrupted");
    world.release.open();
    served.restart();
    run_when(&served.admin(), &id, "succeeded");
}

#[test]
fn files_are_read_again_and_a_broken_edit_keeps_the_last_good_version() {
    let served = Folder::new().serve();
    let folder = &served.folder;
    let app = served.app("flow");
    let write = |answer: &str| folder.write("flow.yaml", format!("kind: chatflow\nname: test\nanswer: '{answer}'"));
    write("one");
    answer_becomes(&app, "one");
    write("{{ nothing.text }}");
    served.logged(json!({"level": "ERROR", "line": 3, "code": "unknown-name"}));
    let admin = served.admin();
    eventually("the edit is read", || admin.get("/api/apps/flow").ok()["diagnostics"].get(0).cloned());
    assert_eq!(app.post(CHAT, ask(json!({}))).ok()["answer"], "one");

    folder.write("leat.toml", "env.WORD = 'two'");
    write("{{ env.WORD }}");
    answer_becomes(&app, "two");
    folder.write("leat.toml", "env.WORD = 'three'\nbad = 1");
    eventually("the settings are refused", || served.log().contains("`bad`").then_some(()));
    assert_eq!(app.post(CHAT, ask(json!({}))).ok()["answer"], "two");
    folder.write("leat.toml", "env.WORD = 'three'");
    answer_becomes(&app, "three");
    std::fs::remove_file(folder.path("flow.yaml")).unwrap();
    eventually("the app is gone", || (app.get("/v1/info").status == 400).then_some(()));
}

#[test]
fn a_running_run_keeps_its_version() {
    let world = World::new();
    let served = world.folder(SLOW).serve();
    let app = served.app("flow");
    let running = app.dispatch("POST", RUN, ask(json!({})));
    world.arrived.wait();
    served.folder.write("flow.yaml", "kind: chatflow\nname: test\nanswer: new");
    answer_becomes(&app, "new");
    world.release.open();
    assert_eq!(Response::read(running).ok()["data"]["outputs"], json!({"got": "at last"}));
}

#[test]
fn an_agent_file_is_applied_only_when_it_is_new_or_has_changed() {
    let mut served = Folder::new().file("desk.yaml", "kind: agent\nname: desk\nsoul: Mira").serve();
    served.admin().send("PATCH", "/api/agents/desk", json!({"soul": "Ada", "task": "Sell"})).ok();
    served.restart();
    let admin = served.admin();
    assert_like(&admin.get("/api/agents/desk").ok(), json!({"revision": 2, "soul": "Ada"}));
    served.folder.write("desk.yaml", "kind: agent\nname: desk\nsoul: Noor");
    let changed =
        eventually("it is applied", || Some(admin.get("/api/agents/desk").ok()).filter(|it| it["revision"] == 3));
    assert_like(&changed, json!({"soul": "Noor", "task": "Sell"}));
}
