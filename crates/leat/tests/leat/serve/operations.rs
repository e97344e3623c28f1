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
fn a_trace_has_a_span_for_each_step_and_is_sent_before_the_server_exits() {
    let flow = "steps: [{id: twice, loop: {max: 2, output: '{{ say.text }}', steps: [{id: say, type: llm, prompt: '{{ sys.query }}'}]}}]\nanswer: done";
    let collector = Server::echo();
    let mut served = World::new()
        .folder(flow)
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
        .env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20YTpi%3D")
        .serve();
    let id = served.app("flow").post(CHAT, ask(json!({"query": "my own words"}))).ok()["id"].clone();
    served.signal("TERM");
    assert_eq!(served.exit_code(), Some(0));
    let sent = &collector.requests()[0];
    assert_eq!([&sent.path, &sent.headers["authorization"]], ["/v1/traces", "Basic YTpi="]);
    let spans = &sent.json()["resourceSpans"][0]["scopeSpans"][0]["spans"];
    let within = |name: &str, parent: usize| json!({"name": name, "parentSpanId": text(&spans[parent]["spanId"]), "status": {"code": 1}});
    let whole = json!({"name": "flow", "traceId": text(&id).replace('-', "")});
    assert_like(spans, json!([whole, within("twice", 0), within("say", 1), within("say", 1), within("answer", 0)]));
    assert_has(&spans[2].to_string(), &[r#"{"key":"gen_ai.usage.input_tokens","value":{"intValue":"7"}}"#]);
    assert!(!sent.body.contains("my own words"));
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
