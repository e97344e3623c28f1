use hmac::{Hmac, KeyInit, Mac};

use super::*;
use crate::support::serving::{assert_like, eventually};
use crate::support::{Folder, Server, assert_has};

const REFUND: &str = "publish: {asTool: true}
steps:
  - {id: ok, type: approval, by: finance, prompt: 'flagged {{ sys.query }}', waiting: 'We look into {{ sys.query }}.',
     fields: {note: {type: string, required: false}}}
answer: 'It is {{ ok.action }}d.'";

#[test]
fn a_user_is_told_to_wait_and_then_the_outcome_and_nothing_else() {
    let served = Folder::with_flow(REFUND).serve();
    let app = served.app("flow");
    let paused = app.post(CHAT, said("A-17")).ok();
    assert_like(&paused, json!({"answer": "We look into A-17.", "data": {"status": "paused", "reasons": []}}));
    let run = text(&paused["id"]);
    let messages = format!("/v1/messages?user=ann&conversation_id={}", text(&paused["conversation_id"]));
    assert_like(&app.get(&messages).ok()["data"], json!([{"answer": "We look into A-17.", "status": "paused"}]));

    let openai = |stream| json!({"model": "flow", "stream": stream, "messages": [{"role": "user", "content": "A-17"}]});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "test", "arguments": {"query": "A-17"}}});
    let (guest, link) = visitor(&served, &["flow"]);
    let mut page = guest.post(&format!("{link}/messages"), json!({"query": "A-17"}));
    let events = format!("/v1/workflow/{run}/events?user=ann&include_state_snapshot=true");
    let mut seen = vec![
        app.post(CHAT, json!({"query": "A-17", "user": "ann", "response_mode": "streaming"})).text(),
        app.get(&events).text(),
        app.get(&format!("/v1/workflows/run/{run}")).text(),
        app.get("/v1/workflows/logs").text(),
        app.post("/v1/chat/completions", openai(false)).text(),
        app.post("/v1/chat/completions", openai(true)).text(),
        app.with("accept", "application/json, text/event-stream").post("/mcp", call).text(),
        std::iter::from_fn(|| page.event()).find(|frame| frame["status"] == "paused").unwrap().to_string(),
    ];
    seen.iter().for_each(|seen| assert_has(seen, &["We look into A-17."]));
    assert_eq!(app.get("/v1/workflows/logs?keyword=flagged").ok()["total"], 0);

    let tokens: Vec<_> = waiting(&served.admin()).iter().map(|it| text(&it["token"]).to_owned()).collect();
    let mut open = app.get(&format!("{events}&continue_on_pause=true"));
    open.until("workflow_paused");
    served
        .admin()
        .post(&format!("/api/approvals/{}", tokens[0]), json!({"action": "approve", "inputs": {"note": "flagged"}}))
        .ok();
    assert_eq!(open.until("message_replace")["answer"], "");
    seen.extend([open.text(), app.get(&events).text(), paused.to_string()]);
    assert_like(&app.get(&messages).ok()["data"], json!([{"answer": "It is approved.", "status": "normal"}]));
    for seen in seen {
        assert!(!seen.contains("flagged") && !tokens.iter().any(|token| seen.contains(token)), "{seen}");
    }
}

#[test]
fn each_approval_is_answered_only_by_those_that_it_names() {
    let flow = |by: &str| {
        format!("kind: chatflow\nname: x\nsteps: [{{id: ok, type: approval, prompt: Sure?, {by}}}]\nanswer: done")
    };
    let cases = [
        ("plain", "", "staff"),
        ("own", "by: user", "user"),
        ("money", "by: Finance", "finance"),
        ("either", "by: [legal, finance]", "finance legal"),
    ];
    let folder =
        cases.iter().fold(Folder::new(), |folder, (name, by, _)| folder.file(&format!("{name}.yaml"), flow(by)));
    let served = folder.serve();
    let keys =
        [("staff", &["--approver"][..]), ("finance", &["--approver", "finance"]), ("legal", &["--approver", "legal"])];
    let approvers = keys.map(|(role, scope)| (role, client(&served, scope)));
    for (name, _, allowed) in cases {
        let app = served.app(name);
        let open = || {
            app.post(CHAT, said("hi")).ok();
            text(&waiting(&served.admin()).last().unwrap()["token"]).to_owned()
        };
        let status = |role: &str| if allowed.contains(role) { 200 } else { 404 };
        for (role, approver) in &approvers {
            let token = open();
            let path = format!("/api/approvals/{token}");
            assert_eq!(waiting(approver).iter().any(|it| it["token"] == token), status(role) == 200, "{name} {role}");
            assert_eq!(approver.get("/approvals").text().contains(&token), status(role) == 200, "{name} {role}");
            assert_eq!(approver.get(&format!("/approvals/{token}")).status, status(role), "{name} {role}");
            assert_eq!(approver.get(&path).status, status(role), "{name} {role}");
            assert_eq!(approver.post(&path, json!({"action": "approve"})).status, status(role), "{name} {role}");
        }
        let form = format!("/v1/form/human_input/{}", open());
        assert_eq!(app.get(&form).status, status("user"), "{name}");
        assert_eq!(app.post(&form, json!({"action": "approve", "user": "ann"})).status, status("user"), "{name}");
        served.admin().post(&format!("/api/approvals/{}", open()), json!({"action": "reject"})).ok();
    }
    served.folder.leat(&["keys", "create", "--approver", "user"]).exits(2);
}

