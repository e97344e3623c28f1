use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::serving::assert_like;

#[test]
fn runs_are_counted_and_logged() {
    let served = World::new().folder(PARROT).serve();
    let app = served.app("flow");
    let id = app.post(CHAT, ask(json!({"query": "my own words"}))).ok()["id"].clone();
    app.post(CHAT, ask(json!({"query": "fail"}))).is(400);
    app.get("/v1/form/human_input/a-token").is(404);
    assert_eq!(served.stranger().get("/healthz").ok(), json!({"status": "ok"}));
    assert_has(
        &served.admin().get("/metrics").text(),
        &[
            r#"leat_runs_total{app="flow",status="succeeded"} 1"#,
            r#"leat_runs_total{app="flow",status="failed"} 1"#,
            r#"leat_tokens_total{app="flow",kind="prompt"} 7"#,
            r#"leat_run_seconds_count{app="flow"} 2"#,
            r#"leat_http_requests_total{route="/v1/form/human_input/{token}",status="404"} 1"#,
            "leat_runs_active 0",
        ],
    );
    served.logged(json!({"message": "run", "run": id, "app": "flow", "status": "succeeded", "tokens": 10}));
    served.logged(json!({"message": "refused", "status": 404, "code": "not_found"}));
    assert!(!served.log().contains("my own words") && !served.log().contains("a-token"));
}

#[test]
fn old_runs_are_removed_unless_they_wait() {
    let served = Folder::with_flow("answer: hi").on_sqlite();
    let asking = "kind: chatflow\nname: asking\nsteps: [{id: ok, type: approval, prompt: Go?}]\nanswer: hi";
    let mut served = served.file("asking.yaml", asking).file("leat.toml", "[serve]\nkeep_days = 7").serve();
    let [old, waiting, new] = ["flow", "asking", "flow"].map(|app| served.app(app).post(CHAT, ask(json!({}))).ok());
    let age = "UPDATE runs SET started_at = started_at - 8 * 86400000 WHERE id <> ?1";
    database(&served.folder).execute(age, [text(&new["id"])]).unwrap();
    served.restart();
    served.logged(json!({"message": "pruned old runs", "removed": 1}));
    assert_eq!(column(&served.admin().get("/api/runs").ok()["runs"], "run_id"), json!([new["id"], waiting["id"]]));
    let messages = format!("/v1/messages?user=ann&conversation_id={}", text(&old["conversation_id"]));
    assert_like(&served.app("flow").get(&messages).ok()["data"], json!([{"answer": "hi"}]));
}
