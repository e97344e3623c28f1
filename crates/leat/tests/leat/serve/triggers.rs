use std::time::UNIX_EPOCH;

use serde_json::json;

use super::*;
use crate::support::assert_has;
use crate::support::client::Response;

const HOOKED: &str = "inputs: {order: {type: number}}
triggers: {webhook: {secret: '{{ secrets.HOOK }}'}}
answer: '{{ sys.trigger }} {{ inputs.order }}'";

/// HMAC-SHA256 of `{"order":7}` under `open sesame`.
const SIGNATURE: &str = "sha256=461a102f2d8ae18154cd5b192ae96815d9d58af99ed0296946b0ebee5c9de01e";

fn scheduled(cron: &str) -> Folder {
    Folder::with_flow(&format!(
        "inputs: {{n: {{type: number}}}}
triggers: {{schedule: '{cron}', inputs: {{n: 7}}}}
answer: '{{{{ sys.trigger }}}} {{{{ inputs.n }}}} {{{{ sys.timestamp }}}}'"
    ))
}

#[test]
fn a_webhook_takes_its_secret_in_three_ways_or_its_key() {
    let served = Folder::with_flow(HOOKED).env("LEAT_SECRET_HOOK", "open sesame").serve();
    let admin = served.admin();
    let sender = served.stranger();
    let order = r#"{"order":7}"#;
    let knowing = sender.with("x-webhook-secret", "open sesame");
    let signing = sender.with("x-hub-signature-256", SIGNATURE);
    let form = knowing.with("content-type", "application/x-www-form-urlencoded");
    let accepted = [
        knowing.send("POST", "/hooks/flow", order),
        signing.send("POST", "/hooks/flow", order),
        form.send("POST", "/hooks/flow", "order=7"),
        sender.get("/hooks/flow?secret=open%20sesame&order=7"),
        served.app("flow").send("POST", "/hooks/flow", order),
    ];
    for response in accepted {
        assert_eq!(run_when(&admin, &response.is(202)["run_id"], "succeeded")["answer"], "webhook 7");
    }
    for response in [
        sender.send("POST", "/hooks/flow", order),
        sender.with("x-webhook-secret", "open").send("POST", "/hooks/flow", order),
        signing.send("POST", "/hooks/flow", r#"{"order":8}"#),
        knowing.send("POST", "/hooks/absent", order),
    ] {
        response.refused(401, "unauthorized");
    }
    assert_has(&knowing.send("POST", "/hooks/flow", "{}").refused(400, "invalid_param"), &["`order`"]);
    knowing.send("POST", "/hooks/flow", "{").refused(400, "invalid_param");
    assert_eq!(admin.get("/api/runs").ok()["runs"].as_array().unwrap().len(), 5);
    assert!(!served.log().contains("sesame"));
}

#[test]
fn a_webhook_whose_secret_is_not_set_is_shut() {
    let served = Folder::with_flow(HOOKED)
        .env("LEAT_SECRET_HOOK", "")
        .file("plain.yaml", "kind: chatflow\nname: p\nanswer: hi")
        .serve();
    served.stranger().get("/hooks/flow?secret=&order=7").refused(401, "unauthorized");
    served.app("plain").post("/hooks/plain", json!({})).refused(404, "not_found");
}

#[test]
fn an_accepted_webhook_survives_a_crash() {
    let world = World::new();
    let mut served =
        world.folder(&format!("triggers: {{webhook: true}}\n{SLOW}")).env("LEAT_SECRET_WEBHOOK_FLOW", "sesame").serve();
    let id = served.stranger().get("/hooks/flow?secret=sesame").is(202)["run_id"].clone();
    served.restart();
    world.release.open();
    run_when(&served.admin(), &id, "succeeded");
}

#[test]
fn difys_webhook_trigger_has_its_own_inputs_and_reply() {
    let hook = json!({"type": "trigger-webhook", "title": "Hook", "status_code": 201, "response_body": "thanks",
        "headers": [{"name": "X-Shop"}], "params": [{"name": "page", "type": "number"}], "body": [{"name": "note", "type": "string"}]});
    let outputs = ["X_Shop", "page", "note", "_webhook_raw"]
        .map(|name| json!({"variable": name, "value_selector": ["hook", name]}));
    let nodes = json!([{"id": "hook", "data": hook}, {"id": "end", "data": {"type": "end", "title": "End", "outputs": outputs}}]);
    let app = json!({"app": {"mode": "workflow", "name": "x"}, "workflow": {"graph": {"nodes": nodes, "edges": [{"source": "hook", "target": "end"}]}}});
    let served = Folder::new().file("flow.yml", leat_yaml::write(&app.into())).serve();
    let reply: Response = served.app("flow").with("x-shop", "Oslo").post("/hooks/flow?page=2", json!({"note": "hi"}));
    assert_eq!((reply.status, reply.text()), (201, "thanks".into()));
    let outputs = &run_when(&served.admin(), &served.logged(json!({"message": "run"}))["run"], "succeeded")["outputs"];
    assert_eq!(json!([outputs["X_Shop"], outputs["page"], outputs["note"]]), json!(["Oslo", 2, "hi"]));
    assert_eq!(outputs["_webhook_raw"]["headers"].get("authorization"), None);
}

#[test]
fn a_schedule_fires_no_more_than_once_a_due_time_across_restarts() {
    let now = || UNIX_EPOCH.elapsed().unwrap().as_secs();
    let began = now();
    let mut served = scheduled("* * * * * *").serve();
    let runs = |folder: &Folder| column(&folder.json(&["runs", "list"])["runs"], "run_id").as_array().unwrap().clone();
    for _ in 0..4 {
        let before = runs(&served.folder).len();
        eventually("it fires", || (runs(&served.folder).len() > before).then_some(()));
        served.restart();
    }
    let ids = runs(&served.folder);
    let ended = now();
    assert!(ids.len() as u64 <= ended - began, "{ids:?} from {began} to {ended}");
    let run = run_when(&served.admin(), ids.last().unwrap(), "succeeded");
    assert!((began..=ended).contains(&text(&run["answer"]).strip_prefix("schedule 7 ").unwrap().parse().unwrap()));
}

#[test]
fn due_times_that_were_missed_are_made_up_for_once() {
    let mut served = scheduled("0 0 29 2 *").on_sqlite().serve();
    let db = database(&served.folder);
    let number = |select: &str| db.query_row(select, [], |row| row.get::<_, i64>(0)).unwrap();
    let runs_once_settled = || {
        eventually("the schedule is seen to", || {
            (number("SELECT count(*) FROM schedules WHERE done_until > 0") == 1).then_some(())
        });
        number("SELECT count(*) FROM runs")
    };
    assert_eq!(runs_once_settled(), 0, "a new schedule owes nothing");
    // As if the server had been down since 1970; then as if it had died between starting the run and noting that.
    for _ in 0..2 {
        served.kill();
        db.execute("UPDATE schedules SET done_until = 0", []).unwrap();
        served.restart();
        assert_eq!(runs_once_settled(), 1);
    }
}

#[test]
fn check_finds_a_trigger_that_cannot_work() {
    for (triggers, fault) in [
        ("{schedule: 'every day', inputs: {n: 1}}", "not a cron expression"),
        ("{schedule: '0 9 * * *', timezone: Mars/Base, inputs: {n: 1}}", "no time zone"),
        ("{schedule: '0 9 * * *'}", "a schedule cannot start this flow"),
        ("{webhook: {secret: plain}}", "reference to a secret"),
    ] {
        let folder = Folder::with_flow(&format!(
            "inputs: {{n: {{type: number}}}}\ntriggers: {triggers}\nanswer: '{{{{ inputs.n }}}}'"
        ));
        assert_has(&folder.leat(&["check", "--json"]).exits(3).stdout, &[fault]);
    }
}