#[test]
fn the_run_records_who_answered_and_the_approver_learns_nothing_more() {
    let served = Folder::with_flow(REFUND).serve();
    let key = served.key(&["--approver", "finance", "--label", "Kim"]);
    let signed_in = served.stranger().with("x-leat-page", "1").post("/signin", json!({"key": key}));
    let kim = served
        .stranger()
        .with("x-leat-page", "1")
        .with("cookie", signed_in.headers["set-cookie"].split(';').next().unwrap());
    let run = served.app("flow").post(CHAT, said("A-17")).ok()["id"].clone();
    assert_eq!(kim.get("/").headers["location"], "/approvals");
    for page in ["/runs", &format!("/runs/{}", text(&run)), "/apps/flow", "/agents", "/knowledge", "/api/runs"] {
        assert_eq!(kim.get(page).status, 403, "{page}");
    }
    assert_eq!(kim.get("/chat/@flow").status, 401);
    let answered =
        kim.post(&format!("/api/approvals/{}", text(&waiting(&kim)[0]["token"])), json!({"action": "reject"}));
    assert_eq!(answered.ok(), json!({"run_id": run, "status": "succeeded"}));

    let shown = served.folder.json(&["runs", "show", text(&run)]);
    let by = json!({"role": "approver", "name": "Kim", "key": key[..13]});
    assert_like(&shown["answers"], json!([{"node": "ok", "action": "reject", "answered_by": by}]));
    assert!(shown["answers"][0]["answered_at_ms"].as_i64() >= shown["started_at_ms"].as_i64());
    assert_has(&served.admin().get(&format!("/runs/{}", text(&run))).text(), &["Kim (approver key"]);
    served.folder.leat(&["keys", "revoke", &key]).exits(0);
    assert_eq!(kim.get("/api/approvals").status, 401);
}

#[test]
fn a_visitor_answers_their_own_form_and_no_other() {
    let flow = "steps:
  - {id: sure, type: approval, by: user, prompt: Really?}
  - {id: staff, type: approval, prompt: flagged}
answer: done";
    let served = Folder::with_flow(flow).serve();
    let (guest, link) = visitor(&served, &["flow"]);
    let paused = guest.post(&format!("{link}/messages"), json!({"query": "hi"})).events().pop().unwrap();
    assert_has(text(&paused["html"]), &["Really?", "approve"]);
    let answer = |client: &Client| {
        let token = waiting(&served.admin())[0]["token"].clone();
        client.post(&format!("{link}/approvals/{}", text(&token)), json!({"action": "approve"})).status
    };
    assert_eq!(answer(&visitor(&served, &["flow"]).0), 404);
    assert_eq!(answer(&guest), 200);
    let paused = guest.get(&format!("{link}/runs/{}", text(&paused["run"]))).events().pop().unwrap();
    assert!(paused["status"] == "paused" && !paused.to_string().contains("flagged"), "{paused}");
    assert_eq!(answer(&guest), 404);
}

#[test]
fn a_notice_is_signed_and_sent_until_it_is_taken() {
    let hook = Server::start(|request, reply| reply.text(if request.index == 0 { 503 } else { 200 }, ""));
    let settings = format!("[serve]\nnotify_url = '{}/hook'\npublic_url = 'https://leat.example/'", hook.url);
    let mut served =
        Folder::with_flow(REFUND).file("leat.toml", settings).env("LEAT_SECRET_NOTIFY", "hush-hush").serve();
    served.app("flow").post(CHAT, said("A-17")).ok();
    served.logged(json!({"retry_in_seconds": 1}));
    hook.wait_for_requests(2);
    let token = waiting(&served.admin())[0]["token"].clone();
    let notice = &hook.requests()[1];
    let link = format!("https://leat.example/approvals/{}", text(&token));
    assert_like(&notice.json(), json!({"link": link, "app": "flow", "user": "ann", "approval": {"by": ["finance"]}}));
    let signed = Hmac::<sha2::Sha256>::new_from_slice(b"hush-hush").unwrap().chain_update(&notice.bytes).finalize();
    assert_eq!(
        notice.headers["x-hub-signature-256"],
        format!("sha256={}", leat_core::print::hex(&signed.into_bytes()))
    );

    // One that opens while no server runs is sent by the next, and the first is not sent again.
    served.signal("TERM");
    served.exit_code();
    served.folder.leat(&["run", "flow.yaml", "--query", "B-2"]).exits(4);
    served.restart();
    eventually("it is sent", || hook.requests().iter().any(|it| it.body.contains("B-2")).then_some(()));
}
